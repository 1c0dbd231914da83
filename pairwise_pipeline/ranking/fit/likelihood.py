"""The gradient and curvature of one answer under its cavity: of its verdict, and of its stated confidence.

Every `difference` here is taken in favour of the winner. Single precision is used for its speed.
"""

import math

import numpy as np
from scipy.special import expit, ndtr, ndtri

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.model import Floats, Ints, Singles

PROBITS = ((0.56442484, 0.76862389), (0.43557516, 0.43525073))
"""With these (w, c), logistic(x) ≈ Σ w·Φ(c·x), whose Gaussian mean is exact (Monahan and Stefanski, 1992)."""
LIMIT = 11
"""Beyond this many standard deviations, the normal density is too small for single precision."""
SLOPE, JUNK, FLOOR, WIDTHS = 0, 1, 2, slice(3, None)
"""The parameters of confidence are log a, logit j, the lowest edge, and the log widths of the levels."""
PRIOR_MEAN = np.array([math.log(0.55), tuned.JUNK_LOG_ODDS, 0.0])
"""A slope of √3/π ≈ 0.55 makes the confidence exactly as noisy as the verdict. The priors' scale is 1."""


def normal(x: Singles) -> tuple[Singles, Singles]:
    """The standard normal density and distribution function (Abramowitz and Stegun, 26.2.17).

    In benchmarks/fits.py, large fits take 20% to 40% longer with scipy.special.ndtr.
    """
    density: Singles = np.exp(-0.5 * x * x, dtype=np.float32) * np.float32(0.3989422804)
    t = 1 / (1 + 0.2316419 * np.abs(x))
    tail = 1.330274429 * t
    for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.319381530):
        tail += coefficient
        tail *= t
    tail *= density
    return density, ~np.signbit(x) - np.copysign(tail, x)


def win_derivatives(difference: Singles, variance: Singles, lapse: float) -> tuple[Singles, Singles, Singles]:
    """The gradient and curvature of a win's log probability in the difference, and its gradient in λ."""
    chance, gradient, concavity = np.zeros((3, len(difference)), np.float32)
    for share, steepness in PROBITS:
        rate = 1 / np.sqrt(variance + steepness**-2)
        x = (difference * rate).clip(-LIMIT, LIMIT)
        density, below = normal(x)
        density *= share * rate
        chance += share * below
        gradient += density
        concavity += density * x * rate
    total = lapse / 2 + (1 - lapse) * chance
    gradient *= (1 - lapse) / total
    curvature = np.minimum(np.maximum(gradient**2 + concavity * (1 - lapse) / total, 0), 0.9 / variance)
    return gradient, curvature, (0.5 - chance) / np.maximum(total, 1e-3)


class Confidence:
    """One kind of stated confidence, whose sizes are sorted into levels. The level is an ordered probit:

        P(level k | verdict) = (1 − j) · [Φ(a·d − edge[k]) − Φ(a·d − edge[k+1])] / Φ(a·d − edge[0])
                               + j · share[k]

    The denominator conditions on the verdict, which has already said that the noisy difference was positive.
    A share j of the levels is junk. With a slope a of zero the levels say nothing. Only a·d is identified,
    so the verdicts must set the unit of d, and `size` may have any unit or be infinite.
    """

    def __init__(self, size: Floats) -> None:
        self.level, bounds = _levels(size)
        counts = np.bincount(self.level, minlength=len(bounds))
        self.shares = (counts / counts.sum()).astype(np.float32)
        self.stated_widths = np.log(np.diff(bounds))
        # At the starting a and σ, the noisy a·d has an SD of √(1 + 2a²σ²) ≈ 1.85.
        edges = 1.85 * ndtri((1 + (np.cumsum(counts) - counts) / counts.sum()) / 2)
        self.set(np.r_[PRIOR_MEAN, np.log(np.diff(edges))])

    def set(self, values: Floats) -> None:
        self.parameters = np.r_[values[:3].clip(tuned.LOWEST, tuned.HIGHEST), values[WIDTHS].clip(-8, 4)]
        self.slope, self.junk = math.exp(self.parameters[SLOPE]), float(expit(self.parameters[JUNK]))
        edges = self.parameters[FLOOR] + np.r_[0, np.exp(self.parameters[WIDTHS]).cumsum(), np.inf]
        self.edges = edges.astype(np.float32)

    def add_to(
        self, gradient: Singles, curvature: Singles, level: Ints, difference: Singles, variance: Singles
    ) -> tuple[Singles, Singles]:
        """The gradient and curvature of the whole answer, given those of its verdict."""
        at = _Probit(self, level, difference, variance)
        rate = self.slope * at.scale
        genuine = at.genuine * rate
        level_gradient = at.low_ratio - at.high_ratio
        level_curvature = level_gradient**2 + at.low * at.low_ratio - at.high * at.high_ratio
        # A level that may be junk has less curvature. Where the difference is barely known, two answers
        # could each make the other look like junk, so this discount fades as the variance grows.
        discount = (1 - at.genuine) * at.gradient**2 / (1 + (self.slope**2 * variance) ** 2)
        level_curvature = (level_curvature - discount).clip(0, 1) * (genuine * rate)
        # The denominator is combined with the verdict, since it removes what the level would count again.
        gradient = gradient - genuine * at.floor_ratio
        curvature = curvature - genuine * rate * (at.floor_ratio * (at.floor_ratio + at.floor))
        # That part and the level's numerator each become a site, and the two sites are multiplied.
        gain = 1 / np.maximum(1 - curvature * variance, 0.05)
        level_gain = 1 / np.maximum(1 - level_curvature * variance, 0.01)
        precision = (curvature * gain + level_curvature * level_gain).clip(0, self.slope**2 + 0.5)
        shrink = 1 / (1 + precision * variance)
        return (gradient * gain + genuine * level_gradient * level_gain) * shrink, precision * shrink

    def learn(self, level: Ints, difference: Singles, variance: Singles, rate: float) -> None:
        """Take one scoring step (Berndt, Hall, Hall and Hausman, 1974) in the parameters."""
        at, count, rows = _Probit(self, level, difference, variance), len(self.shares), np.arange(len(level))
        along = at.genuine * at.scale
        widen = at.low * at.low_ratio - at.high * at.high_ratio - at.floor * at.floor_ratio
        # Each answer's gradient has a column for the slope, one for the junk share, and one for each edge.
        each = np.zeros((len(level), count + 3), np.float32)
        each[:, SLOPE] = along * (at.signal * at.gradient - self.slope**2 * variance * at.scale * widen)
        each[:, JUNK] = 1 - at.genuine - self.junk
        each[rows, FLOOR + level] = -along * at.low_ratio
        each[rows, FLOOR + level + 1] = along * at.high_ratio
        each[:, FLOOR] += along * at.floor_ratio
        jacobian = np.eye(count + 3, count + 2)
        jacobian[FLOOR:-1, FLOOR:] = np.tri(count) * np.r_[1, np.exp(self.parameters[WIDTHS])]
        gradient, information = self._prior()
        gradient += np.ones(len(level), np.float32) @ each @ jacobian
        information += jacobian.T @ (each.T @ each) @ jacobian
        step = np.linalg.solve(information, gradient)
        # A parameter that would pass its limit stops there, and the others must allow for that.
        room = tuned.HIGHEST - self.parameters[:3]
        if len(stuck := np.flatnonzero(step[:3] > room)):
            information[stuck], gradient[stuck] = np.eye(count + 2)[stuck], room[stuck]
            step = np.linalg.solve(information, gradient)
        self.set(self.parameters + rate * step / max(np.abs(step).max() / tuned.MAX_CONFIDENCE_STEP, 1))

    def _prior(self) -> tuple[Floats, Floats]:
        """The prior's gradient and information. It expects edges spaced roughly like the stated sizes."""
        count = len(self.parameters)
        contrasts = np.vstack([np.eye(count)[:3], np.diff(np.eye(count)[WIDTHS], axis=0)])
        deviation = contrasts @ self.parameters - np.r_[PRIOR_MEAN, np.diff(self.stated_widths)]
        variance = np.r_[np.ones(3), np.full(count - 4, tuned.WIDTH_VARIANCE / (count - 3))]
        weighted = contrasts.T * (tuned.PRIOR_DEGREES + 1) / (tuned.PRIOR_DEGREES * variance + deviation**2)
        return -weighted @ deviation, weighted @ contrasts + 0.5 * np.eye(count)

    def information(self, difference: Floats) -> Floats:
        """The Fisher information in the level about each known difference."""
        count = len(self.shares)
        repeated = np.repeat(difference, count).astype(np.float32)
        at = _Probit(self, np.tile(np.arange(count), len(difference)), repeated, np.zeros_like(repeated))
        gradient = self.slope * at.genuine * at.gradient
        return np.asarray((at.chance * gradient**2).reshape(-1, count).sum(axis=1), np.float64)


class _Probit:
    """The terms of P(level | verdict) under the cavity.

    `low`, `high` and `floor` are the arguments of the three Φs. Each ratio is the density there over the
    probability of which it is a part, and `genuine` is the probability that the level is not junk.
    """

    def __init__(self, model: Confidence, level: Ints, difference: Singles, variance: Singles) -> None:
        self.scale = 1 / np.sqrt(1 + model.slope**2 * variance)
        least = model.edges[0] - tuned.LARGEST_UPSET / self.scale
        signal = self.signal = np.maximum(model.slope * difference, least)
        self.low = ((signal - model.edges.take(level)) * self.scale).clip(-LIMIT, LIMIT)
        self.high = ((signal - model.edges[1:].take(level)) * self.scale).clip(-LIMIT, LIMIT)
        self.floor = ((signal - model.edges[0]) * self.scale).clip(-LIMIT, LIMIT)
        # Two probabilities near 1 would lose their difference to rounding, so take the other tail there.
        tail = np.copysign(np.float32(1), -self.high)
        (low_density, low), (high_density, high) = normal(tail * self.low), normal(tail * self.high)
        floor_density, floor = normal(self.floor)
        inside = np.abs(low - high)
        genuine = (1 - model.junk) * inside / floor
        self.chance = genuine + model.junk * model.shares.take(level) + 1e-12
        self.genuine = genuine / self.chance
        inside += 1e-9
        self.low_ratio, self.high_ratio = low_density / inside, high_density / inside
        self.floor_ratio = floor_density / floor
        self.gradient = self.low_ratio - self.high_ratio - self.floor_ratio


def _levels(size: Floats) -> tuple[Ints, Floats]:
    """Each answer's level, and the size at which each level starts. Equal sizes share a level."""
    huge = 1e6
    size = size.clip(-huge, huge).astype(np.float32)
    sample = np.sort(size[:: len(size) // tuned.LEARN_FROM + 1])
    values = np.unique(sample)
    count = min(max(round(math.sqrt(len(size))), 3), tuned.MOST_LEVELS)
    above = np.arange(1, len(values))
    if len(values) > count:
        # The levels are equally wide if the sizes are half-normal, so rare large sizes are still told apart.
        cuts = 2 * ndtr(np.arange(1, count) * min(tuned.TOP_LEVEL_SDS, ndtri(1 - 1 / len(size))) / count) - 1
        above = np.searchsorted(values, sample[(cuts * len(sample)).astype(np.int64)])
        # A size that is common enough to hold two cuts gets a level to itself.
        above = np.unique((above + (np.diff(above, prepend=-1) == 0)).clip(1, len(values) - 1))
    level = np.searchsorted(values[above], size, "right")
    finite = values[np.abs(values) < huge]
    stated = values.astype(np.float64).clip(finite.min(initial=0) - 1, finite.max(initial=0) + 1)
    return level, np.r_[min(stated[0], 0), (stated[above - 1] + stated[above]) / 2]
