"""Telling a copy of a study from one that was moved. Consent to spend holds only for the original."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.database import shares_history
from pairwise_pipeline.ledger.ledger import Ledger
from pairwise_pipeline.ledger.rows import UNSETTLED, StudyRow
from pairwise_pipeline.readers.paths import address

HOME = ".pairwise"
# This file is left in a copy, so that it stays at rest even after its original is gone.
_MARK = "copy-of.txt"


class Copy(NamedTuple):
    original: str
    # False while running it would take batches, or the ledger itself, from the original.
    can_run: bool

    @property
    def message(self) -> str:
        if self == READ_ONLY:
            return "This folder is read-only, so it is left as it is. To run it, make it writable."
        way_out = (
            "To run it as a study of its own, use `pairwise run` on it, or materialize it."
            if self.can_run
            else "It would take the original's batches. Run the original, or put this folder in its place."
        )
        return f"This folder is a copy of {self.original}, so it is left as it is. {way_out}"


READ_ONLY = Copy("", can_run=False)


def record_folder(folder: UPath, ledger: Ledger) -> None:
    (folder / HOME / _MARK).unlink(missing_ok=True)
    ledger.update_study(folder=str(folder), folder_number=_number(folder))


def _number(folder: UPath) -> str | None:
    """What the disk knows the ledger's folder by. A move on one disk keeps it, and a copy gets a new one."""
    if not isinstance(folder, Path):
        return None
    found = (folder / HOME).stat()
    return f"{found.st_dev}:{found.st_ino}" if found.st_ino else None


def look_for_original(folder: UPath, ledger: Ledger, record: StudyRow) -> Copy | None:
    """None if the study is where it was agreed to, or was moved here. It records a move, and marks a copy."""
    number, mark = _number(folder), folder / HOME / _MARK
    if not record.started_at or (record.folder, record.folder_number) == (str(folder), number):
        return None
    if record.folder != str(folder) and (mark.exists() or not number or number != record.folder_number):
        batches = ledger.batches.all()
        token = batches[-1].token if batches else None
        others = (other for other in _candidates(folder, record.folder) if _number_differs(other, number))
        original = next((o for o in others if shares_history(folder / HOME, o / HOME, token)), None)
        if original and not mark.exists():
            mark.write_text(str(original), "utf-8")
        if original and record.folder:
            in_use = ledger.is_shared or any(batch.phase in UNSETTLED for batch in batches)
            return Copy(str(original), can_run=not in_use)
        if mark.exists():
            return Copy(mark.read_text("utf-8"), can_run=True)
        if not token:
            return Copy(record.folder or "another study", can_run=True)
    record_folder(folder, ledger)
    return None


def _candidates(folder: UPath, recorded: str | None) -> list[UPath]:
    """Where the original could be: at the recorded address, or beside this folder if both were moved."""
    found = []
    with suppress(InputError):  # A bucket that this machine cannot reach.
        found += [address(recorded)] if recorded else []
    if not (found and found[0].name == folder.name):
        found += [home.parent for home in folder.parent.glob(f"*/{HOME}")]
    return [other for other in found if other != folder]


def _number_differs(other: UPath, number: str | None) -> bool:
    """False for a folder that is gone, a known copy, or this same folder under another name."""
    try:
        return not (other / HOME / _MARK).exists() and (not number or _number(other) != number)
    except OSError:
        return False
