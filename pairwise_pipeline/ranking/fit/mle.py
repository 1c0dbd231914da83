"""The classical fit: Bradley and Terry's (1952) model by maximum likelihood, with a position term."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.graph import centre, components
from pairwise_pipeline.ranking.model import Fit, Floats, Ints

EXACT_UP_TO = 5_000
"""Samples up to which standard errors come from the whole information matrix, not from its diagonal."""
MAX_STEPS = 40
MAX_POSITION_SE = 100


class NoEstimate(Exception):
    """The likelihood has no single, finite maximum."""

    def __init__(self, unbeaten: Ints, winless: Ints) -> None:
        self.unbeaten, self.winless = unbeaten, winless
        """Samples that, alone or as a group, never lose to the rest or never beat them.

        Both are empty when the cause is the position effect.
        """


def fit(n: int, first: Ints, second: Ints, outcome: Floats, *, ordered: bool = True) -> Fit:
    """Score `n` samples. A tie is half a win, and `reliability` is the scale separation reliability (SSR)."""
    component = components(n, first, second)
    _require_finite_scores(first, second, outcome, component)
    judged = component > 0
    k, place = int(judged.sum()), np.cumsum(judged) - 1
    design = design_matrix(k, place[first], place[second], ordered=ordered)
    if ordered:
        _require_separable_position(design)
    estimate, information = _maximise(design, outcome)
    if k <= EXACT_UP_TO:
        variances = information.variances(component[judged])
    else:
        variances = 1 / information.diagonal
        variances[k:] = information.last_variance() if ordered else 0
    score, variance = np.zeros(n), np.zeros(n)
    score[judged], variance[judged] = centre(estimate[:k], component[judged]), variances[:k]
    observed, error = score[judged].var(ddof=1), variances[:k].mean()
    return Fit(
        score=score,
        se=np.sqrt(variance),
        variance=variance,
        position=float(estimate[k]) if ordered else None,
        position_se=float(np.sqrt(variances[k])) if ordered else None,
        reliability=float(1 - error / observed) if observed > error else 0.0,
        converged=True,
        component=component,
    )


def _maximise(design: csr_array, outcome: Floats) -> tuple[Floats, Information]:
    """Newton's method. With the checks passed, only an infinite position effect keeps it from settling."""

    def likelihood(values: Floats) -> float:
        margin = design @ values
        return float((log_expit(margin) - (1 - outcome) * margin).sum())

    estimate = np.zeros(design.shape[1])
    for _ in range(MAX_STEPS):
        chance = expit(design @ estimate)
        # The trace of a prior keeps rounding errors from growing along each component's free mean.
        information = Information(design, chance * (1 - chance), np.full(len(estimate), 1e-10))
        step = information.solve(design.T @ (outcome - chance), 1e-4)
        if np.abs(design @ step).max() < 1e-6:
            return estimate + step, information
        floor = likelihood(estimate) * (1 + 1e-12)
        while likelihood(estimate + step) < floor:
            step /= 2
        estimate += step
    raise NoEstimate(np.zeros(0, np.int64), np.zeros(0, np.int64))


def _require_finite_scores(first: Ints, second: Ints, outcome: Floats, component: Ints) -> None:
    """Ford's (1957) condition: within a component, a chain of wins leads from each sample to every other."""
    winner = np.append(first[outcome > 0], second[outcome < 1])
    loser = np.append(second[outcome > 0], first[outcome < 1])
    group = components(len(component), winner, loser, strong=True)
    across = group[winner] != group[loser]
    if across.any():
        wins, loses = np.isin(group, group[winner[across]]), np.isin(group, group[loser[across]])
        # A group that holds most of its component is "the rest".
        minor = 2 * np.bincount(group)[group] <= np.bincount(component)[component]
        raise NoEstimate(np.flatnonzero(minor & wins & ~loses), np.flatnonzero(minor & loses & ~wins))


def _require_separable_position(design: csr_array) -> None:
    """Scores must not be able to mimic the position effect, as when each sample keeps to one position."""
    rows, columns = design.shape
    if Information(design, np.ones(rows), np.full(columns, 1e-10)).last_variance() > MAX_POSITION_SE**2:
        raise NoEstimate(np.zeros(0, np.int64), np.zeros(0, np.int64))
