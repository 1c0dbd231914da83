"""Calls saved by adaptive rounds and by confidence, and whether intervals and reliability are true.

    python -m benchmarks.savings [TABLE...] [--data-sets 20]
    python -m benchmarks.savings --replay FILE --log-odds FILE --graded FILE --sampled FILE

Everything is seeded. docs/evidence.md explains the tables.
"""

import argparse
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks import chosen_pairs, real_judges
from pairwise_pipeline.analyses.checks.measures import misfits
from pairwise_pipeline.ranking.model import Z_95, Floats
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.ranks import p_top
from simulation.judges import Judge, fit_answers, run_study
from simulation.yardstick import BASELINE_PER_SAMPLE, baseline, covered, header, row, saving, spearman

SAMPLES, TOP = 1_000, 50
ESSAY = Judge(5, 2.45)
JUDGES = {
    "Essay judge (σ 5, b 2.45)": ESSAY,
    **{f"σ {spread}, b 0.5": Judge(spread, 0.5) for spread in (4, 2, 1)},
    "Favours the second (σ 3, b −1.5)": Judge(3, -1.5),
    "Heavy-tailed scores (σ 3, b 0.5)": Judge(3, 0.5, heavy_scores=True),
    "Heavy-tailed noise (σ 3, b 0.5)": Judge(3, 0.5, heavy_noise=True),
    "5% random answers (σ 3, b 0.5)": Judge(3, 0.5, lapse=0.05),
    "Bias varies by sample (σ 3, b 1 ± 1)": Judge(3, 1, position_spread=1),
}
UNTUNED = {
    "Every fault at once (σ 4, b −1)": Judge(4, -1, True, True, 0.02, 0.5, "two decimals"),
    "Each answer has its own temperature (σ 4, b 1.5)": Judge(4, 1.5, answers="own temperature"),
    "Says 50% to 95% in steps of 5 (σ 6, b 1)": Judge(6, 1, answers="round percentages"),
    "Five grades (σ 2.5, b −0.5)": Judge(2.5, -0.5, answers="five grades"),
}
"""No constant of the fit or the pairing was chosen with these."""
KINDS = ("verdicts", "log-odds", "two decimals", "graded")
SAVING = ("Baseline's Spearman", "Comparisons per sample to equal it", "Saving")


def top_found(truth: Floats, score: Floats) -> float:
    return len(np.intersect1d(np.argsort(-truth)[:TOP], np.argsort(-score)[:TOP])) / TOP


@cache
def baseline_scores(judge: Judge, seed: int) -> Floats:
    return baseline(SAMPLES, judge.draw(SAMPLES, seed)[1], SAMPLES * BASELINE_PER_SAMPLE // 2, seed)


def saved(judge: Judge, data_sets: int, late: float = 0, **design) -> list[str]:
    accuracy, bare = top_found if "top" in design else spearman, replace(judge, answers="verdicts")

    def reach(per_sample: float) -> Floats:
        designs = [Design("adaptive", per_sample, seed=seed, **design) for seed in range(data_sets)]
        return np.array(
            [
                accuracy(truth, run_study(each, SAMPLES, ask, late=late)[0].score)
                for each in designs
                for truth, ask in [judge.draw(SAMPLES, each.seed)]
            ]
        )

    goal = [accuracy(bare.draw(SAMPLES, seed)[0], baseline_scores(bare, seed)) for seed in range(data_sets)]
    plain = judge.answers in ("verdicts", "noise")
    return saving(np.array(goal), reach, 3 if "top" in design else 11 if plain else 6)


def essay(data_sets: int) -> None:
    header("The essay judge's answers", "Rounds", *SAVING)
    for rounds, kinds in ((1, ["log-odds"]), (4, [*KINDS, "overconfident", "noise"])):
        for kind in kinds:
            row(kind, rounds, *saved(replace(ESSAY, answers=kind), data_sets, rounds=rounds))
    for late in (0.1, 0.3):
        row(f"verdicts, {late:.0%} of each round late", 4, *saved(ESSAY, data_sets, late))


def confidence(data_sets: int) -> None:
    header("The essay judge's answers", *SAVING)
    for kind in ("bent", "noisy size", "loser missing", "mostly CLEAR", "mixed", "surer of the first"):
        row(kind, *saved(replace(ESSAY, answers=kind), data_sets))


def judges(data_sets: int) -> None:
    header("Judge", "Saving with verdicts", "With two decimals")
    for name, judge in list(JUDGES.items())[1:]:
        row(name, *(saved(replace(judge, answers=kind), data_sets)[-1] for kind in KINDS[::2]))


def untuned(data_sets: int) -> None:
    header("Judge", "Saving with verdicts", "With confidence", "Scores covered", "Ranks covered")
    for name, judge in UNTUNED.items():
        savings = [saved(each, data_sets)[-1] for each in (replace(judge, answers="verdicts"), judge)]
        row(name, *savings, *(f"{share:.3f}" for share in calibrated(judge, SAMPLES, data_sets)[:2]))


def top(data_sets: int) -> None:
    header(f"The top {TOP}", "Share that the baseline finds", *SAVING[1:])
    row("verdicts", *saved(ESSAY, 3 * data_sets, top=TOP))
    chances, inside = [], []
    for seed in range(data_sets):
        truth, ask = ESSAY.draw(SAMPLES, seed)
        chances.append(p_top(run_study(Design(seed=seed, top=TOP), SAMPLES, ask)[0], TOP))
        inside.append(truth >= np.sort(truth)[-TOP])
    chances, inside = np.ravel(chances), np.ravel(inside)
    header("p_top", "Samples", "Mean p_top", f"Share in the true top {TOP}")
    for low, high in ((0, 0.05), (0.05, 0.5), (0.5, 0.95), (0.95, 1)):
        rows = (low <= chances) & (chances <= high)
        row(f"{low} to {high}", rows.sum(), f"{chances[rows].mean():.4f}", f"{inside[rows].mean():.4f}")


def calibrated(judge: Judge, n: int, studies: int) -> Floats:
    """Means over studies with the default design, on other seeds than the intervals were tuned on."""
    rows = []
    for seed in range(1_000, 1_000 + studies):
        truth, ask = judge.draw(n, seed)
        fit, first, second, answers = run_study(Design(seed=seed), n, ask)
        rows.append(
            [
                *covered(truth, fit),
                abs(fit.position - judge.position) < Z_95 * fit.position_se,
                fit.reliability,
                np.corrcoef(fit.score, truth)[0, 1] ** 2 if judge.spread else 0,
                bool(len(misfits(fit, first, second, np.atleast_2d(answers)[0]))),
            ]
        )
    return np.mean(rows, axis=0)


def calibration(data_sets: int) -> None:
    others = ("Position covered", "Reported reliability", "True", "Any misfit")
    header("Judge", "Samples", *(f"Scores, ranks: {kind}" for kind in KINDS), *others)
    every = JUDGES | {"Coin flips": Judge(0, 0)}
    few = {name: judge for name, judge in every.items() if judge.spread in (5, 1, 0)}
    for n, times, named in ((SAMPLES, 1, every), (40, 3, few), (10, 3, few)):
        for name, judge in named.items():
            means = [calibrated(replace(judge, answers=kind), n, times * data_sets) for kind in KINDS]
            shares = [f"{mean[0]:.3f}" + (f", {mean[1]:.3f}" if judge.spread else "") for mean in means]
            row(name, f"{n:,}", *shares, *(f"{value:.3f}" for value in np.mean(means, axis=0)[2:]))


def speed(_: int, n: int = 100_000, count: int = 1_000_000) -> None:
    header(f"{count:,} judgments", *(f"CPU s: {kind}" for kind in KINDS))
    rng = np.random.default_rng(1)
    first = rng.integers(n, size=count)
    second = (first + rng.integers(1, n, count)) % n

    def seconds(answers: Floats) -> float:
        start = time.process_time()
        fit_answers(n, first, second, answers)
        return time.process_time() - start

    for name in ("Essay judge (σ 5, b 2.45)", "σ 2, b 0.5"):
        answers = [replace(JUDGES[name], answers=kind).draw(n, 1)[1](first, second) for kind in KINDS]
        row(name, *(f"{min(seconds(each) for _ in range(3)):.2f}" for each in answers))


TABLES = {table.__name__: table for table in (essay, confidence, judges, untuned, top, calibration, speed)}
TABLES["chosen"] = chosen_pairs.run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", nargs="*", help=", ".join(TABLES))
    parser.add_argument("--data-sets", type=int, default=20)
    parser.add_argument("--replay", type=Path, help="a CSV of all ordered pairs: first, second, first_wins")
    parser.add_argument("--log-odds", type=Path, help="a CSV of all ordered pairs: ID1, ID2, log_odds")
    parser.add_argument("--graded", type=Path, help="a CSV with first, second, grade and criterion")
    parser.add_argument("--sampled", type=Path, help="a CSV: role, first, second, first_wins, second_wins")
    parser.add_argument("--peers-python", help="a Python that has pairsort, to set beside --log-odds")
    options = parser.parse_args()
    if set(options.tables) - set(TABLES):
        parser.error(f"the tables are {', '.join(TABLES)}")
    replays = options.replay or options.log_odds or options.graded or options.sampled
    for name in options.tables or ([] if replays else TABLES):
        TABLES[name](options.data_sets)
    if options.replay:
        real_judges.verdicts(options.replay, 5 * options.data_sets)
    if options.log_odds:
        real_judges.log_odds(options.log_odds, 5 * options.data_sets, options.peers_python)
    if options.sampled:
        real_judges.sampled(options.sampled, options.data_sets)
    if options.graded:
        real_judges.graded(options.graded, options.data_sets)


if __name__ == "__main__":
    main()
