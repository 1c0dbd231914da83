"""What requests will cost: the expected amount, and the most that they can."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from pairwise_pipeline.judge.prices import Prices, Surcharge
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.rows import Batch, Route
from pairwise_pipeline.providers.base import Dialect
from pairwise_pipeline.study.study import OpenStudy

# An answer is taken to be this long until the judge has given one.
_VERDICT_TOKENS, _EXPLANATION_TOKENS = 20, 150
_NEAR_CAP = 0.9


class Work(NamedTuple):
    """Some requests: their number, the bytes of all their prompts, and their route."""

    requests: float
    size: float
    route: Route


class UnitCosts(NamedTuple):
    """Dollars for each byte of prompt, and for each request besides."""

    per_byte: float
    per_request: float

    def of(self, requests: float, size: float) -> float:
        return size * self.per_byte + requests * self.per_request


@dataclass(frozen=True)
class Forecast:
    dialect: Dialect
    # The number of answers that the other two figures come from.
    observed: int
    tokens_per_byte: float
    output_tokens: float
    # One that answers of this judge have carried.
    surcharge: Surcharge | None = None

    def _prices(self, route: Route) -> Prices:
        return Prices(self.dialect.tariff, route, time.time())

    def ceiling(self, route: Route, largest: float) -> UnitCosts:
        """The most that prompts of up to this size can cost. A token is never shorter than a byte."""
        extra, prices = self.dialect.extra_input_tokens, self._prices(route)
        rates = prices.rates(largest + extra)
        factor = prices.factor(self.surcharge or self.dialect.possible_surcharge)
        input_rate = max(rates.input, rates.cache_write) if self.dialect.writes_cache else rates.input
        per_request = extra * input_rate + self.dialect.output_cap * rates.output
        return UnitCosts(factor * input_rate, factor * per_request)

    def most(self, *work: Work) -> float:
        return sum(self.ceiling(route, size / n).of(n, size) for n, size, route in work if n)

    def expected(self, *work: Work) -> float:
        total = 0.0
        for requests, size, route in (part for part in work if part.requests):
            tokens, prices = size * self.tokens_per_byte, self._prices(route)
            rates = prices.rates(tokens / requests)
            cost = tokens * rates.input + requests * self.output_tokens * rates.output
            total += cost * prices.factor(self.surcharge)
        return total

    @property
    def assumption(self) -> str:
        output = f"{self.output_tokens:,.0f} tokens a request"
        if self.observed:
            return f"Output of {output}, the mean of {self.observed:,} answers."
        return f"Output is assumed to be {output}, reasoning included."


def assumed(dialect: Dialect, terse: bool) -> Forecast:
    """For a judge that has not answered yet. A `terse` one gives its verdict and no explanation."""
    output = (_VERDICT_TOKENS if terse else _EXPLANATION_TOKENS) + dialect.reasoning_tokens
    return Forecast(dialect, 0, dialect.tokens_per_byte, min(output, dialect.output_cap))


def forecast(study: OpenStudy, snapshot: Snapshot) -> Forecast:
    judge, cap = study.settings.judge, study.dialect.output_cap
    seen = [batch for batch in snapshot.of_this_judge if batch.with_usage and not _cut_short(batch, cap)]
    if not seen:
        return assumed(study.dialect, judge.template in ("default", "graded") or judge.structured_output)
    observed = sum(batch.with_usage for batch in seen)
    per_byte = sum(batch.input_tokens for batch in seen) / sum(batch.with_usage_size for batch in seen)
    output = sum(batch.output_tokens for batch in seen) / observed
    # A flex call that was served at the full price ends the use of flex, so it says nothing of later calls.
    surcharge = next(
        (batch.surcharge for batch in seen if batch.surcharge and batch.route != Route.FLEX), None
    )
    return Forecast(study.dialect, observed, per_byte, min(output, cap), surcharge)


def _cut_short(batch: Batch, cap: int) -> bool:
    """Answers that ran into a lower cap than today's do not show how long they would run."""
    return bool(
        batch.output_cap and cap > batch.output_cap and batch.output_p90 >= _NEAR_CAP * batch.output_cap
    )


def batch_work(batch: Batch) -> Work:
    left = batch.requests - batch.settled
    return Work(left, batch.prompt_size * left / batch.requests, batch.route)
