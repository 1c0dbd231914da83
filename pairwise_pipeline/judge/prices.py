"""What tokens cost, in US dollars."""

from datetime import UTC, datetime
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from pairwise_pipeline.errors import InputError

BATCH_DISCOUNT = 0.5
REGION_MARKUP = 1.1
_CACHE_WRITE_MARKUP = 1.25
# Priority calls usually cost this much more. A few models have a higher rate listed.
_PRIORITY_MARKUP = 2.0
# Long prompts are billed at a higher tier. No tier starts below this size.
_ONE_TIER = 32_000


class Surcharge(StrEnum):
    """A dearer service that a setting of the user's account can bring, and that the answer then names."""

    REGION = "region"  # the request was kept within one region
    PRIORITY = "priority"  # a live call was served ahead of others
    STANDARD = "standard"  # a flex call was served as an ordinary live one


class Rates(NamedTuple):
    """Dollars per token."""

    input: float
    cached: float
    cache_write: float
    output: float

    def cost(self, inputs: int, cached: int, written: int, outputs: int) -> float:
        """`cached` and `written` are parts of `inputs`, as reasoning tokens are of `outputs`."""
        plain = inputs - cached - written
        return plain * self.input + cached * self.cached + written * self.cache_write + outputs * self.output


class Tariff(NamedTuple):
    """Where a judge's prices come from."""

    model: str
    # The provider's id in genai-prices.
    price_list: str = "openai"
    # The study's own input and output prices, per million tokens at the standard rate.
    own: tuple[float, float] | None = None
    # What listed prices are multiplied by, such as 1.1 for data residency.
    markup: float = 1.0


class Prices(NamedTuple):
    """A tariff on one route at one time."""

    tariff: Tariff
    route: str
    at: float

    @property
    def _discounted(self) -> bool:
        return self.route != "live"

    def rates(self, input_tokens: float = 0) -> Rates:
        """The rates for one request of this size. Tiers apply to each request, never to a sum."""
        if (own := self.tariff.own) is not None:
            inputs, outputs = (price * (BATCH_DISCOUNT if self._discounted else 1) / 1e6 for price in own)
            return Rates(inputs, inputs, inputs * _CACHE_WRITE_MARKUP, outputs)
        lookup = self._lookup(input_tokens)
        rates = standard = _listed(*lookup)
        if self._discounted and (rates := _listed(*lookup, processing="batch")) == standard:
            # Where it has no batch rate, the library silently gives the standard one.
            rates = Rates(*(rate * BATCH_DISCOUNT for rate in standard))._replace(cached=standard.cached)
        return Rates(*(rate * self.tariff.markup for rate in rates))

    def _lookup(self, input_tokens: float) -> tuple[str, str, int, int]:
        hour, size = int(self.at // 3600), max(int(input_tokens), _ONE_TIER)
        return self.tariff.model, self.tariff.price_list, hour, size

    def factor(self, surcharge: Surcharge | None) -> float:
        """What a surcharge multiplies the rates by."""
        if surcharge == Surcharge.REGION:
            return REGION_MARKUP
        if surcharge is None or self.route == "batch":
            return 1.0
        if self.route == "flex":
            return self._replace(route="live").factor(surcharge) / BATCH_DISCOUNT
        if surcharge == Surcharge.STANDARD:
            return 1.0
        if self.tariff.own is None:
            lookup = self._lookup(0)
            standard, priority = _listed(*lookup), _listed(*lookup, service_tier="priority")
            # Where it has no such rate, the library silently gives the standard one.
            if priority.input > standard.input:
                return priority.input / standard.input
        return _PRIORITY_MARKUP

    def costs(self, usages: list[tuple[int, int, int, int]]) -> list[float]:
        usual = self.rates()
        return [(usual if usage[0] <= _ONE_TIER else self.rates(usage[0])).cost(*usage) for usage in usages]


@lru_cache(maxsize=4096)
def _listed(model: str, price_list: str, hour: int, size: int, **context: str) -> Rates:
    """Rates read off genai-prices, whose own calculation is too slow to run on a million lines."""
    from genai_prices import Usage, calc_price

    def per_token(**usage: int) -> float:
        price = calc_price(
            Usage(input_tokens=size, **usage),
            model,
            provider_id=price_list,
            genai_request_timestamp=datetime.fromtimestamp(hour * 3600, UTC),
            price_context=context or None,
        )
        return float(price.output_price if "output_tokens" in usage else price.input_price) / size

    try:
        return Rates(
            per_token(),
            per_token(cache_read_tokens=size),
            per_token(cache_write_tokens=size),
            per_token(output_tokens=size),
        )
    except LookupError:
        raise InputError(
            f'study.toml: the price of "{model}" is not known, so no budget can be kept. Check the name, or '
            "set input_price and output_price under [judge], in USD per million tokens at the standard rate."
        ) from None
