"""Anthropic's routes. A batch's requests arrive in the body of the create call, and it has no metadata."""

import re
import secrets
import time

import msgspec

from pairwise_pipeline.sandbox import batches, files
from pairwise_pipeline.sandbox.answers import request_key
from pairwise_pipeline.sandbox.anthropic import models
from pairwise_pipeline.sandbox.exchange import count_tokens, prompt_text
from pairwise_pipeline.sandbox.faults import Faults, limit
from pairwise_pipeline.sandbox.files import DAY
from pairwise_pipeline.sandbox.store import Store, StoredBatch
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, page, rfc3339

CALLS = "POST /v1/messages"
MOST_BYTES, MOST_REQUESTS, RESULTS_LAST = 256_000_000, 100_000, 29 * DAY
CUSTOM_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
CREATE_FAULTS = [name for name in batches.CREATE_FAULTS if name != "create_file_not_found"]


class BatchItem(msgspec.Struct, forbid_unknown_fields=True):
    custom_id: str
    params: Json


class Create(msgspec.Struct, forbid_unknown_fields=True):
    requests: list[BatchItem]


def api_key(request: ApiCall) -> str:
    if "anthropic-version" not in request.headers:
        raise ApiError(400, "anthropic-version: header is required")
    return request.headers.get("x-api-key") or request.bearer


def workspace(request: ApiCall, faults: Faults) -> str | None:
    """The workspace that the call names, or None if the switch `workspaces` is empty."""
    named = request.headers.get("anthropic-workspace-id")
    if named is None and faults.workspaces:
        raise ApiError(400, "anthropic-workspace-id is required for a key that reaches several workspaces.")
    if named is not None and not named.strip():
        raise ApiError(400, "anthropic-workspace-id must be a valid workspace id.")
    if faults.workspaces and named not in faults.workspaces:
        raise ApiError(404, f"No workspace found with id '{named}'.")
    return named if faults.workspaces else None


def view(batch: StoredBatch, request: ApiCall, faults: Faults) -> Json:
    counts = {"processing": batch.total, "succeeded": 0, "errored": 0, "canceled": 0, "expired": 0}
    status, asked = "in_progress", batch.stamps.get("cancelling")
    if batch.ended is not None:
        unfinished = batch.cancelled + batch.expired
        errored = 0 if faults.wrong_counts else batch.failed - unfinished
        counts = {
            "processing": 0,
            "succeeded": batch.total - errored - unfinished,
            "errored": errored,
            "canceled": batch.cancelled,
            "expired": batch.expired,
        }
        status = "ended"
    elif asked is not None:
        status = "canceling"
    archived = batch.ended is not None and time.time() >= int(batch.created) + RESULTS_LAST
    results_url = f"{request.origin}/v1/messages/batches/{batch.id}/results"
    return {
        "id": batch.id,
        "type": "message_batch",
        "processing_status": status,
        "request_counts": counts,
        "results_url": results_url if batch.shows_results(faults) and not archived else None,
        "created_at": rfc3339(batch.created),
        "expires_at": rfc3339(batch.created + DAY),
        "ended_at": None if batch.ended is None else rfc3339(batch.ended),
        "cancel_initiated_at": None if asked is None else rfc3339(asked),
        "archived_at": rfc3339(batch.created + RESULTS_LAST) if archived else None,
    }


def create(store: Store, request: ApiCall) -> Json | Reply:
    lines = _read_lines(request, store.faults)
    if store.fires("colleague_batches"):
        _start(store, request, _colleagues_lines(lines), colleague=True)
    fault = store.fires(*CREATE_FAULTS)
    if fault in batches.REFUSED:
        return batches.fail(fault)
    batch = _start(store, request, lines)
    return batches.fail(fault) if fault in batches.ACCEPTED else view(batch, request, store.faults)


def _read_lines(request: ApiCall, faults: Faults) -> list[BatchItem]:
    """Create checks the ids and the size. Each line's parameters are checked when it runs."""
    if request.size > min(
        limit(faults.max_file_bytes, MOST_BYTES), limit(faults.max_upload_bytes, MOST_BYTES)
    ):
        raise ApiError(413, "Request exceeds the maximum allowed number of bytes.")
    try:
        lines = msgspec.convert(request.body, Create).requests
    except msgspec.ValidationError as error:
        raise ApiError(400, f"{error}.") from None
    if not 1 <= len(lines) <= (most := limit(faults.max_lines, MOST_REQUESTS)):
        raise ApiError(400, f"requests: List should have at least 1 item and at most {most} items")
    for number, line in enumerate(lines):
        if not CUSTOM_ID.fullmatch(line.custom_id):
            raise ApiError(400, f"requests.{number}.custom_id: should match '^{CUSTOM_ID.pattern}$'")
    if len({line.custom_id for line in lines}) < len(lines):
        raise ApiError(400, "requests: custom_ids must be unique within a batch")
    return lines


def _colleagues_lines(lines: list[BatchItem]) -> list[BatchItem]:
    """What a colleague's study might send: the same ids with another batch prefix, about other texts."""
    token = secrets.token_hex(32)
    theirs = []
    for number, line in enumerate(lines):
        key = request_key("anthropic", line.custom_id)
        custom_id = f"{token[: len(line.custom_id) - len(key) - 1]}-{key}"
        if key == line.custom_id:
            custom_id = f"colleague_{number}"
        messages = [{"role": "user", "content": f"A colleague's question, number {number}."}]
        theirs.append(BatchItem(custom_id, line.params | {"messages": messages}))
    return theirs


def _start(store: Store, request: ApiCall, lines: list[BatchItem], colleague: bool = False) -> StoredBatch:
    model = str(lines[0].params.get("model"))
    per_byte = store.faults.tokens_per_byte or models.describe(model).tokens_per_byte
    batch_id = f"msgbatch_{secrets.token_hex(12)}"
    file_id = f"{batch_id}_input"
    batch = StoredBatch(batch_id, "/v1/messages", file_id, RESULTS_LAST, model=model, colleague=colleague)
    batch.tokens = sum(count_tokens(prompt_text(line.params.get("messages")), per_byte) for line in lines)
    batches.admit(store, request, batch, len(lines))
    if batch.errors:
        if batch.errors[0]["code"] in batches.QUEUE_FULL:
            raise ApiError(429, batch.errors[0]["message"])
        # Anthropic never fails a whole batch, so every one of its lines fails instead.
        batch.errors, batch.switches["bad_request_share"] = [], 1
    batch.status, batch.stamps["in_progress"] = "in_progress", batch.created
    batches.start(store, batch, [line.custom_id for line in lines])

    # The input cannot be read back, so it is kept as a deleted file, which lasts until the batch ends.
    store.path(file_id).write_bytes(msgspec.json.Encoder().encode_lines(lines))
    files.add(store, request.owner, file_id, file_id, "batch", batch.created, 0)
    files.remove(store, file_id)
    return batch


def retrieve(store: Store, request: ApiCall, batch_id: str) -> Json:
    if store.fires("passing_404_polls"):
        raise ApiError(404, f"No batch found with id '{batch_id}'.")
    batch, odd = batches.poll(store, request, batch_id)
    return view(batch, request, store.faults) | ({"processing_status": "paused"} if odd else {})


def listing(store: Store, request: ApiCall) -> Json:
    size = request.page_size("limit", 20, 1000)
    before, start = request.query.get("before_id"), None
    if cursor := before or request.query.get("after_id"):
        start = store.value("SELECT number FROM batches WHERE id = ?", cursor)
        if start is None:
            raise ApiError(400, f"No batch found with id '{cursor}'.")
    found, more = batches.listed(store, request, size, start, oldest_first=bool(before))
    found.sort(key=lambda batch: -batch.number)
    return page([view(batch, request, store.faults) for batch in found], more)


def results(store: Store, request: ApiCall, batch_id: str) -> Reply:
    batch = batches.advance(store, batches.find(store, request, batch_id))
    file_id = batch.output_file_id
    if not file_id or not files.existing(store, "id = ?", file_id) or store.fires("passing_404_downloads"):
        raise ApiError(404, f"No results are available for the batch '{batch_id}'.")
    reply = files.content(store, request, file_id, ranges=False)
    reply.chunked = True
    return reply


def cancel(store: Store, request: ApiCall, batch_id: str) -> Json:
    batch = batches.advance(store, batches.find(store, request, batch_id))
    if batch.ended is not None:
        raise ApiError(400, f"The batch '{batch_id}' cannot be canceled, because it has already ended.")
    batches.cancel(store, batch)
    return view(batch, request, store.faults)


def delete(store: Store, request: ApiCall, batch_id: str) -> Json:
    batch = batches.advance(store, batches.find(store, request, batch_id))
    if batch.ended is None:
        raise ApiError(400, f"The batch '{batch_id}' cannot be deleted until it has ended.")
    batches.delete(store, batch)
    return {"id": batch_id, "message_batch_id": batch_id, "type": "message_batch_deleted"}


ROUTES: batches.Routes = {
    "GET /v1/models": models.listing,
    "GET /v1/models/([^/]+)": models.retrieve,
    "POST /v1/messages/batches": create,
    "GET /v1/messages/batches": listing,
    "GET /v1/messages/batches/([^/]+)": retrieve,
    "DELETE /v1/messages/batches/([^/]+)": delete,
    "GET /v1/messages/batches/([^/]+)/results": results,
    "POST /v1/messages/batches/([^/]+)/cancel": cancel,
}
