"""OpenAI's routes, and those for batches in full."""

import secrets

from pairwise_pipeline.sandbox import batches
from pairwise_pipeline.sandbox.batches import Contents, problem
from pairwise_pipeline.sandbox.exchange import simulated
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.files import content, existing
from pairwise_pipeline.sandbox.lifecycle import Batch
from pairwise_pipeline.sandbox.openai import files, models
from pairwise_pipeline.sandbox.openai.parameters import CHAT, RESPONSES
from pairwise_pipeline.sandbox.openai.validation import inspect
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiError, Json, Reply, Request, json_reply, page, whole_number

CALLS = "POST /v1/(?:chat/completions|responses|decisions)"


def api_key(request: Request) -> str:
    return request.headers.get("api-key") or request.headers.get("authorization", "").removeprefix("Bearer ")


def view(batch: Batch, faults: Faults) -> Json:
    """The Batch object as the API shows it."""
    statuses = ("in_progress", "finalizing", "completed", "failed", "expired", "cancelling", "cancelled")
    shows_files = batch.shows_results(faults)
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


def create(store: Store, request: Request) -> Reply:
    _check_create(request.body)
    faults, body = store.faults, request.body
    output_lifetime = files.lifetime(
        (body.get("output_expires_after") or {}).get("seconds"), "output_expires_after.seconds"
    )
    fault = store.fires(*batches.CREATE_FAULTS)
    if fault in batches.REFUSED:
        return batches.fail(fault)

    file_id = body["input_file_id"]
    found = existing(store, "id = ? AND owner = ? AND purpose = 'batch'", file_id, request.owner)
    if found and files.pending(store, found[0]):
        message = f"The file {file_id} has not been processed yet. Wait until its status is 'processed'."
        raise ApiError(400, message, "invalidPayload", "input_file_id")
    if found and not store.fires("validation_file_not_found"):
        contents = inspect(store.path(file_id), body["endpoint"], faults)
    else:
        contents = Contents(errors=[problem("invalid_request", f"Cannot find file {file_id}.", "file_id")])
    batch_id = f"batch_{secrets.token_hex(16)}"
    batch = batches.new(store, request, batch_id, body["endpoint"], file_id, contents, output_lifetime)
    batch.metadata = body.get("metadata")
    batches.start(store, batch, contents)
    return batches.fail(fault) if fault in batches.ACCEPTED else json_reply(view(batch, faults))


def retrieve(store: Store, request: Request, batch_id: str) -> Reply:
    batch, odd = batches.poll(store, request, batch_id)
    return json_reply(view(batch, store.faults) | ({"status": "paused"} if odd else {}))


def listing(store: Store, request: Request) -> Reply:
    size = whole_number(request.query.get("limit", 20), "limit", 1, 100)
    after = request.query.get("after")
    start = batches.find(store, request, after).number if after and not store.faults.forget_batches else None
    found, more = batches.listed(store, request, size, start, store.faults.list_oldest_first)
    return page([view(batch, store.faults) for batch in found], more)


def cancel(store: Store, request: Request, batch_id: str) -> Reply:
    batch = batches.advance(store, batches.find(store, request, batch_id))
    if batch.status in ("completed", "failed", "expired"):
        raise ApiError(409, f"Cannot cancel a batch with status '{batch.status}'.")
    batches.cancel(store, batch)
    return json_reply(view(batch, store.faults))


def _check_create(body: Json) -> None:
    for name in ("input_file_id", "endpoint", "completion_window"):
        if not isinstance(body.get(name), str):
            raise ApiError(400, f"Missing required parameter: '{name}'.", "missing_required_parameter", name)
    for name, allowed in (("endpoint", [CHAT, RESPONSES]), ("completion_window", ["24h"])):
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


ROUTES: batches.Routes = {
    "GET /v1/models": models.listing,
    "GET /v1/models/([^/]+)": models.retrieve,
    "POST /v1/files": files.create,
    "GET /v1/files": files.listing,
    "GET /v1/files/([^/]+)": files.retrieve,
    "DELETE /v1/files/([^/]+)": files.delete,
    "GET /v1/files/([^/]+)/content": content,
    "POST /v1/batches": create,
    "GET /v1/batches": listing,
    "GET /v1/batches/([^/]+)": retrieve,
    "POST /v1/batches/([^/]+)/cancel": cancel,
}
