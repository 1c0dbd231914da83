"""From open batches to their answers, their gaps and the retries."""

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.assets.planning import ProviderConfig, submitted_batches
from pairwise_pipeline.defs.building import Context, Result, result, study_asset
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.defs.runs import fail_if_held_up
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.status import batch_rows, status
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.steps.control import cancel, reopen_gaps
from pairwise_pipeline.steps.sending.ingest import collect
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.steps.sending.send import send


class PollConfig(ProviderConfig):
    cancel: bool = False
    """Cancel the open batches, keep what they answered, and pause the study."""


@study_asset(deps=[submitted_batches])
def batch_status(context: Context, config: PollConfig, studies: Studies) -> Result:
    """One row per batch, retries included, as the provider last reported it. No run waits for a batch."""
    with studies.open(context, lock=False) as study:
        if config.cancel:
            cancel(study)
        elif not config.offline:
            poll(study, at_once=True)
        batches = batch_rows(study.ledger.batches.all())
        return result(*show.batch_table(study, batches, show.AS_REPORTED))


@study_asset(deps=[batch_status])
def batch_results(context: Context, config: ProviderConfig, studies: Studies) -> Result:
    """One row per batch whose answers are in the ledger, joined to their requests by custom_id."""
    with studies.open(context) as study:
        if not config.offline:
            collect(study)
        now = status(study)
        ingested = [batch for batch in now.batches if batch["ingested"]]
        return result(
            *show.batch_table(study, ingested, show.AS_INGESTED),
            show.expiries(now),
            show.progress(now),
            path=dg.MetadataValue.path(str(study.home / "batches")),
        )


@study_asset(deps=[batch_results], kinds=show.TABLE_KINDS)
def gaps(context: Context, studies: Studies) -> Result:
    """One row per request that was sent and has no verdict, with the reason and what happens to it next."""
    with studies.open(context) as study:
        now, _ = publish(study, "gaps")
        return result(
            show.file_version(study, "gaps.parquet", "batches.parquet"),
            # A provider's message may quote a text.
            show.result_table(study, "gaps", private=["message"]),
            show.progress(now),
            reasons={str(entry["reason"]): entry["requests"] for entry in now.gap_reasons},
            saved_by_retrying_gaps_usd=now.saved_by_retrying_gaps_usd,
        )


class RetryConfig(ProviderConfig):
    reopen: bool = False
    """Also resend the gaps that were given up on, and resume a paused or stopped study."""
    live: bool = False
    """Reopen the gaps on the live route, at the full price."""


@study_asset(deps=[gaps])
def retry_batches(context: Context, config: RetryConfig, studies: Studies) -> Result:
    """One row per batch that resends only the requests an earlier batch left unanswered."""
    with studies.open(context) as study:
        if config.reopen or config.live:
            reopen_gaps(study, config.live)
        if not config.offline:
            send(study, State.RETRY)
        now = status(study)
        if not config.offline:
            fail_if_held_up(context, now)
        retries = [batch for batch in now.batches if batch["retry_of"]]
        return result(
            *show.batch_table(study, retries, show.AS_INGESTED), show.expiries(now), show.progress(now)
        )
