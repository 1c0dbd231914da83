"""`pairwise compare`."""

from typing import Annotated

import typer

from pairwise_pipeline.cli.options import Folders
from pairwise_pipeline.errors import InputError


def compare(
    folders: Folders,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Where to write.", show_default="comparison, beside the first study"
        ),
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="One for each study, such as 2,1,1. Adds their total, and grades it.")
    ] = None,
) -> None:
    """Put studies of the same samples in one table and one report. Sends nothing."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.comparison import result as comparison
    from pairwise_pipeline.study.study import COMPARISON, locate

    try:
        numbers = None if weights is None else [float(each.strip(" %")) for each in weights.split(",")]
    except ValueError:
        raise InputError(
            "--weights takes numbers with commas between them, such as 2,1,1 or 0.5,0.5."
        ) from None
    found = comparison.compare(folders, numbers)
    folder = locate(out) if out else locate(folders[0]).parent / COMPARISON
    locked = found.write(folder)
    output.say(str(found))
    output.warn(locked)
    output.say(f"\nScores: {folder / 'scores.csv'}\nReport: {folder / 'report.html'}")
