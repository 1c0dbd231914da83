"""Noticing a ledger that is older than the study: one that was restored from a backup, or lost.

How far the study has come is marked in results/, outside the ledger's own folder. The mark is written after
the ledger and read before it, so a sound ledger is never behind it.
"""

import csv
import json
import re
from contextlib import suppress

from upath import UPath

from pairwise_pipeline.ledger.rows import Batch
from pairwise_pipeline.study.study import Study

_MARK = ".progress.json"


def result_files(study: Study, batch: Batch) -> dict[str, UPath]:
    """Where each of the batch's results is kept, by the provider's name for it."""
    named = (batch.results or {}).items()
    return {result: study.home / "batches" / f"{_stem(batch)}.{name}.jsonl" for name, result in named}


def _stem(batch: Batch) -> str:
    return re.sub(r"[^\w-]", "_", f"{batch.key:04}-{batch.batch_id}")[:100]


def mark_progress(study: Study) -> None:
    """Call this outside any transaction."""
    study.ledger.flush()
    if (batches := study.ledger.batches.all()) and not ledger_is_behind(study):
        study.results.mkdir(0o700, exist_ok=True)
        mark = {"token": batches[-1].token, "settled": sum(batch.settled for batch in batches)}
        (study.results / _MARK).write_text(json.dumps(mark))


def ledger_is_behind(study: Study) -> str | None:
    """What to tell a person, if the study's folder shows purchases that its ledger does not know."""
    mark, listed, stems = None, [], set()
    with suppress(OSError, ValueError):
        mark = json.loads((study.results / _MARK).read_bytes())
    with suppress(OSError):
        stems = {path.name.split(".")[0] for path in (study.home / "batches").glob("[0-9]*.jsonl")}
    if not mark:
        with suppress(OSError, csv.Error):
            table = (study.results / "batches.csv").read_text("utf-8-sig", "replace").splitlines(True)
            listed = [row for row in csv.DictReader(table) if row.get("batch_id") and row.get("answered")]
    batches = study.ledger.batches.all()
    answered = {batch.batch_id: batch.answered for batch in batches}
    # A batch whose id is not known yet may turn out to be the one that a file belongs to.
    unnamed = {f"{batch.key:04}" for batch in batches if not batch.batch_id}
    signs = (
        any(stem.split("-")[0] not in unnamed for stem in stems.difference(map(_stem, batches))),
        mark and all(batch.token != mark["token"] for batch in batches),
        mark and sum(batch.settled for batch in batches) < mark["settled"],
        any(
            row["answered"].isdigit() and answered.get(row["batch_id"], -1) < int(row["answered"])
            for row in listed
        ),
        not batches and any((study.results / f"judgments.{kind}").exists() for kind in ("csv", "parquet")),
    )
    if not any(signs):
        return None
    return (
        "This study has bought answers that its ledger does not know: the ledger is an older copy, or was "
        "lost. So nothing is sent, and results/ is left as it is. Put back the newest .pairwise folder. "
        "Without it, `pairwise score` can still score results/judgments.csv. To buy the missing answers "
        "again instead, move results/ and .pairwise/batches out of the study's folder."
    )
