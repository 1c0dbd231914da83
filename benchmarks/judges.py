"""Simulated and replayed judges, and whole studies run against them with the product's own code."""

import csv
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pairwise_pipeline.ranking import ep
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.plan import Design, total_requests
from pairwise_pipeline.ranking.rounds import next_round

Ask = Callable[[Ints, Ints], Floats]


@dataclass(frozen=True)
class Judge:
    """A Bradley-Terry judge with a position effect, and ways of departing from that model."""

    spread: float
    position: float
    heavy_scores: bool = False
    heavy_noise: bool = False
    lapse: float = 0.0
    position_spread: float = 0.0

    def draw(self, n: int, seed: int) -> tuple[Floats, Ask]:
        """True scores, centred, and the function that gives verdicts on them."""
        rng = np.random.default_rng([seed, n, round(100 * self.spread)])
        truth = self.spread * (rng.standard_t(3, n) / 3**0.5 if self.heavy_scores else rng.normal(size=n))
        truth -= truth.mean()
        position = self.position + self.position_spread * rng.normal(size=n)

        def ask(first: Ints, second: Ints) -> Floats:
            size = len(first)
            # 1.44 gives Student's t with three degrees of freedom the logistic's quartiles.
            noise = 1.44 * rng.standard_t(3, size) if self.heavy_noise else rng.logistic(size=size)
            wins = noise < truth[first] - truth[second] + position[first]
            return np.where(rng.random(size) < self.lapse, rng.random(size) < 0.5, wins).astype(float)

        return truth, ask


def replayed(path: Path) -> tuple[Floats, Ask]:
    """The fit to all ordered pairs (first, second, first_wins; samples from 1), and their verdicts."""
    with path.open(newline="") as file:
        rows = [
            [int(row[name]) for name in ("first", "second", "first_wins")] for row in csv.DictReader(file)
        ]
    first, second, outcome = np.array(rows).T - [[1], [1], [0]]
    verdicts = np.full((first.max() + 1,) * 2, np.nan)
    verdicts[first, second] = outcome
    return ep.fit(len(verdicts), first, second, outcome).score, lambda a, b: verdicts[a, b]


def run_study(
    design: Design, n: int, ask: Ask, pair=next_round, fit=ep.fit
) -> tuple[Fit, Ints, Ints, Floats]:
    """Pair, ask and fit, round by round. Returns the last fit and all judgments."""
    first, second, outcome, latest = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0), None
    rounds = design.rounds if design.kind == "adaptive" else 1
    for done in range(rounds):
        left = total_requests(design, n) - len(first)
        new = pair(design, n, first, second, latest, left=left, rounds_left=rounds - done, number=done + 1)
        first, second = np.append(first, new.first), np.append(second, new.second)
        outcome = np.append(outcome, ask(new.first, new.second))
        latest = fit(n, first, second, outcome)
    return latest, first, second, outcome
