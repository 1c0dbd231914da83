"""`pairwise compare` on large studies."""

import shutil

import numpy as np
import pandas as pd

from benchmarks.measure import PAIRWISE, make_study, process, row, samples, sandbox
from pairwise_pipeline.study.study import OpenStudy

SAMPLES, STUDIES = 100_000, 10


def run(folder):
    """One study is run. The others are copies of it, each with noise of its own in the scores."""
    rng = np.random.default_rng(1)
    first = make_study(
        folder / "judge_0",
        samples(SAMPLES, size=200).assign(mark=rng.integers(1, 7, SAMPLES)),
        samples={"reference_column": "mark"},
        pairs={"design": "balanced", "comparisons_per_sample": 3},
    )
    with sandbox("--batch-seconds", 0):
        process(PAIRWISE, "run", first, "--yes")
    scores, studies = pd.read_parquet(first / "results/scores.parquet"), [first]
    for number in range(1, STUDIES):
        unread = shutil.ignore_patterns("*.csv", "*.html", "judgments.*")
        studies.append(copy := shutil.copytree(first, folder / f"judge_{number}", ignore=unread))
        noisy = scores.assign(score=scores.score + rng.normal(0, 0.3, SAMPLES))
        noisy.sort_values("score").to_parquet(copy / "results/scores.parquet")

    def timed(what):
        used = process(PAIRWISE, "compare", *studies)
        row(
            f"Comparing ten studies of 100,000 marked samples, {what}",
            f"{used.cpu:.1f} s, {used.megabytes:,.0f} MB",
        )

    timed("which share a samples file")
    for copy in studies:
        with OpenStudy(copy) as study:
            study.ledger.update_study(source=study.name)
    timed("each with a samples file of its own")
