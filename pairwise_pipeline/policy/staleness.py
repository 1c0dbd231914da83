"""When a result file is out of date."""

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.backoff import has_passed
from pairwise_pipeline.study.study import OpenStudy, digest

_SMALL_STUDY = 20_000
_LEAST_SECONDS_BETWEEN = 10
_JUDGMENTS_PER_SECOND = 1000
# What a study writes to results/, each after those that it is made from.
OUTPUTS = ("gaps", "judgments", "scores", "report")
# Raise this when the fit or an analysis changes. A finished study then writes its results again, for free.
RESULTS_VERSION = 3


def edition(study: OpenStudy, snapshot: Snapshot, name: str, state: StudyState) -> str:
    """A digest of all that the file is made from."""
    record = snapshot.study
    answers = (record.source, record.judge_id, snapshot.counts[State.ANSWERED], snapshot.spent_usd)
    if name == "judgments":
        return digest(answers)
    if name == "scores":
        asked = study.settings.samples.audit_columns
        # The grades of a finished study are what later ones are compared with.
        settled = snapshot.finished and any((record.grades or {}).values())
        return digest(answers, record.design, record.anchor, asked, settled, RESULTS_VERSION)
    phases = [batch.phase for batch in snapshot.batches]
    settings = study.name, study.settings.model_dump(mode="json")
    study_now = (answers, record.design, state, phases, snapshot.counts, record.unpaired, settings)
    if name == "report":
        tables = {table: written.edition for table, written in snapshot.outputs.items() if table != name}
        return digest(study_now, tables)
    return digest(*study_now)


def is_due(
    study: OpenStudy, snapshot: Snapshot, name: str, state: StudyState, moving: bool, eager: bool
) -> bool:
    """Final results are always written. Provisional ones are spaced out, the more so the larger they are.

    `eager` is for a run that has started anyway, where a small file is not worth putting off.
    """
    written, answered = snapshot.outputs.get(name), snapshot.counts[State.ANSWERED]
    if written is None:
        return eager or not moving or has_passed(_LEAST_SECONDS_BETWEEN, snapshot.study.started_at)
    if written.edition == edition(study, snapshot, name, state):
        return False
    if not moving or (eager and (name == "gaps" or answered < _SMALL_STUDY)):
        return True
    return has_passed(_LEAST_SECONDS_BETWEEN + answered / _JUDGMENTS_PER_SECOND, written.written_at)
