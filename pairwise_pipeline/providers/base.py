"""What the pipeline needs from a provider, in words that belong to none of them."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from pairwise_pipeline.judge.answers import Answer
from pairwise_pipeline.judge.prices import Surcharge, Tariff

if TYPE_CHECKING:
    import httpx2

# What a client needs in order to find a batch or an upload again. The ledger keeps it as JSON, unread.
Handle = dict[str, Any]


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

    def __init__(
        self,
        fault: Fault,
        message: str,
        *,
        retry_after: float | None = None,
        refusal: Refusal | None = None,
        token_allowance: int | None = None,
    ) -> None:
        super().__init__(message)
        self.fault, self.retry_after = fault, retry_after
        # Set by `stage` and `create`, with the same meaning as in `RemoteBatch`.
        self.refusal, self.token_allowance = refusal, token_allowance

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
    # None until `stage` has returned.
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

    def retrieve(self, batch_id: str, handle: Handle | None = None) -> RemoteBatch: ...

    def cancel(self, batch_id: str, handle: Handle | None = None) -> None:
        """Do nothing if the batch has ended."""

    def download(self, batch_id: str, result: str, into: IO[bytes], handle: Handle | None = None) -> None:
        """Write the whole of one value of `RemoteBatch.results`, or raise."""

    def discard(self, intent: Intent, batch_id: str | None, results: Mapping[str, str]) -> None:
        """Delete the provider's copies of the requests and results. One that is gone already is no error."""

    def ask(self, request_id: str, prompt: str) -> tuple[Answer, float | None]:
        """One live request: its answer, and how long the server asks callers to wait."""

    def is_down(self) -> bool:
        """Whether even a free call fails, which tells an outage from a request that the server fails on."""

    def simulates(self) -> bool:
        """Whether the server is the sandbox."""

    def close(self) -> None: ...


class Dialect(Protocol):
    """One judge's settings in its provider's terms. It makes no call and loads no SDK.

    Making one raises `InputError` for most settings that the provider or the model does not take.
    """

    limits: Limits
    # The address that requests go to: base_url, or the provider's variable, or its default.
    server: str
    # The environment variable with the key, or None for a server that is sent no key.
    key_variable: str | None
    # "batch" or "live": the setting, unless the endpoint has no batches.
    route: str
    tariff: Tariff
    # One that the account can add whatever the request says, so that the budget must always allow for it.
    possible_surcharge: Surcharge | None
    # The most output tokens that one request can be billed for: the setting, or a default.
    output_cap: int
    # The most input tokens that are billed beside the prompt's own, such as those of a schema.
    extra_input_tokens: int
    # Our guesses at the reasoning tokens of one answer, and at the input tokens for each byte of prompt.
    reasoning_tokens: int
    tokens_per_byte: float
    # Whether input can be billed at the rate for cache writes.
    writes_cache: bool
    # Text to put after the template, such as the request for JSON.
    prompt_suffix: str

    def identity(self) -> dict[str, Any]:
        """What a verdict depends on, under the settings' names. The trait, template and server are added."""

    def check_effort(self) -> None:
        """Raise `InputError` for a reasoning effort that the model refuses.

        It is no part of making the dialect, so that a stored study opens whatever is learned of its model.
        """

    def notices(self, today: date) -> list[str]:
        """Warnings, such as that the model shuts down soon. Raises `InputError` once it has shut down."""

    def body(self, prompt: str) -> dict[str, Any]: ...

    def encode(self, request_id: str, prompt: str, token: str) -> bytes:
        """One line of the batch that has this token, with its newline."""

    def decode(self, lines: Iterable[bytes]) -> Iterator[Answer]:
        """An answer for each line of a result file, under the id that `encode` was given."""

    def connect(self, key: str | None, transport: httpx2.BaseTransport | None = None) -> Client:
        """With a transport, which is the sandbox's, no network is used."""
