"""Runs an ended batch's requests, bills them, and writes its result files."""

import random
from collections.abc import Iterator

import msgspec

from pairwise_pipeline.sandbox import files
from pairwise_pipeline.sandbox.answers import Answerer, Attempt, FrontDialect, request_key
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Charge, Store, StoredBatch
from pairwise_pipeline.sandbox.wire import ApiError, Json


def finish(store: Store, batch: StoredBatch, faults: Faults, ended: float) -> None:
    if "in_progress" in batch.stamps:
        _run(store, batch, faults, ended)
    elif batch.status == "failed" and batch.provider == "openai" and faults.failed_with_files:
        cause = {"custom_id": None, "response": None, "error": batch.errors[0]}
        _write(store, batch, "output", [], ended)
        _write(store, batch, "error", [msgspec.json.encode(cause) + b"\n"], ended)


def named_to_expire(batch: StoredBatch, custom_ids: list[str], faults: Faults) -> set[str]:
    if not (named := set(faults.expire_ids)):
        return set()
    return {id_ for id_ in custom_ids if id_ in named or request_key(batch.provider, id_) in named}


def _run(store: Store, batch: StoredBatch, faults: Faults, ended: float) -> None:
    """Answer `batch.completed` requests, chosen at random; the others expired or were cancelled."""
    rng = random.Random(f"{faults.seed} {batch.number}")
    custom_ids = msgspec.json.decode(store.value("SELECT custom_ids FROM batch_lines WHERE id = ?", batch.id))
    unfinished = _unfinished(batch, custom_ids, faults, rng)
    expired = [custom_id for custom_id in custom_ids if unfinished.get(custom_id) == "expired"]
    batch.failed, batch.expired = len(unfinished), len(expired)
    batch.cancelled = batch.failed - batch.expired
    output, errors, charges = _answer(store, batch, faults, custom_ids, unfinished)
    batch.completed, batch.usage = batch.total - batch.failed, _usage(charges)

    if batch.provider != "openai":  # Anthropic and Gemini put all lines in one file
        output, errors = output + errors, []
    if batch.provider == "gemini" and (batch.status != "completed" or batch.deleted):
        output, charges = [], [charge._replace(lost=True) for charge in charges]
        expired = custom_ids if batch.status == "expired" else []
    elif output or batch.provider != "openai":
        rng.shuffle(output)
        _write(store, batch, "output", output, ended)
    if errors:
        rng.shuffle(errors)
        _write(store, batch, "error", errors, ended)
    if not batch.colleague:
        store.charge(charges)
    sql = "UPDATE batch_lines SET expired_custom_ids = ? WHERE id = ?"
    store.rows(sql, msgspec.json.encode(expired), batch.id)


def _unfinished(
    batch: StoredBatch, custom_ids: list[str], faults: Faults, rng: random.Random
) -> dict[str, str]:
    """The requests that were not reached, each as "expired" or "cancelled"."""
    queue = rng.sample(custom_ids, len(custom_ids))
    queue.sort(key=named_to_expire(batch, custom_ids, faults).__contains__)
    unfinished = dict.fromkeys(queue[batch.completed :], batch.status)
    if batch.provider == "anthropic" and batch.expiring:  # one batch can hold expired and cancelled lines
        unfinished |= dict.fromkeys(queue[-batch.expiring :], "expired")
    return unfinished


def _answer(
    store: Store, batch: StoredBatch, faults: Faults, custom_ids: list[str], unfinished: dict[str, str]
) -> tuple[list[bytes], list[bytes], list[Charge]]:
    """The lines that hold answers, those that hold failures, and the charges. Adds to `batch.failed`."""
    answerer = Answerer(store, faults, batch.provider, batch.endpoint, batch.id)
    dialect = answerer.dialect
    output: list[bytes] = []
    errors: list[bytes] = []
    charges: list[Charge] = []
    with store.path(batch.input_file_id).open("rb", buffering=2**20) as file:
        for number, (custom_id, raw) in enumerate(zip(custom_ids, file, strict=True)):
            serial = f"{batch.id[-16:]}{number:08x}"
            if custom_id in unfinished:
                if not faults.omit_unfinished:
                    errors.append(dialect.result_line(serial, custom_id, unfinished[custom_id]))
                continue
            attempt = answerer.answer(custom_id, msgspec.json.decode(raw)[dialect.BODY_KEY])
            if attempt.charge:
                charges.append(attempt.charge)
            refused = isinstance(attempt.result, ApiError)
            failed = refused or "request_timeout" in attempt.faults
            batch.failed += failed
            misfiled = refused and faults.errors_in_output
            (errors if failed and not misfiled else output).extend(
                _lines(dialect, serial, custom_id, attempt)
            )
    return output, errors, charges


def _lines(dialect: FrontDialect, serial: str, custom_id: str, attempt: Attempt) -> Iterator[bytes]:
    timed_out = "request_timeout" in attempt.faults
    if "absent" in attempt.faults and not timed_out:
        return
    result = "request_timeout" if timed_out else attempt.result
    line = dialect.result_line(serial, custom_id, result)
    if "unreadable" in attempt.faults and not timed_out:
        line = line[: len(line) // 2] + b"\n"
    yield line
    if "duplicate" in attempt.faults:
        yield line
    if "foreign" in attempt.faults:
        yield dialect.result_line(f"{serial}f", f"foreign-{serial}", result)


def _write(store: Store, batch: StoredBatch, kind: str, lines: list[bytes], ended: float) -> None:
    name, file_id = f"{batch.id}_{kind}.jsonl", files.new_id()
    if batch.provider == "gemini":
        file_id = batch.id.replace("batches/", "files/batch-")
    elif batch.provider == "anthropic":
        ended = batch.created  # Anthropic counts the results' lifetime from the batch's creation
        if lines:
            lines[-1] = lines[-1].removesuffix(b"\n")
    with store.path(file_id).open("wb") as result:
        result.writelines(lines)
    purpose = "colleague" if batch.colleague else "batch_output"
    files.add(store, batch.owner, file_id, name, purpose, ended, batch.output_lifetime)
    setattr(batch, f"{kind}_file_id", file_id)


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
