"""Reading Gemini's result lines. Counts of zero are absent from them, and so may anything else be."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from pairwise_pipeline.judge.answers import Answer, Outcome, conclude, fail
from pairwise_pipeline.providers.results import failed, read_lines

_CUT_OFF = ("MAX_TOKENS", "CONTINUATION")
_BLOCKED = ("SAFETY", "PROHIBITED_CONTENT", "SPII", "BLOCKLIST")
# The gRPC codes of faults that can pass. Any other is for good.
_PASSING = {
    1: ("cancelled", Outcome.FAILED),
    2: ("unknown", Outcome.FAILED),
    4: ("deadline_exceeded", Outcome.FAILED),
    8: ("resource_exhausted", Outcome.BUSY),
    10: ("aborted", Outcome.FAILED),
    13: ("internal", Outcome.FAILED),
    14: ("unavailable", Outcome.BUSY),
}
_LASTING = {3: "invalid_argument", 5: "not_found", 7: "permission_denied", 9: "failed_precondition"}


class _Wire(msgspec.Struct, gc=False, rename="camel"):
    pass


class _Part(_Wire):
    text: str = ""
    thought: bool = False


class _Content(_Wire):
    parts: tuple[_Part, ...] = ()


class _Candidate(_Wire):
    content: _Content | None = None
    finish_reason: str | None = None


class _UsageMetadata(_Wire):
    prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0


class _Feedback(_Wire):
    block_reason: str | None = None


class _Response(_Wire):
    candidates: tuple[_Candidate, ...] = ()
    prompt_feedback: _Feedback | None = None
    usage_metadata: _UsageMetadata | None = None
    model_version: str | None = None


class _Error(_Wire):
    code: int = 2
    message: str | None = None


class _KeyedLine(_Wire):
    key: str
    response: _Response | None = None
    error: _Error | None = None


_decode_line = msgspec.json.Decoder(_KeyedLine).decode
_NO_USAGE, _NO_CANDIDATE = _UsageMetadata(), _Candidate()


def is_out_of_credit(message: object) -> bool:
    """Only the message tells a lack of credit from a rate limit or a full queue, which waiting cures."""
    return bool(re.search(r"spend(ing)? cap|credits? (is|are) depleted", str(message), re.IGNORECASE))


def cause_of(code: int, message: str | None) -> tuple[str, Outcome]:
    if is_out_of_credit(message):
        return "out_of_credit", Outcome.REJECTED
    return _PASSING.get(code) or (_LASTING.get(code, f"code_{code}"), Outcome.REJECTED)


def read_answers(lines: Iterable[bytes]) -> Iterator[Answer]:
    return read_lines(lines, _read, _salvage)


def _salvage(line: Any) -> tuple[str, bool]:
    return str(line["key"]), "response" in line


def _read(record: bytes) -> Answer:
    line = _decode_line(record)
    if (response := line.response) is None:
        error = line.error or _Error()
        reason, outcome = cause_of(error.code, error.message)
        return failed(line.key, outcome, reason, error.message)
    usage = response.usage_metadata or _NO_USAGE
    answer = Answer(
        line.key,
        Outcome.UNUSABLE,
        response.model_version,
        usage.prompt_token_count,
        usage.cached_content_token_count,
        0,
        usage.candidates_token_count + usage.thoughts_token_count,
        usage.thoughts_token_count,
    )
    candidate = response.candidates[0] if response.candidates else _NO_CANDIDATE
    text = thoughts = ""
    for part in candidate.content.parts if candidate.content else ():
        if part.thought:
            thoughts += part.text
        else:
            text += part.text
    ending = candidate.finish_reason
    conclude(answer, text, thoughts, "cut_off" if ending in _CUT_OFF else None)
    if response.prompt_feedback and (block := response.prompt_feedback.block_reason):
        fail(answer, Outcome.DECLINED, "content_filter", f"Gemini blocked the prompt ({block}).")
    elif ending not in ("STOP", None, *_CUT_OFF):
        outcome = Outcome.DECLINED if ending in _BLOCKED else Outcome.UNUSABLE
        fail(answer, outcome, "content_filter", f"Gemini stopped the answer ({ending}).")
    return answer
