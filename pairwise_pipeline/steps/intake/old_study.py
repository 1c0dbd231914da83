"""Reading the finished study that `[scale] anchor` names, without changing a byte of it."""

import json
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from pairwise_pipeline.analyses.grades.result import AGREES
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger import database
from pairwise_pipeline.ledger.ledger import Ledger, LedgerCopy, Snapshot
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.readers.tables.columns import matching_columns
from pairwise_pipeline.study.copies import HOME
from pairwise_pipeline.study.pupils import ROSTER_ID, read_pupils
from pairwise_pipeline.study.settings import load_settings
from pairwise_pipeline.table_files import newest, read_parquet

MOST_GAPS = 0.02
"""The share of its requests that an anchor study may have given up on."""


def refusal(folder: UPath, why: str) -> InputError:
    return InputError(f'study.toml: [scale] anchor names "{folder.name}", {why}')


@dataclass(frozen=True)
class OldStudy:
    ledger: Ledger
    # The samples on its main scale, best first: ID, score and se as it published them.
    scores: pd.DataFrame
    # How it graded, if it did.
    grading: dict[str, Any] | None
    # As `Findings.carried_over` gave them.
    failed: dict[str, str]


def stamp(folder: UPath) -> str:
    """Changes whenever the study's published scores, grades or audit do."""
    files = _scores_file(folder), newest(folder / "results" / "audit.parquet")
    return sha256(b"".join(b"." + file.read_bytes() for file in files if file.is_file())).hexdigest()


def _scores_file(folder: UPath) -> UPath:
    return newest(folder / "results" / "scores.parquet")


@contextmanager
def open_finished(folder: UPath) -> Iterator[OldStudy]:
    if not folder.is_dir():
        raise refusal(folder, f"but there is no folder {folder}. Give its path from this study's folder.")
    if not database.exists(folder / HOME):
        raise refusal(folder, "which has not been run, or has lost its .pairwise folder. Finish it first.")
    with closing(LedgerCopy(folder / HOME)) as ledger:
        yield _finished(folder, ledger)


def _finished(folder: UPath, ledger: Ledger) -> OldStudy:
    now = ledger.snapshot(None)
    answered = now.counts[State.ANSWERED]
    if not answered or now.unsent or now.unsettled or now.counts[State.GAP] > MOST_GAPS * answered:
        raise refusal(folder, "which is not finished. `pairwise status` on it says what it needs.")
    if "group_column" in (now.study.roles or {}):
        raise refusal(folder, "which has a scale for each group. Name a study without group_column.")
    stale = refusal(folder, "whose results are missing or out of date. `pairwise run` on it writes them.")
    if not _scores_file(folder).is_file():
        raise stale
    scores = read_parquet(_scores_file(folder), ["ID", "score", "se", "comparisons", "component"]).to_pandas()
    stored = now.outputs["scores"].summary if "scores" in now.outputs else {}
    # Release 0.2 stored these two at the top level, the first under another name.
    links = (stored.get("Growth") or stored.get("scale") or {}).get("links", 0)
    grading = stored.get("Grades", stored).get("grading")
    # A verdict counts for two samples, but a link's other sample is not in this table.
    has_every_verdict = scores["comparisons"].sum() + links == 2 * answered
    if not has_every_verdict or set(scores["ID"]) != set(ledger.samples.current()[0]):
        raise stale
    on_scale = np.asarray(scores["component"].fillna(0) == 1)
    scores = scores.loc[on_scale, ["ID", "score", "se"]].reset_index(drop=True)
    failed = stored["failed"] if "failed" in stored else _failed_in_release_2(folder.name, now)
    # A study with no boundaries passes none on, and so no doubt about them.
    return OldStudy(
        ledger, scores, grading, {n: fact for n, fact in failed.items() if grading or n != "levels_marked"}
    )


def _failed_in_release_2(name: str, now: Snapshot) -> dict[str, str]:
    """Release 0.2 stored the grades and the audit as outputs of their own, and no checks."""
    held: dict[str, Any] = {key: output.summary.get(key) or {} for key, output in now.outputs.items()}
    failed = {
        "fair_to_length" if effect["level"] is None else "fair_to_groups": "The audit found signs of bias."
        for effect in held.get("audit", {}).get("effects", ())
        if effect["flagged"]
    }
    if (found := held.get("grades", {}).get("agreement")) and (qwk := found["qwk"]["value"]) < AGREES:
        failed["grades_agree"] = f"The grades’ agreement with the marks (QWK) is {qwk:z.2f}."
    return {check: f"From {name}: {fact}" for check, fact in failed.items()}


def students(ledger: Ledger, column: str) -> dict[str, str]:
    """Each sample's student, by ID, in a form that ignores capitals and spacing. Blanks are left out.

    `column` is the exact name of one of the table's other columns, or else stands for its ID column.
    """
    ids, _, others = ledger.samples.current("others")
    names, columns = list(ids), ledger.study().other_columns or []
    # A platform's file names change from term to term, and the roster's IDs do not.
    column = ROSTER_ID if column == "ID" and ROSTER_ID in columns else column
    if column in columns:
        names = [json.loads(cells)[columns.index(column)] or "" for cells in others]
    plain = (" ".join(name.casefold().split()) for name in names)
    return {id_: name for id_, name in zip(ids, plain, strict=True) if name}


def old_students(folder: UPath, ledger: Ledger, column: str) -> dict[str, str]:
    """As `students`, whatever the column's capitals. Empty if the old study has no such column."""
    if found := matching_columns(pd.DataFrame(columns=ledger.study().other_columns), column):
        return students(ledger, found[0]) if len(found) == 1 else {}
    # The ledger does not keep the header of the ID column, but the samples file has it.
    header = None
    with suppress(InputError):
        header = read_pupils(folder, load_settings(folder)).about["id_column"]
    return (
        students(ledger, "ID") if matching_columns(pd.DataFrame(columns=["ID", header or ""]), column) else {}
    )
