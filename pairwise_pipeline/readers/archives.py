"""Zip archives, read in memory within limits. Nothing is ever unpacked to a disk."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PureWindowsPath

from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import is_clutter, parsing, quoted, reading
from pairwise_pipeline.readers.limits import MAX_ARCHIVE_FILES, MAX_DOCUMENT_BYTES, check_bytes

UNPACK = "Unpack it yourself, and give the folder."
# An archive ends with its list of files, in which each entry begins with this mark.
ENTRY_MARK = b"PK\x01\x02"


def is_archive(path: UPath) -> bool:
    return path.suffix.lower() == ".zip"


@contextmanager
def open_archive(path: UPath) -> Iterator[tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]]:
    """The archive, and its files by their paths, without hidden and system files."""
    with reading(path), path.open("rb") as stream:
        # A rough count first, because zipfile takes seconds and a gigabyte to load millions of entries.
        stream.seek(max(0, path.stat().st_size - 300 * MAX_ARCHIVE_FILES))
        if stream.read().count(ENTRY_MARK) > 2 * MAX_ARCHIVE_FILES:
            raise _too_many(path)
        with parsing(path.name, "a zip archive", "Download it again."):
            try:
                # macOS writes names in UTF-8 without saying so.
                archive = zipfile.ZipFile(stream, metadata_encoding="utf-8")
            except UnicodeDecodeError:
                archive = zipfile.ZipFile(stream)
        with archive:
            yield archive, _files(path, archive)


def _files(path: UPath, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    if len(archive.infolist()) > MAX_ARCHIVE_FILES:
        raise _too_many(path)
    files: dict[str, zipfile.ZipInfo] = {}
    for entry in archive.infolist():
        # A Windows path takes both kinds of slash.
        place = PureWindowsPath(entry.filename)
        name = place.as_posix()
        if entry.filename.endswith(("/", "\\")):
            continue
        if place.anchor or ".." in place.parts:
            raise InputError(
                f"{path.name} holds {quoted(entry.filename)}, a path that leaves the archive's folder. "
                "Do not unpack it: download it again, or make a new zip of the documents."
            )
        if name in files:
            raise InputError(f"{path.name} holds two files named {quoted(name)}. {UNPACK}")
        if entry.flag_bits & 1:
            raise InputError(f"{path.name} is protected by a password. {UNPACK}")
        if not any(map(is_clutter, place.parts)):
            files[name] = entry
    return files


def _too_many(path: UPath) -> InputError:
    return InputError(f"{path.name} holds more files than the limit of {MAX_ARCHIVE_FILES:,}. {UNPACK}")


def unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    """Read no more than the size that the archive states, since the limits were checked against that."""
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed by an unusual method")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1)


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, fix: str) -> bytes:
    check_bytes(f"{entry.filename}, once unpacked,", entry.file_size, MAX_DOCUMENT_BYTES, fix)
    with parsing(entry.filename, "part of a zip archive", "Download the zip again, or unpack it yourself."):
        return unpack(archive, entry)


def check_unpacked_size(name: str, data: bytes, limit: int) -> None:
    """Workbooks and Word documents are zip archives, and a small one can unpack to gigabytes."""
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            check_bytes(f"{name}, once unpacked,", sum(part.file_size for part in archive.infolist()), limit)
