"""The progress display. It watches the ledger, so it also shows what other processes do."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from threading import Event, Thread

from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)

from pairwise_pipeline.cli.output import console, say
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.ledger import Ledger, LedgerError
from pairwise_pipeline.ledger.rows import Activity, Batch, Phase, Route
from pairwise_pipeline.results.status import Status
from pairwise_pipeline.study.study import Study
from pairwise_pipeline.wording import dollars


def _ending(batch: Batch) -> str | None:
    return batch.status if batch.route == Route.LIVE else batch.state


def _events(batch: Batch, ids: dict[int, str | None]) -> Iterator[tuple[str, str | None]]:
    """What has happened to the batch so far, each with its style."""
    if not batch.batch_id:
        return
    price = "" if batch.phase == Phase.INGESTED else f" (at most {dollars(batch.reserved_usd)})"
    live = f", live{price}" if batch.route == Route.LIVE else ""
    if batch.retry_of:
        yield (
            f"{batch.batch_id}: retry of {ids[batch.retry_of]}, with only its {batch.requests:,} gaps{live}",
            "cyan",
        )
    else:
        yield f"{batch.batch_id}: sent {batch.requests:,} requests of round {batch.round}{live}", None
    if batch.phase == Phase.INGESTED:
        short = batch.requests - batch.answered
        rest = f", {short:,} not" if short else ""
        cause = f" ({batch.error_message})" if batch.error_message else ""
        yield (
            f"{batch.batch_id}: {_ending(batch)}, {batch.answered:,} answered{rest}{cause}",
            "yellow" if short else "green",
        )


@contextmanager
def watching(study: Study, start: Status) -> Iterator[None]:
    columns = (
        SpinnerColumn(),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.description}"),
        TimeElapsedColumn(),
    )
    bar = Progress(
        *columns, console=console, transient=True, refresh_per_second=4, disable=not console.is_terminal
    )
    task, done = bar.add_task("", total=start.planned, completed=start.answered), Event()
    before = study.ledger.batches.all()
    told = {batch.key: 2 if batch.phase == Phase.INGESTED else 1 for batch in before if batch.batch_id}
    answered_before, troubles = sum(batch.answered for batch in before), set[str]()

    def look(ledger: Ledger) -> None:
        batches = ledger.batches.all()
        ids = {batch.key: batch.batch_id for batch in batches}
        for batch in (batch for batch in batches if told.get(batch.key) != 2):
            events = list(_events(batch, ids))
            for text, style in events[told.get(batch.key, 0) :]:
                say(text, style)
            told[batch.key] = len(events)
        for trouble in ledger.troubles().values():
            if (
                trouble.text not in troubles
                and not trouble.needs_person
                and trouble.activity != Activity.QUEUE
            ):
                troubles.add(trouble.text)
                say(trouble.text, "yellow")
        new = sum(b.answered if b.phase == Phase.INGESTED else max(b.answered, b.completed) for b in batches)
        spent = dollars(sum(batch.cost_usd for batch in batches))
        bar.update(
            task, completed=start.answered + new - answered_before, description=f"answered, {spent} spent"
        )

    def watch() -> None:
        # The run itself reports a ledger that fails.
        with suppress(LedgerError, OSError, Stopped), closing(Ledger(study.home)) as ledger:
            while not done.wait(0.5):
                look(ledger)
            look(ledger)

    watcher = Thread(target=watch, daemon=True)
    with bar:
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
