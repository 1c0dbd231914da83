"""Finishing what a crash or a lost reply left open, and clearing up at the provider."""

import time

from pairwise_pipeline.ledger.rows import Activity, Batch, Hold, Phase, Route
from pairwise_pipeline.policy.approval import RETRY
from pairwise_pipeline.policy.capacity import is_watched
from pairwise_pipeline.providers.base import Absent, RemoteBatch, Undecided
from pairwise_pipeline.steps.sending.attempts import attempting
from pairwise_pipeline.steps.sending.live import close_group
from pairwise_pipeline.steps.sending.poll import open_fields, unsure_since
from pairwise_pipeline.study.progress_mark import bought_elsewhere, ledger_is_behind
from pairwise_pipeline.study.study import OpenStudy


def abandon(study: OpenStudy, batch: Batch, uploaded: bool = True) -> None:
    with study.ledger.writing():
        study.ledger.requests.release(batch)
        study.ledger.batches.update(batch.key, phase=Phase.ABANDONED, problem=None, cleaned=not uploaded)


def release_dead_claims(study: OpenStudy) -> None:
    """The caller holds the study's lock, so whoever began these batches is gone."""
    for batch in study.ledger.batches.all(Phase.CLAIMED, Phase.OPEN):
        if batch.phase == Phase.CLAIMED:
            abandon(study, batch)
        elif batch.route != Route.BATCH:
            close_group(study, batch, min(batch.requests - batch.settled, batch.calls_at_once))


def recover(study: OpenStudy) -> None:
    release_dead_claims(study)
    batches, began = study.ledger.batches, time.time()
    creating = batches.all(Phase.CREATING)
    unsure = [*creating, *(batch for batch in batches.all(Phase.ABANDONED) if is_watched(study, batch))]
    if not unsure:
        return
    with study.ledger.writing():
        for batch in unsure:
            # The wait for the list starts now: nobody knows when a dead process made its call.
            batches.update(batch.key, polled_at=began, unsure_since=min(unsure_since(batch), began))
    with attempting(study, Activity.SEARCH, vital=bool(creating)):
        for batch in unsure:
            found = study.client.find(batch.intent)
            if isinstance(found, RemoteBatch):
                _adopt(study, batch, found)
            else:
                batches.update(batch.key, handle=found.handle or batch.handle)
                if batch.phase == Phase.CREATING and began > unsure_since(batch) + study.limits.lag:
                    _conclude_search(study, batch, found)


def _conclude_search(study: OpenStudy, batch: Batch, found: Absent | Undecided) -> None:
    """The provider has had time to list the batch."""
    if isinstance(found, Absent):
        abandon(study, batch)
        return
    problem = (
        f"{found.message} Once that is put right, `pairwise run` carries on. {RETRY} gives the batch up and "
        "sends its requests again, which may pay for them twice."
    )
    study.ledger.batches.update(batch.key, problem=problem if found.needs_person else None)


def _adopt(study: OpenStudy, batch: Batch, remote: RemoteBatch) -> None:
    ledger = study.ledger
    study.say(f"Found {remote.id}, whose creation had gone unconfirmed.")
    with ledger.writing():
        if batch.phase == Phase.ABANDONED:
            # If its requests have all been sent again, cancelling is what can still be saved.
            needless = not ledger.requests.reclaim(batch) and study.sent_dialect.limits.keeps_partial_results
            unwanted = needless or ledger.study().hold == Hold.CANCELLED
            ledger.batches.update(batch.key, cancel_wanted=unwanted, cleaned=False)
        ledger.batches.update(batch.key, **open_fields(remote))
        ledger.clear_trouble(Activity.SEND)


def clean(study: OpenStudy) -> None:
    """Delete the provider's copies, which hold the samples' text, once nothing more is needed from them."""
    done = [batch for batch in study.ledger.batches.all(Phase.INGESTED, Phase.ABANDONED) if not batch.cleaned]
    # A newer ledger that is put back may still need the provider's copies.
    if not done or ledger_is_behind(study) or bought_elsewhere(study, ask_provider=False):
        return
    with attempting(study, Activity.CLEAN, vital=False):
        # An upload whose reply was lost must be searched for, which not every server allows. Those come last.
        for batch in sorted(done, key=lambda batch: batch.handle is None):
            if not (batch.batch_id and study.settings.judge.keep_provider_files):
                study.client.discard(batch.intent, batch.batch_id, batch.results or {})
            study.ledger.batches.update(batch.key, cleaned=True)
