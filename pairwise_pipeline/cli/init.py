"""`pairwise init`. Heavy imports wait for the call, to keep `pairwise --help` quick."""

from enum import StrEnum
from typing import Annotated

import typer

ODD_FILES = "For a file that is ambiguous"


class Provider(StrEnum):
    openai = "openai"
    sandbox = "sandbox"


def init(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The study's folder; made if need be.")],
    samples: Annotated[
        str,
        typer.Option(
            metavar="PATH",
            help="A table (CSV, Excel, ...), or a folder or zip of documents (Word, PDF, ...).",
        ),
    ],
    id_column: Annotated[str | None, typer.Option(help="The column that names each sample.")] = None,
    text_column: Annotated[str | None, typer.Option(help="The column that holds the writing.")] = None,
    reference_column: Annotated[
        str | None, typer.Option(help="A column of people's scores, to report agreement with.")
    ] = None,
    model: Annotated[str, typer.Option(help="The model that judges.")] = "gpt-5.6-luna",
    trait: Annotated[str, typer.Option(help="The built-in trait to judge by.")] = "overall_quality",
    provider: Annotated[Provider, typer.Option(help="sandbox is a free simulation.")] = Provider.openai,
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

    options = {
        "id_column": id_column,
        "text_column": text_column,
        "reference_column": reference_column,
        "encoding": encoding,
        "delimiter": delimiter,
        "sheet": sheet,
        "header_row": header_row,
    }
    for line in create_study(folder, samples, options, trait=trait, provider=str(provider), model=model):
        typer.echo(line)
    typer.echo(f"\nNext: pairwise estimate {shell_word(folder)}")
