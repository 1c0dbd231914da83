from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, logit

from pairwise_pipeline.analyses.systems.leaderboard import leaderboard
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.pairing.plan import Design, request_counts
from pairwise_pipeline.ranking.pairing.rounds import next_round, remainder
from simulation.judges import run_rounds, unanswered
from simulation.projects import asker, run_groups

SIZES = [1, 2, 3, 4, 4, 4, 7, 20, 20, 110]
DESIGNS = [
    Design(),
    Design(comparisons_per_sample=3),
    Design("balanced", 4),
    Design("all"),
    Design("all", reversed_share=0.5),
    Design("random", n_pairs=400),
    Design("random", share=0.7),
]


def judge(n, seed=0, spread=2):
    rng = np.random.default_rng(seed)
    truth = spread * rng.normal(size=n)
    return truth, asker(rng, truth)


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_keeps_within_groups_and_to_its_count(design):
    groups = np.random.default_rng(0).permutation(np.r_[np.repeat(range(len(SIZES)), SIZES), -1, -1])
    fit, first, second, _, _ = run_groups(design, groups, judge(len(groups))[1])
    assert (groups[first] == groups[second]).all() and (groups[first] >= 0).all() and (first != second).all()
    assert max(Counter(zip(first, second, strict=True)).values()) == 1
    assert np.bincount(groups[first]).tolist() == [sum(counts) for counts in request_counts(design, SIZES)]
    assert fit.component.max() == len(SIZES) - 1


def test_the_counts_are_the_designs():
    assert request_counts(Design(), [4, 300, 1]) == [(6, 6), (1710, 90), (0, 0)]
    distinct, repeats = np.sum(request_counts(Design("all"), [4] * 950), axis=0)
    assert (distinct, repeats) == (5700, 300)
    assert sum(pairs for pairs, _ in request_counts(Design("random", n_pairs=1000), [2, 3, 50, 50])) == 1000


def test_small_groups_that_ask_every_pair_take_one_round():
    assert not run_groups(Design(), np.arange(40) // 4, judge(40)[1])[-1].any()


def test_no_system_keeps_to_one_position():
    _, first, _, _, _ = run_groups(Design("all", reversed_share=0), np.arange(1000) // 2, judge(1000)[1])
    assert np.mean(first % 2) == pytest.approx(0.5, abs=0.07)


def test_adaptive_pairs_rank_small_groups_better_than_balanced_ones():
    groups = np.arange(3000) // 30

    def error(kind):
        truth, ask = judge(3000, spread=4)
        score = run_groups(Design(kind, 8), groups, ask)[0].score
        found, true = (each.reshape(-1, 30).argsort().argsort() for each in (score, truth))
        return np.mean((found - true) ** 2)

    assert error("adaptive") < 0.8 * error("balanced")


def after_edit(design, before, after, rounds=None):
    """What a finished study buys once its samples' groups are `after`. A removed sample's is -1."""
    ask = judge(len(after))[1]
    _, first, second, outcome, asked_in = run_rounds(design, len(before), ask, groups=before)
    kept = (after[first] >= 0) & (after[second] >= 0)
    pairs, outcome, asked_in = np.array([first, second])[:, kept], outcome[kept], asked_in[kept]

    def asked():
        return replace(unanswered(len(after), *pairs), group=after)

    rest = remainder(design, asked(), asked_in, fill=False)
    left = rest.requests
    for rounds_left in range(rounds or rest.rounds, 0, -1):
        fit, number = ep.fit(len(after), *pairs, outcome), asked_in.max() + 1
        new = next_round(design, asked(), fit, asked_in, left=left, rounds_left=rounds_left, number=number)
        pairs, outcome, left = np.hstack([pairs, new]), np.r_[outcome, ask(*new)], left - new.shape[1]
        asked_in = np.r_[asked_in, np.full(new.shape[1], number)]
    assert left == 0 and np.unique(pairs, axis=1).shape == pairs.shape
    return pairs[:, kept.sum() :], rest.rounds


def test_a_fifth_system_meets_the_other_four_and_nothing_is_asked_again():
    groups = np.arange(40) // 4
    new, rounds = after_edit(Design(), groups, np.r_[groups, 0:10])
    expected = {pair for old in range(40) for pair in ((old, 40 + old // 4), (40 + old // 4, old))}
    assert rounds == 1 and sorted(zip(*new, strict=True)) == sorted(expected)


@pytest.mark.parametrize("size", [40, 150])
def test_a_late_sample_gets_its_comparisons_within_its_own_group(size):
    groups = np.arange(2 * size) // size
    new, _ = after_edit(Design(), groups, np.r_[groups, 1], rounds=1)
    assert new.shape[1] == 12 and (new >= size).all()
    assert np.count_nonzero(new == 2 * size) >= 10


@pytest.mark.parametrize("others", [0, 1, 5])
@pytest.mark.parametrize("removed", [0, 1, 3])
def test_a_late_sample_gets_the_same_two_rounds_whatever_other_groups_have_lost(others, removed):
    before = np.arange(40 * (1 + others)) // 40
    after = np.r_[before, 0]
    after[40:-1][:removed] = -1
    new, rounds = after_edit(Design(), before, after)
    assert (new.shape[1], rounds) == (12, 2) and (after[new] == 0).all()


@pytest.mark.parametrize("design", [each for each in DESIGNS if not each.n_pairs])
def test_a_late_group_gets_its_design_and_the_others_nothing(design):
    before = np.arange(60) // 30
    new, _ = after_edit(design, before, np.r_[before, [2] * 30])
    assert new.shape[1] == sum(request_counts(design, [30] * 3)[2]) and (new >= 60).all()


def test_two_systems_errors_are_those_of_their_win_rates_by_prompt():
    rng = np.random.default_rng(1)
    groups, systems = np.divmod(np.arange(400), 2)
    truth = 4 * rng.normal(size=400) + 2 * (systems == 0)
    fit, first, second, outcome, _ = run_groups(Design(), groups, asker(rng, truth, position=0))
    board = leaderboard(systems, groups, fit, first, second, outcome)
    wins = np.bincount(groups[first], outcome == (systems[first] == 0)) / 2
    rate, error = wins.mean(), wins.std(ddof=1) / 200**0.5
    assert board.by_group and board.score[0] - board.score[1] == pytest.approx(logit(rate), rel=0.02)
    assert 2 * board.se[0] == pytest.approx(error / (rate * (1 - rate)), rel=0.03)


def test_an_empty_answer_counts_as_a_loss():
    groups, systems = np.divmod(np.arange(200), 2)
    empty = (systems == 0) & (groups < 60)
    study = run_groups(Design(), np.where(empty, -1, groups), lambda a, b: (systems[a] == 0) * 1.0)[:4]
    board = leaderboard(systems, groups, *study, empty=empty)
    assert expit(board.score[0] - board.score[1]) == pytest.approx(0.4, abs=0.005)


def test_adaptive_pairs_do_not_hide_the_gap_between_conditions():
    rng = np.random.default_rng(2)
    systems = np.arange(600) % 2
    truth = 3 * rng.normal(size=600) + 3 * systems
    *study, later = run_groups(Design(), np.zeros(600, int), asker(rng, truth, position=0))
    board = leaderboard(systems, None, *study, matched=later)
    gap = logit(expit(truth[1::2, None] - truth[::2]).mean())
    assert not board.by_group and board.score[1] - board.score[0] == pytest.approx(gap, rel=0.1)


def test_systems_that_never_meet_get_no_score():
    groups = np.arange(24) // 4
    assert np.isnan(leaderboard(groups, groups, *run_groups(Design(), groups, judge(24)[1])[:4]).score).all()


def test_matched_pairs_that_link_nothing_give_a_leaderboard_of_those_pairs_only():
    first = np.arange(0, 60, 2)
    verdicts, systems = (first, first + 1, 1.0 * (first % 4 == 0)), np.arange(60) % 2
    fit = ep.fit(60, *verdicts)
    assert leaderboard(systems, None, fit, *verdicts, matched=first >= 0).partial
    assert not leaderboard(systems, np.arange(60) // 2, fit, *verdicts, matched=first >= 0).partial
