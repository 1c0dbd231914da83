"""From the samples to the first attempts. Only submitted_batches consents to edits, and spends."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.building import Context, Result, result, study_asset
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.defs.runs import fail_if_held_up, gives_consent, is_by_person
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.estimate import estimate
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.steps.intake.consent import agree, confirm_same_judge, previewing
from pairwise_pipeline.steps.pairing import plan_round
from pairwise_pipeline.steps.sending.send import send
from pairwise_pipeline.study.study import OpenStudy, digest


@contextmanager
def as_planned(context: Context, study: OpenStudy) -> Iterator[None]:
    """A person is shown the study with its edits. Any other run works on what was agreed to."""
    if not is_by_person(context):
        yield
        return
    with previewing(study) as warnings:
        for line in warnings:
            context.log.warning(line)
        yield


def _pairs_version(study: OpenStudy, now: Status) -> str:
    """Pairs are only ever added, until the samples or the design change."""
    record = study.ledger.study()
    return digest(record.source, record.design, now.planned - now.unpaired)


class SamplesConfig(dg.Config):
    same_server: bool = False
    """Confirm that the judge's new address is the same server."""
    same_model: bool = False
    """Confirm that the answers which came under a new name are the same model's."""


@study_asset()
def samples(context: Context, config: SamplesConfig, studies: Studies) -> Result:
    """One row per piece of writing. Edits that change what is bought count from submitted_batches on."""
    # One transaction, so that nothing is confirmed if the study's files turn out to be at fault.
    with studies.open(context) as study, study.ledger.writing():
        if is_by_person(context):
            confirm_same_judge(study, config.same_server, config.same_model)
        with as_planned(context, study):
            version = digest(study.ledger.study().source)
            return result(version, show.sample_table(study), simulated=study.is_sandbox)


@study_asset(deps=[samples])
def pairs(context: Context, studies: Studies) -> Result:
    """One row per ordered pair to judge. An adaptive study gains a round when most of the last is back."""
    with studies.open(context) as study, as_planned(context, study):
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
    with studies.open(context) as study, as_planned(context, study):
        plan_round(study)
        snapshot = study.snapshot()
        now, ahead = status(study, snapshot), asdict(estimate(study, snapshot))
        columns = {"custom_id": "string", "ID1": "string", "ID2": "string", "prompt_bytes": "int"}
        return result(
            digest(_pairs_version(study, now), study.judge),
            show.request_table(study, now, columns),
            # What is spent goes on changing after this asset has run.
            {
                name: value
                for name, value in ahead.items()
                if name not in ("spent_usd", "unconfirmed_usd") and value not in (None, [])
            },
            show.request(study),
        )


class ProviderConfig(dg.Config):
    offline: bool = False
    """Call no provider, and only describe the batches as the ledger has them."""


@study_asset(deps=[batch_requests])
def submitted_batches(context: Context, config: ProviderConfig, studies: Studies) -> Result:
    """One row per batch of first attempts, as it was sent. batch_results shows what came of it.

    Materializing this in the UI starts the study, agrees to its edits, and spends money.
    """
    with studies.open(context) as study:
        if not config.offline:
            if gives_consent(context, study):
                proposal = agree(study)
                for line in (*proposal.news, *proposal.estimate.warnings):
                    context.log.warning(line)
            plan_round(study)
            send(study, State.WAITING)
            fail_if_held_up(context, status(study))
        now = status(study)
        sent = [batch for batch in now.batches if not batch["retry_of"]]
        return result(*show.batch_table(study, sent, show.AS_SENT), simulated=now.simulated)
