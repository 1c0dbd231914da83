"""The ranking table: what the page shows of the scores, and no more, as other columns may name people."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.report.frame import fixed
from pairwise_pipeline.report.plots import Axis, Chart, axis, spread_evenly
from pairwise_pipeline.wording import chance

PRINTED_ROWS = 1_000
"""Rows of the ranking that are plain HTML, and so are there in print and without JavaScript."""
_LONGEST_NAME = 80
MOST_INTERVALS, MOST_COMPONENTS = 150, 4


class Ranking(NamedTuple):
    # What the script reads: a list for each of the scores' columns, then `groups` and `further`.
    data: dict[str, Any]
    printed: list[dict[str, Any]]
    # The name of each scale, by component from 1. Empty if there is one scale.
    groups: list[str]
    # The titles of the columns that follow the scores' own.
    further: list[str]
    # The axis of the intervals that are drawn in the table, and a plot of each of the largest components.
    scale: Axis
    plots: list[Chart]


def ranking_table(page: Page, sections: Sequence[Section]) -> Ranking:
    scores = page.scores.astype({"ID": str})
    values = {name: scores[name].round(0 if page.elo else 2) for name in ("score", "lower", "upper")}
    values |= {
        name: scores[name]
        for name in ("ID", "rank", "rank_lower", "rank_upper", "component", "wins", "comparisons")
    }
    data = {name: pa.array(column).to_pylist() for name, column in values.items()}
    data["ID"] = [page.names.get(id_, id_) for id_ in data["ID"]]
    columns = [column for section in sections for column in section.columns]
    further = [
        _coded(column.title, column.values.reindex(scores["ID"]), column.percent) for column in columns
    ]
    if reference := page.overview.reference_column:
        further.append(_coded(reference, scores[reference]))
    printed = [
        {name: column[row] for name, column in data.items()}
        | {"further": [column["labels"][column["codes"][row]] for column in further]}
        for row in range(min(len(scores), PRINTED_ROWS))
    ]
    groups = _group_names(page)
    drawn = range(1, min(page.overview.components, MOST_COMPONENTS) + 1)
    return Ranking(
        data | {"groups": groups, "further": further},
        printed,
        groups,
        [column["title"] for column in further],
        axis("", [scores["lower"].min(), scores["upper"].max()]),
        [ranking_plot(scores[scores["component"] == number]) for number in drawn],
    )


def ranking_plot(scores: pd.DataFrame) -> Chart:
    rows = spread_evenly(len(scores), MOST_INTERVALS)
    few = scores.iloc[rows]
    # A sample that was placed by rule has no interval.
    lower, upper = (few[end].fillna(few["score"]).tolist() for end in ("lower", "upper"))
    places = (rows + 1).tolist()
    x = axis("Place in the ranking", places, whole=True)
    x.ticks.pop(0, None)
    x.ticks[1] = "1"
    return Chart(
        "ranking",
        x,
        axis("Score", lower + upper),
        dots=list(zip(places, few["score"].tolist(), strict=True)),
        lines=[((at, low), (at, high)) for at, low, high in zip(places, lower, upper, strict=True)],
        of=len(scores),
    )


def _coded(title: str, values: pd.Series[Any], percent: bool = False) -> dict[str, Any]:
    """Each distinct value as text, in sorting order, and each row's place among them. 0 means no value."""
    if pd.api.types.is_numeric_dtype(values):
        values = values.astype(float)
        decimals = 2 if percent else _decimals(values.dropna().to_numpy())
        codes, distinct = pd.factorize(values.round(decimals), sort=True)
        labels = [chance(value) if percent else fixed(value, decimals) for value in distinct.tolist()]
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


def _group_names(page: Page) -> list[str]:
    count, column = page.overview.components, page.overview.group_column
    if not column:
        return [f"Group {number:,}" for number in range(1, count + 1)] if count > 1 else []
    firsts = page.scores.dropna(subset="component").drop_duplicates("component").sort_values("component")
    names = firsts[column].astype(str)
    parts, whole = names.groupby(names).cumcount() + 1, names.unique().tolist()
    # Long names are often prompts, which share their opening. So most of that is left out first.
    shared = next((at for at, (a, b) in enumerate(zip(min(whole), max(whole), strict=False)) if a != b), 0)
    shared = whole[0].rfind(" ", 0, max(shared - 20, 0)) + 1
    short = {name: _shortened(name, shared) for name in whole}
    if len(set(short.values())) < len(short):
        short = {name: f"{text} ({number})" for number, (name, text) in enumerate(short.items(), 1)}
    return [
        short[name] + (f", part {part}" if split else "")
        for name, part, split in zip(names, parts, names.duplicated(keep=False), strict=True)
    ]


def _shortened(name: str, shared: int) -> str:
    if len(name) > _LONGEST_NAME and shared:
        name = f"…{name[shared:]}"
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[:half]} … {name[-half:]}"
