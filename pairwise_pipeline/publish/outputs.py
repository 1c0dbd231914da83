"""Writing the result files that are out of date."""

from dataclasses import asdict, replace
from pathlib import PureWindowsPath
from typing import Any

import pyarrow as pa
from upath import UPath

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.policy.next_action import NextAction, next_action
from pairwise_pipeline.policy.staleness import OUTPUTS, edition, is_due
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.scores import FURTHER_TABLES, sections
from pairwise_pipeline.publish.tables import batches_table, gaps_table, judgments_table, scores_table
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.page import render
from pairwise_pipeline.results.decisions import decision_sections, write_audit, write_grades
from pairwise_pipeline.study.study import SERVER, Study, digest
from pairwise_pipeline.study.table_files import (
    newest,
    put_in_place,
    read_chunks,
    read_parquet,
    write_atomically,
    write_optional,
    write_table,
)

FILES = {
    "gaps": ("gaps.csv", "gaps.parquet", "batches.csv", "batches.parquet"),
    "judgments": ("judgments.csv", "judgments.parquet"),
    "scores": ("scores.csv", "scores.parquet"),
    "grades": ("boundaries.csv", "boundaries.parquet", "review.csv", "review.parquet"),
    "audit": ("audit.csv", "audit.parquet"),
    "report": ("report.html",),
}


def _files(study: Study, snapshot: Snapshot, name: str) -> list[UPath]:
    """An output that wrote only some of its files, because the study needs no more, says which."""
    summary = snapshot.outputs[name].summary if name in snapshot.outputs else {}
    return [study.results / file for file in summary.get("files", FILES[name])]


def _is_written(study: Study, snapshot: Snapshot, name: str) -> bool:
    return name in snapshot.outputs and all(path.exists() for path in _files(study, snapshot, name))


def publish(study: Study, *names: str) -> tuple[Status, Summary]:
    """Bring these outputs up to date. Returns the study's status, and the last one's summary."""
    snapshot, summary = study.snapshot(), {}
    action = next_action(study, snapshot)
    for name in names:
        for path in _files(study, snapshot, name):
            put_in_place(path)
        if _is_written(study, snapshot, name) and not (
            action.may_publish and is_due(study, snapshot, name, action.state, action.moving, eager=True)
        ):
            summary = snapshot.outputs[name].summary
        elif action.may_publish:
            if name == "report":
                _require_tables(study, snapshot, action)
            elif name in ("grades", "audit"):
                _require_scores(study, snapshot, name)
            study.results.mkdir(0o700, exist_ok=True)
            summary = _WRITERS[name](study, status(study, snapshot, action))
            study.ledger.note_output(name, edition(study, snapshot, name, action.state), summary)
            snapshot = replace(snapshot, outputs=study.ledger.outputs())
        else:
            raise Stopped(action.next_step)
    return status(study, snapshot, action), summary


def files_are_in_place(study: Study, snapshot: Snapshot) -> bool:
    """The ledger cannot tell that a result file was deleted, or was open in Excel when it was written."""
    paths = (path for name in OUTPUTS for path in _files(study, snapshot, name))
    return all(path.exists() and newest(path) == path for path in paths)


def written_summary(study: Study, name: str) -> Summary:
    """That of the output as it was last written, or an empty one. This writes nothing."""
    written = study.ledger.outputs().get(name)
    return written.summary if written else {}


def has_scores(study: Study) -> bool:
    """Whether scores that rest on verdicts are in results/."""
    judgments = written_summary(study, "scores").get("judgments")
    return bool(judgments) and (study.results / "scores.parquet").exists()


def _require_scores(study: Study, snapshot: Snapshot, name: str) -> None:
    if not _is_written(study, snapshot, "scores"):
        raise Stopped(
            f"{name} is made from scores, which is missing. Launch the job publish_results, or use "
            "`pairwise run`."
        )


def _require_tables(study: Study, snapshot: Snapshot, action: NextAction) -> None:
    """The report is made from the tables' files, and must not pass off old scores as the final ones."""
    for name in (name for name in OUTPUTS if name != "report"):
        # The gaps can change later in the very run that wrote them. The report is then due again.
        may_lag = action.moving or name == "gaps"
        outdated = not may_lag and is_due(study, snapshot, name, action.state, moving=False, eager=True)
        if outdated or not _is_written(study, snapshot, name):
            raise Stopped(
                f"The report is made from {name}, which is missing or out of date. Launch the job "
                "publish_results, or use `pairwise run`."
            )


def _gaps(study: Study, now: Status) -> Summary:
    write_table(study.results, "gaps", gaps_table(study, now))
    write_table(study.results, "batches", [batches_table(now)])
    return {}


def _judgments(study: Study, now: Status) -> Summary:
    write_table(study.results, "judgments", judgments_table(study, now.simulated))
    ids = read_result(study, "judgments", ["custom_id"])["custom_id"]
    return {"rows": len(ids), "distinct_ids": len(ids.unique())}


def _scores(study: Study, now: Status) -> Summary:
    table, summary, further = scores_table(study, now.simulated)
    write_table(study.results, "scores", [table])
    optional = dict.fromkeys(FURTHER_TABLES) | further
    summary["files"] = [*FILES["scores"], *write_optional(study.results, optional, now.simulated)]
    if summary["judgments"]:
        study.ledger.note_round(now.round, judgments=summary["judgments"], reliability=summary["reliability"])
    return summary


def read_result(study: Study, name: str, columns: list[str] | None = None) -> pa.Table:
    return read_parquet(study.results / f"{name}.parquet", columns)


def _report(study: Study, now: Status) -> Summary:
    ledger = study.ledger
    ids, keys, lengths = ledger.samples.current("length")
    texts = ledger.samples.texts(keys) if study.settings.report.include_texts else None
    summary, scores = ledger.outputs()["scores"].summary, read_result(study, "scores").to_pandas()
    findings = Findings(
        status=asdict(now) | {"next_step": _without_places(study, now.next_step)},
        summary=summary,
        scores=scores,
        sections=[
            *decision_sections(ledger.outputs(), scores),
            *sections(summary, scores, lambda name: read_result(study, name).to_pandas()),
        ],
        lengths=dict(zip(ids, lengths, strict=True)),
        left_out=ledger.study().left_out or {},
        judgments=read_result(
            study, "judgments", ["ID1", "ID2", "better_sample", "round", "model", "log_odds", "margin"]
        ),
        reasons=lambda: read_chunks(study.results / "judgments.parquet", ["content", "thoughts"]),
        gaps=read_result(study, "gaps"),
        rounds=[row._asdict() | {"design": row.design and _shareable(row.design)} for row in ledger.rounds()],
        methods=_methods(study),
        texts={id_: texts[key] for id_, key in zip(ids, keys, strict=True)} if texts else None,
    )
    page = render(findings)
    write_atomically(study.results / "report.html", page)
    return {"bytes": len(page)}


def _without_places(study: Study, message: str) -> str:
    """A message for the study's owner can name its folder or its server."""
    places = {str(study.folder): study.name}
    for judge in (study.ledger.study().judge or {}, study.judge):
        places[judge.get(SERVER) or ""] = "(address left out)"
    for place in sorted(filter(None, places), key=len, reverse=True):
        message = message.replace(place, places[place])
    return message


def _shareable(table: dict[str, Any]) -> dict[str, Any]:
    """A table of settings with its paths cut to their last part, and without the pairs file's digest."""
    paths = {key: PureWindowsPath(table[key]).name for key in ("path", "anchor") if table.get(key)}
    return {key: value for key, value in (table | paths).items() if key != "pairs"}


def _methods(study: Study) -> dict[str, Any]:
    """The report is made to be shared, so folders, addresses and anything about keys stay out."""
    record, settings = study.ledger.study(), study.settings.model_dump()
    ids, _, digests = study.ledger.samples.current("digest")
    judge, pairs = dict(record.judge or study.judge), dict(record.design or settings["pairs"])
    trait = {"name": judge.pop("trait name"), "description": judge.pop("trait description")}
    trait["context"] = judge.pop("context", None)
    judge.pop(SERVER, None)
    template, pairs_digest = judge.pop("template"), pairs.get("pairs")
    return {
        "settings": {
            **{name: _shareable(table) for name, table in settings.items() if table and name != "report"},
            "trait": trait,
            "judge": settings["judge"] | judge | {"base_url": None, "api_key_env": None},
            "pairs": _shareable(pairs),
            "limits": {
                k: settings["limits"][k] for k in ("budget_usd", "max_attempts", "live_after_attempts")
            },
            "sandbox": settings["sandbox"] | {"required_key": None},
        },
        "template": template,
        "own_server": bool(settings["judge"]["base_url"]),
        "samples_digest": digest(ids, digests),
        "pairs_digest": pairs_digest,
    }


_WRITERS = {
    "gaps": _gaps,
    "judgments": _judgments,
    "scores": _scores,
    "grades": write_grades,
    "audit": write_audit,
    "report": _report,
}
