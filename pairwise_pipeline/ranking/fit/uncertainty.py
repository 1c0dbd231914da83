"""How far a settled fit can be trusted: variances, standard errors and reliability."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from pairwise_pipeline.ranking.fit.blocks import Blocks
from pairwise_pipeline.ranking.fit.information import Information
from pairwise_pipeline.ranking.fit.sweeps import POSITION_PRIOR, Solver
from pairwise_pipeline.ranking.graph import centre
from pairwise_pipeline.ranking.model import Cohort, Floats

EXACT_UP_TO = 2_000
"""Samples up to which variances come from the whole information matrix."""
LARGEST_BLOCK = 200
"""With more samples than that, components up to this size still get exact variances."""
NOISE_DOUBT, LAPSE_DOUBT = 0.06, 0.2
"""Relative errors of the unit: because no noise is exactly logistic, and where some answers may be random."""
MOST_SIDE_DOUBT = 0.7
"""The most that scores which depend on the side add to the variance, as a share of it."""
PRIOR_DOUBT = 0.7
"""The relative error of the pull towards the mean, because no set of scores is exactly normal."""


@dataclass(frozen=True)
class Uncertainty:
    se: Floats
    variance: Floats
    position_se: float
    reliability: float
    cohort: Cohort | None = None


def uncertainty(solver: Solver) -> Uncertainty:
    sites, belief, prior = solver.sites, solver.belief, solver.prior
    score, position, judged = belief.mean[:-1], float(belief.mean[-1]), solver.component > 0
    if not judged.any():
        variance = 1 / belief.precision[:-1]
        return Uncertainty(np.sqrt(variance), variance, POSITION_PRIOR**-0.5, 0.0)
    information = solver.information()
    variance, position_variance = _variances(solver, information)

    # The variance of log σ, less the part that the information matrix already has. The prior gives the 2.
    unit_doubt = 1 / (sites.verdicts.scale_information + 2)
    if not sites.confidences:
        unit_doubt -= 1 / (sites.verdicts.known_scale_information + 2)
    unit_doubt += _model_doubt(solver)
    scored = solver.learns_from if solver.learns_from.any() else judged
    reliability = _reliability(score[scored], variance[scored], _spread_information(solver, variance))
    # Adaptive pairs put the weaker sample in the favoured position, so the effect also moves with their gap.
    # Reliable scores grow with σ, and heavily shrunken ones with its square.
    gap = float(sites.weight @ (score[sites.first] - score[sites.second]) / (sites.weight.sum() + 1e-9))
    gap_doubt = (gap * (2 - reliability)) ** 2 / (sites.verdicts.scale_information + 2)
    position_variance += max(unit_doubt * position**2, gap_doubt)

    if solver.ordered:
        variance = variance + judged * min(_side_variance(solver), MOST_SIDE_DOUBT * variance[judged].mean())

    cohort = None
    if prior.anchored and solver.learns_from.any():
        share = solver.learns_from / solver.learns_from.sum()
        contrast = np.r_[share, [0.0] * solver.ordered, share @ prior.trends]
        mean = float(share @ score)
        shift = mean - prior.middle
        error = contrast @ information.solve(contrast, 1e-6) + unit_doubt * shift**2
        cohort = Cohort(mean, math.sqrt(error))
    pulled = solver.off_prior() * np.minimum(variance / belief.spread**2, 1)
    se = np.sqrt(
        variance + prior.free * (unit_doubt * (score - prior.middle) ** 2 + (PRIOR_DOUBT * pulled) ** 2)
    )
    return Uncertainty(se, variance, math.sqrt(position_variance), reliability, cohort)


def _variances(solver: Solver, information: Information) -> tuple[Floats, float]:
    """Of the scores and the position effect, on a scale whose unit is known."""
    sites, prior, component = solver.sites, solver.prior, solver.component
    n, centred = len(component), not prior.anchored
    variance, position_variance = 1 / solver.belief.precision[:n], 0.0
    done = n
    if n <= EXACT_UP_TO:
        given = solver.information(trends=False) if prior.trends.size else information
        exact = given.variances(component, centred=centred)
        variance, done = np.where(component > 0, exact[:n], variance), len(exact)
        position_variance = exact[-1]
    elif (sizes := np.bincount(component))[-1] <= LARGEST_BLOCK:
        blocks = Blocks(component, sites.first, sites.second, LARGEST_BLOCK)
        exact = blocks.variances(information.weight, information.prior[:n])[0]
        exact -= centred / (information.prior[:n] * sizes[component])
        variance = np.where(np.isnan(exact), variance, exact)

    # So far the remaining columns were taken as known. Add what their own errors pass on.
    if count := len(information.prior) - done:
        units = np.eye(count, len(information.prior), done)
        rows = np.array([information.solve(unit, 1e-4) for unit in units])
        with_scores = rows[:, :n] + rows[:, n + solver.ordered :] @ prior.trends.T
        if centred:
            with_scores = np.array([centre(row, component) for row in with_scores])
        covariance = np.column_stack([with_scores, rows[:, n]])
        passed_on = (covariance * np.linalg.solve(rows[:, done:], covariance)).sum(axis=0)
        variance, position_variance = variance + passed_on[:n], position_variance + passed_on[n]
    return variance, float(position_variance)


def _model_doubt(solver: Solver) -> float:
    """The variance of the log unit that comes from the shape of the judge's noise.

    Few and even matches say little about that shape. The doubt fades as each sample gets more judgments.
    """
    sites = solver.sites
    lapses = 1.0 if sites.lapse else float(expit(2 * sites.verdicts.excess_upsets - 1))
    lapses /= 3 if sites.confidences else 1
    unknown = min(0.6 * np.count_nonzero(solver.component) / (sites.verdicts.scale_information + 1e-9), 1)
    return float(NOISE_DOUBT**2 * min(2 * unknown, 1) + lapses * LAPSE_DOUBT**2 * unknown)


def _side_variance(solver: Solver) -> float:
    """How much a sample's score depends on its side, as a variance around the middle of the two."""
    sites, n = solver.sites, len(solver.component)
    as_first = np.bincount(sites.first, sites.first_precision, n)
    as_second = np.bincount(sites.second, sites.second_precision, n)
    excess = np.bincount(sites.first, sites.pull, n) + np.bincount(sites.second, sites.pull, n)
    expected = as_first + as_second - (as_first - as_second) ** 2 / solver.belief.precision[:n]
    information = float(expected @ expected) + 1e-9
    # The moment estimate, less one standard error.
    return max(float((excess**2 - expected).sum()) / information - math.sqrt(2 / information), 0.0)


def _spread_information(solver: Solver, variance: Floats) -> float:
    """How well the judgments show that the scores differ at all."""
    if not solver.sites.confidences:
        return solver.sites.verdicts.scale_information
    learned = (1 - variance / solver.belief.spread**2).clip(0)[solver.component > 0]
    return max(solver.sites.verdicts.scale_information, float(learned @ learned))


def _reliability(score: Floats, variance: Floats, scale_information: float) -> float:
    """The share of the true scores' variance that the fitted scores explain."""
    if scale_information <= 0:
        return 0.0
    share = score.var() / (score.var() + variance.mean())
    # Chance alone spreads a small study's scores. Shrink by twice the estimate's relative variance.
    return float(share * max(1 - 8 * (1 - share) ** 2 / scale_information, 0))
