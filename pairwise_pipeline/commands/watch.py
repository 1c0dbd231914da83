"""Telling a person how studies are getting on. It watches the ledger, so other processes' work shows too."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from threading import Event, Thread

from pairwise_pipeline.commands.person import Person, Progress
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.ledger.ledger import Ledger, LedgerError
from pairwise_pipeline.ledger.rows import Activity, Batch, Phase, Route
from pairwise_pipeline.policy.status import status
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars, spending


def _events(batch: Batch, numbers: dict[int, int]) -> Iterator[tuple[str, str | None]]:
    """What has happened to the batch so far, each with its style. Batches are numbered as in `status`."""
    if not batch.batch_id:
        return
    name = f"Batch {numbers[batch.key]}"
    price = "" if batch.phase == Phase.INGESTED else f" (at most {dollars(batch.reserved_usd)})"
    live = "" if batch.route == Route.BATCH else f", {batch.route}{price}"
    if batch.retry_of:
        parent = f"batch {numbers[batch.retry_of]}" if batch.retry_of in numbers else "a refused batch"
        yield f"{name}: retry of {parent}, with only its {batch.requests:,} gaps{live}", "cyan"
    else:
        yield f"{name}: sent {batch.requests:,} requests of round {batch.round}{live}", None
    if batch.phase == Phase.INGESTED:
        ending = batch.state if batch.route == Route.BATCH else batch.status
        short = batch.requests - batch.answered
        rest = f", {short:,} not" if short else ""
        cause = f" ({batch.error_message})" if batch.error_message else ""
        yield (
            f"{name}: {ending}, {batch.answered:,} answered{rest}{cause}",
            "yellow" if short else "green",
        )


class _Watch:
    """What has been told of one study."""

    def __init__(self, study: OpenStudy, person: Person, prefix: str) -> None:
        self.study, self.person, self.prefix = study, person, prefix
        self.start, before = status(study), study.ledger.batches.all()
        self.told = {
            batch.key: 2 if batch.phase == Phase.INGESTED else 1 for batch in before if batch.batch_id
        }
        self.answered_before, self.troubles = sum(batch.answered for batch in before), set[str]()

    def look(self, ledger: Ledger) -> Progress:
        batches = ledger.batches.all()
        numbers = {batch.key: n for n, batch in enumerate((b for b in batches if b.batch_id), 1)}
        for batch in (batch for batch in batches if self.told.get(batch.key) != 2):
            events = list(_events(batch, numbers))
            for text, style in events[self.told.get(batch.key, 0) :]:
                self.person.say(self.prefix + text, style)
            self.told[batch.key] = len(events)
        for trouble in ledger.troubles().values():
            if not (
                trouble.text in self.troubles or trouble.needs_person or trouble.activity == Activity.QUEUE
            ):
                self.troubles.add(trouble.text)
                self.person.say(self.prefix + trouble.text, "yellow")
        new = sum(b.answered if b.phase == Phase.INGESTED else max(b.answered, b.completed) for b in batches)
        answered = self.start.answered + new - self.answered_before
        unconfirmed = sum(batch.reserved_usd for batch in batches if batch.phase == Phase.INGESTED)
        cost = spending(sum(batch.cost_usd for batch in batches), unconfirmed)
        return Progress(self.study.name, answered, self.start.planned, cost)


@contextmanager
def watching(studies: Sequence[OpenStudy], person: Person) -> Iterator[None]:
    watches = [_Watch(study, person, f"{study.name}: " if len(studies) > 1 else "") for study in studies]
    done = Event()

    def watch() -> None:
        # The run itself reports a ledger that fails.
        with suppress(LedgerError, OSError, Stopped), ExitStack() as stack:
            ledgers = [stack.enter_context(closing(Ledger(study.home))) for study in studies]
            last = False
            while not last:
                last = done.wait(0.5)
                update([each.look(ledger) for each, ledger in zip(watches, ledgers, strict=True)])

    watcher = Thread(target=watch, daemon=True)
    with person.bars() as update:
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()
