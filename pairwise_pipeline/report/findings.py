"""Everything that the report page is made from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd
import pyarrow as pa

from pairwise_pipeline.report.checks import Summary


@dataclass(frozen=True)
class Findings:
    # As `pairwise status --json` gives it.
    status: dict[str, Any]
    summary: Summary
    scores: pd.DataFrame
    # Each sample's length in characters, by ID.
    lengths: dict[str, int]
    # ID1, ID2, better_sample, round and model.
    judgments: pa.Table
    # Their content and thoughts, which can run to gigabytes, in chunks.
    reasons: Callable[[], Iterable[pa.RecordBatch]]
    gaps: pa.Table
    # round, judgments and reliability, for each round that is settled.
    rounds: list[dict[str, Any]]
    # The settings, the template and the versions: all that it takes to repeat the study.
    methods: dict[str, Any]
    # By ID. None unless the study asks for them.
    texts: dict[str, str] | None
    # Writes an amount as the terminal does.
    dollars: Callable[[float], str]
