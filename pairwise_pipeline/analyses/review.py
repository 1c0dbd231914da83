"""The samples that a person should read, and why."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup
from scipy.special import ndtri

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.checks.result import Diagnostics
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.analyses.marks import as_written, comparable_marks, marked_levels, marks_of
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.analyses.shortlist import in_doubt
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted

REVIEW_BELOW = 0.7
MOST_BORDERLINE = 0.1
"""The share of the samples that are listed as borderline, at most, unless review_below is set."""
DISAGREEMENT = 2.0
"""How many times the usual difference between the marks' and the judge's placing is worth a second look."""
FEWEST_TO_DISAGREE = 8
LEVELS_APART = 0.2
"""A grade is far from its mark if it is this share of the levels away, and at least two."""
LISTED = 50
REASONS = {
    "addresses_judge": "Speaks to the judge",
    "disagrees_with_reference": "Far from its mark",
    "outside_marked_range": "Outside the marked range",
    "duplicate": "Same text as another",
    "misfit": "Wins and loses oddly",
    "shortlist": "In doubt for the top",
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
    # The samples with an unsure grade that are not among the least sure tenth.
    unlisted: int

    needs_ranking = False
    table_names = ("review",)
    asset = "grades"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        """A row for each sample and reason, the most pressing first."""
        if not (scores.texts and (checked := others.get(Diagnostics))):
            return None
        grades = others.get(Grades)
        rows = list(_reasons(scores, options, checked, grades, others.get(People)))
        unsure = list(_borderline(scores, options, grades)) if grades else []
        most = math.ceil(MOST_BORDERLINE * len(scores.ids)) if options.review_below is None else len(unsure)
        rows += unsure[:most]
        if not (rows or grades):
            return None
        table = pd.DataFrame(rows, columns=COLUMNS, dtype=str)
        counts = {reason: count for reason in REASONS if (count := int((table["reason"] == reason).sum()))}
        return cls(
            samples=table["ID"].nunique(),
            counts=counts,
            first=rows[:LISTED],
            unlisted=len(unsure[most:]),
            tables={"review": table},
        )

    @property
    def shortened(self) -> str:
        return bool(self.unlisted) * (
            f"For an unsure grade, only the least sure tenth of the samples are listed. "
            f"{counted(self.unlisted, 'more is', 'more are')} under {REVIEW_BELOW:.0%} sure: to list them "
            f"too, set review_below = {REVIEW_BELOW}."
        )

    def lines(self) -> list[str]:
        line = f"review.csv lists {counted(self.samples, 'sample')} for a person to read."
        return [f"{line} {self.shortened}".strip()] if self.samples else []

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


def _reasons(
    scores: Scores, options: Options, checked: Diagnostics, grades: Grades | None, people: People | None
) -> Reasons:
    marks = pd.Series(as_written(scores, options)).convert_dtypes()
    samples = scores.table.assign(
        mark=marks, comparable=pd.Series(comparable_marks(scores)), apart=0, beyond=0
    )
    if grades and grades.grading:
        graded = grades.tables["standing"]
        level = marked_levels(scores, options)[graded.index]
        apart = (level >= 0) * (graded["level"] - level).abs()
        samples["apart"] = apart * (apart >= max(LEVELS_APART * len(grades.levels), 2))
        samples["beyond"] = ((level < 0) * graded["beyond"]).reindex(samples.index, fill_value=0)
        samples["grade"] = pd.Series(grades.columns["grade"])
    samples = samples.set_index("ID")
    sizes, columns = (
        samples["component"].value_counts(),
        dict(samples.filter(["rank", "component", "mark", "grade"])),
    )

    def standing(id_: Any) -> str:
        row = {name: values[id_] for name, values in columns.items()}
        if pd.isna(row["rank"]):
            return "It has no score yet."
        graded = f", and is graded {_written(row['grade'])}" if pd.notna(row.get("grade")) else ""
        marked = (
            "" if pd.isna(row["mark"]) else f" Its {options.reference_column} is {_written(row['mark'])}."
        )
        return f"It ranks {row['rank']:,} of {sizes[row['component']]:,}{graded}.{marked}"

    def best_first(ids: list[str]) -> list[str]:
        return list(samples.index[samples.index.isin(ids)])

    # Where the ranking is mostly chance, a sample's place is no reason to read it.
    usable = checked.overview.usable
    far = samples.index[disagreements(samples["score"].to_numpy(), samples["comparable"].to_numpy())]
    far = samples.query("apart > 0").sort_values("apart", ascending=False).index.append(far).unique()
    # A plea that lifted a sample far above its mark has worked.
    for id_ in sorted(best_first(checked.addresses_judge), key=lambda id_: id_ not in far):
        yield (
            id_,
            "addresses_judge",
            f"It seems to give the judge an order, or holds its tags. {standing(id_)}",
        )
    for id_ in far if usable else ():
        yield id_, "disagrees_with_reference", standing(id_)
    for found in people.disagreements if people and usable else ():
        if found.sample not in far:
            places = f"{found.model_place:.0%} of the samples, and people above {found.people_place:.0%}"
            yield found.sample, "disagrees_with_reference", f"The judge puts it above {places}."
    for id_, side in samples.query("beyond != 0")[["beyond"]].itertuples():
        where = (
            "above every marked sample, and may deserve a higher"
            if side > 0
            else "below every marked sample, and may deserve a lower"
        )
        yield id_, "outside_marked_range", f"It is well {where} grade. {standing(id_)}"
    for ids in sorted(sorted(scores.ids[same]) for same in scores.duplicates):
        for id_ in ids:
            named = ", ".join([other for other in ids[:4] if other != id_][:3])
            rest = f" and {len(ids) - 4:,} more" if len(ids) > 4 else ""
            yield id_, "duplicate", f"It has the same text as {named}{rest}."
    for id_ in best_first(checked.misfits):
        yield id_, "misfit", f"It beats stronger samples and loses to weaker ones. {standing(id_)}"
    for id_, chance in in_doubt(samples["p_top"]).to_frame().itertuples() if scores.top and usable else ():
        yield id_, "shortlist", f"Its chance of the top {scores.top:,} is {chance:.0%}. {standing(id_)}"


def _borderline(scores: Scores, options: Options, grades: Grades) -> Reasons:
    if not grades.grading:
        return
    below, graded = options.review_below, pd.DataFrame(grades.columns).drop(columns="final_grade")
    samples = scores.table[["ID"]].join(graded).join(grades.tables["standing"]["other"], how="inner")
    unsure = samples[samples["grade_probability"] < (REVIEW_BELOW if below is None else below)]
    if options.levels:
        # A person has already read the marked ones.
        unsure = unsure[np.isnan(marks_of(scores)[unsure.index])]
    unsure = unsure.sort_values("grade_probability", kind="stable")
    for id_, grade, probability, other in unsure.itertuples(index=False):
        said = f"Graded {_written(grade)} with probability {probability:.2f}."
        yield id_, "borderline", f"{said} The nearest other grade is {grades.levels[other]}."


def disagreements(score: Floats, reference: Floats) -> Ints:
    """The samples that the marks and the judge place furthest apart, worst first. NaN is no reference."""
    marked: Ints = np.flatnonzero(np.isfinite(reference))
    if len(marked) < FEWEST_TO_DISAGREE or not np.ptp(reference[marked]) or not np.ptp(score[marked]):
        return marked[:0]
    by_judge = np.mean(_places(score[marked]), axis=0)
    low, high = _places(reference[marked])
    # A mark that many samples share allows any place in their stretch of the ranking.
    gap = np.maximum(low - by_judge, by_judge - high)
    usual = 1.48 * np.median(np.abs(by_judge - (low + high) / 2))
    # The next mark up or down is no disagreement, unless there are only two.
    level = np.unique(reference[marked], return_inverse=True)[1]
    steps = np.abs(np.sort(level)[np.argsort(np.argsort(score[marked]))] - level)
    far = np.flatnonzero((gap > max(DISAGREEMENT * usual, 1)) & (steps >= min(int(level.max()), 2)))
    return marked[far[np.argsort(-gap[far], kind="stable")]]


def _places(values: Floats) -> tuple[Floats, Floats]:
    """The lowest and highest rank among equal values, as normal scores."""
    _, level, count = np.unique(values, return_inverse=True, return_counts=True)
    last = np.cumsum(count)
    return ndtri((last - count + 0.5) / len(values))[level], ndtri((last - 0.5) / len(values))[level]
