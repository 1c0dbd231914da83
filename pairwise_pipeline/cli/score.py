"""`pairwise score`. Heavy imports wait for the call, to keep `pairwise --help` quick."""

import sys
import warnings
from enum import StrEnum
from typing import Annotated, Any

import typer

from pairwise_pipeline.cli.init import ODD_FILES


class Method(StrEnum):
    bayes = "bayes"
    mle = "mle"


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning, rich_help_panel="For columns with other names")


def _odd(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel=ODD_FILES)


def score(
    file: Annotated[str, typer.Argument(help="A table of judgments, such as ID1, ID2, better_id.")],
    method: Annotated[Method, typer.Option(help="mle is the classical Bradley-Terry fit.")] = Method.bayes,
    position: Annotated[
        bool | None,
        typer.Option(help="Fit an effect of being listed first. By default, if the table has an order."),
    ] = None,
    first: Annotated[str | None, _column("The sample shown first.")] = None,
    second: Annotated[str | None, _column("The sample shown second.")] = None,
    winner: Annotated[str | None, _column("The winner's ID, or first/second, left/right, tie.")] = None,
    loser: Annotated[str | None, _column("The loser's ID, in a table of winners and losers.")] = None,
    first_wins: Annotated[str | None, _column("1, 0 or 0.5; with --second-wins, a count.")] = None,
    second_wins: Annotated[str | None, _column("How often the second won.")] = None,
    ties: Annotated[str | None, _column("How often the two tied, beside the win counts.")] = None,
    count: Annotated[str | None, _column("How often the row happened.")] = None,
    encoding: Annotated[str | None, _odd("Such as cp1251.")] = None,
    delimiter: Annotated[str | None, _odd("Such as ';' or tab.")] = None,
    sheet: Annotated[str | None, _odd("The sheet's name.")] = None,
    header_row: Annotated[int | None, _odd("The row of column names, from 1.")] = None,
) -> None:
    """Score judgments made elsewhere. Prints CSV, and a summary on standard error. Sends nothing."""
    from pairwise_pipeline.frames.scores import DisconnectedWarning, fit_scores
    from pairwise_pipeline.readers.tables import read_table
    from pairwise_pipeline.results.table_files import csv_bytes

    warnings.simplefilter("ignore", DisconnectedWarning)  # The summary says the same.
    scores = fit_scores(
        read_table(file, encoding=encoding, delimiter=delimiter, sheet=sheet, header_row=header_row),
        method.value,
        position=position,
        first=first,
        second=second,
        winner=winner,
        loser=loser,
        first_wins=first_wins,
        second_wins=second_wins,
        ties=ties,
        count=count,
        name=file,
    )
    sys.stdout.buffer.write(csv_bytes(scores.round(6)))
    sys.stdout.flush()
    about = scores.attrs
    columns = ", ".join(f"{role} = {header}" for role, header in about["columns"].items())
    lines = [
        f"Columns: {columns}",
        f"{about['samples']:,} samples, {about['judgments']:,} judgments, {about['ties']:,} ties",
        f"{'SSR' if method is Method.mle else 'Reliability'}: {about['reliability']:.3f}",
    ]
    if about["position"] is not None:
        lines.append(f"First-position effect: {about['position']:.6f} (SE {about['position_se']:.6f})")
    typer.echo("\n".join(lines + about["notes"]), err=True)
