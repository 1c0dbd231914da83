"""Answers, errors and result lines in Gemini's formats."""

import msgspec

from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import CREDIT_CODES, ApiError, Json, Reply, json_reply

RPC = "type.googleapis.com/google.rpc."
FINISH_REASONS = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
# The gRPC code and its name, by HTTP status.
CODES = {
    400: (3, "INVALID_ARGUMENT"),
    402: (9, "FAILED_PRECONDITION"),
    403: (7, "PERMISSION_DENIED"),
    404: (5, "NOT_FOUND"),
    409: (6, "ALREADY_EXISTS"),
    429: (8, "RESOURCE_EXHAUSTED"),
    500: (13, "INTERNAL"),
    503: (14, "UNAVAILABLE"),
    504: (4, "DEADLINE_EXCEEDED"),
}


def answer_body(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    counts = {
        "promptTokenCount": charge.input_tokens,
        "cachedContentTokenCount": charge.cached_tokens,
        "candidatesTokenCount": charge.output_tokens - charge.reasoning_tokens,
        "thoughtsTokenCount": charge.reasoning_tokens,
        "totalTokenCount": charge.input_tokens + charge.output_tokens,
    }
    body: Json = {
        "usageMetadata": {name: count for name, count in counts.items() if count}
        | {"serviceTier": "standard"},
        "modelVersion": question.answering_model,
        "responseId": serial,
    }
    if speech.ending == "blocked":
        return {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, **body}
    thinking, pieces = speech.blocks()
    parts: list[Json] = [{"text": piece} for piece in pieces]
    if thinking or (question.summary and charge.reasoning_tokens):
        parts.insert(0, {"text": thinking or THOUGHT, "thought": True})
    content = {"parts": parts, "role": "model"} if parts and speech.ending != "refusal" else {}
    return {
        "candidates": [{"content": content, "finishReason": FINISH_REASONS[speech.ending], "index": 0}],
        **body,
    }


def error_reply(error: ApiError, faults: Faults) -> Reply:
    status, message = _translate(error)
    shown: Json = {"code": status, "message": message, "status": CODES.get(status, CODES[400])[1]}
    if error.code == "failed_precondition":
        shown["status"] = "FAILED_PRECONDITION"
    elif error.status == 401:
        shown["details"] = [
            {"@type": f"{RPC}ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"}
        ]
    elif error.code == "rate_limit_exceeded":
        periods = ("Minute", "Day") if faults.daily_quota else ("Minute",)
        violations = [{"quotaId": f"GenerateRequestsPer{period}PerProjectPerModel"} for period in periods]
        shown["details"] = [
            {"@type": f"{RPC}QuotaFailure", "violations": violations},
            {"@type": f"{RPC}RetryInfo", "retryDelay": f"{faults.retry_after:g}s"},
        ]
    return json_reply({"error": shown}, status)


def result_line(serial: str, custom_id: str, result: Json | ApiError | str) -> bytes:
    if isinstance(result, str):
        result = ApiError(504, "The request to the model timed out.")
    if isinstance(result, ApiError):
        status, message = _translate(result)
        line = {"error": {"code": CODES.get(status, CODES[400])[0], "message": message}, "key": custom_id}
        return msgspec.json.encode(line) + b"\n"
    return msgspec.json.encode({"response": result, "key": custom_id}) + b"\n"


def _translate(error: ApiError) -> tuple[int, str]:
    if error.code in CREDIT_CODES:
        if str(error.code).endswith("limit_exceeded"):
            return 429, "Your project has exceeded its monthly spending cap (simulated)."
        # Users have seen both statuses.
        status = 402 if error.code == "credit_balance_exhausted" else 429
        return status, "Your prepayment credits are depleted (simulated)."
    return {401: 400, 408: 504}.get(error.status, error.status), error.message
