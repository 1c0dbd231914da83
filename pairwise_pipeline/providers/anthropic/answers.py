"""Reading Anthropic's result lines. Everything in them is optional, as it is in real files."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from pairwise_pipeline.judge.answers import Answer, Outcome, conclude, fail
from pairwise_pipeline.judge.prices import Surcharge
from pairwise_pipeline.providers.results import failed, read_lines

# A batch has no field of the caller's, so this much of its token starts each custom_id, and then a dash.
_TOKEN_LENGTH = 12
_STOPS = {"max_tokens": "cut_off", "model_context_window_exceeded": "cut_off"}
_NOT_RUN = {"expired": (Outcome.EXPIRED, "batch_expired"), "canceled": (Outcome.CANCELLED, "batch_cancelled")}
_OUTCOMES = {
    **dict.fromkeys(("rate_limit_error", "overloaded_error"), Outcome.BUSY),
    **dict.fromkeys(("invalid_request_error", "not_found_error", "request_too_large"), Outcome.REJECTED),
    **dict.fromkeys(("authentication_error", "permission_error", "billing_error"), Outcome.REJECTED),
}


class _Block(Struct, gc=False):
    text: str | None = None
    thinking: str | None = None


class _OutputDetails(Struct, gc=False):
    thinking_tokens: int | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    output_tokens: int | None = None
    output_tokens_details: _OutputDetails | None = None
    inference_geo: object = None


class _Message(Struct, gc=False):
    content: tuple[_Block, ...]
    model: str | None = None
    stop_reason: str | None = None
    stop_details: dict[str, Any] | None = None
    usage: _Usage | None = None


class _Result(Struct, gc=False):
    type: str
    message: _Message | None = None
    error: dict[str, Any] | None = None


class _Line(Struct, gc=False):
    custom_id: str
    result: _Result


_decode_line = msgspec.json.Decoder(_Line).decode
_NO_USAGE = _Usage()


def id_prefix(token: str) -> str:
    return f"{token[:_TOKEN_LENGTH]}-"


def _request_id(custom_id: str) -> str:
    return custom_id[_TOKEN_LENGTH + 1 :] if custom_id.startswith("-", _TOKEN_LENGTH) else custom_id


def is_out_of_credit(error: dict[str, Any]) -> bool:
    """A spend limit comes with the status of a rate limit, but lasts until next month."""
    details = error.get("details")
    return isinstance(details, dict) and details.get("error_code") == "enforced_spend_limit_reached"


def read_answers(lines: Iterable[bytes]) -> Iterator[Answer]:
    return read_lines(lines, _read, _salvage)


def _salvage(line: Any) -> tuple[str, bool]:
    return _request_id(str(line["custom_id"])), line["result"]["type"] == "succeeded"


def _read(record: bytes) -> Answer:
    line = _decode_line(record)
    request_id, result, message = _request_id(line.custom_id), line.result, line.result.message
    if message is None:
        return _failure(request_id, result)
    usage = message.usage or _NO_USAGE
    cached, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
    answer = Answer(
        request_id,
        Outcome.UNUSABLE,
        message.model,
        (usage.input_tokens or 0) + cached + written,
        cached,
        written,
        usage.output_tokens or 0,
        (usage.output_tokens_details.thinking_tokens or 0) if usage.output_tokens_details else 0,
        surcharge=Surcharge.REGION if usage.inference_geo == "us" else None,
    )
    text = thoughts = ""
    for block in message.content:
        text, thoughts = text + (block.text or ""), thoughts + (block.thinking or "")
    conclude(answer, text, thoughts, _STOPS.get(message.stop_reason or ""))
    if message.stop_reason == "refusal":
        category = (message.stop_details or {}).get("category")
        fail(answer, Outcome.DECLINED, "refusal", category and f"The model declined to answer ({category}).")
    return answer


def _failure(request_id: str, result: _Result) -> Answer:
    if result.type in _NOT_RUN:
        return failed(request_id, *_NOT_RUN[result.type])
    # Anthropic wraps the error in an object that is also called "error".
    error = inner if isinstance(inner := (result.error or {}).get("error"), dict) else result.error or {}
    reason = str(error.get("type") or result.type)
    outcome = Outcome.REJECTED if is_out_of_credit(error) else _OUTCOMES.get(reason, Outcome.FAILED)
    return failed(request_id, outcome, reason, str(error.get("message") or ""))
