"""`pairwise score`. Heavy imports wait for the call, to keep `pairwise --help` quick."""

import os
import sys
import warnings
from enum import StrEnum
from typing import Annotated, Any

import typer

from pairwise_pipeline.cli.init import ODD_FILES
from pairwise_pipeline.errors import InputError

JUDGES_LISTED = 20


class Method(StrEnum):
    bayes = "bayes"
    mle = "mle"


class Scale(StrEnum):
    log_odds = "log-odds"
    elo = "elo"


def _column(meaning: str) -> Any:
    return typer.Option(metavar="COLUMN", help=meaning, rich_help_panel="For columns with other names")


def _odd(meaning: str) -> Any:
    return typer.Option(help=meaning, rich_help_panel=ODD_FILES)


def score(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Tables of judgments, such as ID1, ID2, better_id. Several are pooled."
        ),
    ],
    report: Annotated[
        str | None, typer.Option(metavar="PAGE", help="Also write a report, such as report.html.")
    ] = None,
    scale: Annotated[
        Scale, typer.Option(help="In Elo points, the average sample has 1000.")
    ] = Scale.log_odds,
    method: Annotated[Method, typer.Option(help="mle is the classical Bradley-Terry fit.")] = Method.bayes,
    position: Annotated[
        bool | None,
        typer.Option(help="Fit an effect of being listed first. By default, if the table has an order."),
    ] = None,
    without: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Leave this judge out. Repeat it for others.")
    ] = None,
    first: Annotated[str | None, _column("The sample shown first.")] = None,
    second: Annotated[str | None, _column("The sample shown second.")] = None,
    winner: Annotated[str | None, _column("The winner's ID, or first/second, left/right, tie.")] = None,
    loser: Annotated[str | None, _column("The loser's ID, in a table of winners and losers.")] = None,
    first_wins: Annotated[str | None, _column("1, 0 or 0.5; with --second-wins, a count.")] = None,
    second_wins: Annotated[str | None, _column("How often the second won.")] = None,
    ties: Annotated[str | None, _column("How often the two tied, beside the win counts.")] = None,
    count: Annotated[str | None, _column("How often the row happened.")] = None,
    judge: Annotated[str | None, _column("Who gave the verdict.")] = None,
    encoding: Annotated[str | None, _odd("Such as cp1251.")] = None,
    delimiter: Annotated[str | None, _odd("Such as ';' or tab.")] = None,
    sheet: Annotated[str | None, _odd("The sheet's name.")] = None,
    header_row: Annotated[int | None, _odd("The row of column names, from 1.")] = None,
) -> None:
    """Score judgments made elsewhere. Prints CSV, and a summary on standard error. Sends nothing."""
    from pairwise_pipeline.readers.tables.table import read_table
    from pairwise_pipeline.report.checks import USABLE
    from pairwise_pipeline.scoring.scores import DisconnectedWarning, fit_scores
    from pairwise_pipeline.table_files import csv_bytes

    warnings.simplefilter("ignore", DisconnectedWarning)  # The summary says the same.
    if len({os.path.realpath(file) for file in files}) < len(files):
        raise InputError("A file is named twice, which would count its judgments twice. Name each one once.")
    scores = fit_scores(
        {
            file: read_table(file, encoding=encoding, delimiter=delimiter, sheet=sheet, header_row=header_row)
            for file in files
        },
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
        judge=judge,
        without=without or (),
        scale=scale.value,
        report=report,
    )
    sys.stdout.buffer.write(csv_bytes(scores.round(6)))
    sys.stdout.flush()
    about = scores.attrs
    lines = []
    for file, roles in about["tables"].items():
        columns = ", ".join(f"{role} = {header}" for role, header in roles.items())
        lines.append(f"Columns{f' of {file}' if len(files) > 1 else ''}: {columns}")
    doubt = "" if about["reliability"] >= USABLE else ". Do not use this ranking: it may be mostly chance."
    lines += [
        f"{about['samples']:,} samples, {about['judgments']:,} judgments, {about['ties']:,} ties",
        f"{'SSR' if method is Method.mle else 'Reliability'}: {about['reliability']:.3f}{doubt}",
    ]
    if about["position"] is not None:
        lines.append(f"First-position effect: {about['position']:.6f} (SE {about['position_se']:.6f})")
    if about["judges"]:
        lines += _judges(about["judges"])
    typer.echo("\n".join(lines + about["notes"]), err=True)


def _judges(columns: dict[str, list[Any]]) -> list[str]:
    import pandas as pd

    from pairwise_pipeline.readers.files import printable

    table = pd.DataFrame(columns).astype({"position_effect": float})
    table["camp"] = [camp and str(camp) for camp in columns["camp"]]
    shown = table.nsmallest(JUDGES_LISTED, "agreement").sort_index().dropna(axis="columns", how="all")
    text = shown.to_string(
        index=False, na_rep="", float_format="{:z.2f}".format, formatters={"judge": printable}
    )
    rest = f"These are the {len(shown)} of {len(table):,} judges who agree least."
    return [text, rest] if len(table) > len(shown) else [text]
