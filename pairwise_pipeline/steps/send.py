"""Claiming requests and sending them."""

import time
from uuid import uuid4

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.requests import Unsent
from pairwise_pipeline.ledger.schema import Phase, State
from pairwise_pipeline.policy.backoff import attempting
from pairwise_pipeline.policy.capacity import Room, Shipment, dollars
from pairwise_pipeline.policy.next_action import barred, require_same_judge
from pairwise_pipeline.providers.openai.batches import FILE_TOO_LARGE, refusal_of
from pairwise_pipeline.providers.openai.faults import ProviderError
from pairwise_pipeline.steps.live import ask_live
from pairwise_pipeline.steps.outcomes import refuse
from pairwise_pipeline.steps.poll import open_fields
from pairwise_pipeline.steps.recover import abandon, upload_name
from pairwise_pipeline.study.study import Study, digest


def start(study: Study) -> None:
    """Record that a person wants this study run. Sensors and schedules act only on such studies."""
    require_same_judge(study)
    snapshot = study.snapshot()
    if snapshot.study.started_at or not snapshot.study.source:
        return
    _ = study.provider  # A missing key or price is found before the study counts as started.
    room = Room(study, snapshot)
    with study.ledger.writing():
        study.ledger.requests.end_pilot()
        study.ledger.update_study(started_at=time.time())
    if not room.can_finish:
        raise Stopped(room.shortfall)


def send(study: Study, state: State) -> None:
    """Send the requests that are WAITING, or those to RETRY, as far as there is room."""
    snapshot = study.snapshot()
    lanes = [lane for lane in snapshot.lanes if lane.state == state]
    if not lanes or barred(study, snapshot):
        return
    room = Room(study, snapshot)
    with attempting(study, "send"):
        require_same_server(study, snapshot)
        for lane in lanes:
            while room.can_finish and (shipment := room.shipment(lane)):
                if not (batch := ship(study, shipment)):
                    return
                if batch.phase == Phase.OPEN:
                    room.take(shipment)
                elif batch.refusal == "queue_full":
                    return
                else:
                    room = Room(study, study.snapshot())


def require_same_server(study: Study, snapshot: Snapshot) -> None:
    """OPENAI_BASE_URL can move between the sandbox and a real server with no change to study.toml."""
    judge = digest(study.judge)
    paid = [b for b in snapshot.batches if b.judge == judge and (b.answered or b.unusable)]
    if not paid or study.settings.judge.provider == "sandbox":
        return
    if study.provider.simulates != (simulated := any(batch.simulated for batch in paid)):
        then, now = ("the sandbox", "another") if simulated else ("a real model", "the sandbox")
        raise ProviderError(
            "rejected",
            f"This study's answers came from {then}, but its server is now {now}, and the two do not make "
            "one scale. Restore OPENAI_BASE_URL, or copy study.toml and the samples, without .pairwise, to a "
            "new folder",
        )


def ship(study: Study, shipment: Shipment) -> Record | None:
    """The batch as it stands after sending, or None if the study was put on hold meanwhile."""
    _ = study.provider
    if not (batch := _claim(study, shipment)):
        return None
    count = f"{batch.requests:,} requests"
    if shipment.route == "live":
        study.say(f"Asking {count} live, at the full price: at most about {dollars(batch.reserved_usd)}.")
        ask_live(study, batch)
    else:
        study.say(f"Submitting a batch of {count}.")
        _submit(study, batch, shipment.requests)
    return study.ledger.batches.get(batch.key)


def _claim(study: Study, shipment: Shipment) -> Record | None:
    ledger, keys, live = study.ledger, shipment.requests.key, shipment.route == "live"
    with ledger.writing():
        if ledger.study().hold:
            return None
        token = uuid4().hex
        batch = ledger.batches.add(
            **{name: value for name, value in shipment._asdict().items() if name != "requests"},
            **({"batch_id": f"live_{token[:12]}", "status": "in_progress", "cleaned": True} if live else {}),
            token=token,
            phase=Phase.OPEN if live else Phase.CLAIMED,
            requests=len(keys),
            first_request=keys[0],
            last_request=keys[-1],
            round=shipment.requests.round[-1],
            model=study.settings.judge.model,
            judge=digest(study.judge),
            output_cap=study.settings.judge.max_output_tokens,
            own_prices=study.own_prices,
            simulated=study.settings.judge.provider == "sandbox",
            created_at=time.time(),
        )
        if not ledger.requests.claim(keys, batch.key):
            raise Stopped("Another process claimed these requests first. Run the study again.")
    return batch


def _submit(study: Study, batch: Record, requests: Unsent) -> None:
    batches, texts = study.ledger.batches, study.escaped
    texts.update(study.ledger.samples.escaped({*requests.first, *requests.second}.difference(texts)))
    first, second = ([texts[key] for key in keys] for keys in (requests.first, requests.second))
    file = study.format.file(requests.custom_id, first, second)
    try:
        file_id = study.provider.upload(upload_name(batch), file)
    except ProviderError as error:
        if error.code != FILE_TOO_LARGE:
            abandon(study, batch, uploaded=error.kind == "unclear")
            raise
        refuse(study, batch, error.code, str(error))
        return

    if not batches.update(batch.key, only_in=Phase.CLAIMED, phase=Phase.CREATING, input_file_id=file_id):
        return
    try:
        remote = study.provider.create(file_id, study.format.url, batch.token)
    except ProviderError as error:
        if error.kind == "unclear":
            raise
        if not (error.code and refusal_of(error.code)):
            abandon(study, batch)
            raise
        refuse(study, batch, error.code, str(error))
    else:
        batches.update(batch.key, only_in=Phase.CREATING, **open_fields(remote))
        study.ledger.clear_trouble("send")
