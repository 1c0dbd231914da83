"""The Bayesian fit, by expectation propagation (EP; Minka, 2001).

    P(first wins) = λ/2 + (1 − λ) · logistic(d),  where the difference d = θ[first] − θ[second] + b
    θ ~ N(prior mean, σ²),  b ~ N(0, 2²),  σ ~ half-normal(6)

A tie is half a win and half a loss. λ, the share of lapses, is 0 unless there are too many upsets.
The judgments do not identify a component's mean, so it is set to 0 unless old samples fix it. Nor do they
identify b where each sample keeps to one side: the priors then share the advantage between b and θ.
"""

from dataclasses import replace

import numpy as np

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.prior import Prior
from pairwise_pipeline.ranking.fit.sites import Sites
from pairwise_pipeline.ranking.fit.solver import Solver
from pairwise_pipeline.ranking.fit.trends import averaged, find_order
from pairwise_pipeline.ranking.fit.tuned import LAPSES
from pairwise_pipeline.ranking.fit.uncertainty import with_uncertainty
from pairwise_pipeline.ranking.graph import appearances, components
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints


def fit(
    n: int,
    first: Ints,
    second: Ints,
    outcome: Floats,
    *,
    ordered: bool = True,
    log_odds: Floats | None = None,
    margin: Floats | None = None,
    chosen: Bools | bool = False,
    groups: Ints | None = None,
    known: tuple[Floats, Floats] | None = None,
    offset: Floats | None = None,
) -> Fit:
    """Score `n` samples. `outcome` is 1 where the first won, 0 where the second did, and 0.5 for a tie.

    Without `ordered` there is no position effect. A sample with no judgment keeps the prior.

    `log_odds` (that the first is better) and `margin` (any size of the win) are NaN where an answer has
    none. `chosen` marks the pairs that somebody else chose, perhaps knowing the samples. `groups` gives each
    sample's scale, where pairs stay within groups. `known` is each old sample's mean and SD, and NaN for new
    samples: the scores are then on the old scale, and not centred. `offset` is added to each difference.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    outcome = np.asarray(outcome, np.float64)
    prior = Prior(n, known)
    # The old scale links the old samples to one another, whether or not a judgment does.
    old = np.flatnonzero(~prior.new & (appearances(n, first, second) > 0))
    links = (np.append(first, old[1:]), np.append(second, old[:-1])) if len(old) else (first, second)
    component = components(n, *links)

    stated = [] if log_odds is None else [np.where(outcome > 0.25, 1.0, -1.0) * log_odds]
    stated += [] if margin is None else [np.asarray(margin, np.float64)]
    loops = len(links[0]) - np.count_nonzero(component) + component.max(initial=0)
    sizes = stated if loops >= tuned.MIN_LOOPS * len(first) else []

    def solve(prior: Prior, *, by_side: bool = False) -> Solver:
        sites = Sites(first, second, outcome, sizes, offset, by_side)
        solver = Solver(sites, prior, component, ordered=ordered)
        if len(first):
            solver.settle()
        # A judge that is surer of one side's wins gets a position effect that its verdicts contradict.
        if ordered and not by_side and abs(sites.verdicts.excess_first_wins) > tuned.LOPSIDED:
            return solve(prior, by_side=True)
        # More and more of the answers are taken as coin flips, for as long as there are too many upsets.
        if 2 * len(first) >= tuned.LAPSE_MIN_COMPARISONS * np.count_nonzero(component):
            for lapse, needed in LAPSES:
                if solver.spread < tuned.LAPSE_MIN_SPREAD or sites.verdicts.excess_upsets <= needed:
                    break
                sites.lapse = lapse
                solver.settle()
        return solver

    solver = solve(prior)
    found, chosen = with_uncertainty(solver), chosen & prior.new[first] & prior.new[second]
    if chosen.any() and (order := find_order(n, first[chosen], second[chosen], ordered)):
        found = averaged(found, solver := solve(Prior(n, known, order[1])), order[0])
    return replace(
        found,
        lapse=solver.sites.lapse,
        answer_information=solver.sites.answer_information() if solver.sites.confidences else None,
        group=None if groups is None else np.unique(groups, return_inverse=True)[1],
    )
