"""Rounds that are sized for a target."""

import numpy as np
import pytest

from pairwise_pipeline.ranking.pairing.plan import Design
from simulation.judges import Judge, run_rounds


def study(answers, n=400, spread=5, groups=None, **design):
    truth, ask = Judge(spread, 2.45, answers=answers).draw(n, 7)
    fit, *_, rounds = run_rounds(Design(**design), n, ask, groups=groups)
    return 2 * len(rounds) / n, rounds.max(), np.corrcoef(truth, fit.score)[0, 1] ** 2


@pytest.mark.parametrize(
    ("answers", "comparisons", "rounds"),
    [("log-odds", 6, 1), ("two decimals", 7.5, 2), ("graded", 9, 2), ("verdicts", 12, 4)],
)
def test_a_better_judge_is_asked_less(answers, comparisons, rounds):
    used, taken, true = study(answers, target=0.95)
    assert used <= comparisons and taken <= rounds and true > 0.935


def test_a_judge_with_nothing_to_find_never_passes_the_design():
    truth, ask = Judge(0, 0, answers="noise").draw(60, 1)
    fit, *_, rounds = run_rounds(Design(target=0.95), len(truth), ask)
    assert (len(rounds), fit.reliability < 0.5) == (360, True) and rounds.max() <= 4


def test_a_shortlist_is_aimed_at_before_the_study_stops():
    assert study("log-odds", target=0.5, top=20)[1] == 2
    assert study("log-odds", target=0.99, top=20)[1] > 2


def test_groups_stop_at_the_target_too():
    assert study("log-odds", target=0.95, groups=np.arange(400) % 4)[:2] == (6, 1)


def test_adaptive_rounds_do_as_well_as_one_balanced_round_when_every_pair_tells_as_much():
    assert study("log-odds")[2] > study("log-odds", kind="balanced")[2] - 0.002
