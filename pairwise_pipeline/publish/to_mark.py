"""Choosing the samples that people should mark."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.checks.measures import misfits
from pairwise_pipeline.analyses.grades.boundaries import worth_marking
from pairwise_pipeline.analyses.grades.result import levels_of
from pairwise_pipeline.analyses.marks import marked_levels, marks_of, on_scale
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.outputs import has_scores
from pairwise_pipeline.publish.scores import old_scale_of, options_of, scores_of
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.study.study import OpenStudy

USUAL_LEVELS = 4
"""What to plan for, in a study that has yet to list its levels."""


def samples_to_mark(study: OpenStudy, count: int) -> pd.DataFrame:
    """The column `ID`, sorted, so that nothing tells a marker of the scores. This changes nothing."""
    if not has_scores(study):
        raise InputError(f"{study.name} has no scores to choose by yet. Use `pairwise run` first.")
    # Marks that were added since the last run count too.
    with study.ledger.writing(keep=False):
        take_samples(study)
        scores = scores_of(study)
        options = replace(options_of(study), old_scale=old_scale_of(study, scores.ids))
    assert scores.texts
    free = np.isnan(marks_of(scores)) & ~scores.texts.addresses_judge
    for odd in (misfits(scores, *scores.heard.verdicts), *(same[1:] for same in scores.duplicates)):
        free[odd] = False
    if not (rows := on_scale(scores)).any():
        return pd.DataFrame({"ID": []})
    chosen = worth_marking(
        scores.score[rows],
        np.full(rows.sum(), scores.variance[scores.placed].mean()),
        marked_levels(scores, options)[rows],
        len(levels_of(options)) or USUAL_LEVELS,
        free[rows],
        count,
    )
    return pd.DataFrame({"ID": sorted(scores.ids[rows][chosen])})
