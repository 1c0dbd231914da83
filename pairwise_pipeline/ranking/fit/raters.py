"""Scores from several raters, each with a weight w and a position effect b of their own.

    P(first wins) = logistic(w[rater] · (θ[first] − θ[second]) + b[rater])

Only the product of w and θ is identified, so the weights are scaled to average 1. The scores and the raters
are estimated in turn. Each verdict is held against its cavity: what all other verdicts say of its pair.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

from pairwise_pipeline.ranking.fit import ep, tuned
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints


@dataclass(frozen=True)
class Raters:
    """Each array has one element for each rater."""

    judgments: Ints
    weight: Floats
    """The average verdict has a weight of 1, and a contrary rater has 0."""
    position: Floats
    """It is NaN for a rater whose judgments have no order."""
    position_se: Floats
    infit: Floats
    """The squared residuals over their expectation: about 1 for a typical rater, more for an erratic one."""
    agreement: Floats
    """The share of verdicts that went to the sample that the other verdicts favour."""
    contrary: Bools
    """The rater tends to choose the sample that the others find worse."""
    careless: Bools
    """The rater says much less about the samples than the others do."""


def fit_raters(
    n: int,
    first: Ints,
    second: Ints,
    outcome: Floats,
    judge: Ints,
    ordered: Bools,
    *,
    log_odds: Floats | None = None,
    margin: Floats | None = None,
) -> tuple[Fit, Raters]:
    """`judge` numbers each judgment's rater from 0, and `ordered` marks the judgments that have an order.

    The raters are weighed by their verdicts alone. The fit's position effect is the average verdict's.
    """
    fit_with = partial(ep.fit, n, first, second, outcome, ordered=bool(ordered.all()), chosen=True)
    verdicts, count = _Verdicts(outcome, judge, ordered), np.bincount(judge)
    with_order = np.bincount(judge, ordered)
    fit, judged_as = fit_with(), None
    weight, offset = np.ones(len(count)), np.zeros(len(count))
    for turn in range(tuned.TURNS + 1):
        position = weight * (fit.position or 0.0) + offset
        fitted = fit.score[first] - fit.score[second], fit.variance[first] + fit.variance[second]
        verdicts.find_cavities(*fitted, weight[judge], position[judge] * ordered)
        usual = float(np.average(position, weights=with_order + 1e-9))
        (own_weight, own_position), (weight_variance, position_variance) = verdicts.own_estimates(usual)
        # Nobody is named unless some rater is sound, since there would be no standard to fall short of.
        named = verdicts.shortfall(own_position) > -ndtri(tuned.FALSE_ALARMS / len(count))
        named &= (own_weight < tuned.CARELESS) & (own_weight.max() > tuned.CARELESS)
        contrary, careless = named & (own_weight < 0), named & (own_weight >= 0)
        new_weight = _weights(own_weight, weight_variance, count, contrary)
        new_position = _shrunk(own_position, position_variance, tuned.MAX_POSITION_SD)
        moved = (new_weight - weight)[judge] ** 2 + (new_position - position)[judge] ** 2 * ordered
        if turn == tuned.TURNS or (moved.mean() < tuned.SETTLED**2 and not weight[contrary].any()):
            break
        weight, offset = new_weight, new_position - new_weight * (fit.position or 0.0)
        judged_as = weight[judge], offset[judge] * ordered
        fit = fit_with(judged_as=judged_as)

    if log_odds is not None or margin is not None:
        log_odds = None if log_odds is None else np.where(contrary[judge], np.nan, log_odds)
        margin = None if margin is None else np.where(contrary[judge], np.nan, margin)
        fit = fit_with(judged_as=judged_as, log_odds=log_odds, margin=margin)
    if with_order.any() and (judged_as or fit.position is None):
        share = with_order / with_order.sum()
        error = max(float(np.sqrt(share**2 @ position_variance)), fit.position_se or 0.0)
        fit = replace(fit, position=float(share @ own_position), position_se=error)
    own_position, position_se = np.where(with_order > 0, [own_position, np.sqrt(position_variance)], np.nan)
    agreement = verdicts.by_rater(0.5 + np.sign(verdicts.difference) * (outcome - 0.5)) / count
    chance = verdicts.chance(position)
    infit = verdicts.by_rater((outcome - chance) ** 2) / verdicts.by_rater(chance * (1 - chance))
    return fit, Raters(count, weight, own_position, position_se, infit, agreement, contrary, careless)


class _Verdicts:
    """Each verdict with its cavity: the `difference` of its two scores and its `variance`, without it."""

    def __init__(self, outcome: Floats, rater: Ints, ordered: Bools) -> None:
        self.outcome, self.rater, self.ordered = outcome, rater, ordered
        self.estimate = np.array([[1.0], [0.0]]).repeat(rater.max() + 1, axis=1)

    def find_cavities(self, fitted: Floats, variance: Floats, weight: Floats, position: Floats) -> None:
        """The fit includes each verdict. Solve for the cavity that the verdict would move to `fitted`."""
        self.difference, self.variance = fitted, variance
        for _ in range(4):
            rate = _attenuation(weight**2 * self.variance)
            chance = expit(rate * (weight * self.difference + position))
            curvature = (rate * weight) ** 2 * chance * (1 - chance)
            self.variance = variance / (1 - (self.variance * curvature / 2).clip(max=0.7))
            error = fitted - self.variance * rate * weight * (self.outcome - chance) - self.difference
            self.difference = self.difference + error / (1 - (self.variance * curvature).clip(max=0.7))

    def own_estimates(self, usual_position: float) -> tuple[Floats, Floats]:
        """A row of weights and a row of position effects, and their variances, by logistic regressions."""
        prior = 1 / np.array([[tuned.OWN_WEIGHT_SD], [tuned.MAX_POSITION_SD]]) ** 2
        for _ in range(20):
            weight, position = self.estimate[:, self.rater]
            rate = _attenuation(weight**2 * self.variance)
            log_odds = rate * (weight * self.difference + position * self.ordered)
            in_weight = rate * (self.difference - log_odds * rate * np.pi / 8 * self.variance * weight)
            columns, chance = (in_weight, rate * self.ordered), expit(log_odds)
            gradient = np.array([self.by_rater(each * (self.outcome - chance)) for each in columns])
            gradient -= prior * (self.estimate - [[1], [usual_position]])
            # Each rater's information matrix is 2 × 2, so its inverse is written out.
            diagonal = prior + [self.by_rater(each**2 * chance * (1 - chance)) for each in columns]
            cross = self.by_rater(columns[0] * columns[1] * chance * (1 - chance))
            determinant = diagonal[0] * diagonal[1] - cross**2
            step = (diagonal[::-1] * gradient - cross * gradient[::-1]) / determinant
            self.estimate = self.estimate + step.clip(-0.7, 0.7)
            if (step**2 * diagonal).mean() < 1e-3:
                break
        return self.estimate, diagonal[::-1] / determinant

    def shortfall(self, position: Floats) -> Floats:
        """By how many standard errors each rater follows the differences less than one of weight 1 would."""
        chance, direction = self.chance(position), np.tanh(_attenuation(self.variance) * self.difference)
        se = np.sqrt(self.by_rater(direction**2 * chance * (1 - chance)) + 0.25)
        return self.by_rater(direction * (chance - self.outcome)) / se

    def chance(self, position: Floats) -> Floats:
        """The probability that the first sample wins, for raters of weight 1 with these position effects."""
        return expit(_attenuation(self.variance) * (self.difference + position[self.rater] * self.ordered))

    def by_rater(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.rater, values), np.float64)


def _attenuation(variance: Floats) -> Floats:
    return 1 / np.sqrt(1 + np.pi / 8 * variance)


def _weights(own: Floats, variance: Floats, count: Ints, contrary: Bools) -> Floats:
    weight = np.zeros(len(own))
    weight[~contrary] = _shrunk(own[~contrary], variance[~contrary], tuned.MAX_WEIGHT_SD).clip(0)
    typical = weight @ count / count[~contrary].sum()
    return np.asarray(weight / typical if typical > 0 else ~contrary, np.float64)


def _shrunk(estimate: Floats, variance: Floats, most: float) -> Floats:
    """Draw the estimates together, as far as chance explains their spread (DerSimonian and Laird, 1986)."""
    precision = 1 / variance
    middle = precision @ estimate / precision.sum()
    excess = precision @ (estimate - middle) ** 2 - (len(estimate) - 1)
    spread = np.clip(excess / (precision.sum() - precision @ precision / precision.sum() + 1e-9), 0, most**2)
    middle = np.average(estimate, weights=1 / (variance + spread))
    return np.asarray(middle + (estimate - middle) * spread / (spread + variance))
