"""The plots of the ranking and of the checks on the judge."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pandas as pd

from pairwise_pipeline.report.checks import RELIABLE
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.plots import MOST_DOTS, Axis, Chart, axis, scatter, spread_evenly

MOST_INTERVALS, MOST_GROUPS = 150, 4


def draw(findings: Findings, trend: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Each chart by name; None where there is nothing to draw."""
    summary, scores = findings.summary, findings.scores
    position, reversals = summary["position"], summary["reversals"]
    drawn = range(1, min(summary["components"]["count"], MOST_GROUPS) + 1)
    shares = Axis("Same winner in both orders", -0.04, 1.04, {n / 4: f"{n / 4:.0%}" for n in range(5)})

    return {
        "scale": axis("", [scores["lower"].min(), scores["upper"].max()]),
        "rankings": [_ranking(scores[scores["component"] == number]) for number in drawn],
        "rounds": _rounds(trend) if trend else None,
        "position": position and _position(position),
        "consistency": reversals and _gauge(shares, reversals["consistency"], 0.5),
        "length": summary["length"] and _against_length(findings),
        "reference": summary["reference"]
        and _against("Reference score", scores, summary["reference_column"]),
    }


def _against(title: str, scores: pd.DataFrame, column: str) -> Chart | None:
    values = scores[column]
    if isinstance(values.dtype, pd.CategoricalDtype):
        title += ": its level, from 1"
        values = (values.cat.codes + 1).where(values.notna())
    values = values.astype(float).where(scores["score"].notna())
    if scores["component"].max() > 1:
        title += ", less the group’s mean"
        values -= values.groupby(scores["component"]).transform("mean")
    return scatter(title, values, "Score", scores["score"])


def _against_length(findings: Findings) -> Chart | None:
    scores, sizes = findings.scores[["ID", "score", "component"]], findings.summary["components"]["sizes"]
    # Looking lengths up is slow, and only groups' means need them all.
    if len(sizes) == 1:
        scores = scores.iloc[spread_evenly(sizes[0], MOST_DOTS)]
    chart = _against(
        "Length in characters", scores.assign(length=scores["ID"].map(findings.lengths.get)), "length"
    )
    return chart and replace(chart, of=sum(sizes))


def _ranking(group: pd.DataFrame) -> Chart:
    rows = spread_evenly(len(group), MOST_INTERVALS)
    few = group.iloc[rows]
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
        of=len(group),
    )


def _rounds(rounds: Sequence[dict[str, Any]]) -> Chart:
    dots = [(row["round"], row["reliability"]) for row in rounds]
    x = axis("Round", [dots[0][0] - 0.3, dots[-1][0] + 0.3], whole=True)
    guide = (x.low, RELIABLE), (x.high, RELIABLE)
    return Chart("trend", x, axis("Reliability", [0, 1]), dots, list(pairwise(dots)), [guide])


def _position(effect: dict[str, float]) -> Chart:
    reach = max(1, -effect["lower"], effect["upper"])
    return _gauge(axis("← favours second · favours first →", [-reach, reach]), effect, 0)


def _gauge(x: Axis, estimate: dict[str, float], neutral: float) -> Chart:
    interval, guide = ((estimate["lower"], 0), (estimate["upper"], 0)), ((neutral, -1), (neutral, 1))
    return Chart("gauge", x, Axis("", -1, 1, {}), [(estimate["value"], 0)], [interval], [guide])
