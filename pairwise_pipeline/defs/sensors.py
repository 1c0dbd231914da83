"""The sensors ask each study's ledger what it owes, so a failed run strands nothing."""

import json
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import dagster as dg

from pairwise_pipeline.defs import jobs
from pairwise_pipeline.defs.assets.batches import batch_status
from pairwise_pipeline.defs.metadata import AS_REPORTED, batch_table
from pairwise_pipeline.defs.resources import PARTITIONS, Studies, study_partitions
from pairwise_pipeline.defs.runs import close_dead_runs, reason_to_wait, recent_runs, run_tags
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import Phase
from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.next_action import NextAction, Task, next_action
from pairwise_pipeline.policy.status import batch_rows
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.study.settings import check_name, load_settings
from pairwise_pipeline.study.study import OpenStudy

# Dagster ends a tick after 60 seconds, and a poll that has just begun may take another 20.
_TICK_SECONDS = 30
_REASONS_SHOWN = 20
_ALL_IS_WELL = (StudyState.NOT_STARTED, StudyState.RUNNING, StudyState.COMPLETE)

Context = dg.SensorEvaluationContext
sensor = partial(dg.sensor, minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)


class Skip(NamedTuple):
    """Why a tick launches nothing for a study."""

    reason: str
    needs_attention: bool = False


@sensor(
    description="Keeps a partition for each folder with a study.toml. Finding a folder never starts spending."
)
def study_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    known, names = set(context.instance.get_dynamic_partitions(PARTITIONS)), studies.names()
    new, lines = [], []
    for name in (name for name in names if name not in known):
        try:
            check_name(name)
            new.append(name)
        except InputError as error:
            lines.append(str(error))
    seen = set(json.loads(context.cursor or "[]"))
    gone = [name for name in sorted(known.difference(names)) if _has_left(context, studies, name, seen)]
    changes: list[dg.AddDynamicPartitionsRequest | dg.DeleteDynamicPartitionsRequest] = []
    if new:
        changes.append(study_partitions.build_add_request(new))
        lines.append(f"Registered {', '.join(new)}.")
    if gone:
        changes.append(study_partitions.build_delete_request(gone))
        lines.append(f"Removed {', '.join(gone)}, whose folder is gone. The runs stay in the history.")
    return dg.SensorResult(
        dynamic_partitions_requests=changes,
        skip_reason=" ".join(lines) or f"No new folder with a study.toml is in {studies.folder}.",
        cursor=json.dumps(sorted(seen.intersection(known).union(names))),
    )


def _has_left(context: Context, studies: Studies, name: str, seen: set[str]) -> bool:
    """Other code can add partitions too, so only one that is known to have been in this folder counts."""
    try:
        folder = studies.path(name)
    except InputError:
        return False
    return not folder.exists() and (name in seen or bool(recent_runs(context.instance, folder)))


@sensor(
    jobs=list(jobs.for_task.values()),
    description="Polls open batches, and launches what a started study owes: ingestion, the next round, "
    "retries of gaps other than expiries, and its results. It spends only what was agreed to.",
)
def batch_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    deadline = time.time() + _TICK_SECONDS
    observations: list[dg.AssetObservation] = []

    def visit(study: OpenStudy) -> dg.RunRequest | Skip:
        before = _progress(study)
        try:
            poll(study, deadline=deadline)
        except Stopped as error:
            return Skip(str(error), needs_attention=True)
        # A batch runs for hours with no Dagster run, so this is how its progress reaches the UI.
        if (after := _progress(study)) and after != before:
            _, shown = batch_table(study, batch_rows(study.ledger.batches.all()), AS_REPORTED)
            observations.append(dg.AssetObservation(batch_status.key, partition=study.name, metadata=shown))
        action = next_action(study)
        if action.expired_batches:
            return Skip(f"{', '.join(action.expired_batches)} expired, which expired_batch_sensor takes up.")
        return _launch(context, study, action)

    return _each_study(context, studies, visit, deadline, observations)


def _progress(study: OpenStudy) -> list[tuple[str | None, int]]:
    """Of each open batch, in steps of 5%."""
    return [(b.status, 20 * b.completed // b.requests) for b in study.ledger.batches.all(Phase.OPEN)]


@sensor(
    job=jobs.for_task[Task.RETRY],
    description="Materializes retry_batches when a batch has expired with requests unanswered. Only those "
    "are sent again, within the study's budget.",
)
def expired_batch_sensor(context: Context, studies: Studies) -> dg.SensorResult:
    def visit(study: OpenStudy) -> dg.RunRequest | Skip:
        if not (study.settings_error or study.ledger.requests.any_to_retry()):
            return Skip("No expired request waits for a retry.")
        action = next_action(study)
        return _launch(context, study, action) if action.expired_batches else _skip(action)

    return _each_study(context, studies, visit, time.time() + _TICK_SECONDS)


def _skip(action: NextAction) -> Skip:
    return Skip(
        f"{action.state.replace('_', ' ')}. {action.next_step}",
        needs_attention=action.state not in _ALL_IS_WELL or bool(action.trouble),
    )


def _launch(context: Context, study: OpenStudy, action: NextAction) -> dg.RunRequest | Skip:
    if not (action.task or action.moving):
        return _skip(action)
    if study.ledger.busy():
        return Skip("Another process is at work on it.")
    runs = recent_runs(context.instance, study.folder)
    if close_dead_runs(context.instance, runs):
        runs = recent_runs(context.instance, study.folder)
    if not action.task:
        return _skip(action)
    if reason := reason_to_wait(runs):
        return Skip(reason, needs_attention=runs[0].dagster_run.is_failure)
    return dg.RunRequest(
        # The last run is in the key, so that work which is still owed after it can be launched again.
        run_key=f"{study.name}/{action.task}/after/{runs[0].dagster_run.run_id if runs else time.time()}",
        job_name=action.task.value,
        partition_key=study.name,
        tags=run_tags(study.folder, action.expired_batches),
    )


def _each_study(
    context: Context,
    studies: Studies,
    visit: Callable[[OpenStudy], dg.RunRequest | Skip],
    deadline: float,
    events: Sequence[dg.AssetObservation] = (),
) -> dg.SensorResult:
    names = studies.registered(context.instance)
    # In a fixed order, a slow study would always use up the time of the same others.
    random.shuffle(names)
    requests, skips = [], {}
    for name in names:
        try:
            if time.time() > deadline:
                outcome: dg.RunRequest | Skip = Skip("Left for the next tick.")
            elif studies.has_ledger(name):
                with OpenStudy(studies.path(name)) as study:
                    outcome = visit(study)
            else:
                load_settings(studies.path(name))
                outcome = Skip("Not started. Materialize it to begin.")
        except (InputError, Stopped) as error:
            outcome = Skip(str(error), needs_attention=True)
        except Exception as error:  # One study's fault must not stop the others.
            context.log.exception(f"{name} could not be looked at.")
            outcome = Skip(f"{type(error).__name__}: {error}", needs_attention=True)
        if isinstance(outcome, Skip):
            skips[name] = outcome
        else:
            requests.append(outcome)
    if requests:
        return dg.SensorResult(run_requests=requests, asset_events=list(events))
    ordered = sorted(skips, key=lambda name: (not skips[name].needs_attention, name))
    lines = [f"{name}: {skips[name].reason}" for name in ordered[:_REASONS_SHOWN]]
    if len(ordered) > _REASONS_SHOWN:
        lines.append(f"And {len(ordered) - _REASONS_SHOWN} more.")
    return dg.SensorResult(
        skip_reason="\n".join(lines) or f"There is no study in {studies.folder} yet.",
        asset_events=list(events),
    )
