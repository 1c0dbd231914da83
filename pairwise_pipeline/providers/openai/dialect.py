"""A judge in the terms of OpenAI's API, which Azure and most other servers speak too."""

import re
from typing import Any

from msgspec.json import encode

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import REGION_MARKUP
from pairwise_pipeline.providers import provider_of
from pairwise_pipeline.providers.base import Dialect
from pairwise_pipeline.providers.models import look_up
from pairwise_pipeline.providers.openai.answers import read_answers
from pairwise_pipeline.providers.openai.controls import LIMITS, URLS, Controls
from pairwise_pipeline.providers.openai.models import MODELS, UNLISTED, Gpt
from pairwise_pipeline.providers.options import JudgeSettings

# Current models list at most this many alternatives for a token.
_TOP_LOGPROBS = 5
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


class OpenAIDialect(Dialect):
    default_server = "https://api.openai.com/v1"
    server_variable, default_key_variable = "OPENAI_BASE_URL", "OPENAI_API_KEY"
    client_class = "pairwise_pipeline.providers.openai.client:OpenAIClient"
    limits = LIMITS
    flex_models = r"gpt-(5\.[4-6]|6-(luna|sol|astra)|6\.1)\b.*"
    decode = staticmethod(read_answers)

    def __init__(self, judge: JudgeSettings) -> None:
        # Find the model behind a gateway's name, such as openai/gpt-6-sol, or behind a fine-tuned one.
        behind = look_up(MODELS, re.sub(r"^.*/|^ft:", "", judge.model))
        super().__init__(judge, judge.model, model := look_up(MODELS, judge.model))
        if (owner := provider_of(judge.model)) != "openai" and not (judge.base_url or judge.prompt_caching):
            raise InputError(f'OpenAI has no model "{judge.model}". Set provider = "{owner}".')
        self.endpoint = judge.endpoint or ("responses" if judge.include_thoughts else "chat.completions")
        self._decides = self.endpoint == "decisions"
        at_azure = ".azure." in self.host
        self.at_provider = self.host.endswith(".openai.com") or not (judge.base_url or at_azure)
        self._hosted = self.host.endswith(".openai.com") or at_azure
        # Other servers know the cap on chat only as max_tokens, and some refuse `store` or `service_tier`.
        self._takes_new_fields = self._hosted or behind is not UNLISTED
        usual = "medium" if self._hosted and behind is UNLISTED else behind.usual_effort
        effort = judge.reasoning or ("low" if judge.include_thoughts else usual)
        self.expect_reasoning("minimal" if effort == "none" and model.least_effort == "minimal" else effort)
        if self._decides:
            self._use_decisions()
        self.controls = self._controls(model)
        if not self._decides:
            self._check(model)
        self.url = "/v1/decisions" if self._decides else URLS[self.endpoint]
        self.writes_cache = not self.controls.caching_off and model.caching != "legacy"
        if self.host.endswith(".api.openai.com"):
            self.tariff = self.tariff._replace(markup=REGION_MARKUP)

    def _use_decisions(self) -> None:
        judge, who = self.judge, 'endpoint = "decisions"'
        self.refuse(who, "temperature", "top_p", "include_thoughts", "structured_output", "store")
        self.refuse(who, "max_output_tokens", *(() if judge.reasoning == "none" else ("reasoning",)))
        if judge.template in ("graded", "explained"):
            raise InputError(
                f"{who} writes no text, and gives probabilities by itself. Remove the template line."
            )
        if self.at_provider and not re.fullmatch(r"gpt-[6-9][.\d]*-luna", judge.model):
            raise InputError(f'{who} does not serve {judge.model}. Set model = "gpt-6-luna".')
        self.route, self.output_cap, self.reasoning_tokens = "live", 0, 0
        self.extra_input_tokens += _QUESTION_TOKENS
        self.tariff = self.tariff._replace(price_list="openai-decisions")

    def _controls(self, model: Gpt) -> Controls:
        judge, on_responses, given_cap = (
            self.judge,
            self.endpoint == "responses",
            self.judge.max_output_tokens,
        )
        unlisted, takes_new_fields = model.caching == "unknown", self._takes_new_fields
        controls = Controls(
            judge.model,
            "responses" if on_responses else "chat.completions",
            judge.temperature,
            judge.top_p,
            judge.logprobs,
            judge.reasoning,
            judge.include_thoughts,
            store=False if judge.store is None and (takes_new_fields or on_responses) else judge.store,
            max_output_tokens=(self.output_cap or None) if given_cap is None else given_cap,
            prompt_caching=judge.prompt_caching or ("implicit" if unlisted and judge.base_url else None),
            schema=self.schema,
            top_logprobs=_TOP_LOGPROBS if judge.logprobs else None,
            trusts_family=True,
            chat_cap_field="max_completion_tokens" if takes_new_fields else "max_tokens",
        )
        if controls.why_no_thoughts:
            raise InputError(controls.why_no_thoughts)
        return controls

    def _check(self, model: Gpt) -> None:
        """Refuse what the model would refuse on every line of a batch."""
        name, sampling = self.judge.model, self.controls.sampling
        if sampling and self.controls.effort is None and model.usual_effort != "none":
            cure = 'Add reasoning = "none", or leave' if model.least_effort == "none" else "Leave"
            raise InputError(
                f"{name} reasons unless it is told not to, and then takes no {' or '.join(sampling)}. "
                f"{cure} that out."
            )
        if self.controls.on_chat and not model.chat:
            raise InputError(f'{name} has no chat endpoint. Set endpoint = "responses".')

    def check_effort(self) -> None:
        """Other servers can have words of their own for an effort."""
        if (self._hosted or self.abilities is not UNLISTED) and not self._decides:
            self.controls.check_effort()

    def identity(self) -> dict[str, Any]:
        same = ("model", "temperature", "top_p", "structured_output")
        settings = {name: getattr(self.judge, name) for name in same}
        return {**settings, "endpoint": self.endpoint, "reasoning": self.controls.effort}

    def body(self, prompt: str) -> dict[str, Any]:
        if not self._decides:
            return self.controls.body(prompt)
        caching = {"prompt_cache_options": {"mode": "explicit"}} if self.controls.caching_off else {}
        return {"model": self.judge.model, "input": prompt, "questions": [_QUESTION], **caching}

    @property
    def has_flex(self) -> bool:
        return super().has_flex and not (self._decides or ".azure." in self.host)

    def live_body(self, prompt: str, flex: bool) -> dict[str, Any]:
        """A call that names no tier gets the project's own, which can cost twice as much."""
        tier = (
            {"service_tier": "flex" if flex else "default"}
            if self._takes_new_fields and not self._decides
            else {}
        )
        return self.body(prompt) | tier

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        line = {"custom_id": request_id, "method": "POST", "url": self.url, "body": self.body(prompt)}
        return encode(line) + b"\n"


DIALECT = OpenAIDialect


def economical(model: str) -> dict[str, Any]:
    row = look_up(MODELS, model)
    if row is UNLISTED:
        # Most servers of open models give logprobs, and a study carries on without them.
        return {"logprobs": True}
    effort = {"reasoning": row.least_effort} if row.least_effort else {}
    return effort | ({"logprobs": True} if row.logprobs else {"template": "graded"})
