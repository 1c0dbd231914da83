"""The ledger's tables. A change here needs a migration in migrations/versions."""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

REVISION = "0001"


class State(StrEnum):
    """Where a request stands."""

    WAITING = "waiting"  # not yet run
    IN_FLIGHT = "in_flight"
    ANSWERED = "answered"
    RETRY = "retry"  # a gap that will be sent again unasked
    GAP = "gap"  # a gap that waits for a person
    VOID = "void"  # paid for under a judge that has since been replaced


class Phase(StrEnum):
    """Where a batch stands. Each phase is committed before the action that follows it."""

    CLAIMED = "claimed"  # its requests are reserved; the file may be uploading
    CREATING = "creating"  # the provider may have the batch, but its id is not known
    OPEN = "open"
    ENDED = "ended"  # its files can be fetched
    INGESTED = "ingested"
    ABANDONED = "abandoned"  # it never became a batch, and its requests are released


UNSETTLED = (Phase.CLAIMED, Phase.CREATING, Phase.OPEN, Phase.ENDED)
TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")


def _key(name: str = "key") -> Column[int]:
    return Column(name, Integer, primary_key=True, autoincrement=False)


def _count(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False, server_default="0")


def _flag(name: str) -> Column[bool]:
    return _count(name, Boolean)


metadata = MetaData()

# One row.
study = Table(
    "study",
    metadata,
    _key(),
    Column("started_at", Double),
    # Why nothing more is sent until a person says so: "cancelled" or "failed".
    Column("hold", Text),
    Column("hold_message", Text),
    # The settings and the samples that the requests were planned under.
    Column("judge", JSON),
    Column("design", JSON),
    Column("source", Text),
    _count("samples"),
    Column("other_columns", JSON),
    Column("reference_column", Text),
    _count("mean_prompt_size", Double),
    # Requests that later rounds will pair, and those that reaching the target reliability made needless.
    _count("unpaired"),
    _count("rounds_left"),
    _count("spared"),
)

# A row for each text that a sample has had. Requests refer to these, so an edit cannot alter a verdict.
samples = Table(
    "samples",
    metadata,
    _key(),
    Column("id", Text, nullable=False),
    Column("digest", Text, nullable=False),
    _flag("current"),
    _count("size"),
    _count("length"),
    _flag("holds_verdict"),
    Column("reference", Double),
    Column("others", Text),
)

# Apart from `samples`, so that a scan of those does not read every essay. Each is kept as it stands inside
# a JSON string, in UTF-8, since every round sends it in that form.
texts = Table("texts", metadata, _key(), Column("escaped", LargeBinary, nullable=False))

requests = Table(
    "requests",
    metadata,
    _key(),
    Column("custom_id", Text, nullable=False),
    Column("first", Integer, nullable=False),
    Column("second", Integer, nullable=False),
    # Round 0 is the pilot.
    _count("round", Integer),
    _count("size"),
    Column("state", Text, nullable=False, server_default=State.WAITING.value),
    # One of its texts has been edited or removed.
    _flag("stale"),
    _flag("live"),
    # The batch that last claimed it, and the one that last failed it.
    Column("batch", Integer),
    Column("failed_in", Integer),
    _count("attempts", Integer),
    # Attempts that no longer count against max_attempts, since a person asked for a retry.
    _count("forgiven", Integer),
    _count("unusable", Integer),
    Column("verdict", Integer),
    Column("reason", Text),
    Column("message", Text),
    Index("requests_by_state", "state", "key"),
)
Index("stale_requests", requests.c.state, sqlite_where=requests.c.stale == 1, postgresql_where=text("stale"))

# Everything that was paid for, usable or not.
answers = Table(
    "answers",
    metadata,
    _key("batch"),
    _key("request"),
    Column("model", Text),
    Column("content", Text),
    Column("thoughts", Text),
    Column("probability", Double),
    *map(_count, TOKENS),
    _count("cost_usd", Double),
)

# A batch on the live route is a group of requests that were claimed together.
batches = Table(
    "batches",
    metadata,
    _key(),
    Column("token", Text, nullable=False),
    Column("phase", Text, nullable=False),
    Column("route", Text, nullable=False),
    Column("retry_of", Integer),
    _count("round", Integer),
    Column("model", Text, nullable=False),
    Column("judge", Text, nullable=False),
    Column("output_cap", BigInteger),
    # The study's own input and output prices, if it gave any.
    Column("own_prices", JSON),
    _flag("simulated"),
    # What was claimed.
    *map(_count, ("requests", "first_request", "last_request", "prompt_size", "file_size")),
    _count("queued_tokens"),
    _count("queued_before"),
    # Its high estimate. Once ingested: the part of that which may have been billed for answers never seen.
    _count("reserved_usd", Double),
    # What the provider says.
    *(Column(name, Text) for name in ("batch_id", "status", "error_code", "error_message")),
    *(Column(name, Text) for name in ("input_file_id", "output_file_id", "error_file_id")),
    _count("completed"),
    *(Column(name, Double) for name in ("created_at", "unsure_since", "polled_at", "expires_at", "ended_at")),
    # "queue_full" or "too_large", when only its size was at fault.
    Column("refusal", Text),
    # Set while the provider cannot produce the batch or its files.
    Column("problem", Text),
    _flag("cancel_wanted"),
    _flag("cleaned"),
    # What came back.
    *map(_count, ("settled", "answered", "expired", "unusable", "rejected")),
    *map(_count, ("metered", "metered_size", "output_p90")),
    *map(_count, TOKENS),
    _count("cost_usd", Double),
)

rounds = Table(
    "rounds",
    metadata,
    _key("round"),
    # Of the fit to everything that was answered up to the end of this round.
    _count("judgments"),
    Column("reliability", Double),
)

# An activity that the provider is failing, and when to try it again.
troubles = Table(
    "troubles",
    metadata,
    Column("activity", Text, primary_key=True),
    Column("message", Text, nullable=False),
    _flag("needs_person"),
    _count("strikes"),
    _count("since", Double),
    # The back-off counts from here: the last failure, or the end of the wait that the provider asked for.
    _count("last_at", Double),
)

# What each result file was last written from.
outputs = Table(
    "outputs",
    metadata,
    Column("name", Text, primary_key=True),
    Column("edition", Text, nullable=False),
    _count("written_at", Double),
    Column("summary", JSON),
)
