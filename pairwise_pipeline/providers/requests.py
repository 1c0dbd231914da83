"""A study's requests, in any provider's dialect."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat, starmap
from typing import Any
from uuid import uuid4

from msgspec.json import decode, encode

from pairwise_pipeline.judge.context import context_block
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

    def __init__(self, dialect: Dialect, trait: Trait, template: str, context: str | None = None) -> None:
        """`context` is shown with every pair, before any that the samples have."""
        self.dialect, self.defuse = dialect, Tags(template).defuse
        shared = self.defuse(escape(context or ""))
        self.prompt = Prompt(template, trait, dialect.prompt_suffix, unescape(context_block(shared, shared)))
        self._fixed_size = len(escape("".join(self.prompt.parts)))

    def _line(self, token: str) -> list[bytes]:
        """An encoded line, cut where the id and then each text go."""
        cut = uuid4().hex
        return self.dialect.encode(cut, self.prompt(cut, cut, cut), token).split(cut.encode())

    def lines(
        self,
        ids: Sequence[str],
        first: Sequence[bytes],
        second: Sequence[bytes],
        token: str,
        contexts: Sequence[tuple[bytes, bytes]] = (),
    ) -> Lines:
        """The texts come through `escape`. Each appears in many requests, and is escaped only once."""
        line = self._line(token)
        places = [(3 + 2 * at, slot) for at, slot in enumerate(self.prompt.slots)]

        def make() -> Iterator[bytes]:
            parts = [b""] * (2 * len(line) - 1)
            parts[::2] = line
            blocks = starmap(context_block, contexts) if contexts else repeat(b"", len(ids))
            for request_id, texts in zip(ids, zip(first, second, blocks, strict=True), strict=True):
                parts[1] = escape(request_id)
                for place, slot in places:
                    parts[place] = texts[slot]
                yield b"".join(parts)

        sizes = (sum(map(len, texts)) for texts in (first, second, starmap(context_block, contexts)))
        text_size = self.prompt_size(*sizes) - self._fixed_size
        return Lines(make, len(ids) * sum(map(len, line)) + len(escape("".join(ids))) + text_size)

    def prompt_for(self, first: bytes, second: bytes, contexts: tuple[bytes, bytes] = (b"", b"")) -> str:
        """The prompt itself, from escaped texts."""
        return self.prompt(*map(unescape, (first, second, context_block(*contexts))))

    def prompt_size(self, first: Any, second: Any, context: Any = 0) -> Any:
        """The escaped prompt's length in bytes, from those of its texts: numbers or arrays."""
        uses = self.prompt.slots.count
        return self._fixed_size + uses(0) * first + uses(1) * second + uses(2) * context

    @property
    def wrapping_size(self) -> int:
        """The bytes of a line that are neither its prompt nor its id."""
        return sum(map(len, self._line(_ANY_TOKEN))) - self._fixed_size
