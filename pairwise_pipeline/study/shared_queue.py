"""Studies in one folder that share an account's queue tell each other what they hold, and when they wait.

A study that the queue has refused goes before its siblings' next batches. They send nothing while it waits,
so everyone who waits gets a turn before anyone gets a second. The notes are hints: each lapses by itself,
and one that is lost costs only a refused batch.
"""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from upath import UPath

from pairwise_pipeline.ledger.rows import UNSETTLED, Activity, Route
from pairwise_pipeline.providers.base import BatchState, Refusal
from pairwise_pipeline.study.study import OpenStudy, digest

_FOLDER = ".pairwise-queues"
# A study that waits tries again within 16 polls. One that has been silent for this long is no longer run.
_SILENT_POLLS, _UPLOAD_SECONDS = 32, 300


def _folder(study: OpenStudy) -> UPath:
    """A limit on queued requests is the whole account's. A limit on tokens is each model's own."""
    dialect = study.dialect
    model = None if dialect.limits.queued_requests else study.settings.judge.model
    return study.folder.parent / _FOLDER / digest(dialect.server, dialect.key_variable, model)[:12]


def tell_siblings(study: OpenStudy) -> None:
    """Call this after a batch was sent, was seen to run, or was collected."""
    batches = [batch for batch in study.ledger.batches.all() if batch.route == Route.BATCH]
    if study.is_sandbox or not batches:
        return
    taken = [batch for batch in batches if not batch.refusal and (batch.batch_id or batch.phase in UNSETTLED)]
    holds = waits = None
    if held := [batch for batch in taken if batch.phase in UNSETTLED] or taken[-1:]:
        until = (held[-1].ended_at or held[-1].created_at) + study.dialect.limits.batch_seconds
        holds = {
            "until": until,
            "tokens": sum(b.queued_tokens for b in held),
            "open": held[0].phase in UNSETTLED,
        }
    # Until a batch is seen to run, it may yet be refused.
    admitted = max((batch.key for batch in taken if batch.state not in (None, BatchState.PENDING)), default=0)
    refused = any(batch.key > admitted and batch.refusal == Refusal.QUEUE_FULL for batch in batches)
    trouble = study.ledger.troubles().get(Activity.QUEUE)
    if refused and trouble and not (trouble.needs_person or study.ledger.study().hold):
        waits = {"until": trouble.last_at + _SILENT_POLLS * study.limits.poll_seconds + _UPLOAD_SECONDS}
    with suppress(OSError):
        (folder := _folder(study)).parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(exist_ok=True)
        for kind, note in {"holds": holds, "waits": waits}.items():
            if note:
                (folder / f"{study.name}.{kind}").write_text(json.dumps(note | {"since": time.time()}))
            else:
                (folder / f"{study.name}.{kind}").unlink(missing_ok=True)


def _notes(study: OpenStudy, kind: str) -> Iterator[tuple[str, dict[str, Any]]]:
    with suppress(OSError):
        for file in [] if study.is_sandbox else _folder(study).glob(f"*.{kind}"):
            with suppress(OSError, ValueError):
                note = json.loads(file.read_bytes())
                # One from the future was written before the clock was set back.
                if note["since"] - _UPLOAD_SECONDS <= time.time() < note["until"]:
                    yield file.stem, note


def siblings_ahead(study: OpenStudy) -> list[str]:
    """The studies whose turn it is, unless this one waits too or has yet to try its first batch."""
    waiting = sorted(name for name, _ in _notes(study, "waits"))
    return waiting if waiting and study.name not in waiting and study.snapshot().has_sent else []


def siblings_tokens(study: OpenStudy) -> int:
    """What they hold of the queue. A batch that has just ended may not have been released yet."""
    notes = [note for name, note in _notes(study, "holds") if name != study.name]
    return int(max([sum(note["tokens"] for note in notes if note["open"]), *(n["tokens"] for n in notes)]))
