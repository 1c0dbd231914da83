"""The classical fit: Bradley and Terry's (1952) model by maximum likelihood, with a position effect b.

    log L = Σ y·log p + (1 − y)·log(1 − p),  where p = logistic(θ[first] − θ[second] + b)

The outcome y is 0.5 for a tie. A component's mean is not identified, and is set to 0.
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, log_expit

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.information import Information, design_matrix
from pairwise_pipeline.ranking.graph import centre, components
from pairwise_pipeline.ranking.model import Fit, Floats, Ints

NOBODY = np.zeros(0, np.int64)


class NoEstimate(Exception):
    """The likelihood has no single, finite maximum. No sample is named if the cause is b."""

    def __init__(self, unbeaten: Ints = NOBODY, winless: Ints = NOBODY) -> None:
        self.unbeaten, self.winless = unbeaten, winless
        """These samples, alone or together, never lose to the rest or never beat them."""


def fit(n: int, first: Ints, second: Ints, outcome: Floats, *, ordered: bool = True) -> Fit:
    """Score `n` samples. The fit's `reliability` is the scale separation reliability (SSR)."""
    component = components(n, first, second)
    _require_finite_scores(first, second, outcome, component)
    judged = component > 0
    k, place = int(judged.sum()), np.cumsum(judged) - 1
    design = design_matrix(k, place[first], place[second], ordered=ordered)
    # Where scores can mimic b, as when each sample keeps to one side, b has a huge variance at any weights.
    if ordered and Information(design, np.ones(len(first)), np.full(k + 1, 1e-10)).with_last(1)[-1] > 1e4:
        raise NoEstimate
    estimate, information = _maximise(design, outcome)
    if k <= tuned.MLE_EXACT_UP_TO:
        variances = information.variances(component[judged])
    else:
        variances = 1 / information.diagonal
        variances[k:] = information.with_last(1)[-1] if ordered else 0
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
    """Use Newton's method. After the checks, only an infinite position effect keeps it from settling."""

    def likelihood(values: Floats) -> float:
        difference = design @ values
        return float((log_expit(difference) - (1 - outcome) * difference).sum())

    estimate = np.zeros(design.shape[1])
    for _ in range(40):
        chance = expit(design @ estimate)
        # A tiny prior keeps rounding errors from growing along each component's free mean.
        information = Information(design, chance * (1 - chance), np.full(len(estimate), 1e-10))
        step = information.solve(design.T @ (outcome - chance), 1e-4)
        if np.abs(design @ step).max() < 1e-6:
            return estimate + step, information
        floor = likelihood(estimate) * (1 + 1e-12)
        while likelihood(estimate + step) < floor:
            step /= 2
        estimate += step
    raise NoEstimate


def _require_finite_scores(first: Ints, second: Ints, outcome: Floats, component: Ints) -> None:
    """Ford's (1957) condition: within a component, a chain of wins leads from each sample to every other."""
    winner = np.append(first[outcome > 0], second[outcome < 1])
    loser = np.append(second[outcome > 0], first[outcome < 1])
    part = components(len(component), winner, loser, strong=True)
    across = part[winner] != part[loser]
    if across.any():
        wins, loses = np.isin(part, part[winner[across]]), np.isin(part, part[loser[across]])
        # A part that holds most of its component is not named, since it is what the others are compared with.
        minor = 2 * np.bincount(part)[part] <= np.bincount(component)[component]
        raise NoEstimate(np.flatnonzero(minor & wins & ~loses), np.flatnonzero(minor & loses & ~wins))
