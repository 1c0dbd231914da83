"""Gemini's routes. A batch is an operation, which gives results only if it runs to its end."""

import secrets
from pathlib import Path

import msgspec

from pairwise_pipeline.sandbox import batches
from pairwise_pipeline.sandbox.exchange import count_tokens, simulated
from pairwise_pipeline.sandbox.faults import Faults, limit
from pairwise_pipeline.sandbox.files import DAY, remove
from pairwise_pipeline.sandbox.gemini import files, models
from pairwise_pipeline.sandbox.gemini.dialect import fields, parse, shape
from pairwise_pipeline.sandbox.store import Store, StoredBatch
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, rfc3339, server_error, whole_number

CALLS = "POST /v1beta/models/[^/:]+:generateContent"
TYPE = "type.googleapis.com/google.ai.generativelanguage.v1main.GenerateContentBatch"
RESULTS_LAST = 42 * DAY
CREATE = shape(batch=dict)
BATCH = shape(displayName=str, model=str, inputConfig=dict, priority=(int, str))
INPUT = shape(fileName=str, requests=dict)
LINE = shape(key=str, request=dict)
STATES = {
    "validating": "PENDING",
    "in_progress": "RUNNING",
    "finalizing": "RUNNING",
    "completed": "SUCCEEDED",
    "failed": "FAILED",
    "expired": "EXPIRED",
    "cancelled": "CANCELLED",
}
ERRORS = {
    "expired": {"code": 4, "message": "The batch expired before it was finished."},
    "cancelled": {"code": 13, "message": "The batch was cancelled."},
}


def api_key(request: ApiCall) -> str:
    return request.headers.get("x-goog-api-key") or request.query.get("key", "")


def view(batch: StoredBatch, faults: Faults) -> Json:
    never_starts = batch.ended is None and batch.expiring == batch.total
    failed = batch.failed - batch.expired - batch.cancelled
    counts = {
        "requestCount": batch.total,
        "pendingRequestCount": batch.total - batch.completed - failed,
        "successfulRequestCount": batch.completed,
        "failedRequestCount": 0 if faults.wrong_counts else failed,
    }
    metadata: Json = {
        "@type": TYPE,
        "name": batch.id,
        "model": f"models/{simulated(str(batch.model))}",
        **(batch.metadata or {}),
        "inputConfig": {"fileName": batch.input_file_id},
        "state": f"BATCH_STATE_{'PENDING' if never_starts else STATES[batch.status]}",
        "createTime": rfc3339(batch.created),
        "updateTime": rfc3339(max([batch.created, *batch.stamps.values()])),
        "batchStats": {name: str(count) for name, count in counts.items() if count},
    }
    operation: Json = {"name": batch.id, "metadata": metadata}
    if batch.ended is None:
        return operation
    metadata["endTime"], operation["done"] = rfc3339(batch.ended), True
    if batch.status != "completed":
        operation["error"] = ERRORS.get(batch.status) or {"code": 3, "message": batch.errors[0]["message"]}
    elif batch.shows_results(faults):
        metadata["output"] = {"responsesFile": batch.output_file_id}
        operation["response"] = {"@type": f"{TYPE}Output", **metadata["output"]}
    return operation


def create(store: Store, request: ApiCall, model: str) -> Json | Reply:
    faults = store.faults
    models.check(model, faults)
    if faults.free_tier:
        raise ApiError(400, "Precondition check failed.", "failed_precondition")
    asked = fields(fields(request.body, CREATE, "request").get("batch"), BATCH, "batch")
    file_id = fields(asked.get("inputConfig"), INPUT, "batch.input_config").get("fileName")
    if file_id is None:
        raise ApiError(400, "The sandbox takes a batch's requests only from a file.")
    fault = store.fires(*batches.CREATE_FAULTS)
    if fault == "create_file_not_found":
        raise files.denied(file_id)
    if fault in batches.REFUSED:
        return batches.fail(fault)

    if files.find(store, request, file_id).bytes > limit(faults.max_file_bytes, files.MOST_BYTES):
        raise ApiError(400, "The input file is too large.")
    batch = StoredBatch(f"batches/{secrets.token_hex(18)}", request.path, file_id, RESULTS_LAST, model=model)
    keys = _inspect(store.path(file_id), batch, faults)
    batches.admit(store, request, batch, len(keys))
    if _over_quota(store, batch):
        raise ApiError(429, "Resource has been exhausted (e.g. check quota).")
    batch.metadata = {"displayName": asked["displayName"]} if "displayName" in asked else None
    batches.start(store, batch, keys)
    return batches.fail(fault) if fault in batches.ACCEPTED else view(batch, faults)


def _inspect(path: Path, batch: StoredBatch, faults: Faults) -> list[str]:
    """Count the tokens, and return the keys. One malformed line refuses the whole file.

    What depends on the model fails later, line by line.
    """
    keys = []
    with path.open("rb", buffering=2**20) as file:
        for number, raw in enumerate(file, 1):
            try:
                line = fields(msgspec.json.decode(raw), LINE, "line")
                prompt, _, _ = parse(line.get("request"))
            except (ApiError, ValueError) as error:
                raise ApiError(400, f"Line {number} of the input file: {error}") from None
            keys.append(line.get("key", ""))
            batch.tokens += count_tokens(prompt, faults.tokens_per_byte)
    if not keys or not all(keys) or len(set(keys)) < len(keys):
        raise ApiError(400, "The sandbox needs at least one line, and a key of its own on each.")
    if faults.max_lines is not None and len(keys) > faults.max_lines:
        raise ApiError(400, f"The input file is too large: it has more than {faults.max_lines} requests.")
    return keys


def _over_quota(store: Store, batch: StoredBatch) -> bool:
    if batch.errors:
        return batch.errors[0]["code"] in batches.QUEUE_FULL
    return sum(other.ended is None for other in batches.queued(store, batch)) >= store.faults.open_batches


def retrieve(store: Store, request: ApiCall, batch_id: str) -> Json:
    batch, odd = batches.poll(store, request, batch_id)
    if store.faults.polls_unavailable and batch.ended is not None:
        raise server_error(503)
    operation = view(batch, store.faults)
    if odd:
        operation["metadata"]["state"] = "BATCH_STATE_PAUSED"
    return operation


def listing(store: Store, request: ApiCall) -> Json:
    faults = store.faults
    if faults.list_needs_page_size and "pageSize" not in request.query:
        return {}
    size = request.page_size("pageSize", 50, 2**31)
    # A page token is the number of the last batch on the previous page, or 0 for the first page.
    after = whole_number(request.query.get("pageToken") or 0, "pageToken", 0, 2**62)
    if store.fires("list_empty_pages"):
        return {"nextPageToken": str(after)}
    found, more = batches.listed(store, request, size, after or None, faults.list_oldest_first)
    shown: Json = {"operations": [view(batch, faults) for batch in found]} if found else {}
    if more:
        shown["nextPageToken"] = str(found[-1].number)
    return shown


def cancel(store: Store, request: ApiCall, batch_id: str) -> Json:
    """Takes effect at once, and destroys the answers, even those of a batch that has succeeded."""
    batch = batches.advance(store, batches.find(store, request, batch_id))
    if batch.ended is None and store.fires("finish_before_cancel"):
        batches.advance(store, batch, batch_seconds=0, finalizing_seconds=0)
    if batch.ended is None:
        batches.cancel(store, batch)
        batches.advance(store, batch, cancel_seconds=0)
    elif batch.status == "completed" and batch.output_file_id:
        remove(store, batch.output_file_id)
        store.rows("UPDATE bill SET lost = 1 WHERE batch_id = ?", batch.id)
        batch.status, batch.output_file_id = "cancelled", None
        store.save(batch)
    return {}


def delete(store: Store, request: ApiCall, batch_id: str) -> Json:
    """An open batch runs on, and is billed."""
    batches.delete(store, batches.advance(store, batches.find(store, request, batch_id)))
    return {}


ROUTES: batches.Routes = {
    "GET /v1beta/models": models.listing,
    "GET /v1beta/models/([^/:]+)": models.retrieve,
    "POST /v1beta/models/([^/:]+):batchGenerateContent": create,
    "GET /v1beta/batches": listing,
    "GET /v1beta/(batches/[^/:]+)": retrieve,
    "DELETE /v1beta/(batches/[^/:]+)": delete,
    "POST /v1beta/(batches/[^/:]+):cancel": cancel,
    f"POST {files.UPLOADS}": files.start_upload,
    "GET /v1beta/files": files.listing,
    "GET /v1beta/(files/[^/:]+)": files.retrieve,
    "DELETE /v1beta/(files/[^/:]+)": files.delete,
    "GET (?:/download)?/v1beta/(files/[^/:]+):download": files.download,
}
