"""Ranks and their 95% intervals. Rank 1 is the best of its component."""

import numpy as np

from pairwise_pipeline.ranking.model import Z_95, Fit, Floats, Ints

DRAWS = 200_000
"""Plausible scores, over all samples, that stand for the field in which one sample is placed."""


def ranks(fit: Fit) -> tuple[Ints, Ints, Ints]:
    """Each sample's rank, and the best and worst that it plausibly has. Equal scores share a rank."""
    n = len(fit.score)
    sizes = np.bincount(fit.component)
    # Centred scores err in opposite ways. Independent draws need more variance to give the same differences.
    sd = np.sqrt(fit.variance * (sizes / np.maximum(sizes - 1, 1))[fit.component])
    earlier = (np.cumsum(sizes) - sizes)[fit.component]
    # One axis for all components, best first, with room enough between them that they never mix.
    room = np.ceil(2 * (np.abs(fit.score) + 10 * sd).max(initial=1))
    place = fit.component * room - fit.score.round(6)
    rank = np.searchsorted(np.sort(place), place) - earlier + 1

    copies = max(DRAWS // max(n, 1), 1)
    field = np.sort(place + sd * np.random.default_rng(0).standard_normal((copies, n)), axis=None)

    def ahead_of(point: Floats) -> Floats:
        return np.searchsorted(field, point) / copies - earlier

    # The field holds the sample itself, which is ahead of its own bounds 2.5% and 97.5% of the time.
    best = np.floor(ahead_of(place - Z_95 * sd) - 0.025 + 1.1).astype(np.int64)
    worst = np.ceil(ahead_of(place + Z_95 * sd) - 0.975 + 0.9).astype(np.int64)
    return rank, best.clip(1, rank), worst.clip(rank, sizes[fit.component])
