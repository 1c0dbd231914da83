"""What the core needs to know of each provider in order to answer in its format."""

import re
from collections.abc import Callable
from typing import NamedTuple

from pairwise_pipeline.sandbox.anthropic import dialect as anthropic_dialect
from pairwise_pipeline.sandbox.exchange import Question, Speech
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.gemini import dialect as gemini_dialect
from pairwise_pipeline.sandbox.openai import dialect as openai_dialect
from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import ApiError, Json, Provider, Reply

BATCH_TOKEN = re.compile(r"^[0-9a-f]{4,}-")


class Dialect(NamedTuple):
    # From the endpoint, the request's body, the switches, and whether the request is in a batch.
    question: Callable[[str, Json, Faults, bool], Question]
    answer: Callable[[str, Question, Speech, Charge], Json]
    error: Callable[[ApiError, Faults], Reply]
    # From a serial, the custom_id, and an answer, an error, or "expired", "cancelled" or "request_timeout".
    result_line: Callable[[str, str, Json | ApiError | str], bytes]
    body_key: str  # where an input line holds its request
    request_key: Callable[[str], str] = str  # the part of a custom_id that is the same on every attempt


DIALECTS: dict[Provider, Dialect] = {
    "openai": Dialect(
        openai_dialect.read_question,
        openai_dialect.answer_body,
        lambda error, faults: error.reply(faults.retry_after),
        openai_dialect.result_line,
        "body",
    ),
    "anthropic": Dialect(
        anthropic_dialect.read_question,
        anthropic_dialect.answer_body,
        anthropic_dialect.error_reply,
        anthropic_dialect.result_line,
        "params",
        # Anthropic's batches have no metadata, so clients start each custom_id with a token of the batch.
        lambda custom_id: BATCH_TOKEN.sub("", custom_id),
    ),
    "gemini": Dialect(
        gemini_dialect.read_question,
        gemini_dialect.answer_body,
        gemini_dialect.error_reply,
        gemini_dialect.result_line,
        "request",
    ),
}
