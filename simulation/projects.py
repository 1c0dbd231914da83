"""Simulated opinions, grouped studies, panels of people, and tables whose pairs somebody else chose."""

import numpy as np
import pandas as pd
from scipy.special import expit

from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Floats, Ints
from simulation.judges import run_rounds


def view(rng, quality, validity):
    """What somebody sees whose opinion correlates `validity` with quality."""
    return validity * quality + np.sqrt(1 - validity**2) * rng.normal(size=len(quality))


def asker(rng, truth, position=0.5):
    return lambda a, b: (rng.random(len(a)) < expit(truth[a] - truth[b] + position)).astype(float)


def run_groups(design, groups, ask):
    """`run_study`, within groups. Also says which judgments came from later rounds."""
    *study, asked_in = run_rounds(design, len(groups), ask, groups=groups)
    return *study, asked_in > 1


def several_judges(rng, n, each, spread, weights, positions, tastes=0):
    """Random pairs, shared equally. Returns the truth, and the judgments.

    Each judge sees the truth times their weight, and a second quality times their taste.
    """
    truth, judge = spread * rng.normal(size=n), np.repeat(np.arange(len(weights)), each)
    first = rng.integers(n, size=len(judge))
    second = (first + rng.integers(1, n, size=len(judge))) % n
    margin = np.take(weights, judge) * (truth[first] - truth[second]) + np.take(positions, judge)
    taste = spread * rng.normal(size=n)
    margin += np.broadcast_to(tastes, len(weights))[judge] * (taste[first] - taste[second])
    outcome, raters = 1.0 * (rng.random(len(judge)) < expit(margin)), pd.Index(map(str, range(len(weights))))
    return truth, Judgments.of(pd.RangeIndex(n), first, second, outcome=outcome, rater=judge, raters=raters)


def draw(
    seed: int,
    n: int,
    reach: int,
    share: float = 1,
    *,
    in_order: bool = False,
    by_quality: bool = True,
    spread: float = 1.5,
) -> tuple[Floats, Ints, Ints, Floats]:
    """True scores in the order of a noisy earlier ranking, and judgments between near places."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, spread, n)
    if by_quality:
        truth = truth[np.argsort(truth + rng.normal(0, spread / 3, n))]
    pairs = np.array(np.triu_indices(n, 1))
    pairs = pairs[:, (pairs[1] - pairs[0] <= reach) & (rng.random(pairs.shape[1]) < share)]
    first, second = pairs if in_order else rng.permuted(pairs, axis=0)
    outcome = rng.logistic(size=len(first)) < truth[first] - truth[second]
    return truth - truth.mean(), first, second, outcome.astype(float)
