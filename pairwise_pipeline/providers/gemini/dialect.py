"""A judge in the terms of the Gemini Developer API."""

from typing import Any

from msgspec.json import encode

from pairwise_pipeline.providers.base import Dialect, Limits
from pairwise_pipeline.providers.gemini.answers import read_answers
from pairwise_pipeline.providers.gemini.models import LEVELS, MODELS
from pairwise_pipeline.providers.models import BUDGETS, look_up
from pairwise_pipeline.providers.options import JudgeSettings


class GeminiDialect(Dialect):
    default_server = "https://generativelanguage.googleapis.com"
    server_variable, default_key_variable = "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"
    client_class = "pairwise_pipeline.providers.gemini.client:GeminiClient"
    limits = Limits(
        # Gemini takes far larger batches, but one that expires loses every answer in it.
        requests_per_batch=2_000,
        bytes_per_batch=100_000_000,
        batch_seconds=48 * 3600,
        open_batches=100,
        keeps_partial_results=False,
    )
    efforts = LEVELS
    flex_models = r"gemini-(2\.5|[34]|helium).*"
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        model = judge.model.removeprefix("models/")
        super().__init__(judge, model, look_up(MODELS, model))
        self.check_for_own_api("gemini")
        self.expect_reasoning(judge.reasoning or self.abilities.usual_effort)

        self._config: dict[str, Any] = {"maxOutputTokens": self.output_cap}
        if thinking := self._thinking():
            self._config["thinkingConfig"] = thinking
        if self.schema:
            # Batches ignore responseJsonSchema. This older field takes no additionalProperties.
            fields = {name: {**field, "type": "STRING"} for name, field in self.schema["properties"].items()}
            schema = {"type": "OBJECT", "properties": fields, "required": self.schema["required"]}
            self._config |= {"responseMimeType": "application/json", "responseSchema": schema}

    def _thinking(self) -> dict[str, Any]:
        effort = self.judge.reasoning
        if (effort or self.abilities.usual_effort) == "none":
            return {}
        thinking: dict[str, Any] = {"includeThoughts": True} if self.judge.include_thoughts else {}
        if self.abilities.takes_budget and effort in BUDGETS:
            thinking["thinkingBudget"] = BUDGETS[effort]
        elif effort:
            thinking["thinkingLevel"] = effort.upper()
        return thinking

    def body(self, prompt: str) -> dict[str, Any]:
        return {"contents": [{"role": "user", "parts": [{"text": prompt}]}], "generationConfig": self._config}

    def live_body(self, prompt: str, flex: bool) -> dict[str, Any]:
        return self.body(prompt) | ({"serviceTier": "flex"} if flex else {})

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        return encode({"key": request_id, "request": self.body(prompt)}) + b"\n"


DIALECT = GeminiDialect


def economical(model: str) -> dict[str, Any]:
    return {"reasoning": look_up(MODELS, model.removeprefix("models/")).least_effort, "template": "graded"}
