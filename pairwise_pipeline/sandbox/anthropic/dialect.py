"""Anthropic's format: how a request is read or refused, and how its answer or error is written."""

import secrets
from typing import Annotated, Any, Literal

import msgspec

from pairwise_pipeline.sandbox.anthropic import models
from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import CREDIT_CODES, ApiError, Json, Reply, json_reply


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


BODY_KEY = "params"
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


class Turn(Strict):
    role: Literal["user", "assistant"]
    content: str | list[Json]


class Thinking(Strict):
    type: str
    budget_tokens: int | None = None
    display: Literal["summarized", "omitted"] | None = None


class Format(Strict):
    type: Literal["json_schema"]
    schema: Json


class OutputConfig(Strict):
    effort: str | None = None
    format: Format | None = None


class Params(Strict):
    """There is no temperature, top_p, top_k or logprobs: sending one is an error on every model."""

    model: str
    messages: list[Turn]
    max_tokens: Annotated[int, msgspec.Meta(ge=1)]
    system: str | list[Json] = ""
    thinking: Thinking | None = None
    output_config: OutputConfig | None = None
    stream: bool = False
    speed: Literal["standard", "fast"] | None = None
    service_tier: Literal["auto", "standard_only"] = "auto"
    stop_sequences: list[str] = []
    cache_control: Any = None
    inference_geo: Any = None
    metadata: Any = None
    tools: Any = None
    tool_choice: Any = None


def read_question(endpoint: str, body: Json, faults: Faults, in_batch: bool) -> Question:
    try:
        params = msgspec.convert(body, Params)
    except msgspec.ValidationError as error:
        raise ApiError(400, f"{error}.") from None
    model, config = models.find(params.model, faults), params.output_config or OutputConfig()
    if cause := _refusal(params, config, model, in_batch) or _thinking_refusal(params, config, model):
        raise ApiError(400, cause)

    thinking = params.thinking
    thinks = thinking.type in ("adaptive", "enabled") if thinking else model.thinks_by_default
    effort = config.effort or ("medium" if thinking else None)
    prompt = prompt_text(body["messages"])
    return Question(
        model=params.model,
        prompt=f"{prompt_text(params.system)}\n\n{prompt}" if params.system else prompt,
        effort=effort if thinks else "none",
        summary=thinking is not None and thinking.display == "summarized",
        cap=params.max_tokens,
        schema=config.format.schema if config.format else None,
        tokens_per_byte=model.tokens_per_byte,
        surcharge="us" if (params.inference_geo or faults.inference_geo) == "us" else None,
    )


def _refusal(params: Params, config: OutputConfig, model: models.ClaudeModel, in_batch: bool) -> str | None:
    if not params.messages:
        return "messages: at least one message is required"
    if params.messages[-1].role == "assistant" and model.thinks_by_default:
        return "messages: this model does not take a prefilled answer"
    if params.max_tokens > model.max_tokens:
        return f"max_tokens: {params.max_tokens} is over this model's maximum of {model.max_tokens}"
    if params.stream:
        return "stream: the sandbox does not stream"
    if params.speed and in_batch:
        return "speed: not supported in a batch"
    if config.effort is not None and config.effort not in model.efforts:
        return f"output_config.effort: this model does not support '{config.effort}'"
    if config.format and config.format.schema.get("additionalProperties") is not False:
        return "output_config.format.schema: 'additionalProperties' must be set to false"
    return None


def _thinking_refusal(params: Params, config: OutputConfig, model: models.ClaudeModel) -> str | None:
    if not (thinking := params.thinking):
        return None
    if thinking.type not in model.thinking:
        return f"thinking.type: this model takes {' or '.join(model.thinking)}, not '{thinking.type}'"
    if thinking.type == "disabled" and config.effort in ("xhigh", "max"):
        return f"thinking.type: thinking cannot be disabled at effort '{config.effort}'"
    if thinking.type == "enabled" and not 1024 <= (thinking.budget_tokens or 0) < params.max_tokens:
        return "thinking.budget_tokens: must be at least 1024, and less than max_tokens"
    if thinking.type != "enabled" and thinking.budget_tokens is not None:
        return "thinking.budget_tokens: only for thinking of type 'enabled'"
    return None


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
    details = {}
    if error.code in CREDIT_CODES and str(error.code).endswith("limit_exceeded"):
        details = {"details": {"error_code": "enforced_spend_limit_reached"}}
        error = ApiError(429, "You have reached your monthly spend limit (simulated).")
    elif error.code in CREDIT_CODES:
        error = ApiError(400, NO_CREDIT)
    body = _envelope(error, f"req_{secrets.token_hex(12)}")
    body["error"] |= details
    return json_reply(body, OWN_STATUS.get(error.status, error.status), error.headers(faults.retry_after))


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
