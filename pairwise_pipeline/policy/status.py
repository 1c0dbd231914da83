"""The one description of a study's state, which the terminal, Dagster and the report all show."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import TOKENS, Activity, Batch, Phase, Route, State
from pairwise_pipeline.policy.approval import StudyState
from pairwise_pipeline.policy.forecast import Work, forecast
from pairwise_pipeline.policy.next_action import NextAction, next_action
from pairwise_pipeline.policy.routes import backlog_work, deadline_warnings, unpaired_work, work_ahead
from pairwise_pipeline.study.study import OpenStudy

BATCH_COUNTS = ("requests", "answered", "expired", "unusable", "rejected")
BATCH_TIMES = ("created_at", "expires_at", "ended_at")


@dataclass(frozen=True)
class Status:
    study: str
    state: StudyState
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
    # The most that answers whose usage never arrived can have cost.
    unconfirmed_usd: float
    cost_to_finish_usd: float
    # What sending each retried batch whole would have paid for a second time.
    saved_by_retrying_gaps_usd: float
    # What reaching target_reliability made needless.
    spared_requests: int
    spared_usd: float
    gap_reasons: list[dict[str, Any]]
    # There can be thousands, and a notebook prints what `run` returns.
    batches: list[dict[str, Any]] = field(repr=False)
    warnings: list[str]
    next_step: str
    # Whether more will be sent or collected with nobody's help.
    moving: bool
    # Verdicts that were paid for and do not count, because a text was edited or removed.
    set_aside: int
    # Pairs that were never sent, because their two texts are the same.
    needless: int

    @property
    def provisional(self) -> bool:
        return self.state != StudyState.COMPLETE


def is_simulated(study: OpenStudy, snapshot: Snapshot) -> bool:
    judge = snapshot.study.judge or study.judge
    return judge["provider"] == "sandbox" or any(batch.simulated for batch in snapshot.of_this_judge)


def batch_rows(batches: list[Batch]) -> list[dict[str, Any]]:
    """The batches that the provider knows, as users see them."""
    ids = {batch.key: batch.batch_id for batch in batches}
    return [
        {
            "batch_id": batch.batch_id,
            "status": batch.status,
            "state": batch.state,
            "retry_of": batch.retry_of and ids[batch.retry_of],
            **{name: getattr(batch, name) for name in BATCH_COUNTS},
            "progress": max(batch.settled, batch.completed) / batch.requests,
            **{name: _time(getattr(batch, name)) for name in BATCH_TIMES},
            **{name: getattr(batch, name) for name in (*TOKENS, "cost_usd", "round", "route", "simulated")},
            "unconfirmed_usd": batch.reserved_usd if batch.phase == Phase.INGESTED else 0.0,
            "ingested": batch.phase == Phase.INGESTED,
            "error": batch.error_message,
        }
        for batch in batches
        if batch.batch_id
    ]


def _time(seconds: float | None) -> str | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def work_to_finish(study: OpenStudy, snapshot: Snapshot) -> list[Work]:
    return [*work_ahead(study, snapshot), *backlog_work(study, snapshot, State.GAP)]


def status(study: OpenStudy, snapshot: Snapshot | None = None, action: NextAction | None = None) -> Status:
    snapshot = snapshot or study.snapshot()
    action = action or next_action(study, snapshot)
    counts, record, prices = snapshot.counts, snapshot.study, forecast(study, snapshot)
    parts = {
        "answered": counts[State.ANSWERED],
        "in_flight": counts[State.IN_FLIGHT],
        "waiting": counts[State.WAITING] + record.unpaired,
        "gaps": counts[State.RETRY] + counts[State.GAP],
    }
    retried = {batch.retry_of for batch in snapshot.batches if batch.batch_id}
    reasons = study.ledger.results.gap_reasons() if parts["gaps"] else []
    return Status(
        study=study.name,
        state=action.state,
        simulated=is_simulated(study, snapshot),
        planned=sum(parts.values()),
        **parts,
        unpaired=record.unpaired,
        round=study.ledger.requests.last_round(),
        budget_usd=study.limits.budget_usd,
        spent_usd=snapshot.spent_usd,
        unconfirmed_usd=snapshot.unconfirmed_usd,
        cost_to_finish_usd=prices.expected(*work_to_finish(study, snapshot)),
        saved_by_retrying_gaps_usd=sum(
            (
                # Unusable answers are paid for again either way.
                batch.cost_usd * batch.answered / (batch.answered + batch.unusable)
                for batch in snapshot.batches
                if batch.key in retried and batch.route == Route.BATCH and batch.answered
            ),
            0.0,
        ),
        spared_requests=record.spared,
        spared_usd=prices.expected(unpaired_work(study, snapshot, record.spared)),
        gap_reasons=[reason._asdict() for reason in reasons],
        batches=batch_rows(snapshot.batches),
        warnings=_warnings(study, snapshot),
        next_step=action.next_step,
        moving=action.moving,
        set_aside=snapshot.set_aside,
        needless=counts[State.NEEDLESS],
    )


def _warnings(study: OpenStudy, snapshot: Snapshot) -> list[str]:
    warnings = deadline_warnings(study, snapshot)
    if uncleaned := snapshot.troubles.get(Activity.CLEAN):
        warnings.append(f"Some files are still at the provider. {uncleaned.text}")
    if len(models := snapshot.study.models or []) > 1:
        warnings.append(f"The verdicts of {' and '.join(models)} are counted as one judge's.")
    verdicts = [batch for batch in snapshot.of_this_judge if batch.answered]
    if study.settings.judge.logprobs and verdicts and not any(batch.with_confidence for batch in verdicts):
        what = "refused" if snapshot.study.logprobs_refused else "returned no"
        warnings.append(f"The provider {what} token probabilities, so the scores rest on verdicts alone.")
    warnings += [
        f"{path.name.replace('.new.', '.')} is open in another program, so it is out of date. The new one is "
        f"{path.name}. Close it, and `pairwise run` puts the new one in its place."
        for path in study.results.glob("*.new.*")
    ]
    return warnings
