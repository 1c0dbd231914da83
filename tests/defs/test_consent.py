"""Which runs may buy something new."""

import shutil

import dagster as dg
import pytest

from pairwise_pipeline.commands.driver import driving
from pairwise_pipeline.sandbox.server import serve
from simulation.lab import Lab, cli, essays, point_at

LOOK = ("samples", "pairs", "batch_requests")


def files_of(folder):
    return {path.name: path.read_bytes() for path in (folder / "results").iterdir()}


def test_looking_at_edits_changes_nothing_and_a_launch_that_can_send_agrees(location, lab, sandbox):
    lab.finish()
    results, paid = files_of(lab.folder), len(sandbox.bill())
    lab.write_samples(lab.texts | essays(2, start=50) | {"a_001": "Written afresh."})

    location.materialize(*LOOK)
    assert location.shown("samples")["dagster/row_count"] == 12
    to_buy = location.shown("batch_requests")["requests"]
    assert location.settle() == []
    assert (files_of(lab.folder), len(sandbox.bill())) == (results, paid)

    location.materialize("submitted_batches")
    assert len(sandbox.batches()[-1].custom_ids) == to_buy > 0


def test_an_unstarted_study_is_shown_alike_whether_or_not_the_run_goes_on_to_send(location, lab, sandbox):
    def shown():
        return [(location.latest(name).tags["dagster/data_version"], location.rows(name)) for name in LOOK]

    location.materialize(*LOOK)
    looked = shown()
    assert (lab.status().state, lab.status().unpaired, sandbox.files()) == ("not_started", 30, [])
    location.materialize(*LOOK, "submitted_batches")
    assert shown() == looked
    assert sandbox.batches()[0].custom_ids[:10] == [row["custom_id"] for row in looked[2][1]]


@pytest.mark.parametrize("launcher", ["person", "command line"])
def test_publishing_calls_no_provider(location, lab, sandbox, monkeypatch, launcher):
    monkeypatch.setenv("DAGSTER_HOME", location.instance.root_directory)
    sandbox.arm(expire_batches=1)
    lab.set(limits={"requests_per_batch": 15})
    lab.begin()
    with lab.open() as study:
        before = study.ledger.batches.all()
        if launcher == "person":
            location.launch("publish_results")
        else:
            with driving(study) as driver:
                driver.launch("publish_results")
        assert study.ledger.batches.all() == before
    assert len(sandbox.batches()) == 2 and (lab.folder / "results/report.html").exists()


def test_a_launch_refused_for_its_budget_is_no_consent(location, lab, sandbox):
    lab.set(limits={"budget_usd": 1e-6})
    with pytest.raises(dg.Failure, match="budget_usd"):
        location.launch("run_study")
    lab.set(limits={"budget_usd": 5})
    location.materialize(*LOOK)
    assert location.settle() == location.scheduled() == sandbox.files() == []


def test_the_schedule_agrees_to_new_samples_in_started_studies_only(location, lab, sandbox):
    Lab(lab.folder.parent / "draft").status()
    location.tick("study_sensor")
    lab.finish()
    lab.write_samples(lab.texts | essays(1, start=50))
    location.launch("send_requests", tags={"dagster/sensor_name": "batch_sensor"})
    assert len(sandbox.batches()) == 1

    assert location.scheduled() == ["essays"]
    tags = location.defs.resolve_schedule_def("refresh_schedule").tags
    location.launch("run_study", tags={"dagster/schedule_name": "refresh_schedule", **tags})
    assert lab.table("scores").set_index("ID").comparisons["a_050"] >= 5
    lab.assert_matches(sandbox.bill())


def test_a_backup_among_the_studies_is_left_alone(location, lab, sandbox):
    lab.begin()
    backup = shutil.copytree(lab.folder, lab.folder.with_name("essays backup"))
    location.tick("study_sensor")
    assert {run.partition_key for _, run in location.settle()} == {"essays"}
    assert location.scheduled() == ["essays"]
    assert "essays backup: stopped. This folder is a copy" in location.tick("batch_sensor").skip_message
    assert not (backup / "results/judgments.csv").exists()
    lab.assert_matches(sandbox.bill())


def test_a_moved_server_is_confirmed_in_the_launchpad(location, lab, sandbox, monkeypatch):
    lab.finish()
    lab.write_samples(lab.texts | essays(1, start=50))
    with serve(sandbox) as moved:
        point_at(monkeypatch, moved)
        with pytest.raises(dg.Failure, match="same_server: true under samples"):
            location.launch("send_requests", tags={"dagster/from_ui": "true"})
        assert len(sandbox.batches()) == 1
        confirmed = {"ops": {"samples": {"config": {"same_server": True}}}}
        location.materialize("samples", "submitted_batches", run_config=confirmed)
    assert len(sandbox.batches()) == 2


def test_a_changed_model_stops_the_sensors_and_is_confirmed_in_the_launchpad(location, lab, sandbox):
    sandbox.arm(expire_batches=1)
    lab.begin()
    sandbox.faults.answered_by = "newer"
    lab.follow()
    assert "same_model: true under samples" in location.tick("batch_sensor").skip_message
    location.materialize(
        "samples", "submitted_batches", run_config={"ops": {"samples": {"config": {"same_model": True}}}}
    )
    assert (lab.status().answered, len(sandbox.bill())) == (30, 30)


def test_samples_records_a_confirmation_but_never_the_edits_that_come_with_it(
    location, lab, sandbox, monkeypatch
):
    def confirm():
        run_config = {"ops": {"samples": {"config": {"same_server": True}}}}
        location.materialize("samples", run_config=run_config, raise_on_error=False)
        with lab.open() as study:
            return study.judge_changes(study.ledger.study().judge), study.ledger.study().samples

    lab.finish()
    with serve(sandbox) as moved:
        point_at(monkeypatch, moved)
        (lab.folder / "samples.csv").unlink()
        assert confirm() == (["server"], 10)
        lab.write_samples(essays(11))
        assert confirm() == ([], 10)


def test_a_pilot_is_a_run_and_starts_nothing(location, lab, sandbox, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", location.instance.root_directory)
    assert cli("pilot", lab.folder, "--pairs", 2).code == 0
    (run,) = location.instance.get_runs()
    assert (run.job_name, run.tags["dagster/partition"], run.is_success) == ("pilot_study", "essays", True)
    assert len(sandbox.bill()) == 4

    location.launch("pilot_study")
    location.settle()
    assert len(sandbox.bill()) == 10 and lab.status().state == "not_started"
