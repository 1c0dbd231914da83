"""How far sets of scores agree, and whether one judge agrees with people better than another.

Every measure has one value for each sample, NaN where it is unknown. With `groups`, each group is a scale
of its own, so only differences within a group count. Intervals are 95% ones. None means not computable.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr, stdtrit

from pairwise_pipeline.ranking.graph import centre
from pairwise_pipeline.ranking.model import Z_95, Floats, Ints

MANY_GROUPS = 30
"""From this many groups on, the group is the unit of a correlation's error. Below it, the sample is."""
LARGEST = 1 - 1e-9
"""The correlation at which Fisher's transformation is cut off, to keep it finite."""
RELIABILITY_DOUBT = 8
"""Divided by n, this is the variance of log(1 − reliability). Simulated studies gave 2 to 8."""


@dataclass(frozen=True)
class Agreement:
    """Spearman's correlation over the `n` samples that have both measures."""

    n: int
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Difference:
    """Judge `a`'s agreement with people less judge `b`'s, on the `n` samples that all three scored."""

    a: int
    b: int
    n: int
    value: float
    lower: float
    upper: float
    p_value: float
    """Two-sided, and adjusted by Holm's method for the number of pairs of judges that were tested."""


def agreement(a: Floats, b: Floats, groups: Ints | None = None) -> Agreement | None:
    shared = _Shared([a, b], groups)
    if not shared.varies:
        return None
    rho, influence = _spearman(*shared.ranks)
    # Few samples understate their own error, so Bonett and Wright's (2000) formula is the least it can be.
    least = math.sqrt((1 + rho**2 / 2) / (shared.freedom - 2))
    error = max(shared.error(influence) / (1 - min(rho**2, LARGEST)), least)
    z, reach = _fisher(rho), float(stdtrit(shared.units - 1, 0.975)) * error
    return Agreement(shared.n, rho, min(math.tanh(z - reach), rho), max(math.tanh(z + reach), rho))


def correlations(
    scores: Sequence[Floats], groups: Ints | None = None
) -> dict[tuple[int, int], Agreement | None]:
    """The agreement of every two sets of scores, under their places (a, b) in `scores`, with a < b."""
    return {(a, b): agreement(scores[a], scores[b], groups) for a, b in combinations(range(len(scores)), 2)}


def differences(scores: Sequence[Floats], people: Floats, groups: Ints | None = None) -> list[Difference]:
    """For every two judges, a paired test of whether one agrees with people better than the other.

    Both are measured against the same marks of the same samples, so their errors largely cancel.
    Two overlapping intervals from `agreement` can therefore hide a real difference.
    """
    found = []
    for a, b in combinations(range(len(scores)), 2):
        shared = _Shared([scores[a], scores[b], people], groups)
        if shared.varies:
            found.append(_difference(a, b, shared))
    adjusted = 0.0
    for done, at in enumerate(sorted(range(len(found)), key=lambda at: found[at].p_value)):
        adjusted = max(adjusted, min(found[at].p_value * (len(found) - done), 1.0))
        found[at] = replace(found[at], p_value=adjusted)
    return found


def reliability_interval(reliability: float, n: int) -> tuple[float, float]:
    """Approximate bounds on the reliability of a study with `n` scored samples."""
    factor = math.exp(Z_95 * math.sqrt(RELIABILITY_DOUBT / max(n, 1)))
    return max(1 - (1 - reliability) * factor, 0.0), 1 - (1 - reliability) / factor


def within_groups(measures: Sequence[Floats], groups: Ints | None) -> tuple[list[Floats], Ints]:
    """The samples that have every measure, centred in their groups, and those groups numbered from 0.

    A sample that is then alone in its group says nothing, and is left out.
    """
    values = [np.asarray(measure, np.float64) for measure in measures]
    group = np.zeros(len(values[0]), np.int64) if groups is None else np.asarray(groups, np.int64)
    known = np.logical_and.reduce([np.isfinite(each) for each in values])
    kept = np.bincount(group, known) > 1
    known &= kept[group]
    group = (np.cumsum(kept) - 1)[group[known]]
    return [centre(each[known], group) for each in values], group


class _Ranks:
    """A measure's mean ranks, standardised."""

    def __init__(self, values: Floats) -> None:
        # Centring leaves rounding errors, which must not break the ties between equal marks.
        rounded = (values / (np.abs(values).max() or 1)).round(10)
        _, self.level, count = np.unique(rounded, return_inverse=True, return_counts=True)
        share = (np.cumsum(count) - count / 2)[self.level] / len(values) - 0.5
        self.spread = float(share.std())
        self.values: Floats = share / (self.spread or 1)

    def knock_on(self, gradient: Floats) -> Floats:
        """What each sample does to a statistic by pushing up the ranks of the samples above it."""
        at_level = np.bincount(self.level, gradient)
        above = at_level.sum() - np.cumsum(at_level) + at_level / 2
        return np.asarray(above[self.level] / (len(gradient) * self.spread))


class _Shared:
    """Several measures, ranked on the samples that have them all."""

    def __init__(self, measures: Sequence[Floats], groups: Ints | None) -> None:
        values, group = within_groups(measures, groups)
        count = int(group.max(initial=-1)) + 1
        self.n, self.freedom = len(group), len(group) - count
        self.ranks = [_Ranks(each) for each in values] if self.freedom >= 3 else []
        self.varies = bool(self.ranks) and all(ranks.spread > 1e-9 for ranks in self.ranks)
        self.unit = group if count >= MANY_GROUPS else None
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


def _difference(a: int, b: int, shared: _Shared) -> Difference:
    (rho_a, on_a), (rho_b, on_b) = (_spearman(judge, shared.ranks[2]) for judge in shared.ranks[:2])
    # Among a handful of samples the influences can all be zero. One swap of neighbours is the least doubt.
    error = max(shared.error(on_a - on_b), 12 / (shared.n**3 - shared.n))
    value, freedom = rho_a - rho_b, max(shared.units - 3, 1)
    reach = float(stdtrit(freedom, 0.975)) * error
    p_value = 2 * float(stdtr(freedom, -abs(value) / error))
    return Difference(a, b, shared.n, value, max(value - reach, -2), min(value + reach, 2), p_value)


def _fisher(rho: float) -> float:
    return math.atanh(max(min(rho, LARGEST), -LARGEST))
