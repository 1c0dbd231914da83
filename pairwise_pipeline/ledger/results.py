"""The queries behind the result tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database
from pairwise_pipeline.ledger.requests import IS_GAP
from pairwise_pipeline.ledger.schema import TOKENS, State, answers, requests

r, a = requests.c, answers.c
Stretch = dict[str, tuple[Any, ...]]


@dataclass(frozen=True)
class Results:
    db: Database

    def _stretches(self, query: Any) -> Iterator[Stretch]:
        """At least one, so that an empty table still has its columns."""
        names, empty = query.selected_columns.keys(), True
        for columns in self.db.columns(query):
            empty = False
            yield dict(zip(names, columns, strict=True))
        if empty:
            yield dict.fromkeys(names, ())

    def judgments(self) -> Iterator[Stretch]:
        query = sa.select(
            *r["custom_id", "first", "second", "verdict", "round", "batch", "attempts"],
            *a["model", "content", "thoughts", "probability", *TOKENS, "cost_usd"],
        ).join(answers, (a.batch == r.batch) & (a.request == r.key))
        return self._stretches(query.where(r.state == State.ANSWERED, ~r.stale).order_by(r.key))

    def gaps(self) -> Iterator[Stretch]:
        query = sa.select(
            *r["custom_id", "first", "second", "reason", "message", "attempts", "state", "failed_in"]
        )
        return self._stretches(query.where(IS_GAP).order_by(r.key))

    def gap_reasons(self, **equal: Any) -> list[Any]:
        """(reason, count, one of its messages), the commonest first."""
        query = sa.select(r.reason, sa.func.count(), sa.func.min(r.message)).where(IS_GAP).group_by(r.reason)
        return self.db.rows(query.filter_by(**equal).order_by(sa.func.count().desc(), r.reason))

    def pilot(self) -> list[Any]:
        """Each pilot request with its last answer, if it has one."""
        query = sa.select(requests, *a["content", "thoughts", *TOKENS, "cost_usd"]).outerjoin(
            answers, (a.batch == r.batch) & (a.request == r.key)
        )
        return self.db.rows(query.where(r.round == 0, r.state != State.VOID, ~r.stale).order_by(r.key))
