"""A model's scores beside people's pairwise judgments of the same samples."""

import math
from dataclasses import dataclass

import numpy as np

from pairwise_pipeline.analyses.checks.measures import clopper_pearson
from pairwise_pipeline.ranking.correlation import Agreement, agreement
from pairwise_pipeline.ranking.graph import centre, totals
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints

SHARP = 2.5
"""In standard errors: the least disagreement about a sample that is worth a person's reading."""
MOST_LISTED = 20


@dataclass(frozen=True)
class Concordance:
    """The share of people's verdicts that went to the sample with the higher score, with a 95% interval."""

    n: int
    value: float
    lower: float
    upper: float


@dataclass(frozen=True)
class Disagreement:
    """A sample that the two place far apart. A place is the share of the compared samples below it."""

    sample: int
    model_place: float
    people_place: float


@dataclass(frozen=True)
class Comparison:
    correlation: Agreement | None
    ceiling: float
    """The correlation to expect if both had the same opinion, given how reliable each set of scores is."""
    concordance: Concordance | None
    disagreements: list[Disagreement]
    """The sharpest first."""


def compare_with_people(model: Fit, people: Fit, first: Ints, second: Ints, outcome: Floats) -> Comparison:
    """Both fits number the samples alike. `first`, `second` and `outcome` are people's judgments."""
    # Two samples can be compared only if they are on one scale in both fits.
    both = (model.component > 0) & (people.component > 0)
    _, scale = np.unique(
        model.component * (people.component.max() + 1) + people.component, return_inverse=True
    )
    both &= np.bincount(scale)[scale] > 1
    scale, ours, theirs = scale[both], model.score[both], people.score[both]
    correlation = agreement(ours, theirs, scale)
    if correlation is None:
        return Comparison(None, 0.0, _concordance(model, first, second, outcome), [])
    ours, our_share = _standardised(model, both, scale)
    theirs, their_share = _standardised(people, both, scale)
    # People's few verdicts pull a score towards the middle, which is no disagreement.
    gap = (theirs - their_share * ours) / np.sqrt(their_share * (1 - our_share * their_share))
    sharpest = [at for at in np.argsort(-np.abs(gap))[:MOST_LISTED] if abs(gap[at]) >= SHARP]

    def place(values: Floats, at: int) -> float:
        return float((values[scale == scale[at]] < values[at]).sum() / ((scale == scale[at]).sum() - 1))

    samples = np.flatnonzero(both)
    return Comparison(
        correlation,
        math.sqrt(our_share.mean() * their_share.mean()),
        _concordance(model, first, second, outcome),
        [Disagreement(int(samples[at]), place(ours, at), place(theirs, at)) for at in sharpest],
    )


def _standardised(fit: Fit, samples: Bools, scale: Ints) -> tuple[Floats, Floats]:
    """Scores in standard deviations of the true scores, and the reliability of each."""
    score, variance = centre(fit.score[samples], scale), fit.variance[samples]
    total = np.mean(score**2 + variance)
    return score / np.sqrt(total), (1 - variance / total).clip(0.05, 0.98)


def _concordance(model: Fit, first: Ints, second: Ints, outcome: Floats) -> Concordance | None:
    usable = (
        (outcome != 0.5) & (model.component[first] == model.component[second]) & (model.component[first] > 0)
    )
    first, second, n = first[usable], second[usable], int(usable.sum())
    if not n:
        return None
    agrees = 0.5 + np.sign(model.score[first] - model.score[second]) * (outcome[usable] - 0.5)
    share, off = float(agrees.mean()), agrees - agrees.mean()
    # Verdicts on one sample go together, so they count as fewer (Korn and Graubard, 1998).
    by_sample = totals(len(model.score), first, second, off, off)
    effective = n / max(by_sample @ by_sample / (off @ off + 1e-12) - 1, 1)
    return Concordance(n, share, *clopper_pearson(share * effective, (1 - share) * effective))
