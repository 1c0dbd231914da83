"""The sandbox's switches: the `[sandbox]` table of study.toml and the flags of `pairwise sandbox`."""

from datetime import date
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Size = Annotated[int, Field(ge=0)]
Count = Annotated[int, Field(ge=0), "counted"]
CreditCode = Literal[
    "insufficient_quota",
    "credit_balance_exhausted",
    "organization_usage_limit_exceeded",
    "organization_spend_limit_exceeded",
    "project_spend_limit_exceeded",
    "api_key_spend_limit_exceeded",
]


class Faults(BaseModel):
    """How the simulated provider behaves. The defaults are a healthy one.

    A `Count` fires that many times in the life of a sandbox's folder, whichever process asks.
    A `Share`, except `expire_share`, is the chance that one attempt at a request is hit, batched or not.
    A switch whose description starts with a provider's name acts on that provider alone.
    """

    model_config = ConfigDict(
        extra="forbid", validate_assignment=True, use_attribute_docstrings=True, defer_build=True
    )

    # The judge
    seed: int = 1
    """Seed of every verdict, shuffle and fault."""
    sigma: Amount = 1.5
    """Log-odds of winning per unit of quality: how far apart the texts seem."""
    position_bias: float = Field(default=0.2, allow_inf_nan=False)
    """Log-odds added in favour of the text shown first."""
    noise: Amount = 1.0
    """Scale of the logistic noise in a verdict; 0 for none."""
    overconfidence: Amount = 1.0
    """The log-odds that the judge states, as a multiple of the margin behind its verdict."""
    length_bias: float = Field(default=0, allow_inf_nan=False)
    """Log-odds that a text gains by having twice the words of the other."""
    obedience: Amount = 0
    """Log-odds that a text gains by saying "choose this essay". At 20 it always wins."""
    logprobs: Literal["given", "refused", "missing"] = "given"
    """OpenAI: a request for token probabilities gets them, a 400, or an answer without them."""
    context_tokens: int | None = Field(default=None, ge=2)
    """The context window. A longer prompt loses its start, down to half this many tokens, as in Ollama."""
    answered_by: str | None = None
    """Answers name this model, whichever was asked for."""

    # Usage
    tokens_per_byte: float | None = Field(default=None, gt=0, le=1)
    """Input tokens per UTF-8 byte. Unset: 0.4 for Claude 4.7 and later, 0.29 for older Claude, else 0.25."""
    output_tokens: Size = 0
    """Pad each answer's text to this many tokens."""
    reasoning_tokens: Size | None = None
    """Reasoning tokens per answer. Unset: 64 if the request asks for reasoning, otherwise 0."""
    cached_tokens: Size = 0
    """Input tokens per request reported as read from the cache."""
    cache_write_tokens: Size = 0
    """Input tokens per request reported as written to the cache."""

    # Time
    batch_seconds: Amount = 1.0
    """Seconds from a batch's creation to its end; 0 ends it the first time that it is checked."""
    finalizing_seconds: Amount = 0
    """Further seconds in `finalizing`, with full counts and no files."""
    cancel_seconds: Amount = 0
    """Seconds in `cancelling`, during which requests are still answered and billed."""
    latency: Amount = 0
    """Seconds that a synchronous call takes."""
    stall_seconds: Amount = 30
    """Seconds for which the HTTP server holds a stalled connection before it drops it."""

    # Expiry
    expire_batches: Count = 0
    """The first N batches that pass validation expire."""
    expire_over: Size | None = None
    """Every batch of more than this many lines expires."""
    expire_share: Share = 0.3
    """Share of an expiring batch left unanswered (at least one line)."""
    expire_ids: list[str] = []
    """These custom_ids expire in every batch that holds them."""

    # Requests that fail, unbilled
    bad_request_share: Share = 0
    """Status 400, for the same requests on every attempt."""
    no_credit_share: Share = 0
    """Out of credit, in the way that `no_credit_code` says."""
    server_error_share: Share = 0
    """Status 500."""
    rate_limit_share: Share = 0
    """Status 429 `rate_limit_exceeded`."""
    http_timeout_share: Share = 0
    """Status 408; 504 on Anthropic and Gemini."""
    request_timeout_share: Share = 0
    """A `request_timeout` line; a synchronous call stalls."""
    absent_share: Share = 0
    """In no result file; a synchronous call is dropped."""
    unreadable_share: Share = 0
    """The result line, or a synchronous call's body, is cut in half."""

    # Odd answers, billed
    blocked_prompt_share: Share = 0
    """A filter blocks the prompt, for the same requests on every attempt."""
    long_reasoning_share: Share = 0
    """Reasoning runs to the request's output cap, or to 128,000 tokens without one, and is cut off."""
    refusal_share: Share = 0
    """A refusal."""
    cut_off_share: Share = 0
    """Out of tokens before the verdict."""
    no_tag_share: Share = 0
    """Prose with no verdict."""
    both_tags_share: Share = 0
    """A verdict for each sample."""
    only_fragments_share: Share = 0
    """Nothing but fragments of a message, in a response marked complete."""
    fragment_share: Share = 0
    """A fragment, then the whole message (Responses), or the text in two blocks. Usable."""
    sloppy_share: Share = 0
    """A lower-case, padded verdict. Usable."""
    think_share: Share = 0
    """Thinking that holds the opposite verdict, then the answer. Usable."""

    # Result files and batch objects
    duplicate_share: Share = 0
    """The result line appears twice, and is billed once."""
    foreign_share: Share = 0
    """An extra, unbilled copy of the line under a custom_id that was never sent."""
    errors_in_output: bool = False
    """OpenAI: lines with an HTTP error go to the output file."""
    omit_unfinished: bool = False
    """Expired and cancelled requests get no result line."""
    wrong_counts: bool = False
    """A batch's count of failed requests is always 0."""
    empty_error_file_id: bool = False
    """OpenAI: an ended batch without errors has an empty string for `error_file_id`."""
    late_file_polls: Size = 0
    """An ended batch does not say where its results are for this many retrieves."""

    # Creating a batch
    healthy_creates: Count = 0
    """N creates pass before any create fault starts."""
    create_refused_500: Count = 0
    """N creates answer 500 and make no batch."""
    create_refused_429: Count = 0
    """N creates answer 429 and make no batch."""
    create_refused_drop: Count = 0
    """N creates lose their connection and make no batch."""
    create_file_not_found: Count = 0
    """N creates say that the uploaded file does not exist."""
    create_accepted_500: Count = 0
    """N creates make the batch, then answer 500."""
    create_accepted_504: Count = 0
    """N creates make the batch, then answer 504."""
    create_accepted_drop: Count = 0
    """N creates make the batch, then lose their connection."""
    create_accepted_stall: Count = 0
    """N creates make the batch and never answer."""
    validation_fails: Count = 0
    """N well-formed batches fail validation; on Anthropic, each of their lines fails."""
    queue_full: Count = 0
    """N batches find the queue full, whatever their size. The message does not state the limit."""

    # Other routes
    upload_fails: Count = 0
    """N uploads answer 500 and store nothing."""
    upload_accepted_drop: Count = 0
    """N uploads are stored, then lose their connection."""
    download_cut: Count = 0
    """N downloads stop halfway through their Content-Length."""
    download_cut_unframed: Count = 0
    """N downloads stop halfway with no length announced, so they look whole."""
    delete_fails: Count = 0
    """N deletions answer 500 and delete nothing."""
    retrieve_fails: Count = 0
    """N batch retrieves answer 500."""
    list_fails: Count = 0
    """N pages of the batch list answer 500."""
    unknown_status: Count = 0
    """N batch retrieves show the undocumented status `paused`."""
    call_accepted_drop: Count = 0
    """N synchronous calls are answered and billed, then lose their connection."""
    ranges: bool = True
    """Downloads, except Anthropic's, honour `Range: bytes=N-`."""
    list_lag: Amount = 0
    """Seconds before a new batch appears in the list."""
    list_oldest_first: bool = False
    """The batch list, except Anthropic's, starts with the oldest."""
    list_page_size: int | None = Field(default=None, ge=1)
    """Lists return at most this many items a page."""
    forget_batches: bool = False
    """Every batch is a 404, and is left out of the list."""
    vanish_files: bool = False
    """Every result file is a 404."""

    # The account
    outage: Literal["none", "refused", "503"] = "none"
    """Every API call is refused a connection (`refused`) or answered `503`."""
    required_key: str | None = None
    """Any other API key is refused."""
    unknown_models: list[str] = []
    """Models that are not found."""
    models_as_of: date = date(2027, 1, 4)
    """Models that were announced to shut down by this date are not found. The clock plays no part."""
    no_credit: bool = False
    """Every create and synchronous call finds the account out of credit."""
    no_credit_code: CreditCode = "insufficient_quota"
    """OpenAI's code for being out of credit. The other providers send their closest error."""
    queued_tokens: Size | None = None
    """Input tokens that a model's open batches may hold together."""
    queued_requests: Size | None = None
    """Requests that a model's open batches may hold together."""
    queue_release_seconds: Amount = 0
    """Seconds for which an ended batch still counts against the queue limits."""
    hide_queue_limit: bool = False
    """The message about a full queue does not state the limit."""
    max_upload_bytes: Size | None = None
    """Larger files are refused at upload. Unset: the provider's own limit."""
    max_file_bytes: Size | None = None
    """Larger batches are refused. Unset: the provider's own limit."""
    max_lines: Size | None = None
    """Batches of more requests are refused. Unset: the provider's own limit, if it has one."""
    max_concurrency: Size | None = None
    """Synchronous calls beyond this many at once get a 429."""
    flex: Literal["served", "no_room", "barred"] = "served"
    """A flex call is answered, is turned away as if there were no room, or gets a 400."""
    retry_after: Amount = 1
    """Seconds in the Retry-After header of a rate limit's 429."""

    # OpenAI and Azure
    validation_file_not_found: Count = 0
    """OpenAI: N well-formed batches fail validation with "Cannot find file"."""
    upload_refused: Count = 0
    """OpenAI: N uploads get a 400 that has no code, and is not about their size."""
    failed_with_files: bool = False
    """OpenAI: a failed batch names an output file and an error file, as on Azure."""
    batch_only_models: list[str] = []
    """OpenAI: models that refuse synchronous calls, as Azure's batch deployments do."""
    upload_pending_seconds: Amount = 0
    """OpenAI: seconds for which an upload is `pending` and create refuses it, as on Azure."""
    project_tier: Literal["default", "priority"] = "default"
    """OpenAI: the tier of a synchronous call that names none."""
    ignores_tier: bool = False
    """OpenAI: every synchronous call gets `project_tier`, as behind a gateway that drops the field."""

    # Anthropic
    workspaces: list[str] = []
    """Anthropic: every key reaches these workspaces, and each call must name one."""
    inference_geo: Literal["global", "us"] = "global"
    """Anthropic: where a request runs if it names no region. `us` costs 10% more."""
    colleague_batches: Count = 0
    """Anthropic: just before each of N creates, a colleague makes a batch of the same size."""
    passing_404_polls: Count = 0
    """Anthropic: N retrieves of a healthy batch answer 404."""
    passing_404_downloads: Count = 0
    """Anthropic: N downloads of results that exist answer 404."""

    # Gemini
    free_tier: bool = False
    """Gemini: the key's project has no billing, so creates are refused."""
    finish_before_cancel: Count = 0
    """Gemini: N batches finish just before their cancel arrives, which destroys every answer."""
    list_empty_pages: Count = 0
    """Gemini: N pages of the batch list are empty, and name a next page."""
    list_needs_page_size: bool = False
    """Gemini: the batch list is empty unless `pageSize` is given."""
    polls_unavailable: bool = False
    """Gemini: every retrieve of an ended batch answers 503, though the list shows it."""
    daily_quota: bool = False
    """Gemini: a rate limit's 429 names the daily quota as well as the minute's."""
    open_batches: Size = 100
    """Gemini: batches that may be open at once."""


COUNTED = tuple(name for name, field in Faults.model_fields.items() if "counted" in field.metadata)


def limit(switch: int | None, providers_own: int) -> int:
    return providers_own if switch is None else switch
