"""A study's requests, in any provider's dialect."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from uuid import uuid4

from msgspec.json import decode, encode

from pairwise_pipeline.judge.prompts import Prompt, Trait
from pairwise_pipeline.judge.tags import Tags
from pairwise_pipeline.providers.base import Dialect, Lines

_ANY_TOKEN = "0" * 32


def escape(text: str) -> bytes:
    """The text as it stands inside a JSON string."""
    return encode(text)[1:-1]


def unescape(escaped: bytes) -> str:
    return decode(b'"%b"' % escaped, type=str)


def custom_ids(prefix: str, ids1: Iterable[object], ids2: Iterable[object]) -> list[str]:
    return [f"{prefix}_{id1}_vs_{id2}" for id1, id2 in zip(ids1, ids2, strict=True)]


class RequestFormat:
    """One judge's way of asking about any pair."""

    def __init__(self, dialect: Dialect, trait: Trait, template: str) -> None:
        self.dialect = dialect
        self.prompt = Prompt(template, trait, dialect.prompt_suffix)
        self.defuse = Tags(template).defuse
        self._fixed_size = len(escape("".join(self.prompt.parts)))

    def _line(self, token: str) -> list[bytes]:
        """An encoded line, cut where the id and then each text go."""
        cut = uuid4().hex
        return self.dialect.encode(cut, self.prompt(cut, cut), token).split(cut.encode())

    def lines(self, ids: Sequence[str], first: Sequence[bytes], second: Sequence[bytes], token: str) -> Lines:
        """The texts come through `escape`. Each appears in many requests, and is escaped only once."""
        line = self._line(token)
        places = [(3 + 2 * at, slot) for at, slot in enumerate(self.prompt.slots)]

        def make() -> Iterator[bytes]:
            parts = [b""] * (2 * len(line) - 1)
            parts[::2] = line
            for request_id, texts in zip(ids, zip(first, second, strict=True), strict=True):
                parts[1] = escape(request_id)
                for place, slot in places:
                    parts[place] = texts[slot]
                yield b"".join(parts)

        text_size = self.prompt_size(sum(map(len, first)), sum(map(len, second))) - self._fixed_size
        return Lines(make, len(ids) * sum(map(len, line)) + len(escape("".join(ids))) + text_size)

    def prompt_size(self, first: Any, second: Any) -> Any:
        """The escaped prompt's length in bytes, from those of its texts: numbers or arrays."""
        return self._fixed_size + self.prompt.slots.count(0) * first + self.prompt.slots.count(1) * second

    @property
    def wrapping_size(self) -> int:
        """The bytes of a line that are neither its prompt nor its id."""
        return sum(map(len, self._line(_ANY_TOKEN))) - self._fixed_size
