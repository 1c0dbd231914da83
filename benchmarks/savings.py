"""Calls saved by adaptive rounds, and whether intervals and reliability are true.

    python -m benchmarks.savings [savings] [calibration] [essay] [--replay ALL_PAIRS.csv] [--data-sets 30]

Everything is seeded. docs/method.md explains the tables.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import expit

from benchmarks.judges import Ask, Judge, replayed, run_study
from pairwise_pipeline.ranking.diagnostics import diagnose, spearman
from pairwise_pipeline.ranking.graph import appearances, totals
from pairwise_pipeline.ranking.model import Z_95, Floats
from pairwise_pipeline.ranking.plan import Design
from pairwise_pipeline.ranking.ranks import ranks

SAMPLES = 1_000
BASELINE_PER_SAMPLE = 20
EPSILON = 0.3

ESSAY = {"Essay judge (σ 5, b 2.45)": Judge(5, 2.45)}
PLAIN = {f"σ {spread}, b 0.5": Judge(spread, 0.5) for spread in (4, 2, 1)}
UNTUNED = {
    "Favours the second (σ 3, b −1.5)": Judge(3, -1.5),
    "Heavy-tailed scores (σ 3, b 0.5)": Judge(3, 0.5, heavy_scores=True),
    "Heavy-tailed noise (σ 3, b 0.5)": Judge(3, 0.5, heavy_noise=True),
    "5% random answers (σ 3, b 0.5)": Judge(3, 0.5, lapse=0.05),
    "Bias varies by sample (σ 3, b 1 ± 1)": Judge(3, 1, position_spread=1),
}
COIN = {"Coin flips": Judge(0, 0)}


def baseline(n: int, ask: Ask, requests: int, seed: int) -> Floats:
    """Uniformly random pairs, and a Bradley-Terry fit with a position term and ε-adjusted wins."""
    rng = np.random.default_rng(seed)
    pairs = np.array(np.triu_indices(n, 1))
    first, second = rng.permuted(pairs[:, rng.choice(pairs.shape[1], requests, replace=False)], axis=0)
    outcome, played = ask(first, second), appearances(n, first, second).clip(1)
    wins = EPSILON + totals(n, first, second, outcome, 1 - outcome) * (played - 2 * EPSILON) / played
    score, position = np.zeros(n), 0.0
    for _ in range(2_000):
        chance = expit(score[first] - score[second] + position)
        weight = chance * (1 - chance)
        information = totals(n, first, second, weight, weight) + 1e-9
        step = 0.8 * ((wins - totals(n, first, second, chance, 1 - chance)) / information).clip(-1, 1)
        score += step - step.mean()
        position += 0.8 * (outcome - chance).sum() / weight.sum()
        if np.ptp(step) < 1e-4:
            break
    return score


def saving(judge: Judge, rounds: int, reversed_share: float, data_sets: int) -> list[str]:
    """Find by interpolation the comparisons per sample at which we equal the baseline's mean Spearman."""
    requests = SAMPLES * BASELINE_PER_SAMPLE // 2
    goal = np.array(
        [
            spearman(truth, baseline(SAMPLES, ask, requests, seed))
            for seed in range(data_sets)
            for truth, ask in [judge.draw(SAMPLES, seed)]
        ]
    )

    def ours(per_sample: float) -> Floats:
        return np.array(
            [
                spearman(truth, run_study(design, SAMPLES, ask)[0].score)
                for seed in range(data_sets)
                for truth, ask in [judge.draw(SAMPLES, seed)]
                for design in [Design("adaptive", per_sample, rounds, reversed_share, seed)]
            ]
        )

    def needed(budgets: Floats, reached: Floats, sets: slice | np.ndarray) -> float:
        line = np.polyfit(np.log(budgets), np.log(1 - reached[:, sets].mean(axis=1)), 1)
        return float(np.exp((np.log(1 - goal[sets].mean()) - line[1]) / line[0]))

    guess = 12 * (1 - ours(12).mean()) / (1 - goal.mean())
    budgets = guess * np.array([0.85, 1, 1.15])
    reached = np.array([ours(budget) for budget in budgets])
    resamples = np.random.default_rng(0).integers(data_sets, size=(500, data_sets))
    error = np.std([BASELINE_PER_SAMPLE / needed(budgets, reached, sets) for sets in resamples])
    ours_needs = needed(budgets, reached, slice(None))
    return [
        f"{goal.mean():.3f}",
        f"{ours_needs:.1f}",
        f"{BASELINE_PER_SAMPLE / ours_needs:.2f} ± {error:.2f}",
    ]


def calibration(judge: Judge, n: int, data_sets: int) -> list[str]:
    """Means over studies with the default design."""
    rows = []
    for seed in range(data_sets):
        truth, ask = judge.draw(n, seed)
        fit, *judgments = run_study(Design(seed=seed), n, ask)
        _, best, worst = ranks(fit)
        true_rank = np.argsort(np.argsort(-truth)) + 1
        rows.append(
            [
                np.mean(np.abs(fit.score - truth) < Z_95 * fit.se),
                np.mean((best <= true_rank) & (true_rank <= worst)) if judge.spread else np.nan,
                abs(fit.position - judge.position) < Z_95 * fit.position_se,
                fit.reliability,
                np.corrcoef(fit.score, truth)[0, 1] ** 2 if judge.spread else 0,
                bool(diagnose(fit, *judgments).misfits),
            ]
        )
    return [f"{mean:.3f}".replace("nan", "") for mean in np.mean(rows, axis=0)]


def replay(path: Path, seeds: int = 100) -> None:
    truth, ask = replayed(path)
    n = len(truth)
    header("Pairs", "Calls", "Mean Spearman with the all-pairs fit")
    for calls in (5 * n, 10 * n):
        mean = np.mean([spearman(truth, baseline(n, ask, calls, seed)) for seed in range(seeds)])
        row("Baseline", calls, f"{mean:.4f}")
    for rounds, share in ((6, 0), (6, 0.05), (4, 0.05)):
        designs = [Design("adaptive", 10, rounds, share, seed) for seed in range(seeds)]
        mean = np.mean([spearman(truth, run_study(design, n, ask)[0].score) for design in designs])
        row(f"Adaptive, {rounds} rounds, {share:.0%} reversed", 5 * n, f"{mean:.4f}")


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help="savings, calibration, or essay: the first two savings")
    parser.add_argument("--replay", type=Path, help="a CSV of all ordered pairs: first, second, first_wins")
    parser.add_argument("--data-sets", type=int, default=30)
    options = parser.parse_args()
    if set(options.tables) - {"savings", "calibration", "essay"}:
        parser.error("the tables are savings, calibration and essay")
    tables = options.tables or ([] if options.replay else ["savings", "calibration"])
    if "savings" in tables or "essay" in tables:
        header(
            "Judge",
            "Rounds",
            "Reversed",
            "Baseline's Spearman",
            "Comparisons per sample to equal it",
            "Saving",
        )
        cases = [(ESSAY, 4, 0.05), (ESSAY, 4, 0), (ESSAY, 6, 0), (PLAIN, 6, 0), (PLAIN | UNTUNED, 4, 0.05)]
        for judges, rounds, share in cases if "savings" in tables else cases[:2]:
            for name, judge in judges.items():
                row(name, rounds, f"{share:.0%}", *saving(judge, rounds, share, options.data_sets))
    if "calibration" in tables:
        covered = ("Scores covered", "Ranks covered", "Position covered")
        header("Judge", "Samples", "Studies", *covered, "Reported reliability", "True", "Any misfit")
        sizes = [(SAMPLES, 2, ESSAY | PLAIN | COIN | UNTUNED), (5_000, 1, ESSAY)]
        sizes += [(n, 10, ESSAY | {"σ 1, b 0.5": Judge(1, 0.5)} | COIN) for n in (40, 10)]
        for n, times, judges in sizes:
            for name, judge in judges.items():
                studies = times * options.data_sets
                row(name, f"{n:,}", studies, *calibration(judge, n, studies))
    if options.replay:
        replay(options.replay)


if __name__ == "__main__":
    main()
