"""Answers and result lines in OpenAI's formats."""

import json
import math
import re
import time

import msgspec

from pairwise_pipeline.sandbox.exchange import THOUGHT, Question, Speech
from pairwise_pipeline.sandbox.judge import logistic, uniform
from pairwise_pipeline.sandbox.openai import decisions
from pairwise_pipeline.sandbox.openai.models import describe
from pairwise_pipeline.sandbox.openai.parameters import CHAT
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import ApiError, Json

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


def answer_body(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    if question.decisions:
        return {
            "model": question.answering_model,
            "answers": [decisions.answer(asked, speech) for asked in question.decisions],
            "usage": _usage("input_tokens", "output_tokens", charge),
        }
    build = _chat if question.endpoint == CHAT else _response
    return build(serial, question, speech, charge)


def result_line(serial: str, custom_id: str, result: Json | ApiError | str) -> bytes:
    response = error = None
    if isinstance(result, str):
        error = dict(zip(("code", "message"), UNANSWERED[result], strict=True))
    else:
        status, body = (result.status, result.body) if isinstance(result, ApiError) else (200, result)
        response = {"status_code": status, "request_id": serial, "body": body}
    envelope = {"id": f"batch_req_{serial}", "custom_id": custom_id, "response": response, "error": error}
    line = msgspec.json.encode(envelope)
    if not line.isascii():  # real result files escape everything else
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
