"""Groups have no common zero. People's marks give them one: an offset for each group's scores."""

import numpy as np

from pairwise_pipeline.analyses.grades.markers import fit_markers
from pairwise_pipeline.ranking.model import Floats, Ints

OFFSETS = np.linspace(-5, 5, 81)
"""The offsets that are tried, in SDs of the scores within groups."""
PRIOR_SD = 1.5
"""Of the offsets, in the same unit. It is wide, since one task can be far harder than another."""
STEPS = 8


def offsets(score: Floats, variance: Floats, mark: Ints, group: Ints, levels: int) -> tuple[Floats, Floats]:
    """For each sample, the posterior mean and variance of its group's offset. NaN in a group without marks.

    All groups share one model of the markers, which is fitted in turn with the offsets.
    """
    marked, count, grid = mark >= 0, int(group.max()) + 1, OFFSETS * (score.std() or 1.0)
    mean, spread = np.zeros((2, count))
    for _ in range(STEPS if count > 1 else 0):
        markers = fit_markers(score + mean[group], variance, mark, levels, spread[group])
        weight = np.zeros((count, len(grid))) - (OFFSETS / PRIOR_SD) ** 2 / 2
        tried = (score[marked, None] + grid).ravel()
        chances = markers.chances(tried, np.repeat(variance[marked], len(grid)))
        chance = chances[np.arange(len(tried)), np.repeat(mark[marked], len(grid))]
        np.add.at(weight, group[marked], np.log(chance.clip(1e-12)).reshape(-1, len(grid)))
        weight = np.exp(weight - weight.max(axis=1, keepdims=True))
        weight /= weight.sum(axis=1, keepdims=True)
        mean = weight @ grid
        spread = (weight @ grid**2 - mean**2).clip(0)
    has_marks = np.bincount(group[marked], minlength=count) > 0
    return np.where(has_marks, mean, np.nan)[group], spread[group]
