"""Queries on requests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import batched, chain
from typing import Any, NamedTuple

import sqlalchemy as sa

from pairwise_pipeline.judge.answers import BILLED, Outcome
from pairwise_pipeline.ledger.database import VALUES_PER_STATEMENT, Database, among
from pairwise_pipeline.ledger.rows import OTHER_MODEL, PILOT_ROUND, Batch, Request, State
from pairwise_pipeline.ledger.schema import answers, batches, requests

c = requests.c
# A request counts while its two texts and its judge are the study's own.
COUNTS = ~c.stale & (c.state != State.VOID)
IS_GAP = c.state.in_([State.RETRY, State.GAP]) & ~c.stale
_HELD = (c.state == State.GAP) & (c.reason == OTHER_MODEL)
_UNSENT = c.state.in_([State.WAITING, State.RETRY])
_UNANSWERED = c.state.in_([State.WAITING, State.RETRY, State.GAP])
_LEFT_BY_PILOT = (c.round == PILOT_ROUND) & _UNANSWERED
_ANSWER = requests.update().values(state=State.ANSWERED, attempts=c.attempts + 1)
_RELEASED = sa.case((c.failed_in.is_(None), State.WAITING.value), else_=State.RETRY.value)
_ID_TO_SEND = sa.func.coalesce(c.next_id, c.custom_id)
_WOULD_FAIL_AGAIN = c.outcome.in_([Outcome.REJECTED, Outcome.UNUSABLE, Outcome.DECLINED])
# Every snapshot runs these, and building a statement costs more than running it.
_TOTAL = sa.select(sa.func.count()).select_from(requests)
_BY_STATE = sa.select(c.state, sa.func.count()).group_by(c.state)
_UNANSWERED_BY_STATE = _BY_STATE.where(c.state.in_([state for state in State if state != State.ANSWERED]))
_STALE_BY_STATE = _BY_STATE.where(c.stale)


def _goes_live(after_attempts: int | None) -> Any:
    return c.live | (c.attempts >= after_attempts) if after_attempts else c.live


@cache
def _backlogs(live_after: int | None) -> Any:
    columns = (c.state, c.failed_in, _goes_live(live_after).label("goes_live"), c.live)
    sizes = (sa.cast(sa.func.sum(c.size), sa.BigInteger), sa.func.max(c.size))
    some = (sa.func.count(sa.case((condition, 1))) for condition in (_WOULD_FAIL_AGAIN, _HELD))
    return sa.select(*columns, sa.func.count(), *sizes, *some).where(_UNANSWERED, ~c.stale).group_by(*columns)


def _claimed_by(batch: Batch) -> Any:
    return c.key.between(batch.first_request, batch.last_request) & (c.batch == batch.key)


class Backlog(NamedTuple):
    """Unanswered requests outside any batch, which are alike in all that decides how they are sent."""

    state: State
    failed_in: int | None
    # The first is true of stragglers too. The second means that a person asked for a live call.
    live: bool
    asked_live: bool
    requests: int
    # Of all their prompts, and of the largest.
    size: int
    largest: int
    # Those whose last failure would be repeated.
    would_fail_again: int
    # Those that have a verdict from another model.
    held: int


class Unsent(NamedTuple):
    """Requests as columns."""

    key: Sequence[int]
    custom_id: Sequence[str]
    first: Sequence[int]
    second: Sequence[int]
    size: Sequence[int]
    round: Sequence[int]

    def head(self, count: int) -> Unsent:
        return Unsent._make(column[:count] for column in self)


class InFlight(NamedTuple):
    key: int
    custom_id: str
    former_id: str | None
    first: int
    second: int
    size: int
    unusable: int
    # Those that count against max_attempts.
    attempts: int


@dataclass(frozen=True)
class Requests:
    db: Database

    def add(self, round_number: int, custom_ids: Sequence[str], *first_second_size: Sequence[int]) -> range:
        """Returns their keys."""
        # A dropped request's key is not used again while a batch can still refer to it.
        used = [sa.func.max(c.key), sa.func.max(batches.c.last_request)]
        start = max(self.db.execute(sa.select(last)).scalar() or 0 for last in used) + 1
        keys, rounds = range(start, start + len(custom_ids)), [round_number] * len(custom_ids)
        rows = list(zip(keys, rounds, custom_ids, *first_second_size, strict=True))
        self.db.insert(requests, ("key", "round", "custom_id", "first", "second", "size"), rows)
        return keys

    def update(self, keys: Sequence[int], **values: Any) -> None:
        for part in among(c.key, keys):
            self.db.execute(requests.update().where(part).values(**values))

    def older_ids(self) -> set[str]:
        """The ids that a new request could repeat. Any other is taken only by its own pair."""
        query = sa.select(c.custom_id, c.former_id, c.next_id)
        query = query.where(c.former_id.is_not(None) | (c.state == State.VOID))
        return {id_ for part in self.db.columns(query) for ids in part for id_ in ids if id_}

    def pairs(self) -> Iterator[int]:
        """Key, first, second, round, batch and verdict (0 for none) of each request that counts, in turn."""
        last = (sa.func.coalesce(column, 0) for column in (c.batch, c.verdict))
        query = sa.select(c.key, c.first, c.second, c.round, *last)
        return chain.from_iterable(self.db.raw_rows(query.where(COUNTS).order_by(c.key)))

    def count_by_state(self) -> tuple[dict[State, int], int]:
        """Of the requests that count; and the verdicts on texts that were edited or removed."""
        with self.db.reading():
            counts = dict.fromkeys(State, 0) | self.db.pairs(_UNANSWERED_BY_STATE)
            # Most are answered, and those are counted quickest as the rest.
            counts[State.ANSWERED] = self.db.execute(_TOTAL).scalar_one() - sum(counts.values())
            stale = self.db.pairs(_STALE_BY_STATE)
        return {state: n - stale.get(state, 0) for state, n in counts.items()}, stale.get(State.ANSWERED, 0)

    def backlogs(self, live_after: int | None) -> list[Backlog]:
        found = self.db.rows(Backlog, _backlogs(live_after))
        return sorted(found, key=lambda backlog: (not backlog.live, backlog.failed_in or 0))

    def in_backlog(self, backlog: Backlog, live_after: int | None, limit: int) -> Unsent:
        query = sa.select(c.key, _ID_TO_SEND, c.first, c.second, c.size, c.round).where(
            c.state == backlog.state,
            ~c.stale,
            c.failed_in == backlog.failed_in,
            _goes_live(live_after) == bool(backlog.live),
            c.live == bool(backlog.asked_live),
        )
        return Unsent(*self.db.all_columns(query.order_by(c.key).limit(limit)))

    def claim(self, keys: Sequence[int], batch: int) -> bool:
        """Reserve the requests for one batch. False if any is taken; the caller then rolls back."""
        claim = (
            requests.update().where(_UNSENT).values(state=State.IN_FLIGHT, batch=batch, custom_id=_ID_TO_SEND)
        )
        return sum(self.db.execute(claim.where(part)).rowcount for part in among(c.key, keys)) == len(keys)

    def in_flight(self, batch: Batch) -> list[InFlight]:
        query = sa.select(*c[InFlight._fields[:-1]], c.attempts - c.earlier_attempts)
        query = query.where(c.state == State.IN_FLIGHT, _claimed_by(batch)).order_by(c.key)
        return list(map(InFlight._make, self.db.raw_rows(query)))

    def release(self, batch: Batch) -> None:
        """Put back what a batch holds, with no attempt counted."""
        held = (c.state == State.IN_FLIGHT) & _claimed_by(batch)
        self.db.execute(requests.update().where(held).values(state=_RELEASED))

    def reclaim(self, batch: Batch) -> int:
        """Undo `release`, for those that no other batch has claimed since."""
        return self.db.execute(
            requests.update().where(_UNSENT, _claimed_by(batch)).values(state=State.IN_FLIGHT)
        ).rowcount

    def answer(self, keys: Sequence[int], verdict: int) -> None:
        for part in among(c.key, keys):
            self.db.execute(_ANSWER.where(part), {"verdict": verdict})

    def fail(
        self,
        keys: Sequence[int],
        batch: int,
        state: State,
        outcome: Outcome,
        reason: str | None,
        message: str | None,
    ) -> None:
        self.update(
            keys,
            state=state,
            failed_in=batch,
            outcome=outcome,
            reason=reason,
            message=message,
            attempts=c.attempts + int(outcome != Outcome.CANCELLED),
            unusable=c.unusable + int(outcome in BILLED),
        )

    def accept_held_verdicts(self) -> list[str]:
        """Make each of them its request's verdict. Returns the models that gave them."""
        its_answer = (answers.c.batch == c.batch) & (answers.c.request == c.key)
        models = list(
            self.db.execute(sa.select(answers.c.model).where(_HELD, its_answer).distinct()).scalars()
        )
        self.db.execute(requests.update().where(_HELD).values(state=State.ANSWERED, verdict=c.held_verdict))
        return sorted(models)

    def reopen(self, live: bool) -> None:
        """Give every gap a fresh set of attempts."""
        self.db.execute(
            requests.update().where(IS_GAP).values(state=State.RETRY, earlier_attempts=c.attempts, live=live)
        )

    def unmark_pilot(self) -> None:
        """What a pilot left unanswered goes by the study's own route."""
        self.db.execute(requests.update().where(_LEFT_BY_PILOT).values(live=False))

    def end_pilot(self) -> None:
        """What a pilot left unanswered joins the first round, with fresh attempts."""
        state = sa.case((_HELD, c.state), (c.state == State.GAP, State.RETRY.value), else_=c.state)
        self.db.execute(
            requests.update()
            .where(_LEFT_BY_PILOT)
            .values(live=False, round=1, state=state, earlier_attempts=c.attempts)
        )

    def keys_of(self, custom_ids: Sequence[str]) -> dict[str, int]:
        return {
            id_: key
            for column in (c.former_id, c.custom_id)
            for part in batched(custom_ids, VALUES_PER_STATEMENT, strict=False)
            for id_, key in self.db.pairs(sa.select(column, c.key).where(column.in_(part))).items()
        }

    def drop_waiting(self) -> None:
        """Those of a pilot stay: it may be about to send them."""
        unsent = (c.state == State.WAITING) | ((c.state == State.NEEDLESS) & c.stale)
        self.db.execute(requests.delete().where(unsent, c.round != PILOT_ROUND))

    def void_all(self) -> None:
        """Start afresh under a new judge. What was paid for stays on record."""
        self.db.execute(requests.delete().where(c.key.not_in(sa.select(answers.c.request))))
        self.db.execute(requests.update().values(state=State.VOID))

    def bind_judge(self) -> bool:
        """Whether anything is in flight, or answered outside the pilot."""
        answered = (c.state == State.ANSWERED) | _HELD
        binding = (c.state == State.IN_FLIGHT) | (answered & (c.round != PILOT_ROUND))
        return bool(self.db.execute(sa.select(c.key).where(binding).limit(1)).scalar())

    def samples_set_aside(self) -> set[int]:
        """The samples of this judge's requests that were sent, and no longer count."""
        sent = c.stale & c.state.not_in([State.VOID, State.WAITING])
        return {key for pair in self.db.raw_rows(sa.select(c.first, c.second).where(sent)) for key in pair}

    def any_to_retry(self) -> bool:
        return bool(self.select(state=State.RETRY, limit=1))

    def last_round(self) -> int:
        """Rounds are added in order, so the newest request outside the pilot has the highest number."""
        query = sa.select(c.round).where(c.round != PILOT_ROUND, c.state != State.VOID)
        return self.db.execute(query.order_by(c.key.desc()).limit(1)).scalar() or 0

    def select(self, *, limit: int | None = None, **equal: Any) -> list[Request]:
        query = sa.select(requests).filter_by(**equal).where(COUNTS).order_by(c.key)
        return self.db.rows(Request, query.limit(limit))
