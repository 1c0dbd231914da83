"""What the providers' dialects have in common."""

import os
import re
from datetime import date
from typing import Any, ClassVar
from urllib.parse import urlsplit

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import Surcharge, Tariff
from pairwise_pipeline.judge.verdicts import MARGINS
from pairwise_pipeline.providers import provider_of
from pairwise_pipeline.providers.models import GONE, Model, require_effort
from pairwise_pipeline.providers.options import JudgeSettings

SANDBOX_HOST = "sandbox.invalid"
# The output caps of a study that sets none. The budget reserves the whole cap for each request in flight.
_CAPS, _CAP_WITH_REASONING = {"none": 1_000, "minimal": 4_000}, 16_000
# More than any provider adds to a prompt for roles and settings, and for explaining a schema to the model.
_FRAMING_TOKENS, _SCHEMA_TOKENS = 100, 900
_REASONING_TOKENS = {"none": 0, "minimal": 50, "low": 300, "medium": 700}
_DEEP_REASONING_TOKENS = 2000
_DAYS_OF_WARNING = 30

_AS_JSON = (
    '\nInstead of that line, give your choice as JSON: {"better_sample": "SAMPLE_1"} or '
    '{"better_sample": "SAMPLE_2"}.\n'
)
_AS_GRADED_JSON = '\nInstead of those lines, give JSON with the keys "better_sample" and "margin".\n'


def _tariff(judge: JudgeSettings) -> Tariff:
    owner, own = provider_of(judge.model), None
    hosted = owner != "openai" or re.match(r"(chat)?gpt-\d|o\d\b", judge.model)
    if judge.input_price is not None and judge.output_price is not None:
        own = judge.input_price, judge.output_price
    elif judge.base_url and not judge.api_key_env and not hosted:
        # A server that is sent no key has nobody to bill, unless it passes a hosted model on.
        own = 0.0, 0.0
    return Tariff(judge.model, "google" if owner == "gemini" else owner, own)


class BaseDialect:
    """The part of `Dialect` that follows from the settings in the same way for every provider."""

    default_server: ClassVar[str]
    server_variable: ClassVar[str]
    default_key_variable: ClassVar[str]
    # Every effort that the provider has. Any of them may be tried on a model that is not known.
    efforts: ClassVar[tuple[str, ...]]
    possible_surcharge: Surcharge | None = None

    def __init__(self, judge: JudgeSettings, abilities: Model) -> None:
        self.judge, self.simulated = judge, judge.provider == "sandbox"
        self.abilities, self.tokens_per_byte = abilities, 1 / abilities.bytes_per_token
        # Whether the provider's own retirements apply. Gateways and other clouds keep dates of their own.
        self.at_provider = not judge.base_url
        self.route: str = judge.route
        self._sandbox = f"http://{SANDBOX_HOST}{urlsplit(self.default_server).path}"
        named = judge.base_url or os.environ.get(self.server_variable, "").strip() or self.default_server
        self._address = self._sandbox if self.simulated else named.rstrip("/")
        try:
            url = urlsplit(self._address)
        except ValueError:
            raise InputError(f"{self.server_variable} is not an address. Correct it, or unset it.") from None
        self.host = url.hostname or ""
        self.server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")
        # A study's own server is sent only the key that the study names.
        usual = None if judge.base_url else self.default_key_variable
        self.key_variable = None if self.simulated else judge.api_key_env or usual
        self.tariff = _tariff(judge)

        self.schema: dict[str, Any] | None = None
        self.prompt_suffix, self.extra_input_tokens = "", _FRAMING_TOKENS
        if judge.structured_output:
            graded = judge.template == "graded"
            choices = {"better_sample": ["SAMPLE_1", "SAMPLE_2"]} | (
                {"margin": list(MARGINS)} if graded else {}
            )
            self.schema = {
                "type": "object",
                "properties": {name: {"type": "string", "enum": words} for name, words in choices.items()},
                "required": list(choices),
                "additionalProperties": False,
            }
            self.prompt_suffix = _AS_GRADED_JSON if graded else _AS_JSON
            self.extra_input_tokens += _SCHEMA_TOKENS

    def address(self, transport: object) -> str:
        """Where a client sends its calls. Only the sandbox comes with a transport."""
        return self._sandbox if transport else self._address

    def expect_reasoning(self, effort: str) -> None:
        """Set the output cap and the guess at reasoning, from the effort that the model will really use."""
        self.output_cap = self.judge.max_output_tokens or _CAPS.get(effort, _CAP_WITH_REASONING)
        self.reasoning_tokens = _REASONING_TOKENS.get(effort, _DEEP_REASONING_TOKENS)

    def refuse(self, who: str, *names: str) -> None:
        """Raise if any of these settings is in use. One that is switched off asks for nothing."""
        for name in names:
            if (value := getattr(self.judge, name)) is not None and value is not False:
                raise InputError(f"{who} takes no {name}. Remove that line.")

    def check_for_own_api(self, provider: str) -> None:
        """For a provider that has an API of its own, and none of the settings that belong to OpenAI's."""
        judge, who = self.judge, provider.capitalize()
        if not judge.base_url and provider_of(judge.model) != provider:
            raise InputError(
                f'{who} has no model "{judge.model}". Check the name, or remove the provider line.'
            )
        if judge.logprobs:
            raise InputError(f'{who} gives no logprobs to rely on. Use template = "graded" in their place.')
        self.refuse(who, "endpoint", "temperature", "top_p", "store", "prompt_caching")
        if judge.max_output_tokens is not None and not 16 <= judge.max_output_tokens < 2**31:
            raise InputError(f"max_output_tokens is {judge.max_output_tokens}. Give a number such as 16000.")

    def check_effort(self) -> None:
        judge = self.judge
        require_effort(judge.model, judge.reasoning, self.abilities.efforts or self.efforts)
        if judge.include_thoughts and (judge.reasoning or self.abilities.usual_effort) == "none":
            raise InputError('include_thoughts has no effect without reasoning. Set reasoning = "low".')

    def identity(self) -> dict[str, Any]:
        return {name: getattr(self.judge, name) for name in ("model", "reasoning", "structured_output")}

    def notices(self, today: date) -> list[str]:
        model, day = self.judge.model, self.abilities.shutdown
        if self.at_provider and (other := self.abilities.answered_by):
            return [f"{model} is retired: its requests are now answered by {other}, which is another judge."]
        if not self.at_provider or day is None or (day - today).days > _DAYS_OF_WARNING:
            return []
        if today < day:
            return [f"{model} shuts down on {day}. A study that is unfinished then cannot finish."]
        message = f"{model} was shut down{'' if day == GONE else f' on {day}'}. Choose a current model."
        if self.simulated:
            return [message]
        raise InputError(message)
