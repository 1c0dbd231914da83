"""Pairs that somebody else chose can reveal an order of the samples, which their quality may follow.

The scores are then fitted with a trend along that order and without one, and the two fits are averaged.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.linalg import LinearOperator, eigsh
from scipy.special import expit, ndtri

from pairwise_pipeline.ranking import graph
from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.fit.solver import Solver
from pairwise_pipeline.ranking.fit.uncertainty import with_uncertainty
from pairwise_pipeline.ranking.model import Fit, Floats, Ints, Trend


def find_order(n: int, first: Ints, second: Ints, ordered: bool) -> tuple[str, tuple[Floats, Ints]] | None:
    """The kind of order, with each sample's place in it as a normal score, and the number of its chain."""
    component = graph.components(n, first, second)
    if ordered and (place := _sorted_places(first, second, component)) is not None:
        return "sorted", (place, np.zeros(n, np.int64))
    # Nothing tells which end of a chain is the better, so each component needs a slope of its own.
    place, chain, count = np.zeros(n), np.zeros(n, np.int64), 0
    members, sizes = np.argsort(component, kind="stable"), np.bincount(component)
    edges = csr_array(coo_array((np.ones(len(first)), (first, second)), shape=(n, n)))
    for end, size in zip(np.cumsum(sizes)[1:], sizes[1:], strict=True):
        if size < tuned.CHAIN_MIN_SAMPLES:
            break
        inside = members[end - size : end]
        if (found := _chain_places(edges[inside][:, inside])) is not None:
            place[inside], chain[inside], count = found, count, count + 1
    return ("neighbours", (place, chain)) if count else None


def averaged(plain: Fit, solver: Solver, kind: str) -> Fit:
    """Average a plain fit with the solver's, which has a trend, by each chain's evidence for that.

    The odds of a trend are exp(z²/2) times prior odds. Those fall as neighbours differ more, since matched
    ones would be alike, and as the slope's error grows, since a false trend would then do more harm.
    """
    trended, prior = with_uncertainty(solver), solver.prior
    slope = solver.coefficients[-prior.slopes :][prior.chain]
    se = np.sqrt(solver.information().with_last(prior.slopes)[-prior.slopes :])[prior.chain]
    against = tuned.TREND_PENALTY * np.log(np.hypot(solver.spread, se) / tuned.MATCHED_SPREAD)
    weight = expit((slope / se) ** 2 / 2 - np.maximum(against, 1))
    # A component that is no chain goes with the chains, whose fit shares its σ.
    in_chain = np.bincount(plain.component, prior.place**2)[plain.component] > 0
    weight = np.where(in_chain & prior.new, weight, typical := weight[in_chain & prior.new].mean())
    gap, belief = trended.score - plain.score, np.maximum(weight, tuned.TREND_POSSIBLE)
    # The errors are mean squared errors around the average, and allow for a trend that was not shown.
    missed = belief * (1 - weight) ** 2 + (1 - belief) * weight**2
    score = plain.score + weight * gap
    variance = (1 - belief) * plain.variance + belief * trended.variance + missed * gap**2
    error = np.sqrt((1 - belief) * plain.se**2 + belief * trended.se**2 + missed * gap**2)
    # Chance alone gives a slope, and the spread that comes from that must not count as reliable.
    by_chance = np.mean((weight * se * prior.place)[solver.learns_from] ** 2)
    observed = max(score[solver.learns_from].var() - tuned.RELIABILITY_SHRINKAGE * by_chance, 0)
    reliability = observed / (observed + variance[solver.learns_from].mean())
    along = prior.place * np.copysign(np.sqrt(belief * se**2 + missed * slope**2), slope)
    return replace(
        trended if typical > 0.5 else replace(plain, position_se=trended.position_se),
        score=score if prior.has_old else graph.centre(score, plain.component),
        variance=variance,
        se=error,
        reliability=float(min(reliability, max(plain.reliability, trended.reliability))),
        trend=Trend(kind, float(typical), along),
    )


def _sorted_places(first: Ints, second: Ints, component: Ints) -> Floats | None:
    """The order that puts first samples before second ones, if there is such an order.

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
    place[played > 0] = _normal_scores(graph.centre(place, component)[played > 0])
    place = graph.centre(place, component)
    return place / spread if (spread := place[played > 0].std()) > 1e-9 else None


def _chain_places(edges: csr_array) -> Floats | None:
    """The order along a component in which only neighbours met: its slowest eigenvector (Fiedler, 1973)."""
    reverse, played = edges.T, edges.sum(axis=0) + edges.sum(axis=1)
    if (degree := played.mean()) < tuned.CHAIN_MIN_COMPARISONS:
        return None
    n, scale, constant = len(played), played**-0.5, np.sqrt(played / played.sum())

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
    place = _normal_scores(scale * vector * n)
    return np.asarray((place - place.mean()) / place.std())


def _normal_scores(values: Floats) -> Floats:
    return np.asarray(ndtri((graph.mean_ranks(values.round(6)) - 0.5) / len(values)))
