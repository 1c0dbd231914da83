"""Choosing where people's time is worth most: the samples to mark, and the pairs to judge."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.checks.measures import misfits
from pairwise_pipeline.analyses.grades.boundaries import worth_marking
from pairwise_pipeline.analyses.grades.result import levels_of
from pairwise_pipeline.analyses.marks import marked_levels, marks_of, on_scale
from pairwise_pipeline.analyses.shortlist import in_doubt
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.outputs import has_scores
from pairwise_pipeline.publish.scores import old_scale_of, options_of, scores_of
from pairwise_pipeline.ranking.model import Bools
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.study.study import OpenStudy

USUAL_LEVELS = 4
"""What to plan for, in a study that has yet to list its levels."""
HEAD_START = 3
"""A sample that is in doubt for the shortlist is in this many of people's pairs before the others are."""

Pair = tuple[int, int]


def as_it_stands(study: OpenStudy) -> tuple[Scores, Options]:
    """With the marks that were added since the last run. Call this in a transaction that is not kept."""
    if not has_scores(study):
        raise InputError(f"{study.name} has no scores to choose by yet. Use `pairwise run` first.")
    take_samples(study)
    scores = scores_of(study)
    return scores, replace(options_of(study), old_scale=old_scale_of(study, scores.ids))


def samples_to_mark(study: OpenStudy, count: int) -> pd.DataFrame:
    """The column `ID`, sorted, so that nothing tells a marker of the scores. This changes nothing."""
    with study.ledger.writing(keep=False):
        scores, options = as_it_stands(study)
    return pd.DataFrame({"ID": sorted(scores.ids[choose_marks(scores, options, count)])})


def _ordinary(scores: Scores) -> Bools:
    """The samples whose scores can be trusted, with one of each text."""
    assert scores.texts
    ordinary = on_scale(scores) & ~scores.texts.addresses_judge
    for odd in (misfits(scores, *scores.heard.verdicts), *(same[1:] for same in scores.duplicates)):
        ordinary[odd] = False
    return ordinary


def choose_marks(scores: Scores, options: Options, count: int) -> list[int]:
    """Unmarked samples, from the weakest up in each group. Every group needs marks of its own."""
    marked, level = ~np.isnan(marks_of(scores)), marked_levels(scores, options)
    free, scale = _ordinary(scores) & ~marked, scores.component
    sizes, had, left = (np.bincount(scale, each) for each in (on_scale(scores), marked, free))
    # Each further mark goes to the group that has the fewest for its size.
    turns = (
        ((had[g] + n) / sizes[g] ** 0.5, g)
        for g in np.flatnonzero(left)
        for n in range(int(min(left[g], count)))
    )
    chosen, levels = list[int](), len(levels_of(options)) or USUAL_LEVELS
    for group, share in sorted(Counter(g for _, g in heapq.nsmallest(count, turns)).items()):
        rows = np.flatnonzero(scale == group)
        variance = np.full(len(rows), scores.variance[scores.placed].mean())
        chosen += rows[
            worth_marking(scores.score[rows], variance, level[rows], levels, free[rows], share)
        ].tolist()
    return chosen


def choose_pairs(
    scores: Scores, judged: Sequence[Collection[Pair]], others: Collection[Pair], count: int
) -> list[list[Pair]]:
    """Up to `count` more for each person. `judged` has each one's pairs so far, and `others` everybody's.

    They test the model on as many samples as they can, with rivals about one SD apart. A person's verdict
    on an even match is a coin flip whether or not they agree with the model, and a far pair is too easy.
    """
    rng, ordinary = np.random.default_rng(len(others)), _ordinary(scores)
    score, scale = scores.score / (scores.score[scores.placed].std() or 1), scores.component * ordinary
    # The sample with the least load goes next. Chance settles ties.
    load = (
        np.bincount(np.array(list(others), int).ravel(), minlength=len(score)) + rng.random(len(score)) / 10
    )
    if scores.top:
        load[in_doubt(scores.table["p_top"]).index] -= HEAD_START
    anybodys, chosen = _rivals(others), []
    for pairs in judged:
        own, new, waiting = _rivals(pairs), list[Pair](), ordinary & (np.bincount(scale)[scale] > 1)
        while len(new) < count and waiting.any():
            first = int(np.where(waiting, load, np.inf).argmin())
            gap = (score - score[first]) ** 2 + 0.01
            weight = (scale == scale[first]) * gap * np.exp(-gap) / (1 + (load - load[first]).clip(0)) ** 4
            weight[anybodys[first]] /= 1000
            weight[[first, *own[first]]] = 0
            if not weight.any():
                waiting[first] = False
                continue
            second = int(rng.choice(len(score), p=weight / weight.sum()))
            for rivals in (own, anybodys):
                rivals[first].append(second)
                rivals[second].append(first)
            load[[first, second]] += 1
            new.append((first, second) if rng.random() < 0.5 else (second, first))
        chosen.append(new)
    return chosen


def _rivals(pairs: Collection[Pair]) -> defaultdict[int, list[int]]:
    rivals = defaultdict(list)
    for first, second in pairs:
        rivals[first].append(second)
        rivals[second].append(first)
    return rivals
