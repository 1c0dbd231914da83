"""What each judgment tells the scores, given what all the other judgments say: one sweep of EP."""

import numpy as np
from numpy.typing import NDArray

from pairwise_pipeline.ranking.model import Floats, Ints

Singles = NDArray[np.float32]

CHUNK = 16_384
"""Judgments at a time. In single precision a chunk's intermediate arrays stay in the processor's cache."""

PROBITS = ((0.56442484, 0.76862389), (0.43557516, 0.43525073))
"""(w, c) such that logistic(x) ≈ Σ w·Φ(c·x) (Monahan and Stefanski, 1992)."""

NORMAL_TAIL = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)
"""Abramowitz and Stegun 26.2.17. scipy.special.ndtr has no vector code, and would double the fit's time."""


class Sites:
    """One Gaussian site per judgment, kept as the pull on its margin and the precision that it adds."""

    def __init__(self, first: Ints, second: Ints, outcome: Floats) -> None:
        self.first, self.second = first, second
        self.sign = np.where(outcome > 0.25, 1, -1).astype(np.float32)
        self.tied = outcome == 0.5
        self.pull, self.weight, self.first_precision, self.second_precision = np.zeros(
            (4, len(first)), np.float32
        )
        self.sweeps, self.lapse = 0, 0.0
        self.scale_information = self.known_scale_information = 0.0
        self.excess_upsets = 0.0

    def update(self, mean: Floats, precision: Floats, prior: float) -> None:
        """Match every site to its judgment. The last element of each array is the position effect's."""
        means, precisions = mean.astype(np.float32), precision.astype(np.float32)
        sums = np.zeros(4)
        for start in range(0, len(self.first), CHUNK):
            rows = slice(start, start + CHUNK)
            first, second, sign = self.first[rows], self.second[rows], self.sign[rows]
            # The cavity: the margin's distribution without this judgment.
            v1 = 1 / np.maximum(precisions[first] - self.first_precision[rows], prior)
            v2 = 1 / np.maximum(precisions[second] - self.second_precision[rows], prior)
            variance = v1 + v2 + 1 / precisions[-1]
            margin = means[first] - means[second] + means[-1] - variance * self.pull[rows]

            slope, curve, surprise = _win(sign * margin, variance, self.lapse)
            if len(ties := np.flatnonzero(self.tied[rows])):
                loss = _win(-margin[ties], variance[ties], self.lapse)
                slope[ties], curve[ties] = (slope[ties] - loss[0]) / 2, (curve[ties] + loss[1]) / 2
                surprise[ties] = 0

            # The old pull is part of the cavity; this factor solves for the new one in a single step.
            gain = 1 / (1 - curve * variance)
            self.pull[rows] += (sign * slope - self.pull[rows]) * (gain if self.sweeps else 1)
            self.weight[rows] = curve * gain
            self.first_precision[rows] = curve / (1 - curve * v1)
            self.second_precision[rows] = curve / (1 - curve * v2)
            # Stretching the scale stretches the cavity too: only the judge's own noise reveals the unit.
            stretch, noise_share = curve * margin**2, 3 / (3 + variance)
            sums += stretch @ noise_share**2, stretch.sum(), surprise.sum(), surprise @ surprise
        self.sweeps += 1
        self.scale_information, self.known_scale_information = sums[:2]
        self.excess_upsets = sums[2] / np.sqrt(sums[3] + 1e-12)


def _win(margin: Singles, variance: Singles, lapse: float) -> tuple[Singles, Singles, Singles]:
    """The log chance of a win: its slope and negative curvature in the margin, and its slope in `lapse`."""
    chance, slope, bend = np.zeros((3, len(margin)), np.float32)
    for share, steepness in PROBITS:
        rate = 1 / np.sqrt(variance + steepness**-2)
        x = (margin * rate).clip(-11, 11)
        density = share * 0.3989422804 * np.exp(-0.5 * x * x)
        t, tail = 1 / (1 + 0.2316419 * np.abs(x)), np.zeros_like(x)
        for coefficient in NORMAL_TAIL:
            tail = (tail + coefficient) * t
        chance += np.float32(share) * ~np.signbit(x) - np.copysign(density * tail, x)
        slope += density * rate
        bend += density * x * rate * rate
    total = lapse / 2 + (1 - lapse) * chance
    slope *= (1 - lapse) / total
    curve = np.minimum(np.maximum(slope * slope + bend * (1 - lapse) / total, 0), 0.9 / variance)
    return slope, curve, (0.5 - chance) / np.maximum(total, 1e-3)
