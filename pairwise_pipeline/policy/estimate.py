"""What the rest of a study should cost, and what a person should know before paying for it."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import Route, State
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.policy.forecast import Work, assumed, backlog_work, unpaired_work
from pairwise_pipeline.policy.status import is_simulated, work_to_finish
from pairwise_pipeline.providers import dialect_for, economical
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars, listed

# A cheaper judge is mentioned only if it saves at least this share.
_WORTH_MENTIONING = 0.1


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
    # If every byte were a token, and every answer ran to the output cap.
    high_usd: float
    # What each 100 stragglers add on the live route, where live_after_attempts is set.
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
        requests=requests,
        rounds=later + (requests > record.unpaired),
        batches=batches + len(snapshot.unsettled),
        live_requests=round(sum(part.requests for part in work if part.route == Route.LIVE)),
        input_tokens=round(sum(part.size for part in work) * prices.tokens_per_byte),
        output_tokens=round(requests * prices.output_tokens),
        expected_usd=expected,
        high_usd=prices.most(*work),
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
