"""Each sample's grade, and how well the grades agree with people's marks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import bdtr

from pairwise_pipeline.analyses.base import Options, Others, Result, restore
from pairwise_pipeline.analyses.grades.boundaries import ENOUGH_MARKS, Grading, from_marks, from_shares
from pairwise_pipeline.analyses.grades.held_out import Accuracy, accuracy, held_out_grades
from pairwise_pipeline.analyses.marks import labelled, marked_levels
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import TOO_ROUGH, USABLE, Check, reaches, tested, untested
from pairwise_pipeline.report.contents import Column, Page, Section
from pairwise_pipeline.wording import counted, listed

FEWEST_TO_TEST = 5
"""The marks that it takes to test the grades against them."""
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
    # The samples that may deserve a level beyond those that were marked.
    beyond: int = 0
    accuracy: Accuracy | None = None

    absent = "The study has no grades."
    table_names = ("boundaries",)
    asset = "grades"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not (levels := levels_of(options)):
            return None
        placed = scores.placed
        score, variance = scores.score[placed], scores.variance[placed]
        mark = marked_levels(scores, options)[placed]
        marked = np.bincount(mark[mark >= 0], minlength=len(levels)).tolist()
        grade, probability = np.full(len(placed), -1), np.full(len(placed), np.nan)
        old, withheld = options.old_scale, scores.reliability < USABLE
        old_study = old.name if old and old.grading else None
        found = cls(
            levels=levels,
            marked=marked,
            column=options.reference_column,
            old_study=old_study,
            withheld=withheld,
        )
        if not withheld and (grading := _grading(options, levels, score, variance, mark)):
            grade[placed], probability[placed] = grading.grade(score), grading.probability(score, variance)
            counts = np.bincount(grade[placed], minlength=len(levels)).tolist()
            table = {"grade": levels, "lowest_score": _lowest_scores(grading), "samples": counts}
            found = replace(
                found,
                grading=grading,
                counts=tuple(counts),
                mean_probability=float(probability[placed].mean()),
                ungraded=int((~placed).sum()),
                beyond=int(np.count_nonzero(grading.beyond(score, variance))),
                accuracy=_accuracy(grading, score, variance, mark),
                tables={"boundaries": pd.DataFrame(table | {"marked": marked})},
            )
        return replace(found, columns={"grade": labelled(grade, levels), "grade_probability": probability})

    def grades_agree(self) -> Check:
        """The grades agree with marks that did not help to set them."""
        if self.withheld:
            return untested(TOO_ROUGH)
        if not self.accuracy:
            why = "There are too few marks to test the grades." if self.grading else self.absent
            return untested(why, applies=bool(self.grading or any(self.marked)))
        qwk, table, count = self.accuracy.qwk, np.array(self.accuracy.confusion), sum(self.marked)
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
        return reaches(qwk, AGREES, fact, f"Do not hand them out unread. {advice}", caution=caution)

    def levels_marked(self) -> Check:
        """Enough samples are marked at every level to place its boundaries."""
        advice = "`pairwise anchors` lists the samples to mark. Adding marks costs no call."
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
            fact += f" No marker gave {unused}, so no sample gets that."
        if self.beyond:
            fact += f" {counted(self.beyond, 'sample lies', 'samples lie')} well outside the marked range."
        if sum(self.marked) == sum(self.counts):
            return tested(not few, fact, "Every sample is marked, so go by the marks there.")
        skips_one = (np.diff(grading.given) > 1).any()
        return tested(not (few or self.beyond or skips_one), fact, advice)

    checks = carries_over = (grades_agree, levels_marked)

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
        written = graded["grade"].astype(object).map(dict(zip(self.levels, levels, strict=True)))
        grade = written.astype(pd.CategoricalDtype(levels, ordered=True))
        guides = self.grading.boundaries.tolist()
        sureness = plots.scatter("Score", graded["score"], "Probability of the grade", sure, x_guides=guides)
        return Section(
            "grades",
            "Grades",
            {
                "bars": plots.bars(levels[::-1], self.counts[::-1]),
                "sureness": sureness,
                "lowest": _lowest_scores(self.grading),
            },
            methods=_methods(self.grading, sum(self.marked), self.accuracy),
            columns=[Column("Grade", grade), Column("Sure", sure, percent=True)],
        )


def _lowest_scores(grading: Grading) -> list[float | None]:
    lowest = dict(zip(grading.given[1:].tolist(), grading.boundaries.tolist(), strict=True))
    return [lowest.get(at) for at in range(len(grading.levels))]


def _grading(
    options: Options, levels: list[Any], score: Floats, variance: Floats, mark: Ints
) -> Grading | None:
    if old := options.old_scale and options.old_scale.grading:
        return restore(old | {"source": "anchor"}, Grading)
    shares, marked = options.shares, mark[mark >= 0]
    if len(set(marked)) > 1 and not (shares and len(marked) < FEWEST_TO_TEST):
        return replace(from_marks(score, variance, mark, len(levels), shares), levels=levels)
    return replace(from_shares(score, variance, shares), levels=levels) if shares else None


def _accuracy(grading: Grading, score: Floats, variance: Floats, mark: Ints) -> Accuracy | None:
    """Where the marks set the boundaries, each sample is graded again without its own mark."""
    marked, levels = mark[mark >= 0], len(grading.levels)
    if len(marked) < FEWEST_TO_TEST or len(set(marked)) < 2:
        return None
    if grading.source != "marks":
        return accuracy(score, mark, grading.grade(score), levels)
    refit = partial(
        from_marks, score, np.full(len(score), variance.mean()), levels=levels, unused=grading.unused
    )
    return accuracy(score, mark, held_out_grades(score, mark, refit), levels)


def _methods(grading: Grading, marked: int, found: Accuracy | None) -> str:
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
    if grading.unused:
        text += " A level that no marker gave was not given."
    if found:
        how = "on marks that set no boundary" if grading.source != "marks" else "by tenfold cross-validation"
        text += (
            f" Agreement was estimated {how}, with the marked samples weighted to the whole ranking: "
            f"quadratic weighted kappa {found.qwk}, exact agreement {found.exact}."
        )
    return text
