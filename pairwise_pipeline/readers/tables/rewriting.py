"""Filling in one column of a CSV file, and leaving every other byte of it as it is."""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import product

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.tables.cells import NUMBER
from pairwise_pipeline.readers.tables.delimited import DELIMITERS
from pairwise_pipeline.readers.tables.table import FORMULA_START

# Brightspace wants this column last.
_LAST = "End-of-Line Indicator"


def filled_in(text: str, table: pd.DataFrame, column: str, values: Mapping[int, str], delimiter: str) -> str:
    """`table` is the text as it was read, and `values` go by its rows. A `column` that it lacks is added."""
    headers = [h for h in table.columns.drop_duplicates(keep=False) if not re.fullmatch(r"column \d+", h)]
    # The way to split the text is the one that gives the same table.
    for each, padding in product(delimiter if len(delimiter) == 1 else f",{DELIMITERS}", ("", " ")):
        rows = _rows(text, each, padding)
        top = next((at for at, (cells, _) in enumerate(rows) if set(headers) <= set(map(_plain, cells))), 0)
        names = list(map(_plain, rows[top][0]))
        with suppress(ValueError, IndexError):
            if all(
                [_plain(rows[row - 1][0][names.index(header)]) for row in table.index]
                == [cell.strip() for cell in table[header].tolist()]
                for header in headers
            ):
                break
    else:
        raise InputError("Its rows cannot be told apart. Save it again from a spreadsheet program.")
    is_new = column not in names
    place = names.index(headers[-1]) + (headers[-1] != _LAST) if is_new else names.index(column)
    for number, (cells, _) in enumerate(rows[top:], top + 1):
        if is_new and any(cells):
            cells.insert(place, _cell(column, each, cells[0]) if number == top + 1 else "")
        if number in values:
            cells[place] = _cell(values[number], each, cells[place])
    return "".join(each.join(cells) + ending for cells, ending in rows)


def _rows(text: str, delimiter: str, padding: str) -> list[tuple[list[str], str]]:
    """Each row's cells with their quotation marks, which the csv module would drop, and its line ending."""
    rows, cells, between = [], [], re.escape(delimiter)
    for cell, end in re.findall(
        rf'([{padding}\ufeff]*"(?:[^"]++|"")*+"|[^{between}\r\n]*)({between}|\r\n|\n|\r|\Z)', text
    ):
        cells.append(cell)
        if end != delimiter:
            rows.append((cells, end))
            cells = []
    return rows


def _plain(cell: str) -> str:
    cell = cell.lstrip(" \ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return (cell[1:-1].replace('""', '"') if cell.startswith('"') else cell).strip()


def _cell(value: str, delimiter: str, like: str) -> str:
    if re.fullmatch(NUMBER, value):
        # Semicolons between cells go with decimal commas.
        value = value.replace(".", ",") if delimiter == ";" else value
    elif re.match(f"{FORMULA_START}.", value):
        value = f"'{value}"
    needs_quotes = like.startswith('"') or any(each in value for each in (delimiter, '"', "\n"))
    return '"{}"'.format(value.replace('"', '""')) if needs_quotes else value
