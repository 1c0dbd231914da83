"""Fetching an ended batch's files, and settling its requests from them."""

import re
from collections.abc import Iterator

from upath import UPath

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.schema import Phase
from pairwise_pipeline.policy.backoff import attempting
from pairwise_pipeline.providers.openai.answers import (
    CANCELLED,
    EXPIRED,
    Answer,
    missing,
    one_per_request,
    read_answers,
)
from pairwise_pipeline.providers.openai.faults import ProviderError
from pairwise_pipeline.results.table_files import replacing
from pairwise_pipeline.steps.outcomes import close, refuse, settle
from pairwise_pipeline.steps.poll import not_found
from pairwise_pipeline.steps.recover import clean, recover
from pairwise_pipeline.study.study import Study


def collect(study: Study) -> None:
    recover(study)
    if ended := study.ledger.batches.all(Phase.ENDED):
        with attempting(study, "ingest"):
            # One batch's failing download does not keep the others' answers waiting.
            failures = [failure for batch in ended if (failure := _fetch_and_ingest(study, batch))]
            if failures:
                raise failures[0]
    clean(study)


def _files(study: Study, batch: Record) -> dict[str, UPath]:
    """Where each of the batch's result files is kept, by its id."""
    stem = re.sub(r"[^\w-]", "_", f"{batch.key:04}-{batch.batch_id}")[:100]
    named = {"output": batch.output_file_id, "errors": batch.error_file_id}
    return {
        file_id: study.home / "batches" / f"{stem}.{kind}.jsonl" for kind, file_id in named.items() if file_id
    }


def _fetch_and_ingest(study: Study, batch: Record) -> ProviderError | None:
    gone = False
    for file_id, path in _files(study, batch).items():
        try:
            if not path.exists():
                with replacing(path) as file:
                    study.provider.download(file_id, file)
        except ProviderError as error:
            if error.kind == "unclear":
                return error
            if error.kind != "missing":
                raise
            gone = True
    if gone:
        study.ledger.batches.update(batch.key, problem=not_found(f"the results of batch {batch.batch_id}"))
    else:
        ingest(study, batch)
    return None


def _read(study: Study, batch: Record) -> Iterator[Answer]:
    for path in _files(study, batch).values():
        if path.exists():
            with path.open("rb") as file:
                yield from read_answers(file)


def ingest(study: Study, batch: Record) -> None:
    """Settle the batch from the files at hand, in one transaction. A request that they lack is a gap."""
    ledger = study.ledger
    if batch.status == "failed" and not _files(study, batch):
        message = batch.error_message or "The batch failed, and the provider gave no cause."
        refuse(study, batch, batch.error_code or "batch_failed", message)
        return
    answers = one_per_request(_read(study, batch))
    paid = sum(answer.status_code == 200 for answer in answers.values())
    # Some endings leave no line for what was not run.
    absent = missing(reason={"cancelled": CANCELLED, "expired": EXPIRED}.get(batch.status, "missing"))
    with ledger.writing():
        results = [(request, answers.pop(request[1], absent)) for request in ledger.requests.in_flight(batch)]
        # A batch that was found late also answers requests that it no longer holds.
        others = {id_: answer for id_, answer in answers.items() if id_ and answer.status_code == 200}
        keys = ledger.requests.keys_of(list(others))
        if own := [key for key in keys.values() if batch.first_request <= key <= batch.last_request]:
            ledger.requests.claim(own, batch.key)
            results += [(r, others.pop(r[1])) for r in ledger.requests.in_flight(batch) if r[1] in others]
        surplus = [(keys[id_], answer) for id_, answer in others.items() if id_ in keys]
        settle(study, batch, results, surplus)
        lacking = sum(answer is absent for _, answer in results)
        unread = lacking if batch.problem else min(lacking, max(batch.completed - paid, 0))
        # Its answers to requests that an edit has dropped since were billed too.
        dropped = min(len(others), max(batch.requests - len(results), len(surplus))) - len(surplus)
        close(study, batch, unread + dropped)
    answered = sum(answer.verdict is not None for _, answer in results)
    study.say(
        f"{batch.batch_id} ended {batch.status}: {answered:,} of {len(results):,} requests are answered."
    )
