"""The Files routes."""

import os
import time
from pathlib import Path

import msgspec
from python_multipart.multipart import Field, File, create_form_parser

from pairwise_pipeline.sandbox.faults import limit
from pairwise_pipeline.sandbox.files import DAY, FileRecord, add, find, listed, new_id, remove
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, page, whole_number

MONTH = 30 * DAY
MOST_BYTES = 512 * 2**20


def pending(store: Store, record: FileRecord) -> bool:
    wait = store.faults.upload_pending_seconds
    return record.purpose == "batch" and wait > 0 and time.time() < record.created_at + wait


def view(store: Store, record: FileRecord) -> Json:
    status = "pending" if pending(store, record) else "processed"
    return {"object": "file", "status": status, **record._asdict()}


def lifetime(seconds: object, param: str) -> int:
    return MONTH if seconds is None else whole_number(seconds, param, 3600, MONTH)


def read_form(request: ApiCall, folder: Path) -> None:
    """Stream a multipart body: its fields to `request.body`, its file to `folder`."""

    def on_field(field: Field) -> None:
        request.body[(field.field_name or b"").decode()] = (field.value or b"").decode()

    def on_file(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.file_object.flush()
        request.filename = (file.file_name or b"").decode()
        request.upload = folder / os.fsdecode(file.actual_file_name or b"")
        parts.append(file)

    parts: list[File] = []
    headers = {"Content-Type": request.headers["content-type"].encode()}
    config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False}
    parser = create_form_parser(headers, on_field, on_file, config)
    try:
        for chunk in request.chunks:
            parser.write(chunk)
        parser.finalize()
    finally:
        # Windows cannot move or delete a file that is open.
        for part in parts:
            part.close()


def create(store: Store, request: ApiCall) -> Json | Reply:
    store.fail_if("upload_fails")
    if store.fires("upload_refused"):
        raise ApiError(400, "The upload could not be processed (simulated).", param="file")
    if (upload := request.upload) is None:
        raise ApiError(400, "'file' is a required property.", param="file")
    if request.body.get("purpose") != "batch":
        raise ApiError(400, "The sandbox stores only files with purpose 'batch'.", "invalid_value", "purpose")
    if not request.filename.endswith(".jsonl"):
        raise ApiError(400, "Invalid file format for Batch API. Must be .jsonl", param="file")
    if upload.stat().st_size > limit(store.faults.max_upload_bytes, MOST_BYTES):
        raise ApiError(400, "File is too large.", param="file")
    with upload.open("rb") as file:
        try:
            msgspec.json.decode(file.readline())
        except ValueError:
            raise ApiError(400, "The file is empty, or is not JSON Lines.", param="file") from None
    seconds = lifetime(request.body.get("expires_after[seconds]"), "expires_after.seconds")
    upload.replace(store.path(file_id := new_id()))
    record = add(store, request.owner, file_id, request.filename, "batch", time.time(), seconds)
    return Reply(broken="drop") if store.fires("upload_accepted_drop") else view(store, record)


def retrieve(store: Store, request: ApiCall, file_id: str) -> Json:
    return view(store, find(store, request.owner, file_id))


def listing(store: Store, request: ApiCall) -> Json:
    size = request.page_size("limit", 10_000, 10_000)
    size = min(size, store.faults.list_page_size or size)
    purpose, after, order = map(request.query.get, ("purpose", "after", "order"))
    found, more = listed(store, request.owner, size, purpose, after, oldest_first=order == "asc")
    return page([view(store, record) for record in found], more)


def delete(store: Store, request: ApiCall, file_id: str) -> Json:
    find(store, request.owner, file_id)
    store.fail_if("delete_fails")
    remove(store, file_id)
    return {"id": file_id, "object": "file", "deleted": True}
