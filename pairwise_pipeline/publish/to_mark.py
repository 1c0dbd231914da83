"""Choosing the samples that people should mark."""

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.grades.boundaries import worth_marking
from pairwise_pipeline.analyses.grades.result import levels_of, marks_of
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.outputs import has_scores, written_summary
from pairwise_pipeline.results.decisions import scored_samples
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.study.study import Study

USUAL_LEVELS = 4
"""What to plan for, in a study that has yet to list its levels."""


def samples_to_mark(study: Study, count: int) -> pd.DataFrame:
    """The column `ID`, sorted, so that nothing tells a marker of the scores. This changes nothing."""
    ledger, fitted = study.ledger, written_summary(study, "scores")
    if not has_scores(study):
        raise InputError(f"{study.name} has no scores to choose by yet. Use `pairwise run` first.")
    # Marks that were added since the last run count too.
    with ledger.writing(keep=False):
        take_samples(study)
        record, samples = ledger.study(), scored_samples(study, fitted)
        copies = [id_ for ids in ledger.samples.duplicates() for id_ in ids[1:]]
    samples = samples[samples["placed"]]
    odd = samples.index.isin([*fitted["addresses_judge"], *fitted["misfits"], *copies])
    chosen = worth_marking(
        samples["score"].to_numpy(),
        np.full(len(samples), fitted["error_variance"]),
        marks_of(record, samples["reference"].to_numpy()),
        len(levels_of(record)) or USUAL_LEVELS,
        samples["reference"].isna().to_numpy() & ~odd,
        count,
    )
    return pd.DataFrame({"ID": sorted(samples.index[chosen])})
