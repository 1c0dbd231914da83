"""A judge in the terms of the Gemini Developer API."""

import re
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.json import encode

from pairwise_pipeline.providers.base import Client, Limits
from pairwise_pipeline.providers.dialect import BaseDialect
from pairwise_pipeline.providers.gemini.answers import read_answers
from pairwise_pipeline.providers.options import JudgeSettings

if TYPE_CHECKING:
    import httpx2

_LEVELS = ("minimal", "low", "medium", "high", "xhigh")


class _Family(NamedTuple):
    pattern: str
    # The level when none is stated.
    usual_level: str
    levels: tuple[str, ...]


# The first row that matches applies. No level switches thinking off.
_FAMILIES = (
    _Family(r"gemini-helium.*", "high", _LEVELS),
    _Family(r"gemini-4-(hydrogen|neon).*", "high", _LEVELS[1:]),
    _Family(r"gemini-(4-(argon|carbon)|3\.8-flash(?!-lite)).*", "medium", _LEVELS[1:4]),
    _Family(r"gemini-3\.[15]-flash-lite.*", "minimal", _LEVELS[:4]),
    _Family(r"gemini-3\.1-pro.*", "high", _LEVELS[1:4]),
)
# Any level may be tried on a model that is not listed. Every listed one takes "low".
_UNLISTED = _Family("", "medium", _LEVELS)


def _family_of(model: str) -> _Family:
    name = model.removeprefix("models/")
    return next((family for family in _FAMILIES if re.fullmatch(family.pattern, name)), _UNLISTED)


class GeminiDialect(BaseDialect):
    default_server = "https://generativelanguage.googleapis.com"
    server_variable, default_key_variable = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"
    limits = Limits(
        # Gemini takes far larger batches, but one that expires loses every answer in it.
        requests_per_batch=2_000,
        bytes_per_batch=100_000_000,
        batch_seconds=48 * 3600,
        open_batches=100,
        keeps_partial_results=False,
    )
    writes_cache = False
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        super().__init__(judge)
        self.check_for_own_api("gemini")
        self.model = judge.model.removeprefix("models/")
        self.tariff = self.tariff._replace(model=self.model)
        family = _family_of(self.model)
        self.check_effort(family.levels)
        self.expect_reasoning(judge.reasoning or family.usual_level)

        self._config: dict[str, Any] = {"maxOutputTokens": self.output_cap}
        thinking: dict[str, Any] = {"thinkingLevel": judge.reasoning.upper()} if judge.reasoning else {}
        if judge.include_thoughts:
            thinking["includeThoughts"] = True
        if thinking:
            self._config["thinkingConfig"] = thinking
        if self.schema:
            # Batches ignore responseJsonSchema. This older field takes no additionalProperties.
            fields = {name: {**field, "type": "STRING"} for name, field in self.schema["properties"].items()}
            schema = {"type": "OBJECT", "properties": fields, "required": self.schema["required"]}
            self._config |= {"responseMimeType": "application/json", "responseSchema": schema}

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"model": self.model}

    def body(self, prompt: str) -> dict[str, Any]:
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}], "generationConfig": self._config}

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        return encode({"key": request_id, "request": self.body(prompt)}) + b"\n"

    def connect(self, key: str | None, transport: httpx2.BaseTransport | None = None) -> Client:
        from pairwise_pipeline.providers.gemini.client import GeminiClient

        return GeminiClient(self, key, transport)


DIALECT = GeminiDialect


def economical(model: str) -> dict[str, Any]:
    family = _family_of(model)
    return {"reasoning": "low" if family is _UNLISTED else family.levels[0], "template": "graded"}
