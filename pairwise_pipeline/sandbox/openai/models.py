"""What each of OpenAI's models accepts, and when it shuts down. Other models get lenient defaults."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
SHUTDOWNS = {
    **dict.fromkeys(["gpt-4.1-nano", "o4-mini", "o3-mini", "gpt-4", "gpt-3.5-turbo"], date(2026, 10, 23)),
    **dict.fromkeys(["gpt-5", "gpt-5-mini", "gpt-5-nano", "o3"], date(2026, 12, 11)),
    **dict.fromkeys(["gpt-4.1", "gpt-4.1-mini", "gpt-4o", "gpt-4o-mini"], date(2027, 1, 14)),
    **dict.fromkeys(["gpt-5.1", "gpt-5.4-nano"], date(2027, 4, 1)),
}
ALIASES = {"gpt-5.6": "gpt-5.6-sol"}
LISTED = (
    *("gpt-5.2", "gpt-5.4", "gpt-5.4-mini", "gpt-5.5", "gpt-5.5-pro"),
    *("gpt-5.6-luna", "gpt-5.6-terra", "gpt-5.6-sol", "gpt-6-luna", "gpt-6-sol", "gpt-6-astra"),
    *("gpt-6.1-terra", "gpt-6.1-sol", "gpt-6.2-sol", "gpt-6.2-astra", "gpt-6.3-astra"),
    *SHUTDOWNS,
)


class GptModel(NamedTuple):
    reasoning: bool
    efforts: tuple[str, ...]
    default_effort: str | None
    chat: bool
    cache_options: bool
    cache_writes: bool
    shutdown: date | None


@lru_cache
def describe(name: str) -> GptModel:
    def named(pattern: str) -> bool:
        return bool(re.match(pattern, name))

    refused = {"none": named(r"gpt-.*-astra|gpt-6\.[12]-sol"), "minimal": named(r"gpt-5\.[1-6]|gpt-6")}
    return GptModel(
        reasoning=named(r"gpt-[5-9]|o\d"),
        efforts=tuple(effort for effort in EFFORTS if not refused.get(effort)),
        default_effort="medium" if named(r"gpt-5\.[5-9]|gpt-[6-9]") else None,
        chat=not named(r"gpt-5.*-pro"),
        cache_options=not named(r"gpt-[34]|gpt-5(\.[1-5])?($|-)|o\d|chatgpt"),
        cache_writes=named(r"gpt-5\.[6-9]|gpt-[6-9]"),
        shutdown=SHUTDOWNS.get(re.sub(r"-\d{4}-\d\d-\d\d$", "", name)),
    )


def is_gone(name: str, faults: Faults) -> bool:
    shutdown = describe(name).shutdown
    return name in faults.unknown_models or (shutdown is not None and shutdown <= faults.models_as_of)


def check(name: str, faults: Faults) -> None:
    if is_gone(name, faults):
        raise ApiError(404, f"The model `{name}` does not exist.", "model_not_found")


def listing(store: Store, request: ApiCall) -> Json:
    names = [name for name in LISTED if not is_gone(name, store.faults)]
    return {"object": "list", "data": list(map(_view, names))}


def retrieve(store: Store, request: ApiCall, name: str) -> Json:
    check(name, store.faults)
    return _view(name)


def _view(name: str) -> Json:
    shutdown = describe(name).shutdown
    return {"id": name, "object": "model", "created": 0, "owned_by": "sandbox", "shutdown_date": shutdown}
