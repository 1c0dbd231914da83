"""Asking the provider how its batches are doing. Safe without the study's lock, so a sensor can do it."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched
from typing import Any

from pairwise_pipeline.ledger.rows import Activity, Batch, Phase, Route
from pairwise_pipeline.policy.approval import RETRY, barred
from pairwise_pipeline.policy.backoff import backing_off, has_passed
from pairwise_pipeline.policy.routes import hurried_route
from pairwise_pipeline.providers.base import BatchState, Client, Fault, ProviderError, RemoteBatch
from pairwise_pipeline.steps.sending.attempts import attempting
from pairwise_pipeline.study.shared_queue import tell_siblings
from pairwise_pipeline.study.study import OpenStudy

_AT_ONCE = 8


def not_found(what: str) -> str:
    return (
        f"The provider cannot find {what}. Is the key from another project, is the batch about a month "
        "old, or has a copy of this study collected it? With the right key, `pairwise run` carries on. "
        f"{RETRY} gives the batch up and sends its requests again, which may pay for them twice."
    )


def unsure_since(batch: Batch) -> float:
    """When the doubt about this batch began. A time in the future is from before the clock was set back."""
    return min(batch.unsure_since or math.inf, time.time())


def open_fields(remote: RemoteBatch) -> dict[str, Any]:
    """A batch's columns once its id is known. The next poll finds out whether it has ended."""
    known = {"batch_id": remote.id, "status": remote.word, "expires_at": remote.expires_at}
    unknown = dict.fromkeys(("unsure_since", "problem", "polled_at"))
    return {**known, **unknown, "phase": Phase.OPEN, "state": BatchState.PENDING}


def poll(study: OpenStudy, *, at_once: bool = False, deadline: float = math.inf) -> None:
    """Poll the open batches whose turn has come, or all of them `at_once`, and pass on cancellations."""
    ledger, pause = study.ledger, 0 if at_once else study.limits.poll_seconds
    if study.deadline and not study.copy:
        _cancel_for_deadline(study)
    due = [
        b for b in ledger.batches.all(Phase.OPEN) if b.route == Route.BATCH and has_passed(pause, b.polled_at)
    ]
    if not due or study.copy or (not at_once and backing_off(study, ledger.troubles().get(Activity.POLL))):
        return
    due.sort(key=lambda batch: batch.polled_at or 0)
    ask = partial(_ask, study.client)
    with attempting(study, Activity.POLL), ThreadPoolExecutor(_AT_ONCE) as pool:
        for group in batched(due, _AT_ONCE, strict=False):
            if time.time() > deadline:
                break
            replies = list(pool.map(ask, group) if len(group) > 1 else map(ask, group))
            with ledger.writing():
                for batch, reply in zip(group, replies, strict=True):
                    news = _news(study, batch, reply)
                    ledger.batches.update(batch.key, only_in=Phase.OPEN, polled_at=time.time(), **news)
            for reply in replies:
                if isinstance(reply, ProviderError) and reply.fault != Fault.MISSING:
                    raise reply
    if Activity.QUEUE in ledger.troubles():
        tell_siblings(study)


def _cancel_for_deadline(study: OpenStudy) -> None:
    """Give up waiting for the open batches, where that loses no answer and the rest can go another way."""
    snapshot = study.snapshot()
    waiting = [b for b in snapshot.unsettled if b.route == Route.BATCH and not b.cancel_wanted]
    harmless = study.sent_dialect.limits.keeps_partial_results
    if waiting and harmless and hurried_route(study, snapshot) and not barred(study, snapshot):
        with study.ledger.writing():
            for batch in waiting:
                study.ledger.batches.update(batch.key, only_in=Phase.OPEN, cancel_wanted=True)


def _ask(client: Client, batch: Batch) -> RemoteBatch | ProviderError:
    try:
        if batch.cancel_wanted and batch.state in (BatchState.PENDING, BatchState.RUNNING):
            client.cancel(str(batch.batch_id), batch.handle)
        return client.retrieve(str(batch.batch_id), batch.handle)
    except ProviderError as error:
        return error


def _news(study: OpenStudy, batch: Batch, reply: RemoteBatch | ProviderError) -> dict[str, Any]:
    lag, since = study.limits.lag, unsure_since(batch)
    if isinstance(reply, ProviderError):
        if reply.fault != Fault.MISSING:
            return {}
        may_be_too_new = batch.state == BatchState.PENDING and not has_passed(lag, batch.created_at)
        if may_be_too_new or not has_passed(study.sent_dialect.limits.missing_seconds, since):
            return {"unsure_since": since}
        return {"unsure_since": since, "problem": not_found(f"batch {batch.batch_id}")}
    news = {name: value for name, value in vars(reply).items() if name in Batch._fields}
    news |= {"status": reply.word, "problem": None, "unsure_since": None}
    if reply.results_pending and not has_passed(lag, since):
        return news | {"unsure_since": since}
    if reply.results_pending and reply.completed:
        return news | {"unsure_since": since, "problem": not_found(f"the results of batch {batch.batch_id}")}
    return news | {"phase": Phase.ENDED if reply.state.ended else Phase.OPEN}
