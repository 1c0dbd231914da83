"""How far a settled fit can be trusted. With each score's posterior variance in a known unit,

    se² = variance + var(log unit) · ((score − middle of the scale)² + 2 · variance)
          + (SHRINKAGE_ERROR · shrinkage)²
    reliability ≈ var(scores) / (var(scores) + mean variance)

Only the first term of se² blurs the ranking. The second is there because a larger unit would stretch both
the score and its error.
"""

import math

import numpy as np
from scipy.special import expit

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.information import Blocks, Information
from pairwise_pipeline.ranking.fit.solver import Solver
from pairwise_pipeline.ranking.fit.tuned import EXACT_UP_TO
from pairwise_pipeline.ranking.graph import centre, totals
from pairwise_pipeline.ranking.model import Cohort, Fit, Floats


def with_uncertainty(solver: Solver) -> Fit:
    sites, prior, judged = solver.sites, solver.prior, solver.component > 0
    score, position = solver.mean[:-1], float(solver.mean[-1])
    variance, position_variance = 1 / solver.precision[:-1], 1 / tuned.POSITION_PRIOR
    allowance, reliability, cohort = np.zeros(len(score)), 0.0, None
    if judged.any():
        information = solver.information()
        variance, position_variance = _variances(solver, information)
        unit_variance, reliability = _unit_variance(solver), _reliability(solver, variance)
        # Adaptive pairs put the weaker sample in the favoured position, so that effect moves with their mean
        # difference. Reliable scores grow in proportion to σ, and heavily shrunken ones to its square.
        total = sites.precision @ (score[sites.first] - score[sites.second])
        sensitivity = float(total / (sites.precision.sum() + 1e-9)) * (2 - reliability)
        from_pairing = sensitivity**2 / (sites.verdicts.net_unit_information + 2)
        position_variance += max(unit_variance * position**2, from_pairing)
        if solver.ordered:
            most = tuned.MOST_SIDE_VARIANCE * variance[judged].mean()
            variance = variance + judged * min(_side_variance(solver), most)
        if prior.has_old and solver.learns_from.any():
            share = solver.learns_from / solver.learns_from.sum()
            contrast, mean = np.r_[share, [0.0] * solver.ordered, share @ prior.trends], float(share @ score)
            error = contrast @ information.solve(contrast, 1e-6) + unit_variance * (mean - prior.middle) ** 2
            cohort = Cohort(mean, math.sqrt(error))
        shrinkage = solver.deviation() * np.minimum(variance / solver.spread**2, 1)
        allowance = unit_variance * ((score - prior.middle) ** 2 + 2 * variance)
        allowance += (tuned.SHRINKAGE_ERROR * shrinkage) ** 2
    return Fit(
        score=score,
        se=np.sqrt(variance + prior.new * allowance),
        variance=variance,
        position=position if solver.ordered else None,
        position_se=math.sqrt(position_variance) if solver.ordered else None,
        reliability=reliability,
        converged=solver.converged,
        component=solver.component,
        cohort=cohort,
    )


def _variances(solver: Solver, information: Information) -> tuple[Floats, float]:
    """The variances of the scores and of the position effect, on a scale whose unit is known."""
    sites, prior, component = solver.sites, solver.prior, solver.component
    n, centred = len(component), not prior.has_old
    variance, position_variance, done = 1 / solver.precision[:n], 0.0, n
    if n <= EXACT_UP_TO:
        done += solver.ordered
        exact = information.given(done).variances(component, centred=centred)
        variance, position_variance = np.where(component > 0, exact[:n], variance), exact[-1]
    elif (sizes := np.bincount(component))[-1] <= tuned.LARGEST_BLOCK:
        blocks = Blocks(component, sites.first, sites.second, tuned.LARGEST_BLOCK)
        exact = blocks.variances(information.weight, information.prior[:n])[0]
        exact -= centred / (information.prior[:n] * sizes[component])
        variance = np.where(np.isnan(exact), variance, exact)

    # So far the remaining columns were taken as known. The law of total variance adds their errors in turn.
    # The slopes share a turn, since each belongs to its own samples.
    fixed, total = n + solver.ordered, len(information.prior)
    for end in sorted({done, fixed, fixed + prior.has_cohort, total})[1:]:
        covariance = np.pad(information.given(end).with_last(end - done), (0, total - end + 1))
        with_scores = covariance[:n] + prior.trends @ covariance[fixed:-1]
        own = covariance[done:end]
        variance = variance + (centre(with_scores, component) if centred else with_scores) ** 2 / (
            own[prior.chain] if len(own) > 1 else own
        )
        position_variance, done = position_variance + covariance[n] ** 2 / own.sum(), end
    return variance, float(position_variance)


def _unit_variance(solver: Solver) -> float:
    """The variance of the log of the unit, with allowances for the unknown shape of the judge's noise."""
    sites, verdicts = solver.sites, solver.sites.verdicts
    # The prior on σ has a curvature of 2 at its mode, in log σ.
    variance = 1 / (verdicts.net_unit_information + 2)
    if not sites.confidences:
        # The information matrix of bare verdicts already holds this part.
        variance -= 1 / (verdicts.unit_curvature + 2)
    intercept, slope = tuned.LAPSE_LOG_ODDS
    lapses = 1.0 if sites.lapse else float(expit(intercept + slope * verdicts.excess_upsets))
    lapses /= tuned.LAPSE_RELIEF if sites.confidences else 1
    # Few and even matches say little about that shape, so the allowances fade as the information grows.
    scarcity = int(np.count_nonzero(solver.component)) / (verdicts.net_unit_information + 1e-9)
    variance += tuned.NOISE_ERROR**2 * min(tuned.NOISE_FADES_AT * scarcity, 1)
    return variance + lapses * tuned.LAPSE_ERROR**2 * min(tuned.LAPSE_FADES_AT * scarcity, 1)


def _side_variance(solver: Solver) -> float:
    """How much a sample's score depends on its side, as a variance around the middle of the two."""
    sites, n = solver.sites, len(solver.component)
    as_first = np.bincount(sites.first, sites.first_precision, n)
    as_second = np.bincount(sites.second, sites.second_precision, n)
    excess = totals(n, sites.first, sites.second, sites.gradient, sites.gradient)
    expected = as_first + as_second - (as_first - as_second) ** 2 / solver.precision[:n]
    information = float(expected @ expected) + 1e-9
    # One standard error is taken off the moment estimate, so that chance alone seldom widens the intervals.
    return max(float((excess**2 - expected).sum()) / information - math.sqrt(2 / information), 0.0)


def _reliability(solver: Solver, variance: Floats) -> float:
    """The share of the true scores' variance that the fitted scores explain."""
    judged, information = solver.component > 0, solver.sites.verdicts.net_unit_information
    if solver.sites.confidences:
        # Confidence can show that the scores differ, although it cannot show their unit.
        learned = (1 - variance / solver.spread**2).clip(0)[judged]
        information = max(information, float(learned @ learned))
    if information <= 0:
        return 0.0
    scored = solver.learns_from if solver.learns_from.any() else judged
    observed = solver.mean[:-1][scored].var()
    share = observed / (observed + variance[scored].mean())
    # Chance alone spreads a small study's scores, so the share is lowered by its variance (delta method).
    relative_variance = 4 * (1 - share) ** 2 / information
    return float(share * max(1 - tuned.RELIABILITY_SHRINKAGE * relative_variance, 0))
