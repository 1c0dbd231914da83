"""Handing the grades back: the roster with them filled in, and whose grades have changed."""

from codecs import BOM_UTF8
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from upath import UPath

from pairwise_pipeline.analyses.findings import Findings
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.archives import is_archive
from pairwise_pipeline.readers.files import encoding_of, quoted
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.pupils.roster import read_roster
from pairwise_pipeline.readers.samples import distinct, source_digest
from pairwise_pipeline.readers.tables.cells import series_text
from pairwise_pipeline.readers.tables.rewriting import filled_in
from pairwise_pipeline.readers.tables.table import JSON, PARQUET, is_workbook, read_table, table_of
from pairwise_pipeline.report.contents import pupils_in
from pairwise_pipeline.study.settings import FileSettings, RosterSettings
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.table_files import (
    beside,
    csv_bytes,
    read_parquet,
    replacing,
    write_atomically,
    write_optional,
)
from pairwise_pipeline.wording import counted, listed

GRADEBOOK = "gradebook.csv"
# What a platform shows in place of a grade that is still to come.
_UNGRADED = ("", "-", "needs grading")
_NAMED = 30


class HandedBack(NamedTuple):
    files: list[str]
    # These name pupils.
    notes: list[str]
    changed: int


def hand_back(study: OpenStudy, scores: pd.DataFrame, found: Findings, simulated: bool) -> HandedBack:
    final = scores.set_index("ID")["final_grade"] if found.get(Grades) else pd.Series()
    grades, names = series_text(final), pupils_in(scores, found.overview)
    changes = _changes(study, grades)
    if names and changes is not None:
        changes[found.overview.pupil_column] = changes["ID"].map(names)
    files, notes = write_optional(study.results, {"grade_changes": changes}, simulated), []
    if changes is not None:
        each = (
            f"{names.get(id_, id_)} ({old} to {new or 'none'})" for id_, old, new, *_ in changes.to_numpy()
        )
        notes.append(f"The last update changed {counted(len(changes), 'grade')}: {listed(each, _NAMED)}.")
    data, about = gradebook(study, grades, simulated)
    if data:
        write_atomically(study.results / GRADEBOOK, data)
    else:
        # Nobody must upload an old one. Windows does not remove a file that is open in Excel.
        for path in (beside(study.results / GRADEBOOK), study.results / GRADEBOOK):
            with suppress(FileNotFoundError, PermissionError):
                path.unlink()
    if len(grades) and study.snapshot().finished:
        with replacing(study.home / "grades.parquet") as file:
            grades.reset_index().to_parquet(file)
    return HandedBack(files + [GRADEBOOK] * bool(data), notes + about, 0 if changes is None else len(changes))


def _changes(study: OpenStudy, grades: pd.Series[str]) -> pd.DataFrame | None:
    """Against the grades that the study had when it was last finished. A first grade is no change."""
    if not (len(grades) and (path := study.home / "grades.parquet").exists()):
        return None
    before = (
        read_parquet(path).to_pandas().set_index("ID")["final_grade"].reindex(grades.index, fill_value="")
    )
    both = pd.DataFrame({"before": before, "after": grades})
    changed = both[(before != "") & (before != grades)].reset_index()
    return changed if len(changed) else None


def gradebook(study: OpenStudy, grades: pd.Series[str], simulated: bool) -> tuple[bytes | None, list[str]]:
    """The roster's file with these grades, which go by ID, and what to say of it."""
    settings = study.settings.roster
    if not (settings.path and (grades != "").any()):
        return None, []
    try:
        return _gradebook(study, study.folder / address(settings.path), grades, simulated)
    except InputError as error:
        return None, [f"There is no {GRADEBOOK}. {error}"]


def _gradebook(
    study: OpenStudy, path: UPath, grades: pd.Series[str], simulated: bool
) -> tuple[bytes, list[str]]:
    # The ledger knows each pupil by their row, which holds only for the file that it took in.
    if source_digest(path) != study.ledger.study().roster:
        raise InputError(f"{path.name} has changed, so run the study again.")
    settings = study.settings.roster
    roster = read_roster(path, **settings.model_dump(exclude={"path"}))
    ids, _, rows = study.ledger.samples.current("roster_row")
    given = pd.Series(grades.reindex(ids, fill_value="").to_numpy(), pd.array(rows, "Int64"))
    given = given[(given != "") & np.asarray(given.index.notna())]
    given = given[~given.reset_index().duplicated().to_numpy()]
    several = given.index.duplicated(keep=False)
    column = roster.grade_column or distinct([*roster.table.columns, "final_grade"])[-1]
    there = roster.table.reindex(columns=[column], fill_value="")[column]
    taken = given.index.isin(there.index[~there.str.lower().isin(_UNGRADED)])
    values = given[~several & ~taken]

    what = counted(len(values), "simulated grade" if simulated else "grade")
    notes = [f"{GRADEBOOK} has {what} under {quoted(column)}.{' Do not upload it.' * simulated}"]
    for which, why in (
        (taken, "These keep the entry that they have there"),
        (several & ~taken, "These are left empty, since each has several samples with different grades"),
    ):
        if who := [quoted(roster.names[row] or f"row {row}") for row in given.index[which].unique()]:
            notes.append(f"{why}: {listed(who, _NAMED)}.")
    return _with_grades(path, settings, column, values), notes


def _with_grades(path: UPath, settings: RosterSettings, column: str, values: pd.Series[str]) -> bytes:
    data, table = (
        path.read_bytes(),
        read_table(path, **settings.model_dump(include=set(FileSettings.model_fields))),
    )
    if is_workbook(path.name, data) or is_archive(path) or path.name.lower().endswith(JSON + PARQUET):
        values = values.set_axis(table.index.get_indexer(values.index) + 2)
        data, encoding, delimiter = BOM_UTF8 + csv_bytes(table), "utf-8", ","
        table = table_of(GRADEBOOK, data, delimiter=delimiter, header_row=1)
    else:
        encoding = (settings.encoding or encoding_of(path.name, data)).replace("ascii", "utf-8")
        delimiter = settings.delimiter or ""
    text = filled_in(
        data.decode(encoding), table, column, dict(zip(values.index, values, strict=True)), delimiter
    )
    return text.encode(encoding, "backslashreplace")
