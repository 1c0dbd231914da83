from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline import fit_scores
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.pairing.rounds import next_round
from pairwise_pipeline.ranking.ranks import p_top, ranks
from simulation.judges import Judge, run_study, unanswered

N = 300


def random_study(judge, per_sample=12, n=N):
    truth, ask = judge.draw(n, 0)
    return truth, *run_study(Design("balanced", per_sample), n, ask)


def error(truth, score):
    return 1 - spearmanr(truth, score)[0]


def test_exact_log_odds_do_as_well_as_a_regression_that_knows_their_unit():
    truth, fit, first, second, answers = random_study(Judge(5, 2.45, answers="log-odds"), 6)
    columns = np.column_stack([np.eye(N)[first] - np.eye(N)[second], np.ones(len(first))])
    ridge = np.linalg.solve(columns.T @ columns + np.eye(N + 1) * 3.29 / 25, columns.T @ answers[1])
    assert error(truth, fit.score) < 1.1 * error(truth, ridge[:-1])


@pytest.mark.parametrize(
    "kind",
    ["two decimals", "overconfident", "graded", "loser missing", "mixed", "sampled", "surer of the first"],
)
def test_confidence_improves_the_ranking_and_a_point_keeps_its_meaning(kind):
    truth, fit, first, second, answers = random_study(Judge(3, 1, answers=kind), 20)
    bare = ep.fit(N, first, second, answers[0])
    assert fit.converged and fit.answer_information is not None and bare.answer_information is None
    assert error(truth, fit.score) < 0.8 * error(truth, bare.score)
    assert fit.score @ truth / (fit.score @ fit.score) == pytest.approx(1, abs=0.12)
    assert np.mean(np.abs(fit.score - truth) < 1.96 * fit.se) > 0.9


def test_the_unit_of_the_stated_confidence_does_not_matter():
    _, fit, first, second, answers = random_study(Judge(3, 1, answers="log-odds"))
    bolder = ep.fit(N, first, second, answers[0], log_odds=8 * answers[1])
    assert bolder.score == pytest.approx(fit.score, abs=0.01)


@pytest.mark.parametrize("stated", ["noise", "against the verdict", "certain"])
def test_worthless_confidence_leaves_the_scores_of_the_verdicts(stated):
    _, bare, first, second, outcome = random_study(Judge(3, 1))
    noise, sign = np.random.default_rng(0).normal(0, 3, len(first)), 2 * outcome - 1
    log_odds = {"noise": sign * abs(noise), "against the verdict": noise, "certain": sign * np.inf}[stated]
    fit = ep.fit(N, first, second, outcome, log_odds=log_odds)
    assert np.corrcoef(fit.score, bare.score)[0, 1] > 0.998
    assert fit.score.std() == pytest.approx(bare.score.std(), rel=0.1)
    assert fit.variance.mean() == pytest.approx(bare.variance.mean(), rel=0.15)


def test_a_confident_coin_is_not_reliable():
    assert random_study(Judge(0, 0.5, answers="log-odds"))[1].reliability < 0.2


def test_odd_little_tables_with_any_confidence_get_finite_scores():
    rng, stated = np.random.default_rng(0), [0, 1e-30, 0.5, 3, 1e300, np.inf, np.nan]
    for _ in range(40):
        n, count = rng.integers(2, 9), rng.choice([1, 3, 8, 30, 300])
        first = rng.integers(n, size=count)
        second = (first + rng.integers(1, n, count)) % n
        outcome = [rng.choice([0, 0.5, 1], count), first > second, np.ones(count)][rng.integers(3)]
        log_odds = rng.choice(stated, count) * rng.choice([-1, 1, 1], count)
        known = (np.where(rng.random(n) < 0.5, rng.normal(0, 5, n), np.nan), rng.choice([0, 0.5], n))
        options = [{}, {"chosen": True}, {"known": known}, {"ordered": False}][rng.integers(4)]
        fit = ep.fit(
            n, first, second, outcome, log_odds=log_odds, margin=rng.choice(stated, count), **options
        )
        assert np.abs(fit.score).max() < 100 and np.isfinite(fit.se).all() and 0 <= fit.reliability < 1


def test_a_table_is_scored_with_its_log_odds_and_margins():
    truth, _, first, second, answers = random_study(Judge(3, 1, answers="mixed"), n=100)
    table = pd.DataFrame({"ID1": first, "ID2": second, "first_wins": answers[0], "log_odds": answers[1]})
    table["margin"] = pd.Series(answers[2]).map({1: "SLIGHT", 2: "CLEAR", 3: "LARGE"})
    table.loc[0, "first_wins"] = table.loc[0, "log_odds"] = np.nan
    scores, bare = fit_scores(table), fit_scores(table.iloc[:, :3])
    assert error(truth[scores.ID], scores.score) < 0.8 * error(truth[bare.ID], bare.score)


def test_pairs_need_not_be_even_matches_where_answers_have_log_odds():
    _, fit, first, second, _ = random_study(Judge(5, 0, answers="log-odds"))
    gaps = []
    for each in (fit, replace(fit, answer_information=None)):
        new = next_round(Design(), unanswered(N, first, second), each, left=N, rounds_left=1, number=2)
        gaps.append(np.abs(fit.margin(*new)).mean())
    assert gaps[0] > 3 * gaps[1]


def test_rounds_aimed_at_the_top_find_more_of_it_and_p_top_is_true():
    missed, chances, inside = {None: 0, 20: 0}, [], []
    for seed in range(6):
        truth, ask = Judge(4, 1).draw(N, seed)
        best = truth >= np.sort(truth)[-20]
        for top in missed:
            fit = run_study(Design(comparisons_per_sample=6, seed=seed, top=top), N, ask)[0]
            missed[top] += np.sum(best & (ranks(fit)[0] > 20))
        chances.append(p_top(fit, 20))
        inside.append(best)
    assert missed[20] < 0.75 * missed[None]
    assert np.sum(chances, axis=1) == pytest.approx(20, abs=0.01)
    chances, inside = np.array(chances), np.array(inside)
    assert inside[chances > 0.5].mean() == pytest.approx(chances[chances > 0.5].mean(), abs=0.08)


def test_p_top_is_missing_off_the_main_scale_and_certain_when_all_fit_in():
    fit = ep.fit(6, [0, 1, 3], [1, 2, 4], [1, 1, 1])
    assert p_top(fit, 5) == pytest.approx([1, 1, 1, np.nan, np.nan, np.nan], nan_ok=True)


def test_pairing_without_the_late_answers_costs_little():
    judge = Judge(5, 2.45, answers="graded")
    truth, ask = judge.draw(N, 0)
    late, first, second, _ = run_study(Design(), N, ask, late=0.3)
    assert len(set(zip(first, second, strict=True))) == 6 * N
    assert error(truth, late.score) < 1.4 * error(truth, run_study(Design(), N, ask)[0].score)


def test_an_offset_is_a_position_effect():
    _, fit, *verdicts = random_study(Judge(2, 1.5))
    shifted = ep.fit(N, *verdicts, ordered=False, offset=np.full(len(verdicts[0]), fit.position))
    assert shifted.score == pytest.approx(fit.score, abs=0.05)
