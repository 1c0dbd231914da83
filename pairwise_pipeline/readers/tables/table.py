"""The one reader for tables of samples, pairs and judgments."""

from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.archives import is_archive, open_archive, read_entry
from pairwise_pipeline.readers.documents.text import ENDINGS
from pairwise_pipeline.readers.files import RTF_START, AnyPath, read_bytes, setting
from pairwise_pipeline.readers.limits import MAX_ARCHIVE_LINES, MAX_COLUMNS, MAX_TABLE_BYTES
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.tables.delimited import delimited_rows
from pairwise_pipeline.readers.tables.formats import frame_table, json_table, parquet_table
from pairwise_pipeline.readers.tables.grid import table_in_rows
from pairwise_pipeline.readers.tables.surveys import responses_only
from pairwise_pipeline.readers.tables.workbooks import workbook_rows

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON = (".jsonl", ".ndjson", ".json")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", *WORKBOOKS, *JSON, *PARQUET)
UNPACK_TABLE = "Unpack the zip, and give the table."

# What makes a spreadsheet take a cell for a formula. Our CSV files put an apostrophe before it.
FORMULA_START = r"[=+\-@\t\r\n]"
OUR_JUDGMENTS = ["custom_id", "ID1", "ID2", "better_sample", "better_id"]


def read_table(path: AnyPath, **options: Any) -> pd.DataFrame:
    return table_of(*_content(path), **options)


def table_of(
    name: str,
    data: bytes,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """Every cell as the string that was typed, indexed by its row in the file.

    The options settle a file that is ambiguous; a format that has no use for one ignores it.
    Headers may repeat: `find_column` refuses one that does.
    """
    if header_row is not None and not 0 < header_row < 2**31:
        raise InputError(f"{setting('header_row')} is {header_row}. Rows count from 1, as in a spreadsheet.")
    ending = PurePosixPath(name).suffix.lower()
    if (ending in ENDINGS and ending != ".txt") or data.startswith(RTF_START):
        kind = "rich text (RTF)" if data.startswith(RTF_START) else "a document"
        raise InputError(
            f"{name} is {kind}, not a table. Give a CSV, Excel, Parquet or JSON file or, for samples, "
            "the folder that holds one document each."
        )
    if not data:
        raise InputError(f"{name} is empty (0 bytes). Save or download it again.")
    rows: Sequence[int]
    if ending in PARQUET:
        table = parquet_table(name, data)
        rows = range(1, table.num_rows + 1)
    elif ending in JSON:
        table, rows = json_table(name, data, encoding)
    elif is_workbook(name, data):
        table, rows = table_in_rows(name, workbook_rows(name, data, sheet), header_row)
    else:
        cells = delimited_rows(name, data, encoding, delimiter, header_row)
        table, rows = table_in_rows(name, cells, header_row)
        if table.column_names[: len(OUR_JUDGMENTS)] == OUR_JUDGMENTS:
            table = pa.table([_unguarded(column) for column in table.columns], names=table.column_names)
    return _frame(name, table, pd.Index(rows, dtype="int64"))


def is_workbook(name: str, data: bytes) -> bool:
    """What Blackboard calls .xls is text with tabs."""
    is_text = (
        name.lower().endswith(".xls")
        and b"\t" in data[:200]
        and not data.startswith((b"\xd0\xcf", b"PK", b"<"))
    )
    return name.lower().endswith(WORKBOOKS) and not is_text


def read_frame(name: str, frame: pd.DataFrame) -> pd.DataFrame:
    """A DataFrame as `read_table` would give it from a file. Rows keep their labels, if distinct."""
    labelled = frame.index.is_unique and frame.index.nlevels == 1
    return _frame(name, frame_table(name, frame), frame.index if labelled else pd.RangeIndex(len(frame)))


def only_tables(names: Iterable[str]) -> list[str]:
    """The tables among these files, if there is nothing else but a readme or a licence."""
    names = [name for name in names if not PurePosixPath(name).name.lower().startswith(("readme", "licen"))]
    return names if all(name.lower().endswith(TABLES) for name in names) else []


def _content(path: AnyPath) -> tuple[str, bytes]:
    file = address(path)
    if file.name.lower().endswith((".7z", ".rar", ".tar", ".gz", ".tgz")):
        raise InputError(f"{file.name} is an archive, and only zip archives are read. Unpack it first.")
    if not is_archive(file):
        return file.name, read_bytes(file, MAX_TABLE_BYTES)
    with open_archive(file) as (archive, files):
        if len(names := only_tables(files)) != 1:
            raise InputError(f"{file.name} does not hold just one table. {UNPACK_TABLE}")
        data = read_entry(archive, files[name := names[0]], UNPACK_TABLE)
    if max(data.count(b"\n"), data.count(b"\r")) > MAX_ARCHIVE_LINES:
        raise InputError(f"{name} has over {MAX_ARCHIVE_LINES:,} lines, the limit in a zip. {UNPACK_TABLE}")
    return name, data


def _unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'('*{FORMULA_START})", r"\1")


def _frame(name: str, table: pa.Table, rows: pd.Index) -> pd.DataFrame:
    """Trim the headers and drop empty margins. R and pandas leave their row labels unnamed: keep those."""
    if table.num_columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {table.num_columns:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Remove those that the study does not need."
        )
    kept = [
        (header.strip() or f"column {position}", column)
        for position, (header, column) in enumerate(zip(table.column_names, table.columns, strict=True), 1)
        if header.strip() or pc.any(pc.not_equal(column, "")).as_py()
    ]
    table = pa.table([column for _, column in kept], names=[header for header, _ in kept])
    frame: pd.DataFrame = table.to_pandas()
    frame.index = rows[: len(frame)].rename("row")
    return responses_only(frame)
