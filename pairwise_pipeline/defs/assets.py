"""The asset graph. Each asset does what the ledger owes, and can be run again at any time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from typing import Any

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.defs.runs import GROUP, Launch, launch_of, steps_of
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.staleness import outputs_of
from pairwise_pipeline.report.checks import run_checks
from pairwise_pipeline.results.estimate import estimate
from pairwise_pipeline.results.publish import publish
from pairwise_pipeline.results.status import status
from pairwise_pipeline.steps.agreement import agree, take_harmless_edits
from pairwise_pipeline.steps.control import cancel, reopen_gaps
from pairwise_pipeline.steps.ingest import collect
from pairwise_pipeline.steps.intake import take_samples
from pairwise_pipeline.steps.pairing import plan_round
from pairwise_pipeline.steps.poll import poll
from pairwise_pipeline.steps.send import send
from pairwise_pipeline.study.study import Study

_PLANNING = ("samples", "pairs", "batch_requests", "submitted_batches")
Context = dg.AssetExecutionContext
Result = dg.MaterializeResult[Any]
study_asset = partial(dg.asset, partitions_def=study_partitions, group_name=GROUP)


def result(*parts: show.Metadata, **more: Any) -> Result:
    return dg.MaterializeResult(
        metadata={name: value for part in (*parts, more) for name, value in part.items()}
    )


@contextmanager
def planned(context: Context, studies: Studies) -> Iterator[Study]:
    """The study with its edits: for good if this run agrees to them, and as a preview if it only looks."""
    with studies.open(context) as study:
        launch = launch_of(context, started=bool(study.ledger.study().started_at) and not study.copy)
        first_step = next(name for name in _PLANNING if name in steps_of(context))
        if launch == Launch.AGREES and context.op.name == first_step:
            proposal = agree(study)
            for line in (*proposal.news, *proposal.estimate.warnings):
                context.log.warning(line)
        if launch != Launch.LOOKS:
            yield study
            return
        take_harmless_edits(study)
        with study.ledger.writing(keep=False):
            for line in take_samples(study).lines():
                context.log.warning(f"Not yet agreed to. {line}")
            yield study


@study_asset()
def samples(context: Context, studies: Studies) -> Result:
    """One row per piece of writing. Edits count only in a run that includes submitted_batches."""
    with planned(context, studies) as study:
        return result(show.sample_table(study), simulated=study.is_sandbox)


@study_asset(deps=[samples])
def pairs(context: Context, studies: Studies) -> Result:
    """One row per ordered pair to judge. An adaptive study gains a round when most of the last is back."""
    with planned(context, studies) as study:
        added, now = plan_round(study), status(study)
        rows = show.request_table(study, now, {"ID1": "string", "ID2": "string", "round": "int"})
        return result(rows, added=added, round=now.round, unpaired=now.unpaired, spared=now.spared_requests)


@study_asset(deps=[pairs])
def batch_requests(context: Context, studies: Studies) -> Result:
    """One row per request, and what the rest of the study should cost. Prompts are not stored."""
    with planned(context, studies) as study:
        plan_round(study)
        snapshot, form = study.snapshot(), study.format
        columns = {"custom_id": "string", "ID1": "string", "ID2": "string", "prompt_bytes": "int"}
        body = json.dumps(form.dialect.body(form.prompt("{SAMPLE_1}", "{SAMPLE_2}")), ensure_ascii=False)
        ahead = {
            name: value for name, value in asdict(estimate(study, snapshot)).items() if value is not None
        }
        return result(show.request_table(study, status(study, snapshot), columns), ahead, body=body)


@study_asset(deps=[batch_requests])
def submitted_batches(context: Context, studies: Studies) -> Result:
    """One row per batch of first attempts. Materializing this starts the study, and spends money."""
    with planned(context, studies) as study:
        plan_round(study)
        send(study, State.WAITING)
        now = status(study)
        return result(
            show.batch_table(study, [b for b in now.batches if not b["retry_of"]]), show.progress(now)
        )


class PollConfig(dg.Config):
    cancel: bool = False
    """Cancel the open batches, keep what they answered, and pause the study."""


@study_asset(deps=[submitted_batches])
def batch_status(context: Context, config: PollConfig, studies: Studies) -> Result:
    """One row per batch, retries included, as the provider last reported it. No run waits for a batch."""
    with studies.open(context, lock=False) as study:
        if config.cancel:
            cancel(study)
        else:
            poll(study, at_once=True)
        now = status(study)
        return result(show.batch_table(study, now.batches), show.progress(now))


@study_asset(deps=[batch_status])
def batch_results(context: Context, studies: Studies) -> Result:
    """One row per batch whose output and error files are in the ledger, joined to requests by custom_id."""
    with studies.open(context) as study:
        collect(study)
        now = status(study)
        ingested = [batch for batch in now.batches if batch["ingested"]]
        return result(show.batch_table(study, ingested, study.home / "batches"), show.progress(now))


@study_asset(deps=[batch_results])
def gaps(context: Context, studies: Studies) -> Result:
    """One row per request that was sent and has no verdict, with the reason and what happens to it next."""
    with studies.open(context) as study:
        now, _ = publish(study, "gaps")
        return result(
            show.result_table(study, "gaps"),
            show.progress(now),
            reasons={str(entry["reason"]): entry["requests"] for entry in now.gap_reasons},
            saved_by_retrying_gaps_usd=now.saved_by_retrying_gaps_usd,
        )


class RetryConfig(dg.Config):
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
        send(study, State.RETRY)
        now = status(study)
        return result(show.batch_table(study, [b for b in now.batches if b["retry_of"]]), show.progress(now))


@study_asset(deps=[batch_results, retry_batches])
def judgments(context: Context, studies: Studies) -> Result:
    """One row per answered request, with its verdict, usage and cost."""
    with studies.open(context) as study:
        now, _ = publish(study, "judgments")
        return result(
            show.result_table(study, "judgments", ["content", "thoughts"]),
            show.progress(now),
            provisional=now.provisional,
        )


@study_asset(deps=[judgments])
def scores(context: Context, studies: Studies) -> Result:
    """One row per sample, best first, with its score, its 95% interval and its range of ranks."""
    with studies.open(context) as study:
        now, fit = publish(study, "scores")
        figures = (
            {"reliability": fit["reliability"], "position_effect": fit["position"]["value"]}
            if fit["judgments"]
            else {}
        )
        return result(
            show.result_table(study, "scores", fit["sample_columns"]),
            figures,
            provisional=now.provisional,
            simulated=now.simulated,
        )


@study_asset(deps=[scores])
def report(context: Context, studies: Studies) -> Result:
    """One self-contained HTML page. Its rows here are the checks that it opens with."""
    with studies.open(context) as study:
        now, page = publish(study, *outputs_of(study))
        found = run_checks(study.ledger.outputs()["scores"].summary, complete=not now.provisional)
        rows = [{"check": name, "outcome": str(f.outcome), "message": f.message} for name, f in found.items()]
        columns = {"check": "string", "outcome": "string", "message": "string"}
        return result(
            show.table(len(rows), columns, rows, study.results / "report.html"),
            show.progress(now),
            page,
            provisional=now.provisional,
        )
