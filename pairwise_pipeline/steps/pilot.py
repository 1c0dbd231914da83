"""A few pairs, live and in both orders, before the study is started."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import PILOT_ROUND, Activity, Route, State
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.policy.forecast import Work, forecast
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.steps.intake.replan import replan
from pairwise_pipeline.steps.pairing import add_requests, plan_round
from pairwise_pipeline.steps.sending.attempts import attempting
from pairwise_pipeline.steps.sending.send import prepare, send_batch
from pairwise_pipeline.study.judgments import load_judgments
from pairwise_pipeline.study.study import OpenStudy

Pair = tuple[int, int]


class PilotAnswer(NamedTuple):
    first: str
    second: str
    winner: str | None
    content: str | None
    problem: str | None


@dataclass(frozen=True)
class Pilot:
    answers: list[PilotAnswer]
    parsed: int
    pairs_in_both_orders: int
    consistent: int
    input_tokens: int
    output_tokens: int
    cost_usd: float


def choose_pilot(study: OpenStudy, count: int) -> tuple[int, float]:
    """Set aside pairs of the first round until the pilot has `count`, so that the study can use the answers.

    Returns the number of requests to ask, and the most that they can cost.
    Call `require_own_ledger` and `recover` first.
    """
    ledger = study.ledger
    with ledger.writing():
        take_samples(study)
        if ledger.study().started_at and ledger.requests.bind_judge():
            raise InputError(
                f"{study.name} has started, so its own answers show what a pilot would. See results/."
            )
        ledger.update_study(started_at=None, hold=None, hold_message=None)
        plan_round(study)
        _move_into_pilot(study, count)
        unsent = _mark_live(study)
        # The rest of the round is paired again, around the pilot's pairs, when the study starts.
        replan(study, ledger.study(), afresh=True)
    snapshot = study.snapshot()
    work = [Work(backlog.requests, backlog.size, Route.LIVE) for backlog in snapshot.backlogs if backlog.live]
    return unsent, forecast(study, snapshot).most(*work)


def _move_into_pilot(study: OpenStudy, count: int) -> None:
    pairs, stock = load_judgments(study)
    planned: list[Pair] = list(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True))
    request_of = dict(zip(planned, stock.request.tolist(), strict=True))
    chosen = {frozenset(planned[at]): planned[at] for at in np.flatnonzero(stock.round == PILOT_ROUND)}
    among_new = np.maximum(pairs.first, pairs.second) < pairs.new
    worth_asking = np.flatnonzero(among_new & (stock.text[pairs.first] != stock.text[pairs.second]))
    for at in np.random.default_rng(study.settings.pairs.seed).permutation(worth_asking):
        if len(chosen) >= count:
            break
        chosen.setdefault(frozenset(planned[at]), planned[at])
    both_orders = [pair for first, second in chosen.values() for pair in ((first, second), (second, first))]
    study.ledger.requests.update([request_of[p] for p in both_orders if p in request_of], round=PILOT_ROUND)
    first, second = np.array([p for p in both_orders if p not in request_of], np.int64).reshape(-1, 2).T
    add_requests(study, stock, first, second, PILOT_ROUND)


def _mark_live(study: OpenStudy) -> int:
    """Make the pilot's unanswered requests, and no others, ready to go live. Returns their number."""
    requests = study.ledger.requests
    gaps = [*requests.select(state=State.RETRY), *requests.select(state=State.GAP)]
    # Gaps outside the pilot come from a start that brought no verdict, so they are planned again.
    requests.update([r.key for r in gaps if not r.unusable], state=State.WAITING)
    requests.update([r.key for r in gaps if r.unusable], state=State.VOID)
    requests.update([r.key for r in gaps if r.round == PILOT_ROUND], state=State.RETRY)
    unsent = [r.key for r in requests.select(round=PILOT_ROUND) if r.state != State.ANSWERED]
    requests.update(unsent, live=True)
    return len(unsent)


def run_pilot(study: OpenStudy) -> None:
    """One attempt at each request that has no verdict: a pilot shows failures, and does not mend them."""
    ledger = study.ledger
    had_refused = ledger.study().logprobs_refused
    try:
        with attempting(study, Activity.SEND):
            _ask_once(study)
            if ledger.study().logprobs_refused and not had_refused:
                _ask_once(study)
    finally:
        ledger.requests.unmark_pilot()
    if trouble := ledger.troubles().get(Activity.SEND):
        raise Stopped(f"{trouble.message} Nothing is lost; run the pilot again.")
    if any(request.state == State.WAITING for request in ledger.requests.select(round=PILOT_ROUND)):
        raise Stopped(
            "The budget does not cover the most that the pilot could cost. Raise budget_usd in study.toml, "
            "or lower max_output_tokens."
        )


def _ask_once(study: OpenStudy) -> None:
    snapshot = study.snapshot()
    prepare(study, snapshot)
    for backlog in (backlog for backlog in snapshot.backlogs if backlog.live and backlog.state != State.GAP):
        while (claim := Capacity(study, study.snapshot()).next_claim(backlog)) and send_batch(study, claim):
            pass


def pilot_results(study: OpenStudy) -> Pilot:
    rows = sorted(study.ledger.results.pilot(), key=lambda row: sorted((row.first, row.second)))
    name = study.ledger.samples.ids([key for row in rows for key in (row.first, row.second)])
    winners = {(r.first, r.second): r.first if r.verdict == 1 else r.second for r in rows if r.verdict}
    twice = [(winner, winners[b, a]) for (a, b), winner in winners.items() if a < b and (b, a) in winners]
    return Pilot(
        answers=[
            PilotAnswer(
                name[row.first],
                name[row.second],
                name[winners[row.first, row.second]] if row.verdict else None,
                row.content,
                None if row.verdict else f"{row.reason}: {row.message}",
            )
            for row in rows
        ],
        parsed=len(winners),
        pairs_in_both_orders=len(twice),
        consistent=sum(one == other for one, other in twice),
        input_tokens=sum(row.input_tokens or 0 for row in rows),
        output_tokens=sum(row.output_tokens or 0 for row in rows),
        cost_usd=sum(row.cost_usd or 0 for row in rows),
    )
