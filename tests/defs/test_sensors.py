import time
from datetime import datetime, timedelta

import dagster as dg
import time_machine

from pairwise_pipeline.defs.runs import run_tags
from simulation.lab import Lab


def test_finding_a_folder_never_starts_spending(location, lab, sandbox):
    location.instance.delete_dynamic_partition("studies", "essays")
    location.tick("study_sensor")
    assert location.instance.get_dynamic_partitions("studies") == ["essays"]
    assert "Not started" in location.tick("batch_sensor").skip_message
    location.launch("send_requests", tags={"dagster/sensor_name": "batch_sensor"})
    assert location.settle() == []
    assert sandbox.files() == []


def test_an_open_batchs_progress_is_observed_when_it_changes(location, lab, sandbox):
    sandbox.faults.batch_seconds = 10_000
    lab.begin()
    with time_machine.travel(time.time() + 5000):
        (seen,) = location.tick("batch_sensor").asset_events
        assert not location.tick("batch_sensor").asset_events
    (batch,) = (record.data for record in seen.metadata["preview"].records)
    assert (seen.partition, batch["status"]) == ("essays", "in_progress")
    assert 0 < batch["progress"] < 1 and batch["expires_at"]


def test_each_expiry_gets_one_retry_run_tagged_with_its_batch(location, lab, sandbox):
    sandbox.arm(expire_batches=2)
    lab.begin()
    launched = location.settle()
    first, second, third = sandbox.batches()
    retries = [
        (sensor, run.tags["pairwise/expired_batch"])
        for sensor, run in launched
        if run.job_name == "resend_gaps"
    ]
    assert retries == [("expired_batch_sensor", first.id), ("expired_batch_sensor", second.id)]
    assert set(second.custom_ids) == set(first.expired_custom_ids)
    assert set(third.custom_ids) == set(second.expired_custom_ids)
    lab.assert_matches(sandbox.bill())
    assert "complete" in location.tick("batch_sensor").skip_message


def test_other_gaps_and_later_rounds_are_the_batch_sensors(location, lab, sandbox):
    sandbox.faults.server_error_share = 0.15
    lab.set(pairs={"design": "adaptive", "rounds": 2})
    lab.begin()
    launched = location.settle()
    assert {sensor for sensor, _ in launched} == {"batch_sensor"}
    publishing = launched[-1][1]
    assert publishing.run_config["ops"]["retry_batches"]["config"]["offline"]
    assert {"resend_gaps", "send_requests"} <= {run.job_name for _, run in launched}
    assert lab.table("judgments")["round"].max() == 2


def test_the_sensors_keep_to_the_budget_until_it_is_raised(location, lab, sandbox):
    sandbox.arm(expire_batches=1)
    lab.begin()
    lab.set(limits={"budget_usd": 1e-6})
    location.settle()
    assert len(sandbox.batches()) == 1
    assert "budget_usd" in location.tick("expired_batch_sensor").skip_message
    lab.set(limits={"budget_usd": 5})
    location.settle()
    assert lab.status().state == "complete"


def test_one_broken_study_does_not_stop_another(location, lab, sandbox):
    broken = Lab(lab.folder.parent / "broken")
    broken.begin()
    (broken.folder / "study.toml").write_text("[")
    Lab(lab.folder.parent / "no|name")
    assert "cannot name a study" in location.tick("study_sensor").skip_message
    lab.begin()
    location.settle()
    assert lab.status().state == "complete"
    assert "not valid TOML" in location.tick("batch_sensor").skip_message


def _add_run(location, status, **tags):
    job = location.defs.resolve_job_def("collect_results")
    return location.instance.create_run_for_job(
        job,
        status=status,
        tags={"dagster/partition": "essays", **run_tags(location.folder / "essays"), **tags},
    )


def test_a_live_run_is_waited_for_and_a_dead_one_is_not(location, lab, sandbox):
    lab.begin()
    run = _add_run(location, dg.DagsterRunStatus.STARTED)
    assert "under way" in location.tick("batch_sensor").skip_message
    with time_machine.travel(time.time() + 60):
        with lab.open() as study, study.ledger.lock():
            assert "at work" in location.tick("batch_sensor").skip_message
        assert location.tick("batch_sensor").run_requests
    assert location.instance.get_run_by_id(run.run_id).is_failure


def test_failed_runs_are_repeated_under_new_keys_up_to_a_cap(location, lab, sandbox):
    lab.begin()
    keys = set()
    for _ in range(5):
        keys.add(location.tick("batch_sensor").run_requests[0].run_key)
        _add_run(location, dg.DagsterRunStatus.FAILURE)
    assert len(keys) == 5
    assert "last 5 runs failed" in location.tick("batch_sensor").skip_message
    with time_machine.travel(time.time() + 3700):
        assert location.tick("batch_sensor").run_requests


def test_other_peoples_runs_on_the_partitions_are_neither_awaited_nor_closed(location, lab, sandbox):
    @dg.asset(deps=["samples"], partitions_def=dg.DynamicPartitionsDefinition(name="studies"))
    def slow_export(context: dg.AssetExecutionContext):
        with time_machine.travel(time.time() + 600):
            assert location.tick("batch_sensor").run_requests
        assert context.instance.get_run_by_id(context.run.run_id).status == dg.DagsterRunStatus.STARTED

    lab.begin()
    location.defs = dg.Definitions.merge(location.defs, dg.Definitions(assets=[slow_export]))
    assert location.materialize("samples", "slow_export").success


def test_a_broken_study_is_named_first_with_its_error_even_if_it_never_started(location, lab):
    (Lab(lab.folder.parent / "zebra").folder / "study.toml").write_text("[")
    location.tick("study_sensor")
    for sensor in ("batch_sensor", "expired_batch_sensor"):
        first, *_, last = location.tick(sensor).skip_message.splitlines()
        assert first.startswith("zebra:") and "not valid TOML" in first
        assert last.startswith("essays: Not started")


def test_a_renamed_study_loses_its_old_partition_and_other_peoples_stay(location, lab):
    location.instance.add_dynamic_partitions("studies", ["theirs", "not|a|name"])
    location.tick("study_sensor")
    lab.folder.rename(lab.folder.with_name("autumn"))
    location.tick("study_sensor")
    assert set(location.instance.get_dynamic_partitions("studies")) == {"autumn", "theirs", "not|a|name"}


def test_the_sensors_leave_a_slow_batch_in_time_for_a_deadline(location, lab, sandbox):
    sandbox.faults.batch_seconds = 60 * 3600
    lab.set(limits={"deadline": datetime.now() + timedelta(hours=30)})
    lab.begin()
    assert location.tick("batch_sensor").run_requests == []
    with time_machine.travel(time.time() + 29.2 * 3600):
        location.settle()
    assert set(lab.table("judgments").route) == {"batch", "flex"}
    lab.assert_matches(sandbox.bill())
