"""Queries on requests."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database, Record, among, chunks
from pairwise_pipeline.ledger.schema import State, answers, batches, requests

c = requests.c
# A request counts while its two texts and its judge are the study's own.
COUNTS = ~c.stale & (c.state != State.VOID)
IS_GAP = c.state.in_([State.RETRY, State.GAP]) & ~c.stale
_UNSENT = c.state.in_([State.WAITING, State.RETRY])
_UNANSWERED = c.state.in_([State.WAITING, State.RETRY, State.GAP])
_LEFT_BY_PILOT = (c.round == 0) & _UNANSWERED
_ANSWER = requests.update().values(state=State.ANSWERED, attempts=c.attempts + 1)
_RELEASED = sa.case((c.failed_in.is_(None), State.WAITING.value), else_=State.RETRY.value)


def _goes_live(after_attempts: int | None) -> Any:
    return c.live | (c.attempts >= after_attempts) if after_attempts else c.live


def _claimed_by(batch: Record) -> Any:
    return c.key.between(batch.first_request, batch.last_request) & (c.batch == batch.key)


class Unsent(NamedTuple):
    """Requests as columns."""

    key: Sequence[int]
    custom_id: Sequence[str]
    first: Sequence[int]
    second: Sequence[int]
    size: Sequence[int]
    round: Sequence[int]

    def head(self, count: int) -> "Unsent":
        return Unsent._make(column[:count] for column in self)


@dataclass(frozen=True)
class Requests:
    db: Database

    def add(self, round_number: int, custom_ids: Sequence[str], *first_second_size: Sequence[int]) -> None:
        # A dropped request's key is not used again while a batch can still refer to it.
        used = [sa.func.max(c.key), sa.func.max(batches.c.last_request)]
        start = max(self.db.execute(sa.select(last)).scalar() or 0 for last in used) + 1
        keys, rounds = range(start, start + len(custom_ids)), [round_number] * len(custom_ids)
        rows = list(zip(keys, rounds, custom_ids, *first_second_size, strict=True))
        self.db.insert(requests, ("key", "round", "custom_id", "first", "second", "size"), rows)

    def update(self, keys: Sequence[int], **values: Any) -> None:
        for part in among(c.key, keys):
            self.db.execute(requests.update().where(part).values(**values))

    def custom_ids(self) -> set[str]:
        found: set[str] = set()
        for (ids,) in self.db.columns(sa.select(c.custom_id)):
            found.update(ids)
        return found

    def pairs(self) -> list[str]:
        """Key, first, second, round and verdict (0 for none) of the requests that count, in any order.

        Each column is one string of numbers and commas, which is read twice as fast as rows are.
        """
        columns = (c.key, c.first, c.second, c.round, sa.func.coalesce(c.verdict, 0))
        joined = [sa.func.aggregate_strings(sa.cast(column, sa.Text), ",") for column in columns]
        return [text or "" for text in self.db.execute(sa.select(*joined).where(COUNTS)).one()]

    def count_by_state(self) -> dict[str, int]:
        """Of the requests that count. Most are answered, and those are counted quickest as the rest."""
        by_state = sa.select(c.state, sa.func.count()).group_by(c.state)
        counts = {state.value: 0 for state in State if state != State.ANSWERED}
        with self.db.reading():
            counts |= dict(self.db.rows(by_state.where(c.state.in_(list(counts)))))
            total = self.db.execute(sa.select(sa.func.count()).select_from(requests)).scalar_one()
            counts[State.ANSWERED.value] = total - sum(counts.values())
            for state, stale in self.db.rows(by_state.where(c.stale)):
                counts[state] -= stale
        return counts

    def lanes(self, live_after: int | None) -> list[Record]:
        """Unanswered requests outside any batch, grouped by all that decides how they are sent."""
        columns = (c.state, c.failed_in, _goes_live(live_after).label("live"))
        totals = (
            sa.func.count().label("requests"),
            sa.cast(sa.func.sum(c.size), sa.BigInteger).label("size"),
        )
        query = sa.select(*columns, *totals).where(_UNANSWERED, ~c.stale).group_by(*columns)
        return sorted(self.db.rows(query), key=lambda lane: (not lane.live, lane.failed_in or 0))

    def in_lane(self, lane: Record, live_after: int | None, limit: int) -> Unsent:
        query = sa.select(*c[Unsent._fields]).where(
            c.state == lane.state,
            ~c.stale,
            c.failed_in == lane.failed_in,
            _goes_live(live_after) == bool(lane.live),
        )
        return Unsent(*self.db.all_columns(query.order_by(c.key).limit(limit)))

    def claim(self, keys: Sequence[int], batch: int) -> bool:
        """Reserve the requests for one batch. False if any is taken; the caller then rolls back."""
        claim = requests.update().where(_UNSENT).values(state=State.IN_FLIGHT, batch=batch)
        return sum(self.db.execute(claim.where(part)).rowcount for part in among(c.key, keys)) == len(keys)

    def in_flight(self, batch: Record) -> list[Record]:
        query = sa.select(c.key, c.custom_id, c.size, (c.attempts - c.forgiven).label("tries"), c.unusable)
        return self.db.rows(query.where(c.state == State.IN_FLIGHT, _claimed_by(batch)).order_by(c.key))

    def samples_of(self, batch: Record) -> dict[int, tuple[int, int]]:
        rows = self.db.rows(sa.select(c.key, c.first, c.second).where(_claimed_by(batch)))
        return {key: (first, second) for key, first, second in rows}

    def release(self, batch: Record) -> None:
        """Put back what a batch holds, with no attempt counted."""
        held = (c.state == State.IN_FLIGHT) & _claimed_by(batch)
        self.db.execute(requests.update().where(held).values(state=_RELEASED))

    def reclaim(self, batch: Record) -> int:
        """Undo `release`, for those that no other batch has claimed since."""
        return self.db.execute(
            requests.update().where(_UNSENT, _claimed_by(batch)).values(state=State.IN_FLIGHT)
        ).rowcount

    def answer(self, keys: Sequence[int], verdict: int) -> None:
        for part in among(c.key, keys):
            self.db.execute(_ANSWER.where(part), {"verdict": verdict})

    def fail(
        self, keys: Sequence[int], batch: int, state: State, failure: str, reason: str, message: str
    ) -> None:
        self.update(
            keys,
            state=state,
            failed_in=batch,
            reason=reason,
            message=message,
            attempts=c.attempts + int(failure != "cancelled"),
            unusable=c.unusable + int(failure == "unusable"),
        )

    def reopen(self, live: bool) -> None:
        """Give every gap a fresh set of attempts."""
        self.db.execute(
            requests.update().where(IS_GAP).values(state=State.RETRY, forgiven=c.attempts, live=live)
        )

    def unmark_pilot(self) -> None:
        """What a pilot left unanswered goes by the study's own route."""
        self.db.execute(requests.update().where(_LEFT_BY_PILOT).values(live=False))

    def end_pilot(self) -> None:
        """What a pilot left unanswered joins the first round, with fresh attempts."""
        state = sa.case((c.state == State.GAP, State.RETRY.value), else_=c.state)
        self.db.execute(
            requests.update()
            .where(_LEFT_BY_PILOT)
            .values(live=False, round=1, state=state, forgiven=c.attempts)
        )

    def keys_of(self, custom_ids: Sequence[str]) -> dict[str, int]:
        query = sa.select(c.custom_id, c.key)
        return dict(
            row for part in chunks(custom_ids) for row in self.db.rows(query.where(c.custom_id.in_(part)))
        )

    def drop_waiting(self) -> None:
        """Those of a pilot stay: it may be about to send them."""
        self.db.execute(requests.delete().where(c.state == State.WAITING, c.round > 0))

    def void_all(self) -> None:
        """Start afresh under a new judge. What was paid for stays on record."""
        self.db.execute(requests.delete().where(c.key.not_in(sa.select(answers.c.request))))
        self.db.execute(requests.update().values(state=State.VOID))

    def bind_judge(self) -> bool:
        """Whether anything is in flight, or answered outside the pilot."""
        binding = (c.state == State.IN_FLIGHT) | ((c.state == State.ANSWERED) & (c.round > 0))
        return bool(self.db.rows(sa.select(c.key).where(binding).limit(1)))

    def any_to_retry(self) -> bool:
        return bool(self.select(state=State.RETRY, limit=1))

    def last_round(self) -> int:
        """Rounds are added in order, so the newest request outside the pilot has the highest number."""
        query = sa.select(c.round).where(c.round > 0, c.state != State.VOID).order_by(c.key.desc()).limit(1)
        return self.db.execute(query).scalar() or 0

    def select(self, *, limit: int | None = None, **equal: Any) -> list[Record]:
        return self.db.rows(sa.select(requests).filter_by(**equal).where(COUNTS).order_by(c.key).limit(limit))
