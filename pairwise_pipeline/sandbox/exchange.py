"""One request and its answer, in no provider's format."""

import math
from typing import Literal

from msgspec import Struct

from pairwise_pipeline.sandbox.store import Charge
from pairwise_pipeline.sandbox.wire import ApiError, Json

Ending = Literal["stop", "length", "refusal", "blocked"]
TOKENS_PER_BYTE = 0.25
THOUGHT = "Simulated reasoning: weighed vocabulary, punctuation and length."


class Question(Struct):
    endpoint: str
    model: str
    prompt: str
    effort: str | None = None  # as asked for: None leaves it to the model, and "none" is no reasoning
    summary: bool = False
    cap: int | None = None
    schema: Json | None = None  # of structured output; empty for any JSON
    ignores_schema: bool = False
    logprobs: bool = False
    top_logprobs: int = 0
    stored: bool = False
    cache_writes: Literal["never", "by_switch", "whole_prompt"] = "by_switch"
    decisions: list[Json] | None = None  # the questions of a Decisions call
    tokens_per_byte: float = TOKENS_PER_BYTE
    answered_by: str | None = None  # where that is not the model that was asked for
    surcharge: str | None = None

    @property
    def answering_model(self) -> str:
        return simulated(self.answered_by or self.model)


class Speech(Struct):
    messages: list[str]
    ending: Ending
    log_odds: float  # that the first text is better

    def blocks(self) -> tuple[str, list[str]]:
        """For providers that send one message in blocks: its thinking, and the pieces of its text."""
        thinking, _, text = (self.messages or [""])[-1].rpartition("</think>\n\n")
        pieces = [text[: len(text) // 2], text[len(text) // 2 :]] if len(self.messages) > 1 else [text]
        return thinking.removeprefix("<think>"), pieces if text else []


class Outcome(Struct):
    result: Json | ApiError
    charge: Charge | None
    faults: list[str]  # the shares that hit this attempt, without their suffix


def simulated(model: str) -> str:
    return f"{model}-simulated"


def prompt_text(content: object) -> str:
    """The text of a request's messages: a string, or messages that hold strings or parts."""
    if isinstance(content, list):
        if len(content) != 1:
            return "\n\n".join(map(prompt_text, content))
        content = content[0]
    if isinstance(content, dict):
        return prompt_text(content.get("content") or content.get("text") or content.get("parts"))
    return content if isinstance(content, str) else ""


def count_tokens(text: str, per_byte: float | None = None) -> int:
    return math.ceil((len(text) if text.isascii() else len(text.encode())) * (per_byte or TOKENS_PER_BYTE))
