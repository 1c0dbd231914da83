"""The rows of a CSV or TSV file."""

import csv
import itertools
import re
from collections.abc import Iterator

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import NeedsSetting, open_text, quoted, setting

# In order of preference: a header is far likelier to hold a comma of its own than a tab or a semicolon.
DELIMITERS = "\t;,|"
QUOTING = 'Put the whole cell in quotation marks and double those inside it (""), or use an Excel workbook.'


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
        number = line = 0
        try:
            for number, row in enumerate(reader, 1):
                if reader.line_num > line + 1 and delimiter is None:
                    _check_not_swallowed(name, number, row, dialect)
                line = reader.line_num
                yield row
        except csv.Error:
            raise NeedsSetting(
                f"{name}: row {number + 1} has a cell that begins with a quotation mark but does not end "
                f"with one. {QUOTING} If the quoting is right, set {setting('delimiter')}."
            ) from None


def _dialect(lines: list[str], delimiters: str) -> type[csv.Dialect]:
    """Sniff the header alone. The commas and quotation marks of essays mislead any sniffer."""
    header = next((line for line in lines if set(line) & set(delimiters)), "")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(delimiters)
    try:
        return sniffer.sniff(header[:2000], delimiters)
    except csv.Error:
        return csv.excel


def _check_not_swallowed(name: str, number: int, row: list[str], dialect: type[csv.Dialect]) -> None:
    """Two stray quotation marks make valid CSV, in which the rows between them are part of one essay.

    The sign is a cell whose every line, read without the quotation marks, is a row like this one.
    """
    delimiter = re.escape(dialect.delimiter)
    if not dialect.skipinitialspace and dialect.delimiter in ",;":
        delimiter += r"(?! )(?!(?<=\d,)\d{3}\b)"  # Not the comma of "Well, ..." or "1,000 years".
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
        if all(len(each) >= len(row) for each in rows) and rows[-1][at] and _alike(row, at, rows):
            raise NeedsSetting(
                f"{name}: a quotation mark on row {number} seems to swallow the next rows, from "
                f"{quoted(lines[1])}. {QUOTING} If those lines do belong to the cell, set "
                f"{setting('delimiter')}, which turns this check off."
            )


def _alike(row: list[str], at: int, rows: list[list[str]]) -> bool:
    """Whether each of `rows` has a label, such as an ID, where `row` has its first.

    Children do leave out the space after a comma, so the start of a sentence must not pass for one.
    """
    place = next((i for i, cell in enumerate(row) if i != at and cell.strip()), at)
    own, labels = row[place].strip(), [each[place].strip() for each in rows]
    if not all(0 < len(label) <= max(60, 2 * len(own)) for label in labels):
        return False
    # `row` is itself one of them.
    return sum(_kind(label) == _kind(own) for label in labels) > len(rows) / 2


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
