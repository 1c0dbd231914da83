"""Studies replayed on real models' recorded answers. `python -m benchmarks.savings` runs them."""

import json
import subprocess
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.model import Floats
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.pairing.rounds import next_round
from simulation.judges import Ask, fit_answers, read_columns, read_log_odds, replayed, replaying, run_study
from simulation.yardstick import BASELINE_PER_SAMPLE, baseline, covered, header, row, saving, spearman

FOLDS = 10
COLUMNS = (
    "Baseline's Spearman",
    "Comparisons per sample to equal it",
    "Saving",
    "Scores covered",
    "Ranks covered",
)


def _reach(truth: Floats, asks: list[Ask], per_sample: float) -> Floats:
    designs = [Design("adaptive", per_sample, seed=seed) for seed in range(len(asks))]
    fits = [run_study(design, len(truth), ask)[0] for design, ask in zip(designs, asks, strict=True)]
    return np.array([spearman(truth, fit.score) for fit in fits])


def _measure(truth: Floats, bare: Callable[[int], Ask], ours: Callable[[int], Ask], seeds: int) -> list[str]:
    """The saving against `truth`, and how often a default study's intervals hold the fit to all pairs."""
    n, asks = len(truth), [ours(seed) for seed in range(seeds)]
    calls, pairs = n * BASELINE_PER_SAMPLE // 2, np.nonzero(~np.eye(n, dtype=bool))
    goal = np.array([spearman(truth, baseline(n, bare(seed), calls, seed)) for seed in range(seeds)])
    shares = [
        covered(fit_answers(n, *pairs, ask(*pairs)).score, run_study(Design(seed=seed), n, ask)[0])
        for seed, ask in enumerate(asks)
    ]
    guess = 10 if asks[0](*pairs).ndim == 1 else 4
    return [
        *saving(goal, partial(_reach, truth, asks), guess),
        *(f"{x:.3f}" for x in np.mean(shares, axis=0)),
    ]


def verdicts(path: Path, seeds: int) -> None:
    truth, ask = replayed(path)
    header("Answers", *COLUMNS)
    row("verdicts", *_measure(truth, lambda _: ask, lambda _: ask, seeds))


def log_odds(path: Path, seeds: int, peers_python: str | None) -> None:
    """The truth is each sample's expected share of wins, over all pairs in both orders."""
    matrix = read_log_odds(path)
    truth = np.nanmean(expit(matrix), axis=1) + np.nanmean(expit(-matrix), axis=0)
    header("Answers", "Temperature", *COLUMNS)
    for sampled in (True, False):
        bare = partial(replaying, matrix, sampled=sampled, confidence=False)
        for name, ours in (("verdicts", bare), ("log-odds", partial(bare, confidence=True))):
            row(name, int(sampled), *_measure(truth, bare, ours, seeds))
    if peers_python:
        asks = [replaying(matrix, 0, sampled=False, confidence=True)] * seeds
        header("pairsort's calls per sample", "Its Spearman", "Ours with half of the calls")
        for per_sample in (8, 12, 16):
            job = json.dumps([expit(matrix).tolist(), len(truth) * per_sample // 4, seeds // 5])
            command = [peers_python, "-m", "benchmarks.baselines", "pairsort"]
            done = subprocess.run(command, input=job, stdout=subprocess.PIPE, text=True, check=True)
            calls, places = zip(*json.loads(done.stdout), strict=True)
            used, theirs = (
                2 * np.mean(calls) / len(truth),
                np.mean([-spearman(truth, each) for each in places]),
            )
            row(f"{used:.1f}", f"{theirs:.3f}", f"{_reach(truth, asks, used / 2).mean():.3f}")


def graded(path: Path, repeats: int) -> None:
    """Cross-validation within each criterion. A grade is positive where the first won."""
    *names, grade, criterion = read_columns(path, "first", "second", "grade", "criterion")
    ids, (first, second) = np.unique(names, return_inverse=True)
    grade = grade.astype(float)
    outcome = (np.sign(grade) + 1) / 2
    header("Fitted to", "Held-out winners predicted", "Log loss")
    for name, size in (("verdicts", np.full(len(grade), np.nan)), ("grades", np.abs(grade))):
        lead = np.zeros((repeats, len(grade)))
        for repeat in range(repeats):
            fold = np.random.default_rng(repeat).permutation(len(grade)) % FOLDS
            for own in criterion == np.unique(criterion)[:, None]:
                for held in fold == np.arange(FOLDS)[:, None]:
                    seen, held = own & ~held, own & held
                    fit = ep.fit(len(ids), first[seen], second[seen], outcome[seen], margin=size[seen])
                    variance = fit.variance[first[held]] + fit.variance[second[held]]
                    lead[repeat, held] = fit.margin(first[held], second[held]) / np.sqrt(
                        1 + np.pi / 8 * variance
                    )
        lead = (lead * np.sign(grade))[:, grade != 0]
        row(name, f"{np.mean(lead > 0):.1%}", f"{-np.log(expit(lead)).mean():.3f}")


def sampled(path: Path, seeds: int) -> None:
    """Coverage of the fit to all verdicts, where only some pairs were recorded, each judged ten times.

    A recorded pair stands in for one that was not. Close rivals were recorded more often, so a stand-in that
    is not as far away as the pair that was asked makes even the random first round a matched one.
    """
    header("Answers", "The stand-in is nearest by", *(f"Covered, at {n} comparisons" for n in (4, 6, 10)))
    roles = [role for _, role in pd.read_csv(path).groupby("role")]
    for answers, by in product(("verdicts", "shares"), ("the fit to all", "the scores so far")):
        shares = [
            np.mean([_with_stand_ins(role, per_sample, seeds, answers, by) for role in roles])
            for per_sample in (4, 6, 10)
        ]
        row(answers, by, *(f"{share:.2f}" for share in shares))


def _with_stand_ins(table: pd.DataFrame, per_sample: int, seeds: int, answers: str, by: str) -> float:
    ids, (first, second) = np.unique([table["first"], table["second"]], return_inverse=True)
    n, counts = len(ids), np.append(table["first_wins"], table["second_wins"])
    every = np.tile([first, second, np.ones(len(table), int)], 2)
    every[2, len(table) :] = 0
    truth, share = ep.fit(n, *every.repeat(counts, axis=1)).score, np.full((n, n), np.nan)
    share[first, second] = table["first_wins"] / (table["first_wins"] + table["second_wins"])

    def study(seed: int) -> float:
        rng, used = np.random.default_rng(seed), np.isnan(share)

        def pair(design, asked, fit, *rest, **turn):
            new = next_round(design, asked, fit, *rest, **turn)
            place = truth if by == "the fit to all" else fit.score if fit else rng.random(n)
            for at, (one, other) in enumerate(new.T):
                free = np.flatnonzero(np.isfinite(share[one]) if used[one].all() else ~used[one])
                new[1, at] = free[np.abs(place[free] - place[other]).argmin()]
                used[one, new[1, at]] = True
            return new

        def ask(one, other):
            chance = share[one, other]
            won = 1.0 * (rng.random(len(one)) < chance)
            stated = np.where(won == (chance > 0.5), logit(chance), np.nan)
            return won if answers == "verdicts" else np.array([won, stated, np.nan * won])

        return covered(truth, run_study(Design("adaptive", per_sample, seed=seed), n, ask, pair)[0])[0]

    return float(np.mean([study(seed) for seed in range(seeds)]))
