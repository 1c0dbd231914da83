"""The plots of the checks on the judge."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import pandas as pd

from pairwise_pipeline.analyses.checks.measures import Reversals
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.report.checks import RELIABLE
from pairwise_pipeline.report.contents import Page
from pairwise_pipeline.report.frame import template_of
from pairwise_pipeline.report.methods import confidence, story
from pairwise_pipeline.report.plots import MOST_DOTS, Axis, Chart, axis, scatter, spread_evenly

TEMPLATE = template_of(__file__)
FOLLOWS_LENGTH = 0.7


def values(page: Page, reversals: Reversals | None, length: bool, reference: bool) -> dict[str, Any]:
    """The template's variables. A chart is left out where there is nothing to draw."""
    position, column, trend = page.overview.position, page.overview.reference_column, story(page).trend
    shares = Axis("Same winner in both orders", -0.04, 1.04, {n / 4: f"{n / 4:.0%}" for n in range(5)})
    charts = {
        "rounds": trend and _rounds(trend),
        "position": position and _position(position),
        "consistency": reversals and _gauge(shares, reversals.consistency, 0.5),
        "length": length and _against_length(page),
        "reference": reference and column and _against("Reference score", page.scores, column),
    }
    limits = {"RELIABLE": RELIABLE, "FOLLOWS_LENGTH": FOLLOWS_LENGTH}
    return {"charts": charts, "trend": trend, "confidence": confidence(page), **limits}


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


def _against_length(page: Page) -> Chart | None:
    scores, sizes = page.scores[["ID", "score", "component"]], page.overview.sizes
    # Looking lengths up is slow, and only the means of several components need them all.
    if len(sizes) == 1:
        scores = scores.iloc[spread_evenly(sizes[0], MOST_DOTS)]
    chart = _against(
        "Length in characters", scores.assign(length=scores["ID"].map(page.lengths.get)), "length"
    )
    return chart and replace(chart, of=sum(sizes))


def _rounds(rounds: Sequence[dict[str, Any]]) -> Chart:
    dots = [(row["round"], row["reliability"]) for row in rounds]
    x = axis("Round", [dots[0][0] - 0.3, dots[-1][0] + 0.3], whole=True)
    guide = (x.low, RELIABLE), (x.high, RELIABLE)
    return Chart("trend", x, axis("Reliability", [0, 1]), dots, list(pairwise(dots)), [guide])


def _position(effect: Interval) -> Chart:
    reach = max(1, effect.most)
    return _gauge(axis("← favours second · favours first →", [-reach, reach]), effect, 0)


def _gauge(x: Axis, estimate: Interval, neutral: float) -> Chart:
    interval, guide = ((estimate.lower, 0), (estimate.upper, 0)), ((neutral, -1), (neutral, 1))
    return Chart("gauge", x, Axis("", -1, 1, {}), [(estimate.value, 0)], [interval], [guide])
