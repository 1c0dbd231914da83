"""The rows of a CSV or TSV file."""

import csv
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import NeedsSetting, open_text, quoted, setting

# In order of preference: a header is far likelier to hold a comma of its own than a tab or a semicolon.
DELIMITERS = "\t;,|"
QUOTING = 'Put the whole cell in quotation marks and double those inside it (""), or use an Excel workbook.'


class Swallowed(NamedTuple):
    line: str
    certain: bool


def delimited_rows(
    name: str, data: bytes, encoding: str | None, delimiter: str | None, header_row: int | None
) -> Iterator[list[str]]:
    delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
    if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n'):
        raise InputError(f'{setting("delimiter")} is {quoted(delimiter)}. Give one character, or "tab".')
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    with open_text(name, data, encoding) as text:
        head = list(itertools.islice(text, (header_row or 1) + 50))
        dialect = _dialect(head[(header_row or 1) - 1 :], delimiter or DELIMITERS)
        reader = csv.reader(
            itertools.chain(head, text),
            delimiter=delimiter or dialect.delimiter,
            skipinitialspace=dialect.skipinitialspace,
            strict=True,
        )
        number = line = sound_cells = 0
        doubt = None
        try:
            for number, row in enumerate(reader, 1):
                if reader.line_num > line + 1 and delimiter is None:
                    if not (found := _swallowed(row, dialect)):
                        sound_cells += 1
                    elif found.certain:
                        raise _swallow_error(name, number, found)
                    else:
                        doubt = doubt or _swallow_error(name, number, found)
                line = reader.line_num
                yield row
        except csv.Error:
            raise NeedsSetting(
                f"{name}: row {number + 1} has a cell that begins with a quotation mark but does not end "
                f"with one. {QUOTING} If the quoting is right, set {setting('delimiter')}."
            ) from None
    # A program that quoted several other texts of many lines correctly leaves no stray quotation marks.
    if doubt and sound_cells < 3:
        raise doubt


def _dialect(lines: list[str], delimiters: str) -> type[csv.Dialect]:
    """Sniff the header alone. The commas and quotation marks of essays mislead any sniffer."""
    header = next((line for line in lines if set(line) & set(delimiters)), "")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(delimiters)
    try:
        return sniffer.sniff(header[:2000], delimiters)
    except csv.Error:
        return csv.excel


def _swallowed(row: list[str], dialect: type[csv.Dialect]) -> Swallowed | None:
    """Two stray quotation marks make valid CSV, in which the rows between them are part of one essay.

    The sign is a cell whose every line, read without the quotation marks, is a row like this one.
    """
    delimiter = re.escape(dialect.delimiter)
    if not dialect.skipinitialspace and dialect.delimiter in ",;":
        delimiter += r"(?! )(?!(?<=\d,)\d{3}\b)"  # Skip the comma in "Well, ..." or "1,000 years".
    for at, cell in enumerate(row):
        # The last line alone clears nearly every essay.
        last = cell.rfind("\n") + 1
        if not last or len(row) < 2 or (at and not re.search(delimiter, cell[last:])):
            continue
        lines = [line for line in cell.split("\n") if line.strip()]
        rows = [re.split(delimiter, line) for line in lines]
        if len(rows) < 2:
            continue
        rows[0], rows[-1] = row[:at] + rows[0], rows[-1] + row[at + 1 :]
        if not (all(len(each) >= len(row) for each in rows) and rows[-1][at]):
            continue
        # Children do leave out the space after a comma, so the start of a sentence must not pass for an ID.
        place = next((i for i, other in enumerate(row) if i != at and other.strip()), at)
        own, labels = row[place].strip(), [each[place].strip() for each in rows]
        if not all(0 < len(label) <= max(60, 2 * len(own)) for label in labels):
            continue
        if sum(_kind(label) == _kind(own) for label in labels) > len(rows) / 2:
            return Swallowed(lines[1], certain=len(set(map(_shape, labels))) == 1)
    return None


def _swallow_error(name: str, number: int, found: Swallowed) -> NeedsSetting:
    return NeedsSetting(
        f"{name}: a quotation mark on row {number} seems to swallow the next rows, from "
        f"{quoted(found.line)}. {QUOTING} If those lines do belong to the cell, set "
        f"{setting('delimiter')}, which turns this check off."
    )


def _shape(label: str) -> tuple[object, ...]:
    """Ann Lee and Cy van Dam have one shape, and so have S1 and S12."""
    words = label.split()
    return _kind(label), len(words) > 1, words[0][0].isupper(), words[-1][0].isupper()


def _kind(label: str) -> str:
    words = label.split()
    if re.fullmatch(r"\S+@\S+", label):
        return "address"
    if re.fullmatch(r"[0-9a-f-]*[0-9][0-9a-f-]*", label):
        return "number"
    if re.search(r"\d", label):
        return f"code of {len(words)} words"
    sentence = words[1:] and words[-1].islower() and (words[0][0].isupper() or len(words) > 4)
    return "phrase" if sentence or re.search(r"[!?:=<>\[{]", label) else "name"
