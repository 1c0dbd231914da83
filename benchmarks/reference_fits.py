"""Fit seeded data with choix and statsmodels, and store the data and results for the tests.

    .venv-peers/bin/python benchmarks/reference_fits.py

It uses none of this project's code. `make bench` makes that environment.
"""

import json
from importlib.metadata import version
from pathlib import Path

import choix
import numpy as np
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

PATH = Path(__file__).parents[1] / "tests/ranking/reference_fits.json"


def judgments(seed, n, count, spread, position=0.0, ties=0.0):
    rng = np.random.default_rng(seed)
    truth, first = rng.normal(0, spread, n), rng.integers(n, size=count)
    second = (first + rng.integers(1, n, count)) % n
    wins = rng.logistic(size=count) < truth[first] - truth[second] + position
    outcome = np.where(rng.random(count) < ties, 0.5, wins)
    return {"n": n, "first": first, "second": second, "outcome": outcome}


def winners_and_losers(first, second, outcome):
    return [(a, b) if won else (b, a) for a, b, won in zip(first, second, outcome, strict=True)]


def glm(n, first, second, outcome, *, ordered):
    """A logistic regression with sum-to-zero contrasts, whose intercept is the position effect."""
    contrasts = np.vstack([np.eye(n - 1), -np.ones(n - 1)])
    columns = contrasts[first] - contrasts[second]
    if ordered:
        columns = sm.add_constant(columns, prepend=False)
    result = sm.GLM(outcome, columns, family=sm.families.Binomial()).fit(tol=1e-13)
    covariance = contrasts @ result.cov_params()[: n - 1, : n - 1] @ contrasts.T
    return {
        "score": contrasts @ result.params[: n - 1],
        "se": np.sqrt(covariance.diagonal()),
        "position": result.params[-1] if ordered else None,
        "position_se": result.bse[-1] if ordered else None,
    }


def ilsr(n, first, second, outcome):
    return {"score": choix.ilsr_pairwise(n, winners_and_losers(first, second, outcome), tol=1e-12)}


def expectation_propagation(n, first, second, outcome, *, spread):
    # choix visits the judgments in an order drawn from NumPy's global generator.
    np.random.seed(0)
    mean, covariance = choix.ep_pairwise(n, winners_and_losers(first, second, outcome), alpha=spread**-2)
    return {"spread": spread, "score": mean, "variance": covariance.diagonal()}


def ordered_logit(seed, count):
    """Marks in four levels, stored as a count for each score (rows) and level (columns)."""
    rng, scores = np.random.default_rng(seed), np.arange(-5, 7.5, 0.5)
    row = np.abs(rng.normal(1, 2, (count, 1)) - scores).argmin(axis=1)
    mark = np.searchsorted([-1.0, 0.8, 3.0], 0.9 * scores[row] + rng.logistic(size=count))
    model = OrderedModel(mark, scores[row, None], distr="logit")
    result = model.fit(method="newton", disp=False)
    counts = np.zeros((len(scores), 4), int)
    np.add.at(counts, (row, mark), 1)
    return {
        "scores": scores,
        "counts": counts,
        "cuts": model.transform_threshold_params(result.params)[1:-1],
        "slope": result.params[0],
        "slope_se": result.bse[0],
        "first_cut_se": result.bse[1],
        "chances": result.predict(scores[:, None]),
    }


def main():
    tied = judgments(1, 12, 300, spread=1, position=0.6, ties=0.1)
    dense, sparse = judgments(2, 12, 300, spread=1), judgments(3, 60, 240, spread=2)
    results = {
        "versions": {name: version(name) for name in ("choix", "statsmodels")},
        "tied": tied,
        "tied, GLM": glm(**tied, ordered=True),
        "dense": dense,
        "dense, GLM": glm(**dense, ordered=False),
        "dense, I-LSR": ilsr(**dense),
        "dense, EP": expectation_propagation(**dense, spread=1.0),
        "sparse": sparse,
        "sparse, EP": expectation_propagation(**sparse, spread=2.0),
        "marks": ordered_logit(4, 20_000),
    }
    lines = [
        f"{json.dumps(name)}: {json.dumps(result, default=lambda array: array.round(9).tolist())}"
        for name, result in results.items()
    ]
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
