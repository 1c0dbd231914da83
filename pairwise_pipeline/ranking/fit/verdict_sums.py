"""What the verdicts alone say about the fit as a whole: its unit, and whether it foresees them."""

import math
from dataclasses import dataclass

from pairwise_pipeline.ranking.fit.normal import Singles

TEST_SIZE = 50_000
"""Verdicts are tested as if there were this many at most, or a trifling excess would count."""


@dataclass
class VerdictSums:
    """Sums over one sweep. `slope` and `curve` are of a verdict's log chance, in its winner's `lead`."""

    count: int = 0
    known_scale_information: float = 0.0
    """About the log of the unit, if the scores were known."""
    stretch: float = 0.0
    """The same, with the scores in doubt."""
    surprise: float = 0.0
    """The slope of the log likelihood in the share of random answers."""
    surprise_squared: float = 0.0
    scale_slope: float = 0.0
    """Of the log likelihood, in the log of the unit."""
    side_slope: float = 0.0
    """Of the log likelihood, in the position effect."""
    curve: float = 0.0
    shift: float = 0.0
    """The information about the position effect, with the scores in doubt."""
    shift_with_stretch: float = 0.0
    """The information that the position effect and the log of the unit share."""

    def add(self, lead: Singles, variance: Singles, curve: Singles, surprise: Singles) -> None:
        stretch = curve * lead**2
        self.count += len(lead)
        self.known_scale_information += float(stretch.sum())
        self.stretch += float(stretch @ _noise_share(variance) ** 2)
        self.surprise += float(surprise.sum())
        self.surprise_squared += float(surprise @ surprise)

    def add_beside_confidence(
        self, sign: Singles, lead: Singles, variance: Singles, slope: Singles, curve: Singles
    ) -> None:
        """Where confidence moves the scores too, the verdicts need not agree with them."""
        self.scale_slope += float(slope @ lead + variance @ (slope * slope - curve))
        self.side_slope += float(slope @ sign)
        self.curve += float(curve.sum())
        shift = curve * _noise_share(variance) ** 2
        self.shift += float(shift.sum())
        self.shift_with_stretch += float(shift @ (sign * lead))

    @property
    def scale_information(self) -> float:
        """About the log of the unit, less what a shift of the position effect could explain as well."""
        return max(self.stretch - self.shift_with_stretch**2 / (self.shift + 1e-9), 0.0)

    @property
    def excess_upsets(self) -> float:
        """How many more upsets there are than the fit expects, as a z-score."""
        return self._z(self.surprise, self.surprise_squared)

    @property
    def excess_first_wins(self) -> float:
        """How much more often the first sample wins than the fit expects, as a z-score."""
        return self._z(self.side_slope, self.curve)

    def _z(self, total: float, variance: float) -> float:
        return total / math.sqrt(variance * max(self.count / TEST_SIZE, 1) + 1e-12)


def _noise_share(variance: Singles) -> Singles:
    """Stretching the scale stretches the doubt too: only the judge's noise reveals the unit."""
    return (3 / (3 + variance)).astype(variance.dtype, copy=False)
