"""Which thinking settings each of Gemini's models accepts. Other models accept every level."""

from functools import lru_cache

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json

LEVELS = ("minimal", "low", "medium", "high", "xhigh")
MODELS = {
    "gemini-helium": LEVELS,
    **dict.fromkeys(["gemini-4-hydrogen", "gemini-4-neon"], LEVELS[1:]),
    **dict.fromkeys(["gemini-3.5-flash-lite", "gemini-3.1-flash-lite"], LEVELS[:4]),
    **dict.fromkeys(["gemini-4-argon", "gemini-4-carbon"], LEVELS[1:4]),
    **dict.fromkeys(["gemini-3.8-flash", "gemini-3.1-pro-preview"], LEVELS[1:4]),
    # These take only a thinking budget.
    **dict.fromkeys(["gemini-2.5-flash-lite", "gemini-2.5-flash", "gemini-2.5-pro"], ()),
}
GONE = ("gemini-2.0-flash", "gemini-3-pro-preview")
ANSWERED_BY = {
    "gemini-2.5-flash": "gemini-3.5-flash-lite",
    **dict.fromkeys(["gemini-2.5-pro", "gemini-3.5-flash", "gemini-3.7-flash"], "gemini-3.8-flash"),
}
WITHOUT_BUDGET = ("gemini-helium", "gemini-4")


@lru_cache
def thinking_levels(name: str) -> tuple[str, ...]:
    return next((levels for family, levels in MODELS.items() if name.startswith(family)), LEVELS)


def check(name: str, faults: Faults) -> None:
    if name in faults.unknown_models or name.startswith(GONE):
        raise ApiError(404, f"models/{name} is not found for API version v1beta.")


def listing(store: Store, request: ApiCall) -> Json:
    return {"models": [_view(name) for name in MODELS if name not in store.faults.unknown_models]}


def retrieve(store: Store, request: ApiCall, name: str) -> Json:
    check(name, store.faults)
    return _view(name)


def _view(name: str) -> Json:
    return {
        "name": f"models/{name}",
        "displayName": f"{name} (simulated)",
        "supportedGenerationMethods": ["generateContent", "batchGenerateContent"],
    }
