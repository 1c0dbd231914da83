"""A study's scores beside those of the study that it is anchored on."""

import math
from dataclasses import asdict

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.checks.measures import Estimate
from pairwise_pipeline.ranking.graph import appearances, totals
from pairwise_pipeline.ranking.model import Z_95, Fit, Floats
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.steps.intake.old_study import students
from pairwise_pipeline.study.pairs import Pairs
from pairwise_pipeline.study.study import Study


def count_links(table: pd.DataFrame, whole: Pairs) -> None:
    """Make a score table's comparisons and wins include those against anchors."""
    first, second, outcome = whole.judgments
    table["comparisons"] = appearances(len(whole.ids), first, second)[table.index]
    table["wins"] = totals(len(whole.ids), first, second, outcome, 1 - outcome).astype(np.int64)[table.index]


def growth_columns(study: Study, pairs: Pairs, fit: Fit) -> tuple[pd.DataFrame, Summary | None]:
    """`previous_score`, `growth` and `growth_se` if students are matched, and the report's figures."""
    anchor = study.ledger.study().anchor
    if not (anchor and pairs.with_anchors):
        return pd.DataFrame(), None
    column = anchor["settings"]["match_column"]
    links = int(pairs.with_anchors.answered.sum() - pairs.answered.sum())
    cohort = fit.cohort if links else None
    scale = {"anchor": anchor["name"], "sd": anchor["sd"], "links": links, "match_column": column}
    scale |= {"cohort": None, "growth": None}
    if cohort:
        shift, reach = cohort.mean - anchor["mean"], Z_95 * cohort.se
        scale["cohort"] = {"value": shift, "lower": shift - reach, "upper": shift + reach}
    if not column:
        return pd.DataFrame(), scale

    student_of = students(study.ledger, column)
    earlier = {old.student: (old.score, old.se) for old in study.ledger.samples.old() if old.student}
    previous, previous_se = np.array(
        [earlier.get(student_of.get(id_, ""), (np.nan,) * 2) for id_ in pairs.ids]
    ).T
    growth, se = np.full((2, len(previous)), np.nan)
    both = np.isfinite(previous) & fit.placed
    scale["unmatched"] = int(np.isnan(previous).sum())
    if cohort and both.any():
        growth[both] = (fit.score - previous)[both]
        se[both] = growth_errors(previous[both], previous_se[both], fit.score[both], fit.se[both])
        scale |= {
            "growth": asdict(mean_growth(growth[both], se[both], cohort.se, int(fit.placed.sum()))),
            "matched": int(both.sum()),
            "rose": int((growth > Z_95 * se).sum()),
            "fell": int((growth < -Z_95 * se).sum()),
            "typical_reach": float(Z_95 * np.median(se[both])),
        }
    return pd.DataFrame({"previous_score": previous, "growth": growth, "growth_se": se}), scale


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


def mean_growth(growth: Floats, growth_se: Floats, link_se: float, cohort: int) -> Estimate:
    """Of these students, out of a new cohort of the given size whose mean has the error `link_se`."""
    own = np.mean(growth_se**2) * max(1 / len(growth) - 1 / cohort, 0)
    mean, reach = float(growth.mean()), Z_95 * math.sqrt(link_se**2 + own)
    return Estimate(mean, mean - reach, mean + reach)
