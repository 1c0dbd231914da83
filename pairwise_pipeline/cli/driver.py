"""Running a study's Dagster jobs in this process, in place of the daemon."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg
from dagster._core.errors import DagsterExecutionInterruptedError
from filelock import FileLock

from pairwise_pipeline.cli.dagster_instance import dagster_home, held_open
from pairwise_pipeline.definitions import pipeline
from pairwise_pipeline.defs.resources import study_partitions
from pairwise_pipeline.defs.runs import COMMAND_LINE_TAG, close_dead_runs, recent_runs
from pairwise_pipeline.defs.sensors import EXPIRED_BATCH_TAG
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.schema import Phase
from pairwise_pipeline.policy.next_action import Owed, Task, owed
from pairwise_pipeline.steps.poll import poll
from pairwise_pipeline.study.study import Study

# How long a failing provider is waited for: briefly if it has never answered, and otherwise for many polls.
_PATIENCE_SECONDS, _PATIENCE_POLLS = 20, 30
# Capturing a run's output would take the terminal from the progress display.
_NO_OUTPUT_CAPTURE = {
    "compute_logs": {
        "module": "dagster._core.storage.noop_compute_log_manager",
        "class": "NoOpComputeLogManager",
    }
}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


@dataclass(frozen=True)
class Driver:
    study: Study
    instance: dg.DagsterInstance
    definitions: dg.Definitions

    def launch(self, job: str, tags: dict[str, str] | None = None, **config: dict[str, Any]) -> None:
        ops = {name: {"config": values} for name, values in config.items()}
        try:
            with held_open(Path(self.instance.root_directory)):
                self.definitions.resolve_job_def(job).execute_in_process(
                    run_config={**_QUIET, "ops": ops},
                    instance=self.instance,
                    partition_key=self.study.name,
                    tags={COMMAND_LINE_TAG: "true", **(tags or {})},
                )
        except dg.Failure as failure:
            raise failure.__cause__ or failure from None
        except DagsterExecutionInterruptedError:
            raise KeyboardInterrupt from None

    def follow(self, wait: bool) -> None:
        """Do what the study owes until it ends, or, without `wait`, until it is the provider's turn."""
        folder = self.study.folder
        while True:
            # Opened afresh, so that a raised budget counts at once.
            with Study(folder) as study:
                if wait:
                    poll(study)
                outlook = owed(study)
                self._check(study, outlook, wait)
                busy, pause = study.ledger.busy(), min(study.limits.poll_seconds, 5)
            if not wait and (busy or outlook.task in (None, Task.COLLECT)):
                return
            if outlook.task and not busy:
                tags = {EXPIRED_BATCH_TAG: outlook.expired_batch} if outlook.expired_batch else {}
                self.launch(outlook.task.value, tags)
            elif outlook.moving or busy:
                time.sleep(pause)
            else:
                return

    def _check(self, study: Study, outlook: Owed, wait: bool) -> None:
        if not (trouble := outlook.trouble) or trouble.activity == "queue":
            return
        if trouble.needs_person:
            raise Stopped(trouble.message)
        batches = study.ledger.batches.all()
        if any(batch.phase == Phase.CREATING for batch in batches) and trouble.activity == "send":
            return
        reached = any(batch.batch_id and (batch.route == "batch" or batch.metered) for batch in batches)
        patience = max(_PATIENCE_SECONDS, _PATIENCE_POLLS * study.limits.poll_seconds * reached)
        if not wait or (time.time() > trouble.since + patience and trouble.strikes > 3):
            cause = trouble.message.partition(" Nothing is lost")[0]
            raise Stopped(f"{cause} Nothing is lost: run the study again later.")


@contextmanager
def driving(study: Study) -> Iterator[Driver]:
    home = dagster_home(study.folder.parent)
    # Two first runs at once would both create Dagster's tables.
    with FileLock(home / "setup.lock"):
        try:
            instance = dg.DagsterInstance.local_temp(str(home), _NO_OUTPUT_CAPTURE)
        except dg.DagsterError as error:
            raise InputError(f"Dagster cannot use {home}: {error}") from None
        instance.add_dynamic_partitions(str(study_partitions.name), [study.name])
    with instance:
        if not study.ledger.busy():
            close_dead_runs(instance, recent_runs(instance, study.name))
        # A person's run tries at once, and is as patient as a first one.
        study.ledger.clear_trouble("send", "poll", "search", "ingest", "clean")
        yield Driver(study, instance, pipeline(str(study.folder.parent)))
