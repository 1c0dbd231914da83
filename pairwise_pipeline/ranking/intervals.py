"""A value with its 95% interval."""

import math
from dataclasses import dataclass

from scipy.special import betaincinv

from pairwise_pipeline.ranking.model import Z_95

RELIABILITY_VARIANCE = 8
"""Divided by n, this is the variance of log(1 − reliability). `benchmarks.projects` finds 2 to 7."""


@dataclass(frozen=True)
class Interval:
    value: float
    lower: float
    upper: float
    n: int = 0
    """The samples or verdicts that it rests on, where that is reported."""

    @staticmethod
    def around(value: float, se: float) -> Interval:
        return Interval(value, value - Z_95 * se, value + Z_95 * se)

    @staticmethod
    def of_share(share: float, trials: float) -> Interval:
        """Clopper and Pearson's interval. The number of trials need not be whole."""
        hits, misses = share * trials, (1 - share) * trials
        lower = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
        upper = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
        return Interval(share, lower, upper)

    @staticmethod
    def of_reliability(reliability: float, n: int) -> Interval:
        """Approximate, for a study with `n` scored samples."""
        factor = math.exp(Z_95 * math.sqrt(RELIABILITY_VARIANCE / max(n, 1)))
        return Interval(reliability, max(1 - (1 - reliability) * factor, 0.0), 1 - (1 - reliability) / factor)

    @property
    def least(self) -> float:
        """How far from zero the value is at least. It is negative if the interval holds zero."""
        return max(self.lower, -self.upper)

    @property
    def most(self) -> float:
        """How far from zero the value is at most."""
        return max(self.upper, -self.lower)

    def __neg__(self) -> Interval:
        return Interval(-self.value, -self.upper, -self.lower, self.n)

    def __str__(self) -> str:
        return f"{self.value:z.2f} (95% interval {self.lower:z.2f} to {self.upper:z.2f})"
