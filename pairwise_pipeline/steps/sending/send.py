"""Claiming requests and sending them."""

import time
from uuid import uuid4

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.requests import Backlog, Unsent
from pairwise_pipeline.ledger.rows import Activity, Batch, Hold, Phase, Route, State
from pairwise_pipeline.policy.approval import BOUGHT_ELSEWHERE, barred
from pairwise_pipeline.policy.capacity import Capacity, Claim
from pairwise_pipeline.policy.routes import route_of
from pairwise_pipeline.providers.base import BatchState, Fault, Lines, ProviderError, Refusal
from pairwise_pipeline.steps.sending.attempts import attempting
from pairwise_pipeline.steps.sending.live import ask_live
from pairwise_pipeline.steps.sending.outcomes import record_refusal
from pairwise_pipeline.steps.sending.poll import open_fields
from pairwise_pipeline.steps.sending.recover import abandon
from pairwise_pipeline.study.progress_mark import bought_elsewhere, mark_claim, mark_progress, new_lineage
from pairwise_pipeline.study.shared_queue import siblings_ahead, tell_siblings
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars


def send(study: OpenStudy, state: State) -> None:
    """Send the requests that are WAITING, or those to RETRY, as far as there is room."""
    snapshot = study.snapshot()
    backlogs = [backlog for backlog in snapshot.backlogs if backlog.state == state]
    if backlogs and siblings_ahead(study):
        backlogs = [backlog for backlog in backlogs if route_of(study, snapshot, backlog) != Route.BATCH]
    if not backlogs or barred(study, snapshot):
        return
    with attempting(study, Activity.SEND):
        prepare(study, snapshot)
        if bought_elsewhere(study):
            study.ledger.update_study(hold=Hold.FAILED, hold_message=BOUGHT_ELSEWHERE)
            return
        _send_backlogs(study, backlogs, Capacity(study, snapshot))
    tell_siblings(study)


def _send_backlogs(study: OpenStudy, backlogs: list[Backlog], capacity: Capacity) -> None:
    for backlog in backlogs:
        while capacity.can_finish and (claim := capacity.next_claim(backlog)):
            batch = send_batch(study, claim)
            if not batch or batch.refusal in (Refusal.QUEUE_FULL, Refusal.TOO_EARLY):
                return
            if batch.phase == Phase.OPEN:
                capacity.take(claim)
            elif (snapshot := study.snapshot()).held:
                return
            else:
                capacity = Capacity(study, snapshot)


def prepare(study: OpenStudy, snapshot: Snapshot) -> None:
    """What must be so before anything is claimed."""
    try:
        study.check_model()
    except InputError as error:
        raise ProviderError(Fault.REJECTED, str(error)) from None
    paid = [batch for batch in snapshot.of_this_judge if batch.answered or batch.unusable]
    # The sandbox and a real model can take turns at one address.
    if paid and not study.is_sandbox and study.client.simulates() != any(batch.simulated for batch in paid):
        then, now = (
            ("a real model", "the sandbox") if study.client.simulates() else ("the sandbox", "another")
        )
        raise ProviderError(
            Fault.REJECTED,
            f"This study's answers came from {then}, but its server is now {now}, and the two do not make "
            "one scale. Bring that server back, or start a sibling study with `pairwise init FOLDER --like`",
        )


def send_batch(study: OpenStudy, claim: Claim) -> Batch | None:
    """The batch as it stands after sending, or None if the study was put on hold meanwhile."""
    client = study.client
    # A call that breaks off may be billed, so none is made to a server that is known to be down.
    if claim.route != Route.BATCH and client.is_down():
        raise ProviderError(Fault.UNREACHABLE, f"{study.dialect.server} is unreachable, or down")
    if not (batch := _claim(study, claim)):
        return None
    # An older ledger would not know of the upload that follows, and so would never delete it.
    mark_progress(study)
    mark_claim(study, batch)
    if claim.route != Route.BATCH:
        study.say(
            f"Making {batch.requests:,} {claim.route} calls, for at most {dollars(batch.reserved_usd)}."
        )
        try:
            ask_live(study, batch)
        finally:
            study.ledger.flush()
            mark_progress(study)
    else:
        study.say(f"Submitting a batch of {batch.requests:,} requests.")
        _submit(study, batch, _lines(study, claim.requests, batch.token))
    return study.ledger.batches.get(batch.key)


def _claim(study: OpenStudy, claim: Claim) -> Batch | None:
    ledger, keys, tariff = study.ledger, claim.requests.key, study.dialect.tariff
    if not ledger.study().lineage:
        new_lineage(study)
    token = f"{uuid4().hex[:20]}{ledger.study().lineage}"
    live = {
        "phase": Phase.OPEN,
        "batch_id": f"live_{token[:12]}",
        "state": BatchState.RUNNING,
        "status": BatchState.RUNNING.value,
        "calls_at_once": study.calls_at_once(claim.route),
        "cleaned": True,
    }
    with ledger.writing():
        record = ledger.study()
        if record.hold:
            return None
        # The recorded judge gains any entry that is newer than the study.
        ledger.update_study(judge=study.judge | (record.judge or {}))
        batch = ledger.batches.add(
            **{name: value for name, value in claim._asdict().items() if name != "requests"},
            **(live if claim.route != Route.BATCH else {"phase": Phase.CLAIMED}),
            token=token,
            requests=len(keys),
            first_request=keys[0],
            last_request=keys[-1],
            round=max(claim.requests.round),
            judge=record.judge_id,
            output_cap=study.dialect.output_cap,
            model=tariff.model,
            price_list=tariff.price_list,
            own_prices=tariff.own,
            markup=tariff.markup,
            simulated=study.is_sandbox,
            created_at=time.time(),
        )
        if not ledger.requests.claim(keys, batch.key):
            raise Stopped("Another process claimed these requests first. Run the study again.")
    return batch


def _lines(study: OpenStudy, requests: Unsent, token: str) -> Lines:
    texts = study.escaped_texts({*requests.first, *requests.second})
    first, second = ([texts[key] for key in keys] for keys in (requests.first, requests.second))
    contexts = study.escaped_contexts(requests.first, requests.second)
    return study.format.lines(requests.custom_id, first, second, token, contexts)


def _submit(study: OpenStudy, batch: Batch, lines: Lines) -> None:
    batches = study.ledger.batches
    try:
        handle = study.client.stage(batch.token, lines)
    except ProviderError as error:
        _turned_away(study, batch, error, uploaded=error.fault == Fault.UNCLEAR)
        return
    if not batches.update(batch.key, only_in=Phase.CLAIMED, phase=Phase.CREATING, handle=handle):
        return
    mark_progress(study)
    try:
        remote = study.client.create(batch.intent._replace(handle=handle), lines)
    except ProviderError as error:
        if error.fault == Fault.UNCLEAR:
            raise
        _turned_away(study, batch, error, uploaded=True)
    else:
        batches.update(batch.key, only_in=Phase.CREATING, **open_fields(remote))
        study.ledger.clear_trouble(Activity.SEND)


def _turned_away(study: OpenStudy, batch: Batch, error: ProviderError, uploaded: bool) -> None:
    """No batch was made. The error is raised again, unless it is only about this batch."""
    if not error.refusal:
        abandon(study, batch, uploaded)
        raise error
    with study.ledger.writing():
        study.ledger.batches.update(
            batch.key, refusal=error.refusal, token_allowance=error.token_allowance, error_message=str(error)
        )
        record_refusal(study, study.ledger.batches.get(batch.key))
