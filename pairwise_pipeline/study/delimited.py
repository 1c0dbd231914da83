"""The rows of a CSV or TSV file."""

import csv
import itertools
from collections.abc import Iterator

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.study.files import open_text, setting


def delimited_rows(
    name: str, data: bytes, encoding: str | None, delimiter: str | None
) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(data)))
    with open_text(name, data, encoding) as text:
        head = text.readlines(20_000)
        try:
            delimiter = delimiter or csv.Sniffer().sniff("".join(head), ",;\t|").delimiter
        except csv.Error:
            raise InputError(f"{name}: the columns are unclear. Set {setting('delimiter')}.") from None
        number = 0
        try:
            for row in csv.reader(itertools.chain(head, text), delimiter=delimiter, strict=True):
                number += 1
                yield row
        except csv.Error:
            raise InputError(f"{name}: row {number + 1} has a stray quotation mark.") from None
