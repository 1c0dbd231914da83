"""Running a study's Dagster jobs in this process, in place of the daemon."""

import signal
import socket
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import dagster as dg

from pairwise_pipeline.commands.dagster_instance import dagster_home, setup_lock
from pairwise_pipeline.definitions import pipeline
from pairwise_pipeline.defs.jobs import BEFORE_RESULTS
from pairwise_pipeline.defs.resources import PARTITIONS
from pairwise_pipeline.defs.runs import COMMAND_LINE_TAG, close_dead_runs, recent_runs, run_tags
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import Activity, Phase, Route, Trouble
from pairwise_pipeline.policy.backoff import has_passed
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.publish.outputs import files_are_in_place
from pairwise_pipeline.steps.sending.live import NO_ROOM
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.tuning import interruptible

# How long a failing provider is waited for: briefly if it has never answered, and otherwise for many polls.
_PATIENCE_SECONDS, _PATIENCE_POLLS = 20, 30
# These hold for the command's own runs, whatever the history's dagster.yaml says.
_OVERRIDES = {
    "telemetry": {"enabled": False},
    # Capturing a run's output would take the terminal from the progress display.
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    },
}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
# Siblings share it, so that each job is built once.
_pipeline = lru_cache(maxsize=4)(pipeline)


@dataclass(frozen=True)
class Driver:
    study: OpenStudy
    instance: dg.DagsterInstance
    definitions: dg.Definitions

    def launch(
        self,
        name: str,
        expired_batches: Sequence[str] = (),
        assets: Sequence[dg.AssetKey] | None = None,
        **config: dict[str, Any],
    ) -> None:
        """`config` is by asset, and is laid over the job's own."""
        job = self.definitions.resolve_job_def(name)
        # Dagster drops all of a job's own config if a run brings any, as ours do to be quiet.
        ops = job.get_run_config_for_partition_key(self.study.name).get("ops", {})
        ops = ops | {asset: {"config": values} for asset, values in config.items()}
        try:
            with _losing_no_interrupt(), warnings.catch_warnings():
                # Inside a notebook's event loop, Dagster drops a clean-up that it has no need of.
                warnings.filterwarnings("ignore", "coroutine .*shutdown_asyncgens", RuntimeWarning)
                job.execute_in_process(
                    run_config={**_QUIET, "ops": ops},
                    instance=self.instance,
                    asset_selection=assets,
                    partition_key=self.study.name,
                    tags={COMMAND_LINE_TAG: "true", **run_tags(self.study.folder, expired_batches)},
                )
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        except dg.DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None

    def start(self, wait: bool) -> None:
        """Launch run_study. Where it can, it leaves the result files to `follow`, which writes those due."""
        snapshot = self.study.snapshot()
        action = next_action(self.study, snapshot)
        if snapshot.finished:
            in_history = bool(recent_runs(self.instance, self.study.folder))
            skip_results = in_history and action.may_publish and files_are_in_place(self.study, snapshot)
            if skip_results and not action.task:
                return
        else:
            skip_results = wait and action.moving
        self.launch("run_study", assets=BEFORE_RESULTS if skip_results else None)

    def follow(self, wait: bool, send: bool = True) -> Iterator[float]:
        """Do the study's next actions until it ends, or, without `wait`, until it is the provider's turn.

        After each step it yields the seconds to wait before the next.
        """
        while True:
            # The study is opened afresh, so that a raised budget counts at once.
            with OpenStudy(self.study.folder) as study:
                if wait:
                    poll(study)
                snapshot = study.snapshot()
                action = next_action(study, snapshot)
                if action.trouble:
                    _give_up_if_lasting(study, action.trouble, wait)
                busy, pause = study.ledger.busy(), min(study.limits.poll_seconds, 5)
            task, moving = action.task, action.moving
            if not send and task in (Task.SEND, Task.RETRY):
                task, moving = None, any(not batch.problem for batch in snapshot.unsettled)
            if not wait and (busy or task in (None, Task.COLLECT)):
                return
            if task and not busy:
                self.launch(task.value, action.expired_batches)
                yield 0
            elif moving or busy:
                yield pause
            else:
                return


@contextmanager
def _losing_no_interrupt() -> Iterator[None]:
    """Dagster drops a Ctrl-C or SIGTERM that comes after a run's last step, and the study would spend on.

    One that comes in the middle of a query can end as a database's error. Both are raised as what they are.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    reader, writer = socket.socketpair()
    with reader, writer:
        reader.setblocking(False)
        writer.setblocking(False)
        usual = signal.set_wakeup_fd(writer.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(usual)
            with suppress(BlockingIOError):
                if {signal.SIGINT, signal.SIGTERM} & set(reader.recv(4096)):
                    raise KeyboardInterrupt from None


def _give_up_if_lasting(study: OpenStudy, trouble: Trouble, wait: bool) -> None:
    if trouble.activity == Activity.QUEUE:
        return
    if trouble.needs_person:
        raise Stopped(trouble.text)
    batches = study.ledger.batches.all()
    if any(batch.phase == Phase.CREATING for batch in batches) and trouble.activity == Activity.SEND:
        return
    if wait and batches and batches[-1].status == NO_ROOM:
        return
    reached = any(batch.batch_id and (batch.route == Route.BATCH or batch.with_usage) for batch in batches)
    patience = max(_PATIENCE_SECONDS, _PATIENCE_POLLS * study.limits.poll_seconds if reached else 0)
    if not wait or (has_passed(patience, trouble.since) and trouble.strikes > 3):
        raise Stopped(f"{trouble.message} Nothing is lost: run the study again later.")


@contextmanager
def driving(study: OpenStudy) -> Iterator[Driver]:
    home = dagster_home(study.folder.parent)
    with setup_lock(home):
        try:
            instance = dg.DagsterInstance.local_temp(str(home), _OVERRIDES)
        except dg.DagsterError as error:
            raise InputError(f"Dagster cannot use {home}: {error}") from None
        instance.add_dynamic_partitions(PARTITIONS, [study.name])
    # Dagster looks that partition up four times for each asset, which takes a tenth of a small study's time.
    instance.has_dynamic_partition = cache(instance.has_dynamic_partition)  # type: ignore[method-assign]
    with instance, interruptible():
        if not study.ledger.busy():
            close_dead_runs(instance, recent_runs(instance, study.folder))
        # A person's run tries at once, and is as patient as a first one.
        study.ledger.clear_trouble(*(activity for activity in Activity if activity != Activity.QUEUE))
        yield Driver(study, instance, _pipeline(str(study.folder.parent)))
