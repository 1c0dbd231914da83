"""Which column of a table is which."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import quoted, setting
from pairwise_pipeline.wording import listed

TEXT_WORDS = {"text", "essay", "excerpt", "passage", "response", "answer", "writing", "content", "body"}
ID_WORDS = {"id", "identifier"}
LABEL_WORDS = {"name", "student", "pupil", "author", "email", "address", "username", "timestamp", "class"}
NO_SCORE = ["", "na", "n/a", "#n/a", "nan", "null", "none", "-", "–", "—", "."]
NO_MARK = [*NO_SCORE, "absent", "abs", "ex", "excused", "exempt", "missing", "not submitted", "needs grading"]

# A column of writing is at least this many times as long as any other, or it has a rival.
PROSE_RATIO = 3
# Shorter than this, a cell is a label; longer, a header is probably somebody's writing.
PROSE_CHARACTERS = 30
SIDE_BY_SIDE = (
    " If each holds one system's answers, put them below one another, with a column that names the system."
)


def matching_columns(table: pd.DataFrame, wanted: str) -> list[str]:
    """The headers that mean `wanted`, whatever their case and spacing."""
    headers = list(table.columns)
    return [h for h in headers if h == wanted] or [h for h in headers if header_key(h) == header_key(wanted)]


def find_column(name: str, table: pd.DataFrame, wanted: str, fix: str) -> str:
    """The one header that means `wanted`. A header may repeat, as long as nothing asks for it."""
    matches = matching_columns(table, wanted)
    if len(matches) > 1 and len(set(matches)) == 1:
        raise InputError(f"{name} has more than one column {quoted(matches[0])}. Give each its own name.")
    if len(matches) != 1:
        raise InputError(
            f"{name} has {'more than one' if matches else 'no'} column {quoted(wanted)}. "
            f"Its columns are {listed(map(quoted, table.columns), 30)}. {fix}"
        )
    return matches[0]


def sample_columns(
    name: str, table: pd.DataFrame, given: Mapping[str, str | None], others: Iterable[str]
) -> tuple[str | None, str, str | None]:
    """The headers of the IDs, texts and reference: as given or, for the first two, as is beyond doubt.

    The IDs are None if no column could hold them.
    `given` has the three settings in that order, and `others` are the headers that have another role.
    """
    ids, texts, reference = (
        find_column(name, table, wanted, f"Set {setting(option)} to one of them.") if wanted else None
        for option, wanted in given.items()
    )
    taken = [column for column in (ids, texts, reference) if column]
    if len(set(taken)) < len(taken):
        raise InputError(f"{name}: {listed(key for key in given if given[key])} must name different columns.")
    if both := set(taken) & set(others):
        raise InputError(
            f"{name}: the settings give {quoted(min(both))} two roles. Give each its own column."
        )
    # A repeated header stays a candidate, by its longest column, so that it is refused if it is chosen.
    free = table.drop(columns=[*taken, *others])
    if free.columns.has_duplicates:
        longest = np.argsort([-column.str.len().sum() for _, column in free.items()], kind="stable")
        free = free.take(np.sort(longest[~free.columns[longest].duplicated()]), axis=1)
    if len(free.columns) < (ids is None) + (texts is None) and not (
        texts or named_like(free.columns, TEXT_WORDS)
    ):
        raise InputError(
            f"{name} needs a column of IDs and a column of texts, but has only "
            f"{listed(map(quoted, table.columns))}. Add what is missing, or set {setting('delimiter')}."
        )
    texts = texts or _only(name, "text_column", "the texts", _text_candidates(free), free)
    free = free.drop(columns=texts, errors="ignore")
    if ids is None:
        candidates = _id_candidates(free, table.columns[0])
        if given["text_column"] is None and not named_like(candidates, ID_WORDS) and not _has_header(free):
            _check_header(name, texts, candidates)
        # Marks can differ in every row by chance, but a column of names that does may be meant.
        if candidates or any(free[h].is_unique and h not in numeric_columns(free[[h]]) for h in free):
            ids = _only(name, "id_column", "the IDs", candidates, free)
    return ids and find_column(name, table, ids, ""), find_column(name, table, texts, ""), reference


def _only(name: str, option: str, role: str, candidates: list[str], table: pd.DataFrame) -> str:
    if len(candidates) != 1:
        raise InputError(
            f"{name}: it is unclear which column holds {role}. The candidates are "
            f"{listed(map(quoted, candidates or table.columns))}. Choose one with {setting(option)}."
            + (option == "text_column" and len(candidates) > 1)
            * SIDE_BY_SIDE
        )
    return candidates[0]


def header_key(header: str) -> str:
    return re.sub(r"[\s_.\-]", "", unicodedata.normalize("NFC", header)).casefold()


def named_like(headers: Iterable[str], words: set[str]) -> list[str]:
    """The headers whose last word is one of these, as in `student_id` and `EssayText`."""
    return [h for h in headers if re.split(r"[\W_]+|(?<=[a-z])(?=[A-Z])", h)[-1].casefold() in words]


def _text_candidates(table: pd.DataFrame) -> list[str]:
    if exact := [column for column in table.columns if header_key(column) == "text"]:
        return exact
    others = table.columns.difference(named_like(table.columns, ID_WORDS), sort=False)
    lengths = {column: table[column].str.len().mean() for column in others}
    least = max(max(lengths.values(), default=0) / PROSE_RATIO, PROSE_CHARACTERS)
    named = named_like(others, TEXT_WORDS)
    # A short answer beside a long question is a candidate by its name, and the question by its length.
    return [column for column in others if column in named or lengths[column] > least]


def _id_candidates(table: pd.DataFrame, first: str) -> list[str]:
    if exact := [column for column in table.columns if header_key(column) == "id"]:
        return exact
    unique = [column for column in table.columns if table[column].is_unique]
    named = named_like(table.columns, ID_WORDS)
    if named:
        return [column for column in named if column in unique] or named
    # Without a telling name, only the first column is taken on trust: marks can be unique too.
    return unique if len(unique) > 1 or unique == [first] else []


def _has_header(others: pd.DataFrame) -> bool:
    """A form has its question as a header. The other columns show that this row is no sample."""
    if named_like(others.columns, LABEL_WORDS):
        return True
    # A word above a column of times or e-mail addresses is a header too.
    return any(
        not re.search(r"[\d@]", str(header)) and column.head(50).str.contains(r"\d[:/.-]\d|\w@\w").all()
        for header, column in others.items()
    )


def _check_header(name: str, texts: str, id_candidates: list[str]) -> None:
    """With no familiar name to go by, make sure that the first sample is not serving as the header."""
    numbered = any(character.isdigit() for header in id_candidates[:1] for character in header)
    if numbered or len(texts) > PROSE_CHARACTERS or len(texts.split()) > 2 or texts.endswith((".", "!")):
        raise InputError(
            f"{name}: the first row, with {quoted(texts)}, looks like a sample, not column names. Add a row "
            f"of names above the data, such as ID and text; or set {setting('header_row')}; or, if that is "
            f"the column's name, give it as {setting('text_column')}."
        )


def numbers(name: str, cells: pd.Series) -> pd.Series:
    """People's scores as floats, with a decimal point or comma, and NaN where there is none."""
    typed = cells.str.strip().str.replace("−", "-")
    typed = _without_unit(typed[~typed.str.lower().isin(NO_MARK)])
    plain = typed.str.replace(",", ".")
    wrong = ~plain.str.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
    if wrong.any():
        fault = (
            "which is not a plain number. If the marks are labels, list them, lowest first, as levels under "
            "[grades] in study.toml. Otherwise write it like 3.5 or 3,5"
        )
        raise _bad_number(name, typed[wrong], fault)
    commas, points = (typed[typed.str.contains(mark)] for mark in (",", r"\."))
    # 1,250 is settled by a 3,5 elsewhere in the column; 1.250 is in doubt only beside a decimal comma.
    for marked in (commas, points) if len(commas) else ():
        if len(marked) and marked.str.fullmatch(r"[+-]?[1-9][0-9]{0,2}[,.][0-9]{3}").all():
            raise _bad_number(
                name, marked, "which could be decimals or thousands. Write it like 1.25 or 1250"
            )
    return plain.astype(float).reindex(cells.index)


def _without_unit(marks: pd.Series) -> pd.Series:
    """55 % as 55, and 9/20 as 9. Unless all marks are out of 4, a 3/4 may mean one between the two."""
    marks = marks.str.replace("[ \xa0\u202f]*%$", "", regex=True)
    if len(marks) and (found := re.search(r"/\s*(\d+)$", marks.iloc[0])):
        out_of = rf"\s*/\s*{found[1]}$"
        return marks.str.replace(out_of, "", regex=True) if marks.str.contains(out_of).all() else marks
    return marks


def _bad_number(name: str, cells: pd.Series, fault: str) -> InputError:
    return InputError(
        f"{name}: row {cells.index[0]} has {quoted(cells.iloc[0])} under {quoted(str(cells.name))}, {fault}, "
        f"leave it blank, or change {setting('reference_column')}."
    )


def level_numbers(name: str, cells: pd.Series, levels: list[str]) -> pd.Series:
    """Labels as 1, 2, 3... in the order of `levels`, and NaN where there is none."""

    def key(label: str) -> str:
        label = re.sub(r"(?<=\S) ?[-–—−]$", "-", " ".join(label.split()).casefold()).replace(" +", "+")
        return f"{float(label.replace(',', '.')):g}" if re.fullmatch(r"\d+[.,]\d+", label) else label

    places = {key(level): float(place) for place, level in enumerate(levels, 1)}
    if len(places) < len(levels):
        raise InputError(f"The levels {listed(map(quoted, levels))} repeat a label. List each once.")
    keys = cells.map(key)
    if len(unknown := keys[~keys.isin([*places, *NO_MARK])]) == (~keys.isin(NO_MARK)).sum():
        keys[unknown.index] = _without_unit(unknown).map(key)
    if (wrong := ~keys.isin([*places, *NO_MARK])).any():
        fault = f"which is none of the levels {listed(map(quoted, levels), 30)}. Write one of them"
        raise _bad_number(name, cells[wrong], fault)
    return keys.map(places).astype(float)


def numeric_columns(table: pd.DataFrame) -> list[str]:
    """The columns that could serve as the reference."""
    found = []
    for column in table.columns:
        with suppress(InputError):
            if numbers("", table[column]).nunique() > 1:
                found.append(column)
    return found
