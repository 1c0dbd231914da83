"""People's marks of the samples, in the forms that the analyses use."""

from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.ranking.model import Bools, Floats, Ints
from pairwise_pipeline.ranking.scores import Scores


def marks_of(scores: Scores) -> Floats:
    return np.full(len(scores.ids), np.nan) if scores.marks is None else scores.marks


def marked_levels(scores: Scores, options: Options) -> Ints:
    """Each sample's level, from 0, or -1. Marks are levels only if [grades] lists the levels."""
    if not options.levels:
        return np.full(len(scores.ids), -1)
    return np.nan_to_num(marks_of(scores)).astype(np.int64) - 1


def as_written(scores: Scores, options: Options) -> Any:
    return labelled(marked_levels(scores, options), options.levels) if options.levels else marks_of(scores)


def labelled(marks: Ints, levels: list[Any]) -> Any:
    """Levels as the user writes them. Labels keep their order."""
    labels = pd.Categorical.from_codes(marks, pd.Index(levels), ordered=True)
    return labels if isinstance(levels[0], str) else pd.Series(np.asarray(labels)).convert_dtypes().array


def on_scale(scores: Scores) -> Bools:
    """The samples whose scores can be held against marks: those of any group, or of the main component."""
    return scores.component > 0 if scores.groups > 1 else scores.component == 1


def comparable_marks(scores: Scores) -> Floats:
    """The marks of the samples `on_scale`, in a form that means the same in every group."""
    marks = pd.Series(marks_of(scores)).where(on_scale(scores))
    if scores.groups > 1:
        within = marks.groupby(scores.component)
        marks = (marks - within.transform("mean")) / within.transform("std")
    return np.asarray(marks, np.float64)
