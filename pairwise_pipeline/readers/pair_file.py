"""Pairs that the user chose, for `design = "file"`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import AnyPath, NeedsSetting, quoted
from pairwise_pipeline.readers.tables.cells import row_list
from pairwise_pipeline.readers.tables.columns import find_column
from pairwise_pipeline.readers.tables.table import read_table
from pairwise_pipeline.wording import listed


def read_pairs(path: AnyPath, ids: Sequence[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The positions in `ids` of each row's ID1 and ID2, in the file's order."""
    name = UPath(path).name
    try:
        table = read_table(path)
    except NeedsSetting as error:
        raise InputError(
            f"{error} A file of pairs has no such settings: make it a UTF-8 CSV file that begins ID1,ID2."
        ) from None
    known = pd.Index(list(ids), dtype="str")
    first, second = (_positions(name, table, column, known) for column in ("ID1", "ID2"))
    if table.empty:
        raise InputError(f"{name} lists no pairs. Add a row for each, under ID1 and ID2.")
    if (same := first == second).any():
        raise InputError(
            f"{name}: row {table.index[same][0]} pairs {quoted(known[first[same][0]])} with itself"
            f"{_likewise(table.index[same])}. Name two different samples, or remove the row."
        )
    pairs = first * len(known) + second
    if (repeated := pd.Index(pairs).duplicated()).any():
        at = repeated.argmax()
        raise InputError(
            f"{name}: the pair {quoted(known[first[at]])}, {quoted(known[second[at]])} is on rows "
            f"{listed(table.index[pairs == pairs[at]], 5)}. List a pair at most once in each order."
        )
    return first, second


def _positions(name: str, table: pd.DataFrame, column: str, known: pd.Index) -> NDArray[np.int64]:
    header = find_column(name, table, column, "Name the two columns of sample IDs ID1 and ID2.")
    cells = table[header].str.strip()
    positions = known.get_indexer(pd.Index(cells)).astype(np.int64)
    if len(unknown := cells[positions < 0]):
        raise InputError(
            f"{name}: row {unknown.index[0]} has {quoted(unknown.iloc[0])} under {column}, which is no "
            f"sample's ID{_likewise(unknown.index)}. Write each ID as in the samples, leading zeros included."
        )
    return positions


def _likewise(rows: pd.Index) -> str:
    return f" (likewise {row_list(rows[1:])})" if len(rows) > 1 else ""
