"""How well grades agree with people's marks, on samples whose marks did not help to set the boundaries."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Bools, Floats, Ints

FOLDS = 10
MARKS_PER_STRATUM, MOST_STRATA = 5, 50
DRAWS = 2_000


@dataclass(frozen=True)
class Accuracy:
    """Estimates for the whole study, with 95% intervals."""

    qwk: Interval
    """Cohen's kappa with quadratic weights."""
    exact: Interval
    adjacent: Interval
    """The share of grades within one level of the mark."""
    confusion: list[list[int]]
    """Counts of the marked samples: a row for each mark, and a column for each held-out grade."""


def held_out_grades(score: Floats, mark: Ints, fit: Callable[[Ints], Ints]) -> Ints:
    """Each marked sample's grade, by a fit to the other folds' marks; -1 for the unmarked."""
    marked = np.flatnonzero(mark >= 0)
    marked = marked[np.lexsort((score[marked], mark[marked]))]
    grade = np.full(len(score), -1)
    for fold in range(min(FOLDS, len(marked))):
        held, others = marked[fold::FOLDS], mark.copy()
        others[held] = -1
        grade[held] = fit(others)[held]
    return grade


def accuracy(score: Floats, mark: Ints, grade: Ints, levels: int) -> Accuracy:
    """Compare the marks with grades that were set without them."""
    marked = mark >= 0
    cell, weight = mark[marked] * levels + grade[marked], _weights(score, marked)
    table = np.bincount(cell, weight, levels**2).astype(float).reshape(levels, levels)
    apart = np.abs(np.subtract.outer(np.arange(levels), np.arange(levels)))
    # Rubin's (1981) Bayesian bootstrap. One imagined sample, marked and graded by chance, keeps the
    # interval open when every grade is right.
    by_chance = np.outer(table.sum(axis=1) + 0.5, table.sum(axis=0) + 0.5)
    draws = np.random.default_rng(0).gamma(table + by_chance / by_chance.sum(), size=(DRAWS, levels, levels))
    value, (lower, upper) = float(qwk(table)), np.quantile(qwk(draws), [0.025, 0.975]).tolist()
    return Accuracy(
        qwk=Interval(value, min(lower, value), max(upper, value)),
        exact=_share(table[apart == 0].sum(), table[apart > 0].sum()),
        adjacent=_share(table[apart <= 1].sum(), table[apart > 1].sum()),
        confusion=np.bincount(cell, minlength=levels**2).reshape(levels, levels).tolist(),
    )


def qwk(table: Floats) -> Floats:
    """Of a confusion table, or of each in a stack of them."""
    place = np.arange(table.shape[-1])
    penalty = np.subtract.outer(place, place) ** 2
    observed = (table * penalty).sum(axis=(-2, -1))
    by_chance = (table.sum(axis=-1) @ penalty * table.sum(axis=-2)).sum(axis=-1) / table.sum(axis=(-2, -1))
    return np.asarray((by_chance - observed) / np.maximum(by_chance, 1e-12))


def _weights(score: Floats, marked: Bools) -> Floats:
    """Let each stretch of the ranking count by its size. They add up to the effective number of marks.

    Samples that were picked to span the scale are easier to tell apart than the rest, and would flatter.
    """
    strata = int(np.clip(marked.sum() // MARKS_PER_STRATUM, 1, MOST_STRATA))
    stratum = np.argsort(np.argsort(score, kind="stable"))[marked] * strata // len(score)
    count = np.bincount(stratum, minlength=strata)
    filled = np.flatnonzero(count)
    nearest = filled[np.abs(np.arange(strata)[:, None] - filled).argmin(axis=1)]
    weight = np.bincount(nearest, minlength=strata)[stratum] / count[stratum]
    return np.asarray(weight * weight.sum() / (weight @ weight))


def _share(hits: float, misses: float) -> Interval:
    """With Jeffreys' interval."""
    lower, upper = betaincinv(hits + 0.5, misses + 0.5, [0.025, 0.975]).tolist()
    return Interval(float(hits / (hits + misses)), lower if hits else 0.0, upper if misses else 1.0)
