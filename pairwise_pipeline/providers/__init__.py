"""The providers of judges. Each has a dialect, which is pure, and a client, which makes the calls."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from pairwise_pipeline.errors import InputError

if TYPE_CHECKING:
    from pairwise_pipeline.providers.base import Dialect
    from pairwise_pipeline.providers.options import JudgeSettings

DEFAULT_MODEL = "gpt-5.6-luna"


def provider_of(model: str) -> str:
    """Whose model this is. Any name that is not Claude's or Gemini's is taken for OpenAI's."""
    if model.startswith("claude-"):
        return "anthropic"
    return "gemini" if model.removeprefix("models/").startswith("gemini-") else "openai"


def _module(provider: str) -> ModuleType:
    return import_module(f"{__name__}.{provider}.dialect")


def dialect_for(judge: JudgeSettings) -> Dialect:
    """The sandbox speaks the dialect of the model named."""
    provider = provider_of(judge.model) if judge.provider == "sandbox" else judge.provider
    try:
        dialect: Dialect = _module(provider).DIALECT(judge)
    except InputError as error:
        raise InputError(f"study.toml: [judge] {error}") from None
    return dialect


def economical(model: str) -> dict[str, Any]:
    """The [judge] keys that get the most from each dollar: little reasoning, and a measure of confidence."""
    keys: dict[str, Any] = _module(provider_of(model)).economical(model)
    return keys
