"""Spearman's correlation within scales, and the paired test of two correlations with the same marks.

A measure has one value for each sample, and NaN where it is unknown. Each of `scales` numbers the samples'
scales from 0. Two samples are compared only if they share every scale. None means not computable.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pairwise_pipeline.ranking.graph import centre
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Floats, Ints

MANY_SCALES = 30
"""From this many scales on, the scale is the unit of a correlation's error. Below it, the sample is."""
LARGEST = 1 - 1e-9
"""The correlation at which Fisher's transformation is cut off, to keep it finite."""


def correlation(a: Floats, b: Floats, *scales: Ints) -> Interval | None:
    shared = _Shared([a, b], scales)
    if not shared.varies:
        return None
    rho, influence = _spearman(*shared.ranks)
    # Few samples understate their own error, so Bonett and Wright's (2000) formula is the least it can be.
    least = math.sqrt((1 + rho**2 / 2) / (shared.freedom - 2))
    error = max(shared.error(influence) / (1 - min(rho**2, LARGEST)), least)
    z, reach = math.atanh(np.clip(rho, -LARGEST, LARGEST)), float(stdtrit(shared.units - 1, 0.975)) * error
    return Interval(rho, min(math.tanh(z - reach), rho), max(math.tanh(z + reach), rho), shared.n)


def difference(a: Floats, b: Floats, marks: Floats, *scales: Ints) -> tuple[Interval, float] | None:
    """The correlation of `a` with `marks` less that of `b`, and its two-sided p-value.

    Both are measured against the same marks of the same samples, so their errors largely cancel.
    Two overlapping intervals from `correlation` can therefore hide a real difference.
    """
    shared = _Shared([a, b, marks], scales)
    if not shared.varies:
        return None
    (rho_a, on_a), (rho_b, on_b) = (_spearman(judge, shared.ranks[2]) for judge in shared.ranks[:2])
    # Among a handful of samples the influences can all be zero. One swap of neighbours is the least error.
    error = max(shared.error(on_a - on_b), 12 / (shared.n**3 - shared.n))
    value, freedom = rho_a - rho_b, max(shared.units - 3, 1)
    reach = float(stdtrit(freedom, 0.975)) * error
    size = Interval(value, max(value - reach, -2), min(value + reach, 2), shared.n)
    return size, 2 * float(stdtr(freedom, -abs(value) / error))


def pearson(a: Floats, b: Floats, *scales: Ints) -> float:
    """Pearson's correlation, around each scale's own means. It is NaN if either measure is constant."""
    samples, scale = comparable([a, b], scales)
    x, y = centre(a[samples], scale), centre(b[samples], scale)
    return float(x @ y / np.sqrt((x @ x) * (y @ y))) if x.any() and y.any() else math.nan


def comparable(measures: Sequence[Floats], scales: Sequence[Ints]) -> tuple[Ints, Ints]:
    """The samples that have every measure and are not alone on their scale, and those scales from 0."""
    samples = np.flatnonzero(np.all([np.isfinite(each) for each in measures], axis=0))
    scale = np.zeros(len(samples), np.int64)
    for each in scales:
        scale = pd.factorize(scale * (each.max() + 1) + each[samples])[0]
    if (kept := np.bincount(scale) > 1).all():
        return samples, scale
    return samples[kept[scale]], (np.cumsum(kept) - 1)[scale[kept[scale]]]


class _Ranks:
    """A measure's mean ranks within each scale, as shares of the scale's size, standardised."""

    def __init__(self, values: Floats, scale: Ints, sizes: Ints) -> None:
        # Scores that differ only by rounding errors are ties.
        rounded = np.rint(values / (np.abs(values).max() or 1) * 1e10).astype(np.int64)
        # One sort orders the samples by scale, and then by value.
        _, self.level, count = np.unique(scale * 10**11 + rounded, return_inverse=True, return_counts=True)
        self.scale, self.sizes = scale, sizes
        middle = np.cumsum(sizes) - sizes / 2
        share = ((np.cumsum(count) - count / 2)[self.level] - middle[scale]) / sizes[scale]
        self.spread = float(share.std())
        self.values: Floats = share / (self.spread or 1)

    def knock_on(self, gradient: Floats) -> Floats:
        """What each sample does to a statistic by pushing up the ranks of the samples above it."""
        at_level = np.bincount(self.level, gradient)
        above = at_level / 2 - np.cumsum(at_level)
        return centre(above[self.level], self.scale) / (self.sizes * self.spread)[self.scale]


class _Shared:
    """Several measures, ranked on the samples that have them all."""

    def __init__(self, measures: Sequence[Floats], scales: Sequence[Ints]) -> None:
        samples, scale = comparable(measures, scales)
        count = len(sizes := np.bincount(scale))
        self.n, self.freedom = len(scale), len(scale) - count
        self.ranks = [_Ranks(each[samples], scale, sizes) for each in measures] if self.freedom >= 3 else []
        self.varies = bool(self.ranks) and all(ranks.spread > 1e-9 for ranks in self.ranks)
        self.unit = scale if count >= MANY_SCALES else None
        self.units = self.freedom + 1 if self.unit is None else count

    def error(self, influence: Floats) -> float:
        """The standard error of a statistic, from each sample's influence on it."""
        influence = influence - influence.mean()
        if self.unit is None:
            return math.sqrt(influence @ influence / self.n / (self.freedom - 2))
        sums = np.bincount(self.unit, influence)
        return math.sqrt(sums @ sums * self.units / (self.units - 1)) / self.n


def _spearman(a: _Ranks, b: _Ranks) -> tuple[float, Floats]:
    """The correlation and its influence function, which assumes no distribution and allows for ties."""
    x, y = a.values, b.values
    rho = float(np.clip(x @ y / len(x), -1, 1))
    return rho, x * y - rho * (x * x + y * y) / 2 + a.knock_on(y - rho * x) + b.knock_on(x - rho * y)
