"""The fits beside stored results of choix and statsmodels, which benchmarks/reference_fits.py wrote."""

import json
from pathlib import Path

import numpy as np
import pytest

from pairwise_pipeline.analyses.grades.markers import fit_markers
from pairwise_pipeline.ranking.fit import ep, mle, solver

STORED = json.loads(Path(__file__).with_name("reference_fits.json").read_text())


def stored(name):
    return {key: np.array(value) if isinstance(value, list) else value for key, value in STORED[name].items()}


@pytest.mark.parametrize(("table", "ordered"), [("tied", True), ("dense", False)])
def test_mle_equals_the_logistic_regression_of_statsmodels(table, ordered):
    fit, glm = mle.fit(**stored(table), ordered=ordered), stored(f"{table}, GLM")
    assert fit.score == pytest.approx(glm["score"], abs=1e-7)
    assert fit.se == pytest.approx(glm["se"], abs=1e-7)
    assert (fit.position, fit.position_se) == pytest.approx((glm["position"], glm["position_se"]), abs=1e-7)


def test_mle_equals_that_of_choix():
    fit = mle.fit(**stored("dense"), ordered=False)
    assert fit.score == pytest.approx(stored("dense, I-LSR")["score"], abs=1e-7)


def assert_same_posterior(fit, score, variance):
    """The two EPs differ a little: choix's cavities use the whole covariance, and another mix of probits.

    They are at most 0.024 SDs apart on these tables, where the posterior mode is 0.17 and 0.47 SDs off.
    """
    assert (np.abs(fit.score - score) < 0.03 * np.sqrt(variance)).all()
    assert np.sqrt(fit.variance) == pytest.approx(np.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("table", ["dense", "sparse"])
def test_ep_agrees_with_choix_where_every_prior_is_known(table):
    judgments, choix = stored(table), stored(f"{table}, EP")
    known = np.zeros(judgments["n"]), np.full(judgments["n"], choix["spread"])
    assert_same_posterior(ep.fit(**judgments, ordered=False, known=known), choix["score"], choix["variance"])


@pytest.mark.parametrize("table", ["dense", "sparse"])
def test_ep_agrees_with_choix_where_new_samples_have_the_same_spread(table, monkeypatch):
    judgments, choix = stored(table), stored(f"{table}, EP")
    monkeypatch.setattr(solver, "SPREAD_RANGE", (choix["spread"], choix["spread"]))
    # Our scores are centred, so their variances lack that of the mean, which keeps its prior.
    centred = choix["variance"] - choix["spread"] ** 2 / judgments["n"]
    assert_same_posterior(ep.fit(**judgments, ordered=False), choix["score"], centred)


def test_with_many_marks_the_markers_are_the_ordered_logit_of_statsmodels():
    """Among 20,000 marks our prior counts for little, and scores of equal variance are not blurred."""
    model = stored("marks")
    scores, counts = model["scores"], model["counts"]
    row, mark = np.indices(counts.shape).reshape(2, -1).repeat(counts.ravel(), axis=1)
    markers = fit_markers(scores[row], np.full(len(row), 0.1), mark, levels=4)
    se = np.sqrt(markers.covariance.diagonal())
    assert markers.cuts == pytest.approx(model["cuts"], abs=1e-3)
    assert markers.slope == pytest.approx(model["slope"], abs=1e-4)
    assert (se[0], se[-1]) == pytest.approx((model["first_cut_se"], model["slope_se"]), rel=1e-3)
    assert markers.chances(scores, np.full(len(scores), 0.1)) == pytest.approx(model["chances"], abs=1e-3)
