"""The one reader for tables of samples, pairs and judgments."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.delimited import delimited_rows
from pairwise_pipeline.readers.files import AnyPath, quoted, read_bytes, setting
from pairwise_pipeline.readers.formats import json_lines_table, parquet_table, workbook_rows
from pairwise_pipeline.readers.grid import table_in_rows
from pairwise_pipeline.readers.limits import MAX_COLUMNS, MAX_TABLE_BYTES
from pairwise_pipeline.readers.paths import address

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson", ".json")
DOCUMENTS = (".docx", ".doc", ".odt", ".rtf", ".pdf", ".md")
PARQUET = (".parquet", ".pq")

# What makes a spreadsheet take a cell for a formula. Our CSV files put an apostrophe before it.
FORMULA_START = r"[=+\-@\t\r\n]"
OUR_JUDGMENTS = ["custom_id", "ID1", "ID2", "better_sample", "better_id"]


def read_table(
    path: AnyPath,
    *,
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | None = None,
    header_row: int | None = None,
) -> pd.DataFrame:
    """Every cell as the string that was typed, indexed by its row in the file.

    The options settle a file that is ambiguous; a format that has no use for one ignores it.
    """
    file = address(path)
    name, ending = file.name, file.suffix.lower()
    if header_row is not None and not 0 < header_row < 2**31:
        raise InputError(f"{setting('header_row')} is {header_row}. Rows count from 1, as in a spreadsheet.")
    if ending in DOCUMENTS:
        raise InputError(
            f"{name} is a document, not a table. Give a CSV, Excel, Parquet or JSON Lines file or, for "
            "samples, the folder that holds one document each."
        )
    data = read_bytes(file, MAX_TABLE_BYTES)
    if not data:
        raise InputError(f"{name} is empty (0 bytes). Save or download it again.")
    rows: Sequence[int]
    if ending in PARQUET:
        table = parquet_table(name, data)
        rows = range(1, table.num_rows + 1)
    elif ending in JSON_LINES:
        table, rows = json_lines_table(name, data, encoding)
    elif ending in WORKBOOKS:
        table, rows = table_in_rows(name, workbook_rows(name, data, sheet), header_row)
    else:
        cells = delimited_rows(name, data, encoding, delimiter, header_row)
        table, rows = table_in_rows(name, cells, header_row)
        if table.column_names[: len(OUR_JUDGMENTS)] == OUR_JUDGMENTS:
            table = pa.table([_unguarded(column) for column in table.columns], names=table.column_names)
    frame: pd.DataFrame = _with_clean_names(name, table).to_pandas()
    frame.index = pd.Index(rows, dtype="int64", name="row")
    return frame


def _unguarded(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(pc.starts_with(column, "'")).as_py():
        return column
    return pc.replace_substring_regex(column, f"^'('*{FORMULA_START})", r"\1")


def _with_clean_names(name: str, table: pa.Table) -> pa.Table:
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
    for header, count in Counter(header for header, _ in kept).items():
        if count > 1:
            raise InputError(f"{name} has {count} columns named {quoted(header)}. Give each its own name.")
    return pa.table(dict(kept))
