"""What happens to a batch at any provider. The fronts read the requests and word the replies.

A batch's status follows from the clock, and its requests are run when it is first seen to have ended.
"""

import time
from collections.abc import Callable

import msgspec

from pairwise_pipeline.sandbox import files, results
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store, StoredBatch
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Break, Json, Reply, rate_limit, server_error

Routes = dict[str, Callable[..., Json | Reply]]

# How a create fails under each fault: with an error, or with a broken connection.
REFUSED: dict[str, Callable[[], ApiError] | Break] = {
    "create_refused_500": server_error,
    "create_refused_429": rate_limit,
    "create_refused_drop": "drop",
    "create_file_not_found": lambda: ApiError(400, "The input file was not found.", param="file_id"),
}
ACCEPTED: dict[str, Callable[[], ApiError] | Break] = {
    "create_accepted_500": server_error,
    "create_accepted_504": lambda: server_error(504),
    "create_accepted_drop": "drop",
    "create_accepted_stall": "stall",
}
CREATE_FAULTS = ("healthy_creates", *REFUSED, *ACCEPTED)
QUEUE_FULL = ("token_limit_exceeded", "request_limit_exceeded")

PACE = ("batch_seconds", "finalizing_seconds", "cancel_seconds")
VALIDATED, FINALIZING = 0.1, 0.9  # as shares of `batch_seconds`


def problem(code: str, message: str, param: str | None = None) -> Json:
    return {"code": code, "message": message, "param": param, "line": None}


def fail(fault: str) -> Reply:
    failure = (REFUSED | ACCEPTED)[fault]
    if isinstance(failure, str):
        return Reply(broken=failure)
    raise failure()


def admit(store: Store, request: ApiCall, batch: StoredBatch, total: int) -> None:
    """Fill in a new batch's owner, number and switches, and any reason why it cannot run. Saves no batch."""
    store.require_credit()
    batch.owner, batch.provider, batch.total = request.owner, request.provider, total
    batch.number, batch.created = store.add("serial", "batches"), time.time()
    batch.switches = store.faults.model_dump(exclude_defaults=True, exclude={"required_key"})
    if not batch.errors and not batch.colleague:
        batch.errors = _admission_errors(store, batch)


def start(store: Store, batch: StoredBatch, custom_ids: list[str]) -> None:
    """Put a new batch on record, and decide how many of its requests will expire."""
    faults = store.faults
    if not batch.errors and not batch.colleague:
        batch.expiring = len(results.named_to_expire(batch, custom_ids, faults))
        too_large = faults.expire_over is not None and batch.total > faults.expire_over
        if store.fires("expire_batches") or too_large:
            batch.expiring = max(1, batch.expiring, round(faults.expire_share * batch.total))
    store.save(batch)
    store.rows("INSERT INTO batch_lines VALUES (?, ?, '[]')", batch.id, msgspec.json.encode(custom_ids))


def advance(store: Store, batch: StoredBatch, **durations: float) -> StoredBatch:
    """Bring a batch up to the present. `durations` replace the switches of those names."""
    if batch.ended is None:
        faults = switches(batch, store.faults).model_copy(update=durations)
        move(batch, faults)
        if batch.ended is not None:
            results.finish(store, batch, faults, batch.ended)
        store.save(batch)
        store.free(batch.input_file_id)
    return batch


def find(store: Store, request: ApiCall, batch_id: str) -> StoredBatch:
    found = store.load("id = ? AND owner = ?", batch_id, request.owner)
    if not found or store.faults.forget_batches:
        raise ApiError(404, f"No batch found with id '{batch_id}'.")
    return found[0]


def poll(store: Store, request: ApiCall, batch_id: str) -> tuple[StoredBatch, bool]:
    """The batch as this retrieve sees it, and whether to show it with an undocumented status."""
    store.fail_if("retrieve_fails")
    batch = find(store, request, batch_id)
    if store.fires("unknown_status"):
        return batch, True
    if advance(store, batch).ended is not None:
        store.save(msgspec.structs.replace(batch, polls_since_end=batch.polls_since_end + 1))
    return batch, False


def listed(
    store: Store, request: ApiCall, size: int, after: int | None, oldest_first: bool
) -> tuple[list[StoredBatch], bool]:
    """The page of the caller's batches that follows the one numbered `after`, and whether more follow."""
    faults = store.faults
    size = min(size, faults.list_page_size or size)
    store.fail_if("list_fails")
    if faults.forget_batches:
        return [], False
    order, beyond = ("ASC", ">") if oldest_first else ("DESC", "<")
    where = "owner = ?"
    values: list[object] = [request.owner]
    if faults.list_lag:
        where, values = f"{where} AND created <= ?", [*values, time.time() - faults.list_lag]
    if after is not None:
        where, values = f"{where} AND number {beyond} ?", [*values, after]
    found = store.load(where, *values, order=f"{order} LIMIT {size + 1}")
    return [advance(store, batch) for batch in found[:size]], len(found) > size


def cancel(store: Store, batch: StoredBatch) -> None:
    if "cancelling" not in batch.stamps:
        batch.status, batch.stamps["cancelling"] = "cancelling", time.time()
        store.save(batch)


def delete(store: Store, batch: StoredBatch) -> None:
    """Remove the results, and hide the batch from its owner. `Sandbox.batches` still lists it."""
    store.fail_if("delete_fails")
    if batch.output_file_id:
        files.remove(store, batch.output_file_id)
    batch.owner, batch.deleted = "", True
    store.save(batch)


def queued(store: Store, batch: StoredBatch) -> list[StoredBatch]:
    """The batches that hold room in the queues of this batch's provider, across all keys."""
    faults = store.faults
    for other in store.load("ended IS NULL"):
        if switches(other, faults).batch_seconds:  # one that takes no time stays open until it is polled
            advance(store, other)
    recent = store.load("ended IS NULL OR ended > ?", time.time() - faults.queue_release_seconds)
    return [
        other
        for other in recent
        if other.provider == batch.provider and not (other.errors or other.colleague)
    ]


def _admission_errors(store: Store, batch: StoredBatch) -> list[Json]:
    """Why a well-formed batch is turned down: a simulated validation failure, or a full queue."""
    faults = store.faults
    if store.fires("validation_fails"):
        return [problem("invalid_request", "The batch failed validation (simulated).")]
    if store.fires("queue_full"):
        return [_queue_full("token", batch.model, None)]
    if faults.queued_tokens is None and faults.queued_requests is None:
        return []

    # Anthropic has one queue for all models, and the others have one for each.
    queue = [
        other for other in queued(store, batch) if other.model == batch.model or batch.provider == "anthropic"
    ]
    for unit, limit, held in (
        ("token", faults.queued_tokens, batch.tokens + sum(other.tokens for other in queue)),
        ("request", faults.queued_requests, batch.total + sum(other.total for other in queue)),
    ):
        if limit is not None and held > limit:
            return [_queue_full(unit, batch.model, None if faults.hide_queue_limit else limit)]
    return []


def _queue_full(unit: str, model: str | None, limit: int | None) -> Json:
    figure = "" if limit is None else f" Limit: {limit:,} enqueued {unit}s."
    return problem(
        f"{unit}_limit_exceeded",
        f"Enqueued {unit} limit reached for {model} in organization org-sandbox.{figure}"
        " Please try again once some in_progress batches have been completed.",
    )


def switches(batch: StoredBatch, current: Faults) -> Faults:
    """The switches in force when the batch was created, with any durations that are set now."""
    pace = {name: getattr(current, name) for name in PACE if name in current.model_fields_set}
    return Faults.model_validate(batch.switches | pace)


def move(batch: StoredBatch, faults: Faults) -> None:
    """Set the status and the count of answers from the time that has passed, and `ended` if it is over."""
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
