"""The queries behind the result tables."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database
from pairwise_pipeline.ledger.requests import COUNTS, IS_GAP
from pairwise_pipeline.ledger.rows import PILOT_ROUND, TOKENS, State
from pairwise_pipeline.ledger.schema import answers, requests

r, a = requests.c, answers.c
# Some rows of a large result, by column.
Part = dict[str, tuple[Any, ...]]


class GapReason(NamedTuple):
    reason: str
    requests: int
    # One of the messages that came with it.
    message: str


class PilotRow(NamedTuple):
    first: int
    second: int
    verdict: int | None
    reason: str | None
    message: str | None
    content: str | None
    thoughts: str | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Results:
    db: Database

    def _parts(self, query: Any) -> Iterator[Part]:
        """At least one, so that an empty table still has its columns."""
        names, empty = query.selected_columns.keys(), True
        for columns in self.db.columns(query):
            empty = False
            yield dict(zip(names, columns, strict=True))
        if empty:
            yield dict.fromkeys(names, ())

    def judgments(self) -> Iterator[Part]:
        query = sa.select(
            *r["custom_id", "first", "second", "verdict", "round", "batch", "attempts"],
            *a["model", "content", "thoughts", "probability", "log_odds", "margin", *TOKENS, "cost_usd"],
        ).join(answers, (a.batch == r.batch) & (a.request == r.key))
        return self._parts(query.where(r.state == State.ANSWERED, ~r.stale).order_by(r.key))

    def confidence(self) -> Iterator[list[tuple[Any, ...]]]:
        """The columns batch, request, log_odds and margin, of the answers that have either."""
        query = sa.select(*a["batch", "request", "log_odds", "margin"])
        return self.db.columns(query.where(a.log_odds.is_not(None) | a.margin.is_not(None)))

    def gaps(self) -> Iterator[Part]:
        query = sa.select(
            *r["custom_id", "first", "second", "reason", "message", "attempts", "state", "failed_in"]
        )
        return self._parts(query.where(IS_GAP).order_by(r.key))

    def gap_reasons(self, **equal: Any) -> list[GapReason]:
        """The commonest first."""
        query = sa.select(r.reason, sa.func.count(), sa.func.min(r.message)).where(IS_GAP).group_by(r.reason)
        return self.db.rows(GapReason, query.filter_by(**equal).order_by(sa.func.count().desc(), r.reason))

    def pilot(self) -> list[PilotRow]:
        """Each pilot request with its last answer, if it has one."""
        query = sa.select(*((r if name in r else a)[name] for name in PilotRow._fields)).outerjoin_from(
            requests, answers, (a.batch == r.batch) & (a.request == r.key)
        )
        return self.db.rows(PilotRow, query.where(r.round == PILOT_ROUND, COUNTS).order_by(r.key))
