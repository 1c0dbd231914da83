"""Gemini's format: how a request is read or refused, and how its answer or error is written."""

import re
from typing import Any

import msgspec

from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.gemini import models
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import CREDIT_CODES, ApiError, Json, Reply, json_reply

Shape = dict[str, tuple[str, Any]]

BODY_KEY = "request"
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


def shape(**kinds: Any) -> Shape:
    """An object's fields and their types. Gemini takes each name in camelCase and in snake_case."""
    return {
        spelling: (name, kind)
        for name, kind in kinds.items()
        for spelling in (name, re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name))
    }


NUMBER = (int, float)
REQUEST = shape(
    **dict.fromkeys(["model", "cachedContent", "serviceTier"], str),
    **dict.fromkeys(["contents", "safetySettings", "tools"], list),
    **dict.fromkeys(["generationConfig", "systemInstruction", "toolConfig"], dict),
)
CONTENT = shape(role=str, parts=list)
PART = shape(text=str, thought=bool, thoughtSignature=str)
CONFIG = shape(
    **dict.fromkeys(["maxOutputTokens", "candidateCount", "seed", "logprobs"], int),
    **dict.fromkeys(["temperature", "topP", "topK", "presencePenalty", "frequencyPenalty"], NUMBER),
    **dict.fromkeys(["thinkingConfig", "responseSchema", "responseJsonSchema"], dict),
    **dict.fromkeys(["stopSequences", "responseModalities"], list),
    responseMimeType=str,
    responseLogprobs=bool,
)
THINKING = shape(thinkingLevel=str, thinkingBudget=int, includeThoughts=bool)
SCHEMA = shape(
    **dict.fromkeys(["type", "format", "title", "description", "pattern"], str),
    **dict.fromkeys(["enum", "required", "propertyOrdering", "anyOf"], list),
    **dict.fromkeys(["properties", "items"], dict),
    **dict.fromkeys(["minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength"], (*NUMBER, str)),
    nullable=bool,
    default=object,
    example=object,
)


def fields(value: object, known: Shape, place: str) -> Json:
    """The object's fields under their camelCase names. An unknown field or a wrong type is a 400."""
    if not isinstance(value, dict):
        raise ApiError(400, f"Invalid JSON payload received. Expected an object at '{place}'.")
    found = {}
    for spelling, item in value.items():
        if spelling not in known:
            message = (
                f"Invalid JSON payload received. Unknown name \"{spelling}\" at '{place}': Cannot find field."
            )
            raise ApiError(400, message)
        name, kind = known[spelling]
        if item is not None:
            if not isinstance(item, kind):
                raise ApiError(400, f"Invalid value at '{place}.{spelling}'.")
            found[name] = item
    return found


def parse(body: object) -> tuple[str, Json, Json]:
    """The prompt, and the generation and thinking settings. These checks hold for every model."""
    request = fields(body, REQUEST, "request")
    contents = request.get("contents", [])
    if "systemInstruction" in request:
        contents = [request["systemInstruction"], *contents]
    for content in contents:
        for part in fields(content, CONTENT, "contents").get("parts", ()):
            fields(part, PART, "contents.parts")
    config = fields(request.get("generationConfig", {}), CONFIG, "generation_config")
    thinking = fields(config.get("thinkingConfig", {}), THINKING, "generation_config.thinking_config")
    if "responseSchema" in config:
        _check_schema(config["responseSchema"])
    return prompt_text(contents), config, thinking


def _check_schema(value: object) -> None:
    schema = fields(value, SCHEMA, "generation_config.response_schema")
    for inner in (*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")):
        if inner is not None:
            _check_schema(inner)


def read_question(endpoint: str, body: Json, faults: Faults, in_batch: bool) -> Question:
    model = endpoint.removeprefix("/v1beta/models/").partition(":")[0]
    models.check(model, faults)
    prompt, config, thinking = parse(body)
    level, budget = thinking.get("thinkingLevel", "").lower() or None, thinking.get("thinkingBudget")
    schema = config.get("responseSchema", config.get("responseJsonSchema"))
    as_json = config.get("responseMimeType") == "application/json"
    for wrong, message in (
        (not prompt, "contents is not specified."),
        (
            level and level not in models.thinking_levels(model),
            "This model does not support that thinking level.",
        ),
        (
            budget is not None and model.startswith(models.WITHOUT_BUDGET),
            "This model takes no thinking budget.",
        ),
        (budget is not None and level, "Set only one of thinking budget and thinking level."),
        (config.get("responseLogprobs"), "Logprobs is not enabled for this model."),
        (config.get("maxOutputTokens", 1) < 1, "max_output_tokens must be positive."),
        (schema is not None and not as_json, "A response schema needs the MIME type application/json."),
    ):
        if wrong:
            raise ApiError(400, message)
    if budget is not None:
        level = "medium" if budget else "none"
    return Question(
        model=model,
        prompt=prompt,
        effort=level,
        summary=thinking.get("includeThoughts", False),
        cap=config.get("maxOutputTokens"),
        schema=(schema or {}) if as_json else None,
        # Users found that batches, unlike live calls, do not keep to this kind of schema.
        ignores_schema=in_batch and "responseJsonSchema" in config,
        cache_writes="never",
        answered_by=models.ANSWERED_BY.get(model),
        surcharge="flex" if body.get("serviceTier") == "flex" and not in_batch else None,
    )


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
        | {"serviceTier": question.surcharge or "standard"},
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
