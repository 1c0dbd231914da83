"""Which route requests take now, and so what work lies ahead. A deadline moves them to quicker routes."""

import time
from datetime import datetime

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.requests import Backlog
from pairwise_pipeline.ledger.rows import Route, State
from pairwise_pipeline.policy.forecast import Work, batch_work, forecast
from pairwise_pipeline.providers.base import Refusal
from pairwise_pipeline.study.study import OpenStudy

HOUR = 3600
# These are assumptions. A live call is taken to last this long, and to write this many tokens a second.
_CALL_SECONDS, _TOKENS_A_SECOND = 3, 50
# A flex call is taken to wait this long besides.
_FLEX_SECONDS = 120
# Each round is paired and started by a run of its own.
_ROUND_SECONDS = 120
# Before the next route can start, a cancel must go through, or the flex calls in flight must end.
_CHANGEOVER_SECONDS = 1800
# A deadline keeps this many times the assumed time for its calls.
_SAFETY = 2
# A day after a deadline, nothing is gained by paying more.
_LAPSES_AFTER = 24 * HOUR


def has_flex(study: OpenStudy, snapshot: Snapshot) -> bool:
    return study.dialect.has_flex and not any(b.refusal == Refusal.NO_FLEX for b in snapshot.of_this_judge)


def calling_seconds(
    study: OpenStudy, snapshot: Snapshot, route: Route, requests: float, rounds: int
) -> float:
    """How long these requests should take as live or flex calls."""
    call = _CALL_SECONDS + forecast(study, snapshot).output_tokens / _TOKENS_A_SECOND
    call += _FLEX_SECONDS * (route == Route.FLEX)
    return (requests / study.calls_at_once(route) + rounds) * call + rounds * _ROUND_SECONDS


def seconds_to_finish(study: OpenStudy, snapshot: Snapshot, route: Route) -> float:
    counts, record = snapshot.counts, snapshot.study
    paired = counts[State.WAITING] + counts[State.RETRY] + counts[State.IN_FLIGHT]
    rounds = bool(paired) + (record.rounds_left if record.unpaired else 0)
    return calling_seconds(study, snapshot, route, paired + record.unpaired, rounds)


def deadline_of(study: OpenStudy) -> datetime | None:
    """The agreed deadline, while it is worth hurrying for."""
    deadline = study.deadline
    return deadline if deadline and time.time() < deadline.timestamp() + _LAPSES_AFTER else None


def covers_live(study: OpenStudy, snapshot: Snapshot) -> bool:
    """Whether the budget would pay for all that is left at the full price."""
    record, backlogs = snapshot.study, (each for each in snapshot.backlogs if each.state != State.GAP)
    work = [
        *(batch_work(batch)._replace(route=Route.LIVE) for batch in snapshot.unsettled),
        *(Work(each.requests, each.size, Route.LIVE) for each in backlogs),
        Work(record.unpaired, record.unpaired * record.mean_prompt_size, Route.LIVE),
    ]
    free = study.limits.budget_usd - snapshot.spent_usd - snapshot.unconfirmed_usd
    return forecast(study, snapshot).expected(*work) <= free


def hurried_route(study: OpenStudy, snapshot: Snapshot) -> Route | None:
    """The route that the deadline calls for, once there is no time left to wait for a batch."""
    if not (deadline := deadline_of(study)):
        return None
    spare, flex = _spare_seconds(study, snapshot, deadline), has_flex(study, snapshot)
    if spare <= 0 and covers_live(study, snapshot):
        return Route.LIVE
    return Route.FLEX if flex and spare <= _kept_for(study, snapshot, Route.FLEX) else None


def _kept_for(study: OpenStudy, snapshot: Snapshot, route: Route) -> float:
    return _SAFETY * seconds_to_finish(study, snapshot, route) + _CHANGEOVER_SECONDS


def _spare_seconds(study: OpenStudy, snapshot: Snapshot, deadline: datetime) -> float:
    """The time until live calls would have to start."""
    return deadline.timestamp() - time.time() - _kept_for(study, snapshot, Route.LIVE)


def usual_route(study: OpenStudy, snapshot: Snapshot) -> Route:
    """That of every request which is no straggler, and which nobody has asked to send live."""
    route, deadline = study.route, deadline_of(study)
    if route == Route.LIVE or not deadline:
        return route
    if (hurried := hurried_route(study, snapshot)) or route == Route.FLEX:
        return hurried or route
    limits, spare = study.dialect.limits, _spare_seconds(study, snapshot, deadline)
    if has_flex(study, snapshot):
        # Flex costs the same, so a batch is sent only if it may take all its time.
        fits = spare > limits.batch_seconds + _kept_for(study, snapshot, Route.FLEX)
        return route if fits else Route.FLEX
    # A batch that can be cancelled without loss is worth trying for as little as an hour.
    fits = spare > (HOUR if limits.keeps_partial_results else limits.batch_seconds)
    return route if fits or not covers_live(study, snapshot) else Route.LIVE


def route_of(study: OpenStudy, snapshot: Snapshot, backlog: Backlog) -> Route:
    if backlog.asked_live:
        return Route.LIVE
    usual = usual_route(study, snapshot)
    if not backlog.live:
        return usual
    # These requests have failed live_after_attempts times.
    return Route.FLEX if usual != Route.LIVE and has_flex(study, snapshot) else Route.LIVE


def backlog_work(study: OpenStudy, snapshot: Snapshot, *states: State) -> list[Work]:
    backlogs = (backlog for backlog in snapshot.backlogs if backlog.state in states)
    return [Work(each.requests, each.size, route_of(study, snapshot, each)) for each in backlogs]


def unpaired_work(study: OpenStudy, snapshot: Snapshot, requests: int) -> Work:
    return Work(requests, requests * snapshot.study.mean_prompt_size, usual_route(study, snapshot))


def work_ahead(study: OpenStudy, snapshot: Snapshot) -> list[Work]:
    """All that the study will pay for unasked. Gaps that it gave up on are not part of that."""
    return [
        *map(batch_work, snapshot.unsettled),
        *backlog_work(study, snapshot, State.WAITING, State.RETRY),
        unpaired_work(study, snapshot, snapshot.study.unpaired),
    ]


def deadline_warnings(study: OpenStudy, snapshot: Snapshot) -> list[str]:
    """Why the deadline may be missed, if there is work left."""
    if not study.deadline or not (snapshot.unsent or snapshot.unsettled):
        return []
    left, limits = study.deadline.timestamp() - time.time(), study.dialect.limits
    name = f"The deadline of {study.deadline:%Y-%m-%d %H:%M %z}"
    if left <= 0:
        then = "The study hurries for one more day." if deadline_of(study) else "It no longer has any effect."
        return [f"{name} has passed. {then}"]
    if (needed := seconds_to_finish(study, snapshot, Route.LIVE)) > left:
        return [
            f"{name} is not likely to be met: even live calls may take {needed / 60:,.0f} minutes. Raise "
            "concurrency, or ask for fewer comparisons."
        ]
    batches = (batch for batch in snapshot.unsettled if batch.route == Route.BATCH)
    last = max((batch.created_at + limits.batch_seconds for batch in batches), default=0)
    if not limits.keeps_partial_results and last > study.deadline.timestamp() - needed:
        return [f"{name} may be missed: a batch is still open, and to cancel it would destroy its answers."]
    if not covers_live(study, snapshot):
        return [
            f"{name} may be missed: the budget does not cover live calls. Raise budget_usd to allow them."
        ]
    return []
