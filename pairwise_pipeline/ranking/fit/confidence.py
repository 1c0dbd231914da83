"""What a judge's confidence says about a pair, beyond its verdict. docs/method.md gives the model.

The stated sizes are sorted into levels. Given the verdict, the level is an ordered probit in the winner's
lead: the lead times a slope, plus standard normal noise, falls between two edges. The lowest edge cuts the
distribution off, because the verdict has already said that the noisy lead was positive. A share of the
levels is junk. With a slope of zero the levels say nothing, and the verdicts alone remain.
"""

import math

import numpy as np
from scipy.special import expit, ndtr, ndtri

from pairwise_pipeline.ranking.fit.normal import LIMIT, Singles, normal
from pairwise_pipeline.ranking.model import Floats, Ints

MOST_LEVELS = 48
SLOPE, JUNK, FLOOR, GAPS = 0, 1, 2, slice(3, None)
"""The parameters: log slope, logit of the junk share, lowest edge, and the log distances between edges."""
PRIOR_MEAN = np.array([math.log(0.55), -4.5, 0.0])
"""A slope of 0.55 makes the confidence exactly as noisy as the verdict."""
PRIOR_SD = np.array([1.0, 1.0, 1.0])
LOWEST, HIGHEST = np.array([-7.0, -7.0, -40.0]), np.array([math.log(4), -1.0, 0.3])
HUGE = 1e6
"""A size from here on counts as infinite."""
MAX_STEP = 0.5
START_WIDTH = 1.85
"""The SD of the noisy lead under the fit's first guess."""
DEEPEST_CUT = -3.5
"""In standard deviations. A greater upset counts as this one, for the normal tail is not to be trusted."""


class Confidence:
    """The levels of one kind of answer, and what has been learned about them.

    `size` is how strongly each answer favours its own winner, in any unit. It may be infinite.
    """

    def __init__(self, size: Floats) -> None:
        self.level, bounds = _levels(size)
        counts = np.bincount(self.level, minlength=len(bounds))
        self.shares = (counts / counts.sum()).astype(np.float32)
        self.stated_gaps = np.log(np.diff(bounds))
        edges = START_WIDTH * ndtri((1 + (np.cumsum(counts) - counts) / counts.sum()) / 2)
        self.set(np.r_[PRIOR_MEAN, np.log(np.diff(edges))])

    def set(self, parameters: Floats) -> None:
        self.parameters = np.r_[parameters[:3].clip(LOWEST, HIGHEST), parameters[GAPS].clip(-8, 4)]
        self.slope, self.junk = math.exp(self.parameters[SLOPE]), float(expit(self.parameters[JUNK]))
        edges = self.parameters[FLOOR] + np.r_[0, np.exp(self.parameters[GAPS]).cumsum(), np.inf]
        self.edges = edges.astype(np.float32)

    def stretch(self, log_factor: float) -> None:
        """Follow the scores, whose scale has been stretched."""
        self.parameters[SLOPE] -= log_factor
        self.set(self.parameters)

    def add_to(
        self, slope: Singles, curve: Singles, level: Ints, lead: Singles, variance: Singles
    ) -> tuple[Singles, Singles]:
        """The slope and negative curvature of the whole answer's log chance, given those of its verdict."""
        band = _Band(self, level, lead, variance)
        rate = self.slope * band.scale
        genuine = band.genuine * rate
        cut_curve = band.cut * (band.cut + band.floor)
        band_slope = band.low_density - band.high_density
        band_curve = band_slope**2 + band.low * band.low_density - band.high * band.high_density
        # A level that may be junk tells less. Where the lead is barely known, two answers could each write
        # the other off in this way, so the allowance fades there.
        unsure = (1 - band.genuine) * (band_slope - band.cut) ** 2 / (1 + (self.slope**2 * variance) ** 2)
        band_curve = (band_curve - unsure).clip(0, 1)
        # The cut takes back what the verdict and the band both say. The two parts then add as EP's sites do.
        slope, curve = slope - genuine * band.cut, curve - genuine * rate * cut_curve
        band_curve *= genuine * rate
        gain = 1 / np.maximum(1 - curve * variance, 0.05)
        band_gain = 1 / np.maximum(1 - band_curve * variance, 0.01)
        weight = (curve * gain + band_curve * band_gain).clip(0, self.slope**2 + 0.5)
        shrink = 1 / (1 + weight * variance)
        return (slope * gain + genuine * band_slope * band_gain) * shrink, weight * shrink

    def learn(self, level: Ints, lead: Singles, variance: Singles, pace: float) -> None:
        """One scoring step (Berndt, Hall, Hall and Hausman, 1974) on how well `lead` predicts `level`."""
        band, count, rows = _Band(self, level, lead, variance), len(self.shares), np.arange(len(level))
        along = band.genuine * band.scale
        shift = band.low_density - band.high_density - band.cut
        widen = band.low * band.low_density - band.high * band.high_density - band.floor * band.cut
        # A column for the slope, one for the junk share, and one for each edge.
        scores = np.zeros((len(level), count + 3), np.float32)
        scores[:, SLOPE] = along * (band.signal * shift - self.slope**2 * variance * band.scale * widen)
        scores[:, JUNK] = 1 - band.genuine - self.junk
        scores[rows, FLOOR + level] = -along * band.low_density
        scores[rows, FLOOR + level + 1] = along * band.high_density
        scores[:, FLOOR] += along * band.cut
        chain = np.eye(count + 3, count + 2)
        chain[FLOOR:-1, FLOOR:] = np.tri(count) * np.r_[1, np.exp(self.parameters[GAPS])]
        gradient, information = self._prior()
        gradient += np.ones(len(level), np.float32) @ scores @ chain
        information += chain.T @ (scores.T @ scores) @ chain
        step = np.linalg.solve(information, gradient)
        # A parameter that would pass its limit stops there, and the others must allow for that.
        room = HIGHEST - self.parameters[:3]
        if len(stuck := np.flatnonzero(step[:3] > room)):
            information[stuck], gradient[stuck] = np.eye(count + 2)[stuck], room[stuck]
            step = np.linalg.solve(information, gradient)
        self.set(self.parameters + pace * step / max(np.abs(step).max() / MAX_STEP, 1))

    def _prior(self) -> tuple[Floats, Floats]:
        """The prior's gradient and information. It expects edges spaced roughly like the stated sizes.

        Its tails are those of Student's t, so that a judge can depart far from it, as rounding makes one do.
        """
        count = len(self.parameters)
        contrasts = np.vstack([np.eye(count)[:3], np.diff(np.eye(count)[GAPS], axis=0)])
        off = contrasts @ self.parameters - np.r_[PRIOR_MEAN, np.diff(self.stated_gaps)]
        variance = np.r_[PRIOR_SD**2, np.full(count - 4, 0.5 / (count - 3))]
        weighted = contrasts.T * 5 / (4 * variance + off**2)
        return -weighted @ off, weighted @ contrasts + 0.5 * np.eye(count)

    def information(self, lead: Floats) -> Floats:
        """The Fisher information in the level about a winner's lead."""
        count = len(self.shares)
        leads = np.repeat(lead, count).astype(np.float32)
        band = _Band(self, np.tile(np.arange(count), len(lead)), leads, np.zeros_like(leads))
        score = self.slope * band.genuine * (band.low_density - band.high_density - band.cut)
        return np.asarray((band.chance * score**2).reshape(-1, count).sum(axis=1), np.float64)


class _Band:
    """Where each lead stands, in standard deviations, above the edges of its level and the lowest edge."""

    def __init__(self, model: Confidence, level: Ints, lead: Singles, variance: Singles) -> None:
        self.scale = 1 / np.sqrt(1 + model.slope**2 * variance)
        signal = self.signal = np.maximum(model.slope * lead, model.edges[0] + DEEPEST_CUT / self.scale)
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
        """The probability that the level is not junk."""
        inside += 1e-9
        self.low_density, self.high_density = low_density / inside, high_density / inside
        self.cut = floor_density / floor


def _levels(size: Floats) -> tuple[Ints, Floats]:
    """Each answer's level, and the size at which each level starts. Equal sizes share a level."""
    size = size.clip(-HUGE, HUGE).astype(np.float32)
    sample = np.sort(size[:: len(size) // 20_000 + 1])
    values = np.unique(sample)
    count = min(max(round(math.sqrt(len(size))), 3), MOST_LEVELS)
    if len(values) > count:
        # The levels are equally wide if the sizes are half-normal, so rare large sizes are still told apart.
        cuts = 2 * ndtr(np.arange(1, count) * min(3, ndtri(1 - 1 / len(size))) / count) - 1
        above = np.searchsorted(values, sample[(cuts * len(sample)).astype(np.int64)])
        # A size that is common enough to hold two cuts gets a level to itself.
        above = np.unique((above + (np.diff(above, prepend=-1) == 0)).clip(1, len(values) - 1))
    else:
        above = np.arange(1, len(values))
    level = np.zeros(len(size), np.uint8)
    for value in values[above]:
        level += size >= value
    finite = values[np.abs(values) < HUGE]
    stated = values.astype(np.float64).clip(finite.min(initial=0) - 1, finite.max(initial=0) + 1)
    return level.astype(np.int64), np.r_[min(stated[0], 0), (stated[above - 1] + stated[above]) / 2]
