"""What the rest of a study should cost, and what a person should know before paying for it."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import Route, State
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.policy.forecast import Work, assumed
from pairwise_pipeline.policy.routes import (
    HOUR,
    backlog_work,
    calling_seconds,
    deadline_of,
    deadline_warnings,
    has_flex,
    unpaired_work,
    usual_route,
)
from pairwise_pipeline.policy.status import is_simulated, work_to_finish
from pairwise_pipeline.providers import dialect_for, economical
from pairwise_pipeline.ranking.pairing.plan import opening_share
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars, duration, listed

# A cheaper judge is mentioned only if it saves at least this share.
_WORTH_MENTIONING = 0.1
# Graded answers take about this many times the comparisons of log-odds, in two rounds.
_GRADED_NEEDS = 1.5


@dataclass(frozen=True)
class Estimate:
    study: str
    simulated: bool
    samples: int
    # The pupils' names that were taken out of the texts.
    names_replaced: int
    # These are the most. A study with a target is likely to stop sooner.
    requests: int
    rounds: int
    likely_requests: int
    likely_rounds: int
    likely_usd: float
    # The route that they take now. The hours allow each batch all its time, and no time for an expiry.
    route: str
    likely_hours: float
    most_hours: float
    batches: int
    live_requests: int
    input_tokens: int
    output_tokens: int
    expected_usd: float
    # If every byte were a token, every answer ran to the output cap, and any deadline sent all of it live.
    high_usd: float
    # The expected cost if a deadline sent all of it live.
    deadline_usd: float | None
    # What each 100 stragglers add if they must go live, where live_after_attempts is set.
    live_extra_per_100_usd: float | None
    spent_usd: float
    unconfirmed_usd: float
    budget_usd: float
    fits_budget: bool
    observed_answers: int
    assumption: str
    # The budget that would let each round go out whole, if budget_usd does not.
    budget_for_whole_rounds_usd: float | None
    # What the same requests would cost with the economical settings, where that is much less.
    economical_usd: float | None
    warnings: list[str]


def estimate(study: OpenStudy, snapshot: Snapshot | None = None, notes: Sequence[str] = ()) -> Estimate:
    """Of what is left to do, as the ledger has it."""
    snapshot = snapshot or study.snapshot()
    capacity, record, work = Capacity(study, snapshot), snapshot.study, work_to_finish(study, snapshot)
    prices, requests = capacity.forecast, round(sum(part.requests for part in work))
    later = record.rounds_left if record.unpaired else 0
    each_round = unpaired_work(study, snapshot, math.ceil(record.unpaired / max(later, 1)))
    unsent = [*backlog_work(study, snapshot, State.WAITING, State.RETRY, State.GAP), *[each_round] * later]
    batches, budget_needed = _batches(study, capacity, [part for part in unsent if part.requests])
    splits = capacity.can_finish and budget_needed > study.limits.budget_usd
    hundred = unpaired_work(study, snapshot, 100)
    live_extra = prices.expected(hundred._replace(route=Route.LIVE)) - prices.expected(hundred)
    expected = prices.expected(*work)
    cheaper, advice = _economical(study, work, expected)

    warnings = [*notes, *_about_the_samples(study), *study.check_model(), *advice] if requests else []
    hurries, route = bool(requests and deadline_of(study)), usual_route(study, snapshot)
    dearest = [part._replace(route=Route.LIVE) for part in work] if hurries else work
    rounds = later + (requests > record.unpaired)
    likely_unpaired, likely_later = _likely_to_pair(study, snapshot)
    spared = record.unpaired - likely_unpaired
    likely_rounds = rounds - later + likely_later
    warnings += deadline_warnings(study, snapshot)
    if hurries:
        warnings.append("To meet the deadline, keep `pairwise run` or Dagster running until the study ends.")
    elif requests and route == Route.BATCH and has_flex(study, snapshot):
        hours = _hours(study, snapshot, Route.FLEX, requests - spared, likely_rounds)
        if hours < _hours(study, snapshot, route, requests - spared, likely_rounds):
            warnings.append(
                f'With route = "flex" under [judge], it may take about {duration(hours)}, for the same money.'
            )
    if splits:
        warnings.append(
            "Each request is reserved at the most that it could cost, so this budget sends rounds in parts, "
            f"which takes longer. With budget_usd = {math.ceil(budget_needed)}, or a lower "
            "max_output_tokens, they go whole. The expected cost stays the same."
        )
    return Estimate(
        study=study.name,
        simulated=is_simulated(study, snapshot),
        samples=record.samples,
        names_replaced=study.ledger.samples.names_replaced(),
        requests=requests,
        rounds=rounds,
        likely_requests=requests - spared,
        likely_rounds=likely_rounds,
        likely_usd=max(expected - prices.expected(unpaired_work(study, snapshot, spared)), 0),
        route=route.value,
        likely_hours=_hours(study, snapshot, route, requests - spared, likely_rounds),
        most_hours=_hours(study, snapshot, route, requests, rounds),
        batches=batches + len(snapshot.unsettled),
        live_requests=round(sum(part.requests for part in work if part.route != Route.BATCH)),
        input_tokens=round(sum(part.size for part in work) * prices.tokens_per_byte),
        output_tokens=round(requests * prices.output_tokens),
        expected_usd=expected,
        high_usd=prices.most(*dearest),
        deadline_usd=prices.expected(*dearest) if hurries else None,
        live_extra_per_100_usd=live_extra if study.live_after_attempts else None,
        spent_usd=snapshot.spent_usd,
        unconfirmed_usd=snapshot.unconfirmed_usd,
        budget_usd=study.limits.budget_usd,
        fits_budget=capacity.can_finish,
        observed_answers=prices.observed,
        assumption=prices.assumption,
        budget_for_whole_rounds_usd=math.ceil(budget_needed) if splits else None,
        economical_usd=cheaper,
        warnings=warnings,
    )


def _likely_to_pair(study: OpenStudy, snapshot: Snapshot) -> tuple[int, int]:
    """The requests and rounds that are likely to be paired yet, going by the kind of answer."""
    record, design, judge = snapshot.study, study.design.plan(), study.settings.judge
    most, done = (
        (record.unpaired, record.rounds_left if record.unpaired else 0),
        study.ledger.requests.last_round(),
    )
    with_odds = (judge.logprobs and not record.logprobs_refused) or judge.endpoint == "decisions"
    may_stop = design.target and not (design.top or record.anchor) and record.rounds_left + done > 1
    # Once the first round has been found wanting, nothing is known of how soon the study will stop.
    if not (may_stop and (with_odds or judge.template == "graded")) or done > 1:
        return most
    paired = record.round_size if done else 0
    share = opening_share(design)
    if share <= 1 / design.rounds:
        return most
    wanted = math.ceil((record.unpaired + paired) * share * (1 if with_odds else _GRADED_NEEDS)) - paired
    return min(max(wanted, 0), most[0]), min((1 if with_odds else 2) - done, most[1])


def _hours(study: OpenStudy, snapshot: Snapshot, route: Route, requests: int, rounds: int) -> float:
    if route == Route.BATCH:
        seconds = float(rounds * study.dialect.limits.batch_seconds)
    else:
        seconds = calling_seconds(study, snapshot, route, requests, rounds)
    if deadline := deadline_of(study):
        quickest = calling_seconds(study, snapshot, Route.LIVE, requests, rounds)
        seconds = min(seconds, max(deadline.timestamp() - time.time(), quickest))
    return seconds / HOUR


def _batches(study: OpenStudy, capacity: Capacity, rounds: list[Work]) -> tuple[int, float]:
    """The batches that these rounds take in turn, and the budget at which it would split none of them."""
    prices, spent, batches, needed = capacity.forecast, capacity.gone_usd, 0, 0.0
    for work in rounds:
        if work.route == Route.BATCH:
            # Rounds differ a little in size, and stragglers go beside them.
            reserved = 1.1 * prices.most(work)
            needed = max(needed, spent + reserved)
            free = study.limits.budget_usd - spent
            parts = (
                work.requests / capacity.requests_per_batch,
                (work.size + work.requests * study.format.wrapping_size) / capacity.bytes_per_batch,
                work.size * prices.tokens_per_byte / capacity.allowance,
                min(prices.most(work) / free, work.requests) if capacity.can_finish and free > 0 else 1,
            )
            batches += math.ceil(max(parts))
        spent += prices.expected(work)
    return batches, needed


def _economical(study: OpenStudy, work: list[Work], expected: float) -> tuple[float | None, list[str]]:
    judge = study.settings.judge
    keys = economical(judge.model)
    if (
        judge.base_url
        or judge.endpoint == "decisions"
        or all(getattr(judge, k) == v for k, v in keys.items())
    ):
        return None, []
    try:
        cost = assumed(dialect_for(judge.model_copy(update=keys)), terse=True).expected(*work)
    except InputError:
        return None, []
    if cost > (1 - _WORTH_MENTIONING) * expected or not expected:
        return None, []
    settings = " and ".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())
    return cost, [
        f"With {settings} under [judge], these requests would cost about {dollars(cost)}, a saving of "
        f"{dollars(expected - cost)}, and each answer would also say how sure the judge was. "
        "A study's judge can change only until it has answers."
    ]


def _about_the_samples(study: OpenStudy) -> list[str]:
    samples, warnings = study.ledger.samples, []
    if anchor := study.ledger.study().anchor:
        warnings.append(
            f"To link the two scales, some requests send texts of {anchor['name']} again: up to "
            f"{anchor['anchors']:,} of them. That study is not changed."
        )
    if addressing := samples.addressing_judge():
        warnings.append(f"These texts seem to address the judge, so read them first: {listed(addressing)}.")
    if duplicates := samples.duplicates():
        sets = listed([" = ".join(ids[:5]) + (" = ..." if ids[5:] else "") for ids in duplicates])
        warnings.append(f"These texts are the same, and are never sent as a pair: {sets}.")
    return warnings
