"""The audit of the scores against people's marks."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.audit.effects import FEWEST_MARKS, NOTABLE, SMALLEST_GROUP, Bias, audit
from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.marks import comparable_marks, on_scale
from pairwise_pipeline.ranking.model import Floats
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Check, inconclusive, tested, untested
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted

LARGE = 0.5
"""In SDs. An audit whose intervals reach this far cannot be said to have found nothing."""
COLUMNS = {
    "factor": "str",
    "level": "str",
    "n": "int64",
    **dict.fromkeys(("effect", "lower", "upper"), "float64"),
    "flagged": "bool",
}


@dataclass(frozen=True, kw_only=True)
class Audit(Result):
    # The names of audit_columns.
    factors: list[str]
    marked: int
    effects: list[Bias]

    table_names = ("audit",)
    asset = "audit"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        names, reference = list(options.audit_columns), comparable_marks(scores)
        marked = int(np.isfinite(reference).sum())
        effects = _effects(scores, names, reference) if marked else []
        rows = [
            (e.factor, e.level, e.n, e.size.value, e.size.lower, e.size.upper, e.flagged) for e in effects
        ]
        tables = {"audit": pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)} if names or rows else {}
        return cls(factors=names, marked=marked, effects=effects, tables=tables)

    @property
    def is_expected(self) -> bool:
        """Whether there are columns to audit, or enough marks for length to be tested unasked."""
        return bool(self.factors or self.marked >= FEWEST_MARKS)

    def fair_to_length(self) -> Check:
        """The judge rewards length no more and no less than people do."""
        if not (rows := [row for row in self.effects if row.level is None]):
            return untested(self._why_not(), applies=self.is_expected)
        advice = "If length is not part of the trait, say so in its description, or try another judge."
        return tested(False, str(rows[0]), advice) if rows[0].flagged else _unflagged(rows, "for length")

    def fair_to_groups(self) -> Check:
        """The judge places each group of audit_columns where people do."""
        if not self.factors:
            return untested("The study names no audit_columns.", applies=False)
        if not (rows := [row for row in self.effects if row.level is not None]):
            return untested(self._why_not())
        if not (flagged := [row for row in rows if row.flagged]):
            return _unflagged(rows, "for or against a group")
        names = " and ".join(dict.fromkeys(row.factor for row in flagged))
        most = max(abs(row.size.value) for row in flagged)
        fact = f"The judge and people place the groups of {names} differently, by up to {most:.2f} SD."
        advice = "Either may be at fault. Read the audit before these scores decide anything about a person."
        return tested(False, fact, advice)

    checks = (fair_to_length, fair_to_groups)

    def _why_not(self) -> str:
        if not self.marked:
            return "Without reference scores from people, bias cannot be told from merit."
        if self.marked < FEWEST_MARKS:
            return f"An audit needs reference scores for {FEWEST_MARKS} samples, and is better with hundreds."
        return (
            f"The {self.marked:,} reference scores cannot show a bias. That takes marks that clearly "
            "rise with the judge’s scores, and differing lengths or two groups of at least "
            f"{SMALLEST_GROUP} marked samples."
        )

    def lines(self) -> list[str]:
        found = (self.fair_to_length(), self.fair_to_groups())
        return list(
            dict.fromkeys(f"Audit: {each.message}" for each in found if each.applies and not each.failed)
        )

    def section(self, page: Page) -> Section | None:
        if not self.is_expected:
            return None
        rows, groups = self.effects, [row for row in self.effects if row.level is not None]
        plot = plots.forest(
            "← the judge is harsher than people · kinder → (SDs of the scores)",
            [("Longer texts" if r.level is None else f"{r.factor}: {r.level}", r.size) for r in rows],
            flagged=[at for at, row in enumerate(rows) if row.flagged],
        )
        levels = Counter(row.factor for row in groups)
        values = {
            "plot": plot,
            # Of two groups, one's gain is the other's loss, which needs saying once.
            "flagged": [
                row for row in groups if row.flagged and (levels[row.factor] > 2 or row.size.value < 0)
            ],
            "left_out": [factor for factor in self.factors if factor not in levels],
            "smallest": SMALLEST_GROUP,
        }
        methods = (
            f"Bias was tested on {counted(self.marked, 'marked sample')}, as the judge’s gap between groups, "
            "or slope on log length, less people’s. People’s was converted to the judge’s scale at both ends "
            "of what the two reliabilities allow, and the intervals cover both, with Bonferroni’s correction "
            f"(95% together). Effects under {NOTABLE} SD were not flagged."
        )
        return Section(
            "audit",
            "Audit",
            values,
            methods=methods if rows else f"Bias was not tested. {self._why_not()}",
            caution="The audit found signs of bias." if any(row.flagged for row in rows) else "",
        )


def _unflagged(rows: list[Bias], what: str) -> Check:
    most = max(row.size.most for row in rows)
    if most < LARGE:
        return tested(True, f"No notable bias {what} was found. Any is likely to be under {most:.2f} SD.")
    return inconclusive(
        f"No bias {what} was shown, but one of {most:.2f} SD cannot be ruled out. Mark more samples."
    )


def _effects(scores: Scores, names: list[str], reference: Floats) -> list[Bias]:
    rows = scores.table.index[on_scale(scores)[scores.table.index]]
    variance = np.full(len(rows), scores.variance[scores.placed].mean())
    lengths = scores.texts.length[rows] if scores.texts else np.ones(len(rows), np.int64)
    return audit(scores.score[rows], variance, reference[rows], lengths, scores.columns[names].reindex(rows))
