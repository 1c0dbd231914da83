"""EP's sites: for each judgment, a Gaussian factor in the difference d that stands in for its likelihood.

The cavity N(m, v) is the posterior of d without that site. With Z(m) = ∫ P(answer | d) · N(d; m, v) dd,

    gradient g = ∂ log Z / ∂m,  curvature c = −∂² log Z / ∂m²

The tilted moments are m + v·g and v − v²·c, and a site of precision c / (1 − c·v) matches them.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit

from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.ranking.fit.likelihood import SLOPE, Confidence, win_derivatives
from pairwise_pipeline.ranking.model import MARGINS, Floats, Ints, Singles


class Sites:
    """The sites, reordered so that each kind of answer is one run of rows.

    `sizes` has an array for each kind of confidence, which says how strongly each answer favours its winner.
    With `by_side`, wins of the first sample and wins of the second are kinds of their own.
    """

    def __init__(
        self,
        first: Ints,
        second: Ints,
        outcome: Floats,
        sizes: list[Floats],
        offset: Floats | None,
        by_side: bool,
    ) -> None:
        sign, tied = np.where(outcome > 0.25, np.float32(1), np.float32(-1)), outcome == 0.5
        self.confidences: list[tuple[range, Confidence]] = []
        runs: list[Ints] = []
        bare = np.ones(len(first), bool)
        for size, side in product(sizes, [outcome == 1, outcome == 0] if by_side else [~tied]):
            rows, start = np.flatnonzero(bare & side & ~np.isnan(size)), sum(map(len, runs))
            if len(rows) > 2 and len((confidence := Confidence(size[rows])).shares) > 1:
                self.confidences.append((range(start, start + len(rows)), confidence))
                bare[rows] = False
                runs.append(rows)
        self.bare = range(sum(map(len, runs)), len(first))
        order = np.concatenate([*runs, np.flatnonzero(bare)]) if runs else slice(None)
        self.first, self.second, self.sign, self.tied = first[order], second[order], sign[order], tied[order]
        self.offset = None if offset is None else offset.astype(np.float32)[order]
        self.gradient, self.precision = np.zeros((2, len(first)), np.float32)
        # A site gives each of its samples less precision than it has, since the other sample is uncertain.
        self.first_precision, self.second_precision = np.zeros((2, len(first)), np.float32)
        self.sweeps, self.lapse, self.damping = 0, 0.0, 1.0
        self.verdicts = VerdictSums(len(self.first))

    def update(self, mean: Floats, precision: Floats, least: float, exact: Floats | None) -> None:
        """Match every site to its tilted moments, given the posterior's `mean` and `precision`.

        `least` is the least precision of any prior. `exact` is each difference's variance, or NaN if unknown.
        """
        posterior = mean.astype(np.float32), precision.astype(np.float32), least, exact
        self.verdicts = VerdictSums(len(self.first))
        for run, confidence in [*self.confidences, (self.bare, None)]:
            if confidence and self.sweeps:
                rows = slice(run.start, run.stop, len(run) // tuned.LEARN_FROM + 1)
                difference, variance, _, _ = self._cavity(rows, *posterior)
                rate = min(tuned.LEARNING_RATE * self.damping, 1)
                confidence.learn(confidence.level[:: rows.step], difference, variance, rate)
            for start in run[:: tuned.CHUNK]:
                rows = slice(start, min(start + tuned.CHUNK, run.stop))
                difference, variance, v1, v2 = self._cavity(rows, *posterior)
                gradient, curvature = self._of_verdicts(rows, difference, variance)
                if confidence:
                    level = confidence.level[rows.start - run.start : rows.stop - run.start]
                    gradient, curvature = confidence.add_to(gradient, curvature, level, difference, variance)

                # The cavity's mean depends on the site's own gradient. The gain solves for both in one step.
                gain = 1 / (1 - curvature * variance)
                change = self.sign[rows] * gradient - self.gradient[rows]
                self.gradient[rows] += change * (gain * self.damping if self.sweeps else 1)
                site = curvature * gain
                if self.damping < 1 and self.sweeps:
                    site += (1 - self.damping) * (self.precision[rows] - site)
                self.precision[rows] = site
                self.first_precision[rows] = site / (1 + site * (variance - v1))
                self.second_precision[rows] = site / (1 + site * (variance - v2))
        self.sweeps += 1

    def _cavity(
        self, rows: slice, mean: Singles, precision: Singles, least: float, exact: Floats | None
    ) -> tuple[Singles, Singles, Singles, Singles]:
        """The mean and variance of each difference in favour of the winner, and its two scores' variances."""
        first, second = self.first[rows], self.second[rows]
        v1 = 1 / np.maximum(precision.take(first) - self.first_precision[rows], least)
        v2 = 1 / np.maximum(precision.take(second) - self.second_precision[rows], least)
        if exact is not None:
            without = exact[rows] / np.maximum(1 - self.precision[rows] * exact[rows], 1e-4)
            share = np.nan_to_num(without / (v1 + v2), nan=1).astype(np.float32)
            v1, v2 = v1 * share, v2 * share
        variance = v1 + v2 + 1 / precision[-1]
        difference = mean.take(first) - mean.take(second) + mean[-1] - variance * self.gradient[rows]
        if self.offset is not None:
            difference += self.offset[rows]
        return self.sign[rows] * difference, variance, v1, v2

    def _of_verdicts(self, rows: slice, difference: Singles, variance: Singles) -> tuple[Singles, Singles]:
        """The gradient and curvature of the verdicts alone, which are also added to the sweep's sums."""
        gradient, curvature, in_lapse = win_derivatives(difference, variance, self.lapse)
        if len(ties := np.flatnonzero(self.tied[rows])):
            loss = win_derivatives(-difference[ties], variance[ties], self.lapse)
            gradient[ties], curvature[ties] = (gradient[ties] - loss[0]) / 2, (curvature[ties] + loss[1]) / 2
            in_lapse[ties] = 0
        sums, in_unit = self.verdicts, curvature * difference**2
        # Rescaling widens the cavity too, so only the judge's own noise (variance π²/3 ≈ 3) reveals the unit.
        revealed = (3 / (3 + variance)) ** 2
        sums.lapse_gradient += float(in_lapse.sum())
        sums.lapse_information += float(in_lapse @ in_lapse)
        sums.unit_curvature += float(in_unit.sum())
        sums.unit_information += float(in_unit @ revealed)
        # The other sums measure how far confidence has moved the fit from where the verdicts would put it.
        if self.confidences:
            sign, in_position = self.sign[rows], curvature * revealed
            sums.unit_gradient += float(gradient @ difference + variance @ (gradient**2 - curvature))
            sums.position_gradient += float(gradient @ sign)
            sums.position_curvature += float(curvature.sum())
            sums.position_information += float(in_position.sum())
            sums.shared_information += float(in_position @ (sign * difference))
        return gradient, curvature

    def rescale(self, log_factor: float) -> None:
        """Keep the sites and the models of confidence in step with scores that have been rescaled."""
        factor = np.float32(np.exp(-log_factor))
        self.gradient *= factor
        for precision in (self.precision, self.first_precision, self.second_precision):
            precision *= factor**2
        for _, confidence in self.confidences:
            confidence.parameters[SLOPE] -= log_factor
            confidence.set(confidence.parameters)

    def answer_information(self) -> Floats:
        """The Fisher information of a further answer at each of `MARGINS`, with today's mix of kinds."""
        wins = expit(MARGINS)
        total: Floats = wins * (1 - wins)
        for run, confidence in self.confidences:
            level = wins * confidence.information(MARGINS) + (1 - wins) * confidence.information(-MARGINS)
            total += level * len(run) / len(self.first)
        return total


@dataclass
class VerdictSums:
    """The verdicts' log likelihood, differentiated in λ, in the log of the unit and in the position effect.

    A curvature takes the scores as known, and an information allows for their variance.
    """

    count: int
    lapse_gradient: float = 0.0
    lapse_information: float = 0.0
    unit_gradient: float = 0.0
    unit_curvature: float = 0.0
    unit_information: float = 0.0
    position_gradient: float = 0.0
    position_curvature: float = 0.0
    position_information: float = 0.0
    shared_information: float = 0.0

    @property
    def net_unit_information(self) -> float:
        """The information about the unit, less the part that it shares with the position effect."""
        return max(self.unit_information - self.shared_information**2 / (self.position_information + 1e-9), 0)

    @property
    def excess_upsets(self) -> float:
        """How many more upsets there are than the fit expects, as a z-score."""
        return self._z(self.lapse_gradient, self.lapse_information)

    @property
    def excess_first_wins(self) -> float:
        """How much more often the first sample wins than the fit expects, as a z-score."""
        return self._z(self.position_gradient, self.position_curvature)

    def _z(self, total: float, variance: float) -> float:
        return total / math.sqrt(variance * max(self.count / tuned.TEST_SIZE, 1) + 1e-12)
