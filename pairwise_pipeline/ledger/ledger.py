"""One study's ledger."""

import time
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from upath import UPath

from pairwise_pipeline.ledger.batches import Batches
from pairwise_pipeline.ledger.database import Database, Record
from pairwise_pipeline.ledger.requests import Requests
from pairwise_pipeline.ledger.results import Results
from pairwise_pipeline.ledger.samples import Samples
from pairwise_pipeline.ledger.schema import UNSETTLED, outputs, rounds, study, troubles

# What a ledger raises when its disk is full or its server is away.
LedgerError = sa.exc.OperationalError
_STUDY = sa.select(study)


@dataclass(frozen=True)
class Snapshot:
    """The ledger at one moment, in as little as it takes to say what the study owes."""

    study: Record
    counts: dict[str, int]
    lanes: list[Record]
    batches: list[Record]
    troubles: dict[str, Record]
    outputs: dict[str, Record]

    @property
    def unsettled(self) -> list[Record]:
        return [batch for batch in self.batches if batch.phase in UNSETTLED]

    @property
    def has_sent(self) -> bool:
        """Whether the study proper has reached a provider. A start that was refused at the door has not."""
        return bool(self.study.started_at) and any(
            batch.created_at >= self.study.started_at
            and (batch.input_file_id or batch.metered or batch.phase in UNSETTLED)
            for batch in self.batches
        )

    @property
    def spent_usd(self) -> float:
        return float(sum(batch.cost_usd for batch in self.batches))

    @property
    def unconfirmed_usd(self) -> float:
        """The high estimate for answers that may have been billed, but whose usage never arrived."""
        return float(sum(batch.reserved_usd for batch in self.batches if batch.phase not in UNSETTLED))


class Ledger(Database):
    def __init__(self, home: UPath) -> None:
        super().__init__(home)
        self.samples, self.requests = Samples(self), Requests(self)
        self.batches, self.results = Batches(self), Results(self)

    def study(self) -> Record:
        return self.execute(_STUDY).one()

    def update_study(self, **values: Any) -> None:
        self.execute(study.update(), values)

    def snapshot(self, live_after: int | None) -> Snapshot:
        with self.reading():
            return Snapshot(
                self.study(),
                self.requests.count_by_state(),
                self.requests.lanes(live_after),
                self.batches.all(),
                self.troubles(),
                self.outputs(),
            )

    def _put(self, table: sa.Table, values: dict[str, Any]) -> None:
        from sqlalchemy.dialects import postgresql, sqlite

        insert = (postgresql if self._schema else sqlite).insert(table).values(values)
        self.execute(insert.on_conflict_do_update(index_elements=list(table.primary_key), set_=values))

    def troubles(self) -> dict[str, Record]:
        return {row.activity: row for row in self.rows(sa.select(troubles))}

    def note_trouble(self, activity: str, message: str, needs_person: bool, wait: float = 0) -> None:
        earlier, now = self.troubles().get(activity), time.time()
        run = (
            {"strikes": earlier.strikes + 1, "since": earlier.since}
            if earlier
            else {"strikes": 1, "since": now}
        )
        self._put(
            troubles,
            {
                "activity": activity,
                "message": message,
                "needs_person": needs_person,
                "last_at": now + wait,
                **run,
            },
        )

    def clear_trouble(self, *activities: str) -> None:
        if present := self.troubles().keys() & activities:
            self.execute(troubles.delete().where(troubles.c.activity.in_(present)))

    def outputs(self) -> dict[str, Record]:
        return {row.name: row for row in self.rows(sa.select(outputs))}

    def note_output(self, name: str, edition: str, summary: dict[str, Any]) -> None:
        self._put(outputs, {"name": name, "edition": edition, "summary": summary, "written_at": time.time()})

    def rounds(self) -> list[Record]:
        return self.rows(sa.select(rounds).order_by(rounds.c.round))

    def note_round(self, number: int, judgments: int, reliability: float) -> None:
        self._put(rounds, {"round": number, "judgments": judgments, "reliability": reliability})
