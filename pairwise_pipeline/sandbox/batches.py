"""The Batch routes."""

import secrets
import time
from collections.abc import Callable

import msgspec

from pairwise_pipeline.sandbox import files, results
from pairwise_pipeline.sandbox.lifecycle import Batch, load, move, save, switches, view
from pairwise_pipeline.sandbox.parameters import PROMPT_KEY
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.validation import Contents, inspect, problem
from pairwise_pipeline.sandbox.wire import (
    ApiError,
    Json,
    Reply,
    Request,
    json_reply,
    page,
    rate_limit,
    server_error,
    whole_number,
)

# What a create answers under each fault, given the Retry-After time.
REFUSED: dict[str, Callable[[float], Reply]] = {
    "create_refused_500": server_error().reply,
    "create_refused_429": rate_limit().reply,
    "create_refused_drop": lambda _: Reply(broken="drop"),
    "create_file_not_found": ApiError(400, "The input file was not found.", param="file_id").reply,
}
ACCEPTED: dict[str, Callable[[float], Reply]] = {
    "create_accepted_500": server_error().reply,
    "create_accepted_504": server_error(504).reply,
    "create_accepted_drop": lambda _: Reply(broken="drop"),
    "create_accepted_stall": lambda _: Reply(broken="stall"),
}


def advance(store: Store, batch: Batch) -> Batch:
    """Bring a batch up to the present."""
    if batch.ended is None:
        faults = switches(batch, store.faults)
        move(batch, faults)
        if batch.ended is not None and "in_progress" in batch.stamps:
            results.run(store, batch, faults, batch.ended)
        save(store, batch)
        store.free(batch.input_file_id)
    return batch


def create(store: Store, request: Request) -> Reply:
    _check_create(request.body)
    faults, body = store.faults, request.body
    output_lifetime = files.lifetime(
        (body.get("output_expires_after") or {}).get("seconds"), "output_expires_after.seconds"
    )
    fault = store.fires("healthy_creates", *REFUSED, *ACCEPTED)
    if fault in REFUSED:
        return REFUSED[fault](faults.retry_after)

    file_id = body["input_file_id"]
    if files.existing(store, "id = ? AND owner = ? AND purpose = 'batch'", file_id, request.owner):
        contents = inspect(store.path(file_id), body["endpoint"], faults)
    else:
        contents = Contents(errors=[problem("invalid_request", f"Cannot find file {file_id}.", "file_id")])
    batch = Batch(
        id=f"batch_{secrets.token_hex(16)}",
        number=store.add("serial", "batches"),
        owner=request.owner,
        endpoint=body["endpoint"],
        input_file_id=file_id,
        metadata=body.get("metadata"),
        output_lifetime=output_lifetime,
        created=time.time(),
        switches=faults.model_dump(exclude_defaults=True, exclude={"required_key"}),
        model=contents.model,
        total=len(contents.custom_ids),
        tokens=contents.tokens,
        errors=contents.errors or _admission_errors(store, contents),
    )
    if not batch.errors:
        batch.expiring = len(set(faults.expire_ids).intersection(contents.custom_ids))
        if store.fires("expire_batches") or (
            faults.expire_over is not None and batch.total > faults.expire_over
        ):
            batch.expiring = max(1, batch.expiring, round(faults.expire_share * batch.total))
    save(store, batch)
    store.rows(
        "INSERT INTO batch_lines VALUES (?, ?, '[]')", batch.id, msgspec.json.encode(contents.custom_ids)
    )
    return ACCEPTED[fault](faults.retry_after) if fault in ACCEPTED else json_reply(view(batch, faults))


def retrieve(store: Store, request: Request, batch_id: str) -> Reply:
    if store.fires("retrieve_fails"):
        raise server_error()
    batch = _find(store, request, batch_id)
    if store.fires("unknown_status"):
        return json_reply(view(batch, store.faults) | {"status": "paused"})
    shown = view(advance(store, batch), store.faults)
    if batch.ended is not None:
        batch.polls_since_end += 1
        save(store, batch)
    return json_reply(shown)


def listing(store: Store, request: Request) -> Reply:
    faults = store.faults
    limit = whole_number(request.query.get("limit", 20), "limit", 1, 100)
    limit = min(limit, faults.list_page_size or limit)
    if store.fires("list_fails"):
        raise server_error()
    if faults.forget_batches:
        return page([], False)
    order, beyond = ("ASC", ">") if faults.list_oldest_first else ("DESC", "<")
    where = "owner = ?"
    values: list[object] = [request.owner]
    if faults.list_lag:
        where, values = f"{where} AND created <= ?", [*values, time.time() - faults.list_lag]
    if after := request.query.get("after"):
        where, values = f"{where} AND number {beyond} ?", [*values, _find(store, request, after).number]
    found = load(store, where, *values, order=f"{order} LIMIT {limit + 1}")
    return page([view(advance(store, batch), faults) for batch in found[:limit]], len(found) > limit)


def cancel(store: Store, request: Request, batch_id: str) -> Reply:
    batch = advance(store, _find(store, request, batch_id))
    if batch.status in ("completed", "failed", "expired"):
        raise ApiError(409, f"Cannot cancel a batch with status '{batch.status}'.")
    if "cancelling" not in batch.stamps:
        batch.status, batch.stamps["cancelling"] = "cancelling", time.time()
        save(store, batch)
    return json_reply(view(batch, store.faults))


def _find(store: Store, request: Request, batch_id: str) -> Batch:
    found = load(store, "id = ? AND owner = ?", batch_id, request.owner)
    if not found or store.faults.forget_batches:
        raise ApiError(404, f"No batch found with id '{batch_id}'.")
    return found[0]


def _check_create(body: Json) -> None:
    for name in ("input_file_id", "endpoint", "completion_window"):
        if not isinstance(body.get(name), str):
            raise ApiError(400, f"Missing required parameter: '{name}'.", "missing_required_parameter", name)
    for name, allowed in (("endpoint", list(PROMPT_KEY)), ("completion_window", ["24h"])):
        if body[name] not in allowed:
            raise ApiError(400, f"Invalid '{name}': expected one of {allowed}.", "invalid_value", name)
    for name in ("metadata", "output_expires_after"):
        if not isinstance(body.get(name), dict | None):
            raise ApiError(400, f"Invalid type for '{name}': expected an object.", "invalid_type", name)
    metadata = body.get("metadata") or {}
    if not all(isinstance(value, str) for value in metadata.values()):
        raise ApiError(400, "Invalid type for 'metadata': expected strings.", "invalid_type", "metadata")
    if len(metadata) > 16 or any(len(key) > 64 or len(value) > 512 for key, value in metadata.items()):
        message = "Invalid 'metadata': at most 16 pairs, with keys of 64 and values of 512 characters."
        raise ApiError(400, message, "invalid_value", "metadata")


def _admission_errors(store: Store, contents: Contents) -> list[Json]:
    """Why a sound file fails all the same. The queue is per model, across all keys."""
    faults = store.faults
    if store.fires("validation_fails"):
        return [problem("invalid_request", "The batch failed validation (simulated).")]
    if store.fires("queue_full"):
        return [_queue_full("token", contents.model, None)]
    if faults.queued_tokens is None and faults.queued_requests is None:
        return []

    for batch in load(store, "ended IS NULL"):
        if switches(batch, faults).batch_seconds:  # the others stay open until somebody looks
            advance(store, batch)
    recent = load(store, "ended IS NULL OR ended > ?", time.time() - faults.queue_release_seconds)
    queued = [batch for batch in recent if batch.model == contents.model and not batch.errors]
    for unit, limit, held in (
        ("token", faults.queued_tokens, contents.tokens + sum(batch.tokens for batch in queued)),
        ("request", faults.queued_requests, len(contents.custom_ids) + sum(batch.total for batch in queued)),
    ):
        if limit is not None and held > limit:
            return [_queue_full(unit, contents.model, None if faults.hide_queue_limit else limit)]
    return []


def _queue_full(unit: str, model: str | None, limit: int | None) -> Json:
    figure = "" if limit is None else f" Limit: {limit:,} enqueued {unit}s."
    return problem(
        f"{unit}_limit_exceeded",
        f"Enqueued {unit} limit reached for {model} in organization org-sandbox.{figure}"
        " Please try again once some in_progress batches have been completed.",
    )
