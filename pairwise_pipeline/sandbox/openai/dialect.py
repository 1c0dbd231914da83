"""OpenAI's format: how a request is read or refused, and how its answer or error is written."""

import json
import math
import re
import time
from typing import Any

import msgspec

from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech, prompt_text
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.judge import logistic, uniform
from pairwise_pipeline.sandbox.openai import decisions
from pairwise_pipeline.sandbox.openai.models import ALIASES, EFFORTS, GptModel, check, describe
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import ApiError, Json, Reply

CHAT, RESPONSES, DECISIONS = "/v1/chat/completions", "/v1/responses", "/v1/decisions"
BODY_KEY = "body"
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
_SPECIAL_TIERS = {"priority": "priority", "fast": "priority", "flex": "flex"}
CAPS = ("max_output_tokens", "max_completion_tokens", "max_tokens")
RANGES = {
    **dict.fromkeys(CAPS, (1, 2**31 - 1)),
    "max_output_tokens": (16, 2**31 - 1),
    "temperature": (0, 2),
    "top_p": (0, 1),
    "top_logprobs": (0, 20),
}

TOKEN = re.compile(r"\d| ?[^\W\d]+|\s|[^\w\s]+")
NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
LOGPROB_STEP = 2**-19
LISTED_MASS = 0.98
UNANSWERED = {
    "expired": ("batch_expired", "This request could not be executed before the completion window expired."),
    "cancelled": ("batch_cancelled", "This request was not executed because the batch was cancelled."),
    "request_timeout": ("request_timeout", "The request to the model timed out."),
}
FINISH_REASONS = {"stop": "stop", "refusal": "stop", "length": "length", "blocked": "content_filter"}
INCOMPLETE = {"length": "max_output_tokens", "blocked": "content_filter"}


def read_question(endpoint: str, body: Json, faults: Faults, in_batch: bool) -> Question:
    _check_values(endpoint, body)
    name, model = body["model"], describe(body["model"])
    if not in_batch:
        _check_live(name, faults)
    question = Question(name, prompt_text(body[PROMPT_KEY[endpoint]]), chat=endpoint == CHAT)
    if model.cache_writes and (body.get("prompt_cache_options") or {}).get("mode") != "explicit":
        question.cache_writes = "whole_prompt"
    if endpoint == DECISIONS:
        question.decisions = decisions.read_questions(body)
        return question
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

    return msgspec.structs.replace(
        question,
        effort=effort,
        summary=bool(reasoning.get("summary")),
        cap=next(filter(None, map(body.get, CAPS)), None),
        schema=_schema(body.get("response_format") or (body.get("text") or {}).get("format")),
        logprobs=logprobs and faults.logprobs == "given",
        top_logprobs=body.get("top_logprobs") or 0,
        # The simulated project logs its requests by default.
        stored=body.get("store") is not False,
        answered_by=ALIASES.get(name),
        surcharge=None if in_batch else _SPECIAL_TIERS.get(tier),
    )


def _check_live(name: str, faults: Faults) -> None:
    check(name, faults)
    if name in faults.batch_only_models:
        message = f"This operation does not work with the deployment {name}, which is for batches."
        raise ApiError(400, message, "OperationNotSupported")


def _check_support(body: Json, model: GptModel, effort: str | None, logprobs: bool, faults: Faults) -> None:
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


def answer_body(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    if question.decisions:
        return {
            "model": question.answering_model,
            "answers": [decisions.answer(asked, speech) for asked in question.decisions],
            "usage": _usage("input_tokens", "output_tokens", charge),
        }
    build = _chat if question.chat else _response
    return build(serial, question, speech, charge)


def error_reply(error: ApiError, faults: Faults) -> Reply:
    return error.reply(faults.retry_after)


def result_line(serial: str, custom_id: str, result: Json | ApiError | str) -> bytes:
    response = error = None
    if isinstance(result, str):
        error = dict(zip(("code", "message"), UNANSWERED[result], strict=True))
    else:
        status, body = (result.status, result.body) if isinstance(result, ApiError) else (200, result)
        response = {"status_code": status, "request_id": serial, "body": body}
    envelope = {"id": f"batch_req_{serial}", "custom_id": custom_id, "response": response, "error": error}
    line = msgspec.json.encode(envelope)
    if not line.isascii():  # real result files escape every character outside ASCII
        line = NOT_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], line.decode()).encode()
    return line + b"\n"


def _usage(input_name: str, output_name: str, charge: Charge) -> Json:
    return {
        input_name: charge.input_tokens,
        f"{input_name}_details": {
            "cached_tokens": charge.cached_tokens,
            "cache_write_tokens": charge.cache_write_tokens,
        },
        output_name: charge.output_tokens,
        f"{output_name}_details": {"reasoning_tokens": charge.reasoning_tokens},
        "total_tokens": charge.input_tokens + charge.output_tokens,
    }


def _chat(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    text = speech.messages[-1] if speech.messages else ""
    refused = speech.ending == "refusal"
    logprobs = None
    if question.logprobs and not refused:
        logprobs = {"content": _logprobs(text, speech, question), "refusal": None}
    message: Json = {
        "role": "assistant",
        "content": None if refused else text,
        "refusal": text if refused else None,
        "annotations": [],
    }
    finish_reason = FINISH_REASONS[speech.ending]
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": question.answering_model,
        "choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish_reason}],
        "usage": _usage("prompt_tokens", "completion_tokens", charge),
        "service_tier": question.surcharge or "default",
        "system_fingerprint": None,
    }


def _response(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    cut = INCOMPLETE.get(speech.ending)
    status = "incomplete" if cut else "completed"
    output: list[Json] = []
    if charge.reasoning_tokens:
        summary = [{"type": "summary_text", "text": THOUGHT}] if question.summary else []
        output.append({"id": f"rs_{serial}", "type": "reasoning", "summary": summary})
    for index, text in enumerate(speech.messages):
        part: Json = {"type": "refusal", "refusal": text}
        if speech.ending != "refusal":
            logprobs = _logprobs(text, speech, question) if question.logprobs else []
            part = {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
        message = {"type": "message", "role": "assistant", "status": status, "content": [part]}
        output.append({"id": f"msg_{serial}{index}", **message})
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "error": None,
        "incomplete_details": {"reason": cut} if cut else None,
        "model": question.answering_model,
        "max_output_tokens": question.cap,
        "output": output,
        "parallel_tool_calls": True,
        "reasoning": {
            "effort": question.effort or describe(question.model).default_effort,
            "summary": "detailed" if question.summary else None,
        },
        "service_tier": question.surcharge or "default",
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage("input_tokens", "output_tokens", charge),
    }


def _logprobs(text: str, speech: Speech, question: Question) -> list[Json]:
    """Every token is certain but the digit that names the winner."""
    chances = {"1": logistic(speech.log_odds), "2": logistic(-speech.log_odds)}
    # Current models round their figures, and list alternatives only until those cover most of the mass.
    rough = describe(question.model).reasoning
    certain = LOGPROB_STEP if rough and uniform(speech.log_odds) < 0.25 else 0.0

    def entry(token: str) -> Json:
        chance = chances.get(token, 1.0)
        logprob = math.log(chance) if chance else -9999.0
        if rough:
            logprob = round(logprob / LOGPROB_STEP) * LOGPROB_STEP or certain
        return {"token": token, "logprob": logprob, "bytes": list(token.encode())}

    digits = sorted(chances, key=chances.__getitem__, reverse=True)
    if rough and chances[digits[0]] >= LISTED_MASS:
        del digits[1]
    return [
        entry(token)
        | {"top_logprobs": list(map(entry, digits if token in chances else [token]))[: question.top_logprobs]}
        for token in TOKEN.findall(text)
    ]
