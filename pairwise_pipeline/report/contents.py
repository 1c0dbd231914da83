"""Everything that the report page is made from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import pyarrow as pa

from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.sections import Section


@dataclass(frozen=True, kw_only=True)
class Findings:
    summary: Summary
    scores: pd.DataFrame
    # ID1, ID2 and better_sample, which is null for a tie. A study's also have round and model,
    # and any may have log_odds and margin.
    judgments: pa.Table
    sections: Sequence[Section] = ()

    # Only for judgments that were made elsewhere.
    title: str = ""
    notes: Sequence[str] = ()
    elo: bool = False

    # The rest is only for a study. Its status is as `pairwise status --json` gives it.
    status: dict[str, Any] = field(default_factory=dict)
    # Each sample's length in characters, by ID.
    lengths: dict[str, int] = field(default_factory=dict)
    # The files or rows that gave no sample, by the reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # The judgments' content and thoughts, which can run to gigabytes, in chunks.
    reasons: Callable[[], Iterable[pa.RecordBatch]] | None = None
    gaps: pa.Table = field(default_factory=lambda: pa.table({}))
    # The ledger's rounds: round, design, judgments and reliability.
    rounds: Sequence[dict[str, Any]] = ()
    # The settings and the template: what it takes to repeat the study.
    methods: dict[str, Any] = field(default_factory=dict)
    # By ID. None unless the study asks for them.
    texts: dict[str, str] | None = None

    @property
    def complete(self) -> bool:
        return not self.status or self.status["state"] == "complete"
