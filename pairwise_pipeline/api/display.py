"""What a Python caller sees: lines of text, and in a notebook also progress bars."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any

from pairwise_pipeline.commands.person import Progress
from pairwise_pipeline.policy.estimate import Estimate
from pairwise_pipeline.readers.files import printable
from pairwise_pipeline.wording import dollars


@dataclass
class Caller:
    quiet: bool
    # The call is the agreement.
    has_consented: bool = True

    def say(self, text: str = "", style: str | None = None) -> None:
        if not self.quiet:
            # A script's own output stays clean, but a notebook would paint the error stream red.
            stream = sys.stdout if _in_notebook() else sys.stderr
            print(*map(printable, text.split("\n")), sep="\n", file=stream, flush=True)

    def show(self, estimate: Estimate) -> None:
        self.say(
            f"{estimate.study}{' (simulated)' if estimate.simulated else ''}: "
            f"{estimate.requests:,} requests, expected to cost {dollars(estimate.expected_usd)} "
            f"of a budget of {dollars(estimate.budget_usd)}."
        )
        if estimate.names_replaced:
            self.say(f"Names replaced in the texts, so that they are not sent: {estimate.names_replaced:,}.")
        for warning in estimate.warnings:
            self.say(warning)

    def confirm(self) -> None:
        pass

    @contextmanager
    def bars(self) -> Iterator[Callable[[Sequence[Progress]], None]]:
        if self.quiet or not _in_notebook():
            yield lambda _: None
            return
        handle = sys.modules["IPython.display"].display(_bars([]), raw=True, display_id=True)
        last: Sequence[Progress] = []

        def update(studies: Sequence[Progress]) -> None:
            nonlocal last
            if studies != last:
                handle.update(_bars(last := studies), raw=True)

        yield update


def _in_notebook() -> bool:
    """IPython is no dependency of ours. In a notebook it is loaded already."""
    return "IPython.display" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def _bars(studies: Sequence[Progress]) -> dict[str, Any]:
    lines = {
        now: f"{now.study}: {now.answered:,} of {now.planned:,} answered, {now.spending}" for now in studies
    }
    return {
        "text/plain": "\n".join(lines.values()),
        "text/html": "".join(
            f'<div><progress value="{now.answered}" max="{now.planned}"></progress> {escape(line)}</div>'
            for now, line in lines.items()
        ),
    }
