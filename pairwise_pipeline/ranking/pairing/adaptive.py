"""Choosing the pairs whose verdicts will do most for the ranking.

A pair is worth the variance that its verdict is expected to remove from its two scores, weighted by how
crowded their part of the scale is, because only there does doubt about a score become doubt about a rank.
Pairs are chosen greedily, many at a time: in each wave the neediest samples pick a partner each.
"""

import numpy as np

from pairwise_pipeline.ranking.graph import pair_keys, times_first_less_second
from pairwise_pipeline.ranking.model import MARGINS, Fit, Floats, Ints
from pairwise_pipeline.ranking.pairing.draws import Pairing
from pairwise_pipeline.ranking.ranks import above_cut

WAVE_SHARE = 1 / 4
SIDES = np.array([1, -1] * 4)
"""One candidate partner for each entry, from above the sample or below it by the position effect."""
REACH = 0.1
"""How far from an even match candidates are drawn, in standard deviations of the margin."""
MIN_REACH = 6
"""The same in ranks. It doubles each time that a sample finds all its candidates used."""
MAX_MISSES = 12
NEARLY = 0.8
"""An answer with a confidence tells this share of the most that it can on a whole plateau of margins."""
PLATEAU_REACH = 0.7
"""How far across that plateau candidates are drawn."""


def add_informative(pairing: Pairing, fit: Fit, count: int, top: int | None = None) -> None:
    """Add up to `count` unused pairs among the judged samples; fewer when such pairs grow scarce."""
    judged = np.flatnonzero(fit.component)
    if len(judged) < 2 or count <= 0:
        return
    samples = judged[np.argsort(fit.score[judged], kind="stable")]
    waves = _Waves(pairing, samples, fit, count, top)
    chosen = []
    while count > 0 and waves.misses.max() < MAX_MISSES:
        chosen.append(waves.choose(min(max(int(len(samples) * WAVE_SHARE), 1), count)))
        count -= chosen[-1].shape[1]
    pairing.add(*samples[np.hstack(chosen)])


class _Waves:
    """The state of the greedy choice. Samples are numbered by rising score here."""

    def __init__(self, pairing: Pairing, samples: Ints, fit: Fit, count: int, top: int | None) -> None:
        self.rng, self.n, self.samples = pairing.rng, pairing.n, samples
        self.score, self.variance = fit.score[samples], fit.variance[samples]
        self.position = fit.position or 0.0
        self.information, self.plateau = None, 0.0
        if fit.answer_information is not None:
            self.information = _blurred(fit.answer_information, 2 * float(np.median(self.variance)))
            self.plateau = float(MARGINS[self.information >= NEARLY * self.information.max()][-1])
        self.lead = times_first_less_second(self.n, pairing.first, pairing.second)[samples]
        self.crowding = crowding(self.score, self.variance, np.zeros(len(samples), np.int64), top)
        self.misses = np.zeros(len(samples), np.int64)
        # Keys that share a slot hide an unused pair now and then, which costs nothing. Small studies,
        # which need every pair, get a slot for each.
        self.used = np.zeros(min(self.n**2, 32 * (len(pairing) + count) + 1), bool)
        self.used[pairing.keys() % len(self.used)] = True
        even = self.score + SIDES[:, None] * self.position
        reach = np.maximum(REACH * np.sqrt(2 * self.variance + 1), PLATEAU_REACH * self.plateau)
        self.low, self.high = (
            np.searchsorted(self.score, even - reach),
            np.searchsorted(self.score, even + reach),
        )

    def choose(self, size: int) -> Ints:
        """Up to `size` pairs with no sample in common, as the rows first and second."""
        variance = self.variance
        worth = self.crowding * variance**2
        own = np.flatnonzero(worth / (2 + variance) >= np.partition(worth / (2 + variance), -size)[-size])
        own = self.rng.permutation(own)[:size]
        other = self._candidates(own)
        slot = pair_keys(self.n, self.samples[own], self.samples[other]) % len(self.used)
        gap = self.score[own] - self.score[other]
        removed = self._gain(np.abs(gap) - abs(self.position), variance[own] + variance[other])
        value = np.where(self.used[slot] | (other == own), -1, (worth[own] + worth[other]) * removed)
        best = value.argmax(axis=0), np.arange(size)
        found = value[best] >= 0
        self.misses[own[~found]] += 1
        self.crowding[own[~found]] *= 0.7

        # Where two pairs want the same sample, the earlier gets it.
        turn, earliest = np.where(found, np.arange(size), size), np.full(len(variance), size)
        earliest[own] = turn
        np.minimum.at(earliest, other[best], turn)
        kept = np.flatnonzero(found & (earliest[own] == turn) & (earliest[other[best]] == turn))
        best = best[0][kept], kept
        pairs = np.stack([own[kept], other[best]])
        self.used[slot[best]] = True
        variance[pairs] -= removed[best] * variance[pairs] ** 2
        # The favoured position goes to the weaker sample, which makes the verdict harder to foresee.
        advantage = gap[best] * self.position
        in_order = np.where(advantage == 0, self.rng.random(len(kept)) < 0.5, advantage < 0)
        if self.information is not None:
            # Where either order tells as much, samples take turns, so that a liking for one side cancels.
            ahead = self.lead[pairs[0]] - self.lead[pairs[1]]
            free = (np.abs(gap[best]) + abs(self.position) <= self.plateau) & (ahead != 0)
            in_order = np.where(free, ahead < 0, in_order)
        pairs = np.where(in_order, pairs, pairs[::-1])
        self.lead[pairs] += [[1], [-1]]
        return pairs

    def _gain(self, margin: Floats, variance: Floats) -> Floats:
        if self.information is None:
            return gain(margin, variance)
        information = np.interp(np.abs(margin), MARGINS, self.information)
        return np.asarray(information / (1 + information * variance))

    def _candidates(self, own: Ints) -> Ints:
        spare = MIN_REACH << self.misses[own]
        low = np.maximum(self.low[:, own] - spare, 0)
        high = np.minimum(self.high[:, own] + spare, len(self.score))
        return np.asarray(low + self.rng.random(low.shape) * (high - low), np.int64)


def crowding(score: Floats, variance: Floats, scale: Ints, top: int | None) -> Floats:
    """How much doubt about each score matters: by the crowd around it, or its density at the cut for `top`.

    `scale` numbers each sample's scale, where each has a top of its own.
    """
    if top and top < np.bincount(scale).max():
        distance = above_cut(score, variance, scale, top)
        return np.asarray((np.exp(-(distance**2) / 2) + 1e-9) / np.sqrt(variance))
    width = score.var() + 4 * variance
    return np.asarray(np.exp(-((score - score.mean()) ** 2) / width) / width)


def gain(margin: Floats, variance: Floats) -> Floats:
    """A verdict is expected to lower the variance v of each of its scores by this times v²."""
    flattening = 1 / (1 + np.pi / 8 * variance)
    return np.asarray(flattening / (2 + 2 * np.cosh(np.sqrt(flattening) * margin)))


def _blurred(information: Floats, variance: float) -> Floats:
    """The information to expect at each of `MARGINS`, where the margin is only known with this variance."""
    near = sum(np.exp(-((MARGINS[:, None] - side * MARGINS) ** 2) / (2 * variance + 0.1)) for side in (1, -1))
    return np.asarray(np.dot(near, information) / np.sum(near, axis=1))
