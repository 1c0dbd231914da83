"""What the study that `init` writes asks of each judge, and whether stopping early flatters it.

    python -m benchmarks.targets [--data-sets 10]

Everything is seeded. docs/evidence.md explains the tables.
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.savings import ESSAY, JUDGES, UNTUNED
from pairwise_pipeline.ranking.model import Floats
from pairwise_pipeline.ranking.pairing.plan import Design
from simulation.judges import Judge, run_rounds
from simulation.yardstick import covered, header, row

KINDS = ("log-odds", "two decimals", "graded", "overconfident", "verdicts")
DEFAULT = Design(target=0.95)


def measure(judge: Judge, design: Design, n: int, seeds: range) -> Floats:
    """For each study: comparisons per sample, rounds, true and reported reliability, and coverage."""
    rows = []
    for seed in seeds:
        truth, ask = judge.draw(n, seed)
        fit, *_, rounds = run_rounds(replace(design, seed=seed), n, ask)
        true = np.corrcoef(truth, fit.score)[0, 1] ** 2
        rows.append([2 * len(rounds) / n, rounds.max(), true, fit.reliability, covered(truth, fit)[0]])
    return np.array(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data-sets", type=int, default=10, help="ten times as many have 40 samples")
    count = parser.parse_args().data_sets
    # The constants were chosen on seeds below 100.
    sizes = {1_000: range(100, 100 + count), 40: range(100, 100 + 10 * count)}
    essays = {kind: replace(ESSAY, answers=kind) for kind in KINDS}
    noisy = {"σ 2, b 0.5, log-odds": replace(JUDGES["σ 2, b 0.5"], answers="log-odds")}
    columns = ("Comparisons per sample", "Rounds", "True reliability", "Reported", "Scores covered")
    header("Judge", "Samples", *columns, "Done in two rounds")
    for name, judge in (essays | noisy | UNTUNED).items():
        for n, seeds in sizes.items():
            studies = measure(judge, DEFAULT, n, seeds)
            means = (
                f"{mean:.{digits}f}" for mean, digits in zip(studies.mean(0), (1, 2, 3, 3, 3), strict=True)
            )
            row(name, f"{n:,}", *means, f"{np.mean(studies[:, 1] <= 2):.0%}")
    header(
        "Answers", "Samples", "True reliability: 12 comparisons in four adaptive rounds", "In one balanced"
    )
    for name, judge in essays.items():
        for n, seeds in sizes.items():
            both = (measure(judge, Design(kind), n, seeds)[:, 2].mean() for kind in ("adaptive", "balanced"))
            row(name, f"{n:,}", *(f"{each:.4f}" for each in both))


if __name__ == "__main__":
    main()
