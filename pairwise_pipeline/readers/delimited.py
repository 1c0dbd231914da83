"""The rows of a CSV or TSV file."""

import csv
import itertools
import re
from collections.abc import Iterator

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import open_text, quoted, setting

# In order of preference: a header is far likelier to hold a comma of its own than a tab or a semicolon.
DELIMITERS = "\t;,|"
# One word, then any that are capitalised: ann-lee, or Ann Lee.
NAME = r"[\w.'’@-]+( [^\Wa-z][\w.'’-]*)*"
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
                    _check_not_swallowed(name, number, row, dialect.delimiter)
                line = reader.line_num
                yield row
        except csv.Error:
            raise InputError(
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


def _check_not_swallowed(name: str, number: int, row: list[str], delimiter: str) -> None:
    """Two stray quotation marks make valid CSV, in which the rows between them are part of one essay."""
    for cell in row[1:]:
        last_line = cell.rfind("\n") + 1
        if not last_line or not re.match(rf"[^{delimiter}]+[{delimiter}]\S", cell[last_line:]):
            continue
        shape = re.sub(r"\d+", r"\\d+", re.escape(row[0])) if re.search(r"\d", row[0]) else NAME
        lines = [line for line in cell.split("\n")[1:] if line]
        # An ID like this row's, then a delimiter that is not the comma of "Well, ..." or "1,000 years".
        if all(re.match(rf"{shape}[{delimiter}](?!\s|\d{{3}}\b)", line) for line in lines):
            raise InputError(
                f"{name}: a quotation mark on row {number} seems to swallow the next rows, from "
                f"{quoted(lines[0])}. {QUOTING} If those lines do belong to the cell, set "
                f"{setting('delimiter')}, which turns this check off."
            )
