"""An answer in the format of either endpoint."""

import math
import re
import time
from typing import Literal, NamedTuple

from pairwise_pipeline.sandbox.parameters import CHAT, Question
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import Json

TOKEN = re.compile(r"\d| ?[^\W\d]+|\s|[^\w\s]+")


class Speech(NamedTuple):
    messages: list[str]
    ending: Literal["stop", "length", "refusal"]
    probability: float


def simulated(model: str) -> str:
    return f"{model}-simulated"


def answer_body(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    build = _chat if question.endpoint == CHAT else _response
    return build(serial, question, speech, charge)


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
        logprobs = {"content": _logprobs(text, speech.probability, question.top_logprobs), "refusal": None}
    message: Json = {
        "role": "assistant",
        "content": None if refused else text,
        "refusal": text if refused else None,
        "annotations": [],
    }
    finish_reason = "length" if speech.ending == "length" else "stop"
    return {
        "id": f"chatcmpl-{serial}",
        "object": "chat.completion",
        "created": int(time.time()),
        "model": simulated(question.model),
        "choices": [{"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish_reason}],
        "usage": _usage("prompt_tokens", "completion_tokens", charge),
        "service_tier": "default",
        "system_fingerprint": None,
    }


def _response(serial: str, question: Question, speech: Speech, charge: Charge) -> Json:
    cut = speech.ending == "length"
    status = "incomplete" if cut else "completed"
    output: list[Json] = []
    if charge.reasoning_tokens:
        thought = "Simulated reasoning: weighed vocabulary, punctuation and length."
        summary = [{"type": "summary_text", "text": thought}] if question.summary else []
        output.append({"id": f"rs_{serial}", "type": "reasoning", "summary": summary})
    for index, text in enumerate(speech.messages):
        part: Json = {"type": "refusal", "refusal": text}
        if speech.ending != "refusal":
            logprobs = _logprobs(text, speech.probability, question.top_logprobs) if question.logprobs else []
            part = {"type": "output_text", "text": text, "annotations": [], "logprobs": logprobs}
        message = {"type": "message", "role": "assistant", "status": status, "content": [part]}
        output.append({"id": f"msg_{serial}{index}", **message})
    return {
        "id": f"resp_{serial}",
        "object": "response",
        "created_at": int(time.time()),
        "status": status,
        "error": None,
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "model": simulated(question.model),
        "max_output_tokens": question.cap,
        "output": output,
        "parallel_tool_calls": True,
        "reasoning": {"effort": question.effort, "summary": "detailed" if question.summary else None},
        "service_tier": "default",
        "tool_choice": "auto",
        "tools": [],
        "usage": _usage("input_tokens", "output_tokens", charge),
    }


def _logprobs(text: str, probability: float, top: int) -> list[Json]:
    """Every token is certain but the digit that names the winner."""
    entries = []
    for token in TOKEN.findall(text):
        choices = [(token, 1.0)]
        if token in ("1", "2"):
            choices = [(token, probability), (str(3 - int(token)), 1 - probability)]
        options: list[Json] = [
            {"token": option, "logprob": math.log(p) if p else -9999.0, "bytes": list(option.encode())}
            for option, p in choices
        ]
        entries.append(options[0] | {"top_logprobs": sorted(options, key=lambda o: -o["logprob"])[:top]})
    return entries
