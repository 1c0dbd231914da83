"""The Bayesian fit, by expectation propagation (Minka, 2001). docs/method.md gives the model."""

import numpy as np
from scipy.special import ndtr

from pairwise_pipeline.ranking.covariance import design_matrix, exact_variances
from pairwise_pipeline.ranking.graph import centre, components
from pairwise_pipeline.ranking.model import Fit, Floats, Ints


def fit(n: int, first: Ints, second: Ints, outcome: Floats, *, ordered: bool = True) -> Fit:
    """Score `n` samples. `outcome` is 1 where the first won, 0 where the second did, 0.5 for a tie."""
    first, second, outcome = (
        np.asarray(first, np.int64),
        np.asarray(second, np.int64),
        np.asarray(outcome, float),
    )
    component = components(n, first, second)
    m = len(first)
    index = np.stack([first, second, np.full(m, n)])
    sign = np.array([[1.0], [-1.0], [1.0]])
    p, h = np.zeros((3, m)), np.zeros((3, m))
    s2 = 4.0
    prior = np.append(np.full(n, 1 / s2), 0.25 if ordered else 1e12)
    P, mean = prior.copy(), np.zeros(n + 1)
    g = np.where(outcome > 0.25, 1.0, -1.0)
    ties = np.flatnonzero(outcome == 0.5)
    converged = False
    for sweep in range(300):
        v = 1 / (P[index] - p)
        u = ((mean * P)[index] - h) * v
        V, D = v.sum(0), (sign * u).sum(0)
        a, b = _moments(g * D, V)
        a *= g
        a2, b2 = _moments(-D[ties], V[ties])
        a[ties], b[ties] = (a[ties] - a2) / 2, (b[ties] + b2) / 2
        new = b / (1 - b * v)
        p += 0.7 * (new - p)
        h += 0.7 * (new * (u + sign * v * a) + sign * a - h)
        P = prior + np.bincount(index.ravel(), p.ravel(), n + 1)
        old, mean = mean, np.bincount(index.ravel(), h.ravel(), n + 1) / P
        if sweep >= 3:
            k = (1 - prior[:n] / P[:n]).sum() - 1
            s2 = min(8 * (np.sqrt(k * k + (mean[:n] ** 2).sum() / 4) - k), 100)
            prior[:n] = 1 / s2
        if sweep > 4 and (np.abs(mean - old) * np.sqrt(P)).max() < 2e-3:
            converged = True
            break
    variance = 1 / P
    if 0 < n <= 1000 and m:
        exact = exact_variances(
            design_matrix(n, first, second, ordered=True), b / (1 - b * V), prior, component
        )
        variance = np.where(np.append(component, 1) > 0, exact, variance)
    score, judged = centre(mean[:n], component), component > 0
    spread = score[judged].var() if m else 0.0
    return Fit(
        score=score,
        se=np.sqrt(variance[:n]),
        variance=variance[:n],
        position=float(mean[n]) if ordered else None,
        position_se=float(np.sqrt(variance[n])) if ordered else None,
        reliability=float(spread / (spread + variance[:n][judged].mean())) if m else 0.0,
        converged=converged,
        component=component,
    )


def _moments(D: Floats, V: Floats) -> tuple[Floats, Floats]:
    z = z1 = z2 = np.zeros_like(D)
    for w, c in ((0.56442484, 0.76862389), (0.43557516, 0.43525073)):
        r = (V + c**-2) ** -0.5
        x = np.maximum(D * r, -30)
        density = w * 0.3989422804 * np.exp(-x * x / 2) * r
        z, z1, z2 = z + w * ndtr(x), z1 + density, z2 + density * x * r
    a = z1 / z
    return a, np.maximum(a * a + z2 / z, 0)
