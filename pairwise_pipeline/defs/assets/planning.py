"""From the samples to the first attempts. A run that stops short of submitted_batches only looks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.building import Context, Result, result, study_asset
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.defs.runs import Launch, fail_if_held_up, launch_of, steps_of
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.estimate import estimate
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.steps.intake.consent import agree, take_harmless_edits
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.steps.pairing import plan_round
from pairwise_pipeline.steps.sending.send import send
from pairwise_pipeline.study.study import Study, digest

_PLANNING = ("samples", "pairs", "batch_requests", "submitted_batches")


@contextmanager
def planned(
    context: Context, studies: Studies, same_server: bool = False, same_model: bool = False
) -> Iterator[Study]:
    """The study with its edits: for good if this run agrees to them, and as a preview if it only looks."""
    with studies.open(context) as study:
        launch = launch_of(context, started=bool(study.ledger.study().started_at) and not study.copy)
        is_first = context.asset_key.path[-1] == next(name for name in _PLANNING if name in steps_of(context))
        if launch == Launch.AGREES and is_first:
            proposal = agree(study, same_server=same_server, same_model=same_model)
            for line in (*proposal.news, *proposal.estimate.warnings):
                context.log.warning(line)
        if launch != Launch.LOOKS:
            yield study
            return
        take_harmless_edits(study)
        with study.ledger.writing(keep=False):
            edits = take_samples(study)
            if is_first:
                for line in edits.lines():
                    context.log.warning(f"Not yet agreed to. {line}")
            yield study


def _pairs_version(study: Study, now: Status) -> str:
    """Pairs are only ever added, until the samples or the design change."""
    record = study.ledger.study()
    return digest(record.source, record.design, now.planned - now.unpaired)


class SamplesConfig(dg.Config):
    same_server: bool = False
    """Confirm that the judge's new address is the same server, in a run that includes submitted_batches."""
    same_model: bool = False
    """Confirm, in such a run, that the answers which came under a new name are the same model's."""


@study_asset()
def samples(context: Context, config: SamplesConfig, studies: Studies) -> Result:
    """One row per piece of writing. Edits count only in a run that includes submitted_batches."""
    with planned(context, studies, config.same_server, config.same_model) as study:
        version = digest(study.ledger.study().source)
        return result(version, show.sample_table(study), simulated=study.is_sandbox)


@study_asset(deps=[samples])
def pairs(context: Context, studies: Studies) -> Result:
    """One row per ordered pair to judge. An adaptive study gains a round when most of the last is back."""
    with planned(context, studies) as study:
        added, now = plan_round(study), status(study)
        return result(
            _pairs_version(study, now),
            show.request_table(study, now, {"ID1": "string", "ID2": "string", "round": "int"}),
            added=added,
            round=now.round,
            unpaired=now.unpaired,
            spared=now.spared_requests,
        )


@study_asset(deps=[pairs])
def batch_requests(context: Context, studies: Studies) -> Result:
    """One row per request, with the prompt, and what the rest of the study was then expected to cost."""
    with planned(context, studies) as study:
        plan_round(study)
        snapshot = study.snapshot()
        now, ahead = status(study, snapshot), asdict(estimate(study, snapshot))
        columns = {"custom_id": "string", "ID1": "string", "ID2": "string", "prompt_bytes": "int"}
        return result(
            digest(_pairs_version(study, now), study.judge),
            show.request_table(study, now, columns),
            # What is spent goes on changing after this asset has run.
            {name: value for name, value in ahead.items() if name != "spent_usd" and value not in (None, [])},
            show.request(study),
        )


@study_asset(deps=[batch_requests])
def submitted_batches(context: Context, studies: Studies) -> Result:
    """One row per batch of first attempts, as it was sent. batch_results shows what came of it.

    Materializing this starts the study, agrees to its edits, and spends money.
    """
    with planned(context, studies) as study:
        plan_round(study)
        send(study, State.WAITING)
        now = status(study)
        fail_if_held_up(context, now)
        sent = [batch for batch in now.batches if not batch["retry_of"]]
        return result(*show.batch_table(study, sent, show.AS_SENT), simulated=now.simulated)
