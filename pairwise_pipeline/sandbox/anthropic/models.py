"""What each of Anthropic's models accepts. Other models get lenient defaults."""

import re
from datetime import date
from functools import lru_cache
from typing import NamedTuple

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.store import Store
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, page, rfc3339

EFFORTS = ("low", "medium", "high", "xhigh", "max")
THINKING = ("adaptive", "between_tools", "disabled", "enabled")


class ClaudeModel(NamedTuple):
    thinking: tuple[str, ...] = THINKING
    thinks_by_default: bool = True
    efforts: tuple[str, ...] = EFFORTS
    max_tokens: int = 128_000
    retires: date | None = None
    tokens_per_byte: float = 0.4


_4_6 = ClaudeModel(
    ("adaptive", "enabled", "disabled"), False, ("low", "medium", "high", "max"), tokens_per_byte=1 / 3.5
)
_4_5 = ClaudeModel(("enabled", "disabled"), False, (), 64_000, tokens_per_byte=1 / 3.5)

MODELS = {
    "claude-opus-5-6": ClaudeModel(("adaptive",)),
    "claude-sonnet-5-6": ClaudeModel(("adaptive",)),
    "claude-fable-5-2": ClaudeModel(("adaptive",)),
    "claude-opus-5-5": ClaudeModel(("adaptive",)),
    "claude-sonnet-5-5": ClaudeModel(("adaptive", "between_tools")),
    "claude-haiku-5-5": ClaudeModel(("adaptive", "disabled")),
    **dict.fromkeys(["claude-opus-5", "claude-sonnet-5"], ClaudeModel(("adaptive", "disabled"))),
    **dict.fromkeys(["claude-opus-4-8", "claude-opus-4-7"], ClaudeModel(("adaptive", "disabled"), False)),
    **dict.fromkeys(["claude-opus-4-6", "claude-sonnet-4-6"], _4_6),
    "claude-opus-4-5": _4_5._replace(efforts=EFFORTS[:3], retires=date(2027, 1, 22)),
    "claude-haiku-4-5": _4_5,
    **dict.fromkeys(
        ["claude-sonnet-4-5", "claude-sonnet-4-0", "claude-sonnet-4", "claude-3-5-haiku"],
        _4_5._replace(retires=date.min),
    ),
}


@lru_cache
def describe(name: str) -> ClaudeModel:
    return MODELS.get(re.sub(r"-(\d{8}|latest)$", "", name), ClaudeModel())


def is_gone(name: str, faults: Faults) -> bool:
    retires = describe(name).retires
    return name in faults.unknown_models or (retires is not None and retires <= faults.models_as_of)


def find(name: str, faults: Faults) -> ClaudeModel:
    if is_gone(name, faults):
        raise ApiError(404, f"model: {name}")
    return describe(name)


def listing(store: Store, request: ApiCall) -> Json:
    return page([_view(name, MODELS[name]) for name in MODELS if not is_gone(name, store.faults)], False)


def retrieve(store: Store, request: ApiCall, name: str) -> Json:
    return _view(name, find(name, store.faults))


def _view(name: str, model: ClaudeModel) -> Json:
    return {
        "id": name,
        "type": "model",
        "display_name": f"{name} (simulated)",
        "created_at": rfc3339(0),
        "lifecycle": "deprecated" if model.retires else "active",
        "retires_at": model.retires and f"{model.retires}T00:00:00Z",
        "max_tokens": model.max_tokens,
        "capabilities": {
            **_support(("async_tools", "citations", "code_execution", "image_input", "pdf_input"), ()),
            "batch": {"supported": True},
            "structured_outputs": {"supported": True},
            "context_management": {"supported": False},
            "server_tools": {"supported": False, **_support(("code_execution", "web_search"), ())},
            "effort": {"supported": bool(model.efforts), **_support(EFFORTS, model.efforts)},
            "thinking": {"supported": True, "types": _support(THINKING, model.thinking)},
        },
    }


def _support(names: tuple[str, ...], supported: tuple[str, ...]) -> Json:
    return {name: {"supported": name in supported} for name in names}
