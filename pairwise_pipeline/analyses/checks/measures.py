"""Checks on a fit and its judge. Every interval is a 95% one, and None means not computable."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betaincinv, expit

from pairwise_pipeline.ranking.graph import centre, mean_ranks, totals
from pairwise_pipeline.ranking.model import Z_95, Bools, Fit, Floats, Ints

FALSE_ALARMS = 0.05
"""The share of studies, at most, in which a judge that follows the model has any sample flagged."""


@dataclass(frozen=True)
class Estimate:
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Reversals:
    """What the random pairs that were judged in both orders show."""

    pairs: int
    consistent: int
    consistency: Estimate
    """The share with the same winner in both orders, with its Clopper-Pearson interval."""
    first_both: int
    second_both: int
    p_value: float
    """Exact two-sided test that `first_both` and `second_both` are equally likely."""


@dataclass(frozen=True)
class Connectivity:
    count: int
    sizes: list[int]
    """Of the groups that judgments connect, largest first."""
    unjudged: int


@dataclass(frozen=True)
class Misfit:
    sample: int
    statistic: float
    """log10 of how much better coin flips explain the sample's verdicts than its score does."""


@dataclass(frozen=True)
class Correlation:
    """Between the scores and another measure, pooled within components. The interval is Spearman's."""

    n: int
    spearman: float
    pearson: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Diagnostics:
    reversals: Reversals | None
    position: Estimate | None
    components: Connectivity
    misfits: list[Misfit]
    length: Correlation | None
    reference: Correlation | None


def diagnose(
    fit: Fit,
    first: Ints,
    second: Ints,
    outcome: Floats,
    *,
    random_pair: Bools | None = None,
    lengths: Floats | Ints | None = None,
    reference: Floats | None = None,
) -> Diagnostics:
    """Run every check. `random_pair` marks the judgments whose pairs were not chosen adaptively (None: all).

    `lengths` and `reference` have one value for each sample, NaN where it is unknown.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    outcome = np.asarray(outcome, np.float64)
    random = slice(None) if random_pair is None else np.asarray(random_pair, bool)
    sizes = np.bincount(fit.component, minlength=1).tolist()
    position = None
    if len(first) and fit.position is not None and fit.position_se is not None:
        reach = Z_95 * fit.position_se
        position = Estimate(fit.position, fit.position - reach, fit.position + reach)
    return Diagnostics(
        reversals=_reversals(len(fit.score), first[random], second[random], outcome[random]),
        position=position,
        components=Connectivity(count=len(sizes) - 1, sizes=sizes[1:], unjudged=sizes[0]),
        misfits=_misfits(fit, first, second, outcome),
        length=_correlation(fit, lengths),
        reference=_correlation(fit, reference),
    )


def clopper_pearson(hits: float, misses: float) -> tuple[float, float]:
    """The interval for a share. The counts need not be whole."""
    lower = float(betaincinv(hits, misses + 1, 0.025)) if hits else 0.0
    upper = float(betaincinv(hits + 1, misses, 0.975)) if misses else 1.0
    return lower, upper


def _reversals(n: int, first: Ints, second: Ints, outcome: Floats) -> Reversals | None:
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
    consistency = Estimate(same / pairs, *clopper_pearson(same, pairs - same))
    # A consistent pair gives each position one win whatever the bias, so only the others are evidence.
    p_value = min(2 * float(bdtr(min(first_both, second_both), pairs - same, 0.5)), 1.0)
    return Reversals(pairs, same, consistency, first_both, second_both, p_value)


def _misfits(fit: Fit, first: Ints, second: Ints, outcome: Floats) -> list[Misfit]:
    """Flag by a likelihood ratio, which under the model exceeds k with a chance of at most 1/k."""
    if not len(first):
        return []
    n = len(fit.score)
    margin, variance = fit.margin(first, second), fit.variance[first] + fit.variance[second]
    # A score has bent towards its own verdicts. One Newton step takes each verdict's part back out.
    flattening = 1 + np.pi / 8 * variance
    chance = expit(margin / np.sqrt(flattening))
    variance /= np.maximum(1 - variance * chance * (1 - chance) / flattening, 0.3)
    margin = (margin - variance * (outcome - chance)) / np.sqrt(1 + np.pi / 8 * variance)
    chance = (fit.lapse / 2 + (1 - fit.lapse) * expit(margin)).clip(1e-12, 1 - 1e-12)
    surprise = -outcome * np.log10(2 * chance) - (1 - outcome) * np.log10(2 - 2 * chance)
    evidence = totals(n, first, second, surprise, surprise)
    flagged = np.flatnonzero(evidence > math.log10(n / FALSE_ALARMS))
    return [Misfit(int(i), float(evidence[i])) for i in flagged[np.argsort(-evidence[flagged])]]


def _correlation(fit: Fit, measure: Floats | Ints | None) -> Correlation | None:
    if measure is None:
        return None
    values = np.asarray(measure, np.float64)
    known = np.isfinite(values) & (fit.component > 0)
    known &= np.bincount(fit.component, known)[fit.component] > 1
    component, both = fit.component[known], (fit.score[known], values[known])
    # Each component's mean costs one sample.
    free = len(component) - 2 - len(np.unique(component))
    places = [_places(each, component) for each in both]
    if free < 1 or not all(each.any() for each in places):
        return None
    rho = float(np.corrcoef(places[0], places[1])[0, 1])
    # Fisher's transformation, with the variance of Bonett and Wright (2000).
    reach = math.tanh(Z_95 * math.sqrt((1 + rho**2 / 2) / free))
    lower, upper = (rho - reach) / (1 - rho * reach), (rho + reach) / (1 + rho * reach)
    pearson = float(np.corrcoef(centre(both[0], component), centre(both[1], component))[0, 1])
    return Correlation(len(component), rho, pearson, lower, upper)


def _places(values: Floats, component: Ints) -> Floats:
    """Ranks within each component, from -0.5 to 0.5. Ties share their mean rank."""
    rank = mean_ranks(component * len(values) + mean_ranks(values))
    return centre(rank, component) / np.bincount(component)[component]
