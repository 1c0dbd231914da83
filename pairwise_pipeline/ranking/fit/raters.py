"""Scores from several judges, each with a weight and a position effect of their own.

P(first wins) = logistic(weight · (first's score − second's) + position). The scores and the judges are
estimated in turn. Each verdict is held against what all the other verdicts say of its two samples.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints

TURNS = 4
SETTLED = 0.05
"""The typical change of a verdict's weight or position effect that is not worth another fit."""
FALSE_ALARMS = 0.02
"""The share of studies, at most, in which a judge as good as the rest is named."""
CARELESS = 0.35
"""The weight below which a judge is named, if it is also clearly below 1."""
MAX_WEIGHT_SD, MAX_POSITION_SD = 0.7, 2.0
"""The most that judges are taken to differ. How much they do is learned from their verdicts."""


@dataclass(frozen=True)
class Raters:
    """One element per judge."""

    judgments: Ints
    weight: Floats
    """1 is the average verdict's. A contrary judge has 0."""
    position: Floats
    """NaN for a judge whose judgments have no order."""
    position_se: Floats
    infit: Floats
    """Squared surprise over the expected: about 1 for a typical judge, and more for an erratic one."""
    agreement: Floats
    """The share of verdicts that went to the sample that the other verdicts favour."""
    contrary: Bools
    """Tends to choose the sample that the others find worse."""
    careless: Bools
    """Says much less about the samples than the others do."""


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
    """`judge` numbers each judgment's judge from 0, and `ordered` marks the judgments that have an order.

    The judges are weighed by their verdicts alone. The fit's position effect is the average verdict's.
    """
    fit_with = partial(ep.fit, n, first, second, outcome, ordered=bool(ordered.all()), chosen=True)
    verdicts, count = _Verdicts(first, second, outcome, judge, ordered), np.bincount(judge)
    with_order = np.bincount(judge, ordered)
    fit, judged_as = fit_with(), None
    weight, offset = np.ones(len(count)), np.zeros(len(count))
    for turn in range(TURNS + 1):
        position = weight * (fit.position or 0.0) + offset
        usual = float(np.average(position, weights=with_order + 1e-9))
        verdicts.hold_out(fit, weight, position)
        (own_weight, weight_doubt), (own_position, position_doubt) = verdicts.own_estimates(usual)
        contrary, careless = _named(own_weight, verdicts.shortfall(own_position))
        new_weight = _weights(own_weight, weight_doubt, count, contrary)
        new_position = _shrunk(own_position, position_doubt, MAX_POSITION_SD)
        moved = (new_weight - weight)[judge] ** 2 + (new_position - position)[judge] ** 2 * ordered
        if turn == TURNS or (moved.mean() < SETTLED**2 and not weight[contrary].any()):
            break
        weight, offset = new_weight, new_position - new_weight * (fit.position or 0.0)
        judged_as = weight[judge], offset[judge] * ordered
        fit = fit_with(judged_as=judged_as)

    stated = {
        name: np.where(contrary[judge], np.nan, values)
        for name, values in (("log_odds", log_odds), ("margin", margin))
        if values is not None
    }
    if stated:
        fit = fit_with(judged_as=judged_as, log_odds=stated.get("log_odds"), margin=stated.get("margin"))
    if with_order.any() and (judged_as or fit.position is None):
        share = with_order / with_order.sum()
        error = max(float(np.sqrt(share**2 @ position_doubt)), fit.position_se or 0.0)
        fit = replace(fit, position=float(share @ own_position), position_se=error)
    own_position, position_se = np.where(with_order > 0, [own_position, np.sqrt(position_doubt)], np.nan)
    infit, agreement = verdicts.infit(position), verdicts.agreement()
    return fit, Raters(count, weight, own_position, position_se, infit, agreement, contrary, careless)


class _Verdicts:
    """Each verdict beside the `gap` between its samples, and that gap's `variance`, without the verdict."""

    def __init__(self, first: Ints, second: Ints, outcome: Floats, judge: Ints, ordered: Bools) -> None:
        self.first, self.second, self.outcome = first, second, outcome
        self.judge, self.ordered = judge, ordered
        self.gap = self.variance = np.zeros(len(first))
        # A row of weights and a row of position effects, with a column for each judge.
        self.estimate = np.array([[1.0], [0.0]]).repeat(judge.max() + 1, axis=1)

    def hold_out(self, fit: Fit, weight: Floats, position: Floats) -> None:
        """The scores have bent towards each verdict. Find the gap that the verdict would bend that far."""
        weight, position = weight[self.judge], position[self.judge] * self.ordered
        fitted = fit.score[self.first] - fit.score[self.second]
        known = fit.variance[self.first] + fit.variance[self.second]
        self.gap, self.variance = fitted, known
        for _ in range(4):
            rate = 1 / np.sqrt(1 + np.pi / 8 * weight**2 * self.variance)
            chance = expit(rate * (weight * self.gap + position))
            curve = (rate * weight) ** 2 * chance * (1 - chance)
            self.variance = known / (1 - (self.variance * curve / 2).clip(max=0.7))
            bend = self.variance * rate * weight * (self.outcome - chance)
            self.gap = self.gap + (fitted - bend - self.gap) / (1 - (self.variance * curve).clip(max=0.7))

    def own_estimates(self, usual_position: float) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        """Each judge's weight and position effect from their verdicts alone, with the variances.

        It is a logistic regression for each judge, with a weak prior that keeps a short record finite.
        """
        prior = np.array([[1 / 2**2], [1 / MAX_POSITION_SD**2]])
        for _ in range(20):
            weight, position = self.estimate[:, self.judge]
            rate = 1 / np.sqrt(1 + np.pi / 8 * self.variance * weight**2)
            margin = rate * (weight * self.gap + position * self.ordered)
            along = (
                rate * (self.gap - margin * rate * np.pi / 8 * self.variance * weight),
                rate * self.ordered,
            )
            chance = expit(margin)
            pull = np.array([self._sum(each * (self.outcome - chance)) for each in along])
            pull -= prior * (self.estimate - [[1], [usual_position]])
            a, b = prior + [self._sum(each**2 * chance * (1 - chance)) for each in along]
            cross = self._sum(along[0] * along[1] * chance * (1 - chance))
            step = np.array([b * pull[0] - cross * pull[1], a * pull[1] - cross * pull[0]]) / (
                a * b - cross**2
            )
            self.estimate = self.estimate + step.clip(-0.7, 0.7)
            if (step**2 * [a, b]).mean() < 1e-3:
                break
        variances = np.array([b, a]) / (a * b - cross**2)
        return (self.estimate[0], variances[0]), (self.estimate[1], variances[1])

    def shortfall(self, position: Floats) -> Floats:
        """By how many standard errors each judge follows the gaps less than one of weight 1 would."""
        rate = 1 / np.sqrt(1 + np.pi / 8 * self.variance)
        chance = expit(rate * (self.gap + position[self.judge] * self.ordered))
        along = np.tanh(rate * self.gap)
        spread = np.sqrt(self._sum(along**2 * chance * (1 - chance)) + 0.25)
        return self._sum(along * (chance - self.outcome)) / spread

    def infit(self, position: Floats) -> Floats:
        margin = self.gap + position[self.judge] * self.ordered
        chance = expit(margin / np.sqrt(1 + np.pi / 8 * self.variance))
        return self._sum((self.outcome - chance) ** 2) / self._sum(chance * (1 - chance))

    def agreement(self) -> Floats:
        agrees = 0.5 + np.sign(self.gap) * (self.outcome - 0.5)
        return self._sum(agrees) / np.bincount(self.judge)

    def _sum(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.judge, values), np.float64)


def _named(weight: Floats, shortfall: Floats) -> tuple[Bools, Bools]:
    """The contrary judges, and the careless ones. Nobody is named unless some judge is sound."""
    below = shortfall > -ndtri(FALSE_ALARMS / len(weight))
    below &= weight.max() > CARELESS
    return below & (weight < 0), below & (weight >= 0) & (weight < CARELESS)


def _weights(own: Floats, variance: Floats, count: Ints, contrary: Bools) -> Floats:
    weight = np.zeros(len(own))
    weight[~contrary] = _shrunk(own[~contrary], variance[~contrary], MAX_WEIGHT_SD).clip(0)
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
