"""Ranking the systems, schools or conditions that the samples came from.

A system's score is in log-odds: one point ahead of another, its sample beats the other's 73% of the time in
a random group. That is a Bradley-Terry fit to the systems. Its errors are sandwich estimates (Liang and
Zeger, 1986), because the verdicts on one prompt, or on one sample, are not independent.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.special import expit, ndtr, stdtrit

from pairwise_pipeline.ranking.fit.information import design_matrix
from pairwise_pipeline.ranking.graph import centre, components, occurrence, pair_keys
from pairwise_pipeline.ranking.model import LOGISTIC_VARIANCE, Bools, Fit, Floats, Ints

MIN_GROUPS = 5
"""From this many groups on, the group is the unit of error. Fewer say too little, and the sample is."""
PRIOR = 1 / 4**2
"""A precision, which keeps the score of an unbeaten system finite."""
OPPONENTS = 10
"""In a large group, this many random pairs for each sample stand for all its pairs."""


@dataclass(frozen=True)
class Leaderboard:
    """One element per system. Scores are centred, and NaN for a system that never met the rest.

    A system that is in one group only, or has one sample, has no error or interval.
    """

    score: Floats
    se: Floats
    lower: Floats
    upper: Floats
    by_group: bool
    """Whether the errors allow for the choice of groups, or hold for these groups only."""
    partial: bool
    """Whether pairs that may be even matches had to be taken as they are, since they split their group."""


def leaderboard(
    systems: Ints,
    groups: Ints | None,
    fit: Fit,
    first: Ints,
    second: Ints,
    outcome: Floats,
    *,
    matched: Bools | None = None,
    empty: Bools | None = None,
) -> Leaderboard:
    """`systems` and `groups` are numbered from 0. `matched` marks the pairs not drawn at random.

    An `empty` sample loses to the others of its group, and ties with another empty one.
    """
    n, count = len(systems), int(systems.max()) + 1
    groups = np.zeros(n, np.int64) if groups is None else groups
    empty = np.zeros(n, bool) if empty is None else empty
    within = groups[first] == groups[second]
    verdicts = first[within], second[within], outcome[within]
    implied, partial = _needs_random_pairs(
        groups, fit, *verdicts[:2], matched is not None and matched[within]
    )
    a, b, wins, weight = _contests(groups, fit, *verdicts, implied, empty)
    across = systems[a] != systems[b]
    linked = components(count, systems[a[across]], systems[b[across]]) == 1
    kept = linked[systems[a]] & linked[systems[b]]
    a, b, wins, weight = a[kept], b[kept], wins[kept], weight[kept]
    by_group = len(np.unique(groups[a])) >= MIN_GROUPS
    score, se, reach = np.full((3, count), np.nan)
    if linked.any():
        design = design_matrix(count, systems[a], systems[b], ordered=True)
        design.data[2::3] = ~(empty[a] | empty[b]) & (fit.position is not None)
        design.sum_duplicates()
        estimate, inverse = _maximise(design, wins, weight)
        gradients = csr_array(design.multiply((weight * (wins - expit(design @ estimate)))[:, None]))
        unit = groups if by_group else np.arange(n)
        effect = inverse[:count][linked] - inverse[:count][linked].mean(axis=0)
        # A system's error is learned from its own units, so a system with few has a wider interval.
        met = np.unique(np.append(a, b))
        units = np.bincount(np.unique(unit[met] * count + systems[met]) % count, minlength=count)[linked]
        freedom = np.where(units > 1, units - 1, np.nan)
        score[linked] = estimate[:count][linked] - estimate[:count][linked].mean()
        variance = _variances(effect, gradients, [groups[a]] if by_group else [a, b])
        if fit.trend and implied.any():
            # A trend's error moves all scores together, which the sandwich cannot see.
            steeper = replace(fit, score=fit.score + fit.trend.error)
            moved = _maximise(design, _contests(groups, steeper, *verdicts, implied, empty)[2][kept], weight)[
                0
            ]
            variance += ((shift := (moved - estimate)[:count][linked]) - shift.mean()) ** 2
        se[linked] = np.sqrt(variance * units / freedom)
        reach[linked] = stdtrit(freedom, 0.975) * se[linked]
    return Leaderboard(score, se, score - reach, score + reach, by_group, partial)


def _needs_random_pairs(
    groups: Ints, fit: Fit, first: Ints, second: Ints, matched: Bools | bool
) -> tuple[Bools, bool]:
    """The groups whose own pairs would mislead, and whether there are others that cannot be mended.

    In even matches every system wins about half. Where they are only some of a group's pairs, random pairs
    take their place, with the wins that the scores imply. That takes one scale for most of the group.
    """
    n, count = len(groups), int(groups.max()) + 1
    judged = np.bincount(groups[fit.component > 0], minlength=count)
    distinct = np.bincount(groups[np.unique(pair_keys(n, first, second)) // n], minlength=count)
    misleads = np.isin(np.arange(count), groups[first[matched]]) & (distinct < judged * (judged - 1) // 2)
    linked = 2 * np.bincount(groups[fit.placed], minlength=count) >= judged
    return misleads & linked, bool((misleads & ~linked).any())


def _contests(
    groups: Ints, fit: Fit, first: Ints, second: Ints, outcome: Floats, implied: Bools, empty: Bools
) -> tuple[Ints, Ints, Floats, Floats]:
    """Pairs that represent each group fairly: their samples, the first one's wins, and their weights."""
    count = len(implied)
    judged = np.bincount(groups[fit.component > 0], minlength=count)
    # A group that still waits for its verdicts would count for its empty answers alone.
    settled = (judged > 0) | (np.bincount(groups, ~empty) < 2)
    a, b, weight = _random_pairs(groups, np.flatnonzero(settled[groups]))
    forfeit = empty[a] | empty[b]
    wins = np.where(empty[a], 0.5 * empty[b], 1.0)
    modelled = ~forfeit & implied[groups[a]] & (fit.component[a] == fit.component[b]) & (fit.component[a] > 0)
    if modelled.any():
        wins[modelled] = _implied_wins(fit, a[modelled], b[modelled])
    # In the other groups, the verdicts share the weight of the random pairs that they stand for.
    share = np.bincount(groups[a], weight * ~forfeit, count) / np.bincount(
        groups[first], minlength=count
    ).clip(1)
    real, made = ~implied[groups[first]], forfeit | modelled
    return (
        np.append(first[real], a[made]),
        np.append(second[real], b[made]),
        np.append(outcome[real], wins[made]),
        np.append(share[groups[first[real]]], weight[made]),
    )


def _random_pairs(groups: Ints, samples: Ints) -> tuple[Ints, Ints, Floats]:
    """Each sample before the next few of its shuffled group, with weights that add up to 1 for each."""
    samples = np.random.default_rng(0).permutation(samples)
    samples = samples[np.argsort(groups[samples], kind="stable")]
    size, seat = np.bincount(groups[samples])[groups[samples]], occurrence(groups[samples])
    steps = np.minimum(size - 1, OPPONENTS)
    own = np.repeat(np.arange(len(samples)), steps)
    step = np.arange(len(own)) - (np.cumsum(steps) - steps)[own] + 1
    return samples[own], samples[own - seat[own] + (seat[own] + step) % size[own]], 1 / steps[own]


def _implied_wins(fit: Fit, a: Ints, b: Ints) -> Floats:
    """Estimates of the chance that a beats b, which are right on average over a system's samples.

    The fit shrinks each score towards the middle, and with it the gap between two systems. This undoes the
    shrinkage, and sharpens the curve to make up for the noise that comes back.
    """
    judged = fit.component > 0
    size = np.bincount(fit.component)[fit.component]
    variance = fit.own_variance * size / (size - 1).clip(1)
    score = centre(fit.score, fit.component)
    spread = np.mean((score**2 * size / (size - 1).clip(1) + variance)[judged])
    reliability = (1 - variance / spread).clip(0.2)
    score, noise = score / reliability, variance / reliability
    left = (LOGISTIC_VARIANCE - noise[a] - noise[b]).clip(0.01)
    return np.asarray(ndtr((score[a] - score[b] + (fit.position or 0.0)) / np.sqrt(left)))


def _maximise(design: csr_array, wins: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """The systems' scores and then the position effect, by Newton's method, and the inverse information."""
    estimate = np.zeros(design.shape[1])
    for _ in range(50):
        chance = expit(design @ estimate)
        information = (design.T @ design.multiply((weight * chance * (1 - chance))[:, None])).toarray()
        information[np.diag_indices_from(information)] += PRIOR
        step = np.linalg.solve(information, design.T @ (weight * (wins - chance)) - PRIOR * estimate)
        estimate += step.clip(-2, 2)
        if np.abs(step).max() < 1e-5:
            break
    return estimate, np.linalg.inv(information)


def _variances(effect: Floats, gradients: csr_array, units: list[Ints]) -> Floats:
    """Each score's variance, where contests that share a unit go together. A contest has one or two units."""

    def spread(sums: csr_array) -> Floats:
        return np.asarray(((effect @ (sums.T @ sums).toarray()) * effect).sum(axis=1))

    rows = np.tile(np.arange(len(units[0])), len(units))
    variance = spread(csr_array(coo_array((np.ones(len(rows)), (np.concatenate(units), rows))) @ gradients))
    if len(units) == 2:
        # Each contest's own noise has been counted with both of its samples.
        variance = np.maximum(variance - spread(gradients), variance / 2)
    return np.asarray(variance + PRIOR * (effect**2).sum(axis=1))
