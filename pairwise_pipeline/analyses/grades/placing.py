"""Giving each sample its grade: by marks, on a curve, or by an earlier study's boundaries."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pairwise_pipeline.analyses.base import Options, restore
from pairwise_pipeline.analyses.grades.boundaries import Grading, from_marks, from_shares
from pairwise_pipeline.analyses.grades.held_out import Accuracy, accuracy, held_out_grades
from pairwise_pipeline.analyses.grades.offsets import offsets
from pairwise_pipeline.ranking.model import Floats, Ints

FEWEST_TO_TEST = 5
"""The marks that it takes to test the grades against them."""


class Placing(NamedTuple):
    # With several groups, all but its boundaries hold for every one.
    grading: Grading
    # For each group, the lowest score of each given level but the first. NaN in a group without grades.
    boundaries: Floats
    # For each sample: its level or -1, how sure that is, and `Grading.beyond`.
    level: Ints
    probability: Floats
    beyond: Ints
    # The scores on the one scale that the grades follow.
    aligned: Floats


def place(
    options: Options, levels: list[Any], score: Floats, variance: Floats, mark: Ints, group: Ints
) -> Placing | None:
    """`group` counts from 0, and an unmarked sample has the mark -1. None if nothing gives boundaries."""
    shares, marked = options.shares, mark[mark >= 0]
    if old := options.old_scale and options.old_scale.grading:
        return _apply(restore(old | {"source": "anchor"}, Grading), score, variance, group)
    if shares and (group.any() or len(marked) < FEWEST_TO_TEST or len(set(marked)) < 2):
        found = _on_a_curve(score, variance, group, shares)
    elif len(set(marked)) > 1:
        found = _by_marks(score, variance, mark, group, len(levels), shares)
    else:
        return None
    return found._replace(grading=replace(found.grading, levels=levels))


def _apply(
    grading: Grading, score: Floats, variance: Floats, group: Ints, offset: Floats | float = 0.0
) -> Placing:
    aligned, shifts = score + offset, np.zeros((group.max() + 1, 1))
    shifts[group, 0], known = offset, np.isfinite(aligned)
    return Placing(
        grading,
        grading.boundaries - shifts,
        np.where(known, grading.grade(aligned), -1),
        grading.probability(aligned, variance),
        grading.beyond(aligned, variance),
        aligned,
    )


def _by_marks(
    score: Floats,
    variance: Floats,
    mark: Ints,
    group: Ints,
    levels: int,
    shares: list[float] | None = None,
    unused: tuple[int, ...] | None = None,
) -> Placing:
    used, among_used = np.unique(mark[mark >= 0], return_inverse=True)
    packed = np.full(len(mark), -1)
    packed[mark >= 0] = among_used
    offset, doubt = offsets(score, variance, packed, group, max(len(used), 2))
    known = np.isfinite(offset)
    grading = from_marks(
        (score + offset)[known], variance[known], mark[known], levels, shares, unused, doubt[known]
    )
    return _apply(grading, score, variance + doubt, group, offset)


def _on_a_curve(score: Floats, variance: Floats, group: Ints, shares: list[float]) -> Placing:
    """Each group gets the shares by itself."""
    order = np.argsort(group, kind="stable")
    parts = [
        _apply(
            from_shares(score[rows], variance[rows], shares, len(score)),
            score[rows],
            variance[rows],
            0 * rows,
        )
        for rows in np.split(order, np.cumsum(np.bincount(group))[:-1])
    ]
    gradings, boundaries, *for_each_sample = zip(*parts, strict=True)
    level, probability, beyond, _ = (np.concatenate(each)[np.argsort(order)] for each in for_each_sample)
    return Placing(gradings[0], np.vstack(boundaries), level, probability, beyond, score)


def tested_on_marks(
    found: Placing, score: Floats, variance: Floats, mark: Ints, group: Ints
) -> Accuracy | None:
    """Where the marks set the boundaries, each sample is graded again without its own mark."""
    levels, grade, graded = len(found.grading.levels), found.level, found.level >= 0
    if np.count_nonzero(mark >= 0) >= FEWEST_TO_TEST and found.grading.source == "marks":
        typical, unused = np.full(len(score), variance.mean()), found.grading.unused
        grade = held_out_grades(
            score, mark, lambda rest: _by_marks(score, typical, rest, group, levels, None, unused).level
        )
    # A group's only mark cannot be tested, since the group has no grades without it.
    mark = np.where(grade >= 0, mark, -1)
    if np.count_nonzero(mark >= 0) < FEWEST_TO_TEST or len(set(mark[mark >= 0])) < 2:
        return None
    return accuracy(found.aligned[graded], mark[graded], grade[graded], levels)
