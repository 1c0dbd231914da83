"""A judge in the terms of Anthropic's API."""

import re
from datetime import date
from typing import TYPE_CHECKING, Any, NamedTuple

from msgspec.json import encode

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.providers.anthropic.answers import id_prefix, read_answers
from pairwise_pipeline.providers.base import Client, Limits
from pairwise_pipeline.providers.dialect import BaseDialect
from pairwise_pipeline.providers.options import JudgeSettings

if TYPE_CHECKING:
    import httpx2

_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# Models that take no effort are given a number of thinking tokens instead.
_BUDGETS = {"low": 1024, "medium": 4096, "high": 12_000}


class _Family(NamedTuple):
    pattern: str
    # The effort when none is stated.
    usual_effort: str
    # The type of thinking that switches it off, where one is known.
    off: str | None = None
    takes_budget: bool = False


# The first row that matches applies. The last one covers models that are yet to be released.
_FAMILIES = (
    _Family(r"claude-(3|\w+-4(-[015]|-\d{8})).*", "none", "disabled", takes_budget=True),
    _Family(r"claude-\w+-4-.*", "none", "disabled"),
    _Family(r"claude-haiku-5-5.*", "medium", "disabled"),
    _Family(r"claude-sonnet-5-5.*", "high", "between_tools"),
    _Family(r"claude-(fable|mythos)-.*", "high"),
    _Family(r".*", "medium"),
)


def _family_of(model: str) -> _Family:
    return next(family for family in _FAMILIES if re.fullmatch(family.pattern, model, re.DOTALL))


class AnthropicDialect(BaseDialect):
    default_server = "https://api.anthropic.com"
    server_variable, default_key_variable = "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"
    limits = Limits(
        requests_per_batch=100_000,
        # Of 256 MB, which leaves room for the commas between the lines.
        bytes_per_batch=255_000_000,
        batch_seconds=24 * 3600,
        # That of the lowest tier.
        queued_requests=200_000,
        lists_owner=False,
        # Healthy batches have been seen to vanish for a quarter of an hour.
        missing_seconds=1800,
    )
    writes_cache = False
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        super().__init__(judge)
        self.check_for_own_api("anthropic")
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,20}", judge.request_id_prefix):
            raise InputError("Anthropic takes a request_id_prefix of up to 20 letters, digits, _ and -.")
        family = _family_of(judge.model)
        self.expect_reasoning(judge.reasoning or family.usual_effort)
        self._fields = {"max_tokens": self.output_cap, **self._thinking(family)}
        if self.schema:
            output = self._fields.setdefault("output_config", {})
            output["format"] = {"type": "json_schema", "schema": self.schema}

    def _thinking(self, family: _Family) -> dict[str, Any]:
        judge, effort = self.judge, self.judge.reasoning
        taken = [*(["none"] if family.off else []), *(_BUDGETS if family.takes_budget else _EFFORTS)]
        self.check_effort(taken)
        if (effort or family.usual_effort) == "none":
            if judge.include_thoughts:
                raise InputError('include_thoughts has no effect without reasoning. Set reasoning = "low".')
            return {} if family.usual_effort == "none" else {"thinking": {"type": family.off}}
        if effort and family.takes_budget:
            if self.output_cap <= (budget := _BUDGETS[effort]):
                raise InputError(
                    f'reasoning = "{effort}" gives {judge.model} {budget:,} tokens to think in. '
                    "Set max_output_tokens above that."
                )
            return {"thinking": {"type": "enabled", "budget_tokens": budget}}
        fields: dict[str, Any] = {"output_config": {"effort": effort}} if effort else {}
        if judge.include_thoughts:
            fields["thinking"] = {"type": "adaptive", "display": "summarized"}
        elif family.usual_effort == "none":
            fields["thinking"] = {"type": "adaptive"}
        return fields

    def shutdown(self) -> date | None:
        retires = self.judge.model.startswith("claude-opus-4-5") and not self.judge.base_url
        return date(2027, 1, 22) if retires else None

    def body(self, prompt: str) -> dict[str, Any]:
        return {"model": self.judge.model, "messages": [{"role": "user", "content": prompt}], **self._fields}

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        return encode({"custom_id": id_prefix(token) + request_id, "params": self.body(prompt)}) + b"\n"

    def connect(self, key: str | None, transport: httpx2.BaseTransport | None = None) -> Client:
        from pairwise_pipeline.providers.anthropic.client import AnthropicClient

        return AnthropicClient(self, key, transport)


DIALECT = AnthropicDialect


def economical(model: str) -> dict[str, Any]:
    return {"reasoning": "none" if _family_of(model).off else "low", "template": "graded"}
