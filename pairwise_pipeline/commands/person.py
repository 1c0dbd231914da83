"""Whoever gave the command: at a terminal, or in Python."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from pairwise_pipeline.policy.estimate import Estimate


class Progress(NamedTuple):
    study: str
    answered: int
    planned: int
    # In words.
    spending: str


class Person(Protocol):
    # Whether they consented beforehand, so that nothing is asked.
    has_consented: bool

    def say(self, text: str = "", style: str | None = None) -> None: ...

    def show(self, estimate: Estimate) -> None: ...

    def confirm(self) -> None:
        """Raises Stopped unless they agree to what they have just been shown."""

    def bars(self) -> AbstractContextManager[Callable[[Sequence[Progress]], None]]:
        """A progress display, as a function that updates it."""
