"""The Bayesian fit, by expectation propagation (Minka, 2001). docs/method.md gives the model."""

import numpy as np

from pairwise_pipeline.ranking.fit.prior import Prior, neighbour_trend, order_trend
from pairwise_pipeline.ranking.fit.sites import Sites
from pairwise_pipeline.ranking.fit.sweeps import POSITION_PRIOR, SPREAD_PRIOR, Solver
from pairwise_pipeline.ranking.fit.uncertainty import EXACT_UP_TO, uncertainty
from pairwise_pipeline.ranking.graph import appearances, components
from pairwise_pipeline.ranking.model import Fit, Floats, Ints

__all__ = ["EXACT_UP_TO", "LAPSES", "POSITION_PRIOR", "SPREAD_PRIOR", "fit"]

LAPSES = ((0.01, 1.5), (0.025, 0.5), (0.05, 0.5), (0.1, 0.5))
"""Shares of coin-flip verdicts to try in turn, each with the excess of upsets, as a z-score, it needs."""
LAPSE_MIN_SPREAD, LAPSE_MIN_COMPARISONS = 1.5, 6
"""Below this σ, or this many comparisons per sample, lapses cannot be told from ordinary noise."""
LOPSIDED = 3.0
"""The excess of one side's wins, as a z-score, from which each side's confidence is learned by itself."""
MIN_LOOPS = 0.02
"""The share of judgments that must close a loop. Confidence is used only if answers can check one another."""


def fit(
    n: int,
    first: Ints,
    second: Ints,
    outcome: Floats,
    *,
    ordered: bool = True,
    log_odds: Floats | None = None,
    margin: Floats | None = None,
    chosen: bool = False,
    groups: Ints | None = None,
    known: tuple[Floats, Floats] | None = None,
    judged_as: tuple[Floats, Floats] | None = None,
) -> Fit:
    """Score `n` samples. `outcome` is 1 where the first won, 0 where the second did, and 0.5 for a tie.

    Without `ordered` there is no position effect. A sample with no judgment keeps the prior.

    `log_odds` (that the first is better) and `margin` (any size of the win) are NaN where an answer has
    none. `chosen` says that somebody else chose the pairs, perhaps knowing the samples. `groups` gives each
    sample's scale, where pairs stay within groups. `known` is each sample's mean and SD on an old scale,
    NaN for new samples: the scores are then on that scale, and not centred. `judged_as` is a slope and an
    offset for each judgment, by which its judge is taken to multiply and then shift the pair's margin.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    outcome = np.asarray(outcome, np.float64)
    played = appearances(n, first, second)
    prior = Prior.of(n, known, [])
    # The old scale links its samples, whether or not a judgment does.
    anchors = np.flatnonzero(~prior.free & (played > 0))
    links = (
        (np.append(first, anchors[1:]), np.append(second, anchors[:-1])) if len(anchors) else (first, second)
    )
    component = components(n, *links)

    trends = {}
    if chosen and len(first) and not prior.anchored:
        found = {
            "order": order_trend(first, second, component) if ordered else None,
            "neighbours": neighbour_trend(first, second, component) if groups is None else None,
        }
        trends = {name: trend for name, trend in found.items() if trend is not None}
        prior = Prior.of(n, None, list(trends.values()))

    stated = any(each is not None and not np.isnan(each).all() for each in (log_odds, margin))
    loops = len(links[0]) - np.count_nonzero(component) + component.max(initial=0)
    if loops < MIN_LOOPS * len(first):
        log_odds = margin = None

    def solve(prior: Prior, *, by_side: bool = False) -> tuple[Solver, bool]:
        sites = Sites(first, second, outcome, log_odds, margin, judged_as, by_side=by_side)
        solver = Solver(sites, prior, component, ordered=ordered)
        converged = not len(first) or solver.settle()
        # A judge that is surer of one side's wins gets a position effect that its verdicts contradict.
        if ordered and not by_side and abs(sites.verdicts.excess_first_wins) > LOPSIDED:
            return solve(prior, by_side=True)
        return solver, _allow_for_lapses(solver, converged=converged)

    solver, converged = solve(prior)
    # Neighbours in a list need not be alike, and a trend that is not there would only add noise.
    if "neighbours" in trends and _last_trend_is_absent(solver):
        del trends["neighbours"]
        solver, converged = solve(Prior.of(n, None, list(trends.values())))

    sites = solver.sites
    doubt = uncertainty(solver)
    return Fit(
        score=solver.belief.mean[:n],
        se=doubt.se,
        variance=doubt.variance,
        position=float(solver.belief.mean[n]) if ordered else None,
        position_se=doubt.position_se if ordered else None,
        reliability=doubt.reliability,
        converged=converged,
        component=component,
        lapse=sites.lapse,
        worth=sites.worth if stated else None,
        answer_information=sites.answer_information() if sites.confidences else None,
        group=None if groups is None else np.unique(groups, return_inverse=True)[1],
        cohort=doubt.cohort,
        design_effects=tuple(trends),
    )


def _allow_for_lapses(solver: Solver, *, converged: bool) -> bool:
    """Take more and more answers as random while there are too many upsets. Says whether the fit settled."""
    sites = solver.sites
    if 2 * len(sites.first) >= LAPSE_MIN_COMPARISONS * np.count_nonzero(solver.component):
        for lapse, needed in LAPSES:
            if solver.belief.spread < LAPSE_MIN_SPREAD or sites.verdicts.excess_upsets <= needed:
                break
            sites.lapse = lapse
            converged = solver.settle()
    return converged


def _last_trend_is_absent(solver: Solver) -> bool:
    """No trend shows, although one as large as the spread around it probably would."""
    se = solver.information().last_variance() ** 0.5
    return bool(abs(solver.belief.coefficients[-1]) < 2 * se and se < 0.7 * solver.belief.spread)
