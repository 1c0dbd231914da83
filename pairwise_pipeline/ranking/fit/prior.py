"""What is believed about the scores before any verdict is read."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import ndtri

from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.graph import (
    appearances,
    centre,
    components,
    mean_ranks,
    times_first_less_second,
)
from pairwise_pipeline.ranking.model import Bools, Floats, Ints

TREND_SD = 4.0
"""Of the change in the prior mean for each standard deviation of a trend."""
COHORT_SD = 20.0
MAYBE_SORTED, SURELY_SORTED = 0.05, 0.3
"""How far samples keep to one side: 0 by chance, up to 0.2 for adaptive pairs, a third in a sorted table."""
NARROW_GAP = 0.25
"""A spectral gap below this share of a random graph's means that only neighbours met."""


@dataclass(frozen=True)
class Prior:
    """A free sample is normal with the spread σ around `trends` times coefficients, all of them learned."""

    free: Bools
    mean: Floats
    """Of the known samples, and zero for the free ones."""
    known_precision: Floats
    trends: Floats
    """One row for each sample, and one column for each coefficient."""
    trend_precision: Floats

    @staticmethod
    def of(n: int, known: tuple[Floats, Floats] | None, trends: list[Floats]) -> Prior:
        """With `known` scores, the first trend is the free samples' own mean."""
        mean, sd = np.full((2, n), np.nan) if known is None else np.asarray(known, np.float64)
        free = np.isnan(mean + sd)
        columns = [(np.ones(n), COHORT_SD)] if free.any() and not free.all() else []
        columns += [(trend, TREND_SD) for trend in trends]
        return Prior(
            free,
            np.where(free, 0, mean),
            1 / sd[~free].clip(1e-3) ** 2,
            np.array([column * free for column, _ in columns]).reshape(len(columns), n).T,
            np.array([scale**-2 for _, scale in columns]),
        )

    @property
    def anchored(self) -> bool:
        return len(self.known_precision) > 0

    @property
    def middle(self) -> float:
        """The point of the scale that stays put when its unit changes."""
        return float(self.mean[~self.free].mean()) if self.anchored else 0.0

    def precision(self, spread: float) -> Floats:
        precision = np.full(len(self.free), spread**-2)
        if self.anchored:
            precision[~self.free] = self.known_precision
        return precision


def order_trend(first: Ints, second: Ints, component: Ints) -> Floats | None:
    """Each sample's place in the order that puts first samples before second ones, if there is such an order.

    Scores that follow it look just like a position effect.
    """
    n = len(component)
    played = appearances(n, first, second)
    lead = times_first_less_second(n, first, second)
    # Over all pairs of one sample's judgments: the share on the same side, less the share on different sides.
    imbalance = ((lead**2 - played) / np.maximum(played - 1, 1)).sum() / (played[played > 1].sum() or 1)
    if imbalance <= MAYBE_SORTED:
        return None
    if imbalance <= SURELY_SORTED:
        # Adaptive pairs are one-sided too, but they go round in circles, which a sorted table never does.
        once = ~np.isin(second * n + first, first * n + second)
        circles = components(n, first[once], second[once], strong=True)
        if 2 * np.count_nonzero(circles == 1) > np.count_nonzero(played):
            return None
    graph = Information(design_matrix(n, first, second, ordered=False), np.ones(len(first)), np.full(n, 1e-6))
    return _normal_scores(
        centre(graph.solve(lead.astype(np.float64), 1e-8), component), component > 0, component
    )


def neighbour_trend(first: Ints, second: Ints, component: Ints) -> Floats | None:
    """Each sample's place along the largest component, if that is a chain in which only neighbours met.

    The place is the rank on the graph's slowest eigenvector (Fiedler, 1973), as a normal score.
    """
    n, inside = len(component), component == 1
    played = appearances(n, first, second)
    if inside.sum() < 8 or (degree := played[inside].mean()) < 3:
        return None
    scale = inside / np.sqrt(played.clip(1))
    constant = scale * played / np.sqrt(played[inside].sum())
    edges = coo_array((np.ones(len(first)), (first, second)), shape=(n, n))
    reverse = edges.T

    def step(x: Floats) -> Floats:
        return np.asarray(scale * (edges @ (scale * x) + reverse @ (scale * x)) - constant * (constant @ x))

    walk = LinearOperator((n, n), matvec=step, dtype=float)
    narrow = NARROW_GAP * (1 - 2 * np.sqrt(degree - 1) / degree)
    vector = np.random.default_rng(0).normal(size=n)
    # A rough answer is enough to clear most tables, and takes a tenth of the time.
    for tolerance, size, limit in ((0.2, 8, 3 * narrow), (1e-4, 30, narrow)):
        values, vectors = eigsh(walk, 1, which="LA", v0=vector, ncv=min(size, n), tol=tolerance)
        vector = vectors[:, 0]
        if 1 - values[0] > limit:
            return None
    return _normal_scores(scale * vector * n, inside, component)


def _normal_scores(values: Floats, inside: Bools, component: Ints) -> Floats | None:
    """The ranks of the values `inside` as normal scores, with an SD of 1. None if all are equal."""
    scores = np.zeros(len(values))
    scores[inside] = ndtri((mean_ranks(values[inside].round(6)) - 0.5) / inside.sum())
    scores = centre(scores, component)
    return scores / spread if (spread := scores[inside].std()) > 1e-9 else None
