"""What a study owes next. The sensors and the command line both ask here."""

import time
from dataclasses import dataclass, replace
from enum import StrEnum

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.schema import Phase, State
from pairwise_pipeline.policy.backoff import backing_off
from pairwise_pipeline.policy.capacity import Room
from pairwise_pipeline.policy.staleness import OUTPUTS, is_due
from pairwise_pipeline.study.study import Study

# Deleting the provider's copies keeps a run waiting for this many failures. After that it is tried hourly.
_CLEANING_STRIKES, _CLEANING_SECONDS = 4, 3600
# A batch that was given up for never made is still looked for, as long as it could be running.
_WATCH_SECONDS = 26 * 3600


class Task(StrEnum):
    """Each is the name of a Dagster job."""

    COLLECT = "collect_results"
    RETRY = "resend_gaps"
    SEND = "send_requests"
    PUBLISH = "publish_results"


@dataclass(frozen=True)
class Owed:
    # not_started, running, complete, incomplete, paused, over_budget or stopped
    state: str
    next_step: str
    task: Task | None = None
    # Whether more will happen with nobody's help.
    moving: bool = False
    # The provider's failure that holds the next step up.
    trouble: Record | None = None
    # The id of the batch whose expired requests a RETRY is for.
    expired_batch: str | None = None


def changed_judge_message(changes: list[str]) -> str:
    return (
        f"study.toml: the {' and the '.join(changes)} changed after requests were sent, and verdicts from "
        "two judges do not make one scale. Change it back, or start a sibling study: copy study.toml and the "
        "samples, without .pairwise, to a new folder."
    )


def require_same_judge(study: Study) -> None:
    if changes := study.judge_changes(study.ledger.study().judge):
        raise InputError(changed_judge_message(changes))


def uncancelled(snapshot: Snapshot) -> list[Record]:
    at_work = (b for b in snapshot.unsettled if b.status in ("validating", "in_progress"))
    return [batch for batch in at_work if batch.cancel_wanted and batch.route == "batch"]


def barred(study: Study, snapshot: Snapshot) -> Owed | None:
    """Why nothing may be sent, if that is so."""
    record = snapshot.study
    if problem := next((batch.problem for batch in snapshot.unsettled if batch.problem), None):
        return Owed("stopped", problem)
    if changes := study.judge_changes(record.judge):
        if study.ledger.requests.bind_judge():
            return Owed("stopped", changed_judge_message(changes))
        return Owed("not_started", "The judge has changed. `pairwise run` or Materialize starts afresh.")
    if record.hold == "cancelled" and (running := uncancelled(snapshot)):
        return Owed(
            "paused",
            f"{running[0].batch_id} is not cancelled yet, so it may still be billed. Use `pairwise cancel` "
            "again, with the API key that sent it.",
        )
    if record.hold:
        return Owed("paused" if record.hold == "cancelled" else "stopped", record.hold_message)
    if not record.started_at:
        return Owed("not_started", "Start it with `pairwise run`, or with Materialize in Dagster.")
    return None


def owed(study: Study, snapshot: Snapshot | None = None) -> Owed:
    snapshot = snapshot or study.snapshot()
    outlook = barred(study, snapshot) or _sending(study, snapshot)
    outlook = _collecting(study, snapshot, outlook)
    if outlook.trouble and outlook.trouble.needs_person:
        outlook = replace(outlook, state="stopped", moving=False)
    publishable = snapshot.batches and not study.judge_changes(snapshot.study.judge)
    if publishable and not outlook.task:
        due = (is_due(study, snapshot, name, outlook.state, outlook.moving, eager=False) for name in OUTPUTS)
        if any(due):
            return replace(outlook, task=Task.PUBLISH)
    return outlook


def _sending(study: Study, snapshot: Snapshot) -> Owed:
    lanes = [lane for lane in snapshot.lanes if lane.state != State.GAP]
    waiting = Owed(
        "running", f"Waiting for {snapshot.counts[State.IN_FLIGHT]:,} requests in flight.", moving=True
    )
    if not lanes:
        if snapshot.unsettled:
            return waiting
        if snapshot.study.unpaired:
            return Owed("running", "Pairing the next round.", Task.SEND, moving=True)
        if gaps := snapshot.counts[State.GAP]:
            return Owed("incomplete", f"{gaps:,} gaps were given up on. `pairwise retry` sends them again.")
        return Owed("complete", "Every request is answered.")

    room = Room(study, snapshot)
    lane = next((lane for lane in lanes if lane.state == State.RETRY), lanes[0])
    if not (room.can_finish and room.shipment(lane)):
        return waiting if snapshot.unsettled else Owed("over_budget", room.shortfall)
    if lane.state == State.WAITING:
        outlook = Owed("running", f"Sending {lane.requests:,} requests.", Task.SEND, moving=True)
    else:
        batches = {batch.key: batch for batch in snapshot.batches}
        parents = [batches[lane.failed_in] for lane in lanes if lane.state == State.RETRY]
        expired = next((b.batch_id for b in parents if b.status == "expired" and b.expired), None)
        message = f"Resending {snapshot.counts[State.RETRY]:,} gaps."
        outlook = Owed("running", message, Task.RETRY, moving=True, expired_batch=expired)
    for activity in ("send", "queue"):
        if trouble := snapshot.troubles.get(activity):
            task = None if backing_off(study, trouble) else outlook.task
            outlook = replace(
                outlook, next_step=trouble.message, task=task, trouble=outlook.trouble or trouble
            )
    return outlook


def _collecting(study: Study, snapshot: Snapshot, outlook: Owed) -> Owed:
    """What was sent is collected in every state, and before anything else."""
    troubles = snapshot.troubles
    reachable = [batch for batch in snapshot.unsettled if not batch.problem]
    if reachable:
        outlook = replace(outlook, moving=True)
    if (
        any(batch.phase == Phase.OPEN and batch.route == "batch" for batch in reachable)
        and "poll" in troubles
    ):
        outlook = replace(outlook, next_step=troubles["poll"].message, trouble=troubles["poll"])

    unsure = [batch for batch in reachable if batch.phase == Phase.CREATING]
    if unsure and outlook.state == "running" and not outlook.task:
        message = "A batch may have been created without our being told. Looking for it before any resending."
        outlook = replace(outlook, next_step=message)
    # After a failed search, the back-off sets the pace.
    since = time.time() - (0 if "search" in troubles else study.limits.poll_seconds)
    needs = {
        "search": any((batch.polled_at or 0) <= since for batch in unsure),
        "ingest": any(batch.phase == Phase.ENDED for batch in reachable),
        "recover": any(batch.phase == Phase.CLAIMED or batch.route == "live" for batch in reachable),
    }
    for activity in (activity for activity, needed in needs.items() if needed):
        if trouble := troubles.get(activity):
            outlook = replace(outlook, next_step=trouble.message, trouble=trouble)
        if not backing_off(study, trouble):
            return replace(outlook, task=Task.COLLECT, expired_batch=None)
    return _tidying(study, snapshot, outlook)


def is_watched(batch: Record) -> bool:
    """Whether the provider may have this batch after all, though it was given up for never made."""
    if batch.phase != Phase.ABANDONED or not batch.unsure_since:
        return False
    return bool(batch.polled_at < batch.unsure_since + _WATCH_SECONDS)


def _tidying(study: Study, snapshot: Snapshot, outlook: Owed) -> Owed:
    """What is worth a run, but must hold nothing up if it keeps failing."""
    now, trouble = time.time(), snapshot.troubles.get("clean")
    # Each look for a batch that was given up comes twice as late as the last.
    due = any(
        now > batch.polled_at + max(batch.polled_at - batch.unsure_since, study.limits.poll_seconds)
        for batch in filter(is_watched, snapshot.batches)
    )
    if any(not b.cleaned and b.phase in (Phase.INGESTED, Phase.ABANDONED) for b in snapshot.batches):
        if not trouble:
            due = True
        elif trouble.strikes < _CLEANING_STRIKES:
            outlook = replace(outlook, moving=True)
            due |= not (outlook.task or backing_off(study, trouble))
        else:
            due |= now > trouble.last_at + _CLEANING_SECONDS
    return replace(outlook, task=Task.COLLECT, expired_batch=None) if due else outlook
