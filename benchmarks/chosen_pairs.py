"""Simulated tables whose pairs somebody else chose. `python -m benchmarks.savings chosen` scores them."""

import numpy as np

from pairwise_pipeline.ranking.fit import ep
from simulation.projects import draw
from simulation.yardstick import covered, header, row, spearman

TABLES = {
    "All pairs of 20, in sorted order": {"n": 20, "reach": 20, "in_order": True},
    "8% of the pairs of 200, in sorted order": {"n": 200, "reach": 200, "share": 0.08, "in_order": True},
    "100 samples meet those within 6 places": {"n": 100, "reach": 6},
    "1,000 samples meet those within 10 places": {"n": 1_000, "reach": 10},
}


def run(data_sets: int) -> None:
    cells = [f"{what}{how}" for how in (", taken as random", "") for what in ("Spearman", "Scores covered")]
    header("Table", "Order follows quality", *cells)
    for name, table in TABLES.items():
        for by_quality in (True, False):
            rows = []
            for seed in range(data_sets):
                truth, *judgments = draw(seed, **table, by_quality=by_quality)
                fits = [ep.fit(len(truth), *judgments, chosen=chosen) for chosen in (False, True)]
                rows.append([[spearman(truth, fit.score), covered(truth, fit)[0]] for fit in fits])
            row(name, "yes" if by_quality else "no", *(f"{x:.2f}" for x in np.mean(rows, axis=0).ravel()))
