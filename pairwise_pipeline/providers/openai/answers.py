"""Reading OpenAI's result lines, of either file and any endpoint. Anything may be absent from them."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec
from msgspec import Raw, Struct

from pairwise_pipeline.judge import confidence
from pairwise_pipeline.judge.answers import Answer, Outcome, conclude, fail
from pairwise_pipeline.judge.prices import Surcharge
from pairwise_pipeline.providers.results import mend, outcome_of

NO_LOGPROBS = Raw(b"null")

NO_CREDIT = (
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    *(f"{whose}_spend_limit_exceeded" for whose in ("organization", "project", "api_key")),
)
_NOT_RUN = {"batch_expired": Outcome.EXPIRED, "batch_cancelled": Outcome.CANCELLED}
_STOPS: dict[str | None, str] = {
    "length": "cut_off",
    "max_output_tokens": "cut_off",
    "content_filter": "content_filter",
}
# Decisions are rounded to two decimals, so a zero stands for anything below this.
_ROUNDED_AWAY = 0.005


class Error(Struct, gc=False):
    code: str | int | None = None
    type: str | None = None
    message: str | None = None
    param: object = None


class Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None


class ContentPart(Struct, gc=False):
    type: str = ""
    text: str | None = None
    refusal: str | None = None
    logprobs: Raw = NO_LOGPROBS
    # Mistral puts a model's thinking here.
    thinking: tuple[ContentPart, ...] | str | None = None


class ChatMessage(Struct, gc=False):
    content: str | tuple[ContentPart, ...] | None = None
    refusal: str | None = None
    # llama.cpp, vLLM and Ollama put a model's thinking in one of these two.
    reasoning_content: str | None = None
    reasoning: str | None = None


class Token(Struct, gc=False):
    token: str
    logprob: float | None = None
    # These are decoded only for the token that holds the verdict.
    top_logprobs: Raw = NO_LOGPROBS


class ChatLogprobs(Struct, gc=False):
    content: list[Token] | None = None


class ChatChoice(Struct, gc=False):
    message: ChatMessage | None = None
    finish_reason: str | None = None
    logprobs: Raw = NO_LOGPROBS


class Item(Struct, gc=False):
    type: str = ""
    phase: str | None = None
    content: tuple[ContentPart, ...] | None = None
    summary: tuple[ContentPart, ...] | None = None


class Incomplete(Struct, gc=False):
    reason: str | None = None


class Probability(Struct, gc=False):
    value: str | int
    probability: float


class Decision(Struct, gc=False):
    type: str = ""
    choice: str | None = None
    probabilities: tuple[Probability, ...] = ()


class Body(Struct, gc=False):
    model: str | None = None
    service_tier: object = None
    usage: Usage | None = None
    error: Error | str | None = None
    # SGLang gives the one choice without a list.
    choices: tuple[ChatChoice, ...] | ChatChoice | None = None
    answers: tuple[Decision, ...] | None = None
    output: tuple[Item, ...] | None = None
    incomplete_details: Incomplete | None = None


class Response(Struct, gc=False):
    status_code: int | None = None
    body: Body | str | None = None


class ResultLine(Struct, gc=False):
    custom_id: str
    response: Response | None = None
    error: Error | str | None = None


_decode_line = msgspec.json.Decoder(ResultLine).decode
_decode_logprobs = msgspec.json.Decoder(ChatLogprobs | list[Token] | None).decode
_decode_alternatives = msgspec.json.Decoder(list[Token] | None).decode
# The outcome of an answer until its text is read. Looking the member up for each line would be slow.
_UNDECIDED = Outcome.UNUSABLE
_NO_USAGE, _NO_DETAILS, _NO_MESSAGE = Usage(), Details(), ChatMessage()


class HttpAnswer(Answer, gc=False):
    """An answer with its HTTP status, which `parse_openai_batch_output` shows."""

    status_code: int | None = None


def read_answers(lines: Iterable[bytes]) -> Iterator[HttpAnswer]:
    """An answer for each record. One that cannot be read has no custom_id.

    A record may be wrapped over several lines, as in files that were printed for people.
    """
    held = b""
    for line in lines:
        try:
            answer = _answer(_decode_line(line))
        except ValueError:
            if held and line.startswith(b"{"):
                yield read_answer(held)
                held = b""
            held = (held + b" " + line.strip()).strip()
            continue
        if held:
            yield read_answer(held)
            held = b""
        yield answer
    if held:
        yield read_answer(held)


def read_answer(record: bytes) -> HttpAnswer:
    """Read one record leniently: a field of a new type must not hide that an answer was paid for."""
    try:
        plain, mended = mend(record)
        custom_id = str(plain["custom_id"])
    except ValueError, KeyError, TypeError:
        fail(answer := HttpAnswer(None, Outcome.FAILED), Outcome.FAILED, "unreadable_line")
        return answer
    response = plain.get("response")
    try:
        # Some servers give the body itself as the response.
        if isinstance(response, dict) and ("choices" in response or "output" in response):
            response = plain["response"] = {"status_code": 200, "body": response}
            mended = mend(json.dumps(plain).encode())[1]
        return _answer(_decode_line(mended))
    except ValueError as error:
        status = response.get("status_code") if isinstance(response, dict) else None
        return unreadable(custom_id, status if isinstance(status, int) else None, str(error))


def unreadable(custom_id: str, status: int | None, message: str) -> HttpAnswer:
    return _failed(custom_id, status, Error(code="unreadable_answer", message=message))


def _answer(line: ResultLine) -> HttpAnswer:
    response = line.response
    if response is None:
        return _failed(line.custom_id, None, line.error)
    status, body = response.status_code, response.body
    if status != 200 or type(body) is not Body:
        if not (status or body or line.error):
            raise ValueError("The response has neither a status nor a body.")
        error = body.error if isinstance(body, Body) else body
        return _failed(line.custom_id, status, error or line.error)

    usage = body.usage or _NO_USAGE
    inputs = usage.prompt_tokens_details or usage.input_tokens_details or _NO_DETAILS
    outputs = usage.completion_tokens_details or usage.output_tokens_details or _NO_DETAILS
    answer = HttpAnswer(
        line.custom_id,
        _UNDECIDED,
        body.model,
        usage.prompt_tokens or usage.input_tokens or 0,
        inputs.cached_tokens or 0,
        inputs.cache_write_tokens or 0,
        usage.completion_tokens or usage.output_tokens or 0,
        outputs.reasoning_tokens or 0,
    )
    answer.status_code = 200
    if body.service_tier in ("priority", "fast"):
        answer.surcharge = Surcharge.PRIORITY
    if choices := body.choices:
        choice = choices[0] if isinstance(choices, tuple) else choices
        message = choice.message or _NO_MESSAGE
        text, thoughts = message.content or "", message.reasoning_content or message.reasoning or ""
        if not isinstance(text, str):
            thoughts = thoughts or "".join(_joined(part.thinking) for part in text)
            text = _joined(text)
        refusal, ending, logprobs = message.refusal, choice.finish_reason, choice.logprobs
    elif body.answers:
        _decide(answer, body.answers[0])
        return answer
    else:
        text, thoughts, refusal, logprobs = _response_parts(body.output or ())
        ending = (body.incomplete_details.reason or "") if body.incomplete_details else None
        ending = ending if ending is None or ending in _STOPS else "length"

    conclude(answer, text, thoughts, _STOPS.get(ending))
    if refusal:
        fail(answer, Outcome.UNUSABLE, "refusal", refusal)
    elif answer.verdict is None:
        if body.error:
            fail(answer, Outcome.UNUSABLE, *_cause(200, body.error))
    elif len(logprobs) > len(b"null"):
        with suppress(ValueError):
            _add_confidence(answer, answer.verdict, logprobs)
    return answer


def _joined(parts: tuple[ContentPart, ...] | str | None) -> str:
    return parts if isinstance(parts, str) else "".join(part.text or "" for part in parts or ())


def _response_parts(items: tuple[Item, ...]) -> tuple[str, str, str | None, Raw]:
    """Text, thoughts, refusal and logprobs. A fragment may come before the whole answer, so all are read."""
    texts: list[str] = []
    thoughts: list[str] = []
    asides: list[str] = []
    refusal, logprobs = None, NO_LOGPROBS
    for item in items:
        if item.type == "reasoning":
            thoughts += [part.text for part in item.summary or item.content or () if part.text]
        elif item.type == "message":
            text = ""
            for part in item.content or ():
                refusal = part.refusal or refusal
                if part.text:
                    text, logprobs = text + part.text, part.logprobs
            (asides if item.phase == "commentary" else texts).append(text)
    if texts:
        thoughts += asides
    return "\n".join(texts or asides), "\n\n".join(thoughts), refusal, logprobs


def _add_confidence(answer: Answer, verdict: int, logprobs: Raw) -> None:
    decoded = _decode_logprobs(logprobs)
    tokens = (decoded.content if isinstance(decoded, ChatLogprobs) else decoded) or []
    if place := confidence.verdict_token(tuple([token.token for token in tokens]), verdict):
        sampled = tokens[place[0]]
        others = [(other.token, other.logprob) for other in _decode_alternatives(sampled.top_logprobs) or ()]
        answer.probability, answer.log_odds = confidence.from_token(
            verdict, (sampled.token, sampled.logprob), place[1], others
        )


def _decide(answer: Answer, decision: Decision) -> None:
    if decision.type == "refusal":
        fail(answer, Outcome.DECLINED, "refusal")
    elif decision.choice not in ("SAMPLE_1", "SAMPLE_2"):
        fail(answer, Outcome.UNUSABLE, "no_verdict", "The decision names neither sample.")
    else:
        answer.outcome, answer.verdict = Outcome.VERDICT, int(decision.choice[-1])
        # The reply's `confidence` is another measure than the winner's probability.
        shares = {each.value: min(max(each.probability, 0), 1) for each in decision.probabilities}
        if (own := shares.get(decision.choice)) and confidence.add_up(shares.values()):
            first, second = (shares.get(f"SAMPLE_{n}", 1 - own) for n in (1, 2))
            answer.probability = own
            answer.log_odds = confidence.log_odds(answer.verdict, first, second, _ROUNDED_AWAY)


def _cause(status: int | None, error: Error | str | None) -> tuple[str, str | None]:
    if not isinstance(error, Error):
        error = Error(message=error)
    code = error.code if isinstance(error.code, str) else None
    return code or error.type or (f"http_{status}" if status else "error"), error.message


def _failed(custom_id: str, status: int | None, error: Error | str | None) -> HttpAnswer:
    reason, message = _cause(status, error)
    kind, param = (error.type, error.param) if isinstance(error, Error) else (None, None)
    outcome = outcome_of(status or (400 if reason.startswith("invalid") else 500))
    if status != 200:
        if reason in NO_CREDIT or kind in NO_CREDIT:
            outcome = Outcome.REJECTED
        elif outcome != Outcome.BUSY and "logprobs" in f"{param} {message}".lower():
            outcome = Outcome.NO_LOGPROBS
        outcome = _NOT_RUN.get(reason, outcome)
    if reason == "OperationNotSupported":
        message = (
            f"{message} On Azure, a deployment serves either batches or live calls. Set route to match it."
        )
    fail(answer := HttpAnswer(custom_id, outcome, status_code=status), outcome, reason, message)
    return answer
