"""How much may be sent now, under the budget and the provider's limits. Every claim comes through here."""

import math
from typing import NamedTuple

from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.requests import Backlog, Unsent
from pairwise_pipeline.ledger.rows import Batch, Phase, Route
from pairwise_pipeline.policy.forecast import batch_work, forecast
from pairwise_pipeline.policy.routes import route_of, work_ahead
from pairwise_pipeline.providers.base import Refusal
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars, spending

_LIVE_GROUP = 5000
# Our token counts are estimates, so a stated allowance is not filled to the brim.
_QUEUE_FILL = 0.9
# A batch that is smaller than this share of what is in flight is a sliver.
_SLIVER = 0.25
_WATCH_MARGIN_SECONDS = 2 * 3600


class Claim(NamedTuple):
    """The requests of the next batch, and what it takes of the budget and the queue."""

    requests: Unsent
    route: Route
    retry_of: int | None
    prompt_size: int
    file_size: int
    reserved_usd: float
    dearest_usd: float
    queued_tokens: int
    queued_before: int


def is_watched(study: OpenStudy, batch: Batch) -> bool:
    """Whether a batch that was given up for never made could still be running, and so is looked for."""
    if batch.phase != Phase.ABANDONED or not (batch.unsure_since and batch.polled_at):
        return False
    return batch.polled_at < batch.unsure_since + study.dialect.limits.batch_seconds + _WATCH_MARGIN_SECONDS


def learned_allowance(batches: list[Batch]) -> float:
    """The queued tokens that the account seems to have, from the batches that were refused and that ran."""
    allowance, stated, largest_run, growth = math.inf, 0.0, 0.0, 2.0
    for batch in batches:
        if batch.refusal == Refusal.QUEUE_FULL:
            stated = _QUEUE_FILL * batch.token_allowance if batch.token_allowance else stated
            tried = batch.queued_before + batch.queued_tokens
            # The queue can be full of tokens that are released late or belong to others. Shrinking does
            # not help then, so it stops at a quarter of what is known to fit.
            floor = (stated or largest_run) / 4
            allowance = min(allowance, stated if tried > stated > 0 else max(tried / 2, floor))
            # Until a batch has run, a refusal may say nothing about the limit, so growth stays quick.
            growth = 1.25 if largest_run else 2
        elif batch.route == Route.BATCH and batch.with_usage:
            largest_run = max(largest_run, batch.queued_tokens)
            one_request = batch.queued_tokens / batch.requests
            doubled = 2 * max(allowance, batch.queued_tokens) + one_request
            ceiling = stated or growth * largest_run + one_request
            allowance = max(allowance, min(doubled, ceiling))
    return allowance


class Capacity:
    def __init__(self, study: OpenStudy, snapshot: Snapshot) -> None:
        self.study, self.snapshot, self.forecast = study, snapshot, forecast(study, snapshot)
        ours, theirs, unsettled = study.limits, study.dialect.limits, snapshot.unsettled
        self.gone_usd = snapshot.spent_usd + snapshot.unconfirmed_usd
        self.spending = spending(snapshot.spent_usd, snapshot.unconfirmed_usd)
        self.ahead_usd = self.forecast.expected(*work_ahead(study, snapshot))
        self.watched_usd = sum(batch.reserved_usd for batch in snapshot.batches if is_watched(study, batch))
        self.free_usd = (
            ours.budget_usd - self.gone_usd - self.watched_usd - sum(map(self._reserved, unsettled))
        )
        self.in_flight = sum(batch.requests - batch.settled for batch in unsettled)
        self.queued_tokens = sum(batch.queued_tokens for batch in unsettled)
        self.free_batches = (theirs.open_batches or math.inf) - len(unsettled)
        if not theirs.lists_owner and any(batch.phase == Phase.CREATING for batch in unsettled):
            self.free_batches = 0
        self.allowance = min(
            _QUEUE_FILL * (ours.queued_tokens or math.inf), learned_allowance(snapshot.batches)
        )
        self.requests_per_batch = min(ours.requests_per_batch or math.inf, theirs.requests_per_batch)
        halved = [batch.file_size // 2 for batch in snapshot.batches if batch.refusal == Refusal.TOO_LARGE]
        self.bytes_per_batch = min(ours.bytes_per_batch or math.inf, theirs.bytes_per_batch, *halved)

    def _reserved(self, batch: Batch) -> float:
        # A batch that went out with no output cap has no ceiling, so it counts as if it had today's.
        return self.forecast.most(batch_work(batch)) if batch.output_cap is None else batch.reserved_usd

    @property
    def can_finish(self) -> bool:
        return not self.ahead_usd or self.gone_usd + self.ahead_usd <= self.study.limits.budget_usd

    @property
    def shortfall(self) -> str:
        if not self.can_finish:
            cause = f"finishing is expected to cost {dollars(self.ahead_usd)}"
        elif self.watched_usd:
            cause = f"{dollars(self.watched_usd)} is held back while a lost batch might still turn up"
        else:
            cause = "the rest is less than one more request could cost if it ran to max_output_tokens"
        return (
            f"The budget of {dollars(self.study.limits.budget_usd)} does not cover the study: "
            f"{self.spending}; {cause}. Raise budget_usd in study.toml."
        )

    def has_room(self, backlog: Backlog) -> bool:
        """Whether `next_claim` would find any. It reads just over a sliver's worth of requests."""
        return bool(self.next_claim(backlog, at_most=self.in_flight * _SLIVER + 1))

    def next_claim(self, backlog: Backlog, at_most: float = math.inf) -> Claim | None:
        """As many of the backlog's next requests as fit."""
        study, route = self.study, route_of(self.study, self.snapshot, backlog)
        ceiling, wrapping = self.forecast.ceiling(route, backlog.largest), study.format.wrapping_size
        most, most_bytes, free_tokens, tokens_per_byte = float(_LIVE_GROUP), math.inf, math.inf, 0.0
        if route == Route.BATCH:
            free_requests = (study.dialect.limits.queued_requests or math.inf) - self.in_flight
            most = max(min(self.requests_per_batch, free_requests), 0) if self.free_batches > 0 else 0
            most_bytes, free_tokens = self.bytes_per_batch, self.allowance - self.queued_tokens
            tokens_per_byte = self.forecast.tokens_per_byte

        # To read many more than a file holds would be wasted work.
        most = min(most, at_most, most_bytes / (backlog.size / backlog.requests + wrapping) * 1.02 + 100)
        candidates = study.ledger.requests.in_backlog(backlog, study.live_after_attempts, int(most))
        free_usd, count, size, file_size = max(self.free_usd, 0), 0, 0, 0
        for custom_id, more in zip(candidates.custom_id, candidates.size, strict=True):
            # Twice an id's length allows for any escapes in it.
            line = more + wrapping + 2 * len(custom_id.encode())
            # A lone request goes whatever the provider's limits seem to be: only its refusal is proof.
            if count and file_size + line > most_bytes:
                break
            queue_is_full = (count or self.queued_tokens) and (size + more) * tokens_per_byte > free_tokens
            if queue_is_full or ceiling.of(count + 1, size + more) > free_usd:
                # A sliver would take as long as a full batch, so it is better to wait for room.
                count = 0 if count < self.in_flight * _SLIVER else count
                break
            count, size, file_size = count + 1, size + more, file_size + line
        if not count:
            return None
        requests = candidates.head(count)
        return Claim(
            requests,
            route,
            retry_of=backlog.failed_in,
            prompt_size=size,
            file_size=file_size,
            reserved_usd=ceiling.of(count, size),
            dearest_usd=ceiling.of(1, max(requests.size)),
            queued_tokens=math.ceil(size * tokens_per_byte),
            queued_before=self.queued_tokens,
        )

    def take(self, claim: Claim) -> None:
        self.free_usd -= claim.reserved_usd
        self.free_batches -= 1
        self.queued_tokens += claim.queued_tokens
        self.in_flight += len(claim.requests.key)
