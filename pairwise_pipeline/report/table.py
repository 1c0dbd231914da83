"""The ranking table: what the page shows of the scores, and no more, as other columns may name people."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.sections import Section

PRINTED_ROWS = 1_000
"""Rows of the ranking that are plain HTML, and so are there in print and without JavaScript."""
_LONGEST_NAME = 80
_NEVER_CERTAIN = {"0%": "<1%", "100%": ">99%"}


class Table(NamedTuple):
    # What the script reads: a list for each of the scores' columns, then `groups` and `further`.
    data: dict[str, Any]
    printed: list[dict[str, Any]]
    # The name of each scale, by component from 1. Empty if there is one scale.
    groups: list[str]
    # The titles of the columns that follow the scores' own.
    further: list[str]


def ranking_table(findings: Findings, sections: Sequence[Section]) -> Table:
    scores = findings.scores.astype({"ID": str})
    values = {name: scores[name].round(0 if findings.elo else 2) for name in ("score", "lower", "upper")}
    values |= {
        name: scores[name]
        for name in ("ID", "rank", "rank_lower", "rank_upper", "component", "wins", "comparisons")
    }
    data = {name: pa.array(column).to_pylist() for name, column in values.items()}
    columns = [column for section in sections for column in section.columns]
    further = [
        _coded(column.title, column.values.reindex(scores["ID"]), column.percent) for column in columns
    ]
    if reference := findings.summary.get("reference_column"):
        further.append(_coded(reference, scores[str(reference)]))
    printed = [
        {name: column[row] for name, column in data.items()}
        | {"further": [column["labels"][column["codes"][row]] for column in further]}
        for row in range(min(len(scores), PRINTED_ROWS))
    ]
    groups = _group_names(findings)
    return Table(
        data | {"groups": groups, "further": further}, printed, groups, [c["title"] for c in further]
    )


def _coded(title: str, values: pd.Series[Any], percent: bool = False) -> dict[str, Any]:
    """Each distinct value as text, in sorting order, and each row's place among them. 0 means no value."""
    if pd.api.types.is_numeric_dtype(values):
        values = values.astype(float)
        decimals = 2 if percent else _decimals(values.dropna().to_numpy())
        values, form = values.round(decimals), ".0%" if percent else f"z.{decimals}f"
        codes, distinct = pd.factorize(values, sort=True)
        labels = [format(value, form).replace("-", "−") for value in distinct.tolist()]
        labels = [_NEVER_CERTAIN.get(label, label) for label in labels]
    else:
        codes, distinct = pd.factorize(values, sort=True)
        labels = [str(value) for value in distinct]
    return {"title": title, "labels": ["–", *labels], "codes": (codes + 1).tolist()}


def _decimals(values: Any) -> int:
    """As few as show the values exactly. Two at most, unless that would blur a narrow scale."""
    spread = float(np.ptp(values)) if len(values) else 0
    most = max(2, 1 - math.floor(math.log10(spread))) if 0 < spread < math.inf else 2
    return next(
        (n for n in range(most) if np.allclose(values.round(n), values, 0, 10.0 ** -(most + 1))), most
    )


def _group_names(findings: Findings) -> list[str]:
    count, column = findings.summary["components"]["count"], findings.summary.get("group_column")
    if not column:
        return [f"Group {number:,}" for number in range(1, count + 1)] if count > 1 else []
    firsts = findings.scores.dropna(subset="component").drop_duplicates("component").sort_values("component")
    names = firsts[str(column)].astype(str)
    parts = names.groupby(names).cumcount() + 1
    return [
        (name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…")
        + (f", part {part}" if split else "")
        for name, part, split in zip(names, parts, names.duplicated(keep=False), strict=True)
    ]
