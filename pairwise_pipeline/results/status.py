"""The inventory: what is answered, what is missing and why, what was spent, and what finishing costs."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.schema import TOKENS, Phase, State
from pairwise_pipeline.policy.capacity import Room
from pairwise_pipeline.policy.forecast import Load, forecast, lane_loads, loads_ahead, unpaired_load
from pairwise_pipeline.policy.next_action import Owed, owed
from pairwise_pipeline.study.study import Study, digest

BATCH_COUNTS = ("requests", "answered", "expired", "unusable", "rejected")
BATCH_TIMES = ("created_at", "expires_at", "ended_at")


@dataclass(frozen=True)
class Status:
    study: str
    state: str
    simulated: bool
    planned: int
    answered: int
    in_flight: int
    waiting: int
    gaps: int
    # The part of `waiting` that later rounds have yet to pair.
    unpaired: int
    round: int
    budget_usd: float
    spent_usd: float
    # The high estimate for answers that may have been billed, but whose usage never arrived.
    unconfirmed_usd: float
    cost_to_finish_usd: float
    # What sending each retried batch whole would have paid for a second time.
    saved_by_retrying_gaps_usd: float
    # What reaching target_reliability made needless.
    spared_requests: int
    spared_usd: float
    gap_reasons: list[dict[str, Any]]
    batches: list[dict[str, Any]]
    warnings: list[str]
    next_step: str

    @property
    def provisional(self) -> bool:
        return self.state != "complete"


@dataclass(frozen=True)
class Estimate:
    study: str
    simulated: bool
    samples: int
    requests: int
    rounds: int
    batches: int
    live_requests: int
    input_tokens: int
    output_tokens: int
    expected_usd: float
    high_usd: float
    # What each 100 stragglers add on the live route, where live_after_attempts is set.
    live_extra_per_100_usd: float | None
    spent_usd: float
    budget_usd: float
    fits_budget: bool
    observed_answers: int
    assumption: str


def is_simulated(study: Study, snapshot: Snapshot) -> bool:
    judge = snapshot.study.judge or {"provider": study.settings.judge.provider}
    current = (batch for batch in snapshot.batches if batch.judge == digest(judge))
    return judge["provider"] == "sandbox" or any(batch.simulated for batch in current)


def batch_rows(batches: list[Record]) -> list[dict[str, Any]]:
    """The batches that the provider knows, as users see them."""
    ids = {batch.key: batch.batch_id for batch in batches}
    return [
        {
            "batch_id": batch.batch_id,
            "status": batch.status,
            "retry_of": ids.get(batch.retry_of),
            **{name: getattr(batch, name) for name in BATCH_COUNTS},
            "progress": max(batch.settled, batch.completed) / batch.requests,
            **{name: _time(getattr(batch, name)) for name in BATCH_TIMES},
            **{name: getattr(batch, name) for name in (*TOKENS, "cost_usd", "round", "route", "simulated")},
            "ingested": batch.phase == Phase.INGESTED,
            "error": batch.error_message,
        }
        for batch in batches
        if batch.batch_id
    ]


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _to_finish(study: Study, snapshot: Snapshot) -> list[Load]:
    return [*loads_ahead(study, snapshot), *lane_loads(study, snapshot, State.GAP)]


def status(study: Study, snapshot: Snapshot | None = None, outlook: Owed | None = None) -> Status:
    snapshot = snapshot or study.snapshot()
    outlook = outlook or owed(study, snapshot)
    counts, record, prices = snapshot.counts, snapshot.study, forecast(study, snapshot)
    parts = {
        "answered": counts[State.ANSWERED],
        "in_flight": counts[State.IN_FLIGHT],
        "waiting": counts[State.WAITING] + record.unpaired,
        "gaps": counts[State.RETRY] + counts[State.GAP],
    }
    retried = {batch.retry_of for batch in snapshot.batches if batch.batch_id}
    reasons = study.ledger.results.gap_reasons() if parts["gaps"] else []
    uncleaned = snapshot.troubles.get("clean")
    return Status(
        study=study.name,
        state=outlook.state,
        simulated=is_simulated(study, snapshot),
        planned=sum(parts.values()),
        **parts,
        unpaired=record.unpaired,
        round=study.ledger.requests.last_round(),
        budget_usd=study.limits.budget_usd,
        spent_usd=snapshot.spent_usd,
        unconfirmed_usd=snapshot.unconfirmed_usd,
        cost_to_finish_usd=prices.cost(*_to_finish(study, snapshot)),
        saved_by_retrying_gaps_usd=sum(
            (
                # Unusable answers are paid for again either way.
                batch.cost_usd * batch.answered / (batch.answered + batch.unusable)
                for batch in snapshot.batches
                if batch.key in retried and batch.route == "batch" and batch.answered
            ),
            0.0,
        ),
        spared_requests=record.spared,
        spared_usd=prices.cost(unpaired_load(study, snapshot, record.spared)),
        gap_reasons=[
            {"reason": reason, "requests": count, "message": said} for reason, count, said in reasons
        ],
        batches=batch_rows(snapshot.batches),
        warnings=[f"Some files are still at the provider. {uncleaned.message}"] if uncleaned else [],
        next_step=outlook.next_step,
    )


def estimate(study: Study, snapshot: Snapshot | None = None) -> Estimate:
    """Of what is left to do, as the ledger has it."""
    snapshot = snapshot or study.snapshot()
    room, record, loads = Room(study, snapshot), snapshot.study, _to_finish(study, snapshot)
    prices, requests = room.forecast, round(sum(load.requests for load in loads))

    def batches(load: Load) -> int:
        by_size = (load.size + load.requests * study.format.wrapping_size) / room.file_size
        by_queue = load.size * prices.tokens_per_byte / room.allowance
        needed = max(load.requests / study.limits.requests_per_batch, by_size, by_queue)
        return math.ceil(needed) if load.route == "batch" else 0

    later = record.rounds_left if record.unpaired else 0
    each_round = unpaired_load(study, snapshot, math.ceil(record.unpaired / max(later, 1)))
    unsent = lane_loads(study, snapshot, State.WAITING, State.RETRY, State.GAP)
    hundred = unpaired_load(study, snapshot, 100)
    return Estimate(
        study=study.name,
        simulated=is_simulated(study, snapshot),
        samples=record.samples,
        requests=requests,
        rounds=later + (requests > record.unpaired),
        batches=later * batches(each_round) + sum(map(batches, unsent)) + len(snapshot.unsettled),
        live_requests=round(sum(load.requests for load in loads if load.route == "live")),
        input_tokens=round(sum(load.size for load in loads) * prices.tokens_per_byte),
        output_tokens=round(requests * prices.output),
        expected_usd=prices.cost(*loads),
        high_usd=prices.cost(*loads, high=True),
        live_extra_per_100_usd=prices.cost(hundred._replace(route="live")) - prices.cost(hundred)
        if study.limits.live_after_attempts
        else None,
        spent_usd=snapshot.spent_usd,
        budget_usd=study.limits.budget_usd,
        fits_budget=room.can_finish,
        observed_answers=prices.observed,
        assumption=prices.assumption,
    )
