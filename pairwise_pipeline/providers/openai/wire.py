"""The parts of a result line that are read. Everything is optional, as it is in real files."""

from msgspec import Raw, Struct

NO_LOGPROBS = Raw(b"null")


class Error(Struct, gc=False):
    code: str | int | None = None
    type: str | None = None
    message: str | None = None
    param: object = None


class Details(Struct, gc=False):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None


class Usage(Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: Details | None = None
    completion_tokens_details: Details | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_tokens_details: Details | None = None
    output_tokens_details: Details | None = None


class ContentPart(Struct, gc=False):
    type: str = ""
    text: str | None = None
    refusal: str | None = None
    logprobs: Raw = NO_LOGPROBS
    # Mistral puts a model's thinking here.
    thinking: tuple[ContentPart, ...] | str | None = None


class ChatMessage(Struct, gc=False):
    content: str | tuple[ContentPart, ...] | None = None
    refusal: str | None = None
    # llama.cpp, vLLM and Ollama put a model's thinking in one of these two.
    reasoning_content: str | None = None
    reasoning: str | None = None


class Token(Struct, gc=False):
    token: str
    logprob: float | None = None
    # These are decoded only for the token that holds the verdict.
    top_logprobs: Raw = NO_LOGPROBS


class ChatLogprobs(Struct, gc=False):
    content: list[Token] | None = None


class ChatChoice(Struct, gc=False):
    message: ChatMessage | None = None
    finish_reason: str | None = None
    logprobs: Raw = NO_LOGPROBS


class Item(Struct, gc=False):
    type: str = ""
    phase: str | None = None
    content: tuple[ContentPart, ...] | None = None
    summary: tuple[ContentPart, ...] | None = None


class Incomplete(Struct, gc=False):
    reason: str | None = None


class Probability(Struct, gc=False):
    value: str | int
    probability: float


class Decision(Struct, gc=False):
    type: str = ""
    choice: str | None = None
    probabilities: tuple[Probability, ...] = ()


class Body(Struct, gc=False):
    model: str | None = None
    service_tier: object = None
    usage: Usage | None = None
    error: Error | str | None = None
    # SGLang gives the one choice without a list.
    choices: tuple[ChatChoice, ...] | ChatChoice | None = None
    answers: tuple[Decision, ...] | None = None
    output: tuple[Item, ...] | None = None
    incomplete_details: Incomplete | None = None


class Response(Struct, gc=False):
    status_code: int | None = None
    body: Body | str | None = None


class ResultLine(Struct, gc=False):
    custom_id: str
    response: Response | None = None
    error: Error | str | None = None
