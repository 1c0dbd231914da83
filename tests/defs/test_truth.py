"""What Dagster shows is so, whatever state the study is in."""

import re
import time
from base64 import b64decode
from pathlib import Path
from urllib.request import urlopen
from xml.etree import ElementTree

import dagster as dg
import pytest
import time_machine
from markdown_it import MarkdownIt

from pairwise_pipeline.steps.control import cancel
from simulation.lab import essays


@pytest.mark.slow
def test_a_study_that_the_sensors_finished_has_one_state_and_steady_versions(location, lab, sandbox):
    sandbox.faults.batch_seconds = 600
    sandbox.arm(expire_batches=1)
    assets = [e.asset_key.path[0] for e in location.launch("run_study").get_asset_materialization_events()]
    sandbox.faults.batch_seconds = 0
    with time_machine.travel(time.time() + 700):
        location.settle()

    shown = [location.shown(asset) for asset in assets]
    assert {page["state"] for page in shown if "state" in page} == {"complete"}
    (spent,) = {page["spent_usd"] for page in shown if "spent_usd" in page}
    assert spent == pytest.approx(lab.table("judgments").cost_usd.sum(), rel=0.01)
    assert len(repr(spent)) <= 8
    assert [row["status"] for row in location.rows("batch_status")] == ["completed", "expired"]
    assert [row["answered"] for row in location.rows("retry_batches")] == [
        len(sandbox.batches()[1].custom_ids)
    ]
    assert not {"status", "answered", "cost_usd"} & location.rows("submitted_batches")[0].keys()

    def versions():
        return {asset: location.latest(asset).tags["dagster/data_version"] for asset in assets}

    before = versions()
    location.launch("run_study")
    assert versions() == before

    lab.write_samples(lab.texts | essays(1, start=50))
    location.launch("run_study")
    changed = {asset for asset, version in versions().items() if version != before[asset]}
    assert {"samples", "pairs", "submitted_batches", "scores", "report"} <= changed
    assert "retry_batches" not in changed


def test_the_checks_write_no_table(location, lab, sandbox):
    lab.finish()
    (lab.folder / "results/scores.csv").unlink()
    checks = dg.define_asset_job("checks", dg.AssetSelection.checks_for_assets("judgments", "scores"))
    location.defs = dg.Definitions.merge(location.defs, dg.Definitions(jobs=[checks]))
    assert location.launch("checks", None, tags={"dagster/partition": "essays"}).get_asset_check_evaluations()
    assert not (lab.folder / "results/scores.csv").exists()


@pytest.mark.parametrize(
    ("state", "cause"),
    [("over budget", "budget_usd"), ("paused", "the job retry_gaps"), ("stopped", "gpt-5.6-luna")],
)
def test_launching_a_study_that_cannot_go_on_fails_with_the_cause(location, lab, sandbox, state, cause):
    if state == "stopped":
        sandbox.faults.unknown_models = ["gpt-5.6-luna"]
    sandbox.arm(expire_batches=1)
    lab.begin()
    if state == "over budget":
        lab.set(limits={"budget_usd": 1e-6})
    elif state == "paused":
        with lab.open() as study:
            cancel(study)
    lab.follow()
    with pytest.raises(dg.Failure, match=f"essays is {state}.*{cause}"):
        location.materialize("submitted_batches")
    checks = location.materialize("judgments").get_asset_check_evaluations()
    (complete,) = (check for check in checks if check.check_name == "complete")
    assert not complete.passed and cause in complete.description


def test_a_new_studys_requests_alone_show_its_estimate_and_a_readable_prompt(location, lab, sandbox):
    description = "Clear.\n```\n![x](http://localhost/x)"
    lab.set(trait={"preset": None, "name": "Clarity", "description": description})
    location.materialize("batch_requests")
    shown = location.shown("batch_requests")
    assert shown["requests"] == 30 and shown["expected_usd"] > 0
    (block,) = MarkdownIt().parse(shown["prompt"])
    assert block.type == "fence" and description in block.content
    assert shown["body"]["model"] == "gpt-5.6-luna"
    assert sandbox.files() == []


def test_the_ranking_is_drawn_and_listed_and_the_report_has_an_address(location, lab, sandbox):
    lab.write_samples(essays(25))
    lab.finish()
    location.materialize("scores", "report")
    assert [row["ID"] for row in location.rows("scores")] == lab.table("scores").ID.tolist()
    svg = ElementTree.fromstring(
        b64decode(re.search("base64,(.*)\\)", location.shown("scores")["ranking"])[1])
    )
    heights = [float(dot.get("cy").rstrip("%")) for dot in svg.findall(".//{*}circle")]
    assert len(heights) == 25 and heights == sorted(heights) and heights[0] < heights[-1]
    with urlopen(location.shown("report")["address"]) as page:
        assert page.read() == Path(lab.folder, "results/report.html").read_bytes()


@pytest.mark.slow
def test_early_expiries_among_many_batches_can_be_traced(location, lab, sandbox):
    lab.set(limits={"requests_per_batch": 1})
    sandbox.arm(expire_batches=2)
    lab.begin()
    (retry,) = (run for _, run in location.settle() if run.job_name == "resend_gaps")
    expired = {batch.id: batch for batch in sandbox.batches() if batch.status == "expired"}
    assert set(retry.tags["pairwise/expired_batch"].split(",")) == expired.keys() and len(expired) == 2
    for asset in ("batch_status", "batch_results"):
        assert expired.keys() <= {row["batch_id"] for row in location.rows(asset)}
    sent = {batch.id: set(batch.custom_ids) for batch in sandbox.batches()}
    assert {
        row["batch_id"]: sent[row["resent_in"]] for row in location.rows("retry_batches", "expiries")
    } == {id_: set(batch.expired_custom_ids) for id_, batch in expired.items()}
