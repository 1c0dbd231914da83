"""Writing the result files that are out of date."""

from dataclasses import replace
from hashlib import sha256
from itertools import chain
from typing import Any

from upath import UPath

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.policy.next_action import next_action
from pairwise_pipeline.policy.staleness import OUTPUTS, RESULTS_VERSION, edition, is_due
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.gradebook import hand_back
from pairwise_pipeline.publish.report import page_of
from pairwise_pipeline.publish.scores import analysed, findings_of
from pairwise_pipeline.publish.tables import batches_table, gaps_table, judgments_table
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.table_files import (
    newest,
    put_in_place,
    read_result,
    write_atomically,
    write_optional,
    write_table,
)

FILES = {
    "gaps": ("gaps.csv", "gaps.parquet", "batches.csv", "batches.parquet"),
    "judgments": ("judgments.csv", "judgments.parquet"),
    "scores": ("scores.csv", "scores.parquet"),
    "report": ("report.html",),
}


def _files(study: OpenStudy, snapshot: Snapshot, name: str) -> list[UPath]:
    """An output that wrote only some of its files, because the study needs no more, says which."""
    summary = snapshot.outputs[name].summary if name in snapshot.outputs else {}
    return [study.results / file for file in summary.get("files", FILES[name])]


def _fingerprint(files: list[UPath]) -> str | None:
    """It tells restored files from ours. CSV files do not count, since people sort them and save them."""
    ends = sha256()
    for path in files:
        if not newest(path).exists():
            return None
        if path.suffix != ".csv":
            with newest(path).open("rb") as file:
                file.seek(max(file.seek(0, 2) - 65_536, 0))
                ends.update(file.read())
    return ends.hexdigest()


def _is_written(study: OpenStudy, snapshot: Snapshot, name: str) -> bool:
    written = snapshot.outputs[name].summary.get("fingerprint") if name in snapshot.outputs else None
    return bool(written) and written == _fingerprint(_files(study, snapshot, name))


def publish(study: OpenStudy, *names: str) -> tuple[Status, dict[str, Any]]:
    """Bring these outputs up to date. Returns the study's status, and the last one's summary."""
    snapshot, summary = study.snapshot(), {}
    action = next_action(study, snapshot)
    # The report is made from the tables' files.
    for name in OUTPUTS if "report" in names else names:
        for path in _files(study, snapshot, name):
            put_in_place(path)
        if _is_written(study, snapshot, name) and not (
            action.may_publish and is_due(study, snapshot, name, action.state, action.moving, eager=True)
        ):
            summary = snapshot.outputs[name].summary
        elif action.may_publish:
            study.results.mkdir(0o700, exist_ok=True)
            summary = _WRITERS[name](study, status(study, snapshot, action))
            files = [study.results / file for file in summary.get("files", FILES[name])]
            stored = summary | {"fingerprint": _fingerprint(files)}
            study.ledger.note_output(name, edition(study, snapshot, name, action.state), stored)
            snapshot = replace(snapshot, outputs=study.ledger.outputs())
        else:
            raise Stopped(action.next_step)
    return status(study, snapshot, action), summary


def files_are_in_place(study: OpenStudy, snapshot: Snapshot) -> bool:
    """The ledger cannot tell that a file was deleted or restored, or was open in Excel when written."""
    paths = (path for name in OUTPUTS for path in _files(study, snapshot, name))
    return all(_is_written(study, snapshot, name) for name in OUTPUTS) and all(newest(p) == p for p in paths)


def has_scores(study: OpenStudy) -> bool:
    """Whether scores that rest on verdicts are in results/."""
    path = newest(study.results / "scores.parquet")
    return (
        "scores" in study.ledger.outputs()
        and path.exists()
        and bool(len(read_result(study.results, "scores", ["ID"])))
    )


def closing_notes(study: OpenStudy) -> list[str]:
    """What became of the roster, the teachers' files and the gradebook. These name people."""
    written, taken_in = study.ledger.outputs().get("scores"), study.ledger.study().notes or {}
    return [*chain(*taken_in.values()), *(written.summary.get("notes", ()) if written else ())]


def _gaps(study: OpenStudy, now: Status) -> dict[str, Any]:
    write_table(study.results, "gaps", gaps_table(study, now))
    write_table(study.results, "batches", [batches_table(now)])
    return {}


def _judgments(study: OpenStudy, now: Status) -> dict[str, Any]:
    write_table(study.results, "judgments", judgments_table(study, now.simulated))
    ids = read_result(study.results, "judgments", ["custom_id"])["custom_id"]
    return {"rows": len(ids), "distinct_ids": len(ids.unique())}


def _scores(study: OpenStudy, now: Status) -> dict[str, Any]:
    """The fit and every analysis of it. Some add columns to the scores, so they are written together."""
    table, found = analysed(study, now.simulated)
    write_table(study.results, "scores", [table])
    graded = hand_back(study, table, found, now.simulated)
    files = [*FILES["scores"], *write_optional(study.results, found.tables, now.simulated), *graded.files]
    if (fit := found.overview).judgments:
        study.ledger.note_round(now.round, judgments=fit.judgments, reliability=fit.reliability)
    return found.stored() | {
        "version": RESULTS_VERSION,
        "files": files,
        "notes": graded.notes,
        "grades_changed": graded.changed,
        "failed": found.carried_over(study.name),
    }


def _report(study: OpenStudy, now: Status) -> dict[str, Any]:
    found = findings_of(study)
    page = found.report(page_of(study, now, found.overview))
    write_atomically(study.results / "report.html", page)
    return {"bytes": len(page)}


_WRITERS = {
    "gaps": _gaps,
    "judgments": _judgments,
    "scores": _scores,
    "report": _report,
}
