"""The samples of a study, from a table or a folder, checked and in one shape."""

import hashlib

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers import limits
from pairwise_pipeline.readers.columns import numbers, sample_columns
from pairwise_pipeline.readers.documents import list_documents, read_documents
from pairwise_pipeline.readers.files import AnyPath, listed, quoted, reading, setting
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.tables import read_table

SPREADSHEET_ERROR = r"#(NAME\?|N/A|(REF|VALUE|NUM|NULL|DIV/0)!)$"


def read_samples(
    path: AnyPath,
    id_column: str | None = None,
    text_column: str | None = None,
    reference_column: str | None = None,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """One row per sample: `ID`, `text`, then the table's other columns as strings.

    The reference column holds floats. `attrs["reference_column"]` is its name in the frame, or None;
    `attrs["id_column"]` and `attrs["text_column"]` are the headers in the file.
    """
    source = address(path)
    with reading(source):
        is_folder = source.is_dir()
    name = source.name or str(source)
    if is_folder:
        if reference_column:
            raise InputError(
                f"{name} is a folder of documents, so it has no column {quoted(reference_column)}. "
                f"Remove {setting('reference_column')}, or put the texts and their scores in one table."
            )
        table = read_documents(source, encoding)
        ids, texts, reference = "ID", "text", None
    else:
        table = read_table(source, encoding=encoding, delimiter=delimiter, sheet=sheet, header_row=header_row)
        limits.check_sample_count(name, len(table))
        ids, texts, reference = sample_columns(name, table, id_column, text_column, reference_column)
        _check_not_cut(name, table[texts])
    table[ids] = table[ids].str.strip()
    table[texts] = _tidy(table[texts])
    _check_cells(name, table, ids, texts)
    if reference:
        table[reference] = numbers(name, table[reference])
    names = _frame_names(list(table.columns), ids, texts)
    samples = table[list(names)].rename(columns=names).reset_index(drop=True)
    samples.attrs = {
        "id_column": ids,
        "text_column": texts,
        "reference_column": reference and names[reference],
    }
    return samples


def source_digest(path: AnyPath) -> str:
    """A hash that changes whenever the file, or any document in the folder, does."""
    source, digest = address(path), hashlib.sha256()
    with reading(source):
        files = list_documents(source) if source.is_dir() else [source]
    for file in files:
        with reading(file), file.open("rb") as stream:
            digest.update(ascii(file.name).encode())
            while block := stream.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()


def _tidy(texts: pd.Series) -> pd.Series:
    """The same essay gives the same text, whichever program saved it."""
    if texts.str.contains("\r").any():
        texts = texts.str.replace("\r\n", "\n").str.replace("\r", "\n")
    return texts.str.strip()


def _frame_names(headers: list[str], ids: str, texts: str) -> dict[str, str]:
    names = {ids: "ID", texts: "text"}
    for header in headers:
        if header not in names:
            name = header
            while name in names.values() or (name != header and name in headers):
                name += "_2"
            names[header] = name
    return names


def _places(found: pd.Series) -> str:
    """Where a check found something: `rows 15 and 82` of a table, or the names of a folder's files."""
    labels = found.index[found]
    if found.index.name != "row":
        return listed(labels, 5)
    return f"{'rows' if len(labels) > 1 else 'row'} {listed(labels, 5)}"


def _check_not_cut(name: str, texts: pd.Series) -> None:
    if (cut := texts.str.len() == limits.EXCEL_CELL_CHARACTERS).any():
        raise InputError(
            f"{name}: the text in {_places(cut)} has exactly {limits.EXCEL_CELL_CHARACTERS:,} characters, "
            "the most that an Excel cell holds, so its end was probably cut off. Give the whole texts as a "
            "folder of documents, or in a file that has not been through Excel."
        )


def _check_cells(name: str, table: pd.DataFrame, ids: str, texts: str) -> None:
    for column, what, most in (
        (ids, "ID", limits.MAX_ID_CHARACTERS),
        (texts, "text", limits.MAX_SAMPLE_CHARACTERS),
    ):
        lengths = table[column].str.len()
        if (empty := lengths == 0).any():
            raise InputError(
                f"{name}: the {what} is empty in {_places(empty)}. Fill it in, or remove the sample."
            )
        if (broken := (lengths < 10) & table[column].str.match(SPREADSHEET_ERROR)).any():
            raise InputError(
                f"{name}: the {what} in {_places(broken)} is a spreadsheet's error, as when a cell that "
                "begins with = or - is taken for a formula. Enter it again as text."
            )
        if (long := lengths > most).any():
            raise InputError(
                f"{name}: the {what} in {_places(long)} is over the limit of {most:,} characters. "
                "Shorten it, or remove the sample."
            )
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
