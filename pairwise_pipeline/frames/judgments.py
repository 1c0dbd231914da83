"""Judgments made elsewhere, from a table in any known layout, as arrays."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.frames.layouts import Layout, find_layout
from pairwise_pipeline.ranking.model import Bools, Floats, Ints
from pairwise_pipeline.readers.columns import NO_SCORE
from pairwise_pipeline.readers.files import quoted, setting

MAX_JUDGMENTS = 20_000_000
"""Win counts become one judgment each, so a stray large number must not exhaust the memory."""

TIES = dict.fromkeys(["tie", "draw", "equal", "both_bad", "tie (bothbad)"], 0.5)
POSITIONS = {
    **dict.fromkeys(["first", "left", "sample_1", "model_a", "home", "a", "1"], 1.0),
    **dict.fromkeys(["second", "right", "sample_2", "model_b", "away", "b", "2"], 0.0),
}
YES_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0, "0.5": 0.5}


@dataclass(frozen=True)
class Judgments:
    """Samples are positions in `ids`. `outcome` is 1, 0 or 0.5, or NaN for a row without a verdict."""

    ids: pd.Index
    first: Ints
    second: Ints
    outcome: Floats
    layout: Layout
    skipped_rows: pd.Index

    def answered(self) -> tuple[Ints, Ints, Floats]:
        known = ~np.isnan(self.outcome)
        return self.first[known], self.second[known], self.outcome[known]

    def has_order(self) -> bool:
        """Not if the same column always holds the winner: then the verdict made the order."""
        return bool((self.outcome == 0).any() and (self.outcome == 1).any())


def read_judgments(name: str, table: pd.DataFrame, given: Layout) -> Judgments:
    """`name` is what messages call the table. They call a row by its index label."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, not {type(table).__name__}.")
    table = table.rename(columns=str)
    if table.columns.has_duplicates:
        repeated = table.columns[table.columns.duplicated()][0]
        raise InputError(f"{name} has more than one column {quoted(repeated)}. Give each its own name.")
    layout = find_layout(name, table, given)
    cells = {role: as_text(table[header]) for role, header in layout.roles().items()}
    first, second = (cells[role] for role in (("winner", "loser") if layout.loser else ("first", "second")))

    rows = np.arange(len(table))
    if layout.second_wins:
        rows, outcome = _counted(name, cells)
    elif layout.loser:
        outcome = np.where(_blank(first) & _blank(second), np.nan, 1.0)
    elif layout.winner:
        outcome = _named_winner(name, cells["winner"], first, second)
    else:
        outcome = _coded(cells["first_wins"], YES_NO | TIES)
        fix = f"Write 1 if the first won, 0 if the second did and 0.5 for a tie; or set {setting('winner')}"
        wrong = np.isnan(outcome) & ~_blank(cells["first_wins"])
        _refuse(name, cells["first_wins"], wrong, f"{fix} for names, or {setting('second_wins')} for counts.")

    used = np.zeros(len(table), bool)
    used[rows[~np.isnan(outcome)]] = True
    for side in (first, second):
        _refuse(name, side, used & (side == "").to_numpy(), "Fill in the sample's ID, or remove the row.")
    same = (first == second).to_numpy()
    _refuse(name, second, used & same, "That is the row's other sample too. Correct or remove the row.")
    # A failed request's row may have lost its IDs as well as its verdict.
    whole = used | ~(same | _blank(first) | _blank(second))
    codes, ids = pd.factorize(pd.concat([first[whole], second[whole]]), sort=True)
    if all(pd.api.types.is_integer_dtype(table[str(side.name)]) for side in (first, second)):
        ids = ids.astype(table[str(first.name)].dtype)
    places = (np.cumsum(whole) - 1)[rows[whole[rows]]]
    first_codes, second_codes = codes.astype(np.int64).reshape(2, -1)[:, places]
    skipped = table.index[rows[np.isnan(outcome)]]
    return Judgments(pd.Index(ids), first_codes, second_codes, outcome[whole[rows]], layout, skipped)


def as_text(column: pd.Series) -> pd.Series:
    """Cells as trimmed strings, "" where missing. pandas turns 12 into 12.0 beside a missing value."""
    if pd.api.types.is_float_dtype(column):
        return column.astype("str").str.removesuffix(".0").fillna("")
    return column.astype("str").fillna("").str.strip()


def _blank(cells: pd.Series) -> Bools:
    return cells.str.lower().isin(NO_SCORE).to_numpy()


def _plain_numbers(cells: pd.Series) -> pd.Series:
    """1.0 as 1, and 0,50 as 0.5."""
    return cells.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True).str.replace(
        r"^(\d+)[.,]50*$", r"\1.5", regex=True
    )


def _coded(cells: pd.Series, meanings: dict[str, float]) -> Floats:
    codes, words = pd.factorize(cells)
    return np.asarray(_plain_numbers(pd.Series(words).str.lower()).map(meanings), np.float64)[codes]


def _named_winner(name: str, cells: pd.Series, first: pd.Series, second: pd.Series) -> Floats:
    """The column holds IDs or positions, never a mix: a 1 or an A could be either."""
    tie, blank = _coded(cells, TIES), _blank(cells)
    outcome: Floats = np.where(cells == first, 1.0, np.where(cells == second, 0.0, tie))
    # An empty cell is no ID, and NA is one only beside another.
    no_pair = ((first == second) | (first == "") | (second == "")).to_numpy()
    outcome[(cells == "").to_numpy() | (blank & no_pair)] = np.nan
    wrong = np.isnan(outcome) & ~blank
    # Where most winners are IDs, the rest are slips, and no sign that all are positions.
    mostly_ids = wrong.sum() < np.isin(outcome, (0, 1)).sum()
    if wrong.any() and not mostly_ids and not str(cells.name).lower().endswith("id"):
        sides = {str(first.name).lower(): 1.0, str(second.name).lower(): 0.0}
        by_position = _coded(cells, POSITIONS | TIES | sides)
        if (unknown := np.isnan(by_position) & ~blank).sum() < wrong.sum():
            outcome, wrong = by_position, unknown
    if wrong.any():
        at = int(wrong.argmax())
        fix = (
            f"Give every winner as the ID of one of its row's samples (here {quoted(first.iloc[at])} or "
            f"{quoted(second.iloc[at])}), or every winner as first or second. Write tie for a tie, and "
            f"nothing for no verdict. For a column of 1 and 0, set {setting('first_wins')}."
        )
        _refuse(name, cells, wrong, fix)
    return outcome


def _counted(name: str, cells: dict[str, pd.Series]) -> tuple[Ints, Floats]:
    """One row number and outcome for each judgment that the counts stand for. Two halves are a tie."""
    counts = []
    for role in ("first_wins", "second_wins", "ties"):
        column = cells.get(role, cells["first_wins"].str.slice(0, 0))
        # 1.000 is left as it is, and refused: it may mean a thousand.
        plain = (
            _plain_numbers(column).mask(column.str.contains(r"[.,]\d{3}$"), column).mask(_blank(column), "0")
        )
        wrong = ~plain.str.fullmatch(r"[0-9]{1,9}" if role == "ties" else r"[0-9]{1,9}(\.5)?").to_numpy()
        _refuse(name, column, wrong, "Write a count in plain digits, such as 0, 12 or 1250.")
        counts.append(plain.astype(float).to_numpy())
    wins, losses, ties = counts
    _refuse(
        name,
        cells["first_wins"],
        wins % 1 != losses % 1,
        "A half win is a tie: give the other sample one too.",
    )
    blank = _blank(cells["first_wins"]), _blank(cells["second_wins"])
    for role, lone in (("first_wins", blank[0] & ~blank[1]), ("second_wins", blank[1] & ~blank[0])):
        _refuse(name, cells[role], lone, "Write 0 if that sample never won, or leave both counts empty.")
    repeats = np.column_stack([wins, losses, ties + 2 * (wins % 1), blank[0] & (ties == 0)]).astype(np.int64)
    if repeats.sum() > MAX_JUDGMENTS:
        raise InputError(
            f"{name}: the counts add up to {repeats.sum():,} judgments, and the limit is {MAX_JUDGMENTS:,}. "
            f"Check row {cells['first'].index[repeats.sum(axis=1).argmax()]}, which has the most."
        )
    rows, kind = np.divmod(np.repeat(np.arange(repeats.size), repeats.ravel()), 4)
    return rows, np.array([1.0, 0.0, 0.5, np.nan])[kind]


def _refuse(name: str, cells: pd.Series, wrong: Bools, fix: str) -> None:
    if count := int(wrong.sum()):
        at = int(wrong.argmax())
        value = quoted(cells.iloc[at]) if cells.iloc[at] else "nothing"
        others = f" (one of {count:,} such rows)" if count > 1 else ""
        raise InputError(
            f"{name}: row {cells.index[at]} has {value} under {quoted(str(cells.name))}{others}. {fix}"
        )
