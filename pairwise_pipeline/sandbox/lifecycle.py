"""A batch's course. Its status follows from the clock; its requests are run when it is first seen ended."""

import time

import msgspec

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import Json, Provider

PACE = ("batch_seconds", "finalizing_seconds", "cancel_seconds")
VALIDATED, FINALIZING = 0.1, 0.9  # as shares of `batch_seconds`


class Batch(msgspec.Struct):
    """A batch of any provider. Its statuses are OpenAI's, and the other fronts translate them."""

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
    failed: int = 0  # including the next two
    expired: int = 0
    cancelled: int = 0
    output_file_id: str | None = None
    error_file_id: str | None = None
    usage: Json | None = None
    polls_since_end: int = 0
    provider: Provider = "openai"
    colleague: bool = False  # made by somebody else who has the same key
    deleted: bool = False

    def shows_results(self, faults: Faults) -> bool:
        return self.ended is not None and self.polls_since_end >= faults.late_file_polls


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
