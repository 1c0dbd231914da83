"""A batch's course. Its status follows from the clock; its requests are run when it is first seen ended."""

import time

import msgspec

from pairwise_pipeline.sandbox.bodies import simulated
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import Json

PACE = ("batch_seconds", "finalizing_seconds", "cancel_seconds")
VALIDATED, FINALIZING = 0.1, 0.9  # as shares of `batch_seconds`


class Batch(msgspec.Struct):
    id: str
    number: int
    owner: str
    endpoint: str
    input_file_id: str
    metadata: dict[str, str] | None
    output_lifetime: int
    created: float
    switches: Json  # those in force at creation, so that any process ends the batch alike
    model: str | None
    total: int
    tokens: int
    errors: list[Json]
    expiring: int = 0  # requests that will be left unanswered
    status: str = "validating"
    stamps: dict[str, float] = {}  # when each status began
    ended: float | None = None
    completed: int = 0
    failed: int = 0
    output_file_id: str | None = None
    error_file_id: str | None = None
    usage: Json | None = None
    polls_since_end: int = 0


def load(store: Store, where: str, *values: object, order: str = "") -> list[Batch]:
    rows = store.rows(f"SELECT record FROM batches WHERE {where} ORDER BY number {order}", *values)
    return [msgspec.json.decode(record, type=Batch) for (record,) in rows]


def save(store: Store, batch: Batch) -> None:
    store.rows(
        "INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(batch.number, batch.id, batch.owner, batch.input_file_id, batch.created, batch.ended),
        msgspec.json.encode(batch),
    )


def switches(batch: Batch, current: Faults) -> Faults:
    """The switches of the batch's creation, but for durations that have been set on this sandbox."""
    pace = {name: getattr(current, name) for name in PACE if name in current.model_fields_set}
    return Faults.model_validate(batch.switches | pace)


def move(batch: Batch, faults: Faults) -> None:
    """Set the status and the count of answers that the clock calls for, and `ended` if that is the end."""
    seconds = faults.batch_seconds
    started, worked, due = (batch.created + seconds * share for share in (VALIDATED, FINALIZING, 1))
    if batch.errors:
        course = {"failed": started}
    elif batch.expiring:
        course = {"in_progress": started, "expired": due}
    else:
        course = {"in_progress": started, "finalizing": worked, "completed": due + faults.finalizing_seconds}
    if (asked := batch.stamps.get("cancelling")) is not None:
        course = batch.stamps | {"cancelled": asked + faults.cancel_seconds}

    now = max(time.time(), batch.created, *batch.stamps.values())
    for status, at in course.items():
        if at <= now:
            batch.status = status
            batch.stamps.setdefault(status, at)
    if batch.status == next(reversed(course)):
        now = batch.ended = course[batch.status]
    if "in_progress" in batch.stamps:
        progress = 1 if now >= worked else max(0, now - started) / (worked - started or 1)
        batch.completed = max(batch.completed, int(progress * (batch.total - batch.expiring)))


def view(batch: Batch, faults: Faults) -> Json:
    """The Batch object as the API shows it."""
    statuses = ("in_progress", "finalizing", "completed", "failed", "expired", "cancelling", "cancelled")
    shows_files = batch.ended is not None and batch.polls_since_end >= faults.late_file_polls
    no_errors = "" if faults.empty_error_file_id else None
    return {
        "id": batch.id,
        "object": "batch",
        "endpoint": batch.endpoint,
        "model": batch.model and simulated(batch.model),
        "errors": {"object": "list", "data": batch.errors} if batch.status == "failed" else None,
        "input_file_id": batch.input_file_id,
        "completion_window": "24h",
        "status": batch.status,
        "output_file_id": batch.output_file_id if shows_files else None,
        "error_file_id": (batch.error_file_id or no_errors) if shows_files else None,
        "created_at": int(batch.created),
        "expires_at": int(batch.created) + 86_400,
        **{f"{name}_at": int(batch.stamps[name]) if name in batch.stamps else None for name in statuses},
        "request_counts": {
            "total": batch.total if "in_progress" in batch.stamps else 0,
            "completed": batch.completed,
            "failed": 0 if faults.wrong_counts else batch.failed,
        },
        "usage": batch.usage,
        "metadata": batch.metadata,
    }
