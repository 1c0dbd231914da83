"""Fetching an ended batch's results, and settling its requests from them."""

from collections.abc import Iterator

from pairwise_pipeline.judge.answers import BILLED, Answer, Outcome, missing, one_per_request
from pairwise_pipeline.ledger.requests import InFlight
from pairwise_pipeline.ledger.rows import Activity, Batch, Phase
from pairwise_pipeline.policy.backoff import has_passed
from pairwise_pipeline.providers.base import BatchState, Fault, ProviderError
from pairwise_pipeline.steps.sending.attempts import attempting
from pairwise_pipeline.steps.sending.outcomes import close, record_refusal, record_results
from pairwise_pipeline.steps.sending.poll import not_found, unsure_since
from pairwise_pipeline.steps.sending.recover import clean, recover
from pairwise_pipeline.study.progress_mark import ledger_is_behind, mark_progress, result_files
from pairwise_pipeline.study.shared_queue import tell_siblings
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.table_files import replacing

_ENDED_EARLY = {BatchState.EXPIRED: Outcome.EXPIRED, BatchState.CANCELLED: Outcome.CANCELLED}


def collect(study: OpenStudy) -> None:
    if study.copy:
        return
    recover(study)
    if ended := study.ledger.batches.all(Phase.ENDED):
        with attempting(study, Activity.INGEST):
            # One batch's failing download does not keep the others' answers waiting.
            failures = [failure for batch in ended if (failure := _fetch_and_ingest(study, batch))]
            if failures:
                raise failures[0]
    # Before the provider's copies go, the ledger's own file has what they held.
    study.ledger.flush()
    if not ledger_is_behind(study):
        mark_progress(study)
    tell_siblings(study)
    clean(study)


def _fetch_and_ingest(study: OpenStudy, batch: Batch) -> ProviderError | None:
    """Returns a failure that may pass."""
    gone = None
    for result, path in result_files(study, batch).items():
        try:
            if not path.exists():
                with replacing(path) as file:
                    study.client.download(str(batch.batch_id), result, file, batch.handle)
        except ProviderError as error:
            if error.fault == Fault.UNCLEAR:
                return error
            if error.fault != Fault.MISSING:
                raise
            gone = error
    if not gone:
        ingest(study, batch)
        return None
    study.ledger.batches.update(batch.key, unsure_since=(since := unsure_since(batch)))
    if not has_passed(study.sent_dialect.limits.missing_seconds, since):
        return ProviderError(Fault.UNCLEAR, str(gone))
    study.ledger.batches.update(batch.key, problem=not_found(f"the results of batch {batch.batch_id}"))
    return None


def _read(study: OpenStudy, batch: Batch) -> Iterator[Answer]:
    for path in result_files(study, batch).values():
        if path.exists():
            with path.open("rb") as file:
                yield from study.sent_dialect.decode(file)


def _without_a_line(batch: Batch) -> Answer:
    """Some endings leave no line for what was not run."""
    if batch.state == BatchState.FAILED and batch.error_message:
        return Answer(
            None, Outcome.REJECTED, reason=batch.error_code or "batch_failed", message=batch.error_message
        )
    return missing(_ENDED_EARLY.get(batch.state or BatchState.COMPLETED, Outcome.FAILED))


def ingest(study: OpenStudy, batch: Batch) -> None:
    """Settle the batch from the files at hand, in one transaction. A request that they lack is a gap."""
    answers = one_per_request(_read(study, batch))
    answers.pop(None, None)
    paid = sum(answer.outcome in BILLED for answer in answers.values())
    if batch.state == BatchState.FAILED and not (paid or batch.completed):
        record_refusal(study, batch)
        return
    absent = _without_a_line(batch)
    with study.ledger.writing():
        results = [
            (
                request,
                answers.pop(request.custom_id if request.custom_id in answers else request.former_id, absent),
            )
            for request in study.ledger.requests.in_flight(batch)
        ]
        others = {id_: answer for id_, answer in answers.items() if id_ and answer.outcome in BILLED}
        taken_back, surplus = _answers_to_released_requests(study, batch, others)
        results += taken_back
        record_results(study, batch, results, surplus)

        lacking = sum(answer is absent for _, answer in results)
        destroyed = (
            batch.state != BatchState.COMPLETED and not study.sent_dialect.limits.keeps_partial_results
        )
        unread = lacking if batch.problem or destroyed else min(lacking, max(batch.completed - paid, 0))
        # A batch that was found late may also have been billed for requests that it no longer holds.
        released = batch.requests - len(results) - len(surplus)
        unknown = len(others) - len(taken_back) - len(surplus)
        close(study, batch, unread + max(released if destroyed else min(unknown, released), 0))
    answered = sum(answer.verdict is not None for _, answer in results)
    study.say(
        f"{batch.batch_id} ended {batch.state}: {answered:,} of {len(results):,} requests are answered."
    )


def _answers_to_released_requests(
    study: OpenStudy, batch: Batch, answers: dict[str, Answer]
) -> tuple[list[tuple[InFlight, Answer]], list[tuple[int, Answer]]]:
    """A batch that was found late takes back the requests that wait to be sent. The rest are surplus."""
    requests = study.ledger.requests
    by_key = {key: answers[id_] for id_, key in requests.keys_of(list(answers)).items()}
    taken_back = []
    if own := [key for key in by_key if batch.first_request <= key <= batch.last_request]:
        requests.claim(own, batch.key)
        taken_back = [(r, by_key.pop(r.key)) for r in requests.in_flight(batch) if r.key in by_key]
    return taken_back, list(by_key.items())
