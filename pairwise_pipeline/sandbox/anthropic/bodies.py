"""Messages, errors and result lines in Anthropic's formats."""

import secrets

import msgspec

from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import CREDIT_CODES, ApiError, Json, Reply, json_reply

STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal", "blocked": "refusal"}
# A refusal before any output is billed only in a few categories, of which this is one.
CATEGORIES = {"refusal": "general_harms", "blocked": "reasoning_extraction"}
OWN_STATUS = {408: 504, 503: 529}
ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
NO_CREDIT = "Your credit balance is too low to access the Anthropic API (simulated)."


def answer_body(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    thinking, pieces = speech.blocks()
    content: list[Json] = [{"type": "text", "text": piece} for piece in pieces]
    if thinking or charge.reasoning_tokens:
        shown = thinking or (THOUGHT if question.summary else "")
        content.insert(0, {"type": "thinking", "thinking": shown, "signature": serial})
    category = CATEGORIES.get(speech.ending)
    return {
        "id": f"msg_{serial}",
        "type": "message",
        "role": "assistant",
        "model": question.answering_model,
        "content": content,
        "stop_reason": STOP_REASONS[speech.ending],
        "stop_sequence": None,
        "stop_details": category and {"type": "refusal", "category": category, "explanation": None},
        "usage": {
            "input_tokens": charge.input_tokens - charge.cached_tokens - charge.cache_write_tokens,
            "cache_creation_input_tokens": charge.cache_write_tokens,
            "cache_read_input_tokens": charge.cached_tokens,
            "output_tokens": charge.output_tokens,
            "output_tokens_details": {"thinking_tokens": charge.reasoning_tokens},
            "service_tier": "batch" if charge.batch_id else "standard",
            "inference_geo": question.surcharge or "global",
        },
    }


def error_reply(error: ApiError, faults: Faults) -> Reply:
    details = None
    if error.code in CREDIT_CODES:
        if str(error.code).endswith("limit_exceeded"):
            details = {"error_code": "enforced_spend_limit_reached"}
            error = ApiError(429, "You have reached your monthly spend limit (simulated).")
        else:
            error = ApiError(400, NO_CREDIT)
    body = _envelope(error, f"req_{secrets.token_hex(12)}")
    if details:
        body["error"]["details"] = details
    reply = json_reply(body, OWN_STATUS.get(error.status, error.status))
    if error.code == "rate_limit_exceeded":
        reply.headers["retry-after"] = f"{faults.retry_after:g}"
    return reply


def result_line(serial: str, custom_id: str, result: Json | ApiError | str) -> bytes:
    if result == "request_timeout":
        result = ApiError(504, "The request to the model timed out.")
    if isinstance(result, str):
        shown: Json = {"type": "expired" if result == "expired" else "canceled"}
    elif isinstance(result, ApiError):
        error = ApiError(402, NO_CREDIT) if result.code in CREDIT_CODES else result
        shown = {"type": "errored", "error": _envelope(error, None)}
    else:
        shown = {"type": "succeeded", "message": result}
    return msgspec.json.encode({"custom_id": custom_id, "result": shown}) + b"\n"


def _envelope(error: ApiError, request_id: str | None) -> Json:
    status = OWN_STATUS.get(error.status, error.status)
    kind = ERROR_TYPES.get(status, "api_error" if status >= 500 else "invalid_request_error")
    return {"type": "error", "error": {"type": kind, "message": error.message}, "request_id": request_id}
