"""Runs an ended batch's requests, bills them, and writes its two result files."""

import json
import random
import re
from collections.abc import Iterator

import msgspec

from pairwise_pipeline.sandbox import files
from pairwise_pipeline.sandbox.answers import Answerer, Outcome
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.lifecycle import Batch
from pairwise_pipeline.sandbox.store import Charge, Store
from pairwise_pipeline.sandbox.validation import read_line
from pairwise_pipeline.sandbox.wire import Json, Upload

MESSAGES = {
    "batch_expired": "This request could not be executed before the completion window expired.",
    "batch_cancelled": "This request was not executed because the batch was cancelled.",
    "request_timeout": "The request to the model timed out.",
}
NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def run(store: Store, batch: Batch, faults: Faults, ended: float) -> None:
    """Answer `batch.completed` requests, chosen at random; the others expired or were cancelled."""
    rng = random.Random(f"{faults.seed} {batch.number}")
    custom_ids = msgspec.json.decode(store.value("SELECT custom_ids FROM batch_lines WHERE id = ?", batch.id))
    queue = rng.sample(custom_ids, len(custom_ids))
    queue.sort(key=set(faults.expire_ids).__contains__)
    unfinished = set(queue[batch.completed :])

    answerer = Answerer(store, faults, batch.endpoint, batch.id)
    lines: dict[str, list[bytes]] = {"output": [], "error": []}
    charges: list[Charge] = []
    batch.failed = len(unfinished)
    with store.path(batch.input_file_id).open("rb", buffering=2**20) as file:
        for number, (custom_id, raw) in enumerate(zip(custom_ids, file, strict=True)):
            serial = f"{batch.id[-16:]}{number:08x}"
            if custom_id in unfinished:
                if not faults.omit_unfinished:
                    lines["error"].append(_line(serial, custom_id, code=f"batch_{batch.status}"))
                continue
            outcome = answerer.answer(custom_id, read_line(raw).body)
            if outcome.charge:
                charges.append(outcome.charge)
            failed = outcome.status != 200 or "request_timeout" in outcome.faults
            misfiled = outcome.status != 200 and faults.errors_in_output
            batch.failed += failed
            lines["error" if failed and not misfiled else "output"] += _lines(serial, custom_id, outcome)

    batch.completed = batch.total - batch.failed
    batch.usage = _usage(charges)
    store.charge(charges)
    if batch.status == "expired":
        expired = msgspec.json.encode([custom_id for custom_id in custom_ids if custom_id in unfinished])
        store.rows("UPDATE batch_lines SET expired_custom_ids = ? WHERE id = ?", expired, batch.id)
    for kind, written in lines.items():
        if written:
            rng.shuffle(written)
            name = f"{batch.id}_{kind}.jsonl"
            with store.path(name).open("wb") as result:
                result.writelines(written)
            upload = Upload(name, store.path(name))
            record = files.add(store, batch.owner, upload, "batch_output", ended, batch.output_lifetime)
            setattr(batch, f"{kind}_file_id", record.id)


def _lines(serial: str, custom_id: str, outcome: Outcome) -> Iterator[bytes]:
    response: Json | None = {"status_code": outcome.status, "request_id": serial, "body": outcome.body}
    code = None
    if "request_timeout" in outcome.faults:
        response, code = None, "request_timeout"
    elif "absent" in outcome.faults:
        return
    line = _line(serial, custom_id, response, code)
    if response and "unreadable" in outcome.faults:
        line = line[: len(line) // 2] + b"\n"
    yield line
    if "duplicate" in outcome.faults:
        yield line
    if "foreign" in outcome.faults:
        yield _line(f"{serial}f", f"foreign-{serial}", response, code)


def _line(serial: str, custom_id: str, response: Json | None = None, code: str | None = None) -> bytes:
    error = {"code": code, "message": MESSAGES[code]} if code else None
    envelope = {"id": f"batch_req_{serial}", "custom_id": custom_id, "response": response, "error": error}
    line = msgspec.json.encode(envelope)
    if not line.isascii():  # real result files escape everything else
        line = NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], line.decode()).encode()
    return line + b"\n"


def _usage(charges: list[Charge]) -> Json:
    input_tokens = sum(charge.input_tokens for charge in charges)
    output_tokens = sum(charge.output_tokens for charge in charges)
    return {
        "input_tokens": input_tokens,
        "input_tokens_details": {"cached_tokens": sum(charge.cached_tokens for charge in charges)},
        "output_tokens": output_tokens,
        "output_tokens_details": {"reasoning_tokens": sum(charge.reasoning_tokens for charge in charges)},
        "total_tokens": input_tokens + output_tokens,
    }
