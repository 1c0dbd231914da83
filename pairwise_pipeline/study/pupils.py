"""A study's samples with what is known of their writers: from the files' names, and from the roster."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import AnyPath, quoted, setting
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.pupils.join import Join, join
from pairwise_pipeline.readers.pupils.names import Writer, letters
from pairwise_pipeline.readers.pupils.roster import Roster, name_headers, names_in, read_roster
from pairwise_pipeline.readers.samples import distinct, marks_in, read_samples, take_roles
from pairwise_pipeline.readers.tables.columns import find_column, matching_columns
from pairwise_pipeline.study.settings import Settings
from pairwise_pipeline.wording import counted, listed

# The role of the column that names each sample's pupil, and what the roster's own column ID is called.
PUPIL, ROSTER_ID = "pupil_column", "roster_ID"
_ROLES = ("reference_column", "context_column", "group_column", "system_column")
_NAMED = 50


@dataclass
class Pupils:
    # As `read_samples` gives them, with the roster's columns. `about` has their `attrs`.
    samples: pd.DataFrame
    about: dict[str, Any]
    # For each sample, its writer, and their row in the roster's file.
    writers: list[Writer]
    rows: list[int | None]
    # Every name that is known to be a pupil's.
    known: list[str]
    # These name pupils, so they stay out of Dagster's history.
    notes: list[str]
    roster: Roster | None
    joined_by: str = ""

    @property
    def contexts(self) -> list[str]:
        column = self.about["roles"].get("context_column")
        return self.samples[column].tolist() if column else [""] * len(self.samples)

    def only(self, wanted: list[int]) -> Pupils:
        """The samples at these positions. Every pupil's name stays known."""
        writers, rows = [self.writers[at] for at in wanted], [self.rows[at] for at in wanted]
        return replace(self, samples=self.samples.iloc[wanted], writers=writers, rows=rows)


def read_pupils(
    folder: UPath,
    settings: Settings,
    samples: AnyPath | pd.DataFrame | None = None,
    roster: AnyPath | pd.DataFrame | None = None,
) -> Pupils:
    """`samples` and `roster` stand in for the files of a study that is yet to be written."""
    listing, options = None, settings.samples.model_dump(exclude={"path", "audit_columns", "mask_names"})
    if settings.roster.path:
        source = folder / address(settings.roster.path) if roster is None else roster
        listing = read_roster(source, **settings.roster.model_dump(exclude={"path"}))
    theirs = {
        role: find_column(listing.file, listing.table, options[role], "Keep one of them.")
        for role in _ROLES
        if listing and options[role] and matching_columns(listing.table, options[role])
    }
    try:
        frame = read_samples(
            folder / address(settings.samples.path) if samples is None else samples,
            **options | dict.fromkeys(theirs),
            allow_empty=bool(options["group_column"]),
            levels=settings.grades.levels,
        )
    except InputError as error:
        if not (listing and "no column" in str(error)):
            raise
        columns = listed(map(quoted, listing.table.columns), 30)
        raise InputError(f"{error}\nThe columns of {listing.file} are {columns}.") from None
    about = {str(key): value for key, value in frame.attrs.items()}
    frame.attrs = {}
    writers = _writers(frame, about)
    pupils = Pupils(frame, about, writers, [None] * len(frame), [each.name for each in writers], [], listing)
    if listing:
        _add_roster(pupils, listing)
        _take_roles(pupils, listing.file, theirs, settings.grades.levels)
    return pupils


def _writers(frame: pd.DataFrame, about: dict[str, Any]) -> list[Writer]:
    """A column that is only called `name` may hold titles, as an ID may."""
    with_role = ["text", *filter(None, [about["reference_column"]]), *about["roles"].values()]
    own = frame.drop(columns=with_role).rename(columns={"ID": about["id_column"] or "ID"})
    headers = name_headers(own)
    ids, names = frame["ID"].tolist(), names_in(own, headers).tolist() if headers else [""] * len(frame)
    if headers and list(map(letters, headers)) != ["name"]:
        return [Writer(name) if name else Writer(label=id_) for id_, name in zip(ids, names, strict=True)]
    return [
        Writer(known) if (known := about["writers"].get(id_)) else Writer(label=name or id_)
        for id_, name in zip(ids, names, strict=True)
    ]


def _add_roster(pupils: Pupils, roster: Roster) -> None:
    frame, ids = pupils.samples, pupils.samples["ID"].tolist()
    found = join(roster, ids, pupils.writers, pupils.about["id_column"])
    pupils.rows, pupils.notes = found.rows, _notes(roster, ids, found)
    pupils.joined_by = quoted(found.id_column) if found.id_column else "name"
    theirs = roster.table.reindex(found.rows, fill_value="").set_axis(frame.index)
    theirs = theirs.rename(columns={"ID": ROSTER_ID, "text": "roster_text"})
    # Where both tables have a column, the roster fills in the samples' empty cells.
    shared = [header for header in theirs.columns if header in frame.columns]
    for header in shared:
        frame[header] = frame[header].mask(frame[header].str.strip() == "", theirs[header])
    pupils.samples = frame = frame.join(theirs.drop(columns=shared))
    if roster.name_columns:
        names = roster.names.reindex(found.rows, fill_value="").tolist()
        pupils.known += roster.names.tolist()
        pupils.writers = [
            Writer(name) if name else own for name, own in zip(names, pupils.writers, strict=True)
        ]
        column = pupils.about["roles"][PUPIL] = distinct([*frame.columns, "pupil"])[-1]
        labels = _labels(roster, found).reindex(found.rows, fill_value="").tolist()
        shared_labels = {label for label, samples in Counter(labels).items() if label and samples > 1}
        frame.insert(
            2,
            column,
            [
                f"{label}: {id_}" if label in shared_labels else label
                for label, id_ in zip(labels, ids, strict=True)
            ],
        )


def _labels(roster: Roster, found: Join) -> pd.Series[str]:
    """Each pupil as the results name them. Namesakes have their ID, or else their row, after the name."""
    rows = "row " + roster.names.index.to_series().astype("str")
    ids = roster.table[found.id_column] if found.id_column else rows
    names = roster.names.mask(
        roster.names.map(letters).duplicated(keep=False), roster.names + " (" + ids + ")"
    )
    return names.mask(roster.names == "", ids)


def _notes(roster: Roster, ids: list[str], found: Join) -> list[str]:
    labels, notes = _labels(roster, found), []
    strangers = [
        id_ for id_, row in zip(ids, found.rows, strict=True) if row is None and id_ not in found.unclear
    ]
    taken = {*found.rows, *(row for rows in found.unclear.values() for row in rows)}
    absent = labels[~labels.index.isin(taken)].tolist()
    for who, what in (
        (strangers, f"Not in {roster.file}"),
        (list(found.unclear), f"Not matched, since each could be from several pupils in {roster.file}"),
        (
            absent,
            f"In {roster.file}, but with no work that was matched and read"
            if strangers
            else "Handed in nothing that could be read",
        ),
    ):
        if who:
            notes.append(f"{what} ({len(who):,}): {listed(map(quoted, who), _NAMED)}.")
    if found.unclear:
        notes.append(
            "To match one, name it after its writer alone. Namesakes need an ID that the roster holds too."
        )
    return notes


def _take_roles(pupils: Pupils, file: str, theirs: dict[str, str], levels: list[Any] | None) -> None:
    """Read the marks, contexts, groups and systems that come from the roster."""
    frame, about = pupils.samples, pupils.about
    if column := theirs.pop("reference_column", None):
        rows = [
            f"{row} (for {id_})" if row else f"of {id_}"
            for row, id_ in zip(pupils.rows, frame["ID"], strict=True)
        ]
        marks = marks_in(file, frame[column].set_axis(rows), levels)
        frame[column], about["reference_column"] = marks.to_numpy(), column
    for role, header in theirs.items():
        if len(blank := frame["ID"][frame[header] == ""]):
            raise InputError(
                f"{file} gives no {quoted(header)} for {counted(len(blank), 'sample')}, and it is the "
                f"{setting(role)}: {listed(map(quoted, blank), 5)}. Fill it in, or remove those samples."
            )
    if theirs:
        about["roles"] |= theirs
        roles = {role: header for role, header in about["roles"].items() if role != PUPIL}
        about["notes"] = list(dict.fromkeys(about["notes"] + take_roles(file, frame, roles, "text")))
