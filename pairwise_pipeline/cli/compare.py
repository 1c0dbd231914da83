"""`pairwise compare`."""

from typing import Annotated

import typer

from pairwise_pipeline.cli.options import Folders


def compare(
    folders: Folders,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Where to write.", show_default="comparison, beside the first study"
        ),
    ] = None,
) -> None:
    """Put studies of the same samples in one table and one report. Sends nothing."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.comparison import result as comparison
    from pairwise_pipeline.study.study import COMPARISON, locate

    found = comparison.compare(folders)
    folder = locate(out) if out else locate(folders[0]).parent / COMPARISON
    locked = found.write(folder)
    output.say(str(found))
    output.warn(locked)
    output.say(f"\nScores: {folder / 'scores.csv'}\nReport: {folder / 'report.html'}")
