"""The asset jobs: three for people, and one for each task that `next_action` can name."""

from typing import Any

import dagster as dg

from pairwise_pipeline.defs import runs
from pairwise_pipeline.defs.assets.batches import (
    PollConfig,
    RetryConfig,
    batch_results,
    batch_status,
    gaps,
    retry_batches,
)
from pairwise_pipeline.defs.assets.comparison import comparison
from pairwise_pipeline.defs.assets.planning import (
    ProviderConfig,
    batch_requests,
    pairs,
    samples,
    submitted_batches,
)
from pairwise_pipeline.policy.next_action import Task


def _job(name: str, description: str, selection: Any, agrees: bool = False, **config: dg.Config) -> Any:
    # A step takes milliseconds, and a process of its own would take seconds to start.
    return dg.define_asset_job(
        str(name),
        selection,
        description=description,
        run_tags={runs.AGREE_TAG: runs.ALL} if agrees else None,
        executor_def=dg.in_process_executor,
        config=dg.RunConfig(ops=config) if config else None,
    )


_STUDY = dg.AssetSelection.groups(runs.GROUP) - dg.AssetSelection.assets(comparison)
# For a command-line run that leaves the result files to a later job.
BEFORE_RESULTS = [
    asset.key for asset in (samples, pairs, batch_requests, submitted_batches, batch_status, batch_results)
]

run_study = _job(
    "run_study",
    "Start a study, or agree to its edits and carry on. The sensors do the rest.",
    _STUDY,
    agrees=True,
)
retry_gaps = _job(
    "retry_gaps",
    "Send every gap again, also those that were given up on, and resume a paused or stopped study.",
    [batch_status, batch_results, gaps, retry_batches],
    agrees=True,
    retry_batches=RetryConfig(reopen=True),
)
cancel_batches = _job(
    "cancel_batches",
    "Cancel the open batches, keep what they answered, and pause the study.",
    [batch_status, batch_results, gaps],
    batch_status=PollConfig(cancel=True),
)


for_task = {
    Task.SEND: _job(
        Task.SEND, "Pair the next round, and send what waits.", [pairs, batch_requests, submitted_batches]
    ),
    Task.COLLECT: _job(Task.COLLECT, "Ingest the batches that have ended.", [batch_status, batch_results]),
    Task.RETRY: _job(Task.RETRY, "Resend the requests that a batch left unanswered.", [retry_batches]),
    Task.PUBLISH: _job(
        Task.PUBLISH,
        "Write the tables and the report, and bring the batches' figures up to date. It sends nothing.",
        dg.AssetSelection.assets(submitted_batches).downstream() & _STUDY,
        # With no call to the provider, all its assets describe the same moment.
        submitted_batches=ProviderConfig(offline=True),
        batch_status=PollConfig(offline=True),
        batch_results=ProviderConfig(offline=True),
        retry_batches=RetryConfig(offline=True),
    ),
}

ALL = [run_study, retry_gaps, cancel_batches, *for_task.values()]
