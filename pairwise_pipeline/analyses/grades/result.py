"""Each sample's grade, and how well the grades agree with people's marks."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.checks.result import AGREES as CORRELATES
from pairwise_pipeline.analyses.grades.boundaries import ENOUGH_MARKS, Grading
from pairwise_pipeline.analyses.grades.held_out import Accuracy
from pairwise_pipeline.analyses.grades.placing import Placing, place, tested_on_marks
from pairwise_pipeline.analyses.marks import labelled, marked_levels, marks_of
from pairwise_pipeline.ranking.correlation import correlation
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import (
    TOO_ROUGH,
    USABLE,
    Check,
    Standing,
    inconclusive,
    reaches,
    tested,
    untested,
)
from pairwise_pipeline.report.contents import Column, Page, Section
from pairwise_pipeline.wording import counted, listed

AGREES = 0.6
"""The QWK below which grades should not be handed out unread."""
SHIFT, SHIFT_P = 0.25, 0.01
"""Marks contradict old boundaries if they lean one way by this many levels on average, with this p-value."""
WITHHELD = "There are no grades, since the ranking may be mostly chance."


def levels_of(options: Options) -> list[Any]:
    """Empty if there are no grades."""
    old = (options.old_scale and options.old_scale.grading) or {}
    return options.levels or old.get("levels") or list(range(1, len(options.shares or ()) + 1))


@dataclass(frozen=True, kw_only=True)
class Grades(Result):
    levels: list[Any]
    # The samples that people marked at each level.
    marked: list[int]
    # The column of the marks, and the study that the boundaries come from, if not this one.
    column: str | None
    old_study: str | None
    withheld: bool
    # The rest is empty until there are boundaries.
    grading: Grading | None = None
    counts: tuple[int, ...] = ()
    mean_probability: float = 0.0
    ungraded: int = 0
    groups: int = 1
    groups_without_marks: int = 0
    # The samples that may deserve a level beyond those that were marked.
    beyond: int = 0
    accuracy: Accuracy | None = None
    # With groups, the scores' rank correlation with the marks within them.
    within: Interval | None = None

    absent = "The study has no grades."
    table_names = ("boundaries",)
    asset = "grades"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not (levels := levels_of(options)):
            return None
        placed, mark, old = scores.placed, marked_levels(scores, options), options.old_scale
        found = cls(
            levels=levels,
            marked=np.bincount(mark[placed & (mark >= 0)], minlength=len(levels)).tolist(),
            column=options.reference_column,
            old_study=old.name if old and old.grading else None,
            withheld=scores.reliability < USABLE,
        )
        grade, probability = np.full(len(placed), -1), np.full(len(placed), np.nan)
        group = np.unique(scores.component[placed], return_inverse=True)[1]
        known = scores.score[placed], scores.variance[placed], mark[placed], group
        if not found.withheld and (placing := place(options, levels, *known)):
            grade[placed], probability[placed] = placing.level, placing.probability
            found = replace(
                found,
                grading=placing.grading,
                counts=tuple(np.bincount(grade[grade >= 0], minlength=len(levels)).tolist()),
                mean_probability=float(np.nanmean(probability)),
                ungraded=int((grade < 0).sum()),
                groups=len(placing.boundaries),
                groups_without_marks=int(np.isnan(placing.boundaries[:, 0]).sum()),
                beyond=int(np.count_nonzero(placing.beyond)),
                accuracy=tested_on_marks(placing, *known),
                within=correlation(scores.fitted, marks_of(scores), scores.component)
                if group.any()
                else None,
                tables=_tables(placing, scores, options, mark[placed], group),
            )
        final = labelled(np.where(mark >= 0, mark, grade), levels)
        return replace(
            found,
            columns={
                "grade": labelled(grade, levels),
                "grade_probability": probability,
                "final_grade": final,
            },
        )

    def grades_agree(self) -> Check:
        """The grades agree with marks that did not help to set them."""
        if self.withheld:
            return untested(TOO_ROUGH)
        if not self.accuracy:
            why = "There are too few marks to test the grades." if self.grading else self.absent
            return untested(why, applies=bool(self.grading or any(self.marked)))
        qwk, count = self.accuracy.qwk, int((table := np.array(self.accuracy.confusion)).sum())
        fact = (
            f"The grades’ agreement with {self.column} (QWK) is {qwk}, on {counted(count, 'held-out mark')}."
        )
        advice = "More comparisons, or a trait closer to the markers’, may help."
        if qwk.value < AGREES / 2:
            advice = (
                "Check that levels lists the lowest first, and that the trait is what the markers looked for."
            )
        higher, lower = int(np.tril(table, -1).sum()), int(np.triu(table, 1).sum())
        leans = (
            2 * bdtr(min(higher, lower), higher + lower, 0.5) < SHIFT_P
            and abs(higher - lower) > SHIFT * count
        )
        if self.old_study and leans:
            caution = f"This study’s marks contradict the boundaries of {self.old_study}."
            fact = f"{caution} Of {count:,} marks, {higher:,} are above the grade and {lower:,} below. {fact}"
            advice = "The task or the marking may have changed. To grade by these marks, remove [scale]."
            return tested(False, fact, advice, caution=caution)
        caution = f"The grades agree poorly with {self.column}."
        advice = f"Do not hand them out unread. {advice}"
        check = reaches(qwk, AGREES, fact, advice, caution=caution)
        if self.groups == 1 or check.outcome is not Standing.PASSED:
            return check
        # Marks that differ between groups raise the QWK even if the judge knows nothing.
        if not self.within:
            return inconclusive(f"{fact} That may be no more than the differences between the groups.")
        fact += f" Within groups, the scores’ rank correlation with the marks is {self.within}."
        return reaches(self.within, CORRELATES, fact, advice, caution=caution)

    def levels_marked(self) -> Check:
        """Enough samples are marked at every level to place its boundaries."""
        advice = "`pairwise assign` hands out the samples to mark. Adding marks costs no call."
        if self.withheld:
            return untested(TOO_ROUGH)
        if not (grading := self.grading):
            return tested(False, "There are no grades yet: they need marks of at least two levels.", advice)
        if grading.source != "marks":
            return untested("The boundaries do not come from this study’s marks.", applies=False)
        few = [level for level, n in zip(self.levels, self.marked, strict=True) if 0 < n < ENOUGH_MARKS]
        fact = f"Every grade that is given has at least {ENOUGH_MARKS} marked samples."
        if few:
            fact = f"Fewer than {ENOUGH_MARKS} marks are at {listed(few)}, so some boundaries are a guess."
        if grading.unused:
            unused = " or ".join(str(self.levels[at]) for at in grading.unused)
            unused = unused if len(grading.unused) < 5 else f"any of {len(grading.unused)} other levels"
            fact += f" No marker gave {unused}, so no sample gets that."
        if self.beyond:
            fact += f" {counted(self.beyond, 'sample lies', 'samples lie')} well outside the marked range."
        if bare := self.groups_without_marks:
            return tested(
                False, f"{counted(bare, 'group has', 'groups have')} no marks, and so no grades.", advice
            )
        if sum(self.marked) == sum(self.counts):
            return tested(not few, fact, "Every sample is marked, so go by the marks there.")
        skips_one = (np.diff(grading.given) > 1).any()
        return tested(not (few or self.beyond or skips_one), fact, advice)

    checks = carries_over = (grades_agree, levels_marked)

    @property
    def lowest_scores(self) -> list[float | None]:
        """Of each level. With groups, each has its own."""
        assert self.grading
        lowest = dict(zip(self.grading.given[1:].tolist(), self.grading.boundaries.tolist(), strict=True))
        return [lowest.get(at) if self.groups == 1 else None for at in range(len(self.levels))]

    def lines(self) -> list[str]:
        if not self.grading:
            return []
        each = ", ".join(f"{n:,} at {level}" for level, n in zip(self.levels, self.counts, strict=True) if n)
        agrees = self.grades_agree()
        return [f"Grades: {each}. {agrees.message if self.accuracy and not agrees.failed else ''}".strip()]

    def section(self, page: Page) -> Section:
        if not self.grading:
            return Section("grades", "Grades", {"withheld": self.withheld and WITHHELD})
        graded = page.scores[page.scores["grade"].notna()].set_index("ID")
        levels, sure = [str(level) for level in self.levels], graded["grade_probability"]
        written, kind = dict(zip(self.levels, levels, strict=True)), pd.CategoricalDtype(levels, ordered=True)
        both = page.scores.set_index("ID")[["grade", "final_grade"]].astype(object)
        grade, final = (both[name].map(written).astype(kind) for name in both.columns)
        guides = self.grading.boundaries.tolist() if self.groups == 1 else []
        sureness = plots.scatter("Score", graded["score"], "Probability of the grade", sure, x_guides=guides)
        return Section(
            "grades",
            "Grades",
            {
                "bars": plots.bars(levels[::-1], self.counts[::-1]),
                "sureness": sureness,
                "lowest": self.lowest_scores,
            },
            methods=_methods(self.grading, sum(self.marked), self.accuracy, self.groups),
            columns=[
                Column("Grade", grade),
                Column("Sure", sure, percent=True),
                *[Column("Final", final)] * any(self.marked),
            ],
        )


def _tables(
    found: Placing, scores: Scores, options: Options, mark: Ints, group: Ints
) -> dict[str, pd.DataFrame]:
    """The boundaries, and for the review each placed sample's level, by its position."""
    rows, levels, given = np.flatnonzero(scores.placed), found.grading.levels, found.grading.given
    lowest = np.full((len(found.boundaries), len(levels)), np.nan)
    lowest[:, given[1:]] = found.boundaries
    table = pd.DataFrame({"grade": levels * len(lowest), "lowest_score": lowest.ravel()})
    for name, level in (("samples", found.level), ("marked", mark)):
        table[name] = np.bincount((group * len(levels) + level)[level >= 0], minlength=len(table))
    if options.group_column:
        members = rows[np.unique(group, return_index=True)[1]]
        table["group"] = scores.columns[options.group_column].to_numpy()[members].repeat(len(levels))
    # The grade on the other side of the nearest boundary.
    ahead = found.boundaries[group] - scores.score[rows, None]
    nearest = np.abs(ahead).argmin(axis=1)
    other = given[nearest + (ahead[np.arange(len(rows)), nearest] > 0)]
    standing = pd.DataFrame({"level": found.level, "beyond": found.beyond, "other": other}, rows)
    return {"boundaries": table, "standing": standing[found.level >= 0]}


def _methods(grading: Grading, marked: int, found: Accuracy | None, groups: int) -> str:
    marks, shares = counted(marked, "marked sample"), grading.shares or ()
    model = f"a Bayesian proportional-odds regression on {marks}, which allows for each score’s error"
    if grading.source == "anchor":
        text = "Grade boundaries, and the model behind each grade’s probability, are the anchor study’s."
    elif grading.source == "shares":
        text = f"Grades were given on a curve, in shares of {', '.join(f'{share:.0%}' for share in shares)}. "
        text += (
            f"A grade’s probability comes from {model}."
            if grading.by_markers
            else "A grade’s probability is that of the sample’s error-free score earning the same grade."
        )
    else:
        text = (
            f"Grades come from {model}. Boundaries give each grade as often as that model expects markers "
            "to, and a grade’s probability includes the doubt about the model’s parameters."
        )
    if groups > 1:
        text += " Each group had its own boundaries"
        text += ", by an offset that was estimated from its marks." if grading.source == "marks" else "."
    if grading.unused:
        text += " A level that no marker gave was not given."
    if found:
        how = "on marks that set no boundary" if grading.source != "marks" else "by tenfold cross-validation"
        text += (
            f" Agreement was estimated {how}, with the marked samples weighted to the whole ranking: "
            f"quadratic weighted kappa {found.qwk}, exact agreement {found.exact}."
        )
    return text
