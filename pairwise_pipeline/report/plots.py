"""Where the marks of each chart go, in percent of its width and height, so that it fits any screen."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.report.checks import RELIABLE
from pairwise_pipeline.report.findings import Findings

MOST_INTERVALS, MOST_DOTS, MOST_GROUPS = 150, 600, 4
Point = tuple[float, float]


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: dict[float, str]

    def at(self, value: float) -> float:
        return round(100 * (value - self.low) / (self.high - self.low), 1)


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    dots: Sequence[Point]
    lines: Sequence[tuple[Point, Point]] = ()
    # A dashed line to compare with.
    guide: tuple[Point, Point] | None = None
    # How many samples the dots stand for.
    of: int = 0


def axis(title: str, values: Iterable[float], *, whole: bool = False) -> Axis:
    """Covers the values with a small margin, and has about five round ticks."""
    low, high = min(values := list(values)), max(values)
    span = high - low or abs(high) or 1
    unit = 10.0 ** math.floor(math.log10(span / 5))
    step = max(next(m * unit for m in (1, 2, 5, 10) if m * unit >= span / 5.5), 1 if whole else 0)
    low, high = low - span / 25, high + span / 25
    ticks = (n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1))
    return Axis(title, low, high, {tick: _label(tick) for tick in ticks})


def _label(value: float) -> str:
    text = f"{value / 1000:,.10g}k" if abs(value) >= 10_000 else f"{value:,.10g}"
    return text.replace("-", "−")


def draw(findings: Findings) -> dict[str, Any]:
    """Each chart by name; None where there is nothing to draw."""
    summary, scores = findings.summary, findings.scores
    sizes = summary["components"]["sizes"][:MOST_GROUPS]
    groups = [scores[start:end] for start, end in pairwise(np.cumsum([0, *sizes]))]
    main, reversals = groups[0], summary["reversals"]
    reference: str = summary["reference_column"]
    few = _thinned(main, MOST_DOTS)
    rated = main[main[reference].notna()] if summary["reference"] else main[:0]
    few_rated = _thinned(rated, MOST_DOTS)
    reach = max(1, -summary["position"]["lower"], summary["position"]["upper"])
    shares = Axis("Same winner in both orders", -0.04, 1.04, {n / 4: f"{n / 4:.0%}" for n in range(5)})
    return {
        "scale": axis("", [main["lower"].min(), main["upper"].max()]),
        "rankings": [_ranking(group) for group in groups],
        "rounds": _rounds(findings.rounds) if findings.rounds else None,
        "position": _gauge(
            axis("← favours second · favours first →", [-reach, reach]), summary["position"], 0
        ),
        "consistency": reversals and _gauge(shares, reversals["consistency"], 0.5),
        "length": summary["length"]
        and _scatter("Length in characters", few["ID"].map(findings.lengths.get), few["score"], len(main)),
        "reference": summary["reference"]
        and _scatter("Reference score", few_rated[reference], few_rated["score"], len(rated)),
    }


def _thinned(scores: pd.DataFrame, most: int) -> pd.DataFrame:
    """Rows spread evenly over the ranking, with the first and the last."""
    return scores.iloc[np.linspace(0, len(scores) - 1, min(most, len(scores))).round().astype(int)]


def _ranking(group: pd.DataFrame) -> Chart:
    few = _thinned(group.reset_index(drop=True), MOST_INTERVALS)
    places, lower, upper = (few.index + 1).tolist(), few["lower"].tolist(), few["upper"].tolist()
    x = axis("Place in the ranking", places, whole=True)
    x.ticks.pop(0, None)
    x.ticks[1] = "1"
    return Chart(
        x,
        axis("Score", lower + upper),
        dots=list(zip(places, few["score"].tolist(), strict=True)),
        lines=[((at, low), (at, high)) for at, low, high in zip(places, lower, upper, strict=True)],
        of=len(group),
    )


def _rounds(rounds: list[dict[str, Any]]) -> Chart:
    dots = [(row["round"], row["reliability"]) for row in rounds]
    x = axis("Round", [dots[0][0] - 0.3, dots[-1][0] + 0.3], whole=True)
    guide = (x.low, RELIABLE), (x.high, RELIABLE)
    return Chart(x, axis("Reliability", [0, 1]), dots, list(pairwise(dots)), guide)


def _gauge(x: Axis, estimate: dict[str, float], neutral: float) -> Chart:
    interval = (estimate["lower"], 0), (estimate["upper"], 0)
    return Chart(x, Axis("", -1, 1, {}), [(estimate["value"], 0)], [interval], ((neutral, -1), (neutral, 1)))


def _scatter(title: str, values: "pd.Series[float]", scores: "pd.Series[float]", of: int) -> Chart | None:
    dots = [(x, y) for x, y in zip(values.astype(float), scores, strict=True) if math.isfinite(x)]
    if not dots:
        return None
    return Chart(axis(title, (x for x, _ in dots)), axis("Score", [-1, 1, *scores]), dots, of=of)
