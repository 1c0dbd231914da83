"""Plots for any page. Marks are placed in percent of the width and height, so that they fit any screen."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Ints

MOST_DOTS, MOST_ROWS = 600, 50
Point = tuple[float, float]
Line = tuple[Point, Point]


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
    # Its class in report.css.
    kind: str
    x: Axis
    y: Axis
    dots: Sequence[Point]
    lines: Sequence[Line] = ()
    # Dashed lines to compare with.
    guides: Sequence[Line] = ()
    # How many samples the dots stand for.
    of: int = 0


@dataclass(frozen=True)
class Rows:
    """A plot with a labelled row for each value."""

    # "forest" or "bars"
    kind: str
    x: Axis
    rows: Sequence[tuple[str, Interval]]
    # The number of rows that there were before the plot was cut short.
    of: int
    neutral: float | None = None
    # The places of the rows that stand out, from 0.
    flagged: Collection[int] = ()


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


def spread_evenly(count: int, most: int) -> Ints:
    """At most `most` of `count` positions, with the first and the last."""
    return np.linspace(0, count - 1, min(most, count)).round().astype(np.int64)


def scatter(
    x_title: str,
    xs: ArrayLike,
    y_title: str,
    ys: ArrayLike,
    *,
    diagonal: bool = False,
    x_guides: Collection[float] = (),
) -> Chart | None:
    """None if no point has both values."""
    points = np.column_stack([np.asarray(xs, float), np.asarray(ys, float)])
    points = points[np.isfinite(points).all(axis=1)]
    if not len(points):
        return None
    dots = [(x, y) for x, y in points[spread_evenly(len(points), MOST_DOTS)].tolist()]
    across, up = [*(x for x, _ in dots), *x_guides], [y for _, y in dots]
    if diagonal:
        across = up = across + up
    x, y = (axis(t, v, whole=all(n % 1 == 0 for n in v)) for t, v in ((x_title, across), (y_title, up)))
    guides = [((at, y.low), (at, y.high)) for at in x_guides]
    if diagonal:
        guides.append(((x.low, y.low), (x.high, y.high)))
    return Chart("scatter", x, y, dots, guides=guides, of=len(points))


def forest(
    title: str,
    values: Iterable[tuple[str, Interval]],
    *,
    neutral: float | None = 0,
    flagged: Collection[int] = (),
) -> Rows | None:
    """Labelled values with their intervals, and a dashed line at `neutral`. None if there is no value."""
    rows = [(label, each) for label, each in values if math.isfinite(each.value + each.lower + each.upper)]
    if not rows:
        return None
    ends = [end for _, each in rows[:MOST_ROWS] for end in (each.lower, each.upper)]
    x = axis(title, ends if neutral is None else [*ends, neutral])
    return Rows("forest", x, rows[:MOST_ROWS], len(rows), neutral, flagged)


def bars(labels: Iterable[Any], counts: Collection[int]) -> Rows:
    rows = [(str(label), Interval(count, 0, count)) for label, count in zip(labels, counts, strict=True)]
    return Rows("bars", Axis("", 0, max(counts) or 1, {}), rows[:MOST_ROWS], len(rows))
