"""Queries on batches and their answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database
from pairwise_pipeline.ledger.rows import Batch, Phase
from pairwise_pipeline.ledger.schema import answers, batches

c = batches.c
_SAMPLED_ANSWERS = 5000
# Every step and sensor tick runs these, and building a statement costs more than running it.
_THIS = c.key == sa.bindparam("batch")
_GET = sa.select(batches).where(_THIS)
_NEWEST = sa.select(c.token).order_by(c.key.desc()).limit(1)
_PROGRESS = sa.select(sa.func.count(c.handle), sa.func.sum(c.settled))


@cache
def _in_phases(*phases: Phase) -> Any:
    query = sa.select(batches).order_by(c.key)
    return query.where(c.phase.in_(phases)) if phases else query


@cache
def _column(name: str) -> Any:
    return sa.select(c.key, c[name])


@cache
def _adding_to(*names: str) -> sa.Update:
    return (
        batches.update().where(_THIS).values({name: c[name] + sa.bindparam(f"more_{name}") for name in names})
    )


@dataclass(frozen=True)
class Batches:
    db: Database

    def all(self, *phases: Phase) -> list[Batch]:
        return self.db.rows(Batch, _in_phases(*phases))

    def get(self, key: int) -> Batch:
        return Batch._make(self.db.execute(_GET, {"batch": key}).one())

    def add(self, **values: Any) -> Batch:
        key = (self.db.execute(sa.select(sa.func.max(c.key))).scalar() or 0) + 1
        self.db.execute(batches.insert(), {"key": key, **values})
        return self.get(key)

    def update(self, key: int, /, only_in: Phase | None = None, **values: Any) -> bool:
        """False if the batch has left the phase `only_in`."""
        statement = batches.update().where(c.key == key)
        return bool(
            self.db.execute(statement.where(c.phase == only_in) if only_in else statement, values).rowcount
        )

    def add_answers(self, key: int, rows: Sequence[Sequence[Any]], totals: dict[str, float]) -> None:
        """`rows` are in the order of `PaidAnswer`; `totals` are added to the batch's."""
        self.db.insert(answers, answers.c.keys(), rows)
        more = {f"more_{name}": value for name, value in totals.items()}
        self.db.execute(_adding_to(*sorted(totals)), {"batch": key, **more})

    def output_percentile(self, key: int, share: float) -> int:
        """Among a sample of the batch's answers."""
        tokens = sa.select(answers.c.output_tokens).where(answers.c.batch == key)
        ordered = sorted(self.db.execute(tokens.limit(_SAMPLED_ANSWERS)).scalars())
        return int(ordered[int(share * len(ordered))]) if ordered else 0

    def progress(self) -> tuple[str | None, list[int]]:
        """The newest batch's token; and how many were handed to the provider, and requests came back."""
        newest = self.db.execute(_NEWEST).scalar()
        counts = self.db.execute(_PROGRESS).one()
        return newest, [int(count or 0) for count in counts]

    def column(self, name: str) -> dict[int, Any]:
        """By batch. With many batches, this is much quicker than `all`."""
        return self.db.pairs(_column(name))

    def answered(self) -> int:
        return int(self.db.execute(sa.select(sa.func.sum(c.answered))).scalar() or 0)

    def leave_at_former_server(self) -> None:
        """The study's new server knows none of its batches, so they are neither cleaned nor looked for."""
        self.db.execute(batches.update().values(cleaned=True, unsure_since=None))

    def forget_simulated_costs(self) -> None:
        self.db.execute(batches.update().where(c.simulated).values(cost_usd=0, reserved_usd=0))

    def forget_size_refusals(self) -> None:
        self.db.execute(batches.update().where(c.refusal.is_not(None)).values(refusal=None))
