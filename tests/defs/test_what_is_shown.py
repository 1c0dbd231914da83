"""What a person reads in Dagster's UI, and whose launch counts as their word."""

import dagster as dg
import pytest

from simulation.lab import Lab, essays
from tests.grades.classes import LEVELS, pupils, save
from tests.report.studies import words


def reason(location):
    return location.tick("batch_sensor").skip_message


def test_a_cost_that_may_have_been_billed_stands_apart_from_what_is_spent(location, lab, sandbox):
    lab.set(judge={"model": "gemini-2.5-flash"}, limits={"max_attempts": 1})
    sandbox.arm(expire_batches=1)
    lab.finish()
    location.launch("publish_results")
    shown = location.shown("batch_results")
    assert (
        shown["spent_usd"]
        == 0
        < shown["unconfirmed_usd"]
        == location.rows("batch_results")[0]["unconfirmed_usd"]
    )
    lab.set(limits={"budget_usd": shown["unconfirmed_usd"]})
    with pytest.raises(dg.Failure, match=r"\$0.00 spent, and up to \$[.0-9]+ unconfirmed"):
        location.launch("retry_gaps")


def test_a_pilot_has_a_page_and_a_failed_one_is_no_reason_to_start(location, lab, sandbox):
    sandbox.faults.no_tag_share = 1.0
    with pytest.raises(dg.Failure, match=r"do not start yet.*pilot\.html"):
        location.launch("pilot_study")
    page = words((lab.folder / "results/pilot.html").read_bytes())
    assert "0 of 10 answers held a verdict" in page and lab.texts["a_000"] in page
    location.settle()
    assert "try the pilot again before you start" in reason(location)


def test_a_refusal_for_the_budget_is_what_the_sensor_says_and_ends_green(location, lab, sandbox):
    lab.set(limits={"budget_usd": 0.00001})
    assert not location.launch("run_study", raise_on_error=False).success
    assert "Raise budget_usd" in reason(location)
    lab.set(limits={"budget_usd": 5})
    lab.begin()
    location.settle()
    assert location.shown("submitted_batches")["dagster/row_count"] == 1


def test_marks_become_readable_grades_when_those_assets_are_materialized(location, lab, sandbox):
    table = pupils(40).assign(gender=["girl", "boy"] * 20)
    save(lab, table)
    sandbox.faults.sigma = 5
    lab.set(pairs={"comparisons_per_sample": 12}, trait={"context": "SECRET"})
    lab.finish()
    lab.set(samples={"reference_column": "mark", "audit_columns": ["gender"]}, grades={"levels": LEVELS})
    location.materialize("batch_requests", "grades", "audit")
    assert [row["grade"] for row in location.rows("grades", "boundaries")] == LEVELS[::-1]
    rows = location.rows("audit")
    assert len({row["who"] for row in rows}) == len(rows) >= 2 and "places in 40" in rows[0]["finding"]
    assert "SECRET" not in location.shown("batch_requests")["prompt"]


def test_the_comparison_names_unfinished_studies_and_keeps_one_folder(location, lab, sandbox):
    early, late = (Lab(lab.folder.with_name(name)) for name in ("a first", "zeta"))
    lab.finish()
    late.set(pairs={"design": "adaptive"}, limits={"max_attempts": 1})
    sandbox.arm(expire_batches=1)
    late.finish()
    early.begin()
    for first in ("essays", "a first"):
        location.defs.resolve_job_def("__ASSET_JOB").execute_in_process(
            instance=location.instance, asset_selection=[dg.AssetKey("comparison")]
        )
        shown = location.shown("comparison")
        assert [path.name for path in (location.folder / "comparison").iterdir()] == [first]
        assert "zeta is provisional" in shown["notes"] and shown["address"].endswith("report.html")
        assert ("a first has no scores yet" in shown["notes"]) == (first == "essays")
        early.follow()


@pytest.mark.parametrize(
    ("job", "tags", "agrees"),
    [
        ("__ASSET_JOB", {}, False),
        ("__ASSET_JOB", {"dagster/schedule_name": "theirs"}, False),
        ("run_study", {"dagster/schedule_name": "theirs"}, False),
        ("__ASSET_JOB", {"dagster/schedule_name": "theirs", "pairwise/agree": "edits"}, True),
    ],
)
def test_a_hosts_own_run_agrees_only_if_it_says_so(location, lab, sandbox, job, tags, agrees):
    lab.finish()
    lab.write_samples(essays(12))
    location.launch(job, tags=tags, asset_selection=[dg.AssetKey("submitted_batches")])
    assert (lab.status().planned > 30) == agrees
