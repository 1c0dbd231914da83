"""Filling in one column of a CSV file, and leaving every other byte of it as it is."""

import re
from collections.abc import Mapping

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.tables.cells import NUMBER
from pairwise_pipeline.readers.tables.delimited import DELIMITERS
from pairwise_pipeline.readers.tables.table import FORMULA_START

# Brightspace wants this column last.
_LAST = "End-of-Line Indicator"


def filled_in(text: str, headers: list[str], column: str, values: Mapping[int, str], delimiter: str) -> str:
    """`headers` are the table's, and `values` go by the row, from 1. A `column` that it lacks is added."""
    for each in [delimiter] if len(delimiter) == 1 else DELIMITERS:
        rows = _rows(text, each)
        top = next(
            (at for at, (cells, _) in enumerate(rows) if set(headers) <= set(map(_plain, cells))), None
        )
        if top is not None and (len(headers) > 1 or each == "," or delimiter):
            break
    else:
        raise InputError(f"The row of column names, with {quoted(headers[0])}, cannot be found again.")
    names = list(map(_plain, rows[top][0]))
    is_new = column not in names
    place = names.index(headers[-1]) + (headers[-1] != _LAST) if is_new else names.index(column)
    for number, (cells, _) in enumerate(rows[top:], top + 1):
        if is_new and any(cells):
            cells.insert(place, _cell(column, each, cells[0]) if number == top + 1 else "")
        if number in values:
            cells[place] = _cell(values[number], each, cells[place])
    return "".join(each.join(cells) + ending for cells, ending in rows)


def _rows(text: str, delimiter: str) -> list[tuple[list[str], str]]:
    """Each row's cells with their quotation marks, which the csv module would drop, and its line ending."""
    rows, cells, between = [], [], re.escape(delimiter)
    for cell, end in re.findall(
        rf'([ \ufeff]*"(?:[^"]++|"")*+"|[^{between}\r\n]*)({between}|\r\n|\n|\r|\Z)', text
    ):
        cells.append(cell)
        if end != delimiter:
            rows.append((cells, end))
            cells = []
    return rows


def _plain(cell: str) -> str:
    cell = re.sub(r"\r\n?", "\n", cell.lstrip(" \ufeff"))
    return (cell[1:-1].replace('""', '"') if cell.startswith('"') else cell).strip()


def _cell(value: str, delimiter: str, like: str) -> str:
    if re.fullmatch(NUMBER, value):
        # Semicolons between cells go with decimal commas.
        value = value.replace(".", ",") if delimiter == ";" else value
    elif re.match(f"{FORMULA_START}.", value):
        value = f"'{value}"
    needs_quotes = like.startswith('"') or any(each in value for each in (delimiter, '"', "\n"))
    return '"{}"'.format(value.replace('"', '""')) if needs_quotes else value
