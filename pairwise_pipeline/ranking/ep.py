"""The Bayesian fit, by expectation propagation (Minka, 2001). docs/method.md gives the model."""

import math
from dataclasses import dataclass

import numpy as np

from pairwise_pipeline.ranking.graph import centre, components, totals
from pairwise_pipeline.ranking.information import Information, design_matrix
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.sites import Sites

POSITION_PRIOR = 1 / 2**2
"""A precision. Effects above 2 have been seen in essay judges."""
SPREAD_PRIOR = 6.0
"""The scale of the half-normal prior on σ, which keeps the σ of a tiny study above zero and finite."""
SPREAD_RANGE = (0.01, 10.0)
LAPSES = ((0.01, 1.5), (0.025, 0.5), (0.05, 0.5), (0.1, 0.5))
"""Shares of coin-flip verdicts to try in turn, each with the excess of upsets, as a z-score, it needs."""
LAPSE_MIN_SPREAD, LAPSE_MIN_COMPARISONS = 1.5, 6
"""Below this σ, or this many comparisons per sample, lapses cannot be told from ordinary noise."""
EXACT_UP_TO = 2_000
"""Samples up to which variances come from the whole information matrix."""
TOLERANCE = 2e-3
"""The typical change of a score in one sweep, in standard errors, at which the fit stops."""
MAX_SWEEPS = 100
MAX_STEP = 2.0
"""In log-odds. Far from the fixed point, one-sided verdicts have no curvature to stop a step."""
MEMORY = 7
"""Sweeps that Anderson mixing looks back on."""


@dataclass(frozen=True)
class _Belief:
    """The state between sweeps. Each array ends with the position effect's element."""

    mean: Floats
    precision: Floats
    spread: float

    def pack(self) -> Floats:
        return np.concatenate([self.mean, np.log(self.precision), [math.log(self.spread)]])

    @staticmethod
    def unpack(values: Floats) -> "_Belief":
        mean, log_precision = np.split(values[:-1], 2)
        spread = np.exp(values[-1].clip(*np.log(SPREAD_RANGE)))
        precision = np.exp(log_precision.clip(-6, 30))
        return _Belief(mean, precision, float(spread))


def fit(n: int, first: Ints, second: Ints, outcome: Floats, *, ordered: bool = True) -> Fit:
    """Score `n` samples. `outcome` is 1 where the first won, 0 where the second did, and 0.5 for a tie.

    Without `ordered` there is no position effect. A sample with no judgment keeps the prior.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    sites = Sites(first, second, np.asarray(outcome, np.float64))
    component = components(n, first, second)
    judged = component > 0
    position_prior = POSITION_PRIOR if ordered else 1e12
    belief = _Belief(np.zeros(n + 1), np.append(np.full(n, 1 / 4), position_prior + len(first) / 8), 2.0)
    converged = True
    if len(first):
        belief, converged = _settle(belief, sites, component, position_prior)
    for lapse, needed in LAPSES if 2 * len(first) >= LAPSE_MIN_COMPARISONS * judged.sum() else ():
        if belief.spread < LAPSE_MIN_SPREAD or sites.excess_upsets <= needed:
            break
        sites.lapse = lapse
        belief, converged = _settle(belief, sites, component, position_prior)

    score = belief.mean[:n]
    variance, position_variance = 1 / belief.precision[:n], 1 / POSITION_PRIOR
    if len(first):
        prior = np.append(np.full(n, belief.spread**-2), [POSITION_PRIOR] * ordered)
        design = design_matrix(n, first, second, ordered=ordered)
        information = Information(design, sites.weight.astype(np.float64), prior)
        if n <= EXACT_UP_TO:
            exact = information.variances(component)
            variance, position_variance = np.where(judged, exact[:n], variance), exact[-1]
        elif ordered:
            position_variance = information.position_variance()

    # The variance of log σ, less the part that the information matrix already has. The prior gives the 2.
    unit_doubt = 1 / (sites.scale_information + 2) - 1 / (sites.known_scale_information + 2)
    position = float(belief.mean[n])
    reliability = _reliability(score[judged], variance[judged], sites.scale_information)
    # Adaptive pairs put the weaker sample in the favoured position, so the effect also moves with their gap.
    # Reliable scores grow with σ, and heavily shrunken ones with its square.
    gap = float(sites.weight @ (score[first] - score[second]) / (sites.weight.sum() + 1e-9))
    gap_doubt = (gap * (2 - reliability)) ** 2 / (sites.scale_information + 2)
    position_variance += max(unit_doubt * position**2, gap_doubt)
    return Fit(
        score=score,
        se=np.sqrt(variance + unit_doubt * score**2),
        variance=variance,
        position=position if ordered else None,
        position_se=math.sqrt(position_variance) if ordered else None,
        reliability=reliability,
        converged=converged,
        component=component,
        lapse=sites.lapse,
    )


def _settle(belief: _Belief, sites: Sites, component: Ints, position_prior: float) -> tuple[_Belief, bool]:
    """Sweep to the fixed point. Anderson mixing (1965) cuts the sweeps that adaptive pairs need tenfold."""
    judged = np.count_nonzero(component)
    current = belief.pack()
    states, steps = np.zeros((2, MEMORY, len(current)))
    overlap = np.zeros((MEMORY, MEMORY))
    for sweep in range(MAX_SWEEPS):
        new = _sweep(_Belief.unpack(current), sites, component, position_prior)
        state = new.pack()
        units = np.r_[np.sqrt(new.precision), np.full(len(new.mean), 0.5), 0.6 * math.sqrt(judged)]
        step = (state - current) * units
        # With two or three judgments per sample, σ creeps along a ridge that is flat for all purposes.
        if sweep > 3 and step @ step < (TOLERANCE * max(sweep / 20, 1) ** 2) ** 2 * judged:
            return new, True
        current = state
        if sweep >= 2:
            slot, kept = (sweep - 2) % MEMORY, min(sweep - 1, MEMORY)
            states[slot], steps[slot] = state, step
            overlap[slot] = overlap[:, slot] = steps @ step
            ridge = (1e-3 * overlap[slot, slot] + 1e-30) * np.eye(kept)
            shares = np.linalg.solve(overlap[:kept, :kept] + ridge, np.ones(kept))
            jump = shares / shares.sum() @ states[:kept] - state
            current = state + jump / max(np.abs(jump).max() / MAX_STEP, 1)
    return new, False


def _sweep(belief: _Belief, sites: Sites, component: Ints, position_prior: float) -> _Belief:
    """Update the sites, then the scores, the position effect and σ."""
    n, first, second = len(component), sites.first, sites.second
    sites.update(belief.mean, belief.precision, belief.spread**-2)
    prior = np.append(np.full(n, belief.spread**-2), position_prior)
    evidence = np.append(
        totals(n, first, second, sites.first_precision, sites.second_precision), sites.weight.sum()
    )
    pull = np.append(totals(n, first, second, sites.pull, -sites.pull), sites.pull.sum())
    mean = belief.mean + ((pull - prior * belief.mean) / (prior + evidence)).clip(-MAX_STEP, MAX_STEP)
    # The fixed point is centred anyway, but only the weak prior would take it there.
    mean[:n] = centre(mean[:n], component)

    spread = belief.spread
    if sites.sweeps > 1:
        # MacKay's (1992) update of σ, with its prior: a quadratic in σ².
        known = (evidence / (prior + evidence))[:n].sum()
        root = math.hypot(known, 2 * math.sqrt(mean[:n] @ mean[:n] + spread**2) / SPREAD_PRIOR)
        spread = float(np.clip(SPREAD_PRIOR * math.sqrt((root - known) / 2), *SPREAD_RANGE))
        prior[:n] = spread**-2
    return _Belief(mean, prior + evidence, spread)


def _reliability(score: Floats, variance: Floats, scale_information: float) -> float:
    """The share of the true scores' variance that the fitted scores explain."""
    if scale_information <= 0:
        return 0.0
    share = score.var() / (score.var() + variance.mean())
    # Chance alone spreads a small study's scores. Shrink by twice the estimate's relative variance.
    return float(share * max(1 - 8 * (1 - share) ** 2 / scale_information, 0))
