from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from pairwise_pipeline.analyses.audit.effects import POOLED, audit
from pairwise_pipeline.analyses.grades.boundaries import from_marks, from_shares, worth_marking
from pairwise_pipeline.analyses.grades.held_out import accuracy, held_out_grades
from pairwise_pipeline.analyses.grades.markers import fit_markers
from pairwise_pipeline.analyses.review import disagreements

CUTS = [-0.84, 0.84]


def scored(quality, rng, error=0.3):
    """Posterior means and variances, on a scale three times the quality's."""
    shrink = quality.var() / (quality.var() + error**2)
    seen = quality - quality.mean() + rng.normal(0, error, len(quality))
    return 3 * shrink * seen, np.full(len(quality), 9 * shrink * error**2)


def study(seed, n=400):
    rng = np.random.default_rng(seed)
    quality = rng.normal(size=n)
    return *scored(quality, rng), np.searchsorted(CUTS, 0.9 * quality + rng.normal(0, 0.44, n))


def only(marks, chosen):
    return np.where(np.isin(np.arange(len(marks)), chosen), marks, -1)


def kappa(a, b):
    return 1 - np.mean((a - b) ** 2) / np.mean(np.subtract.outer(a, b) ** 2)


def test_many_marks_give_the_proportional_odds_fit():
    score, variance, marks = study(0, 5_000)

    def loss(values):
        chances = np.diff(expit(values[:2] - values[2] * score[:, None]), prepend=0, append=1)
        return -np.log(chances[np.arange(len(marks)), marks]).sum()

    markers = fit_markers(score, variance, marks, 3)
    expected = minimize(loss, [-2, 2, 1], method="Nelder-Mead").x
    assert [*markers.cuts, markers.slope] == pytest.approx(expected, rel=0.02)


def test_the_probability_is_the_rate_at_which_a_marker_agrees():
    stated, hits = [], []
    for seed in range(40):
        score, variance, marks = study(seed)
        grading = from_marks(score, variance, only(marks, range(40)), 3)
        stated += list(grading.probability(score, variance)[40:])
        hits += list((grading.grade(score) == marks)[40:])
    stated, hits = np.array(stated), np.array(hits)
    for low, high in ((0, 0.6), (0.6, 0.75), (0.75, 0.9), (0.9, 1)):
        band = (low < stated) & (stated <= high)
        assert stated[band].mean() == pytest.approx(hits[band].mean(), abs=0.05)


def test_doubt_about_the_score_or_the_boundaries_lowers_the_probability():
    score, variance, marks = study(1)
    grading, middle = from_marks(score, variance, marks, 3), np.zeros(2)
    sure, unsure = grading.probability(middle, np.array([0.3, 3]))
    assert sure > unsure + 0.05

    few = from_marks(score, variance, only(marks, range(20)), 3)
    certain = replace(few, markers=replace(few.markers, covariance=np.zeros((3, 3))))
    assert certain.probability(score, variance).mean() > few.probability(score, variance).mean() + 0.01


@pytest.mark.parametrize("marked", [[0, 0, 2, 2], [0, 1], [2, 1, 0, 0], [1, 1, 1, 1]])
def test_few_or_contrary_marks_still_give_ordered_grades(marked):
    score = np.linspace(-3, 3, 12)
    mark = np.full(12, -1)
    mark[np.linspace(0, 11, len(marked)).astype(int)] = marked
    grading = from_marks(score, np.ones(12), mark, 3)
    assert (np.diff(grading.grade(score)) >= 0).all()
    assert grading.probability(score, np.ones(12)).mean() < 0.75


def test_a_curve_gives_its_shares_and_the_chance_that_the_grade_is_the_true_one():
    rng = np.random.default_rng(2)
    quality = rng.normal(size=5_000)
    score, variance = scored(quality, rng, error=0.5)
    grading = from_shares(score, variance, [0.1, 0.6, 0.3])
    assert np.bincount(grading.grade(score)).tolist() == [500, 3_000, 1_500]
    right = grading.grade(score) == np.searchsorted(np.quantile(quality, [0.1, 0.7]), quality)
    assert grading.probability(score, variance).mean() == pytest.approx(right.mean(), abs=0.02)


def test_agreement_is_that_of_the_table_when_every_sample_is_marked():
    score, variance, marks = study(3)
    grade = held_out_grades(score, marks, lambda rest: from_marks(score, variance, rest, 3).grade(score))
    found = accuracy(score, marks, grade, 3)
    assert found.qwk.value == pytest.approx(kappa(grade, marks))
    assert found.exact.value == pytest.approx(np.mean(grade == marks))
    assert found.adjacent.value == pytest.approx(np.mean(abs(grade - marks) <= 1))
    assert found.confusion[0][1] == np.sum((marks == 0) & (grade == 1))


def test_no_mark_helps_to_grade_its_own_sample():
    score, variance, marks = study(4, 30)
    unseen = []

    def fit(mark):
        unseen.extend(np.flatnonzero(mark < 0))
        return from_marks(score, variance, mark, 3).grade(score)

    held_out_grades(score, marks, fit)
    assert sorted(unseen) == list(range(30))


def test_marks_that_crowd_the_extremes_do_not_flatter_the_agreement():
    score, variance, marks = study(5, 4_000)
    order = np.argsort(score)
    mark = only(marks, np.r_[order[:200], order[200:-200:12], order[-200:]])
    grade = held_out_grades(score, mark, lambda rest: from_marks(score, variance, rest, 3).grade(score))
    real = kappa(from_marks(score, variance, mark, 3).grade(score), marks)
    found = accuracy(score, mark, grade, 3).qwk
    assert found.lower < real < found.upper < kappa(grade[mark >= 0], marks[mark >= 0])


@pytest.mark.parametrize("count", [1, 30, 390, 500])
def test_anchors_are_distinct_free_samples_that_span_the_ranking(count):
    score, variance, _ = study(6)
    free = np.arange(400) >= 5
    chosen = worth_marking(score, variance, np.full(400, -1), 3, free, count)
    assert len(set(chosen)) == min(count, 395)
    assert free[chosen].all()
    if count > 1:
        assert score[chosen].min() < np.quantile(score, 0.05) < np.quantile(score, 0.95) < score[chosen].max()


def test_further_anchors_look_for_the_level_that_has_no_marks():
    score, variance, marks = study(6)
    mark = only(marks, np.flatnonzero(marks < 2)[:20])
    chosen = worth_marking(score, variance, mark, 3, mark < 0, 10)
    assert np.sum(marks[chosen] == 2) >= 4


def test_a_low_mark_at_the_top_of_the_ranking_is_the_worst_disagreement():
    score, _, marks = study(7)
    marks[score.argmax()] = 0
    found = disagreements(score, marks * 1.0)
    assert found[0] == score.argmax()
    assert len(found) < 8


def as_factor(group):
    return pd.DataFrame({"class": group}, dtype="str")


def audited(seed, n=400, group_bias=0.0, length_bias=0.0, group=None):
    """The groups truly differ by a whole SD, long texts are truly better, and the markers are noisy."""
    rng = np.random.default_rng(seed)
    group = rng.integers(2, size=n) if group is None else group
    quality = 0.9 * (rng.normal(size=n) + (group == 1))
    size = 0.5 * quality + rng.normal(0, 0.87, n)
    score, variance = scored(quality + group_bias * (group == 1) + length_bias * size, rng)
    marks = np.round(quality + rng.normal(0, 0.6, n))
    return audit(score, variance, marks, (1000 * np.exp(size / 3)).astype(int), as_factor(group))


def test_a_fair_judge_is_not_accused_when_groups_truly_differ():
    assert sum(any(effect.flagged for effect in audited(seed)) for seed in range(20)) <= 2
    assert not any(effect.flagged for effect in audited(0, n=50_000))


def test_planted_biases_are_found_with_their_signs():
    length, others, group = audited(0, group_bias=-0.5)
    assert (length.flagged, others.flagged, group.flagged) == (False, True, True)
    assert group.size.lower < -0.5 < group.size.upper < 0 < others.size.lower
    length, *_ = audited(0, length_bias=0.5)
    assert length.flagged and length.size.lower > 0


def test_small_groups_are_pooled_or_left_out():
    def reported(*sizes):
        group = np.repeat(np.arange(len(sizes)), sizes)
        return [(e.level, e.n) for e in audited(1, len(group), group=group) if e.factor == "class"]

    assert reported(200, 188, 6, 6) == [("0", 200), ("1", 188), (POOLED, 12)]
    assert reported(200, 197, 3) == [("0", 200), ("1", 197)]
    # "The rest" would be three people.
    assert reported(397, 3) == []


def test_marks_that_have_nothing_to_do_with_the_scores_support_no_audit():
    score, variance, marks = study(8)
    lengths, group = np.arange(400) + 100, np.arange(400) % 2
    assert audit(score, variance, marks[::-1] * 1.0, lengths, as_factor(group)) == []
    assert audit(score, variance, np.full(400, np.nan), lengths, as_factor(group)) == []
