"""Requests as the Batch API takes them."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any
from uuid import uuid4

from msgspec.json import decode, encode

from pairwise_pipeline.judge.prompts import Trait, set_prompt_template, split_template
from pairwise_pipeline.providers.openai.controls import URLS, Controls, check_text

MOST_REQUESTS_PER_FILE = 50_000
MOST_BYTES_PER_FILE = 200_000_000

_ANSWER_AS_JSON = (
    '\nInstead of that line, give your choice as JSON: {"better_sample": "SAMPLE_1"} or '
    '{"better_sample": "SAMPLE_2"}.\n'
)


def escape(text: str) -> bytes:
    """The text as it stands inside a JSON string."""
    return encode(text)[1:-1]


def custom_ids(prefix: str, ids1: Iterable[str], ids2: Iterable[str]) -> list[str]:
    return [f"{prefix}_{id1}_vs_{id2}" for id1, id2 in zip(ids1, ids2, strict=True)]


class RequestFile(io.RawIOBase):
    """A file of known size whose lines are made as it is read, so that it is never in memory or on disk."""

    def __init__(self, lines: Callable[[], Iterator[bytes]], size: int) -> None:
        self._make_lines, self._size = lines, size
        self.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """To either end, which is how an HTTP client measures and rewinds a file."""
        if offset or whence == io.SEEK_CUR:
            raise io.UnsupportedOperation("A request file can be read only from its start.")
        self._lines, self._at = (iter(()), self._size) if whence == io.SEEK_END else (self._make_lines(), 0)
        self._rest = b""
        return self._at

    def read(self, size: int = -1, /) -> bytes:
        size = self._size if size < 0 else size
        parts, have = [self._rest], len(self._rest)
        while have < size and (line := next(self._lines, None)):
            parts.append(line)
            have += len(line)
        if have > size:
            parts[-1], self._rest = parts[-1][: size - have], parts[-1][size - have :]
        else:
            self._rest = b""
        self._at += min(have, size)
        return b"".join(parts)


class RequestFormat:
    """One judge's way of asking about any pair."""

    def __init__(self, controls: Controls, trait: Trait, template: str) -> None:
        check_text("trait_name", trait.name)
        check_text("trait_description", trait.description)
        self.controls = controls
        self.url = URLS[controls.endpoint]
        self._fields = encode(controls.fields())
        self._stretches, self._slots = split_template(set_prompt_template(template), trait)
        if controls.structured_output:
            self._stretches[-1] += _ANSWER_AS_JSON

    def prompt(self, *texts: str) -> str:
        parts = [self._stretches[0]]
        for slot, stretch in zip(self._slots, self._stretches[1:], strict=True):
            parts += (texts[slot], stretch)
        return "".join(parts)

    def body(self, prompt: str) -> dict[str, Any]:
        # Each body has nested values of its own, as users edit them row by row.
        model, fields = self.controls.model, decode(self._fields)
        if self.controls.on_chat:
            return {"model": model, "messages": [{"role": "user", "content": prompt}], **fields}
        return {"model": model, "input": prompt, **fields}

    @cached_property
    def _line(self) -> list[bytes]:
        """An encoded line, cut where the id and each text go."""
        cut = uuid4().hex
        line = {"custom_id": cut, "method": "POST", "url": self.url, "body": self.body(self.prompt(cut, cut))}
        return (encode(line) + b"\n").split(cut.encode())

    def lines(self, requests: Iterable[tuple[str, bytes, bytes]]) -> Iterator[bytes]:
        """A JSONL line for each (custom_id, first text, second text).

        The texts come through `escape`. Each appears in many requests, and is escaped only once.
        """
        parts = [b""] * (2 * len(self._line) - 1)
        parts[::2] = self._line
        places = [(3 + 2 * at, 1 + slot) for at, slot in enumerate(self._slots)]
        for request in requests:
            parts[1] = escape(request[0])
            for place, item in places:
                parts[place] = request[item]  # type: ignore[assignment]
            yield b"".join(parts)

    def file(self, ids: Sequence[str], first: Sequence[bytes], second: Sequence[bytes]) -> RequestFile:
        texts = self.prompt_size(sum(map(len, first)), sum(map(len, second))) - self.prompt_size(0, 0)
        size = len(ids) * sum(map(len, self._line)) + len(escape("".join(ids))) + texts
        return RequestFile(lambda: self.lines(zip(ids, first, second, strict=True)), size)

    def prompt_size(self, first: Any, second: Any) -> Any:
        """The escaped prompt's length in bytes, from those of its texts: numbers or arrays."""
        fixed = len(escape("".join(self._stretches)))
        return fixed + self._slots.count(0) * first + self._slots.count(1) * second

    @property
    def wrapping_size(self) -> int:
        """The bytes of a line that are neither its prompt nor its id."""
        return int(sum(map(len, self._line)) - self.prompt_size(0, 0))
