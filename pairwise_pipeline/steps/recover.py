"""Finishing what a crash or a lost reply left open, and clearing up at the provider."""

import time

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.schema import Phase
from pairwise_pipeline.policy.backoff import attempting
from pairwise_pipeline.policy.forecast import batch_load, forecast
from pairwise_pipeline.policy.next_action import is_watched
from pairwise_pipeline.providers.openai.batches import RemoteBatch
from pairwise_pipeline.steps.live import close_group
from pairwise_pipeline.steps.poll import not_found, open_fields
from pairwise_pipeline.study.study import Study


def upload_name(batch: Record) -> str:
    return f"pairwise-{batch.token}.jsonl"


def abandon(study: Study, batch: Record, uploaded: bool = True) -> None:
    with study.ledger.writing():
        study.ledger.requests.release(batch)
        study.ledger.batches.update(
            batch.key, phase=Phase.ABANDONED, reserved_usd=0, problem=None, cleaned=not uploaded
        )


def release_dead_claims(study: Study) -> None:
    """The caller holds the study's lock, so whoever began these batches is gone."""
    for batch in study.ledger.batches.all(Phase.CLAIMED, Phase.OPEN):
        if batch.phase == Phase.CLAIMED:
            abandon(study, batch)
        elif batch.route == "live":
            close_group(study, batch, min(batch.requests - batch.settled, study.limits.concurrency))


def recover(study: Study) -> None:
    release_dead_claims(study)
    batches, began = study.ledger.batches, time.time()
    creating = batches.all(Phase.CREATING)
    unsure = [*creating, *filter(is_watched, batches.all(Phase.ABANDONED))]
    if not unsure:
        return
    with study.ledger.writing():
        for batch in unsure:
            # The wait for the list starts now: nobody knows when a dead process made its call.
            batches.update(batch.key, polled_at=began, unsure_since=batch.unsure_since or began)
    with attempting(study, "search", vital=bool(creating)):
        found = study.provider.find({batch.token for batch in unsure})
        for batch in unsure:
            if remote := found.get(batch.token):
                _adopt(study, batch, remote)
            elif batch.phase == Phase.CREATING and began > (batch.unsure_since or began) + study.limits.lag:
                # A list proves nothing if this key cannot see the upload either.
                if study.provider.has_file(batch.input_file_id):
                    abandon(study, batch)
                else:
                    batches.update(batch.key, problem=not_found(f"the upload {batch.input_file_id}"))


def _adopt(study: Study, batch: Record, remote: RemoteBatch) -> None:
    ledger = study.ledger
    study.say(f"Found {remote.id}, whose creation had gone unconfirmed.")
    with ledger.writing():
        if batch.phase == Phase.ABANDONED:
            # If its requests have all been sent again, cancelling is what can still be saved.
            unwanted = not ledger.requests.reclaim(batch) or ledger.study().hold == "cancelled"
            reserved = forecast(study, study.snapshot()).cost(batch_load(batch), high=True)
            ledger.batches.update(batch.key, cancel_wanted=unwanted, reserved_usd=reserved, cleaned=False)
        ledger.batches.update(batch.key, **open_fields(remote))
        ledger.clear_trouble("send")


def clean(study: Study) -> None:
    """Delete the provider's copies, which hold the samples' text, once nothing more is needed from them."""
    done = [batch for batch in study.ledger.batches.all(Phase.INGESTED, Phase.ABANDONED) if not batch.cleaned]
    if not done:
        return
    with attempting(study, "clean", vital=False):
        # Those that need the list of files come last, so that a server without one holds up no other.
        for batch in sorted(done, key=lambda batch: not batch.input_file_id):
            if not (batch.batch_id and study.settings.judge.keep_provider_files):
                # An upload whose reply was lost can be found only by its name.
                upload = batch.input_file_id or study.provider.find_upload(upload_name(batch))
                for file_id in filter(None, (upload, batch.output_file_id, batch.error_file_id)):
                    study.provider.delete(file_id)
            study.ledger.batches.update(batch.key, cleaned=True)
