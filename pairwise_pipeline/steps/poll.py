"""Asking the provider how its batches are doing. Safe without the study's lock, so a sensor can do it."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING, Any

from pairwise_pipeline.ledger.database import Record, chunks
from pairwise_pipeline.ledger.schema import Phase
from pairwise_pipeline.policy.backoff import attempting, backing_off
from pairwise_pipeline.providers.openai.batches import RemoteBatch
from pairwise_pipeline.providers.openai.faults import ProviderError
from pairwise_pipeline.study.study import Study

if TYPE_CHECKING:
    from pairwise_pipeline.providers.openai.client import Provider

_AT_ONCE = 8


def not_found(what: str) -> str:
    return (
        f"The provider cannot find {what}. Is the key from another project, is the batch over 30 days "
        "old, or has a copy of this study collected it? With the right key, `pairwise run` carries on. "
        "`pairwise retry` gives the batch up and sends its requests again, which may pay for them twice."
    )


def open_fields(remote: RemoteBatch) -> dict[str, Any]:
    """A batch's columns once its id is known. The next poll finds out whether it has ended."""
    known = {"batch_id": remote.id, "status": remote.status, "expires_at": remote.expires_at}
    return {**known, "phase": Phase.OPEN, "unsure_since": None, "problem": None, "polled_at": None}


def poll(study: Study, *, at_once: bool = False, deadline: float = math.inf) -> None:
    """Poll the open batches whose turn has come, or all of them `at_once`, and pass on cancellations."""
    ledger, since = study.ledger, time.time() - (0 if at_once else study.limits.poll_seconds)
    due = [b for b in ledger.batches.all(Phase.OPEN) if b.route == "batch" and (b.polled_at or 0) <= since]
    if not due or (not at_once and backing_off(study, ledger.troubles().get("poll"))):
        return
    due.sort(key=lambda batch: batch.polled_at or 0)
    look = partial(_look, study.provider)
    with attempting(study, "poll"), ThreadPoolExecutor(_AT_ONCE) as pool:
        for group in chunks(due, _AT_ONCE):
            if time.time() > deadline:
                break
            replies = list(pool.map(look, group) if len(group) > 1 else map(look, group))
            with ledger.writing():
                for batch, reply in zip(group, replies, strict=True):
                    news = {"polled_at": time.time(), **_news(study, batch, reply)}
                    ledger.batches.update(batch.key, only_in=Phase.OPEN, **news)
            for reply in replies:
                if isinstance(reply, ProviderError) and reply.kind != "missing":
                    raise reply


def _look(provider: "Provider", batch: Record) -> RemoteBatch | ProviderError:
    try:
        if batch.cancel_wanted and batch.status not in ("cancelling", "cancelled"):
            provider.cancel(batch.batch_id)
        return provider.retrieve(batch.batch_id)
    except ProviderError as error:
        return error


def _news(study: Study, batch: Record, reply: RemoteBatch | ProviderError) -> dict[str, Any]:
    now, lag = time.time(), study.limits.lag
    if isinstance(reply, ProviderError):
        # A batch that has never been polled may just be too new.
        seen_or_old = batch.status != "validating" or now > batch.created_at + lag
        return (
            {"problem": not_found(f"batch {batch.batch_id}")}
            if reply.kind == "missing" and seen_or_old
            else {}
        )
    news: dict[str, Any] = {name: value for name, value in vars(reply).items() if name != "id"}
    news["problem"] = None
    if reply.files_pending:
        news["unsure_since"] = batch.unsure_since or now
        if now <= news["unsure_since"] + lag:
            return news
        if reply.completed:
            return news | {"problem": not_found(f"the results of batch {batch.batch_id}")}
    return news | ({"phase": Phase.ENDED, "unsure_since": None} if reply.ended else {})
