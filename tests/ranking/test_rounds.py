import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.pairing.draws import reversals
from pairwise_pipeline.ranking.pairing.plan import Design, request_counts
from pairwise_pipeline.ranking.pairing.rounds import next_round, remainder
from simulation.judges import Judge, run_study, unanswered

NONE = np.zeros(0, int)


def total_requests(design, n):
    return sum(request_counts(design, [n])[0])


def opening(design, n, first=NONE, second=NONE):
    left = total_requests(design, n) - len(first)
    return next_round(design, unanswered(n, first, second), None, left=left, rounds_left=1, number=1)


def pairs_of(first, second):
    return list(zip(first.tolist(), second.tolist(), strict=True))


def connects(n, pairs):
    reached, size = {0}, 0
    while len(reached) > size:
        size = len(reached)
        reached |= {sample for pair in pairs if reached.intersection(pair) for sample in pair}
    return size == n


@pytest.mark.parametrize("kind", ["adaptive", "balanced", "random", "all"])
@pytest.mark.parametrize("n", [2, 3, 4, 7, 13, 14, 60])
@pytest.mark.parametrize("share", [0, 0.05, 0.5])
def test_a_study_makes_its_planned_requests_once_each_and_is_connected(kind, n, share):
    design = Design(kind, reversed_share=share)
    _, first, second, _ = run_study(design, n, Judge(2, 0.5).draw(n, 1)[1])
    pairs = pairs_of(first, second)
    assert len(set(pairs)) == len(pairs) == total_requests(design, n)
    assert all(a != b for a, b in pairs)
    assert connects(n, pairs)


@pytest.mark.parametrize(
    ("design", "n", "expected"),
    [
        (Design(), 100, 600),
        (Design(), 4, 12),
        (Design(), 1, 0),
        (Design("all", reversed_share=0), 10, 45),
        (Design("all", reversed_share=0.5), 10, 90),
        (Design("random", n_pairs=95), 100, 100),
        (Design("random", n_pairs=999, reversed_share=0), 10, 45),
        (Design("random", share=0.2, reversed_share=0), 10, 9),
    ],
)
def test_total_requests(design, n, expected):
    assert total_requests(design, n) == expected


@pytest.mark.parametrize(
    "bad",
    [
        {"kind": "swiss"},
        {"reversed_share": 0.6},
        {"comparisons_per_sample": float("nan")},
        {"n_pairs": 5},
        {"kind": "random", "n_pairs": 5, "share": 0.1},
        {"seed": -1},
    ],
)
def test_impossible_designs_are_refused(bad):
    with pytest.raises(InputError):
        Design(**bad)


def test_planning_needs_no_numpy():
    code = "import sys, pairwise_pipeline.ranking.pairing.plan; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("n", [15, 20, 41, 500])
@pytest.mark.parametrize("seed", range(3))
def test_balanced_shows_every_sample_equally_often_in_each_position(n, seed):
    first, second = opening(Design("balanced", seed=seed), n)
    assert Counter(first.tolist()) == Counter(second.tolist()) == dict.fromkeys(range(n), 6)


def test_the_first_adaptive_round_connects_and_carries_all_reversed_pairs():
    new = next_round(Design(), unanswered(200, NONE, NONE), None, left=1200, rounds_left=4, number=1)
    pairs = pairs_of(*new)
    assert connects(200, pairs)
    assert len(set(pairs)) == len(pairs) == len(set(map(frozenset, pairs))) + 60


def test_few_random_pairs_leave_nobody_out():
    new = opening(Design("random", n_pairs=30, reversed_share=0), 60)
    assert set(new.ravel()) == set(range(60))


def test_a_pilot_counts_towards_the_study():
    first, second = np.array([0, 1, 2, 3]), np.array([1, 0, 3, 2])
    new = opening(Design("random", n_pairs=95), 30, first, second)
    pairs = pairs_of(first, second) + pairs_of(*new)
    assert (len(set(pairs)), len(set(map(frozenset, pairs)))) == (100, 95)


def test_the_seed_and_the_answers_fix_the_pairs():
    def pairs(seed):
        return pairs_of(*run_study(Design(seed=seed), 50, Judge(3, 1).draw(50, 0)[1])[1:3])

    assert pairs(1) == pairs(1) != pairs(2)


@pytest.mark.parametrize("kind", ["adaptive", "balanced"])
@pytest.mark.parametrize("added", [1, 10, 40])
def test_new_samples_get_their_own_comparisons_and_join_the_scale(kind, added):
    design, n = Design(kind), 100 + added
    _, first, second, outcome = run_study(design, 100, Judge(2, 0.5).draw(100, 0)[1])
    left = round(added * 12 * n / (n + added))
    fit = ep.fit(n, first, second, outcome)
    new = next_round(design, unanswered(n, first, second), fit, left=left, rounds_left=1, number=5)
    counts = np.bincount(new.ravel(), minlength=n)[100:]
    assert new.shape[1] == left
    assert counts.min() >= 10
    assert np.mean((new[0] >= 100) != (new[1] >= 100)) > 0.6
    assert connects(n, pairs_of(first, second) + pairs_of(*new))


def test_a_newcomer_to_a_study_that_shrank_does_not_refill_the_design():
    chain = np.arange(10)
    asked = unanswered(11, chain, np.roll(chain, 1))
    assert remainder(Design(), asked, np.ones(10, int), fill=False).requests == 11


def test_all_adds_only_what_is_missing():
    design = Design("all", reversed_share=0)
    old = opening(design, 5)
    asked = unanswered(7, *old)
    new = next_round(design, asked, None, left=remainder(design, asked).requests, rounds_left=1, number=2)
    pairs = pairs_of(*old) + pairs_of(*new)
    assert len(pairs) == len(set(map(frozenset, pairs))) == 21


def test_components_that_gaps_cut_apart_are_bridged():
    truth, ask = Judge(2, 0).draw(40, 0)
    taken = opening(Design("balanced", 8), 40)
    inside = (taken[0] < 25) == (taken[1] < 25)
    first, second = taken[0][inside], taken[1][inside]
    fit = ep.fit(len(truth), first, second, ask(first, second))
    new = next_round(Design(), unanswered(40, *taken), fit, left=4, rounds_left=1, number=2)
    assert ((new[0] < 25) != (new[1] < 25)).sum() >= 2


def test_a_sample_that_always_fails_does_not_drain_the_round():
    taken = opening(Design("balanced", 4), 50)
    answered = (taken[0] != 7) & (taken[1] != 7)
    first, second = taken[0][answered], taken[1][answered]
    fit = ep.fit(50, first, second, Judge(2, 0).draw(50, 0)[1](first, second))
    new = next_round(Design(), unanswered(50, *taken), fit, left=200, rounds_left=1, number=2)
    assert 1 <= (new[0] == 7).sum() + (new[1] == 7).sum() <= 2


@pytest.mark.parametrize("number", [1, 3])
@pytest.mark.parametrize("answers", [None, "none", "all"])
@pytest.mark.parametrize(("left", "expected"), [(0, 0), (1, 1), (5, 5), (99, 17)])
def test_a_round_is_as_large_as_asked_until_pairs_run_out(number, answers, left, expected):
    first, second = np.array([0, 1, 3]), np.array([1, 0, 2])
    fit = {"none": ep.fit(5, NONE, NONE, NONE), "all": ep.fit(5, first, second, np.ones(3))}.get(answers)
    new = next_round(Design(), unanswered(5, first, second), fit, left=left, rounds_left=1, number=number)
    assert len(set(pairs_of(*new)) - set(pairs_of(first, second))) == new.shape[1] == expected


def test_adaptive_rounds_beat_a_balanced_design_of_half_as_many_more_requests():
    truth, ask = Judge(5, 2.45).draw(2500, 0)
    adaptive = run_study(Design("adaptive", 10), 2500, ask)[0]
    balanced = run_study(Design("balanced", 15), 2500, ask)[0]
    assert spearmanr(truth, adaptive.score)[0] > spearmanr(truth, balanced.score)[0]


def test_a_file_of_pairs_gains_only_missing_reversals():
    first, second = np.array([5, 0, 1, 2]), np.array([3, 1, 0, 4])
    assert sorted(pairs_of(*reversals(first, second, 0.5, seed=1))) == [(3, 5), (4, 2)]
    assert not reversals(first, second, 0, seed=1).size


def test_old_samples_meet_only_new_ones_and_equally_often_in_each_position():
    truth, ask = Judge(3, 1).draw(200, 0)
    known = np.where(np.arange(200) < 80, np.nan, [truth, np.full(200, 0.5)])
    _, first, second, _ = run_study(Design(), 200, ask, known=tuple(known))
    assert len(set(pairs_of(first, second))) == len(first) == 6 * 80 + 2 * 80
    assert (np.minimum(first, second) < 80).all()
    assert (first >= 80).sum() == (second >= 80).sum() == 80
