"""The tables of judgments, gaps and batches, built from the ledger."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from pairwise_pipeline.judge.verdicts import MARGINS
from pairwise_pipeline.ledger.results import Part
from pairwise_pipeline.ledger.rows import OTHER_MODEL, TOKENS, State
from pairwise_pipeline.policy.approval import RETRY, StudyState
from pairwise_pipeline.policy.status import BATCH_COUNTS, BATCH_TIMES, Status
from pairwise_pipeline.study.judgments import positions
from pairwise_pipeline.study.study import OpenStudy

_TEXT, _WHOLE, _REAL, _FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_BATCHES = pa.schema(
    {
        **dict.fromkeys(("batch_id", "status", "retry_of"), _TEXT),
        **dict.fromkeys(BATCH_COUNTS, _WHOLE),
        **dict.fromkeys(BATCH_TIMES, _TEXT),
        **dict.fromkeys(TOKENS, _WHOLE),
        **{"cost_usd": _REAL, "round": _WHOLE, "route": _TEXT, "error": _TEXT, "unconfirmed_usd": _REAL},
        "simulated": _FLAG,
    }
)


class _Names:
    """Turns the ledger's keys into the IDs that users know."""

    def __init__(self, study: OpenStudy) -> None:
        self._ledger, self._batches = study.ledger, study.ledger.batches.all()
        self._batch_place = positions([batch.key for batch in self._batches])

    @cached_property
    def _ids(self) -> pa.Array:
        """By key. It is read late, as most tables of gaps are empty."""
        (ids, keys), (old_ids, old_keys, *_) = self._ledger.samples.current(), self._ledger.samples.anchors()
        return pa.array(ids + old_ids, _TEXT).take(positions(keys + old_keys))

    def sample(self, keys: Any) -> pa.Array:
        return self._ids.take(np.asarray(keys, np.int64)) if len(keys) else pa.array([], _TEXT)

    def batch(self, keys: Any, column: str = "batch_id") -> pa.Array:
        values = pa.array([getattr(batch, column) for batch in self._batches], _TEXT)
        return values.take(self._batch_place[np.asarray(keys, np.int64)])


def judgments_table(study: OpenStudy, simulated: bool) -> Iterator[pa.Table]:
    names = _Names(study)

    def columns(rows: Part) -> dict[str, Any]:
        first, second, verdict, batch = (
            np.array(rows[n], np.int64) for n in ("first", "second", "verdict", "batch")
        )
        return {
            "custom_id": pa.array(rows["custom_id"], _TEXT),
            "ID1": names.sample(first),
            "ID2": names.sample(second),
            "better_sample": pa.array(["SAMPLE_1", "SAMPLE_2"]).take(verdict - 1),
            "better_id": names.sample(np.where(verdict == 1, first, second)),
            "round": pa.array(rows["round"], _WHOLE),
            "batch_id": names.batch(batch),
            "attempt": pa.array(rows["attempts"], _WHOLE),
            **{name: pa.array(rows[name], _TEXT) for name in ("model", "content", "thoughts")},
            "probability": pa.array(rows["probability"], _REAL),
            **{name: pa.array(rows[name], _WHOLE) for name in TOKENS},
            "cost_usd": pa.array(rows["cost_usd"], _REAL),
            "route": names.batch(batch, "route"),
            "simulated": pa.repeat(simulated, len(batch)),
            "log_odds": pa.array(rows["log_odds"], _REAL),
            "margin": pa.array([None, *MARGINS], _TEXT).take(pa.array(rows["margin"], _WHOLE)),
        }

    return map(pa.table, map(columns, study.ledger.results.judgments()))


def gaps_table(study: OpenStudy, status: Status) -> Iterator[pa.Table]:
    names = _Names(study)
    steps = {
        State.RETRY: "Will be sent again." if status.state == StudyState.RUNNING else status.next_step,
        State.GAP: f"Given up on. Put the cause right, then use {RETRY}.",
    }

    def step(state: State, reason: str) -> str:
        return status.next_step if (state, reason) == (State.GAP, OTHER_MODEL) else steps[state]

    def columns(rows: Part) -> dict[str, Any]:
        return {
            "custom_id": pa.array(rows["custom_id"], _TEXT),
            "ID1": names.sample(rows["first"]),
            "ID2": names.sample(rows["second"]),
            **{name: pa.array(rows[name], _TEXT) for name in ("reason", "message")},
            "attempts": pa.array(rows["attempts"], _WHOLE),
            "next_step": pa.array(map(step, rows["state"], rows["reason"], strict=True), _TEXT),
            "batch_id": names.batch(rows["failed_in"]),
            "simulated": pa.repeat(status.simulated, len(rows["state"])),
        }

    return map(pa.table, map(columns, study.ledger.results.gaps()))


def batches_table(status: Status) -> pa.Table:
    return pa.Table.from_pylist(status.batches, _BATCHES)
