"""A new cohort on an old study's scale: the pairs that link the two, and each student's growth.

The new samples are numbered from 0 to n - 1, and the old study's, the anchors, from n on.
"""

from dataclasses import replace

import numpy as np

from pairwise_pipeline.ranking.graph import appearances, occurrence, pair_keys
from pairwise_pipeline.ranking.model import Fit, Floats, Ints

LINKS_PER_SAMPLE, FEWEST_LINKS, MOST_LINKS = 2, 100, 4_000
REACH = 0.1
"""How far from an even match an anchor is drawn, as a share of the anchors. It doubles with each try."""
TRIES = 30


def link_requests(n: int, anchors: int) -> int:
    """The requests that pair a new sample with an anchor. They come on top of the design's own."""
    return min(max(LINKS_PER_SAMPLE * n, FEWEST_LINKS), MOST_LINKS, n * anchors // 2)


def next_links(
    n: int, anchors: Floats, first: Ints, second: Ints, fit: Fit | None, count: int, seed: int
) -> tuple[Ints, Ints]:
    """Up to `count` unused pairs of a new sample and an anchor, evenly matched once `fit` links the two.

    `anchors` holds their old scores, and `first` and `second` the links so far.
    """
    rng = np.random.default_rng([seed, len(first)])
    total, by_score = n + len(anchors), np.argsort(anchors, kind="stable")
    own = np.resize(np.argsort(appearances(total, first, second)[:n] + rng.random(n)), count)
    # Anchors that kept to one position would pass the judge's liking for that position off as growth.
    leads = (np.arange(count) + len(first)) % 2 == 0
    if fit is None or not len(first):
        place, reach = rng.random(count), 1.0
    else:
        even = fit.score[own] + np.where(leads, 1, -1) * (fit.position or 0.0)
        place, reach = np.searchsorted(anchors[by_score], even) / len(anchors), REACH
    taken, other, waiting = pair_keys(total, first, second), np.zeros(count, np.int64), np.ones(count, bool)
    for _ in range(TRIES):
        drawn = rng.uniform((place - reach).clip(0), (place + reach).clip(max=1)) * len(anchors)
        other = np.where(waiting, n + by_score[drawn.astype(np.int64).clip(max=len(anchors) - 1)], other)
        waiting = occurrence(np.append(taken, pair_keys(total, own, other)))[len(taken) :] > 0
        if not waiting.any():
            break
        reach *= 2
    return np.where(leads, own, other)[~waiting], np.where(leads, other, own)[~waiting]


def centred(fit: Fit) -> Fit:
    """For pairing the new samples with each other, which takes the crowd to be around zero."""
    return replace(fit, score=fit.score - fit.cohort.mean) if fit.cohort else fit
