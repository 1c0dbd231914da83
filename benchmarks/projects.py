"""Whether the statistics of whole projects are true: siblings, leaderboards and several judges.

    python -m benchmarks.projects [agreement] [reliability] [panel] [leaderboard] [judges] [speed] [study]

Everything is simulated and seeded. docs/evidence.md explains the tables.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from itertools import combinations, product, repeat
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import spearmanr

from benchmarks.measure import PAIRWISE, cpu_seconds, make_study, process, samples, sandbox
from pairwise_pipeline.analyses.base import Options, Others
from pairwise_pipeline.analyses.raters import Judges
from pairwise_pipeline.analyses.systems.leaderboard import leaderboard
from pairwise_pipeline.comparison.paired import Judged, differences
from pairwise_pipeline.comparison.panel import combine
from pairwise_pipeline.ranking.correlation import correlation, difference
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.scores import score
from simulation import yardstick
from simulation.judges import run_study
from simulation.projects import asker, run_groups, several_judges, view
from simulation.yardstick import header


def row(name, *values):
    yardstick.row(name, *(value if isinstance(value, str) else f"{value:.3f}" for value in values))


def agreements(studies):
    """People give one of five marks. Two judges are equally good, and a third is worse."""

    def draw(rng, n, size):
        quality, groups = rng.normal(size=n), np.arange(n) // (size or n)
        marks = np.digitize(view(rng, quality, 0.8), [-1.3, -0.5, 0.5, 1.3]).astype(float)
        return [view(rng, quality, validity) for validity in (0.9, 0.9, 0.75)], marks, groups

    header(
        "Marked samples", "Agreement covered", "Difference covered", "Equal judges parted", "Worse one found"
    )
    for n, size in ((15, 0), (40, 0), (300, 0), (300, 100), (40, 4), (400, 4)):
        rng = np.random.default_rng([n, size])
        judges, marks, groups = draw(rng, 600_000, size)
        good, _, worse = (correlation(judge, marks, groups).value for judge in judges)
        found = []
        for _ in range(5 * studies):
            judges, marks, groups = draw(rng, n, size)
            one = correlation(judges[0], marks, groups)
            (_, equal), (apart, p_value) = (difference(judges[0], each, marks, groups) for each in judges[1:])
            covered = one.lower <= good <= one.upper, apart.lower <= good - worse <= apart.upper
            found.append([*covered, equal < 0.05, p_value < 0.05])
        row(f"{n} in groups of {size}" if size else n, *np.mean(found, axis=0))


def reliabilities(studies):
    """How far a default study's reliability varies from one set of samples to the next."""
    header(
        "Samples, σ",
        "Mean reliability",
        "n × variance of log(1 − reliability)",
        "Intervals covering the mean",
    )
    for n, spread in product((40, 300), (1, 2, 5)):
        rngs = (np.random.default_rng([seed, n]) for seed in range(studies))
        asks = (asker(rng, spread * rng.normal(size=n)) for rng in rngs)
        found = np.array([run_study(Design(seed=at), n, ask)[0].reliability for at, ask in enumerate(asks)])
        covered = [
            each.lower <= found.mean() <= each.upper
            for each in map(Interval.of_reliability, found, repeat(n))
        ]
        row(f"{n}, {spread}", found.mean(), n * np.log(1 - found).var(), np.mean(covered))


PANELS = {
    "Good, and noisy (σ 4 and 0.7)": [(4, 1), (0.7, 1)],
    "Good, and coin flips": [(4, 1), (0, 1)],
    "Good, and noisy with its own taste (σ 1, validity 0.6)": [(4, 1), (1, 0.6)],
    "Both with a taste (σ 3, 0.9; σ 1, 0.7)": [(3, 0.9), (1, 0.7)],
    "Two alike (σ 3, 0.85)": [(3, 0.85), (3, 0.85)],
    "Good, and sure but wrong (σ 4, 0.5)": [(4, 0.95), (4, 0.5)],
    "The same, and a third (σ 2, 0.85)": [(4, 0.95), (4, 0.5), (2, 0.85)],
}


def panels(studies, n=300):
    """Each judge is a spread and a validity, and runs a default study. The first is the best."""
    header("Judges", "Best alone", "Plain mean", "Panel", "Panel, with 60 marked")
    for name, judges in PANELS.items():
        found = []
        for seed in range(studies // 10):
            rng = np.random.default_rng([seed, len(name)])
            quality = rng.normal(size=n)
            fits = [
                run_study(Design(seed=seed + at), n, asker(rng, spread * view(rng, quality, validity)))[0]
                for at, (spread, validity) in enumerate(judges)
            ]
            scores, errors = [fit.score for fit in fits], [fit.se for fit in fits]
            marks = np.where(np.arange(n) < 60, view(rng, quality, 0.8), np.nan)
            panel = [combine(scores, errors, people=people).score for people in (None, marks)]
            mean = sum(score / score.std() for score in scores)
            found.append([spearmanr(each, quality).statistic for each in (scores[0], mean, *panel)])
        row(name, *(f"{value:.4f}" for value in np.mean(found, axis=0)))


BOARDS = {
    # Groups, their size, systems, σ within a system, the position effect, the design, the share empty.
    "4 systems, 50 prompts": (50, 4, 4, 1.5, 0.5, Design(), 0),
    "The same, a decisive judge": (50, 4, 4, 5, 2.45, Design(), 0),
    "The same, a tenth of the answers empty": (50, 4, 4, 1.5, 0.5, Design(), 0.1),
    "4 systems, 10 prompts": (10, 4, 4, 1.5, 0.5, Design(), 0),
    "2 systems, 100 prompts": (100, 2, 2, 1.5, 0.5, Design(), 0),
    "4 systems, 500 prompts, 3 random pairs each": (500, 4, 4, 1.5, 0.5, Design("balanced", 1.5), 0),
    "12 systems, 50 prompts, adaptive, 6 comparisons": (50, 12, 12, 2, 0.5, Design("adaptive", 6), 0),
    "6 systems, 200 prompts, adaptive, 4 comparisons": (200, 6, 6, 2, 0.5, Design("adaptive", 4), 0),
    "5 schools, 3 tasks of 150, adaptive": (3, 150, 5, 3, 0.5, Design(), 0),
    "2 conditions, 300 samples, adaptive, decisive": (1, 300, 2, 5, 2.45, Design(), 0),
    "20 classes of 10, balanced, a noisy judge": (1, 200, 20, 1, 0.5, Design("balanced"), 0),
}


def true_board(means, spread, position, blank):
    """The Bradley-Terry fit to endless contests between the systems, by quadrature and SciPy's optimiser."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(61)
    gaps = means[:, None] - means
    wins = expit(gaps[..., None] + position + spread * 2**0.5 * nodes) @ weights / weights.sum()

    def loss(values):
        gap = values[:-1, None] - values[:-1]
        judged = np.logaddexp(0, gap + values[-1]) - wins * (gap + values[-1])
        forfeited = np.logaddexp(0, gap) - gap / 2
        both = (1 - blank) ** 2
        return ((both * judged + (1 - both) * forfeited) * ~np.eye(len(means), dtype=bool)).sum()

    score = minimize(loss, np.zeros(len(means) + 1)).x[:-1]
    return score - score.mean()


def leaderboards(studies):
    header("Study", "Intervals covered", "Slope on the truth")
    for name, (count, size, kinds, spread, position, design, blank) in BOARDS.items():
        groups, systems = np.divmod(np.arange(count * size), size)
        systems, means = systems % kinds, spread * np.linspace(-0.6, 0.6, kinds)
        truth, found = true_board(means, spread, position, blank), []
        for seed in range(studies):
            rng = np.random.default_rng([seed, len(name)])
            ask = asker(rng, means[systems] + spread * rng.normal(size=len(groups)), position)
            empty = rng.random(len(groups)) < blank
            *study, later = run_groups(replace(design, seed=seed), np.where(empty, -1, groups), ask)
            board = leaderboard(systems, groups, *study, matched=later, empty=empty)
            covered = (board.lower <= truth) & (truth <= board.upper)
            found.append([covered.mean(), board.score @ truth / (truth @ truth)])
        row(name, *np.mean(found, axis=0))


def judges(studies):
    """Four honest judges of unequal skill and position effect, and a fifth."""
    headers = "Fifth named contrary", "Fifth named at all", "Any of the four named", "Camps"
    header("Samples, verdicts by each, σ", "The fifth", *headers, "Spearman", "Without the fifth")
    positions = [0, 0.5, -0.3, 1, 0.2]
    for n, each, spread in ((30, 40, 2), (100, 200, 2), (100, 200, 1), (300, 600, 4)):
        for name, weight in (("Honest", 1), ("Contrary", -1), ("Coin flips", 0)):
            found = []
            for seed in range(studies):
                rng = np.random.default_rng([seed, n])
                truth, rows = several_judges(rng, n, each, spread, [0.7, 0.9, 1.1, 1.3, weight], positions)
                fits = score(rows), score(replace(rows.take(rows.rater < 4), raters=rows.raters[:4]))
                panel, camps = fits[0].raters, any(Others(fits[0], Options()).get(Judges).camps)
                ranked = [spearmanr(truth, fit.score).statistic for fit in fits]
                found.append([panel.contrary[4], panel.apart[4], panel.apart[:4].any(), camps, *ranked])
            row(f"{n}, {each}, {spread}", name, *np.mean(found, axis=0))
    header("Samples, verdicts by each of 20", "Taste, beside a shared opinion of 1", "Camps are pointed out")
    for (n, each), taste in product(((10, 30), (100, 100)), (0, 1.5, 3)):
        tables = (
            several_judges(np.random.default_rng(seed), n, each, 1, [1] * 20, [0] * 20, [taste, -taste] * 10)
            for seed in range(studies)
        )
        row(f"{n}, {each}", f"±{taste}", np.mean([score(rows).raters.camp.any() for _, rows in tables]))


def speed(_):
    header("Work", "CPU seconds")
    rng = np.random.default_rng(0)
    quality = rng.normal(size=100_000)
    scores = [np.where(rng.random(100_000) < 0.01, np.nan, view(rng, quality, 0.9)) for _ in range(10)]
    marks, errors = view(rng, quality, 0.8), np.full((10, 100_000), 0.3)

    def compare():
        *judges, people = (Judged("", each, np.zeros(100_000, int)) for each in (*scores, marks))
        differences(judges, people), combine(scores, errors, people=marks)
        return [
            correlation(a.values, b.values, a.scale, b.scale) for a, b in combinations([*judges, people], 2)
        ]

    row("The statistics for ten studies of 100,000 marked samples", cpu_seconds(compare, 1))
    for size, per_sample in ((4, 3), (4, 2.5), (20, 12), (100, 12), (101, 12), (300, 12), (20_000, 12)):
        groups = np.arange(20_000) // size
        ask, design = asker(rng, 3 * rng.normal(size=20_000)), Design(comparisons_per_sample=per_sample)
        work = f"Pairing and fitting 20,000 samples in groups of {size:,}, {per_sample} comparisons each"
        row(work, cpu_seconds(partial(run_groups, design, groups, ask), 1))


def whole_studies(_):
    """`pairwise run` on 20,000 samples and 60,000 requests, against a sandbox in another process."""
    header("Study", "CPU seconds", "MB")
    table = samples(20_000, 1000)
    table = table.assign(prompt=samples(5000, 300).text.repeat(4).to_numpy(), model=list("abcd") * 5000)
    grouped = {"group_column": "prompt", "system_column": "model", "context_column": "prompt"}
    studies = {
        "No groups, one round": (
            table[["ID", "text"]],
            {},
            {"design": "balanced", "comparisons_per_sample": 6},
        ),
        "No groups, adaptive": (table[["ID", "text"]], {}, {"comparisons_per_sample": 6}),
        "5,000 groups of 4, with context and a leaderboard": (table, grouped, {}),
    }
    with tempfile.TemporaryDirectory() as folder, sandbox("--batch-seconds", 0):
        for at, (name, (data, columns, pairs)) in enumerate(studies.items()):
            study = make_study(Path(folder, str(at), "study"), data, samples=columns, pairs=pairs)
            used = process(PAIRWISE, "run", study, "--yes")
            assert len(pd.read_parquet(study / "results/judgments.parquet", columns=["round"])) == 60_000
            row(name, f"{used.cpu:.1f}", f"{used.megabytes:.0f}")


PARTS = {
    "agreement": agreements,
    "reliability": reliabilities,
    "panel": panels,
    "leaderboard": leaderboards,
    "judges": judges,
    "speed": speed,
    "study": whole_studies,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(PARTS))
    parser.add_argument("--studies", type=int, default=200)
    arguments = parser.parse_args()
    for part in arguments.parts or PARTS:
        PARTS[part](arguments.studies)
