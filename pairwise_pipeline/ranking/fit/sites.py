"""What each judgment tells the scores, given what all the other judgments say: one sweep of EP."""

from itertools import product

import numpy as np
from scipy.special import expit

from pairwise_pipeline.ranking.fit.confidence import Confidence
from pairwise_pipeline.ranking.fit.normal import LIMIT, Singles, normal
from pairwise_pipeline.ranking.fit.verdict_sums import VerdictSums
from pairwise_pipeline.ranking.model import MARGINS, Floats, Ints

CHUNK = 16_384
"""Judgments at a time. In single precision a chunk's intermediate arrays stay in the processor's cache."""
LEARN_FROM = 20_000
"""Judgments, at most, from which the worth of a kind of confidence is learned."""

PROBITS = ((0.56442484, 0.76862389), (0.43557516, 0.43525073))
"""(w, c) such that logistic(x) ≈ Σ w·Φ(c·x) (Monahan and Stefanski, 1992)."""


class Sites:
    """One Gaussian site per judgment, kept as the pull on its margin and the precision that it adds.

    The judgments are reordered so that each kind of answer is one run of rows. With `by_side`, wins of
    the first sample and wins of the second are kinds of their own.
    """

    def __init__(
        self,
        first: Ints,
        second: Ints,
        outcome: Floats,
        log_odds: Floats | None,
        margin: Floats | None,
        judged_as: tuple[Floats, Floats] | None,
        *,
        by_side: bool,
    ) -> None:
        sign, tied = np.where(outcome > 0.25, np.float32(1), np.float32(-1)), outcome == 0.5
        sizes = [] if log_odds is None else [sign * np.asarray(log_odds, np.float64)]
        sizes += [] if margin is None else [np.asarray(margin, np.float64)]
        self.confidences: list[tuple[range, Confidence]] = []
        runs: list[Ints] = []
        bare = np.ones(len(first), bool)
        for size, side in product(sizes, [outcome == 1, outcome == 0] if by_side else [~tied]):
            rows = np.flatnonzero(bare & side & ~np.isnan(size))
            stated, start = size[rows], sum(map(len, runs))
            if len(rows) > 2 and len((confidence := Confidence(stated)).shares) > 1:
                self.confidences.append((range(start, start + len(rows)), confidence))
                bare[rows] = False
                runs.append(rows)
        self.bare = range(sum(map(len, runs)), len(first))
        order = np.concatenate([*runs, np.flatnonzero(bare)]) if runs else slice(None)
        self.first, self.second, self.sign, self.tied = first[order], second[order], sign[order], tied[order]
        self.judged_as = None if judged_as is None else np.array(judged_as, np.float32)[:, order]
        self.pull, self.weight, self.first_precision, self.second_precision = np.zeros(
            (4, len(first)), np.float32
        )
        self.sweeps, self.lapse = 0, 0.0
        self.pace = 1.0
        """The share of its step that a site takes. Sites that all move at once can overshoot together."""
        self.verdicts, self.worth = VerdictSums(), 1.0

    def update(self, mean: Floats, precision: Floats, least: float, exact: Floats | None = None) -> None:
        """Match every site to its judgment. The last element of each array is the position effect's.

        `least` is the least precision of any prior. `exact` is each margin's variance, or NaN if unknown.
        """
        belief = mean.astype(np.float32), precision.astype(np.float32), least, exact
        self.verdicts, with_confidence, without = VerdictSums(), 0.0, 0.0
        for run, confidence in [*self.confidences, (self.bare, None)]:
            if confidence and self.sweeps:
                rows = slice(run.start, run.stop, len(run) // LEARN_FROM + 1)
                margin, variance = self._as_judged(rows, *self._cavity(rows, *belief)[:2])
                confidence.learn(
                    confidence.level[:: rows.step],
                    self.sign[rows] * margin,
                    variance,
                    min(1.5 * self.pace, 1),
                )
            for start in run[::CHUNK]:
                rows = slice(start, min(start + CHUNK, run.stop))
                difference, doubt, v1, v2 = self._cavity(rows, *belief)
                margin, variance = self._as_judged(rows, difference, doubt)
                sign = self.sign[rows]
                lead = sign * margin
                slope, curve, surprise = _win(lead, variance, self.lapse)
                if len(ties := np.flatnonzero(self.tied[rows])):
                    loss = _win(-margin[ties], variance[ties], self.lapse)
                    slope[ties], curve[ties] = (slope[ties] - loss[0]) / 2, (curve[ties] + loss[1]) / 2
                    surprise[ties] = 0
                self.verdicts.add(lead, variance, curve, surprise)
                if self.confidences:
                    self.verdicts.add_beside_confidence(sign, lead, variance, slope, curve)
                if confidence:
                    without += float(curve @ (1 / (1 - curve * variance)))
                    level = confidence.level[rows.start - run.start : rows.stop - run.start]
                    slope, curve = confidence.add_to(slope, curve, level, lead, variance)
                    with_confidence += float(curve @ (1 / (1 - curve * variance)))
                if self.judged_as is not None:
                    slope, curve = slope * self.judged_as[0, rows], curve * self.judged_as[0, rows] ** 2

                # The old pull is part of the cavity; this factor solves for the new one in a single step.
                gain = 1 / (1 - curve * doubt)
                self.pull[rows] += (sign * slope - self.pull[rows]) * (gain * self.pace if self.sweeps else 1)
                weight = curve * gain
                if self.pace < 1 and self.sweeps:
                    weight += (1 - self.pace) * (self.weight[rows] - weight)
                self.weight[rows] = weight
                self.first_precision[rows] = weight / (1 + weight * (doubt - v1))
                self.second_precision[rows] = weight / (1 + weight * (doubt - v2))
        self.sweeps += 1
        self.worth = max(with_confidence / (without + 1e-12), 1.0)

    def _cavity(
        self, rows: slice, mean: Singles, precision: Singles, least: float, exact: Floats | None
    ) -> tuple[Singles, Singles, Singles, Singles]:
        """Without each row's own judgment: its margin's mean and variance, and its two scores' variances."""
        first, second = self.first[rows], self.second[rows]
        v1 = 1 / np.maximum(precision.take(first) - self.first_precision[rows], least)
        v2 = 1 / np.maximum(precision.take(second) - self.second_precision[rows], least)
        if exact is not None:
            without = exact[rows] / np.maximum(1 - self.weight[rows] * exact[rows], 1e-4)
            share = np.nan_to_num(without / (v1 + v2), nan=1).astype(np.float32)
            v1, v2 = v1 * share, v2 * share
        variance = v1 + v2 + 1 / precision[-1]
        return mean.take(first) - mean.take(second) + mean[-1] - variance * self.pull[rows], variance, v1, v2

    def _as_judged(self, rows: slice, margin: Singles, variance: Singles) -> tuple[Singles, Singles]:
        if self.judged_as is None:
            return margin, variance
        slope, offset = self.judged_as[:, rows]
        return slope * margin + offset, slope**2 * variance + 1e-9

    def stretch(self, log_factor: float) -> None:
        """Follow the scores, whose scale has been stretched."""
        factor = np.float32(np.exp(-log_factor))
        self.pull *= factor
        for precision in (self.weight, self.first_precision, self.second_precision):
            precision *= factor**2
        for _, confidence in self.confidences:
            confidence.stretch(log_factor)

    def answer_information(self) -> Floats:
        """The Fisher information of a further answer at each of `MARGINS`, with today's mix of kinds."""
        wins = expit(MARGINS)
        total: Floats = wins * (1 - wins)
        for run, confidence in self.confidences:
            level = wins * confidence.information(MARGINS) + (1 - wins) * confidence.information(-MARGINS)
            total += level * len(run) / len(self.first)
        return total


def _win(margin: Singles, variance: Singles, lapse: float) -> tuple[Singles, Singles, Singles]:
    """The log chance of a win: its slope and negative curvature in the margin, and its slope in `lapse`."""
    chance, slope, bend = np.zeros((3, len(margin)), np.float32)
    for share, steepness in PROBITS:
        rate = 1 / np.sqrt(variance + steepness**-2)
        x = (margin * rate).clip(-LIMIT, LIMIT)
        density, below = normal(x)
        density *= share * rate
        chance += share * below
        slope += density
        bend += density * x * rate
    total = lapse / 2 + (1 - lapse) * chance
    slope *= (1 - lapse) / total
    curve = np.minimum(np.maximum(slope * slope + bend * (1 - lapse) / total, 0), 0.9 / variance)
    return slope, curve, (0.5 - chance) / np.maximum(total, 1e-3)
