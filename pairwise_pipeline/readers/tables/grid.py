"""Finding the table in rows of cells as people lay them out: under a title, with gaps and margins."""

import itertools
import statistics
from collections.abc import Iterator

import pyarrow as pa

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import NeedsSetting, quoted, setting
from pairwise_pipeline.wording import listed

ROWS_TO_FIND_HEADER = 50
CELLS_PER_CHUNK = 20_000


def table_in_rows(name: str, rows: Iterator[list[str]], header_row: int | None) -> tuple[pa.Table, list[int]]:
    """The cells under the header, and the number of each row as a spreadsheet shows it."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if any(map(str.strip, row)))
    if header_row is None:
        head = dict(itertools.islice(numbered, ROWS_TO_FIND_HEADER))
        if not head:
            raise InputError(f"{name} is empty. It needs a row of column names, with the data under it.")
        header_row = _find_header(name, head)
        numbered = (entry for entry in itertools.chain(head.items(), numbered))
    header = next((row for number, row in numbered if number == header_row), None)
    if header is None:
        raise NeedsSetting(
            f"{name} has nothing on row {header_row}. "
            f"Set {setting('header_row')} to the row of column names, counting from 1."
        )
    named = [position for position, cell in enumerate(header) if cell.strip()]
    width, length = named[-1] + 1, None
    numbers, chunks = [], []
    cells: list[str] = []
    for number, row in numbered:
        # Files that were joined end to end repeat the header, each with its byte-order mark.
        if row == header or (row[0].startswith("\ufeff") and row[1:] == header[1:]):
            continue
        # Spare delimiters at the end of every row are harmless. On one row only, they mean shifted cells.
        length = length or len(row)
        if len(row) < width or len(row) not in (length, len(header)) or "".join(row[width:]).strip():
            raise _ragged(name, number, row, header_row, header[:width])
        numbers.append(number)
        cells += row[:width]
        if len(cells) >= CELLS_PER_CHUNK:
            chunks.append(_chunk(cells, header[:width]))
            cells.clear()
    return pa.concat_tables([*chunks, _chunk(cells, header[:width])]), numbers


def _chunk(cells: list[str], names: list[str]) -> pa.Table:
    """Arrow holds text in a fraction of the memory that Python's strings take."""
    return pa.table([pa.array(cells[i :: len(names)], pa.large_string()) for i in range(len(names))], names)


def _find_header(name: str, head: dict[int, list[str]]) -> int:
    """The first row of two cells or more, unless it is clearly a title or a note such as `Date:, 3 May`."""
    filled = {number: [cell.strip() for cell in row if cell.strip()] for number, row in head.items()}
    wide = [number for number, cells in filled.items() if len(cells) > 1] or list(filled)[:1]
    usual = max(statistics.multimode(len(filled[number]) for number in wide))
    header = wide[0]
    for above, number in itertools.pairwise(wide):
        if len(filled[above]) > max(2, usual // 2) or _familiar(filled[above]):
            break
        set_apart = number - 1 not in head and len(filled[number]) > len(filled[above])
        if set_apart or _familiar(filled[number]):
            header = number
            break
    if not any(character.isalpha() for cell in filled[header] for character in cell):
        raise NeedsSetting(
            f"{name}: row {header} ({listed(map(quoted, filled[header]), 4)}) looks like data, not column "
            f"names. Add a row of names above the data, or set {setting('header_row')}."
        )
    return header


def _familiar(cells: list[str]) -> bool:
    return any(cell.casefold() in ("id", "id1", "text", "essay") for cell in cells)


def _ragged(name: str, number: int, row: list[str], header_row: int, header: list[str]) -> InputError:
    return NeedsSetting(
        f"{name}: row {number}, which begins {quoted(row[0])}, has {len(row)} cell(s), but row {header_row} "
        f"names {len(header)} column(s): {listed(map(quoted, header), 4)}. Give every column a name and "
        "every row all its cells; in a CSV file, put quotation marks around a text that holds a delimiter "
        f"or a line break. If those are not the names, set {setting('header_row')} or {setting('delimiter')}."
    )
