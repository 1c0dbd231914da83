"""Finishing what a crash or a lost reply left open, and clearing up at the provider."""

import time
from typing import Any

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.tables import Phase
from pairwise_pipeline.steps.poll import not_found, open_fields
from pairwise_pipeline.steps.settle import close
from pairwise_pipeline.steps.study import Study
from pairwise_pipeline.steps.trouble import attempting

# A batch that was given up for never made is still looked for, as long as it could be running.
_WATCH_SECONDS = 26 * 3600


def upload_name(batch: Record) -> str:
    return f"pairwise-{batch.token}.jsonl"


def abandon(study: Study, batch: Record, uploaded: bool = True) -> None:
    with study.ledger.writing():
        study.ledger.requests.release(batch)
        study.ledger.batches.update(
            batch.key, phase=Phase.ABANDONED, reserved_usd=0, problem=None, cleaned=not uploaded
        )


def recover(study: Study) -> None:
    """The caller holds the study's lock, so whoever began these batches is gone."""
    for batch in study.ledger.batches.all(Phase.CLAIMED, Phase.OPEN):
        if batch.phase == Phase.CLAIMED:
            abandon(study, batch)
        elif batch.route == "live":
            unseen = min(batch.requests - batch.settled, study.limits.concurrency)
            close(study, batch, unseen, status="interrupted")
    began = time.time()
    unsure = [
        batch
        for batch in study.ledger.batches.all(Phase.CREATING, Phase.ABANDONED)
        if batch.phase == Phase.CREATING or began < (batch.unsure_since or 0) + _WATCH_SECONDS
    ]
    if unsure:
        with attempting(study, "search"):
            _search(study, unsure, began)


def _search(study: Study, unsure: list[Record], began: float) -> None:
    ledger = study.ledger
    found = study.provider.find({batch.token for batch in unsure})
    for batch in unsure:
        if remote := found.get(batch.token):
            study.say(f"Found {remote.id}, whose creation had gone unconfirmed.")
            with ledger.writing():
                # If its requests have all been sent again, cancelling is what can still be saved.
                needless = batch.phase == Phase.ABANDONED and not ledger.requests.reclaim(batch)
                fields: dict[str, Any] = open_fields(remote) | {
                    "cancel_wanted": batch.cancel_wanted or needless
                }
                ledger.batches.update(batch.key, cleaned=False, **fields)
                ledger.clear_trouble("send")
        elif batch.phase == Phase.CREATING:
            ledger.batches.update(batch.key, polled_at=time.time())
            if began <= batch.unsure_since + study.limits.lag:
                continue
            # A list proves nothing if this key cannot see the upload either.
            if study.provider.has_file(batch.input_file_id):
                abandon(study, batch)
            else:
                ledger.batches.update(batch.key, problem=not_found(f"the upload {batch.input_file_id}"))


def clean(study: Study) -> None:
    """Delete the provider's copies, which hold the samples' text, once nothing more is needed from them."""
    done = [batch for batch in study.ledger.batches.all(Phase.INGESTED, Phase.ABANDONED) if not batch.cleaned]
    if not done:
        return
    with attempting(study, "clean", vital=False):
        # An upload whose reply was lost can be found only by its name.
        uploads = [] if all(batch.input_file_id for batch in done) else study.provider.uploads()
        for batch in done:
            if not (batch.batch_id and study.settings.judge.keep_provider_files):
                named = [file_id for name, file_id in uploads if name == upload_name(batch)]
                for file_id in {batch.input_file_id, batch.output_file_id, batch.error_file_id, *named} - {
                    None
                }:
                    study.provider.delete(file_id)
            study.ledger.batches.update(batch.key, cleaned=True)
