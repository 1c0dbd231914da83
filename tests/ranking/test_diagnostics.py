import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.checks.measures import misfits, reversals
from pairwise_pipeline.analyses.findings import Findings, analyse
from pairwise_pipeline.ranking.correlation import correlation, pearson
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.scores import score
from simulation.judges import Judge, run_study
from simulation.lab import judgments


def test_reversals_match_scipy_and_leave_ties_out():
    verdicts = [(1, 0)] * 9 + [(0, 1)] * 4 + [(1, 1)] * 6 + [(0, 0)] + [(0.5, 1)] + [(0, 0)] * 5
    a = np.arange(len(verdicts))
    first, second, outcome = np.r_[a, a + 1], np.r_[a + 1, a], np.array(verdicts).T.ravel()
    random = np.tile(a < 21, 2)
    found = reversals(len(a) + 1, first[random], second[random], outcome[random])
    assert (found.pairs, found.consistent, found.first_both, found.second_both) == (20, 13, 6, 1)
    interval = stats.binomtest(13, 20).proportion_ci()
    assert (found.consistency.lower, found.consistency.upper) == pytest.approx(tuple(interval))
    assert found.p_value == pytest.approx(stats.binomtest(6, 7).pvalue)


def test_correlations_match_scipy_and_skip_missing_values():
    truth, ask = Judge(2, 0).draw(60, 0)
    fit, *_ = run_study(Design(), 60, ask)
    grades = np.where(np.arange(60) < 10, np.nan, truth.round())
    found = correlation(fit.score, grades, fit.component)
    assert correlation(fit.score, np.full(60, 100.0), fit.component) is None
    assert found.n == 50
    assert found.value == pytest.approx(stats.spearmanr(fit.score[10:], grades[10:])[0])
    assert pearson(fit.score, grades) == pytest.approx(stats.pearsonr(fit.score[10:], grades[10:])[0])
    assert -1 < found.lower < found.value < found.upper < 1


def test_a_sample_that_beats_the_best_and_loses_to_the_worst_misfits():
    truth, ask = Judge(4, 0).draw(40, 0)

    def perverse(first, second):
        return np.where(
            first == 3, truth[second] > 0, np.where(second == 3, truth[first] < 0, ask(first, second))
        )

    assert misfits(*run_study(Design("balanced", 20), 40, perverse)).tolist() == [3]


def test_a_sound_judge_rarely_has_a_misfit():
    studies = [run_study(Design(seed=seed), 60, Judge(4, 1).draw(60, seed)[1]) for seed in range(20)]
    assert sum(bool(len(misfits(*study))) for study in studies) <= 1


@pytest.mark.parametrize(
    ("first", "second", "sizes"), [([], [], []), ([0, 1], [1, 0], [2]), ([0, 2, 3], [1, 3, 4], [3, 2])]
)
def test_components_are_counted_and_everything_is_plain_json(first, second, sizes):
    scores = replace(score(judgments(6, first, second, np.ones(len(first)))), marks=np.arange(6.0))
    found = analyse(scores, Options(shares=[0.5, 0.5]))
    again = Findings.load(json.loads(json.dumps(found.stored(), allow_nan=False)))
    assert again.overview == found.overview and again.checks() == found.checks()
    assert list(again.overview.sizes) == sizes and scores.placed.sum() == sum(sizes[:1])


def test_a_study_that_stopped_after_two_matches_each_has_no_misfit():
    for seed in range(20):
        fit, *verdicts = run_study(Design("balanced", 2, seed=seed), 60, Judge(8, 4).draw(60, seed)[1])
        assert not len(misfits(fit, *verdicts))
