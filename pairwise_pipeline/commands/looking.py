"""The commands that send nothing and change nothing."""

from itertools import chain
from typing import NamedTuple

from pairwise_pipeline.policy.estimate import Estimate, estimate
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.study.progress_mark import ledger_is_behind
from pairwise_pipeline.study.study import OpenStudy


class Preview(NamedTuple):
    estimate: Estimate
    # Lines that say what was edited since the study last ran, and what the roster and teachers' files gave.
    news: list[str]
    prompt: str | None


def preview(study: OpenStudy, with_prompt: bool = False) -> Preview:
    """Of the study as its files now stand."""
    from pairwise_pipeline.steps.intake.edits import take_samples
    from pairwise_pipeline.steps.pairing import example_prompt

    with study.ledger.writing(keep=False):
        edits = take_samples(study)
        notes = list(chain(*(study.ledger.study().notes or {}).values()))
        return Preview(
            estimate(study, notes=edits.notes),
            notes + (edits.lines() if study.ledger.batches.all() else []),
            example_prompt(study) if with_prompt else None,
        )


def current_status(study: OpenStudy) -> Status:
    """What the ledger holds or, before the start, what the study's files ask for."""
    if study.ledger.study().started_at or ledger_is_behind(study):
        return status(study)
    # It is imported only here, since it loads pandas.
    from pairwise_pipeline.steps.intake.edits import take_samples

    with study.ledger.writing(keep=False):
        take_samples(study)
        return status(study)
