"""Scores from several raters, whose verdicts all count alike. Each has a position effect b of their own.

    P(first wins) = logistic(θ[first] − θ[second] + b[rater])

The scores and the effects are estimated in turn. Each verdict is held against its cavity: what all other
verdicts say of its pair.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from pairwise_pipeline.ranking.camps import find_camps
from pairwise_pipeline.ranking.fit import ep, tuned
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Z_95, Bools, Fit, Floats, Ints


@dataclass(frozen=True)
class Raters:
    """Each array has one element for each rater."""

    judgments: Ints
    position: Floats
    """It is NaN for a rater whose judgments have no order."""
    infit: Floats
    """The squared residuals over their expectation: about 1 for a typical rater, more for an erratic one."""
    agreement: Floats
    """The share of verdicts that went to the sample that the other verdicts favour."""
    apart: Bools
    """The rater follows the scores much less than the others do."""
    contrary: Bools
    """The rater clearly tends to choose the sample that the others find worse."""
    camp: Ints
    """1 or 2 where the raters fall into camps that prefer opposite things, and otherwise 0."""
    testable: bool
    """Whether a typical rater gave enough verdicts to be named, had they all been reversed."""


def fit_raters(rows: Judgments, **stated: Any) -> tuple[Fit, Raters]:
    """`stated` is the confidence, as for `ep.fit`. The fit's position effect is the average verdict's."""
    rater, ordered, outcome = rows.rater, rows.ordered, rows.outcome
    fit_with = partial(ep.fit, len(rows.ids), *rows.verdicts, ordered=bool(ordered.all()), chosen=True)
    count, with_order = np.bincount(rater), np.bincount(rater, ordered)

    def by_rater(values: Floats) -> Floats:
        return np.asarray(np.bincount(rater, values), np.float64)

    fit, offset = fit_with(), np.zeros(len(count))
    for turn in range(tuned.TURNS + 1):
        position = (fit.position or 0.0) + offset
        difference, rate = _cavities(fit, rows, position[rater] * ordered)
        # Each rater's own effect is a logistic regression, with a weak prior around the average effect.
        own, usual = position, np.average(position, weights=with_order + 1e-9)
        for _ in range(10):
            chance = expit(rate * (difference + own[rater] * ordered))
            variance = 1 / (by_rater(ordered * rate**2 * chance * (1 - chance)) + tuned.MAX_POSITION_SD**-2)
            gradient = (
                by_rater(ordered * rate * (outcome - chance)) - (own - usual) / tuned.MAX_POSITION_SD**2
            )
            own = own + (variance * gradient).clip(-1, 1)
        moved = (_shrunk(own, variance) - position) * (with_order > 0)
        if turn == tuned.TURNS or np.mean(moved[rater] ** 2) < tuned.SETTLED**2:
            break
        offset = offset + moved
        fit = fit_with(offset=offset[rater] * ordered)
    if stated:
        fit = fit_with(offset=offset[rater] * ordered, **stated)
    if with_order.any() and (offset.any() or fit.position is None):
        share = with_order / with_order.sum()
        error = max(float(np.sqrt(share**2 @ variance)), fit.position_se or 0.0)
        fit = replace(fit, position=float(share @ own), position_se=error)

    # How far each rater follows the scores, beyond choosing by position alone, and how far one would expect.
    direction, blind = np.tanh(rate * difference), expit(rate * own[rater] * ordered)
    followed, expected = by_rater(direction * (outcome - blind)), by_rater(direction * (chance - blind))
    se, blind_se = (np.sqrt(by_rater(direction**2 * p * (1 - p)) + 0.25) for p in (chance, blind))
    needed = -ndtri(tuned.FALSE_ALARMS / len(count)) * se
    apart = (expected - followed > needed) & (followed < tuned.CARELESS * expected)
    return fit, Raters(
        judgments=count,
        position=np.where(with_order > 0, own, np.nan),
        infit=by_rater((outcome - chance) ** 2) / by_rater(chance * (1 - chance)),
        agreement=by_rater(0.5 + np.sign(difference) * (outcome - 0.5)) / count,
        apart=apart,
        contrary=apart & (followed < -Z_95 * blind_se),
        camp=find_camps(rows, outcome - chance, outcome - blind),
        testable=bool(np.median(2 * expected - needed) > 0),
    )


def _cavities(fit: Fit, rows: Judgments, position: Floats) -> tuple[Floats, Floats]:
    """Each pair's difference without its own verdict, and the factor by which its error flattens the odds."""
    fitted = difference = fit.score[rows.first] - fit.score[rows.second]
    known = variance = fit.own_variance[rows.first] + fit.own_variance[rows.second]
    # The fit includes each verdict, so this solves for the cavity that the verdict would move to `fitted`.
    for _ in range(4):
        rate = 1 / np.sqrt(1 + np.pi / 8 * variance)
        chance = expit(rate * (difference + position))
        curvature = rate**2 * chance * (1 - chance)
        variance = known / (1 - (variance * curvature / 2).clip(max=0.7))
        error = fitted - variance * rate * (rows.outcome - chance) - difference
        difference = difference + error / (1 - (variance * curvature).clip(max=0.7))
    return difference, 1 / np.sqrt(1 + np.pi / 8 * variance)


def _shrunk(estimate: Floats, variance: Floats) -> Floats:
    """Draw the estimates together, as far as chance explains their spread (DerSimonian and Laird, 1986)."""
    precision = 1 / variance
    middle = precision @ estimate / precision.sum()
    excess = precision @ (estimate - middle) ** 2 - (len(estimate) - 1)
    spread = excess / (precision.sum() - precision @ precision / precision.sum() + 1e-9)
    spread = np.clip(spread, 0, tuned.MAX_POSITION_SD**2)
    middle = np.average(estimate, weights=1 / (variance + spread))
    return np.asarray(middle + (estimate - middle) * spread / (spread + variance))
