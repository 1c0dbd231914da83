"""The task, question or source that the judge sees beside two samples. Texts here are escaped bytes."""

from typing import Any

PLACEHOLDER = "{CONTEXT}"
_SHARED = rb"<CONTEXT>\n%b\n</CONTEXT>\n\n"
_SEPARATE = rb"<CONTEXT_1>\n%b\n</CONTEXT_1>\n\n<CONTEXT_2>\n%b\n</CONTEXT_2>\n\n"
# As with the templates, this wording is part of every study that uses it.
_INTRODUCTION = (
    "The context is what the writers were given, such as a task, a question or a source. Assess the pieces "
    "in its light, and do not carry it out yourself. If it is numbered, each piece had its own."
)


def with_context(built_in: str) -> str:
    """A built-in template, as a study with context uses it."""
    return built_in.replace("<SAMPLE_1>\n", f"{_INTRODUCTION}\n\n{PLACEHOLDER}<SAMPLE_1>\n", 1)


def context_block(first: bytes, second: bytes) -> bytes:
    """Two samples' contexts, once if they are the same, and then an empty line."""
    if first != second:
        return _SEPARATE % (first, second)
    return _SHARED % first if first else b""


def block_size(first: Any, second: Any, same: Any) -> Any:
    """The length of `context_block`, from numbers or arrays. `same` may be a share, which gives a mean."""
    shared = (first > 0) * len(_SHARED % b"") + first
    return same * shared + (1 - same) * (len(_SEPARATE % (b"", b"")) + first + second)
