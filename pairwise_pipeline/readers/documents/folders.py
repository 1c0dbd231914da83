"""A folder or a zip archive with one document per sample."""

import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from typing import Any

import pandas as pd
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers import limits
from pairwise_pipeline.readers.archives import UNPACK, is_archive, open_archive, read_entry
from pairwise_pipeline.readers.documents.submissions import (
    REPLACED,
    replaced,
    sample_ids,
    submitted_text,
    writer_of,
)
from pairwise_pipeline.readers.documents.text import ENDINGS, PLAIN, document_text
from pairwise_pipeline.readers.files import NoText, is_clutter, parsing, read_bytes, reading
from pairwise_pipeline.readers.tables.surveys import DASHES
from pairwise_pipeline.readers.tables.table import TABLES, only_tables, read_table, table_of
from pairwise_pipeline.wording import listed

NOT_READ = "this kind of file is not read; if it is a sample, save it as .docx, .pdf or .txt"
# The settings that name a study's files other than its samples, and the folder of the teachers' pages.
STUDY_FILES = (("judge", "template"), ("pairs", "path"), ("people", "path"), ("roster", "path"))
PEOPLE = "people"


def holds_documents(source: UPath) -> bool:
    with reading(source):
        if not (source.is_dir() or is_archive(source)):
            return False
    with _opened(source) as files:
        return not only_tables(files)


def list_files(folder: UPath) -> dict[str, UPath]:
    """The files that may hold samples, by their paths within the folder."""
    files = dict(_walk(folder))
    return {
        name: files[name] for name in only_tables(files) or (n for n in files if n.lower().endswith(ENDINGS))
    }


def _walk(folder: UPath, prefix: str = "") -> Iterator[tuple[str, UPath]]:
    if prefix.count("/") > limits.MAX_FOLDER_DEPTH:
        raise InputError(f"{folder} lies too many folders deep. Give the folder that holds the samples.")
    with reading(folder):
        entries = {entry.name: entry for entry in folder.iterdir()}
    if prefix and "study.toml" in entries:
        return  # A study that was started inside the folder, with its own copy of the samples.
    ours = _study_files(folder) if "study.toml" in entries else set()
    for name, entry in sorted(entries.items()):
        if name in ours or is_clutter(name) or (ours and fnmatch(name, "*answers*.json")):
            continue
        # What macOS shows as one document can be a folder.
        if not name.lower().endswith((*PLAIN, ".docx", ".pages", ".rtfd")) and entry.is_dir():
            yield from _walk(entry, f"{prefix}{name}/")
        else:
            yield prefix + name, entry


def _study_files(folder: UPath) -> set[str]:
    """What a study keeps beside its documents, when they share its folder."""
    with parsing("study.toml", "TOML"):
        settings = tomllib.loads((folder / "study.toml").read_bytes().decode("utf-8-sig"))
        named = [settings.get(table, {}).get(key, "") for table, key in STUDY_FILES]
        return {
            "study.toml",
            "results",
            PEOPLE,
            *(path.removeprefix("./").partition("/")[0] for path in named),
        }


@contextmanager
def _opened(source: UPath) -> Iterator[Mapping[str, Callable[[], bytes]]]:
    """What reads each file of a folder or a zip archive, by its path."""
    if source.is_dir():
        yield {name: partial(read_bytes, path, limits.MAX_DOCUMENT_BYTES) for name, path in _walk(source)}
        return
    with open_archive(source) as (archive, files):
        size = sum(
            entry.file_size for name, entry in files.items() if name.lower().endswith(ENDINGS + TABLES)
        )
        limits.check_bytes(f"{source.name}, once unpacked,", size, limits.MAX_ARCHIVE_BYTES, UNPACK)
        names = sorted(files, key=lambda name: name.split("/"))
        yield {name: partial(read_entry, archive, files[name], limits.SLIM_DOWN) for name in names}


def read_tables(source: UPath, **options: Any) -> pd.DataFrame:
    """One table, or those of a folder or zip archive below one another, with their names under `file`."""
    if not (source.is_dir() or is_archive(source)):
        return read_table(source, **options)
    with _opened(source) as files:
        if len(names := only_tables(files)) == 1:
            return read_table(source / names[0] if source.is_dir() else source, **options)
        tables = {name: table_of(name, files[name](), **options) for name in names}
    for name, table in tables.items():
        if table.columns.has_duplicates or set(table) != set(tables[names[0]]):
            raise InputError(f"{source.name}: {name} and {names[0]} must have the same columns, each once.")
    whole = pd.concat(
        table.assign(file=table.get("file", name.rpartition(".")[0])).set_axis(
            f"{name}, row " + table.index.astype("str")
        )
        for name, table in tables.items()
    ).rename_axis(None)
    skipped = {f"{name}, {row}": why for name, t in tables.items() for row, why in t.attrs["skipped"].items()}
    whole.attrs = {"skipped": skipped}
    return whole


def read_documents(source: UPath, encoding: str | None, allow_empty: bool) -> pd.DataFrame:
    """The columns ID and text, indexed by file name, with `skipped`, `notes` and `writers` in `attrs`."""
    with _opened(source) as readers:
        return _read(source, readers, encoding, allow_empty, zipped=not source.is_dir())


def _read(
    source: UPath,
    readers: Mapping[str, Callable[[], bytes]],
    encoding: str | None,
    allow_empty: bool,
    zipped: bool,
) -> pd.DataFrame:
    texts: dict[str, str] = {}
    skipped: dict[str, str] = {}
    notes: list[str] = []
    characters, earlier, receipts = 0, replaced(readers), dict[str, str]()
    if earlier:
        notes.append(f"Only each student's last submission is read, and not {listed(sorted(earlier), 5)}.")
    for name, content in readers.items():
        if name in earlier or not name.lower().endswith(ENDINGS):
            skipped[name] = REPLACED if name in earlier else NOT_READ
            continue
        try:
            text = submitted_text(name, document_text(name, content(), encoding, notes), receipts)
        except NoText as reason:
            skipped[name] = str(reason)
            continue
        except InputError as error:
            # A file in a folder can be mended where it lies. One in an archive must not hold up the class.
            if not zipped:
                raise
            skipped[name] = str(error).removeprefix(name).lstrip(":, ").removesuffix(".")
            continue
        if text.strip() in DASHES and not allow_empty:
            skipped[name] = "no answer"
            continue
        if not (text.strip() or allow_empty) and (zipped or not name.lower().endswith(PLAIN)):
            skipped[name] = "it holds no text"
            continue
        texts[name], characters = text, characters + len(text)
        if len(text.strip()) > limits.MAX_SAMPLE_CHARACTERS:
            raise limits.too_long(source.name, f"text in {name}", limits.MAX_SAMPLE_CHARACTERS)
        if zipped:
            limits.check_bytes(f"The text in {source.name}", characters, limits.MAX_ARCHIVE_TEXT, UNPACK)
    limits.check_sample_count(str(source), len(texts), skipped)
    ids = sample_ids(source.name, list(texts), notes)
    table = pd.DataFrame({"ID": ids, "text": list(texts.values())}, index=list(texts))
    writers = {
        id_.strip(): writer
        for id_, name in zip(ids, texts, strict=True)
        if (writer := writer_of(name, receipts))
    }
    table.attrs = {"skipped": skipped, "notes": notes, "writers": writers}
    return table
