"""A few pairs, live and in both orders, before the study is started."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.schema import State
from pairwise_pipeline.policy.backoff import attempting
from pairwise_pipeline.policy.capacity import Room
from pairwise_pipeline.policy.forecast import Load, forecast
from pairwise_pipeline.steps.intake import take_samples
from pairwise_pipeline.steps.pairing import add_requests, load_pairs, plan_round
from pairwise_pipeline.steps.send import require_same_server, ship
from pairwise_pipeline.study.study import Study

PILOT_ROUND = 0


@dataclass(frozen=True)
class Pilot:
    answers: list[dict[str, Any]]
    parsed: int
    pairs_in_both_orders: int
    consistent: int
    input_tokens: int
    output_tokens: int
    cost_usd: float


def choose_pilot(study: Study, count: int) -> tuple[int, float]:
    """Set aside pairs of the first round until the pilot has `count`, so that the study can use the answers.

    Returns the number of requests to ask, and their high estimate. Call `recover` first.
    """
    ledger = study.ledger
    if ledger.study().started_at and ledger.requests.bind_judge():
        raise InputError(
            f"{study.name} has started, so its own answers show what a pilot would. See results/."
        )
    plan_round(study)
    pairs = load_pairs(study)
    columns = np.column_stack([pairs.first, pairs.second, pairs.request])
    rows = {(first, second): key for first, second, key in columns.tolist()}
    listed = list(rows)
    chosen = {frozenset(listed[at]): listed[at] for at in np.flatnonzero(pairs.round == PILOT_ROUND)}
    for at in np.random.default_rng(study.settings.pairs.seed).permutation(len(listed)):
        if len(chosen) >= count:
            break
        chosen.setdefault(frozenset(listed[at]), listed[at])
    both = [pair for first, second in chosen.values() for pair in ((first, second), (second, first))]
    first, second = np.array([pair for pair in both if pair not in rows], np.int64).reshape(-1, 2).T
    with ledger.writing():
        ledger.requests.update([rows[pair] for pair in both if pair in rows], round=PILOT_ROUND)
        add_requests(study, pairs, first, second, PILOT_ROUND)
        unsent = [r.key for r in ledger.requests.select(round=PILOT_ROUND) if r.state != State.ANSWERED]
        ledger.requests.update(unsent, live=True)
        # The gaps of a start that brought no answer are planned again, so none can go live with the pilot.
        for state in (State.RETRY, State.GAP):
            gaps = ledger.requests.select(state=state)
            ledger.requests.update([r.key for r in gaps], state=State.WAITING)
            ledger.requests.update([r.key for r in gaps if r.unusable], state=State.VOID)
            ledger.requests.update([r.key for r in gaps if r.round == PILOT_ROUND], state=State.RETRY)
        # The rest of the round is paired again, around the pilot's pairs, when the study starts.
        ledger.update_study(design=None, started_at=None, hold=None, hold_message=None)
        take_samples(study)
    snapshot = study.snapshot()
    loads = [Load(lane.requests, lane.size, "live") for lane in snapshot.lanes if lane.live]
    return len(unsent), forecast(study, snapshot).cost(*loads, high=True)


def run_pilot(study: Study) -> None:
    """One attempt at each request that has no verdict: a pilot shows failures, and does not mend them."""
    snapshot = study.snapshot()
    try:
        with attempting(study, "send"):
            require_same_server(study, snapshot)
            for lane in (lane for lane in snapshot.lanes if lane.live):
                while True:
                    room = Room(study, study.snapshot())
                    room.measuring = False
                    if not (shipment := room.shipment(lane)) or not ship(study, shipment):
                        break
    finally:
        study.ledger.requests.unmark_pilot()
    if trouble := study.ledger.troubles().get("send"):
        raise Stopped(trouble.message.replace("it will be tried again", "run the pilot again"))
    if any(request.state == State.WAITING for request in study.ledger.requests.select(round=PILOT_ROUND)):
        raise Stopped("The budget does not cover the pilot. Raise budget_usd in study.toml.")


def pilot_results(study: Study) -> Pilot:
    rows = study.ledger.results.pilot()
    name = study.ledger.samples.ids([key for row in rows for key in (row.first, row.second)])
    rows.sort(key=lambda row: sorted((row.first, row.second)))
    winners = {
        (row.first, row.second): (row.first, row.second)[row.verdict - 1] for row in rows if row.verdict
    }
    twice = [(winner, winners[b, a]) for (a, b), winner in winners.items() if a < b and (b, a) in winners]
    return Pilot(
        answers=[
            {
                "ID1": name[row.first],
                "ID2": name[row.second],
                "better_id": name[winners[row.first, row.second]] if row.verdict else None,
                "content": row.content,
                "thoughts": row.thoughts,
                "problem": None if row.verdict else f"{row.reason}: {row.message}",
            }
            for row in rows
        ],
        parsed=len(winners),
        pairs_in_both_orders=len(twice),
        consistent=sum(one == other for one, other in twice),
        input_tokens=sum(row.input_tokens or 0 for row in rows),
        output_tokens=sum(row.output_tokens or 0 for row in rows),
        cost_usd=sum(row.cost_usd or 0 for row in rows),
    )
