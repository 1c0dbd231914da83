"""Cells of any type as the text that a person would see, and back to numbers."""

import contextlib
import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CellError

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.tables.columns import ID_WORDS, NO_SCORE, named_like, numbers
from pairwise_pipeline.wording import listed

# White space, and the characters that take up none: NUL, zero-width spaces and direction marks.
PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\u200e\u200f\u2060\ufeff"
# No leading zero or plus, no code like 1e5, and no more digits before the point than a float holds.
NUMBER = r"[-−]?((0|[1-9][0-9]{0,14})([.,][0-9]+)?|\.[0-9]+)([eE][+-][0-9]+)?"


def cell_text(value: object) -> str:
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return str(value).upper()
        case float() if value.is_integer():
            return str(int(value))
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
        case CellError():
            return value.value
        case list() | dict():
            return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def column_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """`cell_text` for a whole column, at Arrow's speed."""
    if pa.types.is_nested(column.type) or pa.types.is_timestamp(column.type):
        return pa.chunked_array([map(cell_text, column.to_pylist())], pa.large_string())
    text = column.cast(pa.large_string())
    if pa.types.is_boolean(column.type):
        text = pc.utf8_upper(text)
    if pa.types.is_floating(column.type):
        # Arrow would write the whole number 12345678901 as 1.2345678901e+10.
        number = column.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.floor(number), number), pc.less(pc.abs(number), 2.0**53))
        digits = pc.if_else(whole, number, None).cast(pa.int64()).cast(pa.large_string())
        text = pc.if_else(pc.is_nan(number), None, pc.coalesce(digits, text))
    return text.fill_null("")


def series_text(column: pd.Series) -> pd.Series:
    """A DataFrame's column as a file would give it: "" where missing, and 12 where pandas made it 12.0."""
    # Arrow would write periods and durations as bare numbers.
    if isinstance(column.dtype, pd.StringDtype | pd.PeriodDtype) or column.dtype.kind == "m":
        return column.astype("str").fillna("")
    try:
        text = column_text(pa.chunked_array([pa.array(column, from_pandas=True)])).to_pandas().array
    except pa.ArrowException, OverflowError:  # Arrow refuses a mix, such as numbers and words.
        text = [cell_text(cell) for cell in column.astype(object).where(column.notna(), None)]
    return pd.Series(text, column.index, "str", column.name)


def as_text(column: pd.Series) -> pd.Series:
    """Cells as strings without padding."""
    return series_text(column).str.strip(PADDING)


def is_blank(cells: pd.Series) -> NDArray[np.bool_]:
    return cells.str.lower().isin(NO_SCORE).to_numpy()


def as_numbers(cells: pd.Series) -> NDArray[np.float64]:
    """Read numbers that have a decimal point or comma. Any other cell gives NaN."""
    plain = cells.str.replace(",", ".").str.replace("−", "-")
    valid = plain.str.fullmatch(r"(?i)[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)")
    return np.array(plain.where(valid).astype(float), np.float64)


def typed_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Columns of text that are wholly numbers, as numbers. IDs and codes such as 007 stay as typed."""
    typed = frame.copy(deep=False)
    for at, (header, column) in enumerate(frame.items()):
        if pd.api.types.is_numeric_dtype(column) or named_like([str(header)], ID_WORDS):
            continue
        cells = as_text(column)
        filled = cells[~is_blank(cells)]
        if pd.api.types.is_string_dtype(column.dtype) and len(filled) and filled.str.fullmatch(NUMBER).all():
            with contextlib.suppress(InputError):  # 1,250 could be decimals or thousands.
                values = numbers("", cells)
                whole = filled.str.fullmatch(r"[-−]?\d+").all()
                typed.isetitem(at, values.astype("Int64" if whole else float).array)
    return typed


def row_list(labels: pd.Index) -> str:
    return f"{'rows' if len(labels) > 1 else 'row'} {listed(labels, 5)}"


def refuse(name: str, cells: pd.Series, wrong: NDArray[np.bool_], fix: str) -> None:
    """Name the first wrong cell, if there is one."""
    if count := int(wrong.sum()):
        at = int(wrong.argmax())
        value = quoted(cells.iloc[at]) if cells.iloc[at] else "nothing"
        others = f" (one of {count:,} such rows)" if count > 1 else ""
        raise InputError(
            f"{name}: row {cells.index[at]} has {value} under {quoted(str(cells.name))}{others}. {fix}"
        )
