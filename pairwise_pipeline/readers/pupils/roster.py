"""A class list, a sheet of marks or a gradebook, as it was exported."""

import re
from typing import Any, NamedTuple

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import AnyPath, quoted, setting
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.pupils.names import letters, whole_forms
from pairwise_pipeline.readers.tables.cells import as_text
from pairwise_pipeline.readers.tables.columns import find_column, matching_columns
from pairwise_pipeline.readers.tables.table import read_frame, read_table
from pairwise_pipeline.wording import listed

# Headers, as bare letters, in the order in which their cells make up a name.
_WHOSE = "(student|pupil|child|learner|legal|preferred|your)?s?"
_NAME_HEADERS = (
    f"{_WHOSE}(first|firstname|givenname|forename)s?|vorname|prenom|voornaam",
    f"{_WHOSE}(fullname|name|)|vollstandigername|nom|nomcomplet|nombre|nombrecompleto|naam|nome",
    f"{_WHOSE}(last|lastname|familyname|surname)|nachname|nomdefamille|apellidos?|achternaam|cognome",
)
# Canvas's gradebook has these rows too.
_NOT_PUPILS = ("pointspossible", "studenttest", "teststudent")


class Roster(NamedTuple):
    file: str
    # The pupils' rows, indexed by their numbers in the file, and each one's name, which can be empty.
    table: pd.DataFrame
    names: pd.Series[str]
    name_columns: list[str]
    id_column: str | None
    grade_column: str | None


def read_roster(
    path: AnyPath | pd.DataFrame,
    id_column: str | None = None,
    name_columns: list[str] | None = None,
    grade_column: str | None = None,
    **options: Any,
) -> Roster:
    file = "the roster" if isinstance(path, pd.DataFrame) else address(path).name
    table = read_frame(file, path) if isinstance(path, pd.DataFrame) else read_table(path, **options)
    ids = id_column and find_column(file, table, id_column, "Set id_column under [roster] to one of them.")
    grades = grade_column and _grade_column(file, table, grade_column)
    chosen = [
        find_column(file, table, each, "Mend name_columns under [roster].") for each in name_columns or ()
    ]
    table = table.loc[:, ~table.columns.duplicated()].apply(as_text)
    chosen = chosen or name_headers(table) or _columns_of_names(table)
    names = names_in(table, chosen)
    # A row with nothing but a note above a column of grades is nobody's.
    is_pupil = (table.iloc[:, :2] != "").any(axis=1) | (names != "")
    is_pupil &= ~names.map(letters).isin(_NOT_PUPILS)
    if not is_pupil.any():
        raise InputError(f"{file} lists no pupils. It needs a row of column names, and a row for each pupil.")
    return Roster(file, table[is_pupil], names[is_pupil], chosen, ids, grades)


def _grade_column(file: str, table: pd.DataFrame, wanted: str) -> str:
    """The platform's own number after an assignment's title need not be typed."""
    titled = [h for h in table.columns if re.match(rf"{re.escape(wanted)}\s*[(\[|<]", h, re.IGNORECASE)]
    if len(titled) > 1 and not matching_columns(table, wanted):
        raise InputError(f"{file} has {listed(map(quoted, titled))}. Give one as {setting('grade_column')}.")
    wanted = wanted if matching_columns(table, wanted) or not titled else titled[0]
    return find_column(file, table, wanted, f"Set {setting('grade_column')} to one, or add it to the file.")


def name_headers(table: pd.DataFrame) -> list[str]:
    """The columns whose headers say that they hold names."""
    found = [[h for h in table.columns if letters(h) and re.fullmatch(p, letters(h))] for p in _NAME_HEADERS]
    first, whole, last = ([h for h in each if _share(table[h], r"[^\d@]+") > 0.5][:1] for each in found)
    return first + last if first and last else first + whole + last


def _columns_of_names(table: pd.DataFrame) -> list[str]:
    """Under headers in another language: one column of full names, or two with a part of the name in each."""
    found = [
        str(header)
        for header, cells in table.head(200).items()
        if cells.nunique() > 0.6 * len(cells) and _share(cells, r"[^a-z\d@][^\d@!?]{1,60}") > 0.8
    ]
    whole = [header for header in found if table[header].head(200).map(whole_forms).map(bool).mean() > 0.8]
    return whole[:1] or (found[:2] if found[1:] else [])


def _share(cells: pd.Series, pattern: str) -> float:
    filled = cells[cells != ""]
    return float(filled.str.fullmatch(pattern).mean()) if len(filled) else 0.0


def names_in(table: pd.DataFrame, headers: list[str]) -> pd.Series[str]:
    """Each row's name. A column of full names can stand beside one of surnames."""

    def joined(cells: list[str]) -> str:
        longest = max(cells, key=len, default="")
        is_whole = "," in longest or len(longest.split()) > 1
        repeats = is_whole and all(set(cell.split()) <= set(re.split(r"[\s,]+", longest)) for cell in cells)
        return " ".join((longest if repeats else " ".join(cells)).split())

    return pd.Series(map(joined, table[headers].to_numpy(object).tolist()), table.index, "str")
