"""Whether the judge favours a group, or long texts, more than people do.

Comparing scores at equal marks accuses a fair judge whenever groups truly differ, because marks are noisy.
So the judge's gap is compared with people's gap, converted to the judge's scale. The rate of conversion
depends on whose noise their disagreement is, which one mark for each sample cannot tell. It lies between
two regression slopes (Frisch, 1934), and an effect's interval covers both.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Bools, Floats, Ints

SMALLEST_GROUP = 10
"""Marked samples. Fewer say little, and could identify somebody."""
FEWEST_MARKS = 2 * SMALLEST_GROUP
MOST_GROUPS = 30
"""For each factor. The smaller ones beyond it are pooled."""
POOLED = "(small groups together)"
NOTABLE = 0.1
"""In SDs. A large study can prove a smaller effect, but coarse marks alone can cause one."""
FALSE_ALARMS = 0.05
DRAWS = 20_000


@dataclass(frozen=True)
class Bias:
    """A row of the audit."""

    factor: str
    level: str | None
    """The group's name. It is None where the factor is the texts' length."""
    n: int
    """Marked samples."""
    size: Interval
    """In SDs of the scores: for the group against the other groups, or for one SD of log length."""
    flagged: bool


def audit(
    score: Floats, variance: Floats, reference: Floats, lengths: Ints, factors: pd.DataFrame
) -> list[Bias]:
    """`reference` is NaN where unknown. Each column of `factors` names the samples' groups, as text.

    The intervals hold together with 95% confidence. A test that the marks cannot support is left out.
    """
    marked = np.isfinite(reference)
    if marked.sum() < FEWEST_MARKS:
        return []
    reported = {str(factor): _reported(cells, marked) for factor, cells in factors.items()}
    # Two groups are one comparison, seen from both sides.
    tests = 1 + sum(1 if len(groups) == 2 else len(groups) for groups in reported.values())
    tail = FALSE_ALARMS / tests / 2

    effects = []
    size = np.log(np.maximum(lengths, 1))
    if np.ptp(size) and (found := _effect(score, variance, reference, size / size.std(), tail)):
        effects.append(Bias("length", None, int(marked.sum()), *found))
    for factor, groups in reported.items():
        # Samples of no reported group stay out of the comparison, or subtraction would give their effect.
        rows = np.flatnonzero(np.any(list(groups.values()), axis=0))
        for level, inside in groups.items():
            if found := _effect(score[rows], variance[rows], reference[rows], 1.0 * inside[rows], tail):
                effects.append(Bias(factor, level, int((inside & marked).sum()), *found))
    return effects


def _reported(cells: pd.Series[str], marked: Bools) -> dict[str, Bools]:
    """The members of each group that can be reported. "Girl" and "girl " are one group; a blank is none."""
    written = cells.fillna("").str.strip()
    group, _ = pd.factorize(written.str.lower().mask(written == ""), sort=True)
    count = np.bincount(group[(group >= 0) & marked])
    large = np.argsort(-count, kind="stable")[:MOST_GROUPS]
    large = np.sort(large[count[large] >= SMALLEST_GROUP])
    groups = {written.iloc[(group == each).argmax()]: group == each for each in large}
    small = (group >= 0) & ~np.isin(group, large)
    if (small & marked).sum() >= SMALLEST_GROUP:
        groups[POOLED] = small
    return groups if len(groups) > 1 else {}


def _effect(
    score: Floats, variance: Floats, reference: Floats, feature: Floats, tail: float
) -> tuple[Interval, bool] | None:
    """The judge's slope on the feature less people's, and whether to flag it.

    People's side comes from regressing marks on score and feature, which holds however the marked samples
    were picked by score.
    """
    marked = np.isfinite(reference)
    if not np.ptp(reference[marked]):
        return None
    rng = np.random.default_rng(0)
    (_, judge_gap), within = _regress(score, [feature], rng)
    (_, slope, direct), scatter = _regress(reference[marked], [score[marked], feature[marked]], rng)
    if np.quantile(slope, tail) <= 0:
        return None
    reliability = score.var() / (score.var() + variance.mean())
    unit = np.sqrt(reliability * score.var())
    people_gap = slope * judge_gap + direct
    if_people_are_exact = slope * within / (slope**2 * within + scatter)
    if_judge_is_exact = (within - reliability * variance.mean()) / (slope * within)
    rates = np.stack([if_people_are_exact, np.maximum(if_judge_is_exact, if_people_are_exact)])
    effects = (judge_gap - rates * people_gap) / unit
    lower, middle, upper = np.quantile(effects, [tail, 0.5, 1 - tail], axis=1)
    flagged = (lower.min() > 0 or upper.max() < 0) and np.abs(middle).min() >= NOTABLE
    return Interval(float(middle.mean()), float(lower.min()), float(upper.max())), bool(flagged)


def _regress(values: Floats, columns: list[Floats], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Plausible draws of the coefficients (the constant first), and of the residual variance."""
    design = np.column_stack([np.ones(len(values)), *columns])
    inverse = np.linalg.pinv(design.T @ design)
    influence, free = design @ inverse, len(values) - design.shape[1]
    coefficients = values @ influence
    residual = values - design @ coefficients
    # The sandwich estimate (HC2), since groups may differ in their spread.
    influence *= (residual / np.sqrt(np.maximum(1 - (influence * design).sum(axis=1), 1e-9)))[:, None]
    errors = rng.multivariate_normal(
        np.zeros(len(coefficients)), influence.T @ influence, DRAWS, check_valid="ignore"
    )
    widening = free / rng.chisquare(free, DRAWS)
    return coefficients[:, None] + errors.T * np.sqrt(widening), widening * (residual @ residual) / free
