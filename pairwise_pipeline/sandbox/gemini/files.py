"""Gemini's routes for files: resumable uploads, downloads and deletion."""

import re
import secrets
import shutil
import time
from pathlib import Path

from pairwise_pipeline.sandbox import files
from pairwise_pipeline.sandbox.faults import limit
from pairwise_pipeline.sandbox.files import DAY, FileRecord
from pairwise_pipeline.sandbox.gemini.dialect import fields, shape
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, json_reply, rfc3339, whole_number

UPLOADS = "/upload/v1beta/files"
MOST_BYTES, UPLOADS_LAST = 2 * 2**30, 2 * DAY
NAME = re.compile(r"files/[a-z0-9-]{1,40}")
FILE = shape(name=str, displayName=str, mimeType=str, sizeBytes=(int, str))


def denied(name: str) -> ApiError:
    file_id = name.removeprefix("files/")
    return ApiError(403, f"You do not have permission to access the File {file_id} or it may not exist.")


def find(store: Store, request: ApiCall, name: str) -> FileRecord:
    """Find an upload. A result file's name is too long to pass `_check_name`, which only downloads skip."""
    _check_name(name)
    if found := files.existing(store, "id = ? AND owner = ?", name, request.owner):
        return found[0]
    raise denied(name)


def _check_name(name: str) -> None:
    if not NAME.fullmatch(name):
        raise ApiError(400, "A file's ID has up to 40 lower-case letters, digits and dashes.")


def view(record: FileRecord, request: ApiCall) -> Json:
    return {
        "name": record.id,
        "displayName": record.filename,
        "mimeType": "application/jsonl",
        "sizeBytes": str(record.bytes),
        "createTime": rfc3339(record.created_at),
        "updateTime": rfc3339(record.created_at),
        "expirationTime": rfc3339(record.expires_at),
        "uri": f"{request.origin}/v1beta/{record.id}",
        "state": "ACTIVE",
        "source": "UPLOADED",
    }


def start_upload(store: Store, request: ApiCall) -> Reply:
    headers = request.headers
    if (
        headers.get("x-goog-upload-protocol") != "resumable"
        or headers.get("x-goog-upload-command") != "start"
    ):
        raise ApiError(400, "The sandbox takes only resumable uploads, which begin with the command 'start'.")
    store.fail_if("upload_fails")
    file = fields(request.body.get("file", {}), FILE, "file")
    name = "files/" + file.get("name", secrets.token_hex(6)).removeprefix("files/")
    _check_name(name)
    size = headers.get("x-goog-upload-header-content-length", file.get("sizeBytes"))
    if size is not None:
        _check_size(store, size := whole_number(size, "size_bytes", 0, 2**62))
    upload_id = f"upload-{secrets.token_hex(16)}"
    row = (upload_id, request.owner, name, file.get("displayName", ""), size)
    store.rows("INSERT INTO uploads VALUES (?, ?, ?, ?, ?)", *row)
    url = f"{request.origin}{UPLOADS}?upload_id={upload_id}&upload_protocol=resumable"
    return Reply(headers={"x-goog-upload-url": url, "x-goog-upload-status": "active"})


def _check_size(store: Store, size: int) -> None:
    if size > limit(store.faults.max_upload_bytes, MOST_BYTES):
        raise ApiError(413, "The file is too large.")


def is_piece(request: ApiCall) -> bool:
    return request.path == UPLOADS and "upload_id" in request.query


def read_piece(request: ApiCall, folder: Path) -> None:
    """Stream the body to the disk, before the request waits for the store's lock."""
    request.upload = folder / f"piece-{secrets.token_hex(16)}"
    with request.upload.open("wb") as file:
        file.writelines(request.chunks)


def add_piece(store: Store, request: ApiCall) -> Reply:
    upload_id = request.query["upload_id"]
    rows = store.rows("SELECT owner, name, filename, bytes FROM uploads WHERE id = ?", upload_id)
    if not rows or request.upload is None:
        raise ApiError(404, "The upload was not found.")
    (owner, name, filename, announced), path = rows[0], store.path(upload_id)
    with path.open("ab") as whole, request.upload.open("rb") as piece:
        if request.headers.get("x-goog-upload-offset") != str(whole.tell()):
            raise ApiError(400, f"The upload's next offset is {whole.tell()}.")
        shutil.copyfileobj(piece, whole)
        size = whole.tell()
    if "finalize" not in request.headers.get("x-goog-upload-command", ""):
        return Reply(headers={"x-goog-upload-status": "active"})

    store.rows("DELETE FROM uploads WHERE id = ?", upload_id)
    try:
        _check_size(store, size)
        if announced not in (None, size):
            raise ApiError(400, f"The upload has {size} bytes, and {announced} were announced.")
        if store.path(name).exists():
            raise ApiError(409, f"The file {name} already exists.")
        store.rows("DELETE FROM files WHERE id = ?", name)  # a deleted file's name is free again
        path.replace(store.path(name))
    finally:
        path.unlink(missing_ok=True)
    record = files.add(store, owner, name, filename, "batch", time.time(), UPLOADS_LAST)
    if store.fires("upload_accepted_drop"):
        return Reply(broken="drop")
    return json_reply({"file": view(record, request)}, headers={"x-goog-upload-status": "final"})


def retrieve(store: Store, request: ApiCall, name: str) -> Json:
    return view(find(store, request, name), request)


def listing(store: Store, request: ApiCall) -> Json:
    size = request.page_size("pageSize", 10, 2**31)
    size = min(size, store.faults.list_page_size or 100)
    found, more = files.listed(store, request.owner, size, "batch", request.query.get("pageToken"))
    shown: Json = {"files": [view(record, request) for record in found]} if found else {}
    if more:
        shown["nextPageToken"] = found[-1].id
    return shown


def delete(store: Store, request: ApiCall, name: str) -> Json:
    find(store, request, name)
    store.fail_if("delete_fails")
    files.remove(store, name)
    return {}


def download(store: Store, request: ApiCall, name: str) -> Reply:
    if files.find(store, request.owner, name).purpose == "batch":
        raise ApiError(400, "Only generated files can be downloaded.")
    return files.content(store, request, name)
