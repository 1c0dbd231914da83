"""Each sample's grade, and how well the grades agree with people's marks."""

from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.grades.boundaries import Grading, from_marks, from_shares
from pairwise_pipeline.analyses.grades.held_out import agreement, held_out_grades
from pairwise_pipeline.analyses.grades.markers import Markers
from pairwise_pipeline.ledger.rows import StudyRow
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.report.checks import Summary

FEWEST_TO_TEST = 5
"""The marks that it takes to test the grades against them."""


def marks_of(record: StudyRow, reference: Floats) -> Ints:
    """Each sample's level, from 0, or -1. References are marks only if [grades] lists the levels."""
    if not (record.grades and record.grades["levels"]):
        return np.full(len(reference), -1)
    return np.nan_to_num(reference).astype(np.int64) - 1


def labelled(marks: Ints, levels: list[Any]) -> Any:
    """Levels as the user writes them. Labels keep their order."""
    labels = pd.Categorical.from_codes(marks, pd.Index(levels), ordered=True)
    return labels if isinstance(levels[0], str) else pd.Series(np.asarray(labels)).convert_dtypes().array


def levels_of(record: StudyRow) -> list[Any]:
    """Empty if the study has no grades."""
    own, old = record.grades or {}, (record.anchor or {}).get("grading") or {}
    return own.get("levels") or old.get("levels") or list(range(1, len(own.get("shares") or ()) + 1))


def grade_columns(record: StudyRow, fit: Fit, reference: Floats) -> tuple[pd.DataFrame, Summary | None]:
    """`grade` and `grade_probability`, and how they were made. They are empty until there are boundaries."""
    if not (levels := levels_of(record)):
        return pd.DataFrame(), None
    placed = fit.placed
    score, variance = fit.score[placed], fit.variance[placed]
    made = (
        _make(record, levels, score, variance, marks_of(record, reference)[placed]) if placed.any() else None
    )
    grade, probability = np.full(len(placed), -1), np.full(len(placed), np.nan)
    if made:
        grading = _grading(made)
        grade[placed], probability[placed] = grading.grade(score), grading.probability(score, variance)
    return pd.DataFrame({"grade": labelled(grade, levels), "grade_probability": probability}), made


def _make(record: StudyRow, levels: list[Any], score: Floats, variance: Floats, mark: Ints) -> Summary | None:
    if old := (record.anchor or {}).get("grading"):
        return dict(old, source="anchor")
    shares = (record.grades or {}).get("shares")
    marked = mark[mark >= 0]
    by_markers = len(set(marked)) > 1 and not (shares and len(marked) < FEWEST_TO_TEST)
    if by_markers:
        grading = from_marks(score, variance, mark, len(levels), shares)
    elif shares:
        grading = from_shares(score, variance, shares)
    else:
        return None
    return {
        "levels": levels,
        "source": "shares" if shares else "marks",
        "shares": shares,
        "by_markers": by_markers,
        "boundaries": grading.boundaries.tolist(),
        "markers": {name: np.asarray(value).tolist() for name, value in asdict(grading.markers).items()},
    }


def _grading(made: Summary) -> Grading:
    markers: dict[str, Any] = {name: np.asarray(value) for name, value in made["markers"].items()}
    return Grading(np.array(made["boundaries"]), Markers(**markers))


def describe_grades(record: StudyRow, fitted: Summary, samples: pd.DataFrame) -> Summary:
    """For the checks and the report. `samples` is from `scored_samples`. Empty for a study without grades."""
    if not (levels := levels_of(record)):
        return {}
    placed = samples[samples["component"] == 1]
    score, mark = placed["score"].to_numpy(), marks_of(record, placed["reference"].to_numpy())
    marked = np.bincount(mark[mark >= 0], minlength=len(levels)).tolist()
    described: Summary = {
        "levels": levels,
        "source": "marks",
        "marked": marked,
        "counts": [],
        "agreement": None,
    }
    # While a large study runs, its scores can be older than an edit to the levels.
    if not (made := fitted.get("grading")) or made["levels"] != levels:
        return described
    grade = held_out = _grading(made).grade(score)
    described |= {name: made[name] for name in ("source", "shares", "by_markers", "boundaries")} | {
        "counts": np.bincount(grade, minlength=len(levels)).tolist(),
        "mean_probability": float(placed["grade_probability"].mean()),
        "ungraded": len(samples) - len(placed),
    }
    if sum(marked) >= FEWEST_TO_TEST and np.count_nonzero(marked) > 1:
        if made["source"] == "marks":
            variance = np.full(len(score), fitted["error_variance"])
            held_out = held_out_grades(score, mark, partial(from_marks, score, variance, levels=len(levels)))
        found = agreement(score, mark, held_out, len(levels))
        described["agreement"] = asdict(found) | {"confusion": found.confusion.tolist()}
    return described


def boundaries_table(grades: Summary) -> pd.DataFrame:
    """One row for each level, lowest first."""
    return pd.DataFrame(
        {
            "grade": grades["levels"],
            "lowest_score": [None, *grades["boundaries"]],
            "samples": grades["counts"],
            "marked": grades["marked"],
        }
    )
