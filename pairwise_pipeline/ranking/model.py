"""What every fit returns, for the model P(first wins) = logistic(first's score - second's + position)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

Z_95 = 1.959963984540054


@dataclass(frozen=True)
class Fit:
    """Scores in log-odds, one for each sample, centred on zero within each component."""

    score: Floats
    se: Floats
    """Standard error of the centred score, with the doubt about the scale's unit."""
    variance: Floats
    """Variance of the score on a scale whose unit is known: the part that blurs the ranking."""
    position: float | None
    """The advantage of being shown first. None where the judgments have no order."""
    position_se: float | None
    reliability: float
    converged: bool
    component: Ints
    """The connected group of each sample, from 1 (the largest); 0 for a sample with no judgment."""
    lapse: float = 0.0
    """The estimated share of verdicts that are coin flips whatever the scores."""

    def margin(self, first: Ints, second: Ints) -> Floats:
        """The log-odds that the first sample of each pair wins."""
        return self.score[first] - self.score[second] + (self.position or 0.0)
