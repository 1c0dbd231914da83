"""What becomes of one request, in a batch or in a synchronous call."""

import re
import secrets
import threading
from collections.abc import Callable
from typing import Protocol
from urllib.parse import unquote

from msgspec import Struct

from pairwise_pipeline.sandbox.anthropic import dialect as anthropic
from pairwise_pipeline.sandbox.exchange import Question, Speech, count_tokens, prompt_text, speak
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.gemini import dialect as gemini
from pairwise_pipeline.sandbox.judge import compare, uniform
from pairwise_pipeline.sandbox.openai import dialect as openai
from pairwise_pipeline.sandbox.store import Charge, Store
from pairwise_pipeline.sandbox.wire import (
    ApiCall,
    ApiError,
    Break,
    Json,
    Provider,
    Reply,
    json_reply,
    no_credit,
    rate_limit,
    server_error,
)

DRAWN = [name for name in Faults.model_fields if name.endswith("_share") and name != "expire_share"]
# The shares that leave the cost of an answer about as it is.
SHARES = [name for name in DRAWN if name != "long_reasoning_share"]
ERRORS: dict[str, Callable[[], ApiError]] = {
    "bad_request": lambda: ApiError(400, "Invalid prompt (simulated).", "invalid_prompt"),
    "no_credit": no_credit,
    "server_error": server_error,
    "rate_limit": rate_limit,
    "http_timeout": lambda: ApiError(408, "Request timed out (simulated).", "timeout"),
}
# The faults that lose an answer on its way to the client, and how each breaks a synchronous call.
LOSSES: dict[str, Break] = {"request_timeout": "stall", "absent": "drop", "unreadable": "cut"}
ON_EVERY_ATTEMPT = ("bad_request", "blocked_prompt")
LEAST_CACHED = 1024  # tokens: shorter prompts are not written to the cache
BATCH_TOKEN = re.compile(r"^[0-9a-f]{4,}-")


class FrontDialect(Protocol):
    """What the core needs from each front's dialect.py, in order to answer in that provider's format."""

    BODY_KEY: str  # the field of an input line that holds its request

    def read_question(self, endpoint: str, body: Json, faults: Faults, in_batch: bool) -> Question: ...
    def answer_body(self, serial: str, question: Question, speech: Speech, charge: Charge) -> Json: ...
    def error_reply(self, error: ApiError, faults: Faults) -> Reply: ...
    def result_line(self, serial: str, custom_id: str, result: Json | ApiError | str) -> bytes:
        """`result` is an answer, an error, or one of "expired", "cancelled" and "request_timeout"."""


DIALECTS: dict[Provider, FrontDialect] = {"openai": openai, "anthropic": anthropic, "gemini": gemini}


class Attempt(Struct):
    result: Json | ApiError
    charge: Charge | None
    faults: list[str]  # the shares that hit this attempt, without their suffix


def request_key(provider: Provider, custom_id: str) -> str:
    """The part of a custom_id that is the same on every attempt."""
    # Anthropic's batches have no metadata, so clients name the batch in a prefix of each custom_id.
    return BATCH_TOKEN.sub("", custom_id) if provider == "anthropic" else custom_id


def _no_flex(provider: Provider, faults: Faults) -> ApiError:
    if faults.flex == "barred":
        return ApiError(400, "The service tier flex is not allowed for this project.", "invalid_value")
    return ApiError(
        503 if provider == "gemini" else 429, "No room for flex (simulated).", "resource_unavailable"
    )


class Answerer:
    """Answers requests under one set of switches. The caller records the charges."""

    def __init__(
        self, store: Store, faults: Faults, provider: Provider, endpoint: str, batch_id: str | None = None
    ) -> None:
        self.store, self.faults, self.endpoint, self.batch_id = store, faults, endpoint, batch_id
        self.provider, self.dialect = provider, DIALECTS[provider]
        self.shares = {name.removesuffix("_share"): p for name in DRAWN if (p := getattr(faults, name))}

    def answer(self, custom_id: str | None, body: Json) -> Attempt:
        faults = self.faults
        try:
            question = self.dialect.read_question(self.endpoint, body, faults, self.batch_id is not None)
        except ApiError as error:
            return Attempt(error, None, [])
        if question.surcharge == "flex" and faults.flex != "served":
            return Attempt(_no_flex(self.provider, faults), None, [])
        question.answered_by = faults.answered_by or question.answered_by
        prompt, tokens = self._read(question)
        opinion = compare(prompt, faults)
        hits = self._draw(custom_id or opinion.digest1 + opinion.digest2)
        if hits and hits[0] in ERRORS:
            failure = ERRORS[hits[0]]()
            if hits[0] == "no_credit":
                failure.code = faults.no_credit_code
            return Attempt(failure, None, [hit for hit in hits if hit not in LOSSES])

        speech = speak(question, opinion, hits, faults)
        cached = min(tokens, faults.cached_tokens)
        written = 0 if question.cache_writes == "never" else faults.cache_write_tokens
        if question.cache_writes == "whole_prompt" and tokens >= LEAST_CACHED:
            written = written or tokens
        charge = Charge(
            custom_id=custom_id,
            batch_id=self.batch_id,
            verdict=speech.verdict,
            digest1=opinion.digest1,
            digest2=opinion.digest2,
            model=question.model,
            input_tokens=tokens,
            cached_tokens=cached,
            cache_write_tokens=min(tokens - cached, written),
            output_tokens=speech.output_tokens,
            reasoning_tokens=speech.reasoning_tokens,
            log_odds=opinion.log_odds if speech.verdict else None,
            margin=speech.margin,
            stored=question.stored,
            surcharge=question.surcharge,
        )
        lost = bool(hits) and hits[0] in LOSSES
        answer = self.dialect.answer_body(secrets.token_hex(12), question, speech, charge)
        return Attempt(answer, None if lost else charge, hits)

    def _read(self, question: Question) -> tuple[str, int]:
        """The part of the prompt that the judge sees, and the input tokens that it reports."""
        per_byte = self.faults.tokens_per_byte or question.tokens_per_byte
        context = self.faults.context_tokens
        tokens = count_tokens(question.prompt, per_byte)
        if context and tokens > context:
            kept = question.prompt.encode()[-int(context // 2 / per_byte) :]
            return kept.decode(errors="ignore"), context // 2
        for decision in question.decisions or ():
            tokens += count_tokens(prompt_text(decision["instructions"]), per_byte)
        return question.prompt, tokens

    def _draw(self, custom_id: str) -> list[str]:
        """The faults that hit this attempt, in the order of `Faults`: errors, losses, then the rest."""
        if not self.shares:
            return []
        key = request_key(self.provider, custom_id)
        attempt = self.store.add("attempts", key)
        return [
            name
            for name, share in self.shares.items()
            if uniform(self.faults.seed, name, key, 0 if name in ON_EVERY_ATTEMPT else attempt) < share
        ]


class Calls:
    """Answers calls, and counts those in flight in this process."""

    def __init__(self) -> None:
        self.peak = 0
        self.turned_away = 0
        self._open = 0
        self._lock = threading.Lock()

    def answer(self, store: Store, request: ApiCall) -> Reply:
        faults = store.faults
        store.require_credit()
        if faults.max_concurrency is not None and self._open >= faults.max_concurrency:
            self.turned_away += 1
            raise rate_limit()

        custom_id = unquote(request.headers.get("x-client-request-id", "")) or None
        attempt = Answerer(store, faults, request.provider, request.path).answer(custom_id, request.body)
        if isinstance(attempt.result, ApiError):
            if attempt.faults[:1] == ["rate_limit"]:
                raise attempt.result
            reply = DIALECTS[request.provider].error_reply(attempt.result, faults)
        else:
            reply = json_reply(attempt.result)
            if attempt.charge:
                store.charge([attempt.charge])
                reply.broken = "drop" if store.fires("call_accepted_drop") else None
            else:
                reply.broken = LOSSES[attempt.faults[0]]

        self._change(+1)
        reply.delay, reply.release = faults.latency, lambda: self._change(-1)
        return reply

    def _change(self, step: int) -> None:
        with self._lock:
            self._open += step
            self.peak = max(self.peak, self._open)
