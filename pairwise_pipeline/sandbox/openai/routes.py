"""OpenAI's routes. A batch's input is a file. If that is invalid, the batch is created and then fails."""

import secrets
from pathlib import Path

import msgspec

from pairwise_pipeline.sandbox import batches
from pairwise_pipeline.sandbox.batches import problem
from pairwise_pipeline.sandbox.exchange import count_tokens, prompt_text, simulated
from pairwise_pipeline.sandbox.faults import Faults, limit
from pairwise_pipeline.sandbox.files import DAY, content, existing
from pairwise_pipeline.sandbox.openai import files, models
from pairwise_pipeline.sandbox.openai.dialect import CHAT, PROMPT_KEY, RESPONSES
from pairwise_pipeline.sandbox.store import Store, StoredBatch
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, page

CALLS = "POST /v1/(?:chat/completions|responses|decisions)"

MOST_BYTES, MOST_LINES = 200 * 2**20, 50_000


def api_key(request: ApiCall) -> str:
    return request.headers.get("api-key") or request.bearer


def view(batch: StoredBatch, faults: Faults) -> Json:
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
        "expires_at": int(batch.created) + DAY,
        **{f"{name}_at": int(batch.stamps[name]) if name in batch.stamps else None for name in statuses},
        "request_counts": {
            "total": batch.total if "in_progress" in batch.stamps else 0,
            "completed": batch.completed,
            "failed": 0 if faults.wrong_counts else batch.failed,
        },
        "usage": batch.usage,
        "metadata": batch.metadata,
    }


def create(store: Store, request: ApiCall) -> Json | Reply:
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
    batch = StoredBatch(f"batch_{secrets.token_hex(16)}", body["endpoint"], file_id, output_lifetime)
    batch.metadata, custom_ids = body.get("metadata"), []
    if found and not store.fires("validation_file_not_found"):
        custom_ids = _inspect(store.path(file_id), batch, faults)
    else:
        batch.errors = [problem("invalid_request", f"Cannot find file {file_id}.", "file_id")]
    batches.admit(store, request, batch, len(custom_ids))
    batches.start(store, batch, custom_ids)
    return batches.fail(fault) if fault in batches.ACCEPTED else view(batch, faults)


def retrieve(store: Store, request: ApiCall, batch_id: str) -> Json:
    batch, odd = batches.poll(store, request, batch_id)
    return view(batch, store.faults) | ({"status": "paused"} if odd else {})


def listing(store: Store, request: ApiCall) -> Json:
    size = request.page_size("limit", 20, 100)
    after = request.query.get("after")
    start = batches.find(store, request, after).number if after and not store.faults.forget_batches else None
    found, more = batches.listed(store, request, size, start, store.faults.list_oldest_first)
    return page([view(batch, store.faults) for batch in found], more)


def cancel(store: Store, request: ApiCall, batch_id: str) -> Json:
    batch = batches.advance(store, batches.find(store, request, batch_id))
    if batch.status in ("completed", "failed", "expired"):
        raise ApiError(409, f"Cannot cancel a batch with status '{batch.status}'.")
    batches.cancel(store, batch)
    return view(batch, store.faults)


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


class InputLine(msgspec.Struct):
    custom_id: str = ""
    method: str = ""
    url: str = ""
    body: Json = {}


read_line = msgspec.json.Decoder(InputLine).decode


def _inspect(path: Path, batch: StoredBatch, faults: Faults) -> list[str]:
    """Note the model, the tokens and any errors in the batch, and return the file's custom_ids."""
    custom_ids: list[str] = []
    seen: set[str] = set()
    gone = False
    with path.open("rb", buffering=2**20) as file:
        for number, raw in enumerate(file, 1):
            try:
                line = read_line(raw)
            except ValueError:
                error: Json | None = problem("invalid_json_line", "This line is not parseable as valid JSON.")
            else:
                if batch.model is None and isinstance(line.body.get("model"), str):
                    batch.model = line.body["model"]
                    gone = models.is_gone(line.body["model"], faults)
                error = _check(line, batch.endpoint, batch.model, seen, gone)
                seen.add(line.custom_id)
                custom_ids.append(line.custom_id)
                prompt = prompt_text(line.body.get(PROMPT_KEY[batch.endpoint]))
                batch.tokens += count_tokens(prompt, faults.tokens_per_byte)
            if error and len(batch.errors) < 100:
                batch.errors.append(error | {"line": number})

    most_bytes, most_lines = limit(faults.max_file_bytes, MOST_BYTES), limit(faults.max_lines, MOST_LINES)
    if path.stat().st_size > most_bytes:
        message = f"The batch input file is larger than the {most_bytes} byte maximum."
        batch.errors = [problem("maximum_input_file_size_exceeded", message)]
    elif len(custom_ids) > most_lines:
        message = f"The batch input file holds more than the maximum of {most_lines} requests."
        batch.errors = [problem("maximum_requests_exceeded", message)]
    return custom_ids


def _check(line: InputLine, endpoint: str, model: str | None, seen: set[str], gone: bool) -> Json | None:
    for name in InputLine.__struct_fields__:
        if not getattr(line, name):
            return problem("missing_required_parameter", f"Missing required parameter: '{name}'.", name)
    if line.method != "POST":
        return problem("invalid_request", "The method must be POST.", "method")
    if line.url != endpoint:
        return problem("invalid_url", "The URL of this request does not match the batch's endpoint.", "url")
    for name in ("model", PROMPT_KEY[endpoint]):
        if not line.body.get(name):
            return problem("invalid_request", f"The request's body needs '{name}'.", f"body.{name}")
    if line.body["model"] != model:
        return problem("mismatched_model", "A batch may hold requests for one model only.", "body.model")
    if gone:
        return problem("model_not_found", f"The Batch API does not support '{model}'.", "body.model")
    if line.body.get("stream"):
        return problem("streaming_unsupported", "The Batch API does not stream.", "body.stream")
    if line.custom_id in seen:
        return problem("duplicate_custom_id", "This custom_id is used by another request.", "custom_id")
    return None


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
