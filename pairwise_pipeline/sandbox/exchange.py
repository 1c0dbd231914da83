"""One request and what the judge says to it, in no provider's format."""

import math
from typing import Literal

from msgspec import Struct

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.judge import Opinion
from pairwise_pipeline.sandbox.wire import Json

Ending = Literal["stop", "length", "refusal", "blocked"]
TOKENS_PER_BYTE = 0.25
THOUGHT = "Simulated reasoning: weighed vocabulary, punctuation and length."

# For each kind of odd answer: its messages, whether they still hold one clear verdict, and how they end.
STYLES: dict[str, tuple[list[str], bool, Ending]] = {
    "blocked_prompt": ([], False, "blocked"),
    "refusal": (["I'm sorry, I can't help with that."], False, "refusal"),
    "cut_off": (["{fragment}"], False, "length"),
    "no_tag": (["Both texts have their merits, and it is hard to choose."], False, "stop"),
    "both_tags": (["{answer}\n{opposite}"], False, "stop"),
    "only_fragments": (["{fragment}", "{fragment}"], False, "stop"),
    "fragment": (["{fragment}", "{answer}"], True, "stop"),
    "sloppy": (["{sloppy}"], True, "stop"),
    "think": (["<think>\nMy first thought is {opposite}. No.\n</think>\n\n{answer}"], True, "stop"),
}
REASON = "Simulated reason: the {} text has the more varied vocabulary and the more controlled sentences.\n"
FILLER = "Simulated filler. "
LONGEST_OUTPUT = 128_000


class Question(Struct):
    model: str
    prompt: str
    chat: bool = False  # whether it came to OpenAI's Chat Completions
    effort: str | None = None  # as asked for: None leaves it to the model, and "none" is no reasoning
    summary: bool = False
    cap: int | None = None
    schema: Json | None = None  # the schema of structured output, which is empty if any JSON will do
    ignores_schema: bool = False
    logprobs: bool = False
    top_logprobs: int = 0
    stored: bool = False
    cache_writes: Literal["never", "by_switch", "whole_prompt"] = "by_switch"
    decisions: list[Json] | None = None  # the questions of a Decisions call
    tokens_per_byte: float = TOKENS_PER_BYTE
    answered_by: str | None = None  # set if another model answers than the one asked for
    surcharge: str | None = None

    @property
    def answering_model(self) -> str:
        return simulated(self.answered_by or self.model)


class Speech(Struct):
    messages: list[str]
    ending: Ending
    log_odds: float  # the log-odds that the first text is better
    verdict: int | None = None  # None if the answer holds no single clear one
    margin: str | None = None
    output_tokens: int = 0
    reasoning_tokens: int = 0  # part of the output tokens

    def blocks(self) -> tuple[str, list[str]]:
        """The thinking and the pieces of the text, for providers that send one message in blocks."""
        thinking, _, text = (self.messages or [""])[-1].rpartition("</think>\n\n")
        pieces = [text[: len(text) // 2], text[len(text) // 2 :]] if len(self.messages) > 1 else [text]
        return thinking.removeprefix("<think>"), pieces if text else []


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


def speak(question: Question, opinion: Opinion, hits: list[str], faults: Faults) -> Speech:
    style = next(filter(STYLES.__contains__, hits), None)
    if question.decisions:
        if style in ("refusal", "blocked_prompt"):
            return Speech([], "refusal", 0)
        return Speech([], "stop", opinion.log_odds, opinion.verdict)

    form, margin = _form(question, opinion)
    verdict = form % f"SAMPLE_{opinion.verdict}"
    preamble = _preamble(question, opinion, len(verdict), faults)
    ending: Ending
    messages, usable, ending = [preamble + verdict], True, "stop"
    if question.ignores_schema:
        messages, usable = ['{"better_sample": null}'], False
    elif style:
        parts = {
            "answer": preamble + verdict,
            "fragment": preamble + verdict[: verdict.rindex("SAMPLE_") + 4],
            "opposite": form % f"SAMPLE_{3 - opinion.verdict}",
            "sloppy": preamble + (form % f" sample_{opinion.verdict} ").lower() + "\n",
        }
        templates, usable, ending = STYLES[style]
        messages = [template.format_map(parts) for template in templates]

    cap, reasoning = question.cap, faults.reasoning_tokens
    if ending == "blocked" or question.effort == "none":
        reasoning = 0
    elif "long_reasoning" in hits:
        cap = reasoning = cap or LONGEST_OUTPUT
    elif reasoning is None:
        reasoning = 64 if question.effort else 0
    output = reasoning + sum(map(count_tokens, messages))
    if cap and output > cap:
        output, reasoning = cap, min(reasoning, cap)
        # Stop short of the digit, so that no reader could find a verdict in what is left.
        text = (preamble + verdict[: verdict.rindex("SAMPLE_")])[: 4 * (output - reasoning)]
        messages, usable, ending = [text] if text else [], False, "length"
    winner, margin = (opinion.verdict, margin) if usable else (None, None)
    return Speech(messages, ending, opinion.log_odds, winner, margin, output, reasoning)


def _form(question: Question, opinion: Opinion) -> tuple[str, str | None]:
    """The answer with %s in the winner's place, and the margin if it states one."""
    margin = opinion.margin
    if question.schema is None:
        if opinion.wants_margin:
            return f"<BETTER_SAMPLE>%s</BETTER_SAMPLE>\n<MARGIN>{margin}</MARGIN>", margin
        return "<BETTER_SAMPLE>%s</BETTER_SAMPLE>", None
    properties = question.schema.get("properties")
    if isinstance(properties, dict) and "margin" in properties:
        return f'{{"better_sample": "%s", "margin": "{margin}"}}', margin
    return '{"better_sample": "%s"}', None


def _preamble(question: Question, opinion: Opinion, verdict_length: int, faults: Faults) -> str:
    """What precedes the verdict: a reason if one is asked for, and padding up to `output_tokens`."""
    structured, preamble = question.schema is not None, ""
    if opinion.wants_reason and not structured:
        preamble = REASON.format(("first", "second")[opinion.verdict - 1])
    if (missing := 4 * faults.output_tokens - len(preamble) - verdict_length) > 0:
        preamble += ((" " if structured else FILLER) * missing)[: missing - 1] + "\n"
    return preamble
