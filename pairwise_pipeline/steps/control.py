"""What only a person asks for: cancelling, and reopening what automation gave up on."""

from dataclasses import dataclass

from pairwise_pipeline.ledger.schema import UNSETTLED, Phase, State
from pairwise_pipeline.policy.capacity import Room
from pairwise_pipeline.policy.forecast import forecast, lane_loads, loads_ahead
from pairwise_pipeline.steps.ingest import collect, ingest
from pairwise_pipeline.steps.outcomes import CANCELLED_MESSAGE, close
from pairwise_pipeline.steps.poll import poll
from pairwise_pipeline.steps.recover import recover
from pairwise_pipeline.study.study import Study


def cancel(study: Study) -> None:
    """Pause the study and cancel its batches. Their answers are collected when they end."""
    ledger = study.ledger
    snapshot = study.snapshot()
    if not (
        snapshot.unsettled or (snapshot.study.started_at and (snapshot.lanes or snapshot.study.unpaired))
    ):
        return
    # This comes before the lock: it is what makes a process that is sending let go.
    _pause(study)
    with ledger.lock():
        _pause(study)
        recover(study)
        poll(study, at_once=True)


def _pause(study: Study) -> None:
    with study.ledger.writing():
        study.ledger.update_study(hold="cancelled", hold_message=CANCELLED_MESSAGE)
        for batch in study.ledger.batches.all(*UNSETTLED):
            study.ledger.batches.update(batch.key, cancel_wanted=True)


def reopen_gaps(study: Study, live: bool) -> None:
    """Lift any hold, give up on batches that the provider cannot find, and give every gap new attempts."""
    ledger = study.ledger
    with ledger.writing():
        for batch in ledger.batches.all(*UNSETTLED):
            if batch.problem and batch.phase == Phase.CREATING:
                close(study, batch, batch.requests)
            elif batch.problem:
                ingest(study, batch)
            if batch.problem:
                ledger.batches.update(batch.key, status="lost")
        ledger.requests.reopen(live)
        ledger.batches.forget_size_refusals()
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
    # Whether the retry leads to any spending that would not happen without it.
    resumes: bool


def preview_retry(study: Study, live: bool) -> RetryPreview:
    """Collect what has come back, then work out what `reopen_gaps` would lead to."""
    with study.ledger.lock():
        poll(study, at_once=True)
        collect(study)
        before = study.snapshot()
        with study.ledger.writing(keep=False):
            reopen_gaps(study, live)
            after = study.snapshot()
    prices, gaps = forecast(study, after), lane_loads(study, after, State.RETRY)
    return RetryPreview(
        gaps=after.counts[State.RETRY],
        gaps_usd=prices.cost(*gaps),
        extra_usd=prices.cost(*gaps) - prices.cost(*(load._replace(route="batch") for load in gaps))
        if live
        else 0,
        finish_usd=prices.cost(*loads_ahead(study, after)),
        fits_budget=Room(study, after).can_finish,
        lost_batches=sum(bool(batch.problem) for batch in before.unsettled),
        resumes=bool(after.counts[State.RETRY] or before.study.hold),
    )
