"""The Files routes."""

import os
import re
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import msgspec
from python_multipart.multipart import Field, File, create_form_parser

from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import (
    ApiError,
    Json,
    Reply,
    Request,
    Upload,
    json_reply,
    page,
    server_error,
    whole_number,
)

MONTH = 30 * 86_400


class FileRecord(NamedTuple):
    id: str
    purpose: str
    filename: str
    bytes: int
    created_at: int
    expires_at: int

    def view(self) -> Json:
        return {"object": "file", "status": "processed", **self._asdict()}


def existing(store: Store, where: str = "1", *values: object, order: str = "") -> list[FileRecord]:
    """The files that are not deleted, expired or made to vanish."""
    rows = store.rows(
        f"SELECT {', '.join(FileRecord._fields)} FROM files WHERE NOT deleted AND expires_at > ?"
        f" AND NOT (? AND purpose = 'batch_output') AND {where} ORDER BY number {order}",
        *(time.time(), store.faults.vanish_files, *values),
    )
    return list(map(FileRecord._make, rows))


def find(store: Store, owner: str, file_id: str) -> FileRecord:
    if found := existing(store, "id = ? AND owner = ?", file_id, owner):
        return found[0]
    raise ApiError(404, f"No such File object: {file_id}", param="id")


def add(store: Store, owner: str, upload: Upload, purpose: str, created: float, lifetime: int) -> FileRecord:
    """Take over a file that is already on the sandbox's disk."""
    file_id, size = f"file-{secrets.token_hex(11)}", upload.path.stat().st_size
    record = FileRecord(file_id, purpose, upload.filename, size, int(created), int(created) + lifetime)
    upload.path.rename(store.path(file_id))
    store.rows(
        f"INSERT INTO files (owner, {', '.join(record._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)", owner, *record
    )
    return record


def lifetime(seconds: object, param: str) -> int:
    return MONTH if seconds is None else whole_number(seconds, param, 3600, MONTH)


def read_form(request: Request, folder: Path) -> None:
    """Stream a multipart body: its fields to `request.body`, its file to `folder`."""

    def on_field(field: Field) -> None:
        request.body[(field.field_name or b"").decode()] = (field.value or b"").decode()

    def on_file(file: File) -> None:
        if file.in_memory:
            file.flush_to_disk()
        file.file_object.flush()
        path = folder / os.fsdecode(file.actual_file_name or b"")
        request.upload = Upload((file.file_name or b"").decode(), path)
        parts.append(file)

    parts: list[File] = []
    headers = {"Content-Type": request.headers["content-type"].encode()}
    config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False}
    parser = create_form_parser(headers, on_field, on_file, config)
    for chunk in request.chunks:
        parser.write(chunk)
    parser.finalize()
    for part in parts:
        part.close()


def create(store: Store, request: Request) -> Reply:
    if store.fires("upload_fails"):
        raise server_error()
    if (upload := request.upload) is None:
        raise ApiError(400, "'file' is a required property.", param="file")
    if request.body.get("purpose") != "batch":
        raise ApiError(400, "The sandbox stores only files with purpose 'batch'.", "invalid_value", "purpose")
    if not upload.filename.endswith(".jsonl"):
        raise ApiError(400, "Invalid file format for Batch API. Must be .jsonl", param="file")
    if upload.path.stat().st_size > store.faults.max_upload_bytes:
        raise ApiError(400, "File is too large.", param="file")
    with upload.path.open("rb") as file:
        try:
            msgspec.json.decode(file.readline())
        except ValueError:
            raise ApiError(400, "The file is empty, or is not JSON Lines.", param="file") from None
    seconds = lifetime(request.body.get("expires_after[seconds]"), "expires_after.seconds")
    record = add(store, request.owner, upload, "batch", time.time(), seconds)
    return Reply(broken="drop") if store.fires("upload_accepted_drop") else json_reply(record.view())


def retrieve(store: Store, request: Request, file_id: str) -> Reply:
    return json_reply(find(store, request.owner, file_id).view())


def listing(store: Store, request: Request) -> Reply:
    limit = whole_number(request.query.get("limit", 10_000), "limit", 1, 10_000)
    limit = min(limit, store.faults.list_page_size or limit)
    order, beyond = ("ASC", ">") if request.query.get("order") == "asc" else ("DESC", "<")
    where, values = "owner = ?", [request.owner]
    if purpose := request.query.get("purpose"):
        where, values = f"{where} AND purpose = ?", [*values, purpose]
    if after := request.query.get("after"):
        where, values = (
            f"{where} AND number {beyond} (SELECT number FROM files WHERE id = ?)",
            [*values, after],
        )
    found = existing(store, where, *values, order=f"{order} LIMIT {limit + 1}")
    return page([record.view() for record in found[:limit]], len(found) > limit)


def delete(store: Store, request: Request, file_id: str) -> Reply:
    find(store, request.owner, file_id)
    if store.fires("delete_fails"):
        raise server_error()
    store.rows("UPDATE files SET deleted = 1 WHERE id = ?", file_id)
    store.free(file_id)
    return json_reply({"id": file_id, "object": "file", "deleted": True})


def content(store: Store, request: Request, file_id: str) -> Reply:
    size = find(store, request.owner, file_id).bytes
    status, start, headers = 200, 0, {}
    if store.faults.ranges and (asked := re.fullmatch(r"bytes=(\d+)-", request.headers.get("range", ""))):
        if (start := int(asked[1])) >= size:
            raise ApiError(416, "The range starts beyond the end of the file.")
        status, headers = 206, {"content-range": f"bytes {start}-{size - 1}/{size}"}
    file = store.path(file_id).open("rb")
    file.seek(start)
    if cut := store.fires("download_cut", "download_cut_unframed"):
        return Reply(status, file, headers, broken="cut" if cut == "download_cut" else "cut_unframed")
    return Reply(status, file, headers)
