"""The person at the terminal: the question, and the progress bars."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import typer
from rich import progress

from pairwise_pipeline.cli import output
from pairwise_pipeline.commands.person import Progress
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.policy.estimate import Estimate


@dataclass
class Terminal:
    has_consented: bool

    def say(self, text: str = "", style: str | None = None) -> None:
        output.say(text, style)

    def show(self, estimate: Estimate) -> None:
        output.estimate(estimate)
        output.say()

    def confirm(self) -> None:
        with suppress(typer.Abort):
            if self.has_consented or typer.confirm("Go ahead?"):
                return
        raise Stopped("Nothing was sent. To go ahead without being asked, add --yes.")

    @contextmanager
    def bars(self) -> Iterator[Callable[[Sequence[Progress]], None]]:
        display = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("answered, {task.fields[spent]}"),
            progress.TimeElapsedColumn(),
            console=output.console,
            transient=True,
            refresh_per_second=4,
            disable=not output.console.is_terminal,
        )

        def update(studies: Sequence[Progress]) -> None:
            for now in studies[len(display.tasks) :]:
                display.add_task(now.study, total=now.planned, spent=now.spending)
            for task, now in zip(display.task_ids, studies, strict=True):
                display.update(task, completed=now.answered, total=now.planned, spent=now.spending)

        with display:
            yield update
