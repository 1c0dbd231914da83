"""The optional columns of a table of judgments: how sure each verdict was, and whose it is."""

import numpy as np
import pandas as pd

from pairwise_pipeline.judge.verdicts import MARGINS
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.judgments.layouts import MORE_SIDES, SIDES, Layout
from pairwise_pipeline.readers.tables.cells import as_numbers, as_text, is_blank, refuse
from pairwise_pipeline.readers.tables.columns import find_column, matching_columns

JUDGES = ["judge", "judge_id", "rater", "annotator"]


def read_strength(name: str, table: pd.DataFrame, wanted: str, notes: list[str]) -> Floats:
    """The column `log_odds` or `margin`, with NaN where it says nothing."""
    if (cells := _optional(name, table, wanted)) is None:
        return np.full(len(table), np.nan)
    words = {word.lower(): str(size) for word, size in MARGINS.items()} if wanted == "margin" else {}
    values = as_numbers(cells.str.lower().replace(words))
    if wanted == "margin":
        values[np.isinf(values)] = np.nan
    wrong = np.isnan(values) & ~is_blank(cells)
    forms = f"{', '.join(MARGINS)} or a number" if words else "a number"
    if wrong.any() and np.isnan(values).all():
        notes.append(f"The column {quoted(str(cells.name))} was not used: no cell of it is {forms}.")
    else:
        refuse(name, cells, wrong, f"Write {forms}, leave it empty, or rename the column to leave it out.")
    return values


def towards_winner(table: pd.DataFrame, winners: pd.Series, losers: pd.Series, log_odds: Floats) -> Floats:
    """The log-odds that the winner is better. The table's own are for the sample that was shown first."""
    if np.isnan(log_odds).all():
        return log_odds
    for header, _ in (*SIDES, *MORE_SIDES):
        if len(found := matching_columns(table, header)) == 1:
            shown_first = as_text(table[found[0]])
            if ((shown_first == winners) | (shown_first == losers) | is_blank(winners)).all():
                return np.where(shown_first == winners, log_odds, -log_odds)
    # The table has lost the order, and with it the meaning of the sign.
    return np.abs(log_odds)


def read_judge(name: str, table: pd.DataFrame, layout: Layout) -> tuple[Ints, pd.Index]:
    for wanted in JUDGES:
        cells = _optional(name, table, wanted)
        if cells is not None and cells.name not in layout.roles().values():
            return pd.factorize(cells)
    return np.zeros(len(table), np.int64), pd.Index([""])


def _optional(name: str, table: pd.DataFrame, wanted: str) -> pd.Series | None:
    if not matching_columns(table, wanted):
        return None
    return as_text(table[find_column(name, table, wanted, "Keep one of them.")])
