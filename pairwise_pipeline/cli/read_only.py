"""The commands that send nothing and change nothing."""

from typing import Annotated

import typer

from pairwise_pipeline.cli.options import AsJson, Folder
from pairwise_pipeline.errors import InputError


def estimate(
    folder: Folder,
    as_json: AsJson = False,
    show_prompt: Annotated[bool, typer.Option("--show-prompt", help="Also print one whole prompt.")] = False,
) -> None:
    """Show the requests, tokens and cost ahead. Sends nothing."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.commands.looking import preview
    from pairwise_pipeline.study.study import OpenStudy

    with OpenStudy(folder) as study:
        ahead, news, prompt = preview(study, show_prompt)
    if as_json:
        output.as_json(ahead, **({"prompt": prompt} if show_prompt else {}))
        return
    if prompt:
        output.say(f"{prompt}\n{'─' * 40}")
    output.warn(news)
    output.estimate(ahead)
    if not ahead.fits_budget:
        output.say(
            "The study does not fit its budget. Raise budget_usd, or ask for fewer comparisons.", "yellow"
        )


def status(folder: Folder, as_json: AsJson = False) -> None:
    """Show what is answered, missing, spent and still to pay."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.commands.looking import current_status
    from pairwise_pipeline.study.study import OpenStudy

    with OpenStudy(folder) as study:
        now = current_status(study)
    if as_json:
        output.as_json(now)
    else:
        output.status(now)


def traits(name: Annotated[str | None, typer.Argument(help="Print only this one.")] = None) -> None:
    """List the built-in traits, or print one."""
    from pairwise_pipeline.judge.prompts import TRAITS, trait_description

    for key in [name] if name else TRAITS:
        trait = trait_description(key)
        typer.echo(f"{key}: {trait.name}\n  {trait.description}")


def templates(name: Annotated[str | None, typer.Argument(help="Print this one in full.")] = None) -> None:
    """List the built-in templates, or print one."""
    from pairwise_pipeline.judge.prompts import TEMPLATES

    if name and name not in TEMPLATES:
        raise InputError(f'There is no built-in template "{name}". Choose from: {", ".join(TEMPLATES)}.')
    typer.echo(TEMPLATES[name] if name else "\n".join(TEMPLATES) + "\n", nl=False)
