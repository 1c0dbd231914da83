"""Grade boundaries, from people's marks or from a curve, and how sure each grade is."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairwise_pipeline.analyses.grades.markers import Markers, fit_markers
from pairwise_pipeline.ranking.graph import middles
from pairwise_pipeline.ranking.model import LOGISTIC_VARIANCE, Bools, Floats, Ints

STAND_INS = 2_000
"""Samples, spread evenly over the ranking, that stand for a larger study when shares are estimated."""
DRAWS = 200_000
"""Of error-free scores, over all samples, for the probabilities of grades on a curve."""
ENOUGH_MARKS = 3
"""The marked samples that each level should have."""


@dataclass(frozen=True)
class Grading:
    """A study that continues this one's scale stores a copy, so the fields' names must stay."""

    boundaries: Floats
    """The lowest score of each given level but the first. A higher score never gets a lower grade."""
    markers: Markers
    levels: list[Any]
    """Their names. They are numbered from 0 until the caller names them."""
    source: str
    """Where the boundaries come from: "marks", "shares", or "anchor" for an old scale."""
    shares: list[float] | None
    by_markers: bool
    """Whether a grade's probability is that of a marker giving it."""
    unused: tuple[int, ...] = ()
    """The levels that no marker gave, from 0. No sample gets them, and `markers` does not know them."""
    marked_range: tuple[float, float] | None = None
    """The lowest and the highest score of a marked sample."""
    within: float = 1.0
    """The chance that a further mark is at a level that has been used, by Laplace's rule of succession."""

    @property
    def given(self) -> Ints:
        return np.delete(np.arange(len(self.levels)), list(self.unused))

    def grade(self, score: Floats) -> Ints:
        return self.given[np.searchsorted(self.boundaries, score, side="right")]

    def beyond(self, score: Floats, variance: Floats) -> Ints:
        """1 for a score well above all marked ones if the top level is unused, -1 for one below, or 0."""
        low, high = self.marked_range or (-np.inf, np.inf)
        above = (score - np.sqrt(variance) > high) & (len(self.levels) - 1 in self.unused)
        return np.asarray(1 * above - ((score + np.sqrt(variance) < low) & (0 in self.unused)))

    def probability(self, score: Floats, variance: Floats) -> Floats:
        """That a marker would give each sample its grade."""
        at = np.searchsorted(self.given, self.grade(score))
        return self.within * self.markers.chances(score, variance)[np.arange(len(score)), at]


def from_marks(
    score: Floats,
    variance: Floats,
    mark: Ints,
    levels: int,
    shares: list[float] | None = None,
    unused: tuple[int, ...] | None = None,
    doubt: Floats | None = None,
) -> Grading:
    """Give each grade as often as the markers would, or in the given shares. Unmarked samples have -1.

    Giving each sample its likeliest level instead would crowd the middle, and hardly use the top grade.
    """
    if unused is None:
        missing = np.setdiff1d(np.arange(levels), mark).tolist()
        unused = () if shares or levels - len(missing) < 2 else tuple(missing)
    markers = fit_markers(score, variance, mark - np.searchsorted(unused, mark), levels - len(unused), doubt)
    few = np.argsort(score, kind="stable")[middles(len(score), STAND_INS)]
    boundaries = _cuts(score, shares or markers.chances(score[few], variance[few]).mean(axis=0).tolist())
    source, ends = (
        "shares" if shares else "marks",
        (float(score[mark >= 0].min()), float(score[mark >= 0].max())),
    )
    within = 1 - bool(unused) / (np.count_nonzero(mark >= 0) + 2)
    return Grading(
        boundaries, markers, list(range(levels)), source, shares, True, unused, ends, float(within)
    )


def from_shares(score: Floats, variance: Floats, shares: list[float], samples: int = 0) -> Grading:
    """Grade on a curve. The marker here is an ideal one, who knows every sample's error-free score.

    `samples` is the whole study's number of them, if these are one group.
    """
    noise = np.random.default_rng(0).standard_normal((max(DRAWS // (samples or len(score)), 1), len(score)))
    cuts = _cuts((score + np.sqrt(variance) * noise).ravel(), shares)
    typical = float(variance.mean())
    slope = (LOGISTIC_VARIANCE / typical) ** 0.5
    ideal = Markers(slope * cuts, slope, np.zeros((len(shares),) * 2), typical)
    return Grading(_cuts(score, shares), ideal, list(range(len(shares))), "shares", shares, False)


def worth_marking(score: Floats, variance: Floats, mark: Ints, levels: int, free: Bools, count: int) -> Ints:
    """Up to `count` of the `free` samples, over the whole ranking but closer together near the boundaries.

    Each stretch gets marks in proportion to how much its marks would vary (Neyman, 1934). A level that
    the marks so far have nearly missed gets more, where it is likeliest to be found.
    """
    samples = np.flatnonzero(free)[np.argsort(score[free], kind="stable")]
    if count >= len(samples):
        return samples
    chances = fit_markers(score, variance, mark, levels).chances(score[samples], variance[samples])
    at_most = chances.cumsum(axis=1)[:, :-1].clip(0.01, 0.99)
    worth = np.sqrt((at_most * (1 - at_most)).sum(axis=1))
    lacking = (ENOUGH_MARKS - np.bincount(mark[mark >= 0], minlength=levels)).clip(0) * (mark >= 0).any()
    likely = chances**3 / (chances**3).sum(axis=0).clip(1e-300)
    reach = np.cumsum(count * worth / worth.sum() + 3 * likely @ lacking)
    turn = np.arange(count)
    # With the two ends, where a rare level would be.
    along = turn / (count - 1) if count > 4 else (turn + 0.5) / count
    wanted = np.searchsorted(reach, along * reach[-1])
    # Where two turns want one sample, the later takes the next.
    return np.asarray(samples[np.maximum.accumulate(wanted - turn).clip(0, len(samples) - count) + turn])


def _cuts(values: Floats, shares: list[float]) -> Floats:
    return np.asarray(np.quantile(values, np.cumsum(shares)[:-1] / sum(shares), method="hazen"))
