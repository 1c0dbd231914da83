"""Reads a request to generate content, and refuses what Gemini refuses."""

import re
from typing import Any

from pairwise_pipeline.sandbox.exchange import Question, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.gemini import models
from pairwise_pipeline.sandbox.wire import ApiError, Json

Shape = dict[str, tuple[str, Any]]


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
        endpoint=endpoint,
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
    )
