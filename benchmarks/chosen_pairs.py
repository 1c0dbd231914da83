"""Simulated tables whose pairs somebody else chose. `python -m benchmarks.savings chosen` scores them."""

import numpy as np

from pairwise_pipeline.ranking.fit import ep
from simulation.projects import draw
from simulation.yardstick import covered, header, row, spearman

TABLES = {
    "All pairs of 20, sorted": {"n": 20, "reach": 20, "in_order": True},
    "8% of the pairs of 200, sorted": {"n": 200, "reach": 200, "share": 0.08, "in_order": True},
    "100 meet those within 6 places": {"n": 100, "reach": 6},
    "200 meet those within 6 places": {"n": 200, "reach": 6},
    "The same, σ 3": {"n": 200, "reach": 6, "spread": 3},
    "The same, σ 0.75": {"n": 200, "reach": 6, "spread": 0.75},
    "150 meet those within 5 places, sorted": {"n": 150, "reach": 5, "in_order": True},
    "300 meet those within 3 places": {"n": 300, "reach": 3},
    "600 meet those within 10 places": {"n": 600, "reach": 10},
}


def run(data_sets: int) -> None:
    """Each table is drawn with an order that follows quality, with one that does not, and as coin flips."""
    trend = "Spearman, taken as random", "Ours", "Covered"
    header("Table", *trend, "No trend: over 0.05 worse than that", "Coin flips: reliability of 0.5")
    for name, table in TABLES.items():
        rows = []
        for seed in range(10 * data_sets):
            found = []
            for by_quality in (True, False):
                truth, *judgments = draw(seed, **table, by_quality=by_quality)
                plain, ours = (ep.fit(len(truth), *judgments, chosen=chosen) for chosen in (False, True))
                found += [spearman(truth, plain.score), spearman(truth, ours.score), covered(truth, ours)[0]]
            coins = ep.fit(len(truth), *draw(seed, **table | {"spread": 0})[1:], chosen=True)
            rows.append([*found[:3], found[3] - found[4] > 0.05, coins.reliability >= 0.5])
        means = np.mean(rows, axis=0)
        row(name, *(f"{x:.2f}" for x in means[:3]), *(f"{x:.1%}" for x in means[3:]))
