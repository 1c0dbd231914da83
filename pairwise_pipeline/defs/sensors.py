"""The sensors keep no cursor. They ask each study's ledger what it owes, so a failed run strands nothing."""

import random
import time
from collections.abc import Callable, Sequence
from functools import partial

import dagster as dg

from pairwise_pipeline.defs import jobs
from pairwise_pipeline.defs.assets import batch_status
from pairwise_pipeline.defs.metadata import batch_table
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.defs.runs import close_dead_runs, reason_to_wait, recent_runs, run_tags
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import Phase
from pairwise_pipeline.policy.next_action import NextAction, Task, next_action
from pairwise_pipeline.results.status import batch_rows
from pairwise_pipeline.steps.poll import poll
from pairwise_pipeline.study.settings import check_name
from pairwise_pipeline.study.study import Study

# Dagster ends a tick after 60 seconds, and a poll that has just begun may take another 20.
_TICK_SECONDS = 30
_REASONS_SHOWN = 20

Context = dg.SensorEvaluationContext
sensor = partial(dg.sensor, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)


@sensor()
def study_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    """Registers each study folder as a partition. Finding a folder never starts spending."""
    known = set(context.instance.get_dynamic_partitions(str(study_partitions.name)))
    new, refused = [], []
    for name in (name for name in studies.names() if name not in known):
        try:
            check_name(name)
            new.append(name)
        except InputError as error:
            refused.append(str(error))
    found = (
        f"Registered {', '.join(new)}." if new else f"No new folder with a study.toml is in {studies.folder}."
    )
    return dg.SensorResult(
        dynamic_partitions_requests=[study_partitions.build_add_request(new)] if new else [],
        skip_reason=" ".join([found, *refused]),
    )


@sensor(jobs=list(jobs.for_task.values()))
def batch_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    """Polls open batches, and launches what a study owes: ingestion, waiting requests, the next round,
    its results, and retries of gaps other than expiries."""
    deadline = time.time() + _TICK_SECONDS

    observations: list[dg.AssetObservation] = []

    def visit(study: Study) -> dg.RunRequest | str:
        before = _progress(study)
        try:
            poll(study, deadline=deadline)
        except Stopped as error:
            return str(error)
        # A batch runs for hours with no Dagster run, so this is how its progress reaches the UI.
        if (after := _progress(study)) and after != before:
            shown = batch_table(study, batch_rows(study.ledger.batches.all()))
            observations.append(dg.AssetObservation(batch_status.key, partition=study.name, metadata=shown))
        action = next_action(study)
        if action.expired_batches:
            return f"{', '.join(action.expired_batches)} expired, which expired_batch_sensor takes up."
        return _launch(context, study, action)

    return _each_study(context, studies, visit, deadline, observations)


def _progress(study: Study) -> list[tuple[str | None, int]]:
    """Of each open batch, in steps of 5%."""
    return [(b.status, 20 * b.completed // b.requests) for b in study.ledger.batches.all(Phase.OPEN)]


@sensor(job=jobs.for_task[Task.RETRY])
def expired_batch_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    """Materializes retry_batches whenever a batch has ended `expired` with `batch_expired` errors."""

    def visit(study: Study) -> dg.RunRequest | str:
        action = next_action(study) if study.ledger.requests.any_to_retry() else None
        if action is None:
            return "No expired request waits for a retry."
        return _launch(context, study, action) if action.expired_batches else action.next_step

    return _each_study(context, studies, visit, time.time() + _TICK_SECONDS)


def _launch(context: Context, study: Study, action: NextAction) -> dg.RunRequest | str:
    if not (action.task or action.moving):
        return f"{action.state.replace('_', ' ')}. {action.next_step}"
    if study.ledger.busy():
        return "Another process is at work on it."
    runs = recent_runs(context.instance, study.folder)
    if close_dead_runs(context.instance, runs):
        runs = recent_runs(context.instance, study.folder)
    if not action.task:
        return action.next_step
    return reason_to_wait(runs) or dg.RunRequest(
        # The last run is in the key, so that work which is still owed after it can be launched again.
        run_key=f"{study.name}/{action.task}/after/{runs[0].dagster_run.run_id if runs else time.time()}",
        job_name=action.task.value,
        partition_key=study.name,
        tags=run_tags(study.folder, action.expired_batches),
    )


def _each_study(
    context: Context,
    studies: Studies,
    visit: Callable[[Study], dg.RunRequest | str],
    deadline: float,
    events: Sequence[dg.AssetObservation] = (),
) -> dg.SensorResult:
    registered = set(context.instance.get_dynamic_partitions(str(study_partitions.name)))
    names = [name for name in studies.names() if name in registered]
    # In a fixed order, a slow study would always use up the time of the same others.
    random.shuffle(names)
    requests, reasons = [], {}
    for name in names:
        try:
            if time.time() > deadline:
                outcome: dg.RunRequest | str = "Left for the next tick."
            elif studies.has_ledger(name):
                with Study(studies.path(name)) as study:
                    outcome = visit(study)
            else:
                outcome = "Not started. Materialize it to begin."
        except InputError as error:
            outcome = str(error)
        except Exception as error:  # One study's fault must not stop the others.
            context.log.exception(f"{name} could not be looked at.")
            outcome = f"{type(error).__name__}: {error}"
        if isinstance(outcome, str):
            reasons[name] = outcome
        else:
            requests.append(outcome)
    if requests:
        return dg.SensorResult(run_requests=requests, asset_events=list(events))
    ordered = sorted(
        reasons, key=lambda name: (reasons[name].startswith(("complete", "No", "Waiting")), name)
    )
    lines = [f"{name}: {reasons[name]}" for name in ordered[:_REASONS_SHOWN]]
    lines += [f"And {len(ordered) - _REASONS_SHOWN} more."] * (len(ordered) > _REASONS_SHOWN)
    return dg.SensorResult(
        skip_reason="\n".join(lines) or f"There is no study in {studies.folder} yet.",
        asset_events=list(events),
    )
