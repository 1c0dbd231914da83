"""What follows from each result, on either route."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from pairwise_pipeline.judge.answers import BILLED, Answer, Outcome
from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.ledger.requests import InFlight
from pairwise_pipeline.ledger.rows import TOKENS, Activity, Batch, Hold, PaidAnswer, Phase, Route, State
from pairwise_pipeline.policy.approval import RETRY
from pairwise_pipeline.providers.base import BatchState, Refusal
from pairwise_pipeline.steps.sending.cut_prompts import PROMPT_CUT, discard_cut_prompts
from pairwise_pipeline.steps.sending.other_models import record_verdicts
from pairwise_pipeline.study.shared_queue import siblings_tokens
from pairwise_pipeline.study.study import OpenStudy

CANCELLED_MESSAGE = f"Cancelled. What was answered is kept. To resume the study, use {RETRY}."
# An unusable answer is paid for, so a request gets only this many.
_UNUSABLE_ANSWERS = 2
# A batch with a larger share of unusable answers is not worth buying again.
ALMOST_ALL = 0.8
# A batch this small that fails says nothing about the other requests.
_FEW = 10
# Tokens can be released a day late. A queue that stays full for longer has some other cause.
_QUEUE_PATIENCE_SECONDS = 48 * 3600
# The columns of a paid answer that come from the answer itself.
_FROM_ANSWER = attrgetter(*PaidAnswer._fields[2:-1])
_COUNTED_AS = {
    Outcome.EXPIRED: "expired",
    Outcome.UNUSABLE: "unusable",
    Outcome.DECLINED: "unusable",
    Outcome.REJECTED: "rejected",
}


class Failure(NamedTuple):
    state: State
    outcome: Outcome
    reason: str | None
    message: str | None


def record_results(
    study: OpenStudy,
    batch: Batch,
    results: Sequence[tuple[InFlight, Answer]],
    surplus: Sequence[tuple[int, Answer]] = (),
) -> bool:
    """Record results for requests that the batch holds, and `surplus` paid answers for others.

    Returns whether another model gave any of the verdicts.
    """
    discard_cut_prompts(study, results)
    verdicts: list[tuple[int, Answer]] = []
    failures = defaultdict[Failure, list[int]](list)
    paid, sizes_with_usage, with_confidence = [*surplus], [], 0
    for request, answer in results:
        if answer.outcome in BILLED:
            paid.append((request.key, answer))
            if answer.input_tokens:
                sizes_with_usage.append(request.size)
        if answer.verdict:
            verdicts.append((request.key, answer))
            with_confidence += answer.log_odds is not None or answer.margin is not None
        else:
            state = State.GAP if _gives_up(study, request, answer.outcome) else State.RETRY
            failures[Failure(state, answer.outcome, answer.reason, answer.message)].append(request.key)

    answers = [answer for _, answer in paid]
    usage = attrgetter("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens")
    prices = Prices(batch.tariff, batch.route, batch.created_at)
    costs = prices.costs(list(map(usage, answers)))
    if surcharge := next(filter(None, map(attrgetter("surcharge"), answers)), None):
        factor = prices.factor(surcharge)
        costs = [cost * factor if a.surcharge else cost for cost, a in zip(costs, answers, strict=True)]
    totals = Counter[str](
        settled=len(results),
        answered=len(verdicts),
        with_confidence=with_confidence,
        with_usage=len(sizes_with_usage),
        with_usage_size=sum(sizes_with_usage),
        **{name: sum(map(attrgetter(name), answers)) for name in TOKENS},
    )
    for failure, keys in failures.items():
        if name := _COUNTED_AS.get(failure.outcome):
            totals[name] += len(keys)
    rows = [(batch.key, key, *_FROM_ANSWER(a), cost) for (key, a), cost in zip(paid, costs, strict=True)]

    ledger = study.ledger
    with ledger.writing():
        ledger.batches.add_answers(batch.key, rows, {**totals, "cost_usd": sum(costs)})
        if surcharge:
            ledger.batches.update(batch.key, surcharge=surcharge)
        held = record_verdicts(study, batch, verdicts)
        for failure, keys in failures.items():
            ledger.requests.fail(keys, batch.key, *failure)
            if failure.outcome == Outcome.NO_LOGPROBS:
                ledger.update_study(logprobs_refused=True)
        # A server that simulates says so in the model's name.
        if not batch.simulated and answers and (answers[0].model or "").endswith("-simulated"):
            ledger.batches.update(batch.key, simulated=True)
    return held


def _gives_up(study: OpenStudy, request: InFlight, outcome: Outcome) -> bool:
    if outcome == Outcome.CANCELLED or (outcome == Outcome.NO_LOGPROBS and not request.attempts):
        return False
    if outcome == Outcome.UNUSABLE and request.unusable + 1 >= _UNUSABLE_ANSWERS:
        return True
    return (
        outcome in (Outcome.REJECTED, Outcome.DECLINED) or request.attempts + 1 >= study.limits.max_attempts
    )


def close(study: OpenStudy, batch: Batch, unseen: int = 0, **fields: Any) -> None:
    """End the batch, and put back what it did not settle. `unseen` answers may have been billed."""
    ledger = study.ledger
    with ledger.writing():
        batch = ledger.batches.get(batch.key)
        # An answer that came without its usage was billed too, for an amount that nobody told us.
        unseen += max(batch.answered + batch.unusable - batch.with_usage, 0)
        ledger.requests.release(batch)
        ledger.batches.update(
            batch.key,
            phase=Phase.INGESTED,
            problem=None,
            reserved_usd=min(unseen * batch.dearest_usd, max(batch.reserved_usd - batch.cost_usd, 0)),
            output_p90=ledger.batches.output_percentile(batch.key, 0.9),
            ended_at=batch.ended_at or time.time(),
            **fields,
        )
        batch = ledger.batches.get(batch.key)
        if batch.with_usage:
            ledger.clear_trouble(Activity.QUEUE)
        record = ledger.study()
        if not record.started_at or record.hold:
            return
        if batch.state == BatchState.CANCELLED and batch.route == Route.BATCH and not batch.cancel_wanted:
            ledger.update_study(hold=Hold.CANCELLED, hold_message=CANCELLED_MESSAGE)
        elif cause := _cause_to_stop(study, batch):
            message = f"{cause} Nothing more is sent. Put the cause right, then use {RETRY}."
            ledger.update_study(hold=Hold.FAILED, hold_message=message)


def _cause_to_stop(study: OpenStudy, batch: Batch) -> str | None:
    if not (batch.rejected or batch.unusable) or (batch.requests == 1 and _too_large_for_any_queue(batch)):
        return None
    reasons = study.ledger.results.gap_reasons(failed_in=batch.key)
    if cut := next((gap for gap in reasons if gap.reason == PROMPT_CUT), None):
        return f"{cut.requests:,} verdicts were discarded. {cut.message}"
    verdicts = study.ledger.requests.count_by_state()[0][State.ANSWERED]
    paid = batch.answered + batch.unusable
    if batch.retry_of:
        rejected = batch.rejected > batch.settled / 2 and batch.settled >= _FEW
        unusable = batch.unusable > max(verdicts, batch.settled / 2)
    else:
        rejected = batch.rejected > batch.settled / 2
        unusable = batch.unusable > ALMOST_ALL * paid and (paid >= _FEW or batch.unusable > verdicts)
    if not (rejected or unusable):
        return None
    cause = f" ({reasons[0].reason}: {reasons[0].message})" if reasons else ""
    if reasons and reasons[0].reason == "refusal":
        # The judge's own words may quote a text, and this message goes into Dagster's history.
        cause = " (refusal: see gaps.csv)"
    return f"Most requests of {batch.batch_id or 'a batch'} failed{cause}."


def _too_large_for_any_queue(batch: Batch) -> bool:
    over_allowance = batch.token_allowance is not None and batch.queued_tokens > batch.token_allowance
    return batch.refusal == Refusal.TOO_LARGE or over_allowance


def record_refusal(study: OpenStudy, batch: Batch) -> None:
    """The provider ran none of the batch. If the same requests can go in another, no attempt is counted."""
    ledger = study.ledger
    message = batch.error_message or "The batch failed, and the provider gave no cause."
    lone_and_large = batch.requests == 1 and _too_large_for_any_queue(batch)
    with ledger.writing():
        if lone_and_large or batch.refusal in (None, Refusal.NO_LOGPROBS):
            outcome = Outcome.NO_LOGPROBS if batch.refusal == Refusal.NO_LOGPROBS else Outcome.REJECTED
            reason = batch.error_code or batch.refusal or "batch_failed"
            failure = Answer(None, outcome, reason=str(reason), message=message)
            record_results(study, batch, [(request, failure) for request in ledger.requests.in_flight(batch)])
        close(study, batch, state=BatchState.FAILED, status=batch.status or "failed", error_message=message)
        if lone_and_large:
            # It says nothing about how large the other batches may be.
            ledger.batches.update(batch.key, refusal=None)
        elif batch.refusal == Refusal.TOO_EARLY:
            ledger.note_trouble(Activity.QUEUE, message, "The batch will be sent again.", needs_person=False)
        elif batch.refusal == Refusal.QUEUE_FULL:
            earlier, theirs = ledger.troubles().get(Activity.QUEUE), siblings_tokens(study)
            # The allowance is the account's, so it is learned from all that was in the queue.
            ledger.batches.update(batch.key, queued_before=batch.queued_before + theirs)
            stuck = bool(earlier and not theirs and time.time() > earlier.since + _QUEUE_PATIENCE_SECONDS)
            advice = (
                "It has been for two days. Check the account's limits and its other batches."
                if stuck
                else "Smaller batches go as room appears."
            )
            ledger.note_trouble(Activity.QUEUE, f"The provider's queue is full ({message}).", advice, stuck)
