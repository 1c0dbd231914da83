"""What only a person asks for: cancelling, and reopening what automation gave up on."""

from dataclasses import dataclass

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.rows import UNSETTLED, Hold, Phase, Route, State
from pairwise_pipeline.policy.approval import BOUGHT_ELSEWHERE
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.policy.forecast import forecast
from pairwise_pipeline.policy.routes import backlog_work, work_ahead
from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.steps.intake.consent import require_own_ledger
from pairwise_pipeline.steps.sending.ingest import collect, ingest
from pairwise_pipeline.steps.sending.outcomes import CANCELLED_MESSAGE, close
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.steps.sending.recover import recover
from pairwise_pipeline.study.progress_mark import new_lineage
from pairwise_pipeline.study.study import OpenStudy


def cancel(study: OpenStudy) -> None:
    """Pause the study and cancel its batches. Their answers are collected when they end."""
    snapshot = study.snapshot()
    if snapshot.finished or not (snapshot.unsettled or snapshot.study.started_at):
        return
    if study.copy:
        raise Stopped(study.copy.message)
    # This comes before the lock: it is what makes a process that is sending let go.
    _pause(study)
    with study.ledger.lock():
        _pause(study)
        recover(study)
        poll(study, at_once=True)


def _pause(study: OpenStudy) -> None:
    with study.ledger.writing():
        study.ledger.update_study(hold=Hold.CANCELLED, hold_message=CANCELLED_MESSAGE)
        for batch in study.ledger.batches.all(*UNSETTLED):
            study.ledger.batches.update(batch.key, cancel_wanted=True)


def reopen_gaps(study: OpenStudy, live: bool) -> None:
    """Lift any hold, give up on batches that the provider cannot find, and give every gap new attempts."""
    require_own_ledger(study)
    ledger = study.ledger
    with ledger.writing():
        for batch in (batch for batch in ledger.batches.all(*UNSETTLED) if batch.problem):
            if batch.phase == Phase.CREATING:
                close(study, batch, batch.requests)
            else:
                ingest(study, batch)
            ledger.batches.update(batch.key, status="lost", state=BatchState.FAILED)
        ledger.requests.reopen(live)
        ledger.batches.forget_size_refusals()
        if ledger.study().hold_message == BOUGHT_ELSEWHERE:
            new_lineage(study)
        ledger.update_study(hold=None, hold_message=None)
        ledger.clear_trouble(*ledger.troubles())


@dataclass(frozen=True)
class RetryPreview:
    gaps: int
    gaps_usd: float
    # What the live route adds to that.
    extra_usd: float
    finish_usd: float
    fits_budget: bool
    lost_batches: int
    # The gaps that another model has answered.
    held: int
    # Whether the retry leads to any spending that would not happen without it.
    resumes: bool


def catch_up(study: OpenStudy) -> None:
    """Collect whatever has come back."""
    with study.ledger.lock():
        poll(study, at_once=True)
        collect(study)


def preview_retry(study: OpenStudy, live: bool) -> RetryPreview:
    """What `reopen_gaps` would lead to. Call `catch_up` first."""
    with study.ledger.lock():
        before = study.snapshot()
        with study.ledger.writing(keep=False):
            reopen_gaps(study, live)
            after = study.snapshot()
    prices, gaps = forecast(study, after), backlog_work(study, after, State.RETRY)
    in_batches = prices.expected(*(work._replace(route=Route.BATCH) for work in gaps))
    return RetryPreview(
        gaps=after.counts[State.RETRY],
        gaps_usd=prices.expected(*gaps),
        extra_usd=prices.expected(*gaps) - in_batches if live else 0,
        finish_usd=prices.expected(*work_ahead(study, after)),
        fits_budget=Capacity(study, after).can_finish,
        lost_batches=sum(bool(batch.problem) for batch in before.unsettled),
        held=before.held,
        resumes=bool(after.counts[State.RETRY] or (before.study.hold and not before.finished)),
    )
