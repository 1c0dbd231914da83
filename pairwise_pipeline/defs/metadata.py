"""What the assets show in Dagster. Users' text goes into tables and text values, never into Markdown."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum
from typing import Any

import dagster as dg
import pyarrow.parquet as pq

from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.results.status import Status
from pairwise_pipeline.results.table_files import newest
from pairwise_pipeline.study.study import Study

Metadata = dict[str, Any]
PREVIEW_ROWS = 10
_CELL_CHARACTERS = 200
_BATCH_COLUMNS = {
    **{"batch_id": "string", "status": "string", "progress": "float"},
    **dict.fromkeys(("requests", "answered", "expired", "round"), "int"),
    **{"expires_at": "string", "retry_of": "string", "route": "string", "cost_usd": "float"},
}


def _cell(value: Any) -> Any:
    if isinstance(value, str) and len(value) > _CELL_CHARACTERS:
        return f"{value[:_CELL_CHARACTERS]}…"
    if isinstance(value, StrEnum):
        return value.value
    return float(f"{value:.4g}") if isinstance(value, float) else value


def table(count: int, columns: Mapping[str, str], rows: Sequence[Mapping[str, Any]], where: Any) -> Metadata:
    schema = dg.TableSchema([dg.TableColumn(name, kind) for name, kind in columns.items()])
    records = [dg.TableRecord({name: _cell(row[name]) for name in columns}) for row in rows[:PREVIEW_ROWS]]
    return {
        "dagster/row_count": count,
        "dagster/column_schema": schema,
        "preview": dg.MetadataValue.table(records, schema),
        "path": dg.MetadataValue.path(str(where)),
    }


def result_table(study: Study, name: str, private: Collection[str] = ()) -> Metadata:
    """Dagster's history outlives the study, so the `private` columns are left out."""
    with newest(study.results / f"{name}.parquet").open("rb") as stream:
        file = pq.ParquetFile(stream, pre_buffer=False)
        rows = (
            next(file.iter_batches(PREVIEW_ROWS, use_threads=False)).to_pylist()
            if file.metadata.num_rows
            else []
        )
    columns = {f.name: str(f.type).removeprefix("large_") for f in file.schema_arrow if f.name not in private}
    return table(file.metadata.num_rows, columns, rows, study.results / f"{name}.csv")


def sample_table(study: Study) -> Metadata:
    """Without the texts, which Dagster's history would keep after the study is gone."""
    rows = [{"ID": row.id, "characters": row.length} for row in study.ledger.samples.first(PREVIEW_ROWS)]
    where = study.folder / study.settings.samples.path
    return table(study.ledger.study().samples, {"ID": "string", "characters": "int"}, rows, where)


def request_table(study: Study, status: Status, columns: Mapping[str, str]) -> Metadata:
    """All requests so far, previewing those that wait to be sent."""
    requests = study.ledger.requests
    first = requests.select(state=State.WAITING, limit=PREVIEW_ROWS) or requests.select(limit=PREVIEW_ROWS)
    ids = study.ledger.samples.ids([key for row in first for key in (row.first, row.second)])
    rows = [
        {**row._asdict(), "ID1": ids[row.first], "ID2": ids[row.second], "prompt_bytes": row.size}
        for row in first
    ]
    return table(status.planned - status.unpaired, columns, rows, study.home)


def batch_table(study: Study, batches: Sequence[Mapping[str, Any]], where: Any = None) -> Metadata:
    """The newest first."""
    return table(len(batches), _BATCH_COLUMNS, batches[::-1], where or study.home)


def progress(status: Status) -> Metadata:
    """Numbers, so that Dagster plots them over time."""
    counts = ("planned", "answered", "in_flight", "waiting", "gaps", "spent_usd", "cost_to_finish_usd")
    return {
        "state": str(status.state),
        "next_step": status.next_step,
        "simulated": status.simulated,
        "completeness": status.answered / status.planned if status.planned else 0.0,
        **{name: getattr(status, name) for name in counts},
    }
