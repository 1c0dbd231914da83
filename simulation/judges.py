"""Simulated and replayed judges, and whole studies run against them with the product's own code."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.pairing.rounds import may_stop, next_round, remainder
from pairwise_pipeline.ranking.pairing.target import is_met

Ask = Callable[[Ints, Ints], Floats]
"""Gives the verdicts on some pairs, or three rows: the verdicts, log-odds and margins."""


def graded(lead, rng, noise=0.0, edges=(2.5, 6)):
    return np.nan, 1 + np.searchsorted(edges, np.abs(lead) + noise * rng.normal(size=len(lead)))


def two_decimals(lead, _):
    return logit(expit(lead).round(2)), np.nan


def mixed(lead, rng):
    kind = rng.integers(3, size=len(lead))
    return np.where(kind == 0, lead, np.nan), np.where(kind == 1, graded(lead, rng, 1.5)[1], np.nan)


def loser_missing(lead, rng):
    """Below 2% the loser is not listed, and the winner has everything half of the time."""
    return np.where(
        (np.abs(lead) > 3.9) & (rng.random(len(lead)) < 0.5), np.copysign(np.inf, lead), lead
    ), np.nan


ANSWERS = {
    "log-odds": lambda lead, _: (lead, np.nan),
    "two decimals": two_decimals,
    "overconfident": lambda lead, rng: two_decimals(3 * lead, rng),
    "graded": lambda lead, rng: graded(lead, rng, noise=1.5),
    "noise": lambda lead, rng: (np.copysign(rng.exponential(3, len(lead)), lead), np.nan),
    "bent": lambda lead, _: (8 * np.tanh(lead / 4), np.nan),
    "noisy size": lambda lead, rng: (lead * rng.lognormal(0, 0.5, len(lead)), np.nan),
    "mostly CLEAR": lambda lead, rng: graded(lead, rng, noise=1, edges=(0.7, 8)),
    "loser missing": loser_missing,
    "mixed": mixed,
    "surer of the first": lambda lead, _: (np.where(lead > 0, 2 * lead + 3, lead), np.nan),
    "own temperature": lambda lead, rng: two_decimals(lead * rng.uniform(0.5, 2, len(lead)), rng),
    "round percentages": lambda lead, _: (logit((20 * expit(lead / 2)).round().clip(1, 19) / 20), np.nan),
    "five grades": lambda lead, rng: graded(lead, rng, noise=0.7, edges=(1, 2, 4, 7)),
}
"""Ways of stating confidence: from the first sample's noisy lead to the log-odds and the margin."""


@dataclass(frozen=True)
class Judge:
    """A Bradley-Terry judge with a position effect, and ways of departing from that model."""

    spread: float
    position: float
    heavy_scores: bool = False
    heavy_noise: bool = False
    lapse: float = 0.0
    position_spread: float = 0.0
    answers: str = "verdicts"
    """Or a key of `ANSWERS`, or "sampled": log-odds with little noise, from which the verdict is drawn."""

    def draw(self, n: int, seed: int) -> tuple[Floats, Ask]:
        """True scores, centred, and the function that judges them."""
        rng = np.random.default_rng([seed, n, round(100 * self.spread)])
        truth = self.spread * (rng.standard_t(3, n) / 3**0.5 if self.heavy_scores else rng.normal(size=n))
        truth -= truth.mean()
        position = self.position + self.position_spread * rng.normal(size=n)

        def ask(first: Ints, second: Ints) -> Floats:
            size = len(first)
            # 1.44 gives Student's t with three degrees of freedom the logistic's quartiles.
            noise = 1.44 * rng.standard_t(3, size) if self.heavy_noise else rng.logistic(size=size)
            lead = truth[first] - truth[second] + position[first] - noise
            # A random answer is as confident as any other.
            lapses, heads = rng.random(size) < self.lapse, rng.random(size) < 0.5
            lead = np.where(lapses, np.abs(np.roll(lead, 1)) * (2 * heads - 1), lead)
            if self.answers == "verdicts":
                return (lead > 0).astype(float)
            if self.answers == "sampled":
                stated = lead + noise + 0.3 * rng.normal(size=size), np.nan
            else:
                stated = ANSWERS[self.answers](lead, rng)
            return np.array(np.broadcast_arrays(lead > 0, *stated), float)

        return truth, ask


def replayed(path: Path) -> tuple[Floats, Ask]:
    """The fit to all ordered pairs (first, second, first_wins; samples from 1), and their verdicts."""
    first, second, outcome = (read_columns(path, "first", "second", "first_wins").astype(int).T - [1, 1, 0]).T
    verdicts = np.full((first.max() + 1,) * 2, np.nan)
    verdicts[first, second] = outcome
    return ep.fit(len(verdicts), first, second, outcome).score, lambda a, b: verdicts[a, b]


def read_columns(path: Path, *names: str) -> np.ndarray:
    with path.open(newline="", encoding="utf-8") as file:
        return np.array([[row[name] for name in names] for row in csv.DictReader(file)]).T


def read_log_odds(path: Path) -> Floats:
    """A model's log-odds for all ordered pairs (ID1, ID2, log_odds), with NaN on the diagonal."""
    *names, log_odds = read_columns(path, "ID1", "ID2", "log_odds")
    ids, (first, second) = np.unique(names, return_inverse=True)
    matrix = np.full((len(ids), len(ids)), np.nan)
    matrix[first, second] = log_odds.astype(float)
    return matrix


def replaying(matrix: Floats, seed: int, *, sampled: bool, confidence: bool) -> Ask:
    """Verdicts are `sampled` from the log-odds as at temperature 1, or follow their sign as at 0."""
    wins = matrix > sampled * np.random.default_rng([seed, 1]).logistic(size=matrix.shape)
    # A study keeps no log-odds that favour the other sample.
    kept = np.where(wins == (matrix > 0), matrix, np.nan)
    answers = np.array([wins, kept, np.full_like(matrix, np.nan)])
    return lambda first, second: answers[:, first, second] if confidence else answers[0, first, second]


def fit_answers(n: int, first: Ints, second: Ints, answers: Floats, fit=ep.fit, **options) -> Fit:
    """Fit what an `Ask` gave."""
    if answers.ndim == 1:
        return fit(n, first, second, answers, **options)
    return fit(n, first, second, answers[0], log_odds=answers[1], margin=answers[2], **options)


def unanswered(n: int, first: Ints, second: Ints) -> Judgments:
    return Judgments.of(pd.RangeIndex(n), first, second)


def run_rounds(
    design: Design, n: int, ask: Ask, pair=next_round, fit=ep.fit, late: float = 0.0, groups=None, known=None
) -> tuple[Fit, Ints, Ints, Floats, Ints]:
    """Pair, ask and fit, round by round. Returns the last fit, all judgments, and the round of each.

    The share `late` of a round's answers comes only after the next round has been paired.
    """
    pairs, asked_in, answers, latest = np.zeros((2, 0), np.int64), np.zeros(0, np.int64), [], None
    asked = replace(unanswered(n, *pairs), group=groups, known=known)
    rest = remainder(design, asked)
    for done in range(rest.rounds):
        turn = {"left": rest.requests - len(asked), "rounds_left": rest.rounds - done, "number": done + 1}
        new = pair(design, asked, latest, asked_in, **turn)
        pairs, asked_in = np.hstack([pairs, new]), np.append(asked_in, np.full(new.shape[1], done + 1))
        asked = replace(unanswered(n, *pairs), group=groups, known=known)
        answers.append(ask(*new))
        last = len(asked) == rest.requests
        back = len(asked) - (0 if last else round(late * new.shape[1]))
        latest = fit_answers(
            n, *pairs[:, :back], np.hstack(answers)[..., :back], fit, groups=groups, known=known
        )
        if last or (
            is_met(design, latest, np.ones(asked.new, bool), done + 1) and may_stop(design, asked, asked_in)
        ):
            break
    return latest, *pairs, np.hstack(answers), asked_in


def run_study(*arguments, **options) -> tuple[Fit, Ints, Ints, Floats]:
    """`run_rounds`, for callers that do not need the rounds."""
    return run_rounds(*arguments, **options)[:4]
