"""`pairwise init`. Heavy imports wait for the call, to keep `pairwise --help` quick."""

import re
from typing import Annotated, Any, Literal

import typer

from pairwise_pipeline.providers import DEFAULT_MODEL

ODD_FILES = "For a file that is ambiguous"
Provider = Literal["openai", "anthropic", "gemini", "sandbox"]


def init(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The study's folder; made if need be.")],
    samples: Annotated[
        str | None,
        typer.Option(
            metavar="PATH",
            help="A table (CSV, Excel, ...), or a folder or zip of documents (Word, PDF, ...).",
        ),
    ] = None,
    like: Annotated[
        str | None,
        typer.Option(metavar="OTHER", help="Make a sibling of that study: same samples, same settings."),
    ] = None,
    roster: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A class list, a sheet of marks or a gradebook's export."),
    ] = None,
    levels: Annotated[
        str | None,
        typer.Option(help="The grades to give, lowest first: WTS,EXS,GDS or a range such as 0-20."),
    ] = None,
    grade_column: Annotated[
        str | None, typer.Option(help="The roster's column to fill in.", show_default="a new one")
    ] = None,
    id_column: Annotated[str | None, typer.Option(help="The column that names each sample.")] = None,
    text_column: Annotated[str | None, typer.Option(help="The column that holds the writing.")] = None,
    reference_column: Annotated[
        str | None, typer.Option(help="A column of people's scores, to report agreement with.")
    ] = None,
    context_column: Annotated[
        str | None, typer.Option(help="A column to show the judge with each text, such as its task.")
    ] = None,
    group_column: Annotated[
        str | None, typer.Option(help="Pair samples only with those that share this column's value.")
    ] = None,
    system_column: Annotated[
        str | None, typer.Option(help="Also rank this column's values, such as models or schools.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="The model that judges.", show_default=DEFAULT_MODEL)
    ] = None,
    trait: Annotated[
        str | None, typer.Option(help="The built-in trait to judge by.", show_default="overall_quality")
    ] = None,
    template: Annotated[str | None, typer.Option(help="A built-in template, or a file of your own.")] = None,
    provider: Annotated[
        Provider | None, typer.Option(help="sandbox is a free simulation.", show_default="the model's own")
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as cp1251.", rich_help_panel=ODD_FILES)] = None,
    delimiter: Annotated[
        str | None, typer.Option(help="Such as ';' or tab.", rich_help_panel=ODD_FILES)
    ] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet's name.", rich_help_panel=ODD_FILES)] = None,
    header_row: Annotated[
        int | None, typer.Option(help="The row of column names, from 1.", rich_help_panel=ODD_FILES)
    ] = None,
) -> None:
    """Look at your samples and start a study: write a commented study.toml. Sends nothing."""
    from pairwise_pipeline.readers.paths import shell_word
    from pairwise_pipeline.study.new_study import create_study
    from pairwise_pipeline.study.settings import SampleSettings

    # The options that are named after keys of [samples] go there, in that table's order.
    options = {key: context.params[key] for key in SampleSettings.model_fields if key in context.params}
    for line in create_study(
        folder,
        samples,
        options,
        like=like,
        trait=trait,
        provider=provider,
        model=model,
        template=template,
        roster=roster,
        grade_column=grade_column,
        levels=None if levels is None else _levels(levels),
    ):
        typer.echo(line)
    typer.echo(f"\nNext: pairwise estimate {shell_word(folder)}")


def _levels(typed: str) -> list[Any]:
    if ends := re.fullmatch(r"\s*(\d{1,3})\s*[-–]\s*(\d{1,3})\s*", typed):
        return list(range(int(ends[1]), int(ends[2]) + 1))
    levels = [level.strip() for level in typed.split(",")]
    if all(re.fullmatch(r"(0|[1-9]\d*)(\.\d+)?", level) for level in levels):
        return [float(level) if "." in level else int(level) for level in levels]
    return levels
