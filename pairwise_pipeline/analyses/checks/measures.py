"""What the verdicts show about the judge: whether it keeps to a verdict, and which samples puzzle it."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, expit

from pairwise_pipeline.ranking.graph import totals
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Fit, Floats, Ints

FALSE_ALARMS = 0.05
"""The share of studies, at most, in which a judge that follows the model has any sample flagged."""


@dataclass(frozen=True)
class Reversals:
    """What the random pairs that were judged in both orders show."""

    pairs: int
    consistent: int
    consistency: Interval
    """The share with the same winner in both orders, with its Clopper-Pearson interval."""
    first_both: int
    second_both: int
    p_value: float
    """Exact two-sided test that `first_both` and `second_both` are equally likely."""


def reversals(n: int, first: Ints, second: Ints, outcome: Floats) -> Reversals | None:
    rows = np.flatnonzero(outcome != 0.5)
    up, down = rows[first[rows] < second[rows]], rows[first[rows] > second[rows]]
    _, in_up, in_down = np.intersect1d(
        first[up] * n + second[up], second[down] * n + first[down], return_indices=True
    )
    pairs = len(in_up)
    if not pairs:
        return None
    first_wins = (outcome[up[in_up]] + outcome[down[in_down]]).astype(np.int64)
    second_both, same, first_both = np.bincount(first_wins, minlength=3).tolist()
    consistency = Interval.of_share(same / pairs, pairs)
    # A consistent pair gives each position one win whatever the bias, so only the others are evidence.
    p_value = min(2 * float(bdtr(min(first_both, second_both), pairs - same, 0.5)), 1.0)
    return Reversals(pairs, same, consistency, first_both, second_both, p_value)


def misfits(fit: Fit, first: Ints, second: Ints, outcome: Floats) -> Ints:
    """The samples whose verdicts coin flips explain far better than their scores do, the worst first.

    Under the model, that likelihood ratio exceeds k with a chance of at most 1/k.
    """
    n = len(fit.score)
    margin, variance = fit.margin(first, second), fit.own_variance[first] + fit.own_variance[second]
    # Each verdict has moved its own two scores. One Newton step undoes that, so that the test is fair.
    flattening = 1 + np.pi / 8 * variance
    chance = expit(margin / np.sqrt(flattening))
    variance /= np.maximum(1 - variance * chance * (1 - chance) / flattening, 0.3)
    margin = (margin - variance * (outcome - chance)) / np.sqrt(1 + np.pi / 8 * variance)
    chance = (fit.lapse / 2 + (1 - fit.lapse) * expit(margin)).clip(1e-12, 1 - 1e-12)
    surprise = -outcome * np.log10(2 * chance) - (1 - outcome) * np.log10(2 - 2 * chance)
    evidence = totals(n, first, second, surprise, surprise)
    # A misfit is said to beat stronger samples and lose to weaker ones, so it must have done both.
    upset = (outcome - 0.5) * (fit.score[first] - fit.score[second]) < 0
    won, lost = (totals(n, first, second, upset & (outcome == k), upset & (outcome != k)) for k in (1, 0))
    flagged = np.flatnonzero((evidence > math.log10(n / FALSE_ALARMS)) & (won > 0) & (lost > 0))
    return flagged[np.argsort(-evidence[flagged])]
