"""The jobs: three for people, and one for each thing that a study can owe."""

from typing import Any

import dagster as dg

from pairwise_pipeline.defs import assets as a
from pairwise_pipeline.defs.runs import GROUP
from pairwise_pipeline.policy.next_action import Task


def _job(name: str, description: str, selection: Any, **config: dg.Config) -> Any:
    # A step takes milliseconds, and a process of its own would take seconds to start.
    return dg.define_asset_job(
        name,
        selection,
        description=description,
        executor_def=dg.in_process_executor,
        config=dg.RunConfig(ops=config) if config else None,
    )


_COLLECTING = [a.batch_status, a.batch_results, a.gaps]

run_study = _job(
    "run_study",
    "Start a study, or take up its edits and carry on. The sensors do the rest.",
    dg.AssetSelection.groups(GROUP),
)
retry_gaps = _job(
    "retry_gaps",
    "Send every gap again, also those that were given up on, and resume a paused or stopped study.",
    [*_COLLECTING, a.retry_batches],
    retry_batches=a.RetryConfig(reopen=True),
)
cancel_batches = _job(
    "cancel_batches",
    "Cancel the open batches, keep what they answered, and pause the study.",
    _COLLECTING,
    batch_status=a.PollConfig(cancel=True),
)

for_task = {
    task: _job(task.value, description, selection)
    for task, description, selection in [
        (
            Task.SEND,
            "Pair the next round, and send what waits.",
            [a.pairs, a.batch_requests, a.submitted_batches],
        ),
        (Task.COLLECT, "Ingest the batches that have ended.", _COLLECTING),
        (Task.RETRY, "Resend the requests that a batch left unanswered.", [a.retry_batches]),
        (Task.PUBLISH, "Write the tables and the report.", [a.gaps, a.judgments, a.scores, a.report]),
    ]
}

ALL = [run_study, retry_gaps, cancel_batches, *for_task.values()]
