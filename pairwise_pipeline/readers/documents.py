"""A folder with one document per sample."""

import tomllib
import unicodedata

import pandas as pd
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import listed, open_text, parsing, quoted, read_bytes, reading
from pairwise_pipeline.readers.limits import MAX_DOCUMENT_BYTES, check_sample_count
from pairwise_pipeline.readers.word import word_text

ENDINGS = (".txt", ".md", ".docx")
# Beside the documents, these are clearly not somebody's writing: class lists, settings, backups.
NOT_WRITING = (".csv", ".tsv", ".xlsx", ".xls", ".ods", ".parquet", ".jsonl", ".toml", ".tmp", ".bak", ".lnk")
SYSTEM_NAMES = ("thumbs.db", "desktop.ini", "__macosx", "icon\r", "$recycle.bin")


def list_documents(folder: UPath) -> list[UPath]:
    """The samples' files, by name. Anything else that might be a sample is refused, not passed over."""
    with reading(folder):
        entries = {entry.name: entry for entry in folder.iterdir()}
    ours = _study_files(folder) if "study.toml" in entries else set()
    documents, strays = [], []
    for name, entry in sorted(entries.items()):
        lower = name.lower()
        if name in ours or lower in SYSTEM_NAMES or name.startswith((".", "~$")):
            continue
        if lower.endswith(ENDINGS):
            documents.append(entry)
        elif not lower.endswith((*NOT_WRITING, "~")):
            strays.append(name)
    if strays:
        raise InputError(
            f"{folder} holds {listed(map(quoted, strays), 5)}, which would be left out: only "
            f"{listed(ENDINGS)} files are read, and no subfolders. Save each sample in one of those forms "
            "directly in the folder, and move anything else out of it."
        )
    return documents


def _study_files(folder: UPath) -> set[str]:
    """What a study keeps beside its documents, when they share its folder."""
    with parsing("study.toml", "TOML"):
        settings = tomllib.loads((folder / "study.toml").read_bytes().decode("utf-8-sig"))
        named = settings.get("judge", {}).get("template", ""), settings.get("pairs", {}).get("path", "")
        return {"results", *(path.removeprefix("./").partition("/")[0] for path in named)}


def read_documents(folder: UPath, encoding: str | None) -> pd.DataFrame:
    """The columns ID and text, indexed by file name."""
    documents = list_documents(folder)
    check_sample_count(str(folder), len(documents))
    names = [document.name for document in documents]
    # macOS stores the é of a file name as two characters, where a table has one.
    ids = [unicodedata.normalize("NFC", name.rpartition(".")[0]) for name in names]
    texts = [_document_text(document, encoding) for document in documents]
    return pd.DataFrame({"ID": ids, "text": texts}, index=names)


def _document_text(document: UPath, encoding: str | None) -> str:
    name, data = document.name, read_bytes(document, MAX_DOCUMENT_BYTES)
    if not name.lower().endswith(".docx"):
        with open_text(name, data, encoding) as text:
            return text.read()
    return word_text(name, data)
