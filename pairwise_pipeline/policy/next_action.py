"""What a study does next. The sensors and the command line both ask here."""

from dataclasses import dataclass, replace
from enum import StrEnum

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import Activity, Phase, Route, State, Trouble
from pairwise_pipeline.policy.approval import RETRY, StudyState, barred
from pairwise_pipeline.policy.backoff import backing_off, has_passed
from pairwise_pipeline.policy.capacity import Capacity, is_watched
from pairwise_pipeline.policy.routes import route_of
from pairwise_pipeline.policy.staleness import OUTPUTS, is_due
from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.study.progress_mark import bought_elsewhere, ledger_is_behind
from pairwise_pipeline.study.shared_queue import siblings_ahead
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import listed

# Deleting the provider's copies keeps a run waiting for this many failures. After that it is tried hourly.
_CLEANING_STRIKES, _CLEANING_SECONDS = 4, 3600
# The next round is paired without this share of the last one's answers, which costs little precision.
# Less is left out of first attempts, since the parts of a round tend to come back close together.
_STRAGGLERS, _LATE_FIRST_ATTEMPTS = 0.5, 0.2
# With a target, the answers that are missing may be all that it takes.
_STRAGGLERS_WITH_TARGET = 0.05


class Task(StrEnum):
    """Each is the name of a Dagster job."""

    COLLECT = "collect_results"
    RETRY = "resend_gaps"
    SEND = "send_requests"
    PUBLISH = "publish_results"


@dataclass(frozen=True)
class NextAction:
    state: StudyState
    next_step: str
    task: Task | None = None
    # Whether more will happen with nobody's help.
    moving: bool = False
    # The provider's failure that holds the next step up.
    trouble: Trouble | None = None
    # The ids of the batches whose expired requests a RETRY is for.
    expired_batches: tuple[str, ...] = ()
    may_publish: bool = True


def next_action(study: OpenStudy, snapshot: Snapshot | None = None) -> NextAction:
    snapshot = snapshot or study.snapshot()
    if bar := barred(study, snapshot):
        action = NextAction(bar.state, bar.message, may_publish=bar.may_publish)
    else:
        action = _sending(study, snapshot)
    if not study.copy:
        action = _collecting(study, snapshot, action)
    if action.trouble and action.trouble.needs_person:
        action = replace(action, state=StudyState.STOPPED, moving=False)
    due = (is_due(study, snapshot, name, action.state, action.moving, eager=False) for name in OUTPUTS)
    if snapshot.batches and action.may_publish and not action.task and any(due):
        return replace(action, task=Task.PUBLISH)
    return action


def round_is_due(snapshot: Snapshot) -> bool:
    """Whether there is a round left to pair, and most of the last one is back."""
    counts, size = snapshot.counts, snapshot.study.round_size
    first_attempts = sum(batch.requests - batch.settled for batch in snapshot.unsettled if not batch.retry_of)
    outstanding = counts[State.RETRY] + counts[State.IN_FLIGHT]
    design = snapshot.study.design or {}
    may_stop = design.get("target_reliability") and not design.get("top")
    stragglers = _STRAGGLERS_WITH_TARGET if may_stop else _STRAGGLERS
    most_is_back = outstanding < stragglers * size and first_attempts <= _LATE_FIRST_ATTEMPTS * size
    return bool(snapshot.study.unpaired) and not counts[State.WAITING] and (most_is_back or not outstanding)


def _running(next_step: str, task: Task | None = None) -> NextAction:
    return NextAction(StudyState.RUNNING, next_step, task, moving=True)


def _sending(study: OpenStudy, snapshot: Snapshot) -> NextAction:
    backlogs = [backlog for backlog in snapshot.backlogs if backlog.state != State.GAP]
    waiting = _running(f"Waiting for {snapshot.counts[State.IN_FLIGHT]:,} requests in flight.")
    if not (backlogs or round_is_due(snapshot)):
        return waiting if snapshot.unsettled else _ended(snapshot)

    capacity = Capacity(study, snapshot)
    retries = [backlog for backlog in backlogs if backlog.state == State.RETRY]
    if not capacity.can_finish or (backlogs and not capacity.has_room((retries or backlogs)[0])):
        return waiting if snapshot.unsettled else NextAction(StudyState.OVER_BUDGET, capacity.shortfall)
    if not backlogs:
        return _running("Pairing the next round.", Task.SEND)
    route = route_of(study, snapshot, (retries or backlogs)[0])
    if route == Route.BATCH and (ahead := siblings_ahead(study)):
        return _running(f"Waiting for its turn in the provider's queue, after {listed(ahead)}.")
    if retries:
        failed_in = {backlog.failed_in for backlog in retries}
        parents = (b for b in snapshot.batches if b.key in failed_in and b.state == BatchState.EXPIRED)
        expired = tuple(batch.batch_id for batch in parents if batch.batch_id and batch.expired)
        action = _running(f"Resending {snapshot.counts[State.RETRY]:,} gaps.", Task.RETRY)
        action = replace(action, expired_batches=expired)
    else:
        action = _running(f"Sending {backlogs[0].requests:,} requests.", Task.SEND)
    for activity in (Activity.SEND, Activity.QUEUE) if route == Route.BATCH else (Activity.SEND,):
        if trouble := snapshot.troubles.get(activity):
            task = None if backing_off(study, trouble) else action.task
            action = replace(action, next_step=trouble.text, task=task, trouble=action.trouble or trouble)
    return action


def _ended(snapshot: Snapshot) -> NextAction:
    if not (gaps := snapshot.counts[State.GAP]):
        return NextAction(StudyState.COMPLETE, "Every request is answered.")
    if sum(backlog.would_fail_again for backlog in snapshot.backlogs) == gaps:
        advice = (
            "Sent as they are, they would fail again, and the scores stand without them. If the cause in "
            f"gaps.csv can be put right, do that first, and then use {RETRY}."
        )
    else:
        advice = f"To send them again, use {RETRY}."
    return NextAction(StudyState.INCOMPLETE, f"{gaps:,} gaps were given up on. {advice}")


def _collecting(study: OpenStudy, snapshot: Snapshot, action: NextAction) -> NextAction:
    """What was sent is collected in every state, and before anything else."""
    troubles = snapshot.troubles
    reachable = [batch for batch in snapshot.unsettled if not batch.problem]
    if reachable:
        action = replace(action, moving=True)
    polled = any(batch.phase == Phase.OPEN and batch.route == Route.BATCH for batch in reachable)
    if polled and (trouble := troubles.get(Activity.POLL)):
        action = replace(action, next_step=trouble.text, trouble=trouble)

    unsure = [batch for batch in reachable if batch.phase == Phase.CREATING]
    if unsure and action.state == StudyState.RUNNING and not action.task:
        message = "A batch may have been created without our being told. Looking for it before any resending."
        action = replace(action, next_step=message)
    # After a failed search, the back-off sets the pace.
    pause = 0 if Activity.SEARCH in troubles else study.limits.poll_seconds
    needs = {
        Activity.SEARCH: any(has_passed(pause, batch.polled_at) for batch in unsure),
        Activity.INGEST: any(batch.phase == Phase.ENDED for batch in reachable),
    }
    # Only a living process holds these, and it holds the study's lock as well.
    left_behind = any(batch.phase == Phase.CLAIMED or batch.route != Route.BATCH for batch in reachable)
    for activity in (activity for activity, needed in needs.items() if needed):
        if trouble := troubles.get(activity):
            action = replace(action, next_step=trouble.text, trouble=trouble)
        if not backing_off(study, trouble):
            return _collect(action)
    return _collect(action) if left_behind else _tidying(study, snapshot, action)


def _collect(action: NextAction) -> NextAction:
    return replace(action, task=Task.COLLECT, expired_batches=())


def _tidying(study: OpenStudy, snapshot: Snapshot, action: NextAction) -> NextAction:
    """What is worth a run, but must hold nothing up if it keeps failing."""
    due, trouble = False, snapshot.troubles.get(Activity.CLEAN)
    for batch in snapshot.batches:
        if is_watched(study, batch) and batch.polled_at and batch.unsure_since:
            # Each look comes twice as late as the last.
            due |= has_passed(
                max(batch.polled_at - batch.unsure_since, study.limits.poll_seconds), batch.polled_at
            )
    uncleaned = any(not b.cleaned and b.phase in (Phase.INGESTED, Phase.ABANDONED) for b in snapshot.batches)
    if uncleaned and not (ledger_is_behind(study) or bought_elsewhere(study, ask_provider=False)):
        if not trouble:
            due = True
        elif trouble.strikes < _CLEANING_STRIKES:
            action = replace(action, moving=True)
            due |= not (action.task or backing_off(study, trouble))
        else:
            due |= has_passed(_CLEANING_SECONDS, trouble.last_at)
    return _collect(action) if due else action
