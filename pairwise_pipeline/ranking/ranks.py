"""Ranks and their 95% intervals. Rank 1 is the best of its component."""

import numpy as np
from scipy.special import ndtr, ndtri

from pairwise_pipeline.ranking.fit.tuned import DRAWS, DRAWS_PER_COMPONENT
from pairwise_pipeline.ranking.model import Z_95, Fit, Floats, Ints


def ranks(fit: Fit) -> tuple[Ints, Ints, Ints]:
    """Each sample's rank, and the best and worst that it plausibly has. Equal scores share a rank."""
    n = len(fit.score)
    sizes = np.bincount(fit.component)
    # Centred scores are negatively correlated, so independent draws need more variance to differ as much.
    sd = np.sqrt(fit.variance * (sizes / np.maximum(sizes - 1, 1))[fit.component])
    earlier = (np.cumsum(sizes) - sizes)[fit.component]
    # All components go on one axis, best first, so far apart that one sort ranks each by itself.
    room = np.ceil(2 * (np.abs(fit.score) + 10 * sd).max(initial=1))
    place = fit.component * room - fit.score.round(6)
    rank = np.searchsorted(np.sort(place), place) - earlier + 1

    copies = max(DRAWS // max(n, 1), DRAWS_PER_COMPONENT * (len(sizes) - 1) // max(n, 1), 1)
    # Evenly spaced quantiles stand for a sample better than random draws do.
    quantiles = ndtri((np.arange(copies)[:, None] + np.random.default_rng(0).random(n)) / copies)
    draws = np.sort(place + sd * quantiles, axis=None)

    def ahead_of(point: Floats) -> Floats:
        return np.searchsorted(draws, point) / copies - earlier

    # The sample's own draws are ahead of its bounds 2.5% and 97.5% of the time, and must not count.
    # The bounds are then rounded outwards, unless they are within 0.1 of a whole rank.
    best = np.floor(ahead_of(place - Z_95 * sd) - 0.025 + 1.1).astype(np.int64)
    worst = np.ceil(ahead_of(place + Z_95 * sd) - 0.975 + 0.9).astype(np.int64)
    return rank, best.clip(1, rank), worst.clip(rank, sizes[fit.component])


def p_top(fit: Fit, top: int) -> Floats:
    """The probability that each sample is among the best `top`, of its group if there are groups.

    It is NaN for a sample that no judgment links to the main scale. The rest add up to `top`.
    """
    chance, placed = np.full(len(fit.score), np.nan), fit.placed
    chance[placed] = ndtr(above_cut(fit.score[placed], fit.variance[placed], fit.component[placed], top))
    return chance


def above_cut(score: Floats, variance: Floats, scale: Ints, top: int) -> Floats:
    """By how many SDs each score is above the cut of its `scale`: the point that `top` should pass."""
    sd = np.sqrt(variance) + 1e-9
    step = float((np.abs(score) + 10 * sd).max(initial=0))
    cut = np.zeros(scale.max(initial=0) + 1)
    # The cuts of all scales are found at once, by bisection.
    for _ in range(30):
        step /= 2
        cut += np.where(np.bincount(scale, ndtr((score - cut[scale]) / sd), len(cut)) >= top, step, -step)
    return np.asarray((score - cut[scale]) / sd)
