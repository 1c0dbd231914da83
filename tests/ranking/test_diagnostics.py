import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from benchmarks.judges import Judge, run_study
from pairwise_pipeline.analyses.checks.measures import diagnose
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.pairing.plan import Design


def test_reversals_match_scipy_and_use_only_random_pairs():
    verdicts = [(1, 0)] * 9 + [(0, 1)] * 4 + [(1, 1)] * 6 + [(0, 0)] + [(0.5, 1)] + [(0, 0)] * 5
    a = np.arange(len(verdicts))
    first, second, outcome = np.r_[a, a + 1], np.r_[a + 1, a], np.array(verdicts).T.ravel()
    fit = ep.fit(len(a) + 1, first, second, outcome)
    found = diagnose(fit, first, second, outcome, random_pair=np.tile(a < 21, 2)).reversals
    assert (found.pairs, found.consistent, found.first_both, found.second_both) == (20, 13, 6, 1)
    interval = stats.binomtest(13, 20).proportion_ci()
    assert (found.consistency.lower, found.consistency.upper) == pytest.approx(tuple(interval))
    assert found.p_value == pytest.approx(stats.binomtest(6, 7).pvalue)


def test_correlations_match_scipy_and_skip_missing_values():
    truth, ask = Judge(2, 0).draw(60, 0)
    fit, *judgments = run_study(Design(), 60, ask)
    grades = np.where(np.arange(60) < 10, np.nan, truth.round())
    found = diagnose(fit, *judgments, lengths=np.full(60, 100), reference=grades)
    assert found.length is None
    assert found.reference.n == 50
    assert found.reference.spearman == pytest.approx(stats.spearmanr(fit.score[10:], grades[10:])[0])
    assert found.reference.pearson == pytest.approx(stats.pearsonr(fit.score[10:], grades[10:])[0])
    assert -1 < found.reference.lower < found.reference.spearman < found.reference.upper < 1


def test_a_sample_that_beats_the_best_and_loses_to_the_worst_misfits():
    truth, ask = Judge(4, 0).draw(40, 0)

    def perverse(first, second):
        return np.where(
            first == 3, truth[second] > 0, np.where(second == 3, truth[first] < 0, ask(first, second))
        )

    found = diagnose(*run_study(Design("balanced", 20), 40, perverse))
    assert [misfit.sample for misfit in found.misfits] == [3]


def test_a_sound_judge_rarely_has_a_misfit():
    studies = [run_study(Design(seed=seed), 60, Judge(4, 1).draw(60, seed)[1]) for seed in range(20)]
    assert sum(bool(diagnose(*study).misfits) for study in studies) <= 1


@pytest.mark.parametrize(
    ("first", "second", "sizes"), [([], [], []), ([0, 1], [1, 0], [2]), ([0, 2, 3], [1, 3, 4], [3, 2])]
)
def test_components_are_counted_and_everything_is_plain_json(first, second, sizes):
    outcome, measure = np.ones(len(first)), np.arange(6.0)
    fit = ep.fit(6, first, second, outcome)
    found = diagnose(fit, first, second, outcome, reference=measure)
    plain = json.loads(json.dumps(asdict(found), allow_nan=False))
    assert plain["components"] == {"count": len(sizes), "sizes": sizes, "unjudged": 6 - sum(sizes)}
    assert fit.placed.sum() == sum(sizes[:1])
