"""Choosing the pairs whose verdicts will do most for the ranking.

A pair is worth the variance that its verdict is expected to remove from its two scores, weighted by how
crowded their part of the scale is, because only there does an uncertain score make an uncertain rank.
Pairs are chosen greedily, many at a time: in each wave the neediest samples pick a partner each.
"""

import numpy as np

from pairwise_pipeline.ranking.graph import times_first_less_second
from pairwise_pipeline.ranking.model import MARGINS, Fit, Floats, Ints
from pairwise_pipeline.ranking.pairing import tuned
from pairwise_pipeline.ranking.pairing.draws import Pairing
from pairwise_pipeline.ranking.ranks import above_cut


def add_informative(pairing: Pairing, fit: Fit, count: Ints, top: int | None) -> None:
    """Add up to `count` unused pairs among each group's judged samples; fewer when such pairs grow scarce.

    It adds none where a far pair tells about as much as a close one, since balanced pairs are then the best.
    """
    judged = np.flatnonzero((fit.component > 0) & (count[pairing.group] > 0))
    count = np.where(pairing.tally(judged) > 1, count, 0)
    if not count.any():
        return
    information = expected_information(fit, fit.variance[judged])
    if (
        not top
        and information is not None
        and _told_by_far_pairs(information, fit.score) >= tuned.PLATEAU_LEVEL
    ):
        return
    samples = pairing.by_group(judged[np.argsort(fit.score[judged], kind="stable")])
    waves, chosen = _Waves(pairing, samples, fit, int(count.sum()), top), []
    wave = (pairing.tally(samples) * tuned.WAVE_SHARE).astype(np.int64).clip(1)
    while count.any():
        chosen.append(samples[waves.choose(np.minimum(wave, count))])
        count -= pairing.tally(chosen[-1][0])
        count[waves.group[waves.misses >= tuned.MAX_MISSES]] = 0
    pairing.add(*np.hstack(chosen))


class _Waves:
    """The state of the greedy choice. Samples are numbered by group and then by rising score here."""

    def __init__(self, pairing: Pairing, samples: Ints, fit: Fit, count: int, top: int | None) -> None:
        self.pairing, self.samples, self.group = pairing, samples, pairing.group[samples]
        self.end = np.cumsum(size := pairing.tally(samples))
        self.start = self.end - size
        self.score, self.variance = fit.score[samples], fit.variance[samples]
        self.position = fit.position or 0.0
        self.information, self.plateau = expected_information(fit, self.variance), 0.0
        if self.information is not None:
            self.plateau = MARGINS[self.information >= tuned.PLATEAU_LEVEL * self.information.max()][-1]
        self.lead = times_first_less_second(pairing.n, *pairing.pairs)[samples]
        self.crowding = _crowding(self.score, self.variance, self.group, top)
        if not top and self.information is not None:
            # The more a far pair tells, the less is gained by taking comparisons from the scale's two ends.
            self.crowding **= 1 - _told_by_far_pairs(self.information, self.score)
        self.misses = np.zeros(len(samples), np.int64)
        # Keys that share a slot hide an unused pair now and then, which costs nothing. Small groups,
        # which need every pair, get a slot for each.
        slots = min(
            pairing.n * (pairing.largest + 1), tuned.SLOTS_PER_PAIR * (pairing.pairs.shape[1] + count) + 1
        )
        self.used = np.zeros(slots, bool)
        self.used[pairing.keys(*pairing.pairs) % slots] = True
        # The position effect puts an even match above or below a sample, so candidates come from both sides.
        reach = np.maximum(tuned.REACH * np.sqrt(2 * self.variance + 1), tuned.PLATEAU_REACH * self.plateau)
        axis = self.score + self.group * (np.ptp(self.score) + abs(self.position) + reach.max() + 1)
        even = axis + np.array([[self.position], [-self.position]])
        self.low, self.high = np.searchsorted(axis, [even - reach, even + reach])

    def choose(self, size: Ints) -> Ints:
        """Up to `size` pairs in each group, with no sample in common, as the rows first and second."""
        variance, rng = self.variance, self.pairing.rng
        worth = self.crowding * variance**2
        own = self._neediest(worth / (tuned.NEED_DAMPING + variance), size)
        other = self._candidates(own)
        slot = self.pairing.keys(self.samples[own], self.samples[other]) % len(self.used)
        gap = self.score[own] - self.score[other]
        removed = gain(self.information, np.abs(gap) - abs(self.position), variance[own] + variance[other])
        value = np.where(self.used[slot] | (other == own), -1, (worth[own] + worth[other]) * removed)
        turn = np.arange(len(own))
        best = value.argmax(axis=0), turn
        found = value[best] >= 0
        self.misses[own[~found]] += 1
        self.crowding[own[~found]] *= tuned.MISS_DISCOUNT

        # Where two pairs want the same sample, the earlier gets it.
        turn, earliest = np.where(found, turn, len(own)), np.full(len(variance), len(own))
        earliest[own] = turn
        np.minimum.at(earliest, other[best], turn)
        kept = np.flatnonzero(found & (earliest[own] == turn) & (earliest[other[best]] == turn))
        best = best[0][kept], kept
        pairs = np.stack([own[kept], other[best]])
        self.used[slot[best]] = True
        variance[pairs] -= removed[best] * variance[pairs] ** 2
        # The favoured position goes to the weaker sample, which makes the verdict harder to foresee.
        advantage = gap[best] * self.position
        in_order = np.where(advantage == 0, rng.random(len(kept)) < 0.5, advantage < 0)
        if self.information is not None:
            # Where either order tells as much, samples take turns, so that a liking for one side cancels.
            ahead = self.lead[pairs[0]] - self.lead[pairs[1]]
            free = (np.abs(gap[best]) + abs(self.position) <= self.plateau) & (ahead != 0)
            in_order = np.where(free, ahead < 0, in_order)
        pairs = np.where(in_order, pairs, pairs[::-1])
        self.lead[pairs] += [[1], [-1]]
        return pairs

    def _neediest(self, need: Floats, size: Ints) -> Ints:
        """The `size` samples of each group with the largest need, in random order."""
        axis = need + self.group * 2 * need.max()
        least = np.where(size > 0, np.sort(axis)[self.end - size.clip(1)], np.inf)
        own = self.pairing.rng.permutation(np.flatnonzero(axis >= least[self.group]))
        return own if len(own) == size.sum() else own[self.pairing.earliest(self.samples[own], size)]

    def _candidates(self, own: Ints) -> Ints:
        spare, group = tuned.MIN_REACH << self.misses[own], self.group[own]
        low = np.maximum(self.low[:, own] - spare, self.start[group])
        high = np.minimum(self.high[:, own] + spare, self.end[group])
        drawn = low + self.pairing.rng.random((tuned.CANDIDATES // 2, *low.shape)) * (high - low)
        return np.asarray(drawn, np.int64).reshape(-1, len(own))


def _crowding(score: Floats, variance: Floats, group: Ints, top: int | None) -> Floats:
    """How much each score's variance matters: by the crowd around it, or its density at the cut for `top`."""
    if top and top < np.bincount(group).max():
        distance = above_cut(score, variance, group, top)
        return np.asarray((np.exp(-(distance**2) / 2) + tuned.MIN_DENSITY) / np.sqrt(variance))
    width = score.var() + tuned.CROWD_WIDENING * variance
    return np.asarray(np.exp(-((score - score.mean()) ** 2) / width) / width)


def _told_by_far_pairs(information: Floats, score: Floats) -> float:
    """What an answer on two samples that are two SDs apart tells, as a share of the most that one can."""
    return float(np.interp(2 * score.std(), MARGINS, information) / max(information.max(), 1e-9))


def gain(information: Floats | None, margin: Floats, variance: Floats) -> Floats:
    """An answer is expected to lower the variance v of each of its two scores by this times v²."""
    if information is None:
        flattening = 1 / (1 + np.pi / 8 * variance)
        return np.asarray(flattening / (2 + 2 * np.cosh(np.sqrt(flattening) * margin)))
    at_margin = np.interp(np.abs(margin), MARGINS, information)
    return np.asarray(at_margin / (1 + at_margin * variance))


def expected_information(fit: Fit, variance: Floats) -> Floats | None:
    """What an answer should tell at each of `MARGINS`, given that the scores have these variances."""
    if fit.answer_information is None:
        return None
    width = 4 * float(np.median(variance)) + tuned.MIN_BLUR
    near = sum(np.exp(-((MARGINS[:, None] - side * MARGINS) ** 2) / width) for side in (1, -1))
    return np.asarray(np.dot(near, fit.answer_information) / np.sum(near, axis=1))
