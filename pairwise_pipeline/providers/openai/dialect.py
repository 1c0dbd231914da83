"""A judge in the terms of OpenAI's API, which Azure and most other servers speak too."""

import re
from datetime import date
from typing import TYPE_CHECKING, Any

from msgspec.json import encode

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.providers import provider_of
from pairwise_pipeline.providers.base import Client
from pairwise_pipeline.providers.dialect import BaseDialect
from pairwise_pipeline.providers.openai.answers import read_answers
from pairwise_pipeline.providers.openai.batches import LIMITS
from pairwise_pipeline.providers.openai.controls import URLS, Controls
from pairwise_pipeline.providers.openai.models import Family, family_of, rule_for, shutdown_of
from pairwise_pipeline.providers.options import JudgeSettings

if TYPE_CHECKING:
    import httpx2

# The most that current models give.
_TOP_LOGPROBS = 5
_RESIDENCY_MARKUP = 1.1
# This wording is part of every study that uses the Decisions API.
_QUESTION = {
    "type": "choice",
    "name": "better_sample",
    "instructions": "Which of the two samples is stronger on the trait that the input describes?",
    "choices": [
        {"value": "SAMPLE_1", "description": "The first sample is stronger."},
        {"value": "SAMPLE_2", "description": "The second sample is stronger."},
    ],
}
# A question took about 160 tokens in recorded replies.
_QUESTION_TOKENS = 600


class OpenAIDialect(BaseDialect):
    default_server = "https://api.openai.com/v1"
    server_variable, default_key_variable = "OPENAI_BASE_URL", "OPENAI_API_KEY"
    limits = LIMITS
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        super().__init__(judge)
        if (owner := provider_of(judge.model)) != "openai" and not (judge.base_url or judge.prompt_caching):
            raise InputError(f'OpenAI has no model "{judge.model}". Set provider = "{owner}".')
        self.endpoint = judge.endpoint or ("responses" if judge.include_thoughts else "chat.completions")
        self._decides = self.endpoint == "decisions"
        at_azure = ".azure." in self.host
        self._at_openai = self.host.endswith(".openai.com") or not (judge.base_url or at_azure)
        family = family_of(judge.model)
        # A gateway's name for a model, such as openai/gpt-6-sol, or a fine-tuned model's.
        behind = family or family_of(re.sub(r"^.*/|^ft:", "", judge.model))
        hosted = self.host.endswith(".openai.com") or at_azure
        effort = judge.reasoning or (behind.usual_effort if behind else "medium" if hosted else "none")
        if judge.include_thoughts and not judge.reasoning:
            effort = "low"
        self.expect_reasoning(rule_for(judge.model).lowest_effort if effort == "none" else effort)
        if self._decides:
            self._use_decisions()
        self.controls = self._controls(family, takes_new_fields=hosted or behind is not None)
        if family and not self._decides:
            self._check(family)
        self.url = "/v1/decisions" if self._decides else URLS[self.endpoint]
        self.writes_cache = not self.controls.caching_off and rule_for(judge.model).caching != "legacy"

        if self._decides:
            self.tariff = self.tariff._replace(price_list="openai-decisions")
        if self.host.endswith(".api.openai.com"):
            self.tariff = self.tariff._replace(markup=_RESIDENCY_MARKUP)

    def _use_decisions(self) -> None:
        judge, who = self.judge, 'endpoint = "decisions"'
        self.refuse(who, "temperature", "top_p", "include_thoughts", "structured_output", "store")
        self.refuse(who, "max_output_tokens", *(() if judge.reasoning == "none" else ("reasoning",)))
        if judge.template in ("graded", "explained"):
            raise InputError(
                f"{who} writes no text, and gives probabilities by itself. Remove the template line."
            )
        if self._at_openai and not re.fullmatch(r"gpt-[6-9][.\d]*-luna", judge.model):
            raise InputError(f'{who} does not serve {judge.model}. Set model = "gpt-6-luna".')
        self.route, self.output_cap, self.reasoning_tokens = "live", 0, 0
        self.extra_input_tokens += _QUESTION_TOKENS

    def _controls(self, family: Family | None, takes_new_fields: bool) -> Controls:
        """Other servers know the cap on chat only as max_tokens, and some of them refuse `store`."""
        judge, on_responses = self.judge, self.endpoint == "responses"
        switchable = family is not None and family.switchable_caching
        unlisted = rule_for(judge.model).caching == "unknown" and not switchable
        controls = Controls(
            judge.model,
            "responses" if on_responses else "chat.completions",
            judge.temperature,
            judge.top_p,
            judge.logprobs,
            judge.reasoning,
            judge.include_thoughts,
            store=False if judge.store is None and (takes_new_fields or on_responses) else judge.store,
            max_output_tokens=(self.output_cap or None)
            if judge.max_output_tokens is None
            else judge.max_output_tokens,
            prompt_caching=judge.prompt_caching or ("implicit" if unlisted and judge.base_url else None),
            schema=self.schema,
            top_logprobs=_TOP_LOGPROBS if judge.logprobs else None,
            switchable=switchable,
            chat_cap_field="max_completion_tokens" if takes_new_fields else "max_tokens",
        )
        if controls.why_no_thoughts:
            raise InputError(controls.why_no_thoughts)
        return controls

    def _check(self, family: Family) -> None:
        """Refuse what the model would refuse on every line of a batch."""
        judge, model = self.judge, self.judge.model
        if judge.reasoning in family.refused_efforts:
            raise InputError(
                f'{model} takes no reasoning = "{judge.reasoning}". Use "{family.least_effort}".'
            )
        sampling = [name for name in ("temperature", "top_p") if getattr(judge, name) is not None]
        sampling += ["logprobs"] if judge.logprobs else []
        if sampling and self.controls.effort is None and family.usual_effort != "none":
            cure = 'Add reasoning = "none", or leave' if family.least_effort == "none" else "Leave"
            raise InputError(
                f"{model} reasons unless it is told not to, and then takes no {' or '.join(sampling)}. "
                f"{cure} that out."
            )
        if re.match(r"gpt-5(\.\d)?-pro", model) and self.controls.on_chat:
            raise InputError(f'{model} has no chat endpoint. Set endpoint = "responses".')

    def shutdown(self) -> date | None:
        """Azure and gateways keep dates of their own."""
        return shutdown_of(self.judge.model) if self._at_openai else None

    def identity(self) -> dict[str, Any]:
        same = ("model", "temperature", "top_p", "structured_output")
        settings = {name: getattr(self.judge, name) for name in same}
        return {**settings, "endpoint": self.endpoint, "reasoning": self.controls.effort}

    def body(self, prompt: str) -> dict[str, Any]:
        if not self._decides:
            return self.controls.body(prompt)
        caching = {"prompt_cache_options": {"mode": "explicit"}} if self.controls.caching_off else {}
        return {"model": self.judge.model, "input": prompt, "questions": [_QUESTION], **caching}

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        line = {"custom_id": request_id, "method": "POST", "url": self.url, "body": self.body(prompt)}
        return encode(line) + b"\n"

    def connect(self, key: str | None, transport: httpx2.BaseTransport | None = None) -> Client:
        from pairwise_pipeline.providers.openai.client import OpenAIClient

        return OpenAIClient(self, key, transport)


DIALECT = OpenAIDialect


def economical(model: str) -> dict[str, Any]:
    family = family_of(model)
    if family is None:
        # Most servers of open models give logprobs, and a study carries on without them.
        return {"logprobs": True}
    effort = {"reasoning": family.least_effort} if family.least_effort else {}
    return effort | ({"logprobs": True} if family.gives_logprobs else {"template": "graded"})
