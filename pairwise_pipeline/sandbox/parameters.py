"""Reads a request's body, and refuses the parameters that OpenAI refuses."""

import re
from typing import Any, NamedTuple

from pairwise_pipeline.sandbox.wire import ApiError, Json

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
PROMPT_KEY = {CHAT: "messages", RESPONSES: "input"}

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
}
CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
RANGES = {
    **dict.fromkeys(CAPS, (1, 2**31 - 1)),
    "max_output_tokens": (16, 2**31 - 1),
    "temperature": (0, 2),
    "top_p": (0, 1),
    "top_logprobs": (0, 20),
}
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
BEFORE_CACHE_OPTIONS = re.compile(r"gpt-[34]|gpt-5(\.[1-5])?($|-)|o\d|chatgpt")


class Question(NamedTuple):
    endpoint: str
    model: str
    prompt: str
    effort: str | None
    summary: bool
    cap: int | None
    structured: bool
    logprobs: bool
    top_logprobs: int


def prompt_text(content: object) -> str:
    """The text of `messages` or `input`: a string, or messages that hold strings or parts."""
    if isinstance(content, list):
        return "\n\n".join(map(prompt_text, content))
    if isinstance(content, dict):
        return prompt_text(content.get("content") or content.get("text"))
    return content if isinstance(content, str) else ""


def count_tokens(text: str) -> int:
    return ((len(text) if text.isascii() else len(text.encode())) + 3) // 4


def read_question(endpoint: str, body: Json) -> Question:
    _check_values(endpoint, body)
    reasoning = body.get("reasoning") or {}
    effort = body.get("reasoning_effort", reasoning.get("effort"))
    if effort not in EFFORTS and (effort is not None or "reasoning_effort" in body):
        param = "reasoning_effort" if endpoint == CHAT else "reasoning.effort"
        raise ApiError(400, f"Invalid value: {effort!r}.", "invalid_value", param)

    logprobs = bool(body.get("logprobs")) or "message.output_text.logprobs" in (body.get("include") or ())
    unsupported = []
    if effort not in (None, "none"):
        unsupported += [name for name in ("temperature", "top_p") if body.get(name) is not None]
        unsupported += ["logprobs"] * logprobs
    if "prompt_cache_options" in body and BEFORE_CACHE_OPTIONS.match(body["model"]):
        unsupported.append("prompt_cache_options")
    if unsupported:
        message = f"Unsupported parameter: '{unsupported[0]}' is not supported with this model."
        raise ApiError(400, message, "unsupported_parameter", unsupported[0])

    shape = body.get("response_format") or (body.get("text") or {}).get("format")
    return Question(
        endpoint=endpoint,
        model=body["model"],
        prompt=prompt_text(body[PROMPT_KEY[endpoint]]),
        effort=effort,
        summary=bool(reasoning.get("summary")),
        cap=next(filter(None, map(body.get, CAPS)), None),
        structured=isinstance(shape, dict) and shape.get("type") in ("json_schema", "json_object"),
        logprobs=logprobs,
        top_logprobs=body.get("top_logprobs") or 0,
    )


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
