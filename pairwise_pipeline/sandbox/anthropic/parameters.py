"""Reads a message's parameters, and refuses those that Anthropic refuses."""

from typing import Annotated, Any, Literal

import msgspec

from pairwise_pipeline.sandbox.anthropic import models
from pairwise_pipeline.sandbox.exchange import Question, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.wire import ApiError, Json


class Strict(msgspec.Struct, forbid_unknown_fields=True):
    pass


class Message(Strict):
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
    messages: list[Message]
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
        endpoint=endpoint,
        model=params.model,
        prompt=f"{prompt_text(params.system)}\n\n{prompt}" if params.system else prompt,
        effort=effort if thinks else "none",
        summary=thinking is not None and thinking.display == "summarized",
        cap=params.max_tokens,
        schema=config.format.schema if config.format else None,
        tokens_per_byte=model.tokens_per_byte,
        surcharge="us" if (params.inference_geo or faults.inference_geo) == "us" else None,
    )


def _refusal(params: Params, config: OutputConfig, model: models.Model, in_batch: bool) -> str | None:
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


def _thinking_refusal(params: Params, config: OutputConfig, model: models.Model) -> str | None:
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
