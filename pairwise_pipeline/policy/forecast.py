"""What requests will cost: assumed at first, then taken from this judge's own usage."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.ledger import Snapshot
from pairwise_pipeline.ledger.schema import State
from pairwise_pipeline.providers.openai.models import rule_for
from pairwise_pipeline.study.study import Study, digest

# Assumptions. English takes about four bytes a token; digits and some scripts take fewer.
_TOKENS_PER_BYTE, _TOKENS_PER_BYTE_HIGH = 0.25, 0.5
_VERDICT_TOKENS, _EXPLANATION_TOKENS = 20, 150
_REASONING_TOKENS = {"none": 0, "minimal": 50, "low": 300, "medium": 700, None: 700}
_DEEP_REASONING_TOKENS = 2000
_ASSUMED_MARGIN, _OBSERVED_MARGIN = 4, 1.25
_NEAR_CAP = 0.9


class Load(NamedTuple):
    """Some requests, by their number, the bytes of their prompts, and their route."""

    requests: float
    size: float
    route: str


@dataclass(frozen=True)
class Forecast:
    study: Study
    observed: int
    tokens_per_byte: float
    tokens_per_byte_high: float
    output: float
    output_high: float

    @property
    def is_guess(self) -> bool:
        """Whether nothing bounds the output: no cap, and no answer to go by."""
        return not self.observed and not self.study.settings.judge.max_output_tokens

    def unit_costs(self, route: str, mean_size: float, high: bool) -> tuple[float, float]:
        """Dollars for each byte of prompt, and for each request's output."""
        per_byte = self.tokens_per_byte_high if high else self.tokens_per_byte
        prices = Prices(self.study.settings.judge.model, self.study.own_prices, route, time.time())
        rates = prices.rates(mean_size * per_byte)
        writes_cache = high and not self.study.format.controls.caching_off
        input_rate = max(rates.input, rates.cache_write) if writes_cache else rates.input
        return per_byte * input_rate, (self.output_high if high else self.output) * rates.output

    def cost(self, *loads: Load, high: bool = False) -> float:
        total = 0.0
        for requests, size, route in loads:
            if requests:
                per_byte, per_request = self.unit_costs(route, size / requests, high)
                total += size * per_byte + requests * per_request
        return total

    @property
    def assumption(self) -> str:
        cap = self.study.settings.judge.max_output_tokens
        if self.observed:
            basis = f"Output of {self.output:,.0f} tokens a request, the mean of {self.observed:,} answers."
        else:
            basis = f"Output is assumed to be {self.output:,.0f} tokens a request, reasoning included."
        high = "the cap" if cap else "at least their 90th percentile" if self.observed else "a guess too"
        return f"{basis} The high estimate takes {self.output_high:,.0f}, which is {high}."


def forecast(study: Study, snapshot: Snapshot) -> Forecast:
    controls, judge = study.format.controls, digest(study.judge)
    cap = controls.max_output_tokens
    seen = [b for b in snapshot.batches if b.metered and b.judge == judge and not _cut_short(b, cap)]
    observed = sum(batch.metered for batch in seen)
    if observed:
        per_byte = sum(batch.input_tokens for batch in seen) / sum(batch.metered_size for batch in seen)
        per_byte_high = per_byte * _OBSERVED_MARGIN
        output = sum(batch.output_tokens for batch in seen) / observed
        p90 = sum(batch.output_p90 * batch.metered for batch in seen) / observed
        output_high = max(p90, output * _OBSERVED_MARGIN)
    else:
        per_byte, per_byte_high = _TOKENS_PER_BYTE, _TOKENS_PER_BYTE_HIGH
        terse = study.settings.judge.template == "default" or controls.structured_output
        output = _VERDICT_TOKENS if terse else _EXPLANATION_TOKENS
        if controls.effort or rule_for(controls.model).reasons:
            output += _REASONING_TOKENS.get(controls.effort, _DEEP_REASONING_TOKENS)
        output_high = output * _ASSUMED_MARGIN
    if cap:
        output, output_high = min(output, cap), cap
    return Forecast(study, observed, per_byte, per_byte_high, output, output_high)


def _cut_short(batch: Record, cap: int | None) -> bool:
    """Answers that ran into a lower cap than today's do not show how long they would run."""
    raised = batch.output_cap and (cap is None or cap > batch.output_cap)
    return bool(raised and batch.output_p90 >= _NEAR_CAP * batch.output_cap)


def route_of(study: Study, lane: Record) -> str:
    return "live" if lane.live else study.settings.judge.route


def lane_loads(study: Study, snapshot: Snapshot, *states: State) -> list[Load]:
    return [Load(x.requests, x.size, route_of(study, x)) for x in snapshot.lanes if x.state in states]


def batch_load(batch: Record) -> Load:
    left = batch.requests - batch.settled
    return Load(left, batch.prompt_size * left / batch.requests, batch.route)


def unpaired_load(study: Study, snapshot: Snapshot, requests: int) -> Load:
    return Load(requests, requests * snapshot.study.mean_prompt_size, study.settings.judge.route)


def loads_ahead(study: Study, snapshot: Snapshot) -> list[Load]:
    """All that the study will pay for unasked. Gaps that it gave up on are not among them."""
    return [
        *map(batch_load, snapshot.unsettled),
        *lane_loads(study, snapshot, State.WAITING, State.RETRY),
        unpaired_load(study, snapshot, snapshot.study.unpaired),
    ]
