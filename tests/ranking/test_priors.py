import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline import fit_scores
from pairwise_pipeline.ranking.correlation import correlation, pearson
from pairwise_pipeline.ranking.fit import ep, uncertainty
from pairwise_pipeline.ranking.pairing.draws import draw_sides
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.ranks import p_top
from simulation.judges import Judge, fit_answers, run_study
from simulation.projects import draw
from simulation.yardstick import covered, spearman


@pytest.mark.parametrize(
    "shape",
    [
        {"n": 30, "reach": 30, "in_order": True},
        {"n": 200, "reach": 200, "share": 0.08, "in_order": True},
        {"n": 100, "reach": 6},
    ],
    ids=["sorted", "sorted and sparse", "neighbours"],
)
def test_a_table_that_follows_quality_is_ranked_well_with_no_option(shape):
    rows = []
    for seed in range(4):
        truth, first, second, outcome = draw(seed, **shape)
        scores = fit_scores(pd.DataFrame({"ID1": first, "ID2": second, "first_wins": outcome}))
        true = truth[scores.ID]
        rows.append(
            [spearmanr(true, scores.score)[0], np.mean((scores.lower < true) & (true < scores.upper))]
        )
        assert "that quality follows" in " ".join(scores.attrs["notes"])
    assert (np.mean(rows, axis=0) > 0.9).all()


def test_weak_evidence_for_a_trend_counts_as_weak():
    losses, reliabilities = [], []
    for seed in range(40):
        truth, *judgments = draw(seed, 100, 6, by_quality=False)
        plain, ours = (spearman(truth, ep.fit(100, *judgments, chosen=c).score) for c in (False, True))
        losses.append(plain - ours)
        reliabilities.append(ep.fit(100, *draw(seed, 100, 5, spread=0)[1:], chosen=True).reliability)
    assert max(losses) < 0.05 and np.mean(np.array(reliabilities) >= 0.5) <= 0.05


def test_each_of_several_chains_has_a_direction_of_its_own():
    truths, firsts, seconds, outcomes = zip(*(draw(seed, 60, 6, spread=3) for seed in range(5)), strict=True)
    first, second = ((np.array(side) + 60 * np.arange(5)[:, None]).ravel() for side in (firsts, seconds))
    fit = ep.fit(300, first, second, np.ravel(outcomes), chosen=True)
    assert min(map(spearman, truths, fit.score.reshape(5, 60), strict=True)) > 0.9
    assert np.mean(np.abs(fit.score - np.ravel(truths)) < 1.96 * fit.se) > 0.88


@pytest.mark.parametrize("design", [Design(), Design(top=100), Design("adaptive", 30, 10, top=10)], ids=repr)
def test_a_study_s_own_pairs_are_not_counted_as_evidence(design):
    fit, *judgments = run_study(design, 200, Judge(6, 4).draw(200, 0)[1])
    assert ep.fit(200, *judgments, chosen=True).score == pytest.approx(fit.score)


def test_drawn_sides_are_fair_and_outlast_other_rows_and_samples():
    keys, (first, second) = np.arange(100, 160), np.triu_indices(60, 1)

    def drawn(first, second, keys, seed=1):
        return set(zip(*(keys[side] for side in draw_sides(first, second, keys, seed)), strict=True))

    every = drawn(first, second, keys)
    assert np.mean([a < b for a, b in every]) == pytest.approx(0.5, abs=0.04)
    assert len(every & drawn(first, second, keys, seed=2)) == pytest.approx(len(every) / 2, rel=0.1)
    # Fewer rows, listed the other way round, with a new sample that moves all the others.
    assert drawn(second[::7] + 1, first[::7] + 1, np.r_[999, keys]) < every
    both = np.r_[first, second], np.r_[second, first]
    assert np.array_equal(draw_sides(*both, keys, 1), both)


def in_groups_of_four(count, kind="verdicts"):
    group = np.arange(4 * count) // 4
    truth, ask = Judge(2, 0.5, answers=kind).draw(4 * count, 0)
    pairs = np.reshape(
        [np.arange(0, 4 * count, 4)[:, None] + side for side in np.triu_indices(4, 1)], (2, -1)
    )
    first, second = np.random.default_rng(0).permuted(pairs, axis=0)
    return truth - np.bincount(group, truth)[group] / 4, group, first, second, ask(first, second)


@pytest.mark.parametrize("kind", ["verdicts", "log-odds"])
def test_many_small_groups_have_true_intervals_and_reliability(kind):
    truth, group, first, second, answers = in_groups_of_four(1500, kind)
    fit = fit_answers(len(group), first, second, answers, groups=7 * group)
    assert np.bincount(group, fit.score) == pytest.approx(0, abs=1e-6)
    assert 0.92 < covered(truth, fit)[0] < 0.99
    assert fit.reliability == pytest.approx(np.corrcoef(truth, fit.score)[0, 1] ** 2, abs=0.04)
    assert np.bincount(group, p_top(fit, 1)) == pytest.approx(1, abs=1e-4)
    # Differences between groups are no part of any score, and must not dilute a correlation.
    shifted = fit.score, truth + 100 * group, fit.component
    assert correlation(*shifted).n == len(group) and fit.placed.all()
    assert pearson(*shifted) == pytest.approx(np.corrcoef(truth, fit.score)[0, 1])


def test_variances_by_blocks_equal_those_of_the_whole_matrix(monkeypatch):
    _, group, *judgments = in_groups_of_four(30)
    whole = ep.fit(len(group), *judgments)
    monkeypatch.setattr(uncertainty, "EXACT_UP_TO", 0)
    assert ep.fit(len(group), *judgments).se == pytest.approx(whole.se, rel=1e-3)


def test_a_new_cohort_s_growth_is_not_shrunk_and_its_error_includes_the_old_samples():
    rows, unknown = [], np.full(60, np.nan)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        old = rng.normal(0, 1.5, 12)
        truth = np.r_[rng.normal(2, 1.5, 60), old + rng.normal(0, 1.2, 12)]
        first = rng.integers(60, size=700)
        first, second = rng.permuted([first, (first + rng.integers(1, 72, 700)) % 72], axis=0)
        outcome = rng.logistic(size=700) < truth[first] - truth[second] + 1
        known = np.r_[unknown, old], np.r_[unknown, np.full(12, 1.2)]
        cohort = ep.fit(72, first, second, outcome, known=known).cohort
        rows.append([cohort.mean - truth[:60].mean(), cohort.se])
    errors, reported = np.transpose(rows)
    assert abs(errors.mean()) < 0.15
    assert reported.min() > 1.2 / 12**0.5
    assert np.mean(np.abs(errors) < 1.96 * reported) >= 0.9
