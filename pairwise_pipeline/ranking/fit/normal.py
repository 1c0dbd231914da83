"""The standard normal distribution in single precision, where NumPy has vector code for it."""

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]

TAIL = (1.330274429, -1.821255978, 1.781477937, -0.356563782, 0.319381530)
"""Abramowitz and Stegun 26.2.17. scipy.special.ndtr has no vector code, and would double the fit's time."""
LIMIT = 11
"""Beyond this many standard deviations, the density is too small for single precision."""


def normal(x: Singles) -> tuple[Singles, Singles]:
    """The density at `x`, and the probability below it. `x` must be within `LIMIT` of zero."""
    density: Singles = np.exp(-0.5 * x * x, dtype=np.float32) * np.float32(0.3989422804)
    t = 1 / (1 + 0.2316419 * np.abs(x))
    tail = TAIL[0] * t
    for coefficient in TAIL[1:]:
        tail += coefficient
        tail *= t
    tail *= density
    return density, ~np.signbit(x) - np.copysign(tail, x)
