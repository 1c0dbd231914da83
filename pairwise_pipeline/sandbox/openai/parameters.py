"""Reads a request's body, and refuses the parameters that OpenAI refuses."""

from typing import Any

from pairwise_pipeline.sandbox.exchange import Question, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.openai import decisions
from pairwise_pipeline.sandbox.openai.models import ALIASES, EFFORTS, Model, describe, is_gone, not_found
from pairwise_pipeline.sandbox.wire import ApiError, Json

CHAT, RESPONSES, DECISIONS = "/v1/chat/completions", "/v1/responses", "/v1/decisions"
PROMPT_KEY = {CHAT: "messages", RESPONSES: "input", DECISIONS: "input"}

NUMBER = (int, float)
SHARED: dict[str, Any] = {
    **dict.fromkeys(["model", "service_tier", "user", "safety_identifier"], str),
    **dict.fromkeys(["prompt_cache_key", "prompt_cache_retention"], str),
    **dict.fromkeys(["metadata", "moderation", "prompt_cache_options", "stream_options"], dict),
    **dict.fromkeys(["store", "stream", "parallel_tool_calls"], bool),
    **dict.fromkeys(["temperature", "top_p"], NUMBER),
    "top_logprobs": int,
    "tools": list,
    "tool_choice": (str, dict),
}
TYPES: dict[str, dict[str, Any]] = {
    CHAT: {
        **SHARED,
        **dict.fromkeys(["max_completion_tokens", "max_tokens", "n", "seed"], int),
        **dict.fromkeys(["frequency_penalty", "presence_penalty"], NUMBER),
        **dict.fromkeys(["reasoning_effort", "verbosity"], str),
        **dict.fromkeys(["response_format", "logit_bias"], dict),
        "messages": list,
        "logprobs": bool,
        "stop": (str, list),
    },
    RESPONSES: {
        **SHARED,
        **dict.fromkeys(["instructions", "previous_response_id", "truncation"], str),
        **dict.fromkeys(["reasoning", "text"], dict),
        "input": (str, list),
        "include": list,
        "max_output_tokens": int,
    },
    DECISIONS: {
        **dict.fromkeys(["model", "prompt_cache_key", "safety_identifier"], str),
        "input": (str, list),
        "questions": list,
        "prompt_cache_options": dict,
    },
}
CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
RANGES = {
    **dict.fromkeys(CAPS, (1, 2**31 - 1)),
    "max_output_tokens": (16, 2**31 - 1),
    "temperature": (0, 2),
    "top_p": (0, 1),
    "top_logprobs": (0, 20),
}


def read_question(endpoint: str, body: Json, faults: Faults, in_batch: bool) -> Question:
    _check_values(endpoint, body)
    name, model = body["model"], describe(body["model"])
    if not in_batch:
        _check_live(name, faults)
    prompt = prompt_text(body[PROMPT_KEY[endpoint]])
    caches = model.cache_writes and (body.get("prompt_cache_options") or {}).get("mode") != "explicit"
    if endpoint == DECISIONS:
        return Question(
            endpoint,
            name,
            prompt,
            cache_writes="whole_prompt" if caches else "by_switch",
            decisions=decisions.read_questions(body),
        )
    if endpoint == CHAT and not model.chat:
        raise ApiError(404, "This is not a chat model. Use /v1/responses.", param="model")

    reasoning = body.get("reasoning") or {}
    effort = body.get("reasoning_effort", reasoning.get("effort"))
    efforts = [each for each in model.efforts if each != "max" or endpoint != CHAT]
    if effort not in efforts and (effort is not None or "reasoning_effort" in body):
        param = "reasoning_effort" if endpoint == CHAT else "reasoning.effort"
        message = f"Invalid value: {effort!r}. This model takes {', '.join(efforts)}."
        raise ApiError(400, message, "unsupported_value" if effort in EFFORTS else "invalid_value", param)
    logprobs = bool(body.get("logprobs")) or "message.output_text.logprobs" in (body.get("include") or ())
    _check_support(body, model, effort or model.default_effort, logprobs, faults)
    tier = body.get("service_tier") or "auto"
    if tier == "auto" or faults.ignores_tier:
        tier = faults.project_tier

    return Question(
        endpoint=endpoint,
        model=name,
        prompt=prompt,
        effort=effort,
        summary=bool(reasoning.get("summary")),
        cap=next(filter(None, map(body.get, CAPS)), None),
        schema=_schema(body.get("response_format") or (body.get("text") or {}).get("format")),
        logprobs=logprobs and faults.logprobs == "given",
        top_logprobs=body.get("top_logprobs") or 0,
        # The simulated project logs its requests by default.
        stored=body.get("store") is not False,
        cache_writes="whole_prompt" if caches else "by_switch",
        answered_by=ALIASES.get(name),
        surcharge="priority" if tier in ("priority", "fast") and not in_batch else None,
    )


def _check_live(name: str, faults: Faults) -> None:
    if is_gone(name, faults):
        raise not_found(name)
    if name in faults.batch_only_models:
        message = f"This operation does not work with the deployment {name}, which is for batches."
        raise ApiError(400, message, "OperationNotSupported")


def _check_support(body: Json, model: Model, effort: str | None, logprobs: bool, faults: Faults) -> None:
    reasons, unsupported = effort not in (None, "none"), []
    for name in ("temperature", "top_p"):
        if reasons and body.get(name) is not None:
            unsupported.append(name)
    if logprobs and (reasons or faults.logprobs == "refused"):
        unsupported.append("logprobs")
    if "prompt_cache_options" in body and not model.cache_options:
        unsupported.append("prompt_cache_options")
    if "max_tokens" in body and model.reasoning:
        unsupported.append("max_tokens")
    if unsupported:
        message = f"Unsupported parameter: '{unsupported[0]}' is not supported with this model."
        raise ApiError(400, message, "unsupported_parameter", unsupported[0])
    if model.reasoning and (body.get("top_logprobs") or 0) > 5:
        raise ApiError(400, "Invalid 'top_logprobs': expected 0 to 5.", "invalid_value", "top_logprobs")


def _schema(shape: object) -> Json | None:
    if not isinstance(shape, dict) or shape.get("type") not in ("json_schema", "json_object"):
        return None
    holder = shape.get("json_schema", shape)
    schema = holder.get("schema") if isinstance(holder, dict) else None
    return schema if isinstance(schema, dict) else {}


def _check_values(endpoint: str, body: Json) -> None:
    for name in ("model", PROMPT_KEY[endpoint]):
        if not body.get(name):
            raise ApiError(400, f"Missing required parameter: '{name}'.", "missing_required_parameter", name)
    for name, value in body.items():
        if (kind := TYPES[endpoint].get(name)) is None:
            raise ApiError(400, f"Unknown parameter: '{name}'.", "unknown_parameter", name)
        if value is None:
            continue
        if not isinstance(value, kind) or (isinstance(value, bool) and kind is not bool):
            raise ApiError(400, f"Invalid type for '{name}'.", "invalid_type", name)
        if name in RANGES and not RANGES[name][0] <= value <= RANGES[name][1]:
            message = "Invalid '{}': expected {} to {}.".format(name, *RANGES[name])
            raise ApiError(400, message, "invalid_value", name)
    if body.get("stream"):
        raise ApiError(400, "The sandbox does not stream.", "unsupported_parameter", "stream")
