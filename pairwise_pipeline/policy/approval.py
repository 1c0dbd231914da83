"""Whether a study may send anything at all."""

from enum import StrEnum
from typing import NamedTuple

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import OTHER_MODEL, PILOT_ROUND, Batch, Hold, Route, State
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.study.progress_mark import ledger_is_behind
from pairwise_pipeline.study.study import SERVER, OpenStudy

# How a person resumes a study, for messages that are read in the terminal, in Dagster and in the report.
RETRY = "`pairwise retry` (in Dagster, the job retry_gaps)"
BOUGHT_ELSEWHERE = (
    "This study has sent requests that its folder does not know: the folder is from an older backup, or a "
    f"copy of it has run. Put back the newest folder. To buy those answers again instead, use {RETRY}."
)


class StudyState(StrEnum):
    NOT_STARTED = "not_started"
    RUNNING = "running"
    COMPLETE = "complete"
    INCOMPLETE = "incomplete"
    PAUSED = "paused"
    OVER_BUDGET = "over_budget"
    STOPPED = "stopped"


class Bar(NamedTuple):
    """Why nothing may be sent."""

    state: StudyState
    message: str
    # False where writing the result files could put less in the place of more.
    may_publish: bool = True


def changed_judge_message(changes: list[str]) -> str:
    return (
        f"study.toml: the {' and the '.join(changes)} changed after requests were sent, and verdicts from "
        "two judges do not make one scale. Change it back, or start a sibling study with "
        "`pairwise init FOLDER --like` this one."
    )


def changed_server(study: OpenStudy, snapshot: Snapshot) -> str | None:
    """What to tell a person, if the study has requests to send and its server is no longer the same."""
    judge = snapshot.study.judge
    if not (judge and study.judge_changes(judge) == [SERVER] and (snapshot.backlogs or snapshot.unsent)):
        return None
    return (
        f"The study's answers came from {judge[SERVER]}, but its server is now {study.judge[SERVER]}, and "
        "verdicts from two servers do not make one scale. Change it back. If it is the same server at a new "
        "address, confirm that with `pairwise run --same-server` (in Dagster, launch run_study with "
        "same_server: true under samples)."
    )


def changed_model(study: OpenStudy, snapshot: Snapshot) -> str:
    """What to tell a person, once another model has answered."""
    cause = study.ledger.results.gap_reasons(reason=OTHER_MODEL)[0].message
    return (
        f"{cause} Two judges do not make one scale, so {snapshot.held:,} verdicts are kept out of the "
        "scores, and nothing more is sent. If it is the same model under a new name, "
        "`pairwise run --same-model` counts them and carries on (in Dagster, launch run_study with "
        f"same_model: true under samples). If the first model is back, {RETRY} asks it again. Otherwise "
        "start a sibling study with `pairwise init FOLDER --like` this one."
    )


def uncancelled(snapshot: Snapshot) -> list[Batch]:
    at_work = (b for b in snapshot.unsettled if b.state in (None, BatchState.PENDING, BatchState.RUNNING))
    return [batch for batch in at_work if batch.cancel_wanted and batch.route == Route.BATCH]


def barred(study: OpenStudy, snapshot: Snapshot) -> Bar | None:
    record = snapshot.study
    if study.copy:
        return Bar(
            StudyState.COMPLETE if snapshot.finished else StudyState.STOPPED, study.copy.message, False
        )
    if behind := ledger_is_behind(study):
        return Bar(StudyState.STOPPED, behind, may_publish=False)
    if study.settings_error:
        return Bar(StudyState.STOPPED, str(study.settings_error))
    if problem := next((batch.problem for batch in snapshot.unsettled if batch.problem), None):
        return Bar(StudyState.STOPPED, problem)
    if changes := study.judge_changes(record.judge):
        if not study.ledger.requests.bind_judge():
            message = "The judge has changed. `pairwise run` or Materialize starts afresh."
            return Bar(StudyState.NOT_STARTED, message, may_publish=False)
        if changes != [SERVER]:
            return Bar(StudyState.STOPPED, changed_judge_message(changes), may_publish=False)
        if moved := changed_server(study, snapshot):
            return Bar(StudyState.STOPPED, moved)
    if record.hold == Hold.CANCELLED and (running := uncancelled(snapshot)):
        message = (
            f"{running[0].batch_id} is not cancelled yet, so it may still be billed. Use `pairwise cancel` "
            "(in Dagster, the job cancel_batches) again, with the API key that sent it."
            if running[0].batch_id
            else "A batch whose creation went unconfirmed cannot be cancelled until it is found, so it may "
            "still be billed. `pairwise run` keeps looking for it, and sends nothing."
        )
        return Bar(StudyState.PAUSED, message)
    if snapshot.held:
        return Bar(StudyState.STOPPED, changed_model(study, snapshot))
    if record.hold and not snapshot.finished:
        state = StudyState.PAUSED if record.hold == Hold.CANCELLED else StudyState.STOPPED
        return Bar(state, record.hold_message or "")
    if not record.started_at:
        return Bar(StudyState.NOT_STARTED, _how_to_start(study, snapshot))
    return None


def _how_to_start(study: OpenStudy, snapshot: Snapshot) -> str:
    pilot = [batch for batch in snapshot.of_this_judge if batch.round == PILOT_ROUND]
    failed = sum(batch.unusable + batch.rejected for batch in pilot)
    if failed > snapshot.counts[State.ANSWERED]:
        return (
            "Most answers of its pilot held no verdict. Read them in results/pilot.html, change the template "
            "or the model, and try the pilot again before you start."
        )
    if not (capacity := Capacity(study, snapshot)).can_finish:
        return f"{capacity.shortfall} Or ask for fewer comparisons. Then start it again."
    return "Start it with `pairwise run`, or with Materialize in Dagster."
