"""What Dagster's history says about launching another run for a study."""

import time

import dagster as dg

from pairwise_pipeline.defs import jobs

COMMAND_LINE_TAG = "pairwise/command_line"
_FAILURES_BEFORE_RESTING = 5
_REST_SECONDS = 3600
# A living run holds its study's lock, or writes to its log, more often than this.
_SILENT_SECONDS = 20
_OUR_JOBS = {job.name for job in jobs.ALL} | {"__ASSET_JOB"}


def recent_runs(instance: dg.DagsterInstance, name: str) -> list[dg.RunRecord]:
    found = instance.get_run_records(
        dg.RunsFilter(tags={"dagster/partition": name}), limit=2 * _FAILURES_BEFORE_RESTING
    )
    return [record for record in found if record.dagster_run.job_name in _OUR_JOBS]


def close_dead_runs(instance: dg.DagsterInstance, runs: list[dg.RunRecord]) -> bool:
    """A killed run stays STARTED for good. Call this only while nobody holds the study's lock."""
    closed = False
    for record in runs:
        run = record.dagster_run
        if (
            run.status == dg.DagsterRunStatus.STARTED
            and time.time() > (record.start_time or 0) + _SILENT_SECONDS
        ):
            last = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
            if not last or time.time() > last[0].timestamp + _SILENT_SECONDS:
                instance.report_run_failed(run, "Its process is gone. The study carries on from its ledger.")
                closed = True
    return closed


def reason_to_wait(runs: list[dg.RunRecord]) -> str | None:
    for run in (record.dagster_run for record in runs):
        # The ledger's lock tells whether a command-line run is alive.
        if not run.is_finished and COMMAND_LINE_TAG not in run.tags:
            return f"Run {run.run_id[:8]} is under way."
    last = runs[:_FAILURES_BEFORE_RESTING]
    failing = sum(record.dagster_run.is_failure for record in last) == _FAILURES_BEFORE_RESTING
    if failing and time.time() < last[0].update_timestamp.timestamp() + _REST_SECONDS:
        return (
            f"Its last {len(last)} runs failed, so it is tried only once an hour. "
            f"See run {last[0].dagster_run.run_id[:8]}, put the cause right, and materialize the study."
        )
    return None
