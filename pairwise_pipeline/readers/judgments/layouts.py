"""Which columns of a table of judgments hold the two samples and the verdict."""

from dataclasses import dataclass, fields, replace

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import quoted, setting
from pairwise_pipeline.readers.tables.columns import find_column, matching_columns
from pairwise_pipeline.wording import listed

SIDES = [
    ("ID1", "ID2"),
    ("object1", "object2"),
    ("first", "second"),
    ("left", "right"),
    ("model_a", "model_b"),
    ("player1", "player2"),
    ("item1", "item2"),
    ("home_team", "away_team"),
]
# Tried last, so that a table of winners and losers is not mistaken for one of these.
MORE_SIDES = [
    (pattern.format(first), pattern.format(second))
    for pattern in ("{}_id", "id_{}", "generator_{}", "model_{}", "system_{}", "sample_{}", "item_{}", "{}")
    for first, second in (("A", "B"), ("1", "2"), ("left", "right"), ("first", "second"))
]
VERDICTS = [
    {"winner": "better_id"},
    {"winner": "better_sample"},
    {"winner": "winner"},
    {"first_wins": "first_wins", "second_wins": "second_wins"},
    {"first_wins": "home_wins", "second_wins": "away_wins"},
    {"first_wins": "win1", "second_wins": "win2"},
    {"first_wins": "first_wins"},
    {"first_wins": "result"},
    {"winner": "winner_id"},
    {"winner": "preference"},
    {"first_wins": "winner_model_a", "second_wins": "winner_model_b", "ties": "winner_tie"},
]
WINNER_FIRST = [
    ("winner", "loser"),
    ("candidate_chosen", "candidate_not_chosen"),
    ("chosen", "not_chosen"),
    ("chosen", "rejected"),
    ("winner_id", "loser_id"),
    ("better", "worse"),
    ("won", "lost"),
]
COUNTS = ["count", "counts", "freq", "frequency", "n", "wins", "n_wins", "times", "weight"]
JUDGES = [
    "judge",
    "judge_id",
    "rater",
    "rater_id",
    "annotator",
    "annotator_id",
    "participant",
    "participant_id",
]
CHOICES = (
    f"Name the columns: {setting('first')} and {setting('second')}, with {setting('winner')} or "
    f"{setting('first_wins')}; or winner and {setting('loser')}."
)


@dataclass(frozen=True)
class Layout:
    """The header of each role that a table fills. docs/reference/judgments.md explains the roles."""

    first: str | None = None
    second: str | None = None
    winner: str | None = None
    loser: str | None = None
    first_wins: str | None = None
    second_wins: str | None = None
    ties: str | None = None
    count: str | None = None
    judge: str | None = None

    def roles(self) -> dict[str, str]:
        return {role.name: header for role in fields(self) if (header := getattr(self, role.name))}


COMPLETE = [
    {"winner", "loser"},
    {"winner", "loser", "count"},
    {"first", "second", "winner"},
    {"first", "second", "winner", "count"},
    {"first", "second", "first_wins"},
    {"first", "second", "first_wins", "count"},
    {"first", "second", "first_wins", "second_wins"},
    {"first", "second", "first_wins", "second_wins", "ties"},
]


def find_layout(name: str, table: pd.DataFrame, given: Layout) -> Layout:
    """Complete what the user named with the first familiar headers that the table has."""

    def headers(roles: dict[str, str]) -> dict[str, str]:
        return {
            role: find_column(name, table, wanted, f"Set {setting(role)} to one of them.")
            for role, wanted in roles.items()
        }

    def completed(layout: Layout, candidates: list[dict[str, str]]) -> Layout:
        for roles in candidates:
            missing = {role: header for role, header in roles.items() if role not in layout.roles()}
            if all(matching_columns(table, header) for header in missing.values()):
                return replace(layout, **headers(missing))
        return layout

    layout = Layout(**headers(given.roles()))
    if not layout.loser:
        layout = completed(layout, [{"first": first, "second": second} for first, second in SIDES])
    if not (layout.first or layout.second):
        layout = completed(layout, [{"winner": winner, "loser": loser} for winner, loser in WINNER_FIRST])
    if not layout.loser:
        layout = completed(layout, [{"first": first, "second": second} for first, second in MORE_SIDES])
    if layout.first and not (layout.winner or layout.first_wins):
        layout = completed(layout, VERDICTS)
    if layout.second_wins:
        layout = completed(layout, [{"ties": "ties"}, {"ties": "draws"}])
    elif not layout.count:
        free = [c for c in COUNTS if not set(matching_columns(table, c)) & set(layout.roles().values())]
        layout = completed(layout, [{"count": c} for c in free if not _numbers_rows(table, c)])

    free = [c for c in JUDGES if not set(matching_columns(table, c)) & set(layout.roles().values())]
    layout = completed(layout, [{"judge": c} for c in free])

    roles = layout.roles()
    if set(roles) - {"judge"} not in COMPLETE:
        found = listed(f"{role} = {quoted(header)}" for role, header in roles.items())
        raise InputError(
            f"{name}: it is unclear which columns hold the judgments{f' (given {found})' if found else ''}. "
            f"Its columns are {listed(map(quoted, table.columns), 30) or 'none'}. {CHOICES}"
        )
    if len(set(roles.values())) < len(roles):
        raise InputError(f"{name}: {listed(roles)} must be different columns. {CHOICES}")
    return layout


def _numbers_rows(table: pd.DataFrame, wanted: str) -> bool:
    """A column `n` that runs 1, 2, 3... numbers the rows, and counts nothing."""
    if wanted != "n" or not (found := matching_columns(table, wanted)):
        return False
    steps = pd.to_numeric(table[found].iloc[:, 0], errors="coerce").diff().iloc[1:]
    return len(steps) > 1 and bool((steps == 1).all())
