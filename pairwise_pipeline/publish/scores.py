"""What groups, systems and people add to the scores: rows, a column, tables and parts of the report."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from pairwise_pipeline.analyses import groups
from pairwise_pipeline.analyses import raters as judges
from pairwise_pipeline.analyses.systems.result import Groups, systems_table
from pairwise_pipeline.ranking.model import Fit
from pairwise_pipeline.report import people, systems
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.sections import Section
from pairwise_pipeline.results.people import SCORE_COLUMN, people_of
from pairwise_pipeline.study.pairs import Pairs
from pairwise_pipeline.study.study import Study

FURTHER_TABLES = ("systems", "judges")
LEADERS = 10


class Scores(NamedTuple):
    table: pd.DataFrame
    # What the checks and the report need to know of the fit.
    summary: Summary
    # Those of `FURTHER_TABLES` that the study has.
    further: dict[str, pd.DataFrame]


def extended(
    study: Study, scores: Scores, pairs: Pairs, fit: Fit, cells: pd.DataFrame, adaptive_rounds: list[int]
) -> Scores:
    """`cells` are the samples' other columns as they were read, under their names in the scores table."""
    table, summary, further = scores
    record = study.ledger.study()
    named = dict(zip(record.other_columns or [], cells.columns, strict=True))
    roles = {key: named[header] for key, header in (record.roles or {}).items()}
    if pairs.group is not None:
        by_rule = Groups.of(pairs, pairs.group)
        table = by_rule.complete(table)
        summary = by_rule.summary(summary, pairs.ids, fit, roles["group_column"])
    if column := roles.get("system_column"):
        board, by_group = systems_table(cells[column], pairs, fit, adaptive_rounds)
        further = further | {"systems": board}
        leaders = board[["system", "score", "lower", "upper"]].dropna()[:LEADERS].to_dict("records")
        summary = summary | {"system_column": column, "systems_by_group": by_group, "leaders": leaders}
    if study.settings.people.path:
        theirs = people_of(study, pairs.ids, fit)
        table = table.assign(**{SCORE_COLUMN: pd.Series(theirs.score)})
        columns = [*summary["sample_columns"], SCORE_COLUMN]
        summary = summary | {"people": theirs.summary, "sample_columns": columns}
        further = further | ({} if theirs.judges is None else {"judges": theirs.judges})
    return Scores(table, summary, further)


def sections(summary: Summary, scores: pd.DataFrame, read: Callable[[str], pd.DataFrame]) -> list[Section]:
    """`read` gives one of the further tables."""
    found = []
    if "system_column" in summary:
        columns = {"column": summary["system_column"], "group_column": summary.get("group_column")}
        found.append(systems.section(read("systems"), by_group=summary["systems_by_group"], **columns))
    if "grouping" in summary:
        found.append(groups.section(summary))
    if "people" in summary:
        by_id = scores.set_index("ID")
        found.append(people.section(summary["people"], by_id["score"], by_id[SCORE_COLUMN]))
    if "judges.csv" in summary.get("files", []):
        found.append(judges.section(read("judges"), summary["people"]["named"]))
    return found
