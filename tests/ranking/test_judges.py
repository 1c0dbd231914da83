import re

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

from pairwise_pipeline import InputError, fit_scores
from pairwise_pipeline.analyses.base import Options, Others
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.analyses.raters import Judges
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.scores import score
from simulation.lab import judgments
from simulation.projects import asker, several_judges
from tests.report.studies import words


def panel(seed, n, each, weights, positions=None, tastes=0):
    return several_judges(
        np.random.default_rng(seed), n, each, 2, weights, positions or [0] * len(weights), tastes
    )


def as_table(rows):
    return pd.DataFrame(
        {"ID1": rows.first, "ID2": rows.second, "first_wins": rows.outcome, "who": rows.rater}
    )


def test_each_judge_has_a_position_effect():
    fit = score(panel(0, 100, 1500, [1, 1, 1], positions := [-1, 0, 2])[1])
    assert fit.raters.position == pytest.approx(positions, abs=0.25)
    assert fit.position == pytest.approx(np.mean(positions), abs=0.15)
    assert fit.raters.infit == pytest.approx(1, abs=0.1) and not (
        fit.raters.apart.any() or fit.raters.camp.any()
    )


def test_a_contrary_judge_is_named_and_left_out_only_if_asked():
    truth, rows = panel(1, 100, 200, [1, 1, -1, 1, 1])
    table = as_table(rows)
    as_one, named, without = (
        fit_scores(table, **given) for given in ({}, {"judge": "who"}, {"judge": "who", "without": [2]})
    )
    assert 'Judge "2" is contrary' in named.attrs["notes"][0] and "--without" in named.attrs["notes"][0]
    assert (
        named.attrs["judgments"] == 1000
        and named.set_index("ID").score.corr(as_one.set_index("ID").score) > 0.999
    )
    assert without.equals(fit_scores(table.query("who != 2"), judge="who"))
    assert spearmanr(truth[without.ID], without.score)[0] > 0.9 > spearmanr(truth[named.ID], named.score)[0]
    for absent, message in ((["7"], 'names "7", but the judges are'), (list("01234"), "every judge")):
        with pytest.raises(InputError, match=message):
            fit_scores(table, judge="who", without=absent)


def test_people_who_differ_in_taste_are_all_heard_and_their_camps_are_pointed_out(tmp_path):
    _, rows = panel(2, 12, 40, [0.3] * 18, tastes=[1] * 11 + [-1] * 7)
    scores = fit_scores(as_table(rows), judge="who", position=False, report=tmp_path / "r.html")
    assert scores.attrs["judges"]["camp"] == [1] * 11 + [2] * 7
    assert scores.equals(fit_scores(as_table(rows), position=False))
    page = words((tmp_path / "r.html").read_bytes())
    assert "Treat this ranking with care. The judges fall into two camps, of 11 and 7" in page
    assert not re.search("contrary|position effect|template|weight", page)


def test_hundreds_of_judges_with_a_few_verdicts_each_score_as_one_and_cannot_be_tested():
    rows = panel(2, 100, 3, [1] * 400, [0.5] * 400)[1]
    fit = score(rows)
    assert np.corrcoef(fit.score, ep.fit(100, *rows.verdicts).score)[0, 1] > 0.995
    assert Others(fit, Options()).get(Judges).judges_agree().outcome == "not tested"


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
