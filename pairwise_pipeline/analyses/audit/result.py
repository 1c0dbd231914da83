"""The audit of the scores against people's marks."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from pairwise_pipeline.analyses.audit.effects import FEWEST_MARKS, NOTABLE, SMALLEST_GROUP, Bias, audit
from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.marks import comparable_marks, marks_of, on_scale
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Check, Standing, inconclusive, tested, untested
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted, listed

LARGE = 0.5
"""In SDs. An audit whose intervals reach this far cannot be said to have found nothing."""
BIASED = "The audit found signs of bias."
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
    # The column of the marks, and whether every sample has one.
    column: str | None
    all_marked: bool
    # The places that an effect is counted in: those of the ranking, or 100 if each group has its own.
    places: int
    # The factor by which a text is longer if its log length is one SD more.
    longer: float

    table_names = ("audit",)
    asset = "audit"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        names, reference = list(options.audit_columns), comparable_marks(scores)
        marked, scored = int(np.isfinite(reference).sum()), on_scale(scores)
        lengths = scores.texts.length if scores.texts else np.ones(len(scored), np.int64)
        effects = _effects(scores, names, reference, lengths) if marked else []
        rows = [
            (e.factor, e.level, e.n, e.size.value, e.size.lower, e.size.upper, e.flagged) for e in effects
        ]
        return cls(
            factors=names,
            marked=marked,
            effects=effects,
            column=options.reference_column,
            all_marked=bool(np.isfinite(marks_of(scores)[scored]).all()),
            places=int(scored.sum()) if scores.groups == 1 else 100,
            longer=float(np.exp(np.log(lengths[scored].clip(1)).std())),
            tables={"audit": pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)}
            if names or rows
            else {},
        )

    def fair_to_length(self) -> Check:
        """The judge rewards length no more and no less than the marks do."""
        rows = [row for row in self.effects if row.level is None]
        if not any(row.flagged for row in rows):
            check = self._unflagged(rows, "for length")
            # Length is audited unasked, so nothing is said of it unless the marks show something.
            return (
                check if self.factors or check.outcome == Standing.PASSED else replace(check, applies=False)
            )
        favours, advice = "longer", "If length is no part of the trait, say so in its description."
        if rows[0].size.value < 0:
            favours, advice = (
                "shorter",
                "If a fuller answer deserves credit, say so in the trait’s description.",
            )
        fact = (
            f"The judge favours {favours} texts more than {self.column} does. "
            f"It puts a text that is {self.longer - 1:.0%} longer {self._moved(rows[0].size)}."
        )
        return tested(False, fact, f"{advice} Or try another judge.", caution=BIASED)

    def fair_to_groups(self) -> Check:
        """The judge places each group of audit_columns where the marks do."""
        if not self.factors:
            return untested("The study names no audit_columns.", applies=False)
        rows = [row for row in self.effects if row.level is not None]
        if not (flagged := [row for row in rows if row.flagged]):
            return self._unflagged(rows, "for or against a group")
        names = listed(dict.fromkeys(row.factor for row in flagged))
        who = []
        for row in flagged:
            rest = [other for other in rows if other.factor == row.factor and other is not row]
            # Of two groups, one's gain is the other's loss, which needs saying once.
            if len(rest) != 1 or row.size.value > 0 or not rest[0].flagged:
                rivals = f"“{rest[0].level}”" if len(rest) == 1 else "the rest"
                who.append(f"Against {rivals}, it puts “{row.level}” {self._moved(row.size)}.")
        fact = f"The judge places the groups of {names} otherwise than {self.column} does."
        advice = "Either may be at fault. Read some of each group before these scores decide anything."
        return tested(False, fact, advice, private=" ".join(who), caution=BIASED)

    checks = carries_over = (fair_to_length, fair_to_groups)

    def anonymous_rows(self) -> list[dict[str, Any]]:
        """The effects in words, for Dagster's history, which must not hold the groups' names."""
        return [
            {
                "who": f"{row.factor}: row {at} of audit.csv"
                if row.level
                else f"A text {self.longer - 1:.0%} longer",
                "marked": row.n,
                "finding": f"Placed {self._moved(row.size)}",
                "flagged": row.flagged,
            }
            for at, row in enumerate(self.effects, 2)
        ]

    def _in_places(self, effect: float) -> float:
        """How far an effect moves a sample on average, if scores are normal."""
        return self.places * (float(ndtr(effect / 2**0.5)) - 0.5)

    def _interval(self, size: Interval) -> Interval:
        return Interval(self._in_places(size.value), self._in_places(size.lower), self._in_places(size.upper))

    def _moved(self, size: Interval) -> str:
        way, moved = ("higher", self._interval(size)) if size.value > 0 else ("lower", self._interval(-size))
        ends = f"{moved.lower:z,.0f} to {moved.upper:z,.0f}"
        return (
            f"about {moved.value:z,.0f} places in {self.places:,} {way} than the marks do (interval {ends})"
        )

    def _unflagged(self, rows: list[Bias], what: str) -> Check:
        if not rows:
            return untested(self._why_not())
        most = max(row.size.most for row in rows)
        size = f"{math.ceil(self._in_places(most)):,} places in {self.places:,}"
        if most < LARGE:
            return tested(True, f"No notable bias {what} was found. Any is likely to be at most {size}.")
        advice = "Only a larger study could tell." if self.all_marked else "More marks would tell."
        return inconclusive(f"No bias {what} was shown, but one of {size} cannot be ruled out. {advice}")

    def _why_not(self) -> str:
        if not self.marked:
            return "Without marks, bias cannot be told from merit."
        if self.marked < FEWEST_MARKS:
            return f"An audit needs {FEWEST_MARKS} marked samples, and is better with hundreds."
        return (
            f"The {self.marked:,} marks cannot show a bias. That takes marks that clearly rise with the "
            f"judge’s scores, and differing lengths or two groups with {SMALLEST_GROUP} marks each."
        )

    def lines(self) -> list[str]:
        found = (self.fair_to_length(), self.fair_to_groups())
        return list(
            dict.fromkeys(f"Audit: {each.message}" for each in found if each.applies and not each.failed)
        )

    def section(self, page: Page) -> Section | None:
        if not self.fair_to_length().applies:
            return None
        rows = self.effects
        plot = plots.forest(
            f"← the judge is harsher than the marks · kinder → (places in {self.places:,})",
            [
                (
                    f"{self.longer - 1:.0%} longer" if row.level is None else f"{row.factor}: {row.level}",
                    self._interval(row.size),
                )
                for row in rows
            ],
            flagged=[at for at, row in enumerate(rows) if row.flagged],
        )
        left_out = [name for name in self.factors if not any(r.level and r.factor == name for r in rows)]
        methods = (
            f"Bias was tested on {counted(self.marked, 'marked sample')}, as the judge’s gap between groups, "
            "or slope on log length, less that in the marks. Theirs was put on the judge’s scale at both "
            "ends of what the two reliabilities allow, and the intervals cover both, with Bonferroni’s "
            f"correction (95% together). Effects under {NOTABLE} SD were not flagged, and places assume "
            "normal scores."
        )
        values = {"plot": plot, "left_out": left_out, "smallest": SMALLEST_GROUP}
        return Section(
            "audit", "Audit", values, methods if rows else f"Bias was not tested. {self._why_not()}"
        )


def _effects(scores: Scores, names: list[str], reference: Floats, lengths: Ints) -> list[Bias]:
    rows = scores.table.index[on_scale(scores)[scores.table.index]]
    variance = np.full(len(rows), scores.variance[scores.placed].mean())
    return audit(
        scores.score[rows], variance, reference[rows], lengths[rows], scores.columns[names].reindex(rows)
    )
