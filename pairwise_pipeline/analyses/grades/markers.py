"""What mark a person would give a sample: ordinal regression that allows for each score's error.

P(mark is at most level k) = logistic((cut k - slope * score) / blur), the cumulative model of McCullagh
(1980). The blur is 1 for a score of typical error, and grows with the score's error and with the doubt
about the cuts and the slope.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from pairwise_pipeline.ranking.model import LOGISTIC_VARIANCE, Floats, Ints

USUAL_CORRELATIONS = (0.5, 0.98)
"""Of marks with error-free scores. Their slopes lie one SD below and above the mean of the slope's prior."""
WIDTH_SPREAD = 0.25
"""The prior SD of an inner level's width, as a share of the mean width."""
PRIOR_MARKS = 6
"""Imagined marks on samples of unknown score, at most one a level. They place a level that has no mark."""
STEPS_PER_SD = 50
"""Marked samples with the same mark and scores this close are fitted as one, so that any number is quick."""
MAX_STEPS = 50


@dataclass(frozen=True)
class Markers:
    cuts: Floats
    slope: float
    covariance: Floats
    """Of the cuts, and then the slope."""
    typical_variance: float

    def blur(self, variance: Floats) -> Floats:
        """The square of the blur, were the cuts and the slope known."""
        from_scores = min(self.slope**2 * self.typical_variance / LOGISTIC_VARIANCE, 1)
        return 1 - from_scores + from_scores * variance / self.typical_variance

    def chances(self, score: Floats, variance: Floats) -> Floats:
        """The probability of each level (columns) for each sample (rows)."""
        score, matrix = score[:, None], self.covariance
        unsure = matrix.diagonal()[:-1] - 2 * score * matrix[-1, :-1] + score**2 * matrix[-1, -1]
        blur = np.sqrt(self.blur(variance)[:, None] + unsure / LOGISTIC_VARIANCE)
        at_most: Floats = np.maximum.accumulate(expit((self.cuts - self.slope * score) / blur), axis=1)
        return np.diff(at_most, prepend=0, append=1)


def fit_markers(
    score: Floats, variance: Floats, mark: Ints, levels: int, doubt: Floats | None = None
) -> Markers:
    """`mark` is each sample's level, from 0, or -1 where nobody marked it. With no marks, gives the prior.

    Which samples were marked may depend on their scores in any way. `doubt` is the variance of an offset
    that was itself fitted to these marks. Half of each mark then lies one SD to either side of its score.
    """
    centre, unit = score.mean(), score.std() or 1.0
    typical = float(variance.mean()) / unit**2
    rows, sides = np.flatnonzero(mark >= 0), 1 if doubt is None else 2
    marked = rows.repeat(sides)
    place = (score[marked] - centre) / unit
    if doubt is not None:
        place += np.outer(np.sqrt(doubt[rows]), [-1, 1]).ravel() / unit
    _, first, cell, count = np.unique(
        np.round(place * STEPS_PER_SD) * levels + mark[marked],
        return_index=True,
        return_inverse=True,
        return_counts=True,
    )
    cell_variance = np.bincount(cell, variance[marked]) / count / unit**2
    place = np.append(np.bincount(cell, place) / count, np.zeros(levels))
    level = np.append(mark[marked][first], np.arange(levels))
    weight = np.append(count / sides, np.full(levels, min(1, PRIOR_MARKS / levels)))

    values = np.append(logit(np.cumsum(np.bincount(level, weight))[:-1] / weight.sum()), 0)
    covariance = np.eye(levels)
    for _ in range(MAX_STEPS):
        blur = Markers(values[:-1], values[-1], covariance, typical).blur(cell_variance)
        blur = np.append(blur, np.full(levels, 1 + values[-1] ** 2 / LOGISTIC_VARIANCE))
        gradient, information = _derivatives(values, place, level, weight, np.sqrt(blur))
        prior_gradient, precision = _prior(values, typical)
        covariance[:] = np.linalg.inv(information + precision)
        step = covariance @ (gradient + prior_gradient)
        while (np.diff((values + step)[:-1]) <= 0).any() or np.abs(step).max() > 2:
            step /= 2
        values = values + step
        if np.abs(step).max() < 1e-3:
            break

    to_scores = np.eye(levels)
    to_scores[:, -1] = np.append(np.full(levels - 1, centre), 1) / unit
    values = to_scores @ values
    return Markers(values[:-1], float(values[-1]), to_scores @ covariance @ to_scores.T, typical * unit**2)


def _derivatives(
    values: Floats, place: Floats, level: Ints, weight: Floats, blur: Floats
) -> tuple[Floats, Floats]:
    """The gradient of the log likelihood in the cuts and the slope, and minus its Hessian."""
    size = len(values)
    edges = np.r_[-np.inf, values[:-1], np.inf]
    # Row k says how edge k moves with each parameter. The two outer edges never move.
    moves = np.vstack([np.zeros(size), np.eye(size)[:-1], np.zeros(size)])
    with_slope = -np.outer(place, np.eye(size)[-1])
    low, high = (expit((edges[edge] - values[-1] * place) / blur) for edge in (level, level + 1))
    chance = np.maximum(high - low, 1e-12)

    each, information = np.zeros((len(level), size)), np.zeros((size, size))
    for sign, edge, at_most in ((-1, level, low), (1, level + 1, high)):
        along = (moves[edge] + with_slope) / blur[:, None]
        rate = sign * at_most * (1 - at_most) / chance
        each += rate[:, None] * along
        information -= (along.T * (weight * rate * (1 - 2 * at_most))) @ along
    information += (each.T * weight) @ each
    gradient = weight @ each
    return gradient, information


def _prior(values: Floats, typical_variance: float) -> tuple[Floats, Floats]:
    """The same for the prior: a slope that real markers might give, and levels of similar widths."""
    size = len(values)
    correlation = np.array(USUAL_CORRELATIONS) / np.sqrt(1 + typical_variance)
    weak, strong = np.sqrt(LOGISTIC_VARIANCE) * correlation / np.sqrt(1 - correlation**2)
    precision = np.zeros((size, size))
    if size > 3:
        widths = np.diff(np.eye(size)[:-1], axis=0)
        uneven = (widths - widths.mean(axis=0)) / (WIDTH_SPREAD * (widths @ values).mean())
        precision = uneven.T @ uneven
    precision[-1, -1] = ((strong - weak) / 2) ** -2
    expected = np.append(np.zeros(size - 1), (weak + strong) / 2)
    return precision @ (expected - values), precision
