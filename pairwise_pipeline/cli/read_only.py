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
    from pairwise_pipeline.results.estimate import estimate
    from pairwise_pipeline.steps.intake import take_samples
    from pairwise_pipeline.steps.pairing import example_prompt
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study, study.ledger.writing(keep=False):
        edits = take_samples(study)
        ahead, news = (
            estimate(study, notes=edits.notes),
            edits.lines() if study.ledger.batches.all() else [],
        )
        prompt = {"prompt": example_prompt(study)} if show_prompt else {}
    if as_json:
        output.as_json(ahead, **prompt)
        return
    if prompt:
        output.say(f"{prompt['prompt']}\n{'─' * 40}")
    output.warn(news)
    output.estimate(ahead)
    if not ahead.fits_budget:
        output.say(
            "The study does not fit its budget. Raise budget_usd, or ask for fewer comparisons.", "yellow"
        )


def status(folder: Folder, as_json: AsJson = False) -> None:
    """Show what is answered, missing, spent and still to pay."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.results import status as steps
    from pairwise_pipeline.study.progress_mark import ledger_is_behind
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study:
        if study.ledger.study().started_at or ledger_is_behind(study):
            now = steps.status(study)
        else:
            from pairwise_pipeline.steps.intake import take_samples

            with study.ledger.writing(keep=False):
                take_samples(study)
                now = steps.status(study)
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
