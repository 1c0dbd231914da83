"""Stored results have a version."""

import pandas as pd

import pairwise_pipeline as pp
from pairwise_pipeline.policy import staleness
from pairwise_pipeline.publish import outputs, scores
from tests.ledger.test_released import studies  # noqa: F401


def test_a_new_version_rewrites_a_finished_study_and_buys_nothing(lab, sandbox, monkeypatch):
    lab.finish()
    file, before, paid = lab.folder / "results/scores.csv", pp.Study(lab.folder).checks, len(sandbox.bill())
    file.write_text("From an older fit.")
    assert lab.published()
    for module in (staleness, outputs, scores):
        monkeypatch.setattr(module, "RESULTS_VERSION", -1)
    assert not lab.published()
    pd.testing.assert_frame_equal(pp.Study(lab.folder).checks, before)
    lab.follow()
    assert len(pd.read_csv(file)) == 10 and len(sandbox.bill()) == paid


def test_a_released_study_shows_its_checks_before_it_is_run_again(studies):  # noqa: F811
    before = {path: path.read_bytes() for path in studies.glob("*/results/*.csv")}
    checks = pp.Study(studies / "autumn").checks.set_index("check")
    assert (checks.outcome[["reliable", "grades_agree", "judges_agree"]] == "passed").all()
    assert "The rank correlation with people’s scores" in checks.message["people_agreement"]
    assert "Best first: " in repr(pp.Study(studies / "leaderboard"))
    assert before == {path: path.read_bytes() for path in before}
