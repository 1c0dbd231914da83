"""The baseline that savings are measured against, and the search for the budget at which we equal it."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit
from scipy.stats import spearmanr

from pairwise_pipeline.ranking.graph import appearances, totals
from pairwise_pipeline.ranking.model import Z_95, Fit, Floats
from pairwise_pipeline.ranking.ranks import ranks
from simulation.judges import Ask

BASELINE_PER_SAMPLE = 20
EPSILON = 0.3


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


def spearman(truth: Floats, score: Floats) -> float:
    return float(spearmanr(truth, score).statistic)


def saving(goal: Floats, reach: Callable[[float], Floats], guess: float) -> list[str]:
    """The baseline's mean, the comparisons per sample at which `reach` equals it, and the saving.

    `goal` and `reach` give each data set's accuracy, which is 1 at best.
    """
    guess *= (1 - reach(guess).mean()) / (1 - goal.mean())
    budgets = max(guess, 2.5) * np.array([0.85, 1, 1.15])
    reached = np.array([reach(budget) for budget in budgets])

    def needed(sets: slice | np.ndarray) -> float:
        line = np.polyfit(np.log(budgets), np.log(1 - reached[:, sets].mean(axis=1)), 1)
        return float(np.exp((np.log(1 - goal[sets].mean()) - line[1]) / line[0]))

    resamples = np.random.default_rng(0).integers(len(goal), size=(500, len(goal)))
    error, ours = np.std([BASELINE_PER_SAMPLE / needed(sets) for sets in resamples]), needed(slice(None))
    return [f"{goal.mean():.3f}", f"{ours:.1f}", f"{BASELINE_PER_SAMPLE / ours:.2f} ± {error:.2f}"]


def covered(truth: Floats, fit: Fit) -> tuple[float, float]:
    """The shares of 95% intervals that hold the true score, and the true rank."""
    _, best, worst = ranks(fit)
    rank = np.argsort(np.argsort(-truth)) + 1
    return np.mean(np.abs(fit.score - truth) < Z_95 * fit.se), np.mean((best <= rank) & (rank <= worst))


def header(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
