"""What OpenAI's batch objects say."""

import re
from typing import Any

from pairwise_pipeline.providers.base import BatchState, Limits, Refusal, RemoteBatch

LIMITS = Limits(requests_per_batch=50_000, bytes_per_batch=200_000_000, batch_seconds=24 * 3600)

_STATES = {
    "validating": BatchState.PENDING,
    "cancelling": BatchState.CANCELLING,
    "completed": BatchState.COMPLETED,
    "expired": BatchState.EXPIRED,
    "cancelled": BatchState.CANCELLED,
    "failed": BatchState.FAILED,
}
_QUEUE_FULL = ("token_limit_exceeded", "request_limit_exceeded")
_TOO_LARGE = ("maximum_input_file_size_exceeded", "maximum_requests_exceeded", "too_many_tasks")
_FILE_NOT_READY = re.compile(
    r"cannot find file|file.{0,80}\b(not (yet )?(been )?|must be )(processed|ready)", re.I
)


def read_batch(batch: dict[str, Any]) -> RemoteBatch:
    word = batch.get("status") or "unknown"
    state = _STATES.get(word, BatchState.RUNNING)
    error: dict[str, Any] = next(iter((batch.get("errors") or {}).get("data") or []), {})
    completed = (batch.get("request_counts") or {}).get("completed") or 0
    named = {"output": batch.get("output_file_id"), "errors": batch.get("error_file_id")}
    results = {name: file_id for name, file_id in named.items() if file_id}
    expects_results = completed > 0 or (state in (BatchState.COMPLETED, BatchState.EXPIRED) and not results)
    # Azure names result files for a batch that never ran, so only the count shows that nothing was answered.
    refusal = refusal_of(error) if state == BatchState.FAILED and not completed else None
    return RemoteBatch(
        id=batch["id"],
        state=state,
        word=word,
        completed=completed,
        expires_at=batch.get("expires_at"),
        ended_at=batch.get(f"{word}_at") if state.ended else None,
        results=results,
        results_pending=state.ended and expects_results and "output" not in results,
        error_code=error.get("code"),
        error_message=error.get("message"),
        refusal=refusal,
        token_allowance=stated_limit(error) if refusal == Refusal.QUEUE_FULL else None,
    )


def refusal_of(error: dict[str, Any]) -> Refusal | None:
    """From an error of a call, or of a batch's validation."""
    code, param, message = error.get("code"), error.get("param"), str(error.get("message"))
    if code in _QUEUE_FULL:
        return Refusal.QUEUE_FULL
    if code in _TOO_LARGE or re.search(r"file.{0,40}too (large|big)|exceeds?.{0,40}\bsize", message, re.I):
        return Refusal.TOO_LARGE
    if param in ("file_id", "input_file_id") or _FILE_NOT_READY.search(message):
        return Refusal.TOO_EARLY
    return Refusal.NO_LOGPROBS if "logprobs" in f"{param} {message}".lower() else None


def stated_limit(error: dict[str, Any]) -> int | None:
    """The queued-token allowance, where a refusal names it."""
    found = re.search(
        r"limit(?::| of| is) *(\d[\d,]*) *([km])?\b *(?:enqueued )?(request)?",
        str(error.get("message")),
        re.I,
    )
    if not found or found[3]:
        return None
    return int(found[1].replace(",", "")) * {"": 1, "k": 1000, "m": 1_000_000}[(found[2] or "").lower()]
