"""One score from several judges of the same trait, by a one-factor model.

A judge's scores miss the quality that all the judges aim at for two reasons: too few verdicts, which its
standard errors measure, and a taste of its own, which shows only as disagreement with the others.
Three judges, or two and people's scores, reveal whose taste it is. Two alone reveal only how much there is,
and it is then put down mostly to the less reliable one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pairwise_pipeline.ranking.correlation import comparable, pearson
from pairwise_pipeline.ranking.graph import centre
from pairwise_pipeline.ranking.intervals import RELIABILITY_VARIANCE
from pairwise_pipeline.ranking.model import Floats, Ints

TASTE = 0.25
"""The prior SD of log(validity), for a judge that is as noisy as the average of the panel."""
MAX_RELIABILITY = 0.995
MIN_MARKED = 20
"""Fewer marked samples than this hardly move the weights."""


@dataclass(frozen=True)
class Panel:
    score: Floats
    """In standard deviations of the shared quality, centred in each group. NaN where no judge has a score."""
    variance: Floats
    weight: Floats
    """Each judge's share in the score of a typical sample. They add up to 1."""
    assumed: bool
    """Whether the weights rest on reliability alone, for want of a third judge or people's scores."""


def combine(
    scores: Sequence[Floats],
    errors: Sequence[Floats],
    groups: Ints | None = None,
    people: Floats | None = None,
) -> Panel:
    """Combine each judge's `score` and `se` columns. `people` only help to weigh the judges."""
    score, variance = np.array(scores, np.float64), np.array(errors, np.float64) ** 2
    known = np.isfinite(score)
    # A score without an error was given by rule, as an empty answer's is. It says nothing about its judge.
    fitted = known & np.isfinite(variance)
    count = fitted.sum(axis=1, keepdims=True).clip(1)
    error = np.where(fitted, variance, 0).sum(axis=1, keepdims=True) / count
    total = np.where(fitted, score**2, 0).sum(axis=1, keepdims=True) / count + error + 1e-12
    reliability = (1 - error / total).clip(1e-3, MAX_RELIABILITY)
    validity = _validities(list(np.where(fitted, score, np.nan)), reliability[:, 0], groups, people)[:, None]

    # A wide error near the middle means few verdicts. Far from it, the error is mostly that of the
    # scale's unit. Read as few verdicts, that would make the judges' scores add up and not average.
    least = np.minimum(np.where(known, score, 0) ** 2 / total, reliability)
    own = (1 - np.where(fitted, variance, error) / total).clip(least, MAX_RELIABILITY)
    # Each score is a posterior mean. This takes its judge's prior out, and puts the shared one in.
    explained = np.where(known, validity**2 * own, 0)
    evidence = np.where(known, score, 0) / np.sqrt(total) * validity / (1 - explained)
    precision = 1 + (explained / (1 - explained)).sum(axis=0)
    combined = evidence.sum(axis=0) / precision
    scored = known.any(axis=0)
    group = np.zeros(score.shape[1], np.int64) if groups is None else np.asarray(groups, np.int64)
    combined[scored], combined[~scored] = centre(combined[scored], group[scored]), np.nan
    loading = (validity * np.sqrt(reliability))[:, 0] * known.any(axis=1)
    weight = loading / (1 - loading**2)
    marked = people is not None and int(np.isfinite(people).sum()) >= MIN_MARKED
    return Panel(combined, 1 / precision, weight / (weight.sum() or 1), assumed=len(score) < 3 and not marked)


def _validities(
    scores: list[Floats], reliability: Floats, groups: Ints | None, people: Floats | None
) -> Floats:
    """How well each judge would correlate with the shared quality, given endless verdicts."""
    judges, noise = len(scores), np.log((1 - reliability) / reliability)
    # Reliabilities that differ only by chance must not decide whose taste it is.
    noise -= noise.mean()
    chance = 2 * RELIABILITY_VARIANCE / max(min(int(np.isfinite(each).sum()) for each in scores), 1)
    noise = np.exp(noise * (1 - chance / np.maximum(noise**2, chance)))
    ceiling, prior_sd = np.sqrt(reliability), TASTE * noise / noise.mean()
    if people is not None:
        scores, ceiling, prior_sd = [*scores, people], np.append(ceiling, 1), np.append(prior_sd, 1)
    rows = []
    for a, b in combinations(range(len(scores)), 2):
        both, scales = (scores[a], scores[b]), [] if groups is None else [groups]
        _, group = comparable(both, scales)
        freedom = len(group) - group.max(initial=0) - 3
        if freedom > 0 and np.isfinite(observed := pearson(*both, *scales)):
            rows.append((a, b, observed, freedom))
    if not rows:
        return np.ones(judges)
    one, other, found, freedoms = map(np.array, zip(*rows, strict=True))
    target = np.arctanh(found.clip(-MAX_RELIABILITY, MAX_RELIABILITY))

    def misfit(validity: Floats) -> Floats:
        loading = validity * ceiling
        gaps = (np.arctanh(loading[one] * loading[other]) - target) * np.sqrt(freedoms)
        return np.append(gaps, np.log(validity) / prior_sd)

    from scipy.optimize import least_squares  # Slow to import, and every run loads this module.

    return least_squares(misfit, np.full(len(scores), 0.9), bounds=(1e-3, 1)).x[:judges]
