"""Choosing where people's time is worth most: the samples to mark, and the pairs to judge."""

import heapq
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import expit

from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.checks.measures import misfits
from pairwise_pipeline.analyses.grades.boundaries import worth_marking
from pairwise_pipeline.analyses.grades.result import levels_of
from pairwise_pipeline.analyses.marks import marked_levels, marks_of, on_scale
from pairwise_pipeline.analyses.shortlist import in_doubt
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.outputs import has_scores
from pairwise_pipeline.publish.scores import old_scale_of, options_of, scores_of
from pairwise_pipeline.ranking.graph import middles
from pairwise_pipeline.ranking.model import Bools, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.study.study import OpenStudy

USUAL_LEVELS = 4
"""What to plan for, in a study that has yet to list its levels."""
PAIRS_PER_SAMPLE, FEWEST_SAMPLES = 4, 12
"""People's pairs stay among few enough samples that each is in 8. Fewer would give no score to compare."""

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

    Close pairs are likelier, since the model is surely right about a far one. They are still drawn by
    chance, because even matches alone would not show whether people share the model's order.
    """
    rng = np.random.default_rng(len(others))
    pool = _pool(scores, {sample for pair in others for sample in pair}, len(others) + count * len(judged))
    place, score, scale = (
        {sample: at for at, sample in enumerate(pool.tolist())},
        scores.score[pool],
        scores.component[pool],
    )

    def rivals_in(pairs: Collection[Pair]) -> list[list[int]]:
        rivals: list[list[int]] = [[] for _ in pool]
        for a, b in ((place[a], place[b]) for a, b in pairs if a in place and b in place):
            rivals[a].append(b)
            rivals[b].append(a)
        return rivals

    anybodys, chosen = rivals_in(others), []
    met = np.array([len(each) for each in anybodys], float)
    for pairs in judged:
        own, new, waiting = rivals_in(pairs), list[Pair](), np.ones(len(pool), bool)
        while len(new) < count and waiting.any():
            first = int(np.where(waiting, met + rng.random(len(pool)), np.inf).argmin())
            chance = expit((score - score[first]) / (score.std() or 1))
            weight = (scale == scale[first]) * (chance * (1 - chance)) ** 2 / (1 + met - met.min()) ** 2
            weight[anybodys[first]] /= 1000
            weight[[first, *own[first]]] = 0
            if not weight.any():
                waiting[first] = False
                continue
            second = int(rng.choice(len(pool), p=weight / weight.sum()))
            for rivals in (own, anybodys):
                rivals[first].append(second)
                rivals[second].append(first)
            met[[first, second]] += 1
            sides = rng.permutation(pool[[first, second]]).tolist()
            new.append((sides[0], sides[1]))
        chosen.append(new)
    return chosen


def _pool(scores: Scores, judged: set[int], pairs: int) -> Ints:
    """The samples that people have judged, any in doubt for the shortlist, and others of every rank."""
    ordinary, pool = _ordinary(scores), list[int]()
    pressing = [*sorted(judged), *(in_doubt(scores.table["p_top"]).index if scores.top else ())]
    groups = list(dict.fromkeys([*scores.component[pressing], *np.unique(scores.component[ordinary])]))
    size = max(pairs // PAIRS_PER_SAMPLE // max(len(groups), 1) + 1, FEWEST_SAMPLES)
    for group in groups:
        members = ordinary & (scores.component == group)
        first = [sample for sample in dict.fromkeys(pressing) if members[sample]]
        first = [sample for at, sample in enumerate(first) if sample in judged or at < size // 2]
        members[first] = False
        rest = np.flatnonzero(members)[np.argsort(scores.score[members], kind="stable")]
        taken = first + (rest[middles(len(rest), size - len(first))].tolist() if size > len(first) else [])
        pool += taken
        pairs -= min(len(taken) * (len(taken) - 1) // 2, PAIRS_PER_SAMPLE * len(taken))
        if pairs <= 0:
            break
    return np.array(pool, np.int64)
