"""What the pipeline needs from a provider, in words that belong to none of them."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from pkgutil import resolve_name
from typing import IO, TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol
from urllib.parse import urlsplit

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.answers import Answer
from pairwise_pipeline.judge.prices import Surcharge, Tariff
from pairwise_pipeline.judge.verdicts import MARGINS
from pairwise_pipeline.providers import provider_of
from pairwise_pipeline.providers.models import GONE, Model, require_effort

if TYPE_CHECKING:
    import httpx2

    from pairwise_pipeline.providers.options import JudgeSettings

# What a client needs in order to find a batch or an upload again. The ledger keeps it as JSON, unread.
Handle = dict[str, Any]

SANDBOX_HOST = "sandbox.invalid"
# The output caps of a study that sets none. The budget reserves the whole cap for each request in flight.
_CAPS, _CAP_WITH_REASONING = {"none": 1_000, "minimal": 4_000}, 16_000
# No provider adds more tokens than these to a prompt for roles and settings, and for explaining a schema.
_FRAMING_TOKENS, _SCHEMA_TOKENS = 100, 900
_REASONING_TOKENS = {"none": 0, "minimal": 50, "low": 300, "medium": 700}
_DEEP_REASONING_TOKENS = 2000
_DAYS_OF_WARNING = 30

_AS_JSON = (
    '\nInstead of that line, give your choice as JSON: {"better_sample": "SAMPLE_1"} or '
    '{"better_sample": "SAMPLE_2"}.\n'
)
_AS_GRADED_JSON = '\nInstead of those lines, give JSON with the keys "better_sample" and "margin".\n'


class BatchState(StrEnum):
    PENDING = "pending"  # accepted, and not yet running
    RUNNING = "running"
    CANCELLING = "cancelling"
    COMPLETED = "completed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    FAILED = "failed"

    @property
    def ended(self) -> bool:
        return self not in (BatchState.PENDING, BatchState.RUNNING, BatchState.CANCELLING)


class Refusal(StrEnum):
    """Why a whole batch did not run, where its requests can simply be sent again."""

    NO_FLEX = "no_flex"  # the server refused a flex call, or served it at the full price
    QUEUE_FULL = "queue_full"
    TOO_LARGE = "too_large"
    TOO_EARLY = "too_early"  # the provider could not see its own upload yet
    NO_LOGPROBS = "no_logprobs"


class Fault(StrEnum):
    """How a call to the provider failed."""

    UNREACHABLE = "unreachable"  # nothing was sent
    UNCLEAR = "unclear"  # the provider may or may not have acted
    THROTTLED = "throttled"  # refused for now
    KEY = "key"  # the key is refused
    MISSING = "missing"  # no such batch, file or route
    REJECTED = "rejected"  # refused for another stated cause


class ProviderError(Exception):
    """A failed call. The message never holds the key."""

    # `stage` and `create` set these, which mean the same as in `RemoteBatch`.
    refusal: Refusal | None = None
    token_allowance: int | None = None

    def __init__(self, fault: Fault, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.fault, self.retry_after = fault, retry_after

    @property
    def passes(self) -> bool:
        """Whether waiting can help."""
        return self.fault in (Fault.UNREACHABLE, Fault.UNCLEAR, Fault.THROTTLED)


class Limits(NamedTuple):
    requests_per_batch: int
    bytes_per_batch: int
    # How long a batch can run before it expires.
    batch_seconds: int
    # The most batches, and the most requests in them, that an account may have open at once.
    open_batches: int | None = None
    queued_requests: int | None = None
    # False where an expiry or a cancel can destroy finished answers, which may be billed all the same.
    keeps_partial_results: bool = True
    # False where the list of batches does not show whose they are. No create follows an unconfirmed one then.
    lists_owner: bool = True
    # How long "not found" may be the answer about a batch that exists.
    missing_seconds: int = 0


@dataclass(frozen=True)
class RemoteBatch:
    id: str
    state: BatchState
    # The provider's own word for the state, for display only.
    word: str
    # Requests that the provider counts as answered, and so as billed.
    completed: int = 0
    expires_at: float | None = None
    ended_at: float | None = None
    # What to download, by the name to keep it under ("output", "errors").
    results: dict[str, str] = field(default_factory=dict)
    # It has ended, and has results that cannot be downloaded yet.
    results_pending: bool = False
    error_code: str | None = None
    error_message: str | None = None
    refusal: Refusal | None = None
    # The account's limit on queued tokens, where a refusal states it.
    token_allowance: int | None = None


class Intent(NamedTuple):
    """A batch that the ledger has decided on. The provider may or may not have it."""

    token: str
    requests: int
    # The handle is None until `stage` has returned.
    handle: Handle | None


class Absent(NamedTuple):
    """This search found nothing that could be the batch."""

    handle: Handle | None


class Undecided(NamedTuple):
    """The search cannot tell yet, so the requests stay reserved."""

    handle: Handle | None
    message: str
    needs_person: bool = False


class Lines(NamedTuple):
    """A batch's encoded requests. They are made as they are read, so they are never all in memory."""

    make: Callable[[], Iterator[bytes]]
    size: int


class Client(Protocol):
    """Calls to one server. Each raises `ProviderError` if it fails, and is safe to make from any thread.

    A call about a batch is also given its handle, for a provider whose ids alone do not say where to look.
    """

    def stage(self, token: str, lines: Lines) -> Handle:
        """Do the free work that comes before `create`, such as an upload."""

    def create(self, intent: Intent, lines: Lines) -> RemoteBatch:
        """Start the batch. A call whose outcome is unclear is never repeated."""

    def find(self, intent: Intent) -> RemoteBatch | Absent | Undecided:
        """Look for a batch whose `create` went unconfirmed. The ledger keeps the handle that comes back."""

    def tokens(self) -> list[str]:
        """Those of the account's batches, if its list shows them."""

    def retrieve(self, batch_id: str, handle: Handle | None = None) -> RemoteBatch: ...

    def cancel(self, batch_id: str, handle: Handle | None = None) -> None:
        """Do nothing if the batch has ended."""

    def download(self, batch_id: str, result: str, into: IO[bytes], handle: Handle | None = None) -> None:
        """Write the whole of one value of `RemoteBatch.results`, or raise."""

    def discard(self, intent: Intent, batch_id: str | None, results: Mapping[str, str]) -> None:
        """Delete the provider's copies of the requests and results. One that is gone already is no error."""

    def ask(self, request_id: str, prompt: str, flex: bool = False) -> tuple[Answer, float | None]:
        """One live request: its answer, and how long the server asks callers to wait."""

    def is_down(self) -> bool:
        """Whether even a free call fails, which tells an outage from a request that the server fails on."""

    def simulates(self) -> bool:
        """Whether the server is the sandbox."""

    def close(self) -> None: ...


def _tariff(judge: JudgeSettings, model: str) -> Tariff:
    owner, own = provider_of(judge.model), None
    hosted = owner != "openai" or re.match(r"(chat)?gpt-\d|o\d\b", judge.model)
    if judge.input_price is not None and judge.output_price is not None:
        own = judge.input_price, judge.output_price
    elif judge.base_url and not judge.api_key_env and not hosted:
        # A server that is sent no key has nobody to bill, unless it passes a hosted model on.
        own = 0.0, 0.0
    return Tariff(model, "google" if owner == "gemini" else owner, own)


class Dialect(ABC):
    """One judge's settings in its provider's terms. It makes no call and loads no SDK.

    Making one raises `InputError` for most settings that the provider or the model does not take.
    """

    default_server: ClassVar[str]
    server_variable: ClassVar[str]
    default_key_variable: ClassVar[str]
    # The client's class is named by its import path, because loading it loads the HTTP libraries.
    client_class: ClassVar[str]
    limits: ClassVar[Limits]
    # Every effort that the provider has. Any of them may be tried on a model that is not known.
    efforts: ClassVar[tuple[str, ...]]
    # A surcharge that the account can add whatever the request says. The budget always allows for it.
    possible_surcharge: Surcharge | None = None
    # Whether input can be billed at the rate for cache writes.
    writes_cache = False
    # A pattern for the models that answer live calls at the batch price, where the provider has such a tier.
    flex_models: ClassVar[str | None] = None

    def __init__(self, judge: JudgeSettings, model: str, abilities: Model) -> None:
        """`model` is the judge's model as the provider names it in requests."""
        self.judge, self.model, self.simulated = judge, model, judge.provider == "sandbox"
        self.abilities, self.tokens_per_byte = abilities, 1 / abilities.bytes_per_token
        # Whether the provider's own retirements apply. Gateways and other clouds keep dates of their own.
        self.at_provider = not judge.base_url
        # This is as the setting says, unless the endpoint has no batches.
        self.route: str = judge.route
        self._sandbox = f"http://{SANDBOX_HOST}{urlsplit(self.default_server).path}"
        named = judge.base_url or os.environ.get(self.server_variable, "").strip() or self.default_server
        self._address = self._sandbox if self.simulated else named.rstrip("/")
        try:
            url = urlsplit(self._address)
        except ValueError:
            raise InputError(f"{self.server_variable} is not an address. Correct it, or unset it.") from None
        self.host = url.hostname or ""
        # The address that requests go to: base_url, or the provider's variable, or its default.
        self.server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path}".rstrip("/")
        # A study's own server is sent only the key that the study names. With no variable, no key is sent.
        usual = None if judge.base_url else self.default_key_variable
        self.key_variable = None if self.simulated else judge.api_key_env or usual
        self.tariff = _tariff(judge, model)

        self.schema: dict[str, Any] | None = None
        # The text that follows the template, and the most input tokens that are billed beside the prompt's.
        self.prompt_suffix, self.extra_input_tokens = "", _FRAMING_TOKENS
        if judge.structured_output:
            graded = judge.template == "graded"
            choices = {"better_sample": ["SAMPLE_1", "SAMPLE_2"]}
            if graded:
                choices["margin"] = list(MARGINS)
            self.schema = {
                "type": "object",
                "properties": {name: {"type": "string", "enum": words} for name, words in choices.items()},
                "required": list(choices),
                "additionalProperties": False,
            }
            self.prompt_suffix = _AS_GRADED_JSON if graded else _AS_JSON
            self.extra_input_tokens += _SCHEMA_TOKENS

    @property
    def has_flex(self) -> bool:
        return bool(self.flex_models and re.fullmatch(self.flex_models, self.model))

    def address(self, transport: object) -> str:
        """Where a client sends its calls. Only the sandbox comes with a transport."""
        return self._sandbox if transport else self._address

    def expect_reasoning(self, effort: str) -> None:
        """From the effort that the model will really use, set the cap and guess an answer's reasoning."""
        self.output_cap = self.judge.max_output_tokens or _CAPS.get(effort, _CAP_WITH_REASONING)
        self.reasoning_tokens = _REASONING_TOKENS.get(effort, _DEEP_REASONING_TOKENS)

    def refuse(self, who: str, *names: str) -> None:
        """Raise if any of these settings is in use. One that is switched off asks for nothing."""
        for name in names:
            if (value := getattr(self.judge, name)) is not None and value is not False:
                raise InputError(f"{who} takes no {name}. Remove that line.")

    def check_for_own_api(self, provider: str) -> None:
        """Refuse other providers' models, and the settings that only OpenAI's API takes."""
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
        """Raise `InputError` for a reasoning effort that the model refuses.

        It is no part of making the dialect, so that a stored study opens whatever is learned of its model.
        """
        judge = self.judge
        require_effort(judge.model, judge.reasoning, self.abilities.efforts or self.efforts)
        if judge.include_thoughts and (judge.reasoning or self.abilities.usual_effort) == "none":
            raise InputError('include_thoughts has no effect without reasoning. Set reasoning = "low".')

    def identity(self) -> dict[str, Any]:
        """What a verdict depends on, under the settings' names. The trait, template and server are added."""
        same = ("reasoning", "structured_output")
        return {"model": self.model} | {name: getattr(self.judge, name) for name in same}

    def notices(self, today: date) -> list[str]:
        """Warnings, such as that the model shuts down soon. Raises `InputError` if it cannot be asked."""
        model, day = self.judge.model, self.abilities.shutdown
        if self.judge.route == "flex" and not self.has_flex:
            raise InputError(
                f'{model} has no flex tier here. Use route = "batch" at the same price, or "live".'
            )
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

    @abstractmethod
    def body(self, prompt: str) -> dict[str, Any]: ...

    def live_body(self, prompt: str, flex: bool) -> dict[str, Any]:
        return self.body(prompt)

    @abstractmethod
    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        """One line of the batch that has this token, with its newline."""

    @abstractmethod
    def decode(self, lines: Iterable[bytes]) -> Iterator[Answer]:
        """An answer for each line of a result file, under the id that `encode` was given."""

    def connect(self, key: str | None, transport: httpx2.BaseTransport | None = None) -> Client:
        """Open a client. If it is given a transport, which is the sandbox's, it uses no network."""
        client: Client = resolve_name(self.client_class)(self, key, transport)
        return client
