"""Reading result lines, of either file and either endpoint."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from pairwise_pipeline.judge.verdicts import BARE_VERDICTS, split_thinking, verdict_probability, verdicts_in
from pairwise_pipeline.providers.openai import wire

EXPIRED = "batch_expired"
CANCELLED = "batch_cancelled"
NO_CREDIT = ("insufficient_quota", "billing_hard_limit_reached")

_decode_line = msgspec.json.Decoder(wire.Line).decode
_decode_logprobs = msgspec.json.Decoder(wire.ChatLogprobs | list[wire.Token] | None).decode
_NO_USAGE, _NO_DETAILS, _NO_MESSAGE = wire.Usage(), wire.Details(), wire.Message()
_ENDINGS = {"length": "cut_off", "max_output_tokens": "cut_off", "content_filter": "content_filter"}
_MESSAGES = {
    "cut_off": "The answer reached the output cap before its verdict. Raise max_output_tokens.",
    "content_filter": "The provider's content filter stopped the answer.",
    "no_verdict": "The answer holds no verdict tag.",
    "conflicting_verdicts": "The answer names both samples.",
    "missing": "Neither result file has a readable line for this request.",
    EXPIRED: "The batch expired with no result for this request.",
    CANCELLED: "The batch was cancelled with no result for this request.",
}


class Answer(msgspec.Struct, gc=False):
    """What came back for one request. Without a verdict, `reason` and `message` say why."""

    custom_id: str | None
    status_code: int | None = None
    model: str | None = None
    input_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    verdict: int | None = None
    content: str | None = None
    thoughts: str | None = None
    probability: float | None = None
    reason: str | None = None
    message: str | None = None

    @property
    def failure(self) -> Literal["unusable", "cancelled", "passing", "permanent"]:
        """The kind of failure, which decides whether another attempt is worth making."""
        status, reason = self.status_code, self.reason or ""
        if status == 200:
            return "unusable"
        if reason == CANCELLED:
            return "cancelled"
        if reason in NO_CREDIT or (status is None and reason.startswith("invalid")):
            return "permanent"
        return "passing" if status in (None, 408, 429) or (status or 0) >= 500 else "permanent"


def read_answers(lines: Iterable[bytes]) -> Iterator[Answer]:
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


def read_answer(record: bytes) -> Answer:
    """One record, leniently: a paid answer must not be lost to half an emoji or a field of a new type."""
    try:
        plain = json.loads(record.decode("utf-8-sig", "replace"), strict=False)
        custom_id = str(plain["custom_id"])
    except (ValueError, KeyError, TypeError):
        return Answer(None, reason="unreadable_line", message="A line of the file is not a whole result.")
    try:
        return _answer(_decode_line(json.dumps(plain, ensure_ascii=False).encode("utf-8", "replace")))
    except ValueError as error:
        response = plain.get("response")
        status = response.get("status_code") if isinstance(response, dict) else None
        status = status if isinstance(status, int) else None
        return Answer(custom_id, status, reason="unreadable_answer", message=str(error))


def _answer(line: wire.Line) -> Answer:
    response = line.response
    if response is None:
        return _failed(Answer(line.custom_id), line.error)
    body = response.body
    if response.status_code != 200 or type(body) is not wire.Body:
        error = body.error if isinstance(body, wire.Body) else body
        return _failed(Answer(line.custom_id, response.status_code), error or line.error)

    usage = body.usage or _NO_USAGE
    inputs = usage.prompt_tokens_details or usage.input_tokens_details or _NO_DETAILS
    outputs = usage.completion_tokens_details or usage.output_tokens_details or _NO_DETAILS
    answer = Answer(
        line.custom_id,
        200,
        body.model,
        usage.prompt_tokens or usage.input_tokens or 0,
        inputs.cached_tokens or 0,
        inputs.cache_write_tokens or 0,
        usage.completion_tokens or usage.output_tokens or 0,
        outputs.reasoning_tokens or 0,
    )
    if body.choices:
        choice = body.choices[0]
        message = choice.message or _NO_MESSAGE
        text, thoughts = message.content or "", message.reasoning_content or message.reasoning or ""
        refusal, ending, logprobs = message.refusal, choice.finish_reason, choice.logprobs
    else:
        text, thoughts, refusal, logprobs = _response_parts(body.output or ())
        ending = body.incomplete_details.reason if body.incomplete_details else None

    answer.verdict = BARE_VERDICTS.get(text)
    if answer.verdict is None:
        thinking, text = split_thinking(text.replace("\0", ""))
        thoughts, found = thoughts or thinking, verdicts_in(text)
        if refusal:
            answer.reason, answer.message = "refusal", refusal.replace("\0", "")
        elif len(found) == 1:
            answer.verdict = found.pop()
        elif body.error:
            _failed(answer, body.error)
        else:
            answer.reason = "conflicting_verdicts" if found else _ENDINGS.get(ending or "", "no_verdict")
            answer.message = _MESSAGES[answer.reason]
    answer.content = text or None
    if thoughts:
        answer.thoughts = thoughts.replace("\0", "")
    if len(logprobs) > len(b"null") and answer.verdict:
        answer.probability = _probability(logprobs)
    return answer


def _response_parts(items: tuple[wire.Item, ...]) -> tuple[str, str, str | None, msgspec.Raw]:
    """Text, thoughts, refusal and logprobs. A fragment may come before the whole answer, so all are read."""
    texts: list[str] = []
    thoughts: list[str] = []
    asides: list[str] = []
    refusal, logprobs = None, wire.NO_LOGPROBS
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


def _probability(logprobs: msgspec.Raw) -> float | None:
    with suppress(ValueError):
        decoded = _decode_logprobs(logprobs)
        tokens = decoded.content if isinstance(decoded, wire.ChatLogprobs) else decoded
        return verdict_probability([(token.token, token.logprob) for token in tokens or ()])
    return None


def _failed(answer: Answer, error: wire.Error | str | None) -> Answer:
    if not isinstance(error, wire.Error):
        error = wire.Error(message=error)
    code = error.code if isinstance(error.code, str) else None
    answer.reason = code or error.type or (f"http_{answer.status_code}" if answer.status_code else "error")
    answer.message = (error.message or "The provider gave no message.").replace("\0", "")
    return answer


def one_per_request(answers: Iterable[Answer]) -> dict[str | None, Answer]:
    """Answers by custom_id. Of two lines for one id the better counts; two verdicts must agree."""
    best: dict[str | None, Answer] = {}
    for answer in answers:
        earlier = best.setdefault(answer.custom_id, answer)
        if earlier is answer or earlier.reason == "conflicting_lines":
            continue
        if earlier.verdict and answer.verdict and earlier.verdict != answer.verdict:
            earlier.verdict, earlier.reason = None, "conflicting_lines"
            earlier.message = "Two lines with this id name different samples."
        elif not earlier.verdict and answer.status_code == 200:
            best[answer.custom_id] = answer
    return best


def missing(reason: str = "missing") -> Answer:
    return Answer(None, reason=reason, message=_MESSAGES[reason])
