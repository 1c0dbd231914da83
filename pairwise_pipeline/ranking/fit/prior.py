"""The prior of the scores, and the trends in its mean that somebody else's choice of pairs can reveal."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import ndtri

from pairwise_pipeline.ranking import graph
from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.model import Bools, Floats, Ints


class Prior:
    """An old sample's θ is N(its known mean, its known SD²). A new sample's is N(trends · coefficients, σ²).

    `trends` has a column for each coefficient. Beside old samples, the first is the new samples' own mean.
    """

    def __init__(self, n: int, known: tuple[Floats, Floats] | None, trends: list[Floats]) -> None:
        mean, sd = np.full((2, n), np.nan) if known is None else np.asarray(known, np.float64)
        self.new: Bools = np.isnan(mean + sd)
        self.has_old = not self.new.all()
        self.mean, self.old_precision = np.where(self.new, 0, mean), 1 / sd[~self.new].clip(1e-3) ** 2
        # This point of the scale stays put when the unit changes.
        self.middle = float(mean[~self.new].mean()) if self.has_old else 0.0
        columns = [(np.ones(n), tuned.COHORT_SD)] if self.has_old and self.new.any() else []
        columns += [(trend, tuned.TREND_SD) for trend in trends]
        self.trends = np.array([column * self.new for column, _ in columns]).reshape(len(columns), n).T
        self.trend_precision = np.array([scale**-2 for _, scale in columns])

    def precision(self, spread: float) -> Floats:
        precision = np.full(len(self.new), spread**-2)
        precision[~self.new] = self.old_precision
        return precision


def order_trend(first: Ints, second: Ints, component: Ints) -> Floats | None:
    """Each sample's place in the order that puts first samples before second ones, if there is such an order.

    Without this trend, scores that follow that order would be mistaken for a position effect.
    """
    n = len(component)
    played = graph.appearances(n, first, second)
    surplus = graph.times_first_less_second(n, first, second)
    # The imbalance is how much more often two judgments of a sample show it on the same side than not.
    imbalance = ((surplus**2 - played) / np.maximum(played - 1, 1)).sum() / (played[played > 1].sum() or 1)
    if imbalance <= tuned.MAYBE_SORTED:
        return None
    if imbalance <= tuned.SURELY_SORTED:
        # Adaptive pairs are one-sided too, but they go round in circles, which a sorted table never does.
        once = ~np.isin(second * n + first, first * n + second)
        circles = graph.components(n, first[once], second[once], strong=True)
        if 2 * np.count_nonzero(circles == 1) > np.count_nonzero(played):
            return None
    design = design_matrix(n, first, second, ordered=False)
    place = Information(design, np.ones(len(first)), np.full(n, 1e-6)).solve(surplus.astype(np.float64), 1e-8)
    return _normal_scores(graph.centre(place, component), component > 0, component)


def neighbour_trend(first: Ints, second: Ints, component: Ints) -> Floats | None:
    """Each sample's place along the largest component, if that is a chain in which only neighbours met.

    The place is the rank on the graph's slowest eigenvector (Fiedler, 1973), as a normal score.
    """
    n, inside = len(component), component == 1
    played = graph.appearances(n, first, second)
    if (
        inside.sum() < tuned.CHAIN_MIN_SAMPLES
        or (degree := played[inside].mean()) < tuned.CHAIN_MIN_COMPARISONS
    ):
        return None
    scale = inside / np.sqrt(played.clip(1))
    constant = scale * played / np.sqrt(played[inside].sum())
    edges = coo_array((np.ones(len(first)), (first, second)), shape=(n, n))
    reverse = edges.T

    def step(x: Floats) -> Floats:
        return np.asarray(scale * (edges @ (scale * x) + reverse @ (scale * x)) - constant * (constant @ x))

    walk = LinearOperator((n, n), matvec=step, dtype=float)
    # A random regular graph has a spectral gap of 1 − 2√(degree − 1) / degree.
    narrow = tuned.NARROW_GAP * (1 - 2 * np.sqrt(degree - 1) / degree)
    vector = np.random.default_rng(0).normal(size=n)
    # A rough answer is enough to clear most tables, and takes a tenth of the time.
    for tolerance, size, limit in ((0.2, 8, 3 * narrow), (1e-4, 30, narrow)):
        values, vectors = eigsh(walk, 1, which="LA", v0=vector, ncv=min(size, n), tol=tolerance)
        vector = vectors[:, 0]
        if 1 - values[0] > limit:
            return None
    return _normal_scores(scale * vector * n, inside, component)


def _normal_scores(values: Floats, inside: Bools, component: Ints) -> Floats | None:
    """The ranks of the values `inside` as normal scores, with an SD of 1, or None if all are equal."""
    scores = np.zeros(len(values))
    scores[inside] = ndtri((graph.mean_ranks(values[inside].round(6)) - 0.5) / inside.sum())
    scores = graph.centre(scores, component)
    return scores / spread if (spread := scores[inside].std()) > 1e-9 else None
