"""One study's ledger."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import sqlalchemy as sa
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.batches import Batches
from pairwise_pipeline.ledger.database import FILES, Database
from pairwise_pipeline.ledger.requests import Backlog, Requests
from pairwise_pipeline.ledger.results import Results
from pairwise_pipeline.ledger.rows import (
    PILOT_ROUND,
    UNSETTLED,
    Activity,
    Batch,
    Output,
    Phase,
    Round,
    State,
    StudyRow,
    Trouble,
)
from pairwise_pipeline.ledger.samples import Samples
from pairwise_pipeline.ledger.schema import outputs, rounds, study, troubles

# What a ledger raises when its disk is full or its server is away.
LedgerError = sa.exc.OperationalError
_STUDY, _TROUBLES, _OUTPUTS = sa.select(study), sa.select(troubles), sa.select(outputs)


@dataclass(frozen=True)
class Snapshot:
    """The ledger at one moment, in as little as it takes to decide what the study does next."""

    study: StudyRow
    counts: dict[State, int]
    # Verdicts on texts that have since been edited or removed.
    set_aside: int
    backlogs: list[Backlog]
    batches: list[Batch]
    troubles: dict[Activity, Trouble]
    outputs: dict[str, Output]

    @property
    def unsettled(self) -> list[Batch]:
        return [batch for batch in self.batches if batch.phase in UNSETTLED]

    @property
    def of_this_judge(self) -> list[Batch]:
        return [batch for batch in self.batches if batch.judge == self.study.judge_id]

    @property
    def has_sent(self) -> bool:
        """Whether the study has sent more than a pilot. An upload that was turned away does not count."""
        return bool(self.study.started_at) and any(
            batch.round != PILOT_ROUND and (batch.handle or batch.with_usage or batch.phase in UNSETTLED)
            for batch in self.of_this_judge
        )

    @property
    def unsent(self) -> int:
        """The requests that will be sent with no further word from a person."""
        return self.counts[State.WAITING] + self.counts[State.RETRY] + self.study.unpaired

    @property
    def held(self) -> int:
        """The gaps that have a verdict from another model."""
        return sum(backlog.held for backlog in self.backlogs)

    @property
    def finished(self) -> bool:
        return not (self.unsettled or self.backlogs or self.study.unpaired)

    @property
    def spent_usd(self) -> float:
        return float(sum(batch.cost_usd for batch in self.batches))

    @property
    def unconfirmed_usd(self) -> float:
        """The most that answers whose usage never arrived can have cost."""
        return float(sum(batch.reserved_usd for batch in self.batches if batch.phase == Phase.INGESTED))


class Ledger(Database):
    def __init__(self, home: UPath) -> None:
        super().__init__(home)
        self.samples, self.requests = Samples(self), Requests(self)
        self.batches, self.results = Batches(self), Results(self)

    def study(self) -> StudyRow:
        return StudyRow._make(self.execute(_STUDY).one())

    def update_study(self, **values: Any) -> None:
        self.execute(study.update(), values)

    def snapshot(self, live_after: int | None) -> Snapshot:
        with self.reading():
            return Snapshot(
                self.study(),
                *self.requests.count_by_state(),
                self.requests.backlogs(live_after),
                self.batches.all(),
                self.troubles(),
                self.outputs(),
            )

    def _put(self, table: sa.Table, values: dict[str, Any]) -> None:
        from sqlalchemy.dialects import postgresql, sqlite

        insert = (postgresql if self._schema else sqlite).insert(table).values(values)
        self.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values))

    def troubles(self) -> dict[Activity, Trouble]:
        return {row.activity: row for row in self.rows(Trouble, _TROUBLES)}

    def note_trouble(
        self, activity: Activity, message: str, advice: str, needs_person: bool, wait: float = 0
    ) -> Trouble:
        earlier, now = self.troubles().get(activity), time.time()
        strikes, since = (earlier.strikes + 1, min(earlier.since, now)) if earlier else (1, now)
        trouble = Trouble(activity, message, advice, needs_person, strikes, since, now, wait)
        self._put(troubles, trouble._asdict())
        return trouble

    def clear_trouble(self, *activities: Activity) -> None:
        if present := self.troubles().keys() & activities:
            self.execute(troubles.delete().where(troubles.c.activity.in_(present)))

    def outputs(self) -> dict[str, Output]:
        return {row.name: row for row in self.rows(Output, _OUTPUTS)}

    def note_output(self, name: str, edition: str, summary: dict[str, Any]) -> None:
        self._put(outputs, Output(name, edition, time.time(), summary)._asdict())

    def rounds(self) -> list[Round]:
        return self.rows(Round, sa.select(rounds).order_by(rounds.c.round))

    def note_round(self, number: int, **values: Any) -> None:
        self._put(rounds, {"round": number, **values})


class LedgerCopy(Ledger):
    """For a ledger that must not change. Opening one upgrades it, and leaves files beside it."""

    def __init__(self, home: UPath) -> None:
        self._folder = TemporaryDirectory(prefix="pairwise-")
        for name in FILES:
            if (home / name).exists():
                with (home / name).open("rb") as source, Path(self._folder.name, name).open("wb") as target:
                    shutil.copyfileobj(source, target)
        super().__init__(UPath(self._folder.name))

    def _migrate(self) -> None:
        if self.is_shared:
            # In PostgreSQL the copy is the old ledger itself.
            raise InputError(
                "The anchor study's ledger is from an older release, and upgrading it would change it. "
                "Use `pairwise run` on that study once: a finished study buys nothing."
            )
        super()._migrate()

    def close(self) -> None:
        super().close()
        self._folder.cleanup()
