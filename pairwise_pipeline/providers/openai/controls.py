"""The request controls: checked, and turned into the fields of a request body."""

import re
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

from msgspec.json import decode, encode

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import check_text
from pairwise_pipeline.providers.base import Limits
from pairwise_pipeline.providers.models import look_up, require_effort
from pairwise_pipeline.providers.openai.models import EFFORTS, MODELS, UNLISTED, Gpt

LIMITS = Limits(requests_per_batch=50_000, bytes_per_batch=200_000_000, batch_seconds=24 * 3600)
URLS = {"chat.completions": "/v1/chat/completions", "responses": "/v1/responses"}
FEWEST_OUTPUT_TOKENS = 16
MOST_OUTPUT_TOKENS = 2**31 - 1
# Like the R function, build_openai_batch_requests switches caching off for exactly these names.
_VERIFIED = re.compile(r"gpt-5\.6-(luna|terra|sol)|gpt-6-(luna|sol|astra)|gpt-6\.1-sol")


def _check_number(name: str, value: Any, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not low <= float(value) <= high:
        raise InputError(f"{name} is {value}. Give a number from {low} to {high:,}.")


@dataclass(frozen=True)
class Controls:
    model: str
    endpoint: str = "chat.completions"
    temperature: float | None = None
    top_p: float | None = None
    logprobs: bool | None = None
    reasoning: str | None = None
    include_thoughts: bool = False
    store: bool | None = None
    max_output_tokens: int | None = None
    prompt_caching: str | None = None
    # Only studies set the rest.
    schema: dict[str, Any] | None = None
    top_logprobs: int | None = None
    # Whether caching is also switched off for snapshots and new models of a family that allows it.
    trusts_family: bool = False
    # Servers other than OpenAI's and Azure's know the cap on chat by its older name, max_tokens.
    chat_cap_field: str = "max_completion_tokens"

    def __post_init__(self) -> None:
        check_text("model", self.model)
        self._check_caching()
        if not isinstance(self.endpoint, str) or self.endpoint not in URLS:
            raise InputError(f'endpoint is {self.endpoint!r}. Use "chat.completions" or "responses".')
        for name in ("logprobs", "store", "include_thoughts"):
            value = getattr(self, name)
            if not isinstance(value, bool) and (value is not None or name == "include_thoughts"):
                raise TypeError(f"{name} must be True or False, not {value!r}.")
        if self.reasoning is not None:
            check_text("reasoning", self.reasoning)
        if self.temperature is not None:
            _check_number("temperature", self.temperature, 0, 2)
        if self.top_p is not None:
            _check_number("top_p", self.top_p, 0, 1)
        if (cap := self.max_output_tokens) is not None:
            _check_number("max_output_tokens", cap, FEWEST_OUTPUT_TOKENS, MOST_OUTPUT_TOKENS)
            if cap != int(cap):
                raise InputError(f"max_output_tokens is {cap}. Give a whole number.")
        self._check_sampling()

    def _check_caching(self) -> None:
        policy, caching = self.prompt_caching, self._caching
        if policy is not None and (not isinstance(policy, str) or policy not in ("disabled", "implicit")):
            raise InputError(f'prompt_caching is {policy!r}. Use "disabled" or "implicit", or leave it out.')
        if caching == "unknown" and policy != "implicit":
            raise InputError(
                f'"{self.model}" is not on the list of models whose prompt caching is known. Check the '
                'name, or accept the provider\'s caching with prompt_caching = "implicit".'
            )
        if caching == "legacy" and policy == "disabled":
            raise InputError(f"{self.model} cannot switch prompt caching off. Leave prompt_caching out.")

    def _check_sampling(self) -> None:
        if (given := self.sampling) and self.reasons and self.effort not in (None, "none"):
            raise InputError(
                f'{self.model} takes no {" or ".join(given)} while its reasoning is "{self.effort}". '
                "Leave that out, or use a model and an effort without reasoning."
            )

    def check_effort(self) -> None:
        taken = EFFORTS if self.abilities.efforts is None else self.abilities.efforts
        require_effort(self.model, self.reasoning and self.effort, taken)
        if self.effort == "max" and self.on_chat:
            raise InputError('chat.completions takes no reasoning = "max". Set endpoint = "responses".')

    @cached_property
    def abilities(self) -> Gpt:
        return look_up(MODELS, self.model)

    @property
    def reasons(self) -> bool:
        """Whether it is known to be a reasoning model."""
        return self.abilities is not UNLISTED and self.abilities.efforts != ()

    @property
    def sampling(self) -> list[str]:
        """The controls in use that a model refuses while it reasons."""
        given = [name for name in ("temperature", "top_p") if getattr(self, name) is not None]
        return [*given, "logprobs"] if self.logprobs else given

    @property
    def _caching(self) -> str:
        unverified = not (self.trusts_family or _VERIFIED.fullmatch(self.model))
        return "unknown" if self.abilities.caching == "switchable" and unverified else self.abilities.caching

    @property
    def on_chat(self) -> bool:
        return self.endpoint == "chat.completions"

    @property
    def effort(self) -> str | None:
        if self.reasoning is None and self.include_thoughts and not self.on_chat:
            return self.abilities.effort_for_thoughts
        if self.reasoning == "none" and self.abilities.least_effort == "minimal":
            return "minimal"
        return self.reasoning

    @property
    def caching_off(self) -> bool:
        return self._caching == "switchable" and self.prompt_caching != "implicit"

    @property
    def why_no_thoughts(self) -> str | None:
        """The reason why the request cannot bring the thoughts that were asked for, if there is one."""
        if self.include_thoughts and self.on_chat:
            return 'include_thoughts has no effect on chat.completions. Use endpoint = "responses".'
        if self.include_thoughts and self.effort is None:
            return f"include_thoughts has no effect on {self.model} unless reasoning is given too."
        return None

    def body(self, prompt: str) -> dict[str, Any]:
        # Each body has nested values of its own, as users edit them row by row.
        fields = decode(self._fields)
        if self.on_chat:
            return {"model": self.model, "messages": [{"role": "user", "content": prompt}], **fields}
        return {"model": self.model, "input": prompt, **fields}

    @cached_property
    def _fields(self) -> bytes:
        """Every field of the body but the model and the prompt. What is unset is absent, never null."""
        fields: dict[str, Any] = {
            "temperature": None if self.temperature is None else float(self.temperature),
            "top_p": None if self.top_p is None else float(self.top_p),
        }
        schema = {"name": "verdict", "strict": True, "schema": self.schema}
        cap = self.max_output_tokens and int(self.max_output_tokens)
        if self.on_chat:
            # A reasoning model can refuse the field itself, even when it is false.
            logprobs = (self.logprobs or None) if self.reasons else self.logprobs
            fields |= {"logprobs": logprobs, "reasoning_effort": self.effort, self.chat_cap_field: cap}
            if self.schema:
                fields["response_format"] = {"type": "json_schema", "json_schema": schema}
        else:
            fields["max_output_tokens"] = cap
            if self.logprobs:
                fields["include"] = ["message.output_text.logprobs"]
            if self.effort:
                summary = {"summary": "auto"} if self.include_thoughts else {}
                fields["reasoning"] = {"effort": self.effort, **summary}
            if self.schema:
                fields["text"] = {"format": {"type": "json_schema", **schema}}
        fields |= {"top_logprobs": self.top_logprobs, "store": self.store}
        if self.caching_off:
            fields["prompt_cache_options"] = {"mode": "explicit"}
        return encode({name: value for name, value in fields.items() if value is not None})
