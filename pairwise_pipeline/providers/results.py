"""What the providers' readers of results have in common."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pairwise_pipeline.judge.answers import Answer, Outcome, fail

_BUSY = (429, 502, 503, 529)


def outcome_of(status: int) -> Outcome:
    """The outcome of a request that brought this HTTP status and no readable answer."""
    if status == 200:
        return Outcome.UNUSABLE
    if status in _BUSY:
        return Outcome.BUSY
    return Outcome.FAILED if status == 408 or status >= 500 else Outcome.REJECTED


def failed(custom_id: str | None, outcome: Outcome, reason: str, message: str | None = None) -> Answer:
    fail(answer := Answer(custom_id, outcome), outcome, reason, message)
    return answer


def mend(record: bytes) -> tuple[Any, bytes]:
    """The record's value, and the same as strict JSON.

    A paid answer must not be lost to half an emoji, or to a number such as -Infinity, which becomes null.
    """
    value = json.loads(record.decode("utf-8-sig", "replace"), strict=False, parse_constant=lambda _: None)
    return value, json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def read_lines(
    lines: Iterable[bytes], read: Callable[[bytes], Answer], salvage: Callable[[Any], tuple[str, bool]]
) -> Iterator[Answer]:
    """For a line of a shape that `read` refuses, `salvage` gives its id, and whether it was billed."""
    for line in lines:
        try:
            yield read(line)
        except ValueError:
            if line.strip():
                yield _read_leniently(line, read, salvage)


def _read_leniently(
    line: bytes, read: Callable[[bytes], Answer], salvage: Callable[[Any], tuple[str, bool]]
) -> Answer:
    try:
        value, mended = mend(line)
        custom_id, billed = salvage(value)
    except ValueError, KeyError, TypeError:
        return failed(None, Outcome.FAILED, "unreadable_line")
    try:
        return read(mended)
    except ValueError as error:
        return failed(
            custom_id, Outcome.UNUSABLE if billed else Outcome.FAILED, "unreadable_answer", str(error)
        )
