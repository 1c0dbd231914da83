"""Parquet, JSON and DataFrames, whose cells have types, read as the text that a person would see."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import open_text, parsing, quoted
from pairwise_pipeline.readers.limits import MAX_TABLE_BYTES, check_bytes
from pairwise_pipeline.readers.tables.cells import cell_text, column_text, series_text

JSON_FORMS = (
    'Write records like {"ID": "S1", "text": "..."}, one on each line or all in one array. '
    'From pandas, use to_json(orient="records").'
)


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


def frame_table(name: str, frame: pd.DataFrame) -> pa.Table:
    """An index with a name is a column like any other."""
    named = [level for level in frame.index.names if level is not None and level not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    try:
        columns = [pa.array(series_text(column), pa.large_string()) for _, column in frame.items()]
    except UnicodeEncodeError as error:
        raise _half_character(f"{name}: the cell {quoted(error.object)}", error) from None
    return pa.table(columns, names=[str(header) for header in frame.columns])


def json_table(name: str, data: bytes, encoding: str | None) -> tuple[pa.Table, list[int]]:
    """The records, and the number of each: its line in JSON Lines, or its place in an array."""
    decoder = json.JSONDecoder(
        parse_int=str, parse_float=str, parse_constant=lambda _: None, object_pairs_hook=_record
    )
    records: dict[int, dict[str, object]] = {}
    with open_text(name, data, encoding) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if not line.isspace())
        for number, line in lines:
            # An array, or an object that is spread over many lines, is the whole file.
            is_array = not records and (line.lstrip().startswith("[") or line.strip() == "{")
            try:
                found = decoder.decode(line + text.read() if is_array else line)
                found = found if is_array and isinstance(found, list) else [found]
                if not all(isinstance(record, dict) for record in found):
                    raise ValueError("a record is not in braces")
            except UnicodeError:
                raise
            except (ValueError, RecursionError) as error:
                fault = (
                    f"{name} is not valid JSON with objects for records ({error})"
                    if is_array
                    else f"{name}: row {number} is not one JSON object ({getattr(error, 'msg', error)})"
                )
                raise InputError(f"{fault}. {JSON_FORMS}") from None
            records.update(enumerate(found, 1 if is_array else number))
    if len(records) == 1 and any(isinstance(value, list | dict) for value in found[0].values()):
        lists = [
            v for v in found[0].values() if v and isinstance(v, list) and all(type(r) is dict for r in v)
        ]
        if len(lists) != 1:
            raise InputError(f"{name} has one object, which does not hold one list of records. {JSON_FORMS}")
        records = dict(enumerate(lists[0], 1))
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
        raise _half_character(f"{name}: row {number}", error) from None


def _half_character(place: str, error: UnicodeEncodeError) -> InputError:
    return InputError(
        f"{place} holds half of a character ({quoted(error.object[error.start])}), "
        "as when an emoji is cut in two. Remove it, or export the text again."
    )


def _record(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise ValueError("it has the same key twice")
    return record
