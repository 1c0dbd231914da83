"""A study's scores beside those of the study that it is anchored on."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Z_95, Floats
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Column, Page, Section
from pairwise_pipeline.wording import counted

LISTED = 50


@dataclass(frozen=True, kw_only=True)
class Growth(Result):
    old_study: str
    # Of the old scores.
    sd: float
    # The verdicts that set a new sample against an old one.
    links: int
    # This study's mean less the old one's.
    cohort: Interval | None
    match_column: str | None
    unmatched: int = 0
    # The matched students' mean growth, how many clearly rose and fell, and the typical ± of one.
    growth: Interval | None = None
    rose: int = 0
    fell: int = 0
    typical_reach: float = 0.0

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not (old := options.old_scale) or scores.judgments is None:
            return None
        links = len(scores.judgments.answered()) - len(scores.heard)
        cohort = scores.cohort if links else None
        shift = Interval.around(cohort.mean - old.mean, cohort.se) if cohort else None
        found = cls(old_study=old.name, sd=old.sd, links=links, cohort=shift, match_column=old.match_column)
        if not old.match_column:
            return found
        previous, previous_se = old.previous
        growth, se = np.full((2, len(previous)), np.nan)
        both = np.isfinite(previous) & scores.placed
        if cohort and both.any():
            growth[both] = (scores.score - previous)[both]
            se[both] = growth_errors(previous[both], previous_se[both], scores.score[both], scores.se[both])
            found = replace(
                found,
                growth=mean_growth(growth[both], se[both], cohort.se, int(scores.placed.sum())),
                rose=int((growth > Z_95 * se).sum()),
                fell=int((growth < -Z_95 * se).sum()),
                typical_reach=float(Z_95 * np.median(se[both])),
            )
        columns = {"previous_score": previous, "growth": growth, "growth_se": se}
        return replace(found, unmatched=int(np.isnan(previous).sum()), columns=columns)

    def lines(self) -> list[str]:
        if self.growth:
            return [
                f"In the judge’s opinion, the mean growth of {counted(self.growth.n, 'student')} is "
                f"{self.growth}: {self.rose:,} clearly rose, and {self.fell:,} clearly fell."
            ]
        line = f"In the judge’s opinion, the mean score less that of {self.old_study} is {self.cohort}."
        return [line] if self.cohort else []

    def section(self, page: Page) -> Section:
        name, scores, values = self.old_study, page.scores, dict[str, Any]()
        if not self.cohort:
            return Section("scale", "Scale", caution=f"No verdict links this study to {name} yet.")
        title, columns, means = "Scale", [], [("This study’s mean, less the old one’s", self.cohort)]
        methods = (
            f"Scores are on the scale of the study {name}. {counted(self.links, 'judgment')} set a new "
            "sample against one of that study’s, equally often in each position. The old scores, with their "
            "errors, served as priors, and the new samples had a prior mean of their own."
        )
        if growth := self.growth:
            title, columns = "Scale and growth", [Column("Growth", scores.set_index("ID")["growth"])]
            if abs(growth.value - self.cohort.value) > 0.005:
                means.append(("Matched students’ growth", growth))
            values["pairs"] = plots.scatter(
                "Previous score", scores["previous_score"], "Score now", scores["score"], diagonal=True
            )
            moved = scores.assign(reach=Z_95 * scores["growth_se"]).sort_values("growth", ascending=False)
            rose, fell = moved.query("growth > reach"), moved.query("growth < -reach")[::-1]
            values["moved"] = {
                "rose": rose[:LISTED].to_dict("records"),
                "fell": fell[:LISTED].to_dict("records"),
            }
            methods += (
                f" Growth is the new score less the old. Its mean over {counted(growth.n, 'student')} "
                f"was {growth}, where the interval includes the error of the link, but not the judge’s "
                "disagreement with people."
            )
        values["means"] = plots.forest("Points on the shared scale", means)
        origin = f"Scores are on the scale of {name}."
        return Section("scale", title, values, methods, columns, origin, highlight=self.lines()[0])


def growth_errors(old: Floats, old_se: Floats, new: Floats, new_se: Floats) -> Floats:
    """The standard error of `new - old`, for each student.

    Both scores are shrunk towards their cohort's mean, so a strong student's are both too low. That part
    of the two errors cancels.
    """
    if len(old) < 3:
        return np.hypot(old_se, new_se)
    shrunk = [se**2 / (score.var() + np.mean(se**2)) for score, se in ((old, old_se), (new, new_se))]
    kept = (1 - shrunk[0].mean()) * (1 - shrunk[1].mean())
    together = max(float(np.cov(old, new)[0, 1]), 0) / max(kept, 0.25)
    shared = np.minimum(together * shrunk[0] * shrunk[1], old_se * new_se / 2)
    return np.asarray(np.sqrt(old_se**2 + new_se**2 - 2 * shared))


def mean_growth(growth: Floats, growth_se: Floats, link_se: float, cohort: int) -> Interval:
    """Of these students, out of a new cohort of the given size whose mean has the error `link_se`."""
    own = np.mean(growth_se**2) * max(1 / len(growth) - 1 / cohort, 0)
    return replace(Interval.around(float(growth.mean()), math.sqrt(link_se**2 + own)), n=len(growth))
