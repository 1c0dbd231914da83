"""Judgments made elsewhere, from a table in any known layout, as arrays."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.verdicts import MARGINS
from pairwise_pipeline.ranking.judgments import Choice, Judgments
from pairwise_pipeline.ranking.model import Bools, Floats, Ints
from pairwise_pipeline.readers.files import quoted, setting
from pairwise_pipeline.readers.judgments.layouts import MORE_SIDES, SIDES, Layout, find_layout
from pairwise_pipeline.readers.tables.cells import as_numbers, as_text, is_blank, refuse, row_list
from pairwise_pipeline.readers.tables.columns import find_column, matching_columns
from pairwise_pipeline.wording import listed

MAX_JUDGMENTS = 20_000_000
"""Win counts become one judgment each, so a stray large number must not exhaust the memory."""

TIES = dict.fromkeys(["tie", "draw", "equal", "both_bad", "tie (bothbad)", "tie (inconsistent)"], 0.5)
FAILED = ["error", "failed", "invalid"]
POSITIONS = {
    **dict.fromkeys(["first", "left", "sample_1", "model_a", "home", "a", "1"], 1.0),
    **dict.fromkeys(["second", "right", "sample_2", "model_b", "away", "b", "2"], 0.0),
    "1.5": 0.5,
}
YES_NO = {"1": 1.0, "true": 1.0, "yes": 1.0, "0": 0.0, "false": 0.0, "no": 0.0, "0.5": 0.5}


class Table(NamedTuple):
    """What was read from one table. Rows that name no judge have the rater ""."""

    judgments: Judgments
    layout: Layout
    skipped_rows: pd.Index
    # They tell the user what else was skipped or assumed.
    notes: list[str]


def read_judgments(name: str, table: pd.DataFrame, given: Layout) -> Table:
    """`name` is what messages call the table. They call a row by its index label."""
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{name} must be a pandas DataFrame, not {type(table).__name__}.")
    table = table.rename(columns=str)
    layout = find_layout(name, table, given)
    cells = {role: as_text(table[header]) for role, header in layout.roles().items()}
    first, second = (cells[role] for role in (("winner", "loser") if layout.loser else ("first", "second")))
    notes: list[str] = []
    log_odds, margin = (_strength(name, table, header, notes) for header in ("log_odds", "margin"))

    rows = np.arange(len(table))
    if layout.second_wins:
        rows, outcome = _counted(name, cells)
    elif layout.loser:
        outcome = np.where(is_blank(first) & is_blank(second), np.nan, 1.0)
        log_odds = _towards_winner(table, first, second, log_odds)
    elif layout.winner and _is_alpaca(layout, cells["winner"]):
        outcome, log_odds = _preferences(cells["winner"], log_odds)
    elif layout.winner:
        outcome = _named_winner(name, cells["winner"], first, second)
    else:
        outcome = _coded(cells["first_wins"], YES_NO | TIES)
        fix = f"Write 1 if the first won, 0 if the second did and 0.5 for a tie; or set {setting('winner')}"
        wrong = np.isnan(outcome) & ~is_blank(cells["first_wins"])
        refuse(name, cells["first_wins"], wrong, f"{fix} for names, or {setting('second_wins')} for counts.")
    if layout.count:
        rows = _repeated(name, cells["count"], ~np.isnan(outcome))
        outcome = outcome[rows]
    elif not layout.second_wins:
        notes += _unused_counts(name, table, layout, first, second)

    used = np.zeros(len(table), bool)
    used[rows[~np.isnan(outcome)]] = True
    for side in (first, second):
        refuse(name, side, used & (side == "").to_numpy(), "Fill in the sample's ID, or remove the row.")
    same = (first == second).to_numpy()
    if not (used & ~same).any():
        refuse(name, second, used, "That is the row's other sample too, and no row compares two samples.")
    if len(selves := table.index[used & same]):
        notes.append(f"Skipped for comparing a sample with itself: {row_list(selves)}.")
    # A failed request's row may have lost its IDs as well as its verdict.
    whole = ~same & (used | ~(is_blank(first) | is_blank(second)))
    codes, ids = pd.factorize(pd.concat([first[whole], second[whole]]), sort=True)
    if all(pd.api.types.is_integer_dtype(table[str(side.name)]) for side in (first, second)):
        ids = ids.astype(table[str(first.name)].dtype)
    kept = rows[whole[rows]]
    first_codes, second_codes = codes.astype(np.int64).reshape(2, -1)[:, (np.cumsum(whole) - 1)[kept]]
    verdicts = outcome[whole[rows]]
    rater, raters = pd.factorize(cells.get("judge", first.str.slice(0, 0)))
    judgments = Judgments(
        ids=pd.Index(ids),
        raters=raters,
        first=first_codes,
        second=second_codes,
        outcome=verdicts,
        log_odds=log_odds[kept],
        margin=np.abs(margin[kept]),
        rater=rater[kept],
        # If the same column always holds the winner, it was the verdict that made the order.
        ordered=np.full(len(kept), (verdicts == 0).any() and (verdicts == 1).any()),
        choice=np.full(len(kept), Choice.GIVEN.value),
    )
    return Table(judgments, layout, table.index[rows[np.isnan(outcome)]], notes)


def _is_alpaca(layout: Layout, cells: pd.Series) -> bool:
    """AlpacaEval's `preference` runs from 1 (the first is better) to 2. Its older files have 0 for a tie."""
    if not f"{layout.first} {layout.winner}".lower().startswith("generator_1 preference"):
        return False
    values = as_numbers(cells[~is_blank(cells)])
    return bool((((values >= 1) & (values <= 2)) | ((values == 0) & (values > 1).any())).all())


def _preferences(cells: pd.Series, log_odds: Floats) -> tuple[Floats, Floats]:
    """A value between 1 and 2 is one plus the probability that the second is better."""
    values = as_numbers(cells)
    chance = np.where(values == 0, 0.5, 2 - values)
    graded = np.isnan(log_odds) & ~np.isin(chance, (0, 0.5, 1))
    with np.errstate(divide="ignore"):
        return np.sign(chance - 0.5) / 2 + 0.5, np.where(graded, np.log(chance / (1 - chance)), log_odds)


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
    tie, blank = _coded(cells, TIES), is_blank(cells) | cells.str.lower().isin(FAILED).to_numpy()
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
        refuse(name, cells, wrong, fix)
    return outcome


def _counted(name: str, cells: dict[str, pd.Series]) -> tuple[Ints, Floats]:
    """One row number and outcome for each judgment that the counts stand for. Two halves are a tie."""
    counts = []
    for role in ("first_wins", "second_wins", "ties"):
        counts.append(_counts(name, cells.get(role, cells["first_wins"].str.slice(0, 0)), role != "ties"))
    wins, losses, ties = counts
    refuse(
        name,
        cells["first_wins"],
        wins % 1 != losses % 1,
        "A half win is a tie: give the other sample one too.",
    )
    blank = is_blank(cells["first_wins"]), is_blank(cells["second_wins"])
    for role, lone in (("first_wins", blank[0] & ~blank[1]), ("second_wins", blank[1] & ~blank[0])):
        refuse(name, cells[role], lone, "Write 0 if that sample never won, or leave both counts empty.")
    repeats = np.column_stack([wins, losses, ties + 2 * (wins % 1), blank[0] & (ties == 0)]).astype(np.int64)
    _check_total(name, pd.Series(repeats.sum(axis=1), cells["first"].index))
    rows, kind = np.divmod(np.repeat(np.arange(repeats.size), repeats.ravel()), 4)
    return rows, np.array([1.0, 0.0, 0.5, np.nan])[kind]


def _repeated(name: str, cells: pd.Series, has_verdict: Bools) -> Ints:
    """Each row's number, as often as its count says."""
    refuse(name, cells, has_verdict & is_blank(cells), "Write how often it happened, or remove the row.")
    repeats = np.where(has_verdict, _counts(name, cells, halves=False), 1).astype(np.int64)
    _check_total(name, pd.Series(repeats, cells.index))
    return np.repeat(np.arange(len(cells)), repeats)


def _counts(name: str, cells: pd.Series, halves: bool) -> Floats:
    # 1.000 is left as it is, and refused: it may mean a thousand.
    plain = _plain_numbers(cells).mask(cells.str.contains(r"[.,]\d{3}$"), cells).mask(is_blank(cells), "0")
    # R writes 100000 as 1e+05.
    if (powers := cells.str.fullmatch(r"[0-9](\.[0-9]+)?[eE]\+?0?[0-9]")).any():
        plain = plain.mask(powers, as_text(cells[powers].astype(float)))
    wrong = ~plain.str.fullmatch(r"[0-9]{1,9}(\.5)?" if halves else r"[0-9]{1,9}").to_numpy()
    fix = "Write a count in plain digits, such as 0, 12 or 1250, or rename the column if it holds no counts."
    refuse(name, cells, wrong, fix)
    return np.asarray(plain.astype(float), np.float64)


def _check_total(name: str, repeats: pd.Series) -> None:
    if repeats.sum() > MAX_JUDGMENTS:
        raise InputError(
            f"{name}: the counts add up to {repeats.sum():,} judgments, and the limit is {MAX_JUDGMENTS:,}. "
            f"Check row {repeats.idxmax()}, which has the most."
        )


def _unused_counts(
    name: str, table: pd.DataFrame, layout: Layout, winners: pd.Series, losers: pd.Series
) -> list[str]:
    """A tally lists each winner and loser once, and may keep its counts under any name."""
    if not layout.loser:
        return []
    others = [
        quoted(str(header))
        for header, column in table.items()
        if header not in layout.roles().values()
        and not re.search(r"id$|judge|margin|odds|^column \d", str(header), re.IGNORECASE)
        and as_text(column.head(1000)).str.fullmatch(r"[0-9]{1,9}").all()
        and column.nunique() > 1
    ]
    if not others or (pairs := pd.MultiIndex.from_arrays([winners, losers])).has_duplicates:
        return []
    fix = f"If {listed(others, 5)} says how often each row happened, name it as {setting('count')}."
    if pairs.swaplevel().isin(pairs).all():
        raise InputError(f"{name}: every pair is won once by each side, so all scores would be equal. {fix}")
    return [f"Each row counts as one judgment. {fix}"]


def _strength(name: str, table: pd.DataFrame, wanted: str, notes: list[str]) -> Floats:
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


def _towards_winner(table: pd.DataFrame, winners: pd.Series, losers: pd.Series, log_odds: Floats) -> Floats:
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


def _optional(name: str, table: pd.DataFrame, wanted: str) -> pd.Series | None:
    if not matching_columns(table, wanted):
        return None
    return as_text(table[find_column(name, table, wanted, "Keep one of them.")])
