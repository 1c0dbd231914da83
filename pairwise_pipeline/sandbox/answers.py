"""What becomes of one request, in a batch or in a synchronous call."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

from pairwise_pipeline.sandbox.bodies import Speech, answer_body
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.judge import Comparison, compare, uniform
from pairwise_pipeline.sandbox.parameters import Question, count_tokens, read_question
from pairwise_pipeline.sandbox.store import Charge, Store
from pairwise_pipeline.sandbox.wire import ApiError, Json, rate_limit, server_error

SHARES = [name for name in Faults.model_fields if name.endswith("_share") and name != "expire_share"]
ERRORS: dict[str, Callable[[], ApiError]] = {
    "bad_request": lambda: ApiError(400, "Invalid prompt (simulated).", "invalid_prompt"),
    "no_credit": lambda: ApiError(429, "You exceeded your current quota (simulated).", "insufficient_quota"),
    "server_error": server_error,
    "rate_limit": rate_limit,
    "http_timeout": lambda: ApiError(408, "Request timed out (simulated).", "timeout"),
}
LOSSES = ("request_timeout", "absent", "unreadable")
# The messages of each odd answer, and whether they still hold one clear verdict.
STYLES: dict[str, tuple[list[str], bool]] = {
    "refusal": (["I'm sorry, I can't help with that."], False),
    "cut_off": (["{fragment}"], False),
    "no_tag": (["Both texts have their merits, and it is hard to choose."], False),
    "both_tags": (["{answer}\n{opposite}"], False),
    "only_fragments": (["{fragment}", "{fragment}"], False),
    "fragment": (["{fragment}", "{answer}"], True),
    "sloppy": (["{sloppy}"], True),
    "think": (["<think>\nMy first thought is {opposite}. No.\n</think>\n\n{answer}"], True),
}
REASON = "Simulated reason: the {} text has the more varied vocabulary and the more controlled sentences.\n"
FILLER = "Simulated filler. "


class Outcome(NamedTuple):
    status: int
    body: Json
    charge: Charge | None
    faults: list[str]  # the shares that hit this attempt, without their suffix


class Answerer:
    """Answers requests under one set of switches. The caller records the charges."""

    def __init__(self, store: Store, faults: Faults, endpoint: str, batch_id: str | None = None) -> None:
        self.store, self.faults, self.endpoint, self.batch_id = store, faults, endpoint, batch_id
        self.shares = {name.removesuffix("_share"): p for name in SHARES if (p := getattr(faults, name))}

    def answer(self, custom_id: str | None, body: Json) -> Outcome:
        try:
            question = read_question(self.endpoint, body)
        except ApiError as error:
            return Outcome(error.status, error.body, None, [])
        comparison = compare(question.prompt, self.faults)
        hits = self._draw(custom_id or comparison.digest1 + comparison.digest2)
        if hits and hits[0] in ERRORS:
            failure = ERRORS[hits[0]]()
            return Outcome(failure.status, failure.body, None, [hit for hit in hits if hit not in LOSSES])

        style = next((hit for hit in hits if hit in STYLES), None)
        speech, usable, output, reasoning = self._speak(question, comparison, style)
        tokens = count_tokens(question.prompt)
        cached = min(tokens, self.faults.cached_tokens)
        charge = Charge(
            custom_id=custom_id,
            batch_id=self.batch_id,
            verdict=comparison.verdict if usable else None,
            digest1=comparison.digest1,
            digest2=comparison.digest2,
            model=question.model,
            input_tokens=tokens,
            cached_tokens=cached,
            cache_write_tokens=min(tokens - cached, self.faults.cache_write_tokens),
            output_tokens=output,
            reasoning_tokens=reasoning,
        )
        lost = bool(hits) and hits[0] in LOSSES
        answer = answer_body(secrets.token_hex(12), question, speech, charge)
        return Outcome(200, answer, None if lost else charge, hits)

    def _draw(self, key: str) -> list[str]:
        """The faults that hit this attempt, in the order of `Faults`: errors, losses, then the rest."""
        if not self.shares:
            return []
        attempt = self.store.add("attempts", key)
        return [
            name
            for name, share in self.shares.items()
            if uniform(self.faults.seed, name, key, 0 if name == "bad_request" else attempt) < share
        ]

    def _speak(
        self, question: Question, comparison: Comparison, style: str | None
    ) -> tuple[Speech, bool, int, int]:
        """The answer, whether it is usable, its output tokens, and the reasoning tokens among them."""
        form = '{{"better_sample": "{}"}}' if question.structured else "<BETTER_SAMPLE>{}</BETTER_SAMPLE>"
        verdict = form.format(f"SAMPLE_{comparison.verdict}")
        preamble = ""
        if comparison.wants_reason and not question.structured:
            preamble = REASON.format(("first", "second")[comparison.verdict - 1])
        if (missing := 4 * self.faults.output_tokens - len(preamble + verdict)) > 0:
            padding = (" " if question.structured else FILLER) * missing
            preamble += padding[: missing - 1] + "\n"
        messages, usable = [preamble + verdict], True
        if style:
            parts = {
                "answer": preamble + verdict,
                "fragment": preamble + verdict[: verdict.rindex("SAMPLE_") + 4],
                "opposite": form.format(f"SAMPLE_{3 - comparison.verdict}"),
                "sloppy": preamble + form.format(f" sample_{comparison.verdict} ").lower() + "\n",
            }
            templates, usable = STYLES[style]
            messages = [template.format_map(parts) for template in templates]

        reasoning = self.faults.reasoning_tokens
        if reasoning is None or question.effort == "none":
            reasoning = 0 if question.effort in (None, "none") else 64
        output = reasoning + sum(map(count_tokens, messages))
        speech = Speech(messages, "refusal" if style == "refusal" else "stop", comparison.probability)
        if question.cap and output > question.cap:
            output, reasoning = question.cap, min(reasoning, question.cap)
            # Stop short of the digit, so that no reader could find a verdict in what is left.
            text = (preamble + verdict[: verdict.rindex("SAMPLE_")])[: 4 * (output - reasoning)]
            speech, usable = speech._replace(messages=[text] if text else [], ending="length"), False
        elif style == "cut_off":
            speech = speech._replace(ending="length")
        return speech, usable, output, reasoning
