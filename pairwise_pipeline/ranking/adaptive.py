"""Choosing the pairs whose verdicts will do most for the ranking."""

import numpy as np

from pairwise_pipeline.ranking.graph import pair_keys
from pairwise_pipeline.ranking.model import Fit
from pairwise_pipeline.ranking.pairing import Pairing

CANDIDATES = 8
WAVE = 8
JITTER = 1.0
POWER = 1.0


def add_informative(pairing: Pairing, fit: Fit, count: int) -> None:
    """Add up to `count` unused pairs among the judged samples; fewer when such pairs grow scarce."""
    rng = pairing.rng
    judged = np.flatnonzero(fit.component)
    samples = judged[np.argsort(fit.score[judged], kind="stable")]
    n = len(samples)
    if n < 2 or count <= 0:
        return
    score, variance, position = fit.score[samples], fit.variance[samples], fit.position or 0.0
    width = score.var() + 2 * variance
    crowding = (np.exp(-(score**2) / (2 * width)) / np.sqrt(width)) ** POWER
    slots = min(pairing.n**2, 32 * (len(pairing) + count) + 1)
    used = np.zeros(slots, bool)
    used[pairing.keys() % slots] = True
    reach = JITTER * np.sqrt(2 * variance + 1)
    side = np.resize([1.0, -1.0], CANDIDATES)
    low = np.searchsorted(score, score[:, None] + side[:2] * position - reach[:, None])
    high = np.searchsorted(score, score[:, None] + side[:2] * position + reach[:, None])
    low, high = np.tile((low - 4).clip(0), CANDIDATES // 2), np.tile((high + 4).clip(0, n), CANDIDATES // 2)
    misses = np.zeros(n)
    firsts, seconds = [], []
    while count > 0 and misses.min() < 4:
        need = crowding * variance**2 / (2 + variance) * 0.5**misses
        size = min(max(n // WAVE, 1), count)
        own = np.argpartition(-need, size - 1)[:size]
        other = low[own] + (rng.random((size, CANDIDATES)) * (high[own] - low[own])).astype(np.int64)
        gap = score[own, None] - score[other]
        margin = np.abs(gap) - abs(position)
        total = variance[own, None] + variance[other]
        k = (1 + np.pi / 8 * total) ** -0.5
        w = k / (2 + 2 * np.cosh(k * margin))
        f = w / (1 + w * total)
        worth = crowding * variance**2
        gain = (worth[own, None] + worth[other]) * f
        keys = pair_keys(pairing.n, samples[own, None], samples[other]) % slots
        gain[used[keys] | (other == own[:, None])] = -1
        best = np.arange(size), gain.argmax(1)
        other, gap, f, keys, found = other[best], gap[best], f[best], keys[best], gain[best] >= 0
        misses[own[~found]] += 1
        turn = np.where(found, rng.permutation(size), size)
        earliest = np.full(n, size)
        np.minimum.at(earliest, np.append(own, other), np.tile(turn, 2))
        keep = found & (earliest[own] == turn) & (earliest[other] == turn)
        own, other, gap, f = own[keep], other[keep], gap[keep], f[keep]
        used[keys[keep]] = True
        variance[own] -= f * variance[own] ** 2
        variance[other] -= f * variance[other] ** 2
        leads = np.where(gap * position == 0, rng.random(len(own)) < 0.5, gap * position < 0)
        firsts.append(np.where(leads, own, other))
        seconds.append(np.where(leads, other, own))
        count -= len(own)
    pairing.add(samples[np.concatenate(firsts)], samples[np.concatenate(seconds)])
