"""The target, flex and the deadline, as a user meets them."""

import json
from datetime import datetime, timedelta

import pandas as pd
import pytest

from pairwise_pipeline import Study
from simulation.lab import cli, essays


@pytest.fixture
def samples(tmp_path):
    pd.DataFrame(essays(40).items(), columns=["ID", "text"]).to_csv(
        path := tmp_path / "essays.csv", index=False
    )
    return path


def test_a_new_study_states_its_target_and_stops_there(tmp_path, samples):
    folder = tmp_path / "studies" / "essays"
    cli("init", folder, "--samples", samples, "--provider", "sandbox")
    assert "\ntarget_reliability = 0.95\n" in (folder / "study.toml").read_text()
    with (folder / "study.toml").open("a") as file:
        file.write("[sandbox]\nsigma = 5\nbatch_seconds = 0\n")
    ahead = json.loads(cli("estimate", folder, "--json").out)
    assert [ahead[key] for key in ("likely_requests", "requests", "likely_rounds", "rounds")] == [
        120,
        240,
        1,
        4,
    ]
    assert ahead["likely_usd"] == pytest.approx(ahead["expected_usd"] / 2)
    done = cli("run", folder, "--yes")
    assert done.code == 0 and "120 likely, 240 at most" in done.out and "batch_" not in done.out + done.err
    now = Study(folder).status()
    assert now.state == "complete" and now.spared_requests == 240 - now.answered > 0


def test_python_meets_a_deadline_by_flex_and_keeps_a_design_that_it_was_given(tmp_path, samples):
    study = Study.create(
        tmp_path / "studies" / "essays",
        samples,
        provider="sandbox",
        pairs={"comparisons_per_sample": 4, "rounds": 2},
        limits={"deadline": datetime.now() + timedelta(hours=5)},
    )
    now = study.run()
    assert (now.state, now.answered) == ("complete", 80)
    assert {batch["route"] for batch in now.batches} == {"flex"}
    assert "flex group" in (tmp_path / "studies/essays/results/report.html").read_text().lower()
