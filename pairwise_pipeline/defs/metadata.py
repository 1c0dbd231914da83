"""What the assets show. Dagster's history outlives a study, so it gets nothing of the samples but IDs."""

import math
import re
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from hashlib import file_digest
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.providers.requests import RequestFormat
from pairwise_pipeline.report.frame import as_svg
from pairwise_pipeline.report.table import ranking_plot
from pairwise_pipeline.study.study import OpenStudy, digest
from pairwise_pipeline.table_files import newest, read_result

Metadata = dict[str, Any]
Rows = Sequence[Mapping[str, Any]]
TABLE_KINDS = {"csv", "parquet"}
PREVIEW_ROWS = 10
_BATCHES_SHOWN, _EXPIRIES_SHOWN = 25, 200
_CELL_CHARACTERS = 300

# A batch's columns. An asset shows only those that cannot change before it is materialized again.
AS_SENT = {
    "batch_id": "string",
    "requests": "int",
    "round": "int",
    "route": "string",
    "expires_at": "string",
}
AS_REPORTED = {"batch_id": "string", "status": "string", "progress": "float", "retry_of": "string"} | AS_SENT
AS_INGESTED = AS_REPORTED | {
    "answered": "int",
    "expired": "int",
    "cost_usd": "float",
    "unconfirmed_usd": "float",
}


def tidy(value: Any) -> Any:
    """Four decimals, or three digits of a figure that is too small for that."""
    if isinstance(value, float):
        return float(round(value, 4) if abs(value) >= 0.01 else f"{value:.3g}")
    return value.value if isinstance(value, StrEnum) else value


def _cell(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _CELL_CHARACTERS:
        return f"{value[:_CELL_CHARACTERS]}…"
    return tidy(value)


def preview(columns: Mapping[str, str], rows: Rows) -> dg.TableMetadataValue:
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in columns.items()])
    records = [dg.TableRecord({name: _cell(row[name]) for name in columns}) for row in rows]
    return dg.MetadataValue.table(records, schema)


def table(count: int, columns: Mapping[str, str], rows: Rows, where: Any) -> Metadata:
    shown = preview(columns, rows)
    return {
        "dagster/row_count": count,
        "dagster/column_schema": shown.schema,
        "preview": shown,
        "path": dg.MetadataValue.path(str(where)),
    }


def result_table(
    study: OpenStudy, name: str, private: Collection[str] = (), rows: int = PREVIEW_ROWS
) -> Metadata:
    """The start of a result file, without its `private` columns. It is empty if there is no such file."""
    if not (path := newest(study.results / f"{name}.parquet")).exists():
        return table(0, {"ID": "string"}, [], study.results)
    with path.open("rb") as stream:
        file = pq.ParquetFile(stream, pre_buffer=False)
        count = file.metadata.num_rows
        first = next(file.iter_batches(rows, use_threads=False)).to_pylist() if count else []
    columns = {f.name: str(f.type).removeprefix("large_") for f in file.schema_arrow if f.name not in private}
    return table(count, columns, first, study.results / f"{name}.csv")


def ranking(study: OpenStudy) -> dg.MarkdownMetadataValue:
    """Dagster shows images only inside Markdown. This one holds no words of the user's."""
    scores = read_result(study.results, "scores", ["score", "lower", "upper"]).to_pandas().dropna()
    picture = b64encode(as_svg(ranking_plot(scores)).encode()).decode()
    caption = f"Scores and 95% intervals of {len(scores):,} samples, best first on each scale"
    return dg.MetadataValue.md(f"![{caption}](data:image/svg+xml;base64,{picture})")


def file_version(study: OpenStudy, *names: str) -> str:
    """A digest of those of the result files that exist."""
    digests = []
    for name in names:
        if (path := newest(study.results / name)).exists():
            with path.open("rb") as file:
                digests.append(file_digest(file, "sha256").hexdigest())  # type: ignore[call-overload]
    return digest(digests)


def sample_table(study: OpenStudy) -> Metadata:
    rows = [{"ID": row.id, "characters": row.length} for row in study.ledger.samples.first(PREVIEW_ROWS)]
    where = study.folder / study.settings.samples.path
    return table(study.ledger.study().samples, {"ID": "string", "characters": "int"}, rows, where)


def request_table(study: OpenStudy, status: Status, columns: Mapping[str, str]) -> Metadata:
    """All requests so far, previewing those that wait to be sent."""
    requests = study.ledger.requests
    first = requests.select(state=State.WAITING, limit=PREVIEW_ROWS) or requests.select(limit=PREVIEW_ROWS)
    ids = study.ledger.samples.ids([key for row in first for key in (row.first, row.second)])
    rows = [
        {**row._asdict(), "ID1": ids[row.first], "ID2": ids[row.second], "prompt_bytes": row.size}
        for row in first
    ]
    return table(status.planned - status.unpaired, columns, rows, study.home)


def request(study: OpenStudy) -> Metadata:
    """The prompt as the judge reads it, but for the texts and their context, and the body around it."""
    form = RequestFormat(study.format.dialect, study.settings.trait.resolved(), study.template)
    prompt = form.prompt("{SAMPLE_1}", "{SAMPLE_2}", "{CONTEXT}\n\n")
    # A fence longer than any in the prompt keeps all of it plain text.
    fence = "```" + max(re.findall("`+", prompt), key=len, default="")
    return {
        "prompt": dg.MetadataValue.md(f"{fence}text\n{prompt}\n{fence}"),
        "body": dg.MetadataValue.json(form.dialect.body("{PROMPT}")),
    }


def batch_table(study: OpenStudy, batches: Rows, columns: Mapping[str, str]) -> tuple[str, Metadata]:
    """Its version, and its metadata. The preview has the newest batches, and older ones that expired."""
    version = digest([[batch[name] for name in columns] for batch in batches])
    older = [batch for batch in batches[:-_BATCHES_SHOWN] if batch["state"] == BatchState.EXPIRED]
    shown = [*older[-_EXPIRIES_SHOWN:], *batches[-_BATCHES_SHOWN:]]
    return version, table(len(batches), columns, shown[::-1], study.home)


def expiries(status: Status) -> Metadata:
    """Each batch that left requests unanswered by expiring, with the batches that resent them."""
    resent: dict[str, list[str]] = {}
    for batch in status.batches:
        resent.setdefault(batch["retry_of"], []).append(batch["batch_id"])
    rows = [
        batch | {"resent_in": ", ".join(resent.get(batch["batch_id"], []))}
        for batch in status.batches[::-1]
        if batch["expired"]
    ]
    columns = {"batch_id": "string", "requests": "int", "expired": "int", "resent_in": "string"}
    return {"expiries": preview(columns, rows[:_EXPIRIES_SHOWN])} if rows else {}


def progress(status: Status) -> Metadata:
    """Only for assets of the job publish_results, which runs whenever these change.

    The figures are numbers, so that Dagster plots them over time.
    """
    counts = (
        "planned",
        "answered",
        "in_flight",
        "waiting",
        "gaps",
        "spent_usd",
        "unconfirmed_usd",
        "cost_to_finish_usd",
    )
    return {
        "state": str(status.state),
        "next_step": status.next_step,
        "simulated": status.simulated,
        # Rounded down, so that 1 means all.
        "completeness": math.floor(10_000 * status.answered / max(status.planned, 1)) / 10_000,
        **{name: tidy(getattr(status, name)) for name in counts},
        **({"warnings": " ".join(status.warnings)} if status.warnings else {}),
    }
