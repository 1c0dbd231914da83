"""Calls saved on real models' recorded answers, and how a whole real study agrees with teachers.

    python -m benchmarks.replays FOLDER [--seeds 18]

Everything is seeded. A saving's error is over replays of the same answers, so it says nothing of other data.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.ranking.pairing.plan import Design
from simulation.judges import Ask, fit_answers, replaying, run_study
from simulation.yardstick import BASELINE_PER_SAMPLE, baseline, header, row, saving, spearman

type Recording = tuple[Floats, Floats]
"""A reference ranking, and the first sample's lead in each ordered pair (NaN if it was not recorded)."""


def _numbered(table: pd.DataFrame, lead: pd.Series) -> tuple[int, Ints, Floats]:
    ids, pairs = np.unique([table["first"], table["second"]], return_inverse=True)
    matrix = np.full((len(ids), len(ids)), np.nan)
    matrix[*pairs] = lead
    return len(ids), pairs, matrix


def _ladders(path: Path, *, known: bool) -> Iterator[Recording]:
    for _, table in pd.read_csv(path).groupby("ladder"):
        n, _, matrix = _numbered(table, logit(table["p_first"]))
        yield -np.arange(float(n)) if known else np.nanmean(expit(matrix) + expit(-matrix.T), axis=1), matrix


def _grades(path: Path, *, sizes: bool) -> Iterator[Recording]:
    table = pd.read_csv(path)
    n, pairs, matrix = _numbered(table, table["overall"])
    yield (
        ep.fit(n, *pairs, matrix[*pairs] > 0, margin=np.abs(matrix[*pairs]) if sizes else None).score,
        matrix,
    )


def _roles(path: Path) -> Iterator[Recording]:
    """The share of the sampled verdicts on a pair stands for the probability that one call would state."""
    for _, table in pd.read_csv(path).groupby("role"):
        wins, losses = table["first_wins"], table["second_wins"]
        n, pairs, matrix = _numbered(table, logit(wins / (wins + losses)))
        every = np.vstack([np.tile(pairs, 2), np.repeat([1, 0], len(table))])
        yield ep.fit(n, *every.repeat(np.append(wins, losses), axis=1)).score, matrix


def _with_stand_ins(truth: Floats, matrix: Floats) -> Recording:
    """A missing answer is copied from the recorded pair that swaps one sample for its nearest in `truth`."""
    filled, gap = matrix.copy(), np.abs(truth[:, None] - truth)
    for first, second in np.argwhere(np.isnan(matrix) & ~np.eye(len(truth), dtype=bool)):
        leads = np.append(matrix[first], matrix[:, second])
        filled[first, second] = leads[
            np.where(np.isnan(leads), np.inf, gap[[second, first]].ravel()).argmin()
        ]
    return truth, filled


def _replay(truth: Floats, matrix: Floats, seed: int, kind: str) -> tuple[Floats, Ask, Ask]:
    """The reference, and the same answers without and with confidence."""
    # The samples are shuffled, because a ladder is stored in its true order.
    order = np.random.default_rng([seed, 2]).permutation(len(truth))
    full = replaying(matrix[np.ix_(order, order)], seed, sampled=kind == "sampled", confidence=True)
    # A grade is the margin of the win, so it goes in the last row.
    confident = (lambda *pairs: np.abs(full(*pairs))[[0, 2, 1]]) if kind == "graded" else full
    return truth[order], lambda *pairs: full(*pairs)[0], confident


def savings(name: str, reference: str, sets: list[Recording], per_sample: int, kind: str, seeds: int) -> None:
    n, filled = len(sets[0][0]), [_with_stand_ins(*each) for each in sets]
    replays = [_replay(*filled[seed % len(sets)], seed, kind) for seed in range(seeds)]
    truths, bare, confident = zip(*replays, strict=True)
    goal = np.array([spearman(truths[s], baseline(n, bare[s], n * per_sample // 2, s)) for s in range(seeds)])
    # `saving` counts in twentieths of the baseline's calls.
    unit, every = per_sample / BASELINE_PER_SAMPLE, np.nonzero(~np.eye(n, dtype=bool))
    for answers, asks, guess in (("verdicts", bare, 13), ("confidence", confident, 10)):

        def reach(budget: float, asks: tuple[Ask, ...] = asks) -> Floats:
            fits = [run_study(Design("adaptive", budget * unit, seed=s), n, asks[s])[0] for s in range(seeds)]
            return np.array([spearman(truth, fit.score) for truth, fit in zip(truths, fits, strict=True)])

        mean, budget, saved = saving(goal, reach, guess)
        saved = saved if float(saved.split()[-1]) < 1 else "too few seeds to tell"
        # Where the baseline comes close to the fit to all pairs, the curve is flat and the saving unsteady.
        best = [spearman(truths[s], fit_answers(n, *every, asks[s](*every)).score) for s in range(len(sets))]
        # `saving` may extrapolate, so ours is run again at the budget that it found.
        ours = f"{float(budget) * unit:.1f}", f"{reach(float(budget)).mean():.3f}"
        row(name, reference, answers, per_sample, mean, *ours, f"{np.mean(best):.3f}", saved)


def teachers(study: Path, passages: Path) -> None:
    """The bootstrap draws passages, and keeps each one's fitted score."""
    table = pd.read_csv(study)
    ids, pairs = np.unique([table["ID1"], table["ID2"]], return_inverse=True)
    truth = pd.read_csv(passages, index_col="ID")["BT_easiness"].loc[ids].to_numpy()
    resamples = np.random.default_rng(0).integers(len(ids), size=(2_000, len(ids)))
    header("SmolLM3's answers", "Reliability", "Spearman with the teachers", "95% interval")
    for name, log_odds in (("log-odds", table["log_odds"].to_numpy()), ("verdicts", None)):
        fit = ep.fit(len(ids), *pairs, table["better_id"] == table["ID1"], log_odds=log_odds)
        low, high = np.quantile([spearman(truth[at], fit.score[at]) for at in resamples], [0.025, 0.975])
        row(name, f"{fit.reliability:.2f}", f"{spearman(truth, fit.score):.2f}", f"{low:.2f} to {high:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the CSV files")
    parser.add_argument("--seeds", type=int, default=18, help="replays for a row; Jev gets twice as many")
    options = parser.parse_args()
    folder, seeds = options.folder, options.seeds
    if seeds < 3:
        parser.error("--seeds must be at least 3, so that every ladder and role is replayed.")
    ours = ("Ours to equal it", "Our Spearman there", "With all pairs", "Saving")
    header("Judge", "Reference", "Answers", "Baseline's comparisons per sample", "Its Spearman", *ours)
    for reference, known in (("the known order", True), ("all probabilities", False)):
        savings("Jev", reference, [*_ladders(folder / "jev_ladder.csv", known=known)], 6, "stated", 2 * seeds)
    for reference, sizes in (("all verdicts", False), ("all grades", True)):
        sets = [*_grades(folder / "eqbench3_claude.csv", sizes=sizes)]
        savings("Claude", reference, sets, 12, "graded", seeds)
    savings("Llama", "all verdicts", [*_roles(folder / "llama8b_sampled.csv")], 20, "sampled", seeds)
    teachers(folder / "smollm3_clear.csv", folder / "clear_passages.csv")


if __name__ == "__main__":
    main()
