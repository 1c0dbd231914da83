"""What follows from each result, on either route."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from operator import attrgetter, itemgetter
from typing import Any

from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.schema import TOKENS, Phase, State
from pairwise_pipeline.providers.openai.answers import EXPIRED, Answer
from pairwise_pipeline.providers.openai.batches import refusal_of, stated_limit
from pairwise_pipeline.study.study import Study

CANCELLED_MESSAGE = "Cancelled. What was answered is kept; `pairwise retry` resumes the study."
# An unusable answer is paid for, so a request gets only this many.
_UNUSABLE_ANSWERS = 2
# A retry this small that fails says nothing about the other requests.
_FEW = 10
# Tokens can be released a day late. A queue that stays full for longer has some other cause.
_QUEUE_PATIENCE_SECONDS = 48 * 3600
_KEPT = attrgetter("model", "content", "thoughts", "probability", *TOKENS)


def settle(
    study: Study,
    batch: Record,
    results: Sequence[tuple[Record, Answer]],
    surplus: Sequence[tuple[int, Answer]] = (),
) -> None:
    """Record results for requests that the batch holds, and `surplus` paid answers for others."""
    verdicts: dict[int, list[int]] = {1: [], 2: []}
    failures = defaultdict[tuple[Any, ...], list[int]](list)
    paid, totals = [*surplus], Counter[str](settled=len(results))
    metered = metered_size = 0
    for (key, _, size, tries, unusable), answer in results:
        if answer.status_code == 200:
            paid.append((key, answer))
            if answer.input_tokens:
                metered, metered_size = metered + 1, metered_size + size
        if answer.verdict:
            verdicts[answer.verdict].append(key)
            continue
        failure = answer.failure
        gives_up = failure == "permanent" or (failure == "unusable" and unusable + 1 >= _UNUSABLE_ANSWERS)
        gives_up |= failure != "cancelled" and tries + 1 >= study.limits.max_attempts
        failures[State.GAP if gives_up else State.RETRY, failure, answer.reason, answer.message].append(key)

    prices = Prices(batch.model, batch.own_prices, batch.route, batch.created_at)
    costs = prices.costs(
        [(a.input_tokens, a.cached_tokens, a.cache_write_tokens, a.output_tokens) for _, a in paid]
    )
    number = batch.key
    rows = [(number, key, *_KEPT(answer), cost) for (key, answer), cost in zip(paid, costs, strict=True)]
    totals.update(answered=sum(map(len, verdicts.values())), metered=metered, metered_size=metered_size)
    totals.update({name: sum(map(itemgetter(at), rows)) for at, name in enumerate(TOKENS, 6)})
    for (_, failure, reason, _), keys in failures.items():
        kinds = {
            "expired": reason == EXPIRED,
            "unusable": failure == "unusable",
            "rejected": failure == "permanent",
        }
        totals.update({name: len(keys) for name, holds in kinds.items() if holds})

    ledger = study.ledger
    with ledger.writing():
        ledger.batches.add_answers(number, rows, {**totals, "cost_usd": sum(costs)})
        for verdict, keys in verdicts.items():
            ledger.requests.answer(keys, verdict)
        for outcome, keys in failures.items():
            ledger.requests.fail(keys, number, *outcome)
        # A server that simulates says so in the model's name.
        if not batch.simulated and paid and (paid[0][1].model or "").endswith("-simulated"):
            ledger.batches.update(number, simulated=True)


def close(study: Study, batch: Record, unseen: int = 0, **fields: Any) -> None:
    """End the batch, and put back what it did not settle. `unseen` answers may have been billed."""
    ledger = study.ledger
    with ledger.writing():
        totals = ledger.batches.get(batch.key)
        # An answer that came without its usage was billed too, for an amount that nobody told us.
        unseen += max(totals.answered + totals.unusable - totals.metered, 0)
        ledger.requests.release(batch)
        ledger.batches.update(
            batch.key,
            phase=Phase.INGESTED,
            problem=None,
            reserved_usd=batch.reserved_usd * unseen / batch.requests,
            output_p90=ledger.batches.output_percentile(batch.key, 0.9),
            ended_at=batch.ended_at or time.time(),
            **fields,
        )
        batch = ledger.batches.get(batch.key)
        if batch.metered:
            ledger.clear_trouble("queue")
        record = ledger.study()
        if record.started_at and not record.hold and (hold := _hold_for(study, batch)):
            ledger.update_study(hold=hold[0], hold_message=hold[1])


def _hold_for(study: Study, batch: Record) -> tuple[str, str] | None:
    if batch.status == "cancelled" and batch.batch_id and batch.route == "batch" and not batch.cancel_wanted:
        return "cancelled", CANCELLED_MESSAGE
    if batch.requests == 1 and _too_large(batch, batch.error_code, batch.error_message):
        return None
    rejected = batch.rejected > batch.settled / 2 and not (batch.retry_of and batch.settled < _FEW)
    unusable = batch.retry_of and batch.unusable > study.ledger.requests.count_by_state()[State.ANSWERED]
    if not (rejected or (unusable and batch.unusable > batch.settled / 2)):
        return None
    reasons = study.ledger.results.gap_reasons(failed_in=batch.key)
    cause = f" ({reasons[0][0]}: {reasons[0][2]})" if reasons else ""
    return "failed", (
        f"Most requests of {batch.batch_id or 'a batch'} failed{cause}, so nothing more is sent. "
        "Put the cause right, then use `pairwise retry`."
    )


def _too_large(batch: Record, code: str | None, message: str | None) -> bool:
    """Whether the batch would be refused for its size even with an empty queue."""
    refusal, limit = refusal_of(code), stated_limit(message)
    return refusal == "too_large" or bool(refusal and limit and batch.queued_tokens > limit)


def refuse(study: Study, batch: Record, code: str, message: str) -> None:
    """The provider ran none of the batch. If smaller ones can succeed, no attempt is counted."""
    ledger = study.ledger
    refusal = None if batch.requests == 1 and _too_large(batch, code, message) else refusal_of(code)
    with ledger.writing():
        if not refusal:
            failure = Answer(None, 400, reason=code, message=message)
            settle(study, batch, [(request, failure) for request in ledger.requests.in_flight(batch)])
        close(study, batch, status="failed", refusal=refusal, error_code=code, error_message=message)
        if refusal == "queue_full":
            earlier = ledger.troubles().get("queue")
            stuck = bool(earlier and time.time() > earlier.since + _QUEUE_PATIENCE_SECONDS)
            advice = (
                "has been full for two days. Check the account's limits and its other batches"
                if stuck
                else "is full, so smaller batches go as room appears"
            )
            ledger.note_trouble("queue", f"The provider's queue {advice}. ({message})", needs_person=stuck)
