"""Every two features in one study, on a planted truth and with nothing to find.

    python -m benchmarks.features [--studies 4] [--samples 120]

Everything is simulated and seeded. docs/evidence.md explains the table.
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd

from simulation.features import REFUSED, measured, pairs_of_features
from simulation.yardstick import header, row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--studies", type=int, default=6)
    parser.add_argument("--samples", type=int, default=120)
    options, studies = parser.parse_args(), []
    for number, pair in enumerate(pair for pair in pairs_of_features() if pair not in REFUSED):
        for sigma in [3.0] * options.studies + [0.0]:
            with tempfile.TemporaryDirectory() as folder:
                found = measured(Path(folder), pair, options.samples, len(studies) + number, sigma)
            studies.append(found | {"pair": " and ".join(sorted(pair)), "sigma": sigma})
    table = pd.DataFrame(studies)
    means = table.query("sigma > 0").drop(columns=["sigma", "graded"]).groupby("pair").mean()
    header(f"Of {len(means)} pairs of features", "Mean", "The lowest pair's", "That pair")
    for name, column in means.items():
        row(name, f"{column.mean():.3f}", f"{column.min():.3f}", column.idxmin())
    coins = table.query("sigma == 0")
    header("Studies of coin flips", "Highest reliability", "Reach 0.5", "Have grades")
    row(
        len(coins),
        f"{coins.reliability.max():.2f}",
        (coins.reliability >= 0.5).sum(),
        (coins.graded > 0).sum(),
    )


if __name__ == "__main__":
    main()
