"""Noticing a ledger that is older than the study: one that was restored from a backup, or lost.

How far the study has come is marked in results/, outside the ledger's own folder. The mark is written after
the ledger and read before it, so a sound ledger is never behind it.

A whole folder that was restored has an old mark too. So a second one lies beside the folder, and the
provider's list of batches is looked at as well.
"""

import csv
import json
import re
from contextlib import suppress
from itertools import islice, starmap
from uuid import uuid4

from upath import UPath

from pairwise_pipeline.ledger.rows import Batch, Route
from pairwise_pipeline.providers.base import ProviderError
from pairwise_pipeline.study.study import OpenStudy

_MARK, _MARKS = ".progress.json", ".pairwise-progress"


def result_files(study: OpenStudy, batch: Batch) -> dict[str, UPath]:
    """Where each of the batch's results is kept, by the provider's name for it."""
    named = (batch.results or {}).items()
    return {
        result: study.home / "batches" / f"{_stem(batch.key, batch.batch_id)}.{name}.jsonl"
        for name, result in named
    }


def _stem(key: int, batch_id: str | None) -> str:
    return re.sub(r"[^\w-]", "_", f"{key:04}-{batch_id}")[:100]


def mark_progress(study: OpenStudy) -> None:
    """Call this outside any transaction, and never for a ledger that is behind."""
    token, counts = study.ledger.batches.progress()
    if token:
        # An older ledger could reach the same total by collecting other batches, so each one is listed.
        mark = {"token": token, "counts": counts, "settled": study.ledger.batches.column("settled")}
        study.results.mkdir(0o700, exist_ok=True)
        (study.results / _MARK).write_text(json.dumps(mark))


def mark_claim(study: OpenStudy, batch: Batch) -> None:
    with suppress(OSError):  # The folder above may be somebody else's.
        (study.folder.parent / _MARKS).mkdir(0o700, exist_ok=True)
        (study.folder.parent / _MARKS / str(study.ledger.study().lineage)).write_text(batch.token)


def new_lineage(study: OpenStudy) -> None:
    """From here on, what other copies of the folder buy is no concern of this one."""
    study.ledger.update_study(lineage=uuid4().hex[:12])


def bought_elsewhere(study: OpenStudy, ask_provider: bool = True) -> bool:
    """Whether the study has sent a batch that this folder does not know."""
    if not (lineage := study.ledger.study().lineage):
        return False
    tokens = list[str]()
    with suppress(OSError):
        tokens.append((study.folder.parent / _MARKS / lineage).read_text())
    # Not every server lists its batches.
    with suppress(ProviderError):
        tokens += study.client.tokens() if ask_provider and study.dialect.route == Route.BATCH else []
    known = set(study.ledger.batches.column("token").values())
    return any(token.endswith(lineage) and token not in known for token in tokens)


def _listed_answers(study: OpenStudy) -> dict[str, int]:
    """What the result tables say each batch answered. They stand in for a mark that is missing."""
    listed: dict[str, int] = {}
    with suppress(OSError, csv.Error, KeyError, TypeError, ValueError):
        with (study.results / "judgments.csv").open(encoding="utf-8-sig", errors="replace") as file:
            listed |= {row["batch_id"]: 1 for row in islice(csv.DictReader(file), 1)}
        with (study.results / "batches.csv").open(encoding="utf-8-sig", errors="replace") as file:
            listed |= {row["batch_id"]: int(row["answered"]) for row in csv.DictReader(file)}
    return listed


def ledger_is_behind(study: OpenStudy) -> str | None:
    """What to tell a person, if the study's folder shows purchases that its ledger does not know."""
    mark, files = None, set()
    with suppress(OSError, ValueError):
        mark = json.loads((study.results / _MARK).read_bytes())
    with suppress(OSError):
        files = {path.name.split(".")[0] for path in (study.home / "batches").glob("[0-9]*.jsonl")}
    listed = {} if mark else _listed_answers(study)

    batches = study.ledger.batches
    ids = batches.column("batch_id")
    behind = not files <= set(starmap(_stem, ids.items()))
    if mark:
        behind |= mark["token"] not in batches.column("token").values()
        behind |= any(
            ours < marked for ours, marked in zip(batches.progress()[1], mark["counts"], strict=True)
        )
        settled = batches.column("settled")
        behind |= any(settled.get(int(key), 0) < count for key, count in mark.get("settled", {}).items())
    elif listed:
        answered = {ids.get(key): count for key, count in batches.column("answered").items()}
        behind |= any(answered.get(batch_id, -1) < count for batch_id, count in listed.items())
    if not behind:
        return None
    return (
        "This study has bought answers that its ledger does not know: the ledger is an older copy, or was "
        "lost. So nothing is sent, and results/ is left as it is. Put back the newest .pairwise folder. "
        "Without it, `pairwise score` can still score results/judgments.csv. To buy the missing answers "
        "again instead, move results/ and .pairwise/batches out of the study's folder."
    )
