"""The files that the providers hold: uploads and results."""

import re
import secrets
import time
from typing import NamedTuple

from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Reply

DAY = 86_400


class FileRecord(NamedTuple):
    id: str
    purpose: str
    filename: str
    bytes: int
    created_at: int
    expires_at: int


def existing(store: Store, where: str, *values: object, order: str = "") -> list[FileRecord]:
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


def listed(
    store: Store, owner: str, size: int, purpose: str | None, after: str | None, oldest_first: bool = False
) -> tuple[list[FileRecord], bool]:
    """The page of the owner's files that follows the file `after`, and whether more follow."""
    order, beyond = ("ASC", ">") if oldest_first else ("DESC", "<")
    where, values = "owner = ? AND purpose = coalesce(?, purpose)", [owner, purpose or None]
    if after:
        where += f" AND number {beyond} (SELECT number FROM files WHERE id = ?)"
        values.append(after)
    found = existing(store, where, *values, order=f"{order} LIMIT {size + 1}")
    return found[:size], len(found) > size


def new_id() -> str:
    return f"file-{secrets.token_hex(11)}"


def add(
    store: Store, owner: str, file_id: str, filename: str, purpose: str, created: float, lifetime: int
) -> FileRecord:
    """Put on record a file whose contents are at `store.path(file_id)`."""
    size = store.path(file_id).stat().st_size
    record = FileRecord(file_id, purpose, filename, size, int(created), int(created) + lifetime)
    sql = f"INSERT INTO files (owner, {', '.join(record._fields)}) VALUES (?, ?, ?, ?, ?, ?, ?)"
    store.rows(sql, owner, *record)
    return record


def remove(store: Store, file_id: str) -> None:
    store.rows("UPDATE files SET deleted = 1 WHERE id = ?", file_id)
    store.free(file_id)


def content(store: Store, request: ApiCall, file_id: str, ranges: bool = True) -> Reply:
    size = find(store, request.owner, file_id).bytes
    status, start, headers = 200, 0, {}
    asked = re.fullmatch(r"bytes=(\d+)-", request.headers.get("range", ""))
    if asked and ranges and store.faults.ranges:
        if (start := int(asked[1])) >= size:
            raise ApiError(416, "The range starts beyond the end of the file.")
        status, headers = 206, {"content-range": f"bytes {start}-{size - 1}/{size}"}
    file = store.path(file_id).open("rb")
    file.seek(start)
    if cut := store.fires("download_cut", "download_cut_unframed"):
        return Reply(status, file, headers, broken="cut" if cut == "download_cut" else "cut_unframed")
    return Reply(status, file, headers)
