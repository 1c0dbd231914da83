"""The samples of a study, from a table or a folder, checked and in one shape."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers import limits
from pairwise_pipeline.readers.documents.folders import (
    holds_documents,
    list_files,
    read_documents,
    read_tables,
)
from pairwise_pipeline.readers.documents.submissions import INDEX, RECEIPT, REPLACED
from pairwise_pipeline.readers.documents.text import rtf_text, without_pictures
from pairwise_pipeline.readers.files import RTF_START, AnyPath, printable, quoted, reading, setting
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.tables.cells import cell_text, row_list
from pairwise_pipeline.readers.tables.columns import level_numbers, numbers, sample_columns
from pairwise_pipeline.readers.tables.nested import unnested
from pairwise_pipeline.readers.tables.roles import check_roles, find_roles, made_ids
from pairwise_pipeline.readers.tables.surveys import LABELS, PREVIEW, unanswered
from pairwise_pipeline.readers.tables.table import read_frame
from pairwise_pipeline.wording import listed

SPREADSHEET_ERROR = r"#(NAME\?|N/A|(REF|VALUE|NUM|NULL|DIV/0)!)$"
FRAME = "the DataFrame"


def read_samples(
    path: AnyPath | pd.DataFrame,
    id_column: str | None = None,
    text_column: str | None = None,
    reference_column: str | None = None,
    *,
    context_column: str | None = None,
    group_column: str | None = None,
    system_column: str | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
    allow_empty: bool = False,
    levels: Sequence[str] | None = None,
) -> pd.DataFrame:
    """One row per sample: `ID`, `text`, then the table's other columns as strings.

    `path` is a table, a folder or zip archive of documents, or a DataFrame. `allow_empty` keeps samples
    without a text, as "". The reference column holds floats; with `levels`, lowest first, its labels are
    read as 1, 2, 3... `attrs["reference_column"]` is its name in the frame, or None. `attrs["id_column"]`
    and `attrs["text_column"]` are the headers in the file. `attrs["skipped"]` gives the reason for each file
    or row that was left out, and `attrs["notes"]` lists what else a person should check.
    `attrs["roles"]` has the name in the frame of each context, group or system column, by its setting.
    `attrs["writers"]` has the names that a platform's files give, by ID.
    """
    wanted = {"context_column": context_column, "group_column": group_column, "system_column": system_column}
    if isinstance(path, pd.DataFrame):
        name, table, documents = FRAME, read_frame(FRAME, path), False
    else:
        source = address(path)
        name, documents = source.name or str(source), holds_documents(source)
        for key, column in {setting("reference_column"): reference_column, **wanted}.items():
            if documents and column:
                raise InputError(
                    f"{name} holds documents, so it has no column {quoted(column)}. "
                    f"Remove {key}, or give a table that has that column as the roster (--roster)."
                )
        table = (
            read_documents(source, encoding, allow_empty)
            if documents
            else read_tables(
                source, encoding=encoding, delimiter=delimiter, sheet=sheet, header_row=header_row
            )
        )
    skipped, notes = table.attrs.pop("skipped"), table.attrs.pop("notes", [])
    writers = table.attrs.pop("writers", {})
    roles, made = find_roles(name, table, wanted), None
    if documents:
        ids, texts, reference = "ID", "text", None
    else:
        limits.check_sample_count(name, len(table), skipped)
        if id_column is None and (made := made_ids(table, roles)) is not None:
            table[id_column := distinct([*table.columns, "ID"])[-1]] = made
        given = {"id_column": id_column, "text_column": text_column, "reference_column": reference_column}
        found, texts, reference = sample_columns(name, table, given, roles.values())
        if not (ids := found or ""):
            ids, made = (
                distinct([*table.columns, "ID"])[-1],
                pd.Series(1, table.index).cumsum().astype("str"),
            )
            table[ids] = made
            notes.append("No column could be the IDs, so the samples are numbered from 1.")
        _check_not_cut(name, table[texts])
        table.columns = distinct(list(table.columns))
    table[ids] = table[ids].str.strip()
    table[texts] = _tidy(name, table[texts])
    if not documents:
        table[texts] = unnested(name, table[texts], notes)
    if not documents and (blank := unanswered(table, texts)).any():
        if allow_empty:
            table[texts] = table[texts].mask(blank, "")
        else:
            skipped |= {f"row {row}": "no answer" for row in table.index[blank]}
            table = table[~blank]
            limits.check_sample_count(name, len(table), skipped)
    check_samples(name, table, ids, texts, allow_empty)
    notes = notes + take_roles(name, table, roles, texts)
    if reference:
        table[reference] = marks_in(name, table[reference], levels)
    others = [header for header in table.columns if header not in (ids, texts)]
    names = dict(zip([ids, texts, *others], distinct(["ID", "text", *others]), strict=True))
    samples = table[list(names)].rename(columns=names).reset_index(drop=True)
    samples.attrs = {
        "id_column": ids if made is None else None,
        "text_column": texts,
        "reference_column": reference and names[reference],
        "roles": {key: names[header] for key, header in roles.items()},
        "skipped": skipped,
        "notes": notes,
        "writers": writers,
    }
    return samples


def take_roles(name: str, table: pd.DataFrame, roles: Mapping[str, str], texts: str) -> list[str]:
    """Tidy and check the columns of contexts, groups and systems. Returns what a person should know."""
    for header in roles.values():
        table[header] = _tidy(name, table[header])
    return check_roles(name, table, roles, texts)


def marks_in(name: str, cells: pd.Series, levels: Sequence[Any] | None) -> pd.Series:
    return level_numbers(name, cells, list(map(cell_text, levels))) if levels else numbers(name, cells)


def left_out(skipped: Mapping[str, str]) -> dict[str, list[str]]:
    """The skipped files and rows that may be somebody's work, by the reason."""
    places: dict[str, list[str]] = {}
    for place, reason in skipped.items():
        if reason not in (LABELS, PREVIEW, INDEX, RECEIPT, REPLACED):
            places.setdefault(printable(reason), []).append(printable(place))
    return places


def source_digest(path: AnyPath) -> str:
    """A hash that changes whenever the file, or any document in the folder, does."""
    source, digest = address(path), hashlib.sha256()
    with reading(source):
        files = list_files(source) if source.is_dir() else {source.name: source}
    for name, file in files.items():
        with reading(file), file.open("rb") as stream:
            digest.update(ascii(name).encode())
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _tidy(name: str, texts: pd.Series) -> pd.Series:
    """The same essay gives the same text, whichever program saved it."""
    if texts.str.contains("\r").any():
        texts = texts.str.replace("\r\n", "\n").str.replace("\r", "\n")
    # A short run of base64 in a table is likelier to be part of an answer about code than a picture.
    if (pictured := texts.str.contains(r";base64,[\w+/]{200}")).any():
        texts = texts.mask(pictured, texts[pictured].map(without_pictures))
    if (rich := texts.str.startswith(RTF_START.decode())).any():
        texts = texts.mask(rich, texts[rich].map(lambda source: rtf_text(name, source)))
    return texts.str.strip()


def distinct(headers: list[str]) -> list[str]:
    """The first use of a name keeps it. A later one gains _2 until it is free."""
    taken, names = set(headers), dict[str, None]()
    for header in headers:
        name = header
        while name in names or (name != header and name in taken):
            name += "_2"
        names[name] = None
    return list(names)


def _places(found: pd.Series) -> str:
    """Where a check found something: `rows 15 and 82` of a table, or the names of a folder's files."""
    labels = found.index[found]
    return row_list(labels) if found.index.name == "row" else listed(labels, 5)


def _check_not_cut(name: str, texts: pd.Series) -> None:
    if (cut := texts.str.len() == limits.EXCEL_CELL_CHARACTERS).any():
        raise InputError(
            f"{name}: the text in {_places(cut)} has exactly {limits.EXCEL_CELL_CHARACTERS:,} characters, "
            "the most that an Excel cell holds, so its end was probably cut off. Give the whole texts as a "
            "folder of documents, or in a file that has not been through Excel."
        )


def check_samples(name: str, table: pd.DataFrame, ids: str, texts: str, allow_empty: bool = False) -> None:
    """The cells must be trimmed strings. Messages say "row" if the index has that name."""
    for column, what, most in (
        (ids, "ID", limits.MAX_ID_CHARACTERS),
        (texts, "text", limits.MAX_SAMPLE_CHARACTERS),
    ):
        lengths = table[column].str.len()
        if (empty := lengths == 0).any() and not (allow_empty and column == texts):
            raise InputError(
                f"{name}: the {what} is empty in {_places(empty)}. Fill it in, or remove the sample."
            )
        if (broken := (lengths < 10) & table[column].str.match(SPREADSHEET_ERROR)).any():
            raise InputError(
                f"{name}: the {what} in {_places(broken)} is a spreadsheet's error, as when a cell that "
                "begins with = or - is taken for a formula. Enter it again as text."
            )
        if (long := lengths > most).any():
            raise limits.too_long(name, f"{what} in {_places(long)}", most)
    for column in table.columns:
        if (nul := table[column].str.contains(r"\x00")).any():
            raise InputError(
                f"{name}: {quoted(column)} holds a NUL character in {_places(nul)}, which cannot be stored. "
                f"Remove it; if the file is UTF-16, set {setting('encoding')}."
            )
    if (repeated := table[ids].duplicated()).any():
        first = table[ids][repeated].iloc[0]
        raise InputError(
            f"{name}: ID {quoted(first)} is in {_places(table[ids] == first)}. Give each sample its own ID."
        )
