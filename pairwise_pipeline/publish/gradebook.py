"""Handing the grades back: the roster with them filled in, and whose grades have changed."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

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
from pairwise_pipeline.readers.tables.table import JSON, PARQUET, is_workbook, read_table
from pairwise_pipeline.report.contents import pupils_in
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
        # The ledger knows each pupil by their row, which holds only for the file that it took in.
        if source_digest(path := study.folder / address(settings.path)) != study.ledger.study().roster:
            return None, [f"{path.name} has changed, so there is no {GRADEBOOK}. Run the study again."]
        roster = read_roster(path, **settings.model_dump(exclude={"path"}))
    except InputError as error:
        return None, [f"There is no {GRADEBOOK}. {error}"]
    ids, _, rows = study.ledger.samples.current("roster_row")
    given = pd.Series(grades.reindex(ids, fill_value="").to_numpy(), pd.array(rows, "Int64"))
    given = given[(given != "") & np.asarray(given.index.notna())]
    given = given[~given.reset_index().duplicated().to_numpy()]
    several = given.index.duplicated(keep=False)
    column = roster.grade_column or distinct([*roster.table.columns, "final_grade"])[-1]
    there = roster.table.reindex(columns=[column], fill_value="")[column]
    taken = given.index.isin(there.index[~there.str.lower().isin(_UNGRADED)])
    values = given[~several & ~taken]

    options = settings.model_dump(include={"encoding", "delimiter", "sheet", "header_row"})
    data, table = path.read_bytes(), read_table(path, **options)
    if is_workbook(path.name, data) or is_archive(path) or path.name.lower().endswith(JSON + PARQUET):
        text, encoding, delimiter = csv_bytes(table).decode(), "utf-8-sig", ","
        values.index = pd.Index(table.index.get_indexer(values.index) + 2)
    else:
        encoding = (settings.encoding or encoding_of(path.name, data)).replace("ascii", "utf-8")
        text, delimiter = data.decode(encoding), settings.delimiter or ""
    headers = [header for header in table.columns if not re.fullmatch(r"column \d+", header)]
    text = filled_in(text, headers, column, dict(zip(values.index, values, strict=True)), delimiter)

    what = counted(len(values), "simulated grade" if simulated else "grade")
    notes = [f"{GRADEBOOK} has {what} under {quoted(column)}.{' Do not upload it.' * simulated}"]
    for which, why in (
        (taken, "These keep the entry that they have there"),
        (several & ~taken, "These are left empty, since each has several samples with different grades"),
    ):
        if who := [quoted(roster.names[row] or f"row {row}") for row in given.index[which].unique()]:
            notes.append(f"{why}: {listed(who, _NAMED)}.")
    return text.encode(encoding, "backslashreplace"), notes
