"""How much may be sent now, under the budget and the provider's limits. Every claim comes through here."""

import math
from typing import NamedTuple

from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.requests import Unsent
from pairwise_pipeline.ledger.schema import State
from pairwise_pipeline.policy.forecast import batch_load, forecast, lane_loads, loads_ahead, route_of
from pairwise_pipeline.providers.openai.batches import stated_limit
from pairwise_pipeline.study.study import Study

_MEASURING_REQUESTS = 50
_LIVE_GROUP = 5000
# Our token counts are estimates, so a stated allowance is not filled to the brim.
_QUEUE_FILL = 0.9


class Shipment(NamedTuple):
    requests: Unsent
    route: str
    retry_of: int | None
    prompt_size: int
    file_size: int
    reserved_usd: float
    queued_tokens: int
    queued_before: int


def dollars(amount: float) -> str:
    return (
        f"${amount:,.2f}"
        if amount >= 0.1 or not amount
        else f"${amount:.4f}"
        if amount >= 0.001
        else f"${amount:.6f}"
    )


def learned_allowance(batches: list[Record]) -> float:
    """The queued tokens that the account seems to have, from the batches that were refused and that ran."""
    allowance, stated, proven, growth = math.inf, 0.0, 0.0, 2.0
    for batch in batches:
        if batch.refusal == "queue_full":
            stated = _QUEUE_FILL * (stated_limit(batch.error_message) or 0) or stated
            tried = batch.queued_before + batch.queued_tokens
            # The queue can be full of tokens that are released late or belong to others. Shrinking does
            # not help then, so it stops at a quarter of what is known to fit.
            smaller = stated if tried > stated > 0 else max(tried / 2, (stated or proven) / 4)
            # Until a batch has run, a refusal may say nothing about the limit, so growth stays quick.
            allowance, growth = min(allowance, smaller), 1.25 if proven else 2
        elif batch.route == "batch" and batch.metered:
            proven = max(proven, batch.queued_tokens)
            one_more = batch.queued_tokens / batch.requests
            ceiling = stated or growth * proven + one_more
            allowance = max(allowance, min(2 * max(allowance, batch.queued_tokens) + one_more, ceiling))
    return allowance


class Room:
    def __init__(self, study: Study, snapshot: Snapshot) -> None:
        self.study, self.forecast = study, forecast(study, snapshot)
        limits, unsettled = study.limits, snapshot.unsettled
        reserved = sum(
            max(batch.reserved_usd, self.forecast.cost(batch_load(batch), high=True)) for batch in unsettled
        )
        self.gone_usd = snapshot.spent_usd + snapshot.unconfirmed_usd
        self.ahead_usd = self.forecast.cost(*loads_ahead(study, snapshot))
        self.usd = limits.budget_usd - self.gone_usd - reserved
        self.in_flight = sum(batch.requests - batch.settled for batch in unsettled)
        self.queued = sum(batch.queued_tokens for batch in unsettled)
        self.allowance = min(
            _QUEUE_FILL * (limits.queued_tokens or math.inf), learned_allowance(snapshot.batches)
        )
        too_large = [batch.file_size // 2 for batch in snapshot.batches if batch.refusal == "too_large"]
        self.file_size = min([limits.bytes_per_batch, *too_large])
        at_once = self.forecast.cost(*lane_loads(study, snapshot, State.WAITING, State.RETRY), high=True)
        self.measuring = self.forecast.is_guess and reserved + at_once > limits.budget_usd / 2

    @property
    def can_finish(self) -> bool:
        return not self.ahead_usd or self.gone_usd + self.ahead_usd <= self.study.limits.budget_usd

    @property
    def shortfall(self) -> str:
        return (
            f"The budget of {dollars(self.study.limits.budget_usd)} does not cover the study: "
            f"{dollars(self.gone_usd)} is spent, and finishing is expected to cost "
            f"{dollars(self.ahead_usd)}, plus room for the requests in flight at their high estimate. "
            "Raise budget_usd in study.toml, or ask for fewer comparisons."
        )

    def shipment(self, lane: Record) -> Shipment | None:
        """As many of the lane's next requests as fit."""
        study, route, limits = self.study, route_of(self.study, lane), self.study.limits
        if self.measuring and self.in_flight:
            return None
        batched = route == "batch"
        most, usd = limits.requests_per_batch if batched else _LIVE_GROUP, max(self.usd, 0)
        if self.measuring:
            most = min(most, _MEASURING_REQUESTS)
        per_byte, per_request = self.forecast.unit_costs(route, lane.size / lane.requests, high=True)
        tokens_per_byte = self.forecast.tokens_per_byte if batched else 0
        free_tokens = self.allowance - self.queued if batched else math.inf
        file_limit, wrapping = self.file_size if batched else math.inf, study.format.wrapping_size

        # To read many more than a file holds would be wasted work.
        most = int(min(most, file_limit / (lane.size / lane.requests + wrapping) * 1.02 + 100))
        candidates = study.ledger.requests.in_lane(lane, limits.live_after_attempts, most)
        count = size = file_size = 0
        for custom_id, more in zip(candidates.custom_id, candidates.size, strict=True):
            # Twice an id's length allows for any escapes in it.
            line = more + wrapping + 2 * len(custom_id.encode())
            cost = (size + more) * per_byte + (count + 1) * per_request
            # A lone request goes whatever the provider's limits seem to be: only its refusal is proof.
            if count and (file_size + line > file_limit or (self.measuring and cost > usd / 10)):
                break
            if cost > usd or ((count or self.queued) and (size + more) * tokens_per_byte > free_tokens):
                # A sliver would take as long as a full batch. Better to wait for room.
                count = 0 if count < self.in_flight / 4 else count
                break
            count, size, file_size = count + 1, size + more, file_size + line
        if not count:
            return None
        reserved, tokens = size * per_byte + count * per_request, math.ceil(size * tokens_per_byte)
        return Shipment(
            candidates.head(count), route, lane.failed_in, size, file_size, reserved, tokens, self.queued
        )

    def take(self, shipment: Shipment) -> None:
        self.usd -= shipment.reserved_usd
        self.queued += shipment.queued_tokens
        self.in_flight += len(shipment.requests.key)
