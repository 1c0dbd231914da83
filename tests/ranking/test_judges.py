import numpy as np
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline.analyses.base import Options, Others
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.ranking.scores import score
from simulation.lab import judgments
from simulation.projects import asker, several_judges


def test_each_judge_has_a_weight_and_a_position_effect():
    weights, positions = [0.5, 1, 1.5], [-1, 0, 2]
    _, _, fit, judges = several_judges(np.random.default_rng(0), 100, 1500, 2, weights, positions)
    assert judges.weight == pytest.approx(weights, abs=0.12)
    assert judges.position == pytest.approx(positions, abs=0.25)
    assert fit.position == pytest.approx(np.mean(positions), abs=0.15)
    assert judges.infit[0] > 1 > judges.infit[2] and not (judges.contrary | judges.careless).any()


def test_a_contrary_judge_is_named_and_does_no_harm():
    truth, as_one, fit, judges = several_judges(
        np.random.default_rng(1), 100, 200, 2, [1, 1, -1, 1, 1], [0] * 5
    )
    assert np.flatnonzero(judges.contrary).tolist() == [2] and judges.weight[2] == 0
    assert judges.agreement[2] < 0.35 and judges.agreement[[0, 1, 3, 4]].min() > 0.65
    assert spearmanr(truth, fit.score).statistic > 0.9 > spearmanr(truth, as_one.score).statistic


def test_hundreds_of_judges_with_a_few_verdicts_each_score_as_one():
    _, as_one, fit, judges = several_judges(np.random.default_rng(2), 100, 3, 2, [1] * 400, [0.5] * 400)
    assert np.corrcoef(fit.score, as_one.score)[0, 1] > 0.995 and not judges.contrary.any()


def test_people_are_compared_with_the_model_and_a_real_disagreement_comes_first():
    rng = np.random.default_rng(3)
    truth = 2 * rng.normal(size=80)
    truth[7] = 4
    opinion = np.where(np.arange(80) == 7, -4, truth)

    def judged(values, count):
        first = rng.integers(80, size=count)
        second = (first + rng.integers(1, 80, size=count)) % 80
        return first, second, asker(rng, values)(first, second)

    first, second, outcome = verdicts = judged(opinion, 600)
    model, people = (score(judgments(80, *each)) for each in (judged(truth, 1500), verdicts))
    found = Others(model, Options(people=people)).get(People)
    assert found.correlation.value == pytest.approx(spearmanr(model.score, people.score).statistic)
    assert found.concordance.value == np.mean((model.score[first] > model.score[second]) == outcome)
    assert found.concordance.lower < found.concordance.value < found.concordance.upper
    worst = found.disagreements[0]
    assert worst.sample == "s7" and worst.model_place > 0.85 and worst.people_place < 0.15
    assert len(found.disagreements) <= 3
