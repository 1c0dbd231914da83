"""The rows of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.archives import check_unpacked_size
from pairwise_pipeline.readers.files import NeedsSetting, parsing, quoted, setting
from pairwise_pipeline.readers.limits import MAX_EMPTY_CELLS, MAX_WORKBOOK_BYTES
from pairwise_pipeline.readers.tables.cells import cell_text
from pairwise_pipeline.wording import listed

SHEET_PART = re.compile(r"worksheets/[^/]+\.xml$")
# This finds a cell beyond Z99999. Most sheets have no such cell, and need no closer look.
FAR_CELL = re.compile(rb"""r=["'][A-Z](?:[A-Z]|\d{6})""")
# The column and row of a cell that has content.
FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^<>]*(?<!/)>(?!</)""")
XLSB_RECORD = re.compile(rb"([\x80-\xff]?[\x00-\x7f])([\x80-\xff]{0,3}[\x00-\x7f])")


def workbook_rows(name: str, data: bytes, sheet: str | None) -> Iterator[list[str]]:
    with parsing(name, "a workbook"):
        check_unpacked_size(name, data, MAX_WORKBOOK_BYTES)
        _check_not_sparse(name, data)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        chosen = book.get_sheet_by_name(_sheet_name(name, book, sheet), load_merged_cells=False)
        rows = chosen.to_python(skip_empty_area=False, preserve_errors=True)
    return ([cell_text(cell) for cell in row] if row.count("") < len(row) else [] for row in rows)


def _sheet_name(name: str, book: CalamineWorkbook, wanted: str | None) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is not None:
        for sheet in sheets:
            if sheet.name.strip().casefold() == str(wanted).strip().casefold():
                return sheet.name
        raise NeedsSetting(
            f"{name} has no sheet {quoted(str(wanted))}. "
            f"Set {setting('sheet')} to one of {listed(quoted(sheet.name) for sheet in sheets)}."
        )
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if len(names) > 1:
        # An empty sheet, or one column of notes, is no rival: every table of ours has two columns.
        widths = {each: book.get_sheet_by_name(each, load_merged_cells=False).width for each in names}
        names = [each for each in names if widths[each] > 1] or names[:1]
    if len(names) > 1:
        raise NeedsSetting(
            f"{name} has data on the sheets {listed(map(quoted, names))}. Choose one with {setting('sheet')}."
        )
    return names[0]


def _check_not_sparse(name: str, data: bytes) -> None:
    """A sheet is loaded as one rectangle, so a single far cell can ask for gigabytes."""
    if not data.startswith(b"PK"):
        return
    for rows, columns, filled in _extents(data):
        if rows * columns > MAX_EMPTY_CELLS + filled:
            raise InputError(
                f"{name} has a sheet that reaches to {_letters(columns)}{rows}, and is mostly empty. A stray "
                "cell, even a space, does that. Delete the rows and columns beyond the table (Ctrl+End goes "
                "there), or copy the table to a new workbook."
            )


def _extents(data: bytes) -> Iterator[tuple[int, int, int]]:
    """For each sheet, the last row and column that have content, and the number of such cells."""
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        for part in package.namelist():
            if part == "content.xml":
                with package.open(part) as xml:
                    yield from _ods_extents(xml)
            elif SHEET_PART.search(part) and any(map(FAR_CELL.search, _blocks(package, part))):
                yield _xlsx_extent(_blocks(package, part))
            elif re.search(r"worksheets/[^/]+\.bin$", part):
                yield _xlsb_extent(package.read(part))


def _blocks(package: zipfile.ZipFile, part: str) -> Iterator[bytes]:
    """The part in blocks, which overlap because a tag can straddle two."""
    with package.open(part) as xml:
        block = b""
        while more := xml.read(1 << 20):
            yield (block := block[-200:] + more)


def _xlsx_extent(blocks: Iterator[bytes]) -> tuple[int, int, int]:
    rows, filled, letters = 0, 0, set[bytes]()
    for found in filter(None, map(FILLED_CELL.findall, blocks)):
        columns, numbers = zip(*found, strict=True)
        letters.update(columns)
        rows, filled = max(rows, *map(int, set(numbers))), filled + len(found)
    widths = (sum((letter - 64) * 26**place for place, letter in enumerate(each[::-1])) for each in letters)
    return rows, max(widths, default=0), filled


def _xlsb_extent(sheet: bytes) -> tuple[int, int, int]:
    """A record has a type and a size, in bytes of 7 bits. Type 0 starts a row, and 2 to 11 are cells."""
    at = row = rows = columns = filled = 0
    while head := XLSB_RECORD.match(sheet, at):
        start = head.end()
        at = start + sum((byte & 127) << 7 * place for place, byte in enumerate(head[2]))
        number = int.from_bytes(sheet[start : start + 4], "little") + 1
        if head[1] == b"\0":
            row = number
        elif 2 <= head[1][0] <= 11:
            rows, columns, filled = max(rows, row), max(columns, number), filled + 1
    return rows, columns, filled


def _ods_extents(xml: IO[bytes]) -> Iterator[tuple[int, int, int]]:
    from lxml import etree

    from pairwise_pipeline.readers.documents.office import OFFICE, TABLE

    at = rows = columns = filled = 0
    for _, element in etree.iterparse(
        xml, tag=(TABLE + "table", TABLE + "table-row"), resolve_entities=False
    ):
        if element.tag == TABLE + "table":
            yield rows, columns, filled
            at = rows = columns = filled = 0
        else:
            at, column = at + int(element.get(TABLE + "number-rows-repeated", 1)), 0
            for cell in element:
                column += int(cell.get(TABLE + "number-columns-repeated", 1))
                if cell.get(OFFICE + "value-type"):
                    rows, columns, filled = at, max(columns, column), filled + 1
        element.clear()


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""
