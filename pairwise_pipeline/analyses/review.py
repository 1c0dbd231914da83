"""The samples that a person should read, and why."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import ndtri

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.checks.result import Diagnostics
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.analyses.marks import as_written, comparable_marks, marks_of
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted

REVIEW_BELOW = 0.7
MOST_BORDERLINE = 0.1
"""The share of the samples that are listed as borderline, at most, unless review_below is set."""
DISAGREEMENT = 2.0
"""How many times the usual difference between people's and the judge's placing is worth a second look."""
FEWEST_TO_DISAGREE = 8
LISTED = 50
REASONS = {
    "addresses_judge": "Speaks to the judge",
    "disagrees_with_reference": "Far from people’s mark",
    "duplicate": "Same text as another",
    "misfit": "Wins and loses oddly",
    "borderline": "Borderline grade",
}
"""In the order in which to read them."""
COLUMNS = ["ID", "reason", "detail"]

Reasons = Iterator[tuple[str, str, str]]


@dataclass(frozen=True, kw_only=True)
class Review(Result):
    samples: int
    # The rows of its table for each reason, and the first of those rows.
    counts: dict[str, int]
    first: list[tuple[str, str, str]]

    table_names = ("review",)
    asset = "grades"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        """A row for each sample and reason, the most pressing first."""
        if not (scores.texts and (checked := others.get(Diagnostics))):
            return None
        grades = others.get(Grades)
        rows = list(_reasons(scores, options, checked, others.get(People)))
        rows += _borderline(scores, options, grades) if grades else []
        if not (rows or grades):
            return None
        table = pd.DataFrame(rows, columns=COLUMNS, dtype=str)
        counts = {reason: int((table["reason"] == reason).sum()) for reason in REASONS}
        return cls(
            samples=table["ID"].nunique(), counts=counts, first=rows[:LISTED], tables={"review": table}
        )

    def lines(self) -> list[str]:
        line = f"review.csv lists {counted(self.samples, 'sample')} for a person to read."
        return [line] if self.samples else []

    def section(self, page: Page) -> Section | None:
        if not self.samples:
            return None
        bars = plots.bars(map(REASONS.get, self.counts), self.counts.values())
        return Section(
            "review",
            "Samples to read",
            {"reasons": REASONS, "bars": bars},
            methods=f"{counted(self.samples, 'sample was', 'samples were')} listed for a person to read; "
            "none was removed or rescored for that.",
            attention=Markup(
                f'A person should read <a href="#review">{counted(self.samples, "sample")}</a>.'
            ),
        )


def _written(mark: object) -> str:
    return f"{mark:g}" if isinstance(mark, float) else str(mark)


def _reasons(scores: Scores, options: Options, checked: Diagnostics, people: People | None) -> Reasons:
    marks = pd.Series(as_written(scores, options)).convert_dtypes()
    samples = scores.table.assign(mark=marks, comparable=pd.Series(comparable_marks(scores))).set_index("ID")
    ranks, marks, sizes = samples["rank"], samples["mark"], samples["component"].value_counts()

    def standing(id_: str) -> str:
        if pd.isna(ranks[id_]):
            return "It has no score yet."
        marked: str = "" if pd.isna(marks[id_]) else f", and people marked it {_written(marks[id_])}"
        return f"It ranks {ranks[id_]:,} of {sizes[samples['component'][id_]]:,}{marked}."

    def best_first(ids: list[str]) -> list[str]:
        return list(samples.index[samples.index.isin(ids)])

    far = samples.index[disagreements(samples["score"].to_numpy(), samples["comparable"].to_numpy())]
    # A plea that lifted a sample far above its mark has worked.
    for id_ in sorted(best_first(checked.addresses_judge), key=lambda id_: id_ not in far):
        yield (
            id_,
            "addresses_judge",
            f"It seems to give the judge an order, or holds its tags. {standing(id_)}",
        )
    for id_ in far:
        yield id_, "disagrees_with_reference", standing(id_)
    for found in people.disagreements if people else ():
        if found.sample not in far:
            places = f"{found.model_place:.0%} of the samples, and people above {found.people_place:.0%}"
            yield found.sample, "disagrees_with_reference", f"The judge puts it above {places}."
    for ids in sorted(sorted(scores.ids[same]) for same in scores.duplicates):
        for id_ in ids:
            named = ", ".join([other for other in ids[:4] if other != id_][:3])
            rest = f" and {len(ids) - 4:,} more" if len(ids) > 4 else ""
            yield id_, "duplicate", f"It has the same text as {named}{rest}."
    for id_ in best_first(checked.misfits):
        yield id_, "misfit", f"It beats stronger samples and loses to weaker ones. {standing(id_)}"


def _borderline(scores: Scores, options: Options, grades: Grades) -> Reasons:
    if not grades.grading:
        return
    below, levels, boundaries = options.review_below, grades.levels, grades.grading.boundaries
    samples = scores.table[["ID", "score"]].join(pd.DataFrame(grades.columns))
    unsure = samples[samples["grade_probability"] < (REVIEW_BELOW if below is None else below)]
    if options.levels:
        # A person has already read the marked ones.
        unsure = unsure[np.isnan(marks_of(scores)[unsure.index])]
    unsure = unsure.sort_values("grade_probability", kind="stable")
    if below is None:
        unsure = unsure[: math.ceil(MOST_BORDERLINE * len(samples))]
    for id_, score, grade, probability in unsure.itertuples(index=False):
        nearest = min(range(len(boundaries)), key=lambda at: abs(boundaries[at] - score))
        other = levels[nearest + (score < boundaries[nearest])]
        graded = f"Graded {_written(grade)} with probability {probability:.2f}."
        yield id_, "borderline", f"{graded} The nearest other grade is {other}."


def disagreements(score: Floats, reference: Floats) -> Ints:
    """The samples that people and the judge place furthest apart, worst first. NaN is no reference."""
    marked: Ints = np.flatnonzero(np.isfinite(reference))
    if len(marked) < FEWEST_TO_DISAGREE or not np.ptp(reference[marked]) or not np.ptp(score[marked]):
        return marked[:0]
    by_judge = np.mean(_places(score[marked]), axis=0)
    low, high = _places(reference[marked])
    # A mark that many samples share allows any place in their stretch of the ranking.
    gap = np.maximum(low - by_judge, by_judge - high)
    usual = 1.48 * np.median(np.abs(by_judge - (low + high) / 2))
    far = np.flatnonzero(gap > max(DISAGREEMENT * usual, 1))
    return marked[far[np.argsort(-gap[far], kind="stable")]]


def _places(values: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest rank among equal values, as normal scores."""
    _, level, count = np.unique(values, return_inverse=True, return_counts=True)
    last = np.cumsum(count)
    return ndtri((last - count + 0.5) / len(values))[level], ndtri((last - 0.5) / len(values))[level]
