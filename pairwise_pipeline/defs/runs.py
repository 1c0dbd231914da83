"""Who launched a run, and what Dagster's history says about launching another."""

import time
from collections.abc import Sequence

import dagster as dg
from upath import UPath

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.next_action import Task
from pairwise_pipeline.policy.status import Status
from pairwise_pipeline.study.study import OpenStudy, digest

GROUP = "pairwise"
COMMAND_LINE_TAG = "pairwise/command_line"
EXPIRED_BATCH_TAG = "pairwise/expired_batch"
# On the runs that materialize nothing but one study's assets. Its value stands for the study's folder.
_STUDY_TAG = "pairwise/study_folder"
# A run agrees to all that a study's files ask for, or only to the edits of one that a person has started.
AGREE_TAG, ALL, EDITS = "pairwise/agree", "all", "edits"
_AUTOMATIC = ("dagster/sensor_name", "dagster/schedule_name", "dagster/auto_materialize")
_FAILURES_BEFORE_RESTING = 5
_REST_SECONDS = 3600
# A living run holds its study's lock, or writes to its log, more often than this.
_SILENT_SECONDS = 20

StepContext = dg.AssetExecutionContext | dg.AssetCheckExecutionContext | dg.OpExecutionContext


def is_by_person(context: StepContext) -> bool:
    """Whether the run says that a person agrees to it: a launch in the UI, or a run with AGREE_TAG.

    Any job's tags go with its runs, so a job's own tag does not speak for a sensor or a schedule that
    launches it. The command line asks for consent, and reports how the study ended, outside its runs.
    """
    tags = context.run.tags
    if COMMAND_LINE_TAG in tags or "dagster/retry_number" in tags:
        return False
    stated = tags.get("dagster/from_ui") == "true" or tags.get(AGREE_TAG) == ALL
    return tags.get(AGREE_TAG) == EDITS or (stated and not any(tag in tags for tag in _AUTOMATIC))


def gives_consent(context: StepContext, study: OpenStudy) -> bool:
    if context.run.tags.get(AGREE_TAG) == EDITS and (study.copy or not study.ledger.study().started_at):
        return False
    return is_by_person(context)


def fail_if_held_up(context: StepContext, now: Status) -> None:
    """A person who asks for requests to be sent must not get a green run if the study cannot go on."""
    if is_by_person(context) and now.state in (StudyState.OVER_BUDGET, StudyState.PAUSED, StudyState.STOPPED):
        raise Stopped(f"{now.study} is {now.state.replace('_', ' ')}. {now.next_step}")


def run_tags(folder: UPath, expired_batches: Sequence[str] = ()) -> dict[str, str]:
    expired = {EXPIRED_BATCH_TAG: ",".join(expired_batches)} if expired_batches else {}
    return {_STUDY_TAG: digest(str(folder))[:12], **expired}


def mark_as_ours(context: StepContext, folder: UPath) -> None:
    """A run that also has other people's assets can be silent for hours, so it is not ours to close."""
    run, layer = context.run, context.job_def.asset_layer
    if _STUDY_TAG not in run.tags and all(
        layer.get(key).group_name == GROUP for key in layer.selected_asset_keys
    ):
        context.instance.add_run_tags(run.run_id, run_tags(folder))


def recent_runs(instance: dg.DagsterInstance, folder: UPath) -> Sequence[dg.RunRecord]:
    return instance.get_run_records(dg.RunsFilter(tags=run_tags(folder)), limit=2 * _FAILURES_BEFORE_RESTING)


def close_dead_runs(instance: dg.DagsterInstance, runs: Sequence[dg.RunRecord]) -> bool:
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


def reason_to_wait(runs: Sequence[dg.RunRecord]) -> str | None:
    for run in (record.dagster_run for record in runs):
        # The ledger's lock tells whether a command-line run is alive.
        if not run.is_finished and COMMAND_LINE_TAG not in run.tags:
            return f"Run {run.run_id[:8]} is under way."
    last = runs[:_FAILURES_BEFORE_RESTING]
    # A person's run fails to tell them the cause. Once that is put right, nothing should wait an hour.
    failed = [run for run in (r.dagster_run for r in last) if run.is_failure and run.job_name in list(Task)]
    if (
        len(failed) == _FAILURES_BEFORE_RESTING
        and time.time() < last[0].update_timestamp.timestamp() + _REST_SECONDS
    ):
        return (
            f"Its last {len(last)} runs failed, so it is tried only once an hour. "
            f"See run {last[0].dagster_run.run_id[:8]}, put the cause right, and materialize the study."
        )
    return None
