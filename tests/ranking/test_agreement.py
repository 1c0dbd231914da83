import numpy as np
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline.comparison.paired import Judged, differences
from pairwise_pipeline.comparison.panel import combine
from pairwise_pipeline.ranking.correlation import correlation, difference


def view(rng, quality, validity):
    return validity * quality + np.sqrt(1 - validity**2) * rng.normal(size=len(quality))


def judge(rng, quality, reliability, validity=1.0):
    """Posterior means and their errors, on a scale of the judge's own."""
    seen = view(rng, view(rng, quality, validity), np.sqrt(reliability))
    return 3 * np.sqrt(reliability) * seen, np.full(len(quality), 3 * np.sqrt(1 - reliability))


def test_agreement_is_spearmans_over_the_shared_samples():
    rng = np.random.default_rng(1)
    scores = rng.normal(size=200)
    marks = np.where(rng.random(200) < 0.3, np.nan, view(rng, scores, 0.7).round())
    found = correlation(scores, marks)
    assert found.value == pytest.approx(spearmanr(scores, marks, nan_policy="omit").statistic)
    assert found.n == np.isfinite(marks).sum() and found.lower < found.value < found.upper
    assert correlation(scores, scores).value == pytest.approx(1)


@pytest.mark.parametrize("marks", [[1, 2, 3, np.nan, np.nan], [0.1] * 5, [np.nan] * 5])
def test_too_few_or_equal_marks_give_no_figure(marks):
    scores = np.arange(5.0)
    assert correlation(scores, np.array(marks)) is None
    assert difference(scores, -scores, np.array(marks)) is None


def test_only_differences_within_a_group_count():
    groups, scores = np.arange(40) // 4, np.tile([-1.5, -0.5, 0.5, 1.5], 10)
    assert correlation(scores, scores + 100 * groups, groups).value == pytest.approx(1)


def test_groups_may_be_marked_out_of_different_totals():
    rng = np.random.default_rng(8)
    groups, scores = np.arange(120) // 20, rng.normal(size=120)
    marks = view(rng, scores, 0.7)
    each = [spearmanr(scores[groups == at], marks[groups == at]).statistic for at in range(6)]
    assert correlation(scores, marks * 3.0**groups, groups).value == pytest.approx(np.mean(each))


@pytest.mark.parametrize(("count", "size"), [(1, 60), (6, 15), (40, 4)])
def test_the_interval_covers_the_correlation_of_endless_groups(count, size):
    rng = np.random.default_rng(9)

    def drawn(count):
        scores = rng.normal(size=count * size)
        return correlation(scores, view(rng, scores, 0.7).round(), np.arange(count * size) // size)

    truth = drawn(2000).value
    assert 0.93 <= np.mean([each.lower < truth < each.upper for each in map(drawn, [count] * 300)]) <= 0.99


def test_the_paired_error_is_the_bootstraps():
    rng = np.random.default_rng(2)
    quality = rng.normal(size=300)
    a, b, marks = view(rng, quality, 0.9), view(rng, quality, 0.7), view(rng, quality, 0.8).round()
    found, p_value = difference(a, b, marks)
    resampled = [
        np.subtract(*spearmanr(np.c_[a, b, marks][rows]).statistic[2, :2])
        for rows in rng.integers(300, size=(300, 300))
    ]
    assert (found.upper - found.lower) / 3.94 == pytest.approx(np.std(resampled), rel=0.12)
    assert found.lower > 0 and p_value < 0.01


def test_many_equal_judges_are_seldom_parted():
    rng = np.random.default_rng(3)
    parted = 0
    for quality in rng.normal(size=(40, 100)):
        *judges, people = (Judged("", view(rng, quality, v), np.zeros(100, int)) for v in [0.9] * 5 + [0.8])
        found = differences(judges, people)
        parted += any(each.p_value < 0.05 for each in found)
    assert parted <= 4


@pytest.mark.parametrize("poor", [(0.5, 1.0), (0.65, 0.6), (0.2, 0.0), (0.6, -0.8)])
def test_a_poor_judge_does_not_spoil_a_good_one(poor):
    rng = np.random.default_rng(4)
    quality = rng.normal(size=5000)
    scores, errors = zip(judge(rng, quality, 0.94), judge(rng, quality, *poor), strict=True)
    panel = combine(scores, errors)
    assert spearmanr(panel.score, quality).statistic > spearmanr(scores[0], quality).statistic - 2e-4
    assert panel.assumed and panel.weight[0] > 0.85


def test_people_or_a_third_judge_expose_one_that_is_sure_but_wrong():
    rng = np.random.default_rng(5)
    quality = rng.normal(size=1000)
    scores, errors = zip(*(judge(rng, quality, 0.9, validity) for validity in (0.95, 0.4, 0.85)), strict=True)
    for panel in combine(scores, errors), combine(scores[:2], errors[:2], people=view(rng, quality, 0.8)):
        assert panel.weight[1] < 0.15 and not panel.assumed


def test_a_sample_keeps_a_score_while_any_judge_has_one():
    rng = np.random.default_rng(6)
    quality = rng.normal(size=100)
    scores, errors = zip(judge(rng, quality, 0.9), judge(rng, quality, 0.8), strict=True)
    scores[0][:10] = scores[1][8:12] = np.nan
    assert np.flatnonzero(np.isnan(combine(scores, errors).score)).tolist() == [8, 9]


def test_extreme_scores_with_wide_errors_are_not_inflated():
    rng = np.random.default_rng(7)
    quality = rng.normal(size=5000)
    scores, errors = map(np.array, zip(*(judge(rng, quality, 0.8) for _ in range(3)), strict=True))
    # As in a fit, doubt about the unit widens the errors of scores far from the middle.
    panel = combine(scores, np.hypot(errors, 0.3 * scores))
    best = panel.score > np.quantile(panel.score, 0.98)
    assert panel.score[best].mean() == pytest.approx(quality[best].mean(), rel=0.1)
