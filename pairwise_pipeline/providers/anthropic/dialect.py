"""A judge in the terms of Anthropic's API."""

import re
from typing import Any

from msgspec.json import encode

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import Surcharge
from pairwise_pipeline.providers.anthropic.answers import id_prefix, read_answers
from pairwise_pipeline.providers.anthropic.models import EFFORTS, MODELS, Claude
from pairwise_pipeline.providers.base import Dialect, Limits
from pairwise_pipeline.providers.models import BUDGETS, look_up
from pairwise_pipeline.providers.options import JudgeSettings


class AnthropicDialect(Dialect):
    default_server = "https://api.anthropic.com"
    server_variable, default_key_variable = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    client_class = "pairwise_pipeline.providers.anthropic.client:AnthropicClient"
    limits = Limits(
        requests_per_batch=100_000,
        # The limit is 256 MB, and this leaves room for the commas between the lines.
        bytes_per_batch=255_000_000,
        batch_seconds=24 * 3600,
        # This is the limit of the lowest usage tier.
        queued_requests=200_000,
        lists_owner=False,
        # Healthy batches have been seen to vanish for a quarter of an hour.
        missing_seconds=1800,
    )
    efforts = EFFORTS
    # A workspace can keep its requests in the US. To ask for another region would overrule its owner.
    possible_surcharge = Surcharge.REGION
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        super().__init__(judge, judge.model, model := look_up(MODELS, judge.model))
        self.check_for_own_api("anthropic")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,20}", judge.request_id_prefix):
            raise InputError("Anthropic takes a request_id_prefix of up to 20 letters, digits, _ and -.")
        self.expect_reasoning(judge.reasoning or model.usual_effort)
        self._fields = {"max_tokens": self.output_cap, **self._thinking(model)}
        if self.schema:
            output = self._fields.setdefault("output_config", {})
            output["format"] = {"type": "json_schema", "schema": self.schema}

    def _thinking(self, model: Claude) -> dict[str, Any]:
        judge, effort = self.judge, self.judge.reasoning
        if (effort or model.usual_effort) == "none":
            return {} if model.usual_effort == "none" else {"thinking": {"type": model.off}}
        if model.takes_budget and effort in BUDGETS:
            if self.output_cap <= (budget := BUDGETS[effort]):
                raise InputError(
                    f'reasoning = "{effort}" gives {judge.model} {budget:,} tokens to think in. '
                    "Set max_output_tokens above that."
                )
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        fields: dict[str, Any] = {"output_config": {"effort": effort}} if effort else {}
        if judge.include_thoughts:
            fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        elif model.usual_effort == "none":
            fields["thinking"] = {"type": "adaptive"}
        return fields

    def body(self, prompt: str) -> dict[str, Any]:
        return {"model": self.judge.model, "messages": [{"role": "user", "content": prompt}], **self._fields}

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        return encode({"custom_id": id_prefix(token) + request_id, "params": self.body(prompt)}) + b"\n"


DIALECT = AnthropicDialect


def economical(model: str) -> dict[str, Any]:
    return {"reasoning": look_up(MODELS, model).least_effort, "template": "graded"}
