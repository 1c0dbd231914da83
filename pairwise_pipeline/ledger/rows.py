"""The ledger's rows. Each class is a table, and a change to one needs a migration."""

from enum import StrEnum
from typing import Annotated, Any, NamedTuple

from sqlalchemy import Integer

from pairwise_pipeline.judge.answers import Outcome
from pairwise_pipeline.judge.prices import Surcharge, Tariff
from pairwise_pipeline.providers.base import BatchState, Handle, Intent, Refusal

# A 32-bit column. A plain `int` has 64 bits.
Small = Annotated[int, Integer]
TOKENS = ("input_tokens", "cached_tokens", "cache_write_tokens", "output_tokens", "reasoning_tokens")
PILOT_ROUND = 0
# The reason of a gap that has a `held_verdict`.
OTHER_MODEL = "other_model"
# Starts the digest of an anchor, so that no sample of the study itself is ever taken for one.
ANCHOR_MARK = "anchor:"


class State(StrEnum):
    """Where a request stands."""

    WAITING = "waiting"  # not yet run
    IN_FLIGHT = "in_flight"
    ANSWERED = "answered"
    RETRY = "retry"  # a gap that will be sent again unasked
    GAP = "gap"  # a gap that waits for a person
    VOID = "void"  # paid for under a judge that has since been replaced
    NEEDLESS = "needless"  # never sent, because its two texts are the same


class Phase(StrEnum):
    """Where a batch stands. Each phase is committed before the action that follows it."""

    CLAIMED = "claimed"  # its requests are reserved, and may be uploading
    CREATING = "creating"  # the provider may have the batch, but its id is not known
    OPEN = "open"
    ENDED = "ended"  # its results can be fetched
    INGESTED = "ingested"
    ABANDONED = "abandoned"  # it never became a batch, and its requests are released


UNSETTLED = (Phase.CLAIMED, Phase.CREATING, Phase.OPEN, Phase.ENDED)


class Route(StrEnum):
    BATCH = "batch"
    FLEX = "flex"  # live calls that may wait, at the batch price
    LIVE = "live"


class Hold(StrEnum):
    """Why nothing more is sent until a person says so."""

    CANCELLED = "cancelled"
    FAILED = "failed"


class Activity(StrEnum):
    """What the provider can fail at. Each has a back-off of its own."""

    SEND = "send"
    QUEUE = "queue"  # taking another batch into the account's queue
    POLL = "poll"
    SEARCH = "search"  # listing batches, to find one whose creation went unconfirmed
    INGEST = "ingest"
    CLEAN = "clean"


class StudyRow(NamedTuple):
    """The only row of its table. Edits reach it only when a person has agreed to them."""

    key: Small
    started_at: float | None
    # Where consent was given: the folder's address, and its number on the disk, which a move keeps.
    folder: str | None
    folder_number: str | None
    # It ends each batch's token, so that an older copy of the folder can tell what was bought after it.
    lineage: str | None
    # study.toml and the template as last taken in, for when the files are broken or name another judge.
    settings: dict[str, Any] | None
    template: str | None
    hold: Hold | None
    hold_message: str | None
    # What a verdict depends on, and a name for it that stays when the list gains an entry.
    judge: dict[str, Any] | None
    judge_id: str | None
    logprobs_refused: bool
    # The models whose verdicts count, as their answers name them. There is one, unless a person allowed more.
    models: list[str] | None
    # The [pairs] settings, and a digest of the samples' file.
    design: dict[str, Any] | None
    source: str | None
    samples: int
    other_columns: list[str] | None
    reference_column: str | None
    # Which of the other columns holds each sample's context, group, system and pupil.
    roles: dict[str, str] | None
    mean_prompt_size: float
    # Requests that later rounds will pair, and those that reaching the target reliability made needless.
    unpaired: int
    rounds_left: int
    spared: int
    # The requests of the latest round.
    round_size: int
    # The [grades] settings that the references were read under, and what is known of the anchor study.
    grades: dict[str, Any] | None
    anchor: dict[str, Any] | None
    # The files or rows that gave no sample, by the reason.
    left_out: dict[str, list[str]] | None
    # A digest of the roster's file, and what to tell a person about the "roster" and the teachers' "answers".
    roster: str | None
    notes: dict[str, list[str]] | None


class Sample(NamedTuple):
    """One text that a sample has had. Requests refer to these, so an edit cannot alter a verdict."""

    key: Small
    id: str
    digest: str
    current: bool
    # In escaped bytes, and in characters.
    size: int
    length: int
    addresses_judge: bool
    reference: float | None
    # The table's other cells, as a JSON array.
    others: str | None
    # Its context's digest and escaped size. The context is part of `digest`, but the group is not.
    context: str | None = None
    context_size: int = 0
    group_name: str | None = None
    # Its digest before names were replaced, and the number of those names.
    original: str | None = None
    names: Small = 0
    # Its pupil's row in the roster's file.
    roster_row: Small | None = None


class Context(NamedTuple):
    """A task or source, kept once for all the samples that have it."""

    digest: str
    escaped: bytes


class SampleText(NamedTuple):
    """Apart from `Sample`, so that a scan of those does not read every essay."""

    key: Small
    # As it stands inside a JSON string, in UTF-8, since every round sends it in that form.
    escaped: bytes


class OldSample(NamedTuple):
    """A sample of the anchor study, with the score that it has there."""

    id: str
    score: float
    se: float
    # Its cell in match_column.
    student: str | None
    # Set for an anchor: one whose text is sent again. That `Sample` is not current, but its requests count.
    key: Small | None


class Request(NamedTuple):
    key: Small
    custom_id: str
    # Its id in ledger revision 0001, which held the samples' own IDs. That is never sent again.
    former_id: str | None
    # For such a request, the id without names that becomes its custom_id when it is claimed again.
    next_id: str | None
    first: Small
    second: Small
    round: Small
    # Of its prompt, in escaped bytes.
    size: int
    state: State
    # One of its texts has been edited or removed, or its samples are now in different groups.
    stale: bool
    live: bool
    # The batch that last claimed it, and the one that last failed it.
    batch: Small | None
    failed_in: Small | None
    attempts: Small
    # The attempts before a person last asked for a retry, which no longer count against max_attempts.
    earlier_attempts: Small
    unusable: Small
    verdict: Small | None
    # One that another model gave. It counts only once a person says that this is the same judge.
    held_verdict: Small | None
    # Of its last failure.
    outcome: Outcome | None
    reason: str | None
    message: str | None


class PaidAnswer(NamedTuple):
    """Every answer that was billed, usable or not."""

    batch: Small
    request: Small
    model: str | None
    content: str | None
    thoughts: str | None
    probability: float | None
    log_odds: float | None
    margin: Small | None
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost_usd: float


class Batch(NamedTuple):
    """On the live route, a batch is a group of requests that were claimed together."""

    key: Small
    token: str
    phase: Phase
    route: Route
    retry_of: Small | None
    round: Small
    # The study's judge_id when it was sent.
    judge: str
    output_cap: int | None
    simulated: bool
    # Its tariff.
    model: str
    price_list: str
    own_prices: list[float] | None
    markup: float
    # What was claimed. `queued_before` is what the study's other batches had queued then.
    requests: int
    first_request: int
    last_request: int
    prompt_size: int
    file_size: int
    queued_tokens: int
    queued_before: int
    # On the live route, the most calls that were in flight together.
    calls_at_once: int
    # The most that it can cost. Once ingested: the most that answers which never arrived can have cost.
    reserved_usd: float
    # The most that any one of its requests can cost.
    dearest_usd: float
    # What the provider says. `status` is its own word for `state`.
    handle: Handle | None
    batch_id: str | None
    state: BatchState | None
    status: str | None
    results: dict[str, str] | None
    completed: int
    error_code: str | None
    error_message: str | None
    refusal: Refusal | None
    token_allowance: int | None
    created_at: float
    polled_at: float | None
    expires_at: float | None
    ended_at: float | None
    # Since when the provider has not shown the batch or its results, and what to tell a person about that.
    unsure_since: float | None
    problem: str | None
    cancel_wanted: bool
    # The provider's copies are deleted.
    cleaned: bool
    # What came back. `settled` counts all requests with a result, and the next four some of them.
    settled: int
    answered: int
    expired: int
    unusable: int
    rejected: int
    # The verdicts that came with a probability or a margin.
    with_confidence: int
    # The answers that came with their token counts, and the size of their prompts.
    with_usage: int
    with_usage_size: int
    output_p90: int
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    cost_usd: float
    # One that some of its answers carried. It is part of their cost.
    surcharge: Surcharge | None

    @property
    def intent(self) -> Intent:
        return Intent(self.token, self.requests, self.handle)

    @property
    def tariff(self) -> Tariff:
        own = (self.own_prices[0], self.own_prices[1]) if self.own_prices else None
        return Tariff(model=self.model, price_list=self.price_list, own=own, markup=self.markup)


class Round(NamedTuple):
    round: Small
    # The [pairs] settings that it was paired under.
    design: dict[str, Any] | None
    # Of the last fit before the next round was paired.
    judgments: int
    reliability: float | None


class Trouble(NamedTuple):
    """An activity that the provider is failing at."""

    activity: Activity
    message: str
    advice: str
    needs_person: bool
    # The failures in a row, the first and the last one's time, and how long the provider asked us to wait.
    strikes: int
    since: float
    last_at: float
    wait: float

    @property
    def text(self) -> str:
        return f"{self.message} {self.advice}".strip()


class Output(NamedTuple):
    """What a result file was last written from."""

    name: str
    edition: str
    written_at: float
    summary: dict[str, Any]
