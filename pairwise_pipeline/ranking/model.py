"""What every fit returns, for the model P(first wins) = logistic(first's score − second's + position).

Where that difference is known only with a variance v, this package takes the chance to be
logistic(difference / √(1 + πv/8)) (MacKay, 1992).
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Bools = NDArray[np.bool_]

Z_95 = 1.959963984540054
LOGISTIC_VARIANCE = 1.7**2
"""That of the normal distribution which is closest to the logistic one."""
MARGINS = np.arange(0, 40, 0.5)
"""The differences at which `Fit.answer_information` is given."""


@dataclass(frozen=True)
class Cohort:
    """The mean score of the new samples on an old scale. Its error includes the old samples' errors."""

    mean: float
    se: float


@dataclass(frozen=True)
class Trend:
    """Somebody else's pairs suggest an order of the samples, and quality may follow it."""

    kind: str
    """It is "sorted" where samples keep to one side, and "neighbours" where they met only those nearby."""
    weight: float
    """How much of the trend that the verdicts suggest is in the scores, from 0 to 1."""
    error: Floats
    """How each score would move, were the trend one standard error steeper. It is part of `Fit.variance`."""


@dataclass(frozen=True)
class Fit:
    """Scores in log-odds, one for each sample. Each component is centred, unless there are old samples."""

    score: Floats
    se: Floats
    """The standard error of the centred score, which includes the error of the scale's unit."""
    variance: Floats
    """The variance of the score on a scale whose unit is known: the part that blurs the ranking."""
    position: float | None
    """The advantage of being shown first. None where the judgments have no order."""
    position_se: float | None
    reliability: float
    converged: bool
    component: Ints
    """Each sample's component, from 1 (the largest). It is 0 for a sample with no judgment."""
    lapse: float = 0.0
    """The estimated share of verdicts that are coin flips whatever the scores."""
    answer_information: Floats | None = None
    """What a further answer should tell about a pair at each of `MARGINS`. None for bare verdicts."""
    group: Ints | None = None
    """Each sample's group, from 0, if the study has groups."""
    cohort: Cohort | None = None
    trend: Trend | None = None

    @property
    def placed(self) -> Bools:
        """The samples on the main scale: those in the largest component, or in their group's largest."""
        if self.group is None:
            return np.asarray(self.component == 1)
        judged = self.component > 0
        largest = np.full(len(self.group), len(self.group) + 1)
        np.minimum.at(largest, self.group[judged], self.component[judged])
        return np.asarray(self.component == largest[self.group])

    @property
    def own_variance(self) -> Floats:
        """`variance` without a trend's error, which a sample shares with those that it met."""
        return (self.variance - self.trend.error**2).clip(1e-9) if self.trend else self.variance

    def part(self, samples: Ints) -> Fit:
        """The fit of some samples, with their components numbered afresh."""
        # Components are numbered by falling size, so their order carries over.
        component = np.unique(np.append(0, self.component[samples]), return_inverse=True)[1][1:]
        own = {name: getattr(self, name)[samples] for name in ("score", "se", "variance")}
        trend = self.trend and replace(self.trend, error=self.trend.error[samples])
        return replace(self, **own, component=component, group=None, trend=trend)

    def margin(self, first: Ints, second: Ints) -> Floats:
        """The log-odds that the first sample of each pair wins."""
        return self.score[first] - self.score[second] + (self.position or 0.0)
