"""The prior of the scores."""

import numpy as np
from scipy.sparse import csr_array

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.model import Bools, Floats, Ints


class Prior:
    """An old sample's θ is N(its known mean, its known SD²). A new sample's is N(trends · coefficients, σ²).

    `trends` has a column for each coefficient. Beside old samples, the first is the new samples' own mean.
    The others are slopes on each sample's `place`, one for each `chain` of samples.
    """

    def __init__(
        self, n: int, known: tuple[Floats, Floats] | None, order: tuple[Floats, Ints] | None = None
    ) -> None:
        mean, sd = np.full((2, n), np.nan) if known is None else np.asarray(known, np.float64)
        self.new: Bools = np.isnan(mean + sd)
        self.has_old = not self.new.all()
        self.has_cohort = self.has_old and bool(self.new.any())
        self.mean, self.old_precision = np.where(self.new, 0, mean), 1 / sd[~self.new].clip(1e-3) ** 2
        # This point of the scale stays put when the unit changes.
        self.middle = float(mean[~self.new].mean()) if self.has_old else 0.0
        self.place, self.chain = order or (np.zeros(n), np.zeros(n, np.int64))
        self.slopes = int(self.chain.max()) + 1 if order else 0
        self.trend_precision = (
            np.array([tuned.COHORT_SD] * self.has_cohort + [tuned.TREND_SD] * self.slopes) ** -2.0
        )
        cohort, placed = np.flatnonzero(self.new & self.has_old), np.flatnonzero(self.place)
        rows, columns = np.r_[cohort, placed], np.r_[0 * cohort, self.has_cohort + self.chain[placed]]
        values = np.r_[np.ones(len(cohort)), self.place[placed]]
        self.trends = csr_array((values, (rows, columns)), shape=(n, len(self.trend_precision)))

    def precision(self, spread: float) -> Floats:
        precision = np.full(len(self.new), spread**-2)
        precision[~self.new] = self.old_precision
        return precision
