"""Workbooks, Parquet and JSON Lines, whose cells have types, read as the text that a person would see."""

import io
import json
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.cells import cell_text, column_text
from pairwise_pipeline.readers.files import check_unpacked_size, listed, open_text, parsing, quoted, setting
from pairwise_pipeline.readers.limits import MAX_TABLE_BYTES, MAX_WORKBOOK_BYTES, check_bytes


def workbook_rows(name: str, data: bytes, sheet: str | None) -> Iterator[list[str]]:
    with parsing(name, "a workbook"):
        check_unpacked_size(name, data, MAX_WORKBOOK_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        chosen = book.get_sheet_by_name(_sheet_name(name, book, sheet), load_merged_cells=False)
        rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    return ([cell_text(cell) for cell in row] for row in rows)


def _sheet_name(name: str, book: CalamineWorkbook, wanted: str | None) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for sheet in sheets:
            if sheet.name.strip().casefold() == str(wanted).strip().casefold():
                return sheet.name
        raise InputError(
            f"{name} has no sheet {quoted(str(wanted))}. "
            f"Set {setting('sheet')} to one of {listed(quoted(sheet.name) for sheet in sheets)}."
        )
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) > 1:
        # An empty sheet, or one column of notes, is no rival: every table of ours has two columns.
        widths = {each: book.get_sheet_by_name(each, load_merged_cells=False).width for each in names}
        names = [each for each in names if widths[each] > 1] or names[:1]
    if len(names) > 1:
        raise InputError(
            f"{name} has data on the sheets {listed(map(quoted, names))}. Choose one with {setting('sheet')}."
        )
    return names[0]


def parquet_table(name: str, data: bytes) -> pa.Table:
    with parsing(name, "a Parquet file"):
        file = pq.ParquetFile(pa.BufferReader(data), pre_buffer=False)
        unpacked = sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups))
        check_bytes(f"{name}, once unpacked,", unpacked, MAX_TABLE_BYTES)
        table = file.read(use_threads=False)
        # pandas stores a named index of consecutive numbers as a note, not as a column.
        for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"] not in (None, *table.column_names):
                numbers = pa.array(range(index["start"], index["stop"], index["step"])[: len(table) + 1])
                table = table.add_column(0, str(index["name"]), numbers)
        return pa.table([column_text(column) for column in table.columns], names=table.column_names)


def json_lines_table(name: str, data: bytes, encoding: str | None) -> tuple[pa.Table, list[int]]:
    """The records, and the line of each."""
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_record
    )
    records: dict[int, dict[str, object]] = {}
    with open_text(name, data, encoding) as text:
        for number, line in enumerate(text, 1):
            if line.isspace():
                continue
            try:
                records[number] = decoder.decode(line)
                if not isinstance(records[number], dict):
                    raise ValueError("it is not in braces")
            except (ValueError, RecursionError) as error:
                raise InputError(
                    f"{name}: row {number} is not one JSON object ({getattr(error, 'msg', error)}). "
                    'Write one record on each line, like {"ID": "S1", "text": "..."}.'
                ) from None
    keys = list(dict.fromkeys(key for record in records.values() for key in record))
    try:
        columns = {
            key: pa.array((cell_text(record.get(key)) for record in records.values()), pa.large_string())
            for key in keys
        }
        return pa.table(columns), list(records)
    except UnicodeEncodeError as error:
        number = next(
            n for n, record in records.items() if error.object in (*record, *map(cell_text, record.values()))
        )
        raise InputError(
            f"{name}: row {number} holds half of a character ({quoted(error.object[error.start])}), "
            "as when an emoji is cut in two. Remove it, or export the text again."
        ) from None


def _record(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("it has the same key twice")
    return record
