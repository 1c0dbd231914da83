"""The calls to OpenAI, or to a server that speaks its API, through the openai SDK."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from typing import IO, Any

import httpx2
import openai
from msgspec.json import encode

from pairwise_pipeline.judge.answers import Answer
from pairwise_pipeline.judge.prices import Surcharge
from pairwise_pipeline.providers.base import (
    Absent,
    BatchState,
    Fault,
    Handle,
    Intent,
    Lines,
    ProviderError,
    Refusal,
    RemoteBatch,
    Undecided,
)
from pairwise_pipeline.providers.http import (
    ANSWER_TIMEOUT,
    CALL_TIMEOUT,
    POLL_TIMEOUT,
    HttpClient,
    RequestFile,
    StatusError,
    live_headers,
    retry_after,
)
from pairwise_pipeline.providers.openai.answers import NO_CREDIT, read_answer, unreadable
from pairwise_pipeline.providers.openai.dialect import OpenAIDialect

_STATES = {
    "validating": BatchState.PENDING,
    "cancelling": BatchState.CANCELLING,
    "completed": BatchState.COMPLETED,
    "expired": BatchState.EXPIRED,
    "cancelled": BatchState.CANCELLED,
    "failed": BatchState.FAILED,
}
_QUEUE_FULL = ("token_limit_exceeded", "request_limit_exceeded")
_TOO_LARGE = ("maximum_input_file_size_exceeded", "maximum_requests_exceeded", "too_many_tasks")
_FILE_NOT_READY = re.compile(
    r"cannot find file|file.{0,80}\b(not (yet )?(been )?|must be )(processed|ready)", re.I
)
_STATED_LIMIT = re.compile(r"limit(?::| of| is) *(\d[\d,]*) *([km])?\b *(?:enqueued )?(request)?", re.I)

TOKEN_KEY = "pairwise_token"
_WAITS_FOR_NEW_FILE = (0.1, 0.5, 2, 4, 8)
_WAITS_FOR_PROCESSING = (0.1, 0.5, 2, 4, 8, *[15] * 20)
_FRUITLESS_DOWNLOADS = 4
_SERVED_AS_FLEX = re.compile(rb'"service_tier":\s*"flex"')
_LIVE_LINE = b'{"custom_id":%b,"response":{"status_code":%d,"body":%b}}'
_PLAIN_HEADERS = (
    "host",
    "accept",
    "content-",
    "transfer-",
    "user-agent",
    "range",
    "x-client-",
    "x-stainless-",
)


def read_batch(batch: dict[str, Any]) -> RemoteBatch:
    word = batch.get("status") or "unknown"
    state = _STATES.get(word, BatchState.RUNNING)
    error: dict[str, Any] = next(iter((batch.get("errors") or {}).get("data") or []), {})
    completed = (batch.get("request_counts") or {}).get("completed") or 0
    named = {"output": batch.get("output_file_id"), "errors": batch.get("error_file_id")}
    results = {name: file_id for name, file_id in named.items() if file_id}
    expects_results = completed > 0 or (state in (BatchState.COMPLETED, BatchState.EXPIRED) and not results)
    # Azure names result files for a batch that never ran, so only the count shows that nothing was answered.
    refusal = refusal_of(error) if state == BatchState.FAILED and not completed else None
    return RemoteBatch(
        id=batch["id"],
        state=state,
        word=word,
        completed=completed,
        expires_at=batch.get("expires_at"),
        ended_at=batch.get(f"{word}_at") if state.ended else None,
        results=results,
        results_pending=state.ended and expects_results and "output" not in results,
        error_code=error.get("code"),
        error_message=error.get("message"),
        refusal=refusal,
        token_allowance=stated_limit(error) if refusal == Refusal.QUEUE_FULL else None,
    )


def refusal_of(error: dict[str, Any]) -> Refusal | None:
    """The refusal that an error stands for, whether it came from a call or from a batch's validation."""
    code, param, message = error.get("code"), error.get("param"), str(error.get("message"))
    if code in _QUEUE_FULL:
        return Refusal.QUEUE_FULL
    if code in _TOO_LARGE or re.search(r"file.{0,40}too (large|big)|exceeds?.{0,40}\bsize", message, re.I):
        return Refusal.TOO_LARGE
    if param in ("file_id", "input_file_id") or _FILE_NOT_READY.search(message):
        return Refusal.TOO_EARLY
    return Refusal.NO_LOGPROBS if "logprobs" in f"{param} {message}".lower() else None


def stated_limit(error: dict[str, Any]) -> int | None:
    """The queued-token allowance, where a refusal names it."""
    found = _STATED_LIMIT.search(str(error.get("message")))
    if not found or found[3]:
        return None
    return int(found[1].replace(",", "")) * {"": 1, "k": 1000, "m": 1_000_000}[(found[2] or "").lower()]


def _upload_name(token: str) -> str:
    return f"pairwise-{token}.jsonl"


class OpenAIClient(HttpClient):
    """Its handle is {"file_id": the upload}."""

    def __init__(
        self, dialect: OpenAIDialect, key: str | None, transport: httpx2.BaseTransport | None
    ) -> None:
        address = dialect.address(transport)
        super().__init__(address, key, transport)
        self._dialect = dialect
        self.http.follow_redirects = True
        if dialect.judge.base_url:
            self.http.event_hooks = {"request": [self._drop_ambient_headers]}
        # The SDK would repeat a failed POST, and each repeat is another paid batch or answer.
        self._sdk = openai.OpenAI(
            api_key=key or "none",
            base_url=address,
            http_client=self.http,
            max_retries=0,
            timeout=CALL_TIMEOUT,
        )

    def _drop_ambient_headers(self, request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables, which are not another server's business."""
        authorized = "authorization" in request.headers
        for name in list(request.headers):
            if not name.startswith(_PLAIN_HEADERS):
                del request.headers[name]
        if self.key and authorized:
            request.headers["authorization"] = f"Bearer {self.key}"

    def interpret(self, failure: StatusError) -> None:
        if failure.status < 500 and any(failure.error.get(name) in NO_CREDIT for name in ("code", "type")):
            failure.fault = Fault.REJECTED

    @contextmanager
    def calling(self) -> Iterator[None]:
        try:
            with super().calling():
                yield
        except openai.APIStatusError as error:
            raise self.status_error(error.response) from None
        except openai.APIError as error:
            raise self.connection_error(error.__cause__) from None

    def _object(self, call: Callable[..., Any], *arguments: Any, **options: Any) -> dict[str, Any]:
        """The SDK does not check replies, so they are read raw."""
        with self.calling():
            response = call(*arguments, **options).http_response
        return self.reply(response, "id", "data")

    def stage(self, token: str, lines: Lines) -> Handle:
        files = self._sdk.files.with_raw_response
        try:
            file = self._object(files.create, file=(_upload_name(token), RequestFile(lines)), purpose="batch")
        except StatusError as error:
            if error.status == 413 or (error.status == 400 and refusal_of(error.error) == Refusal.TOO_LARGE):
                error.refusal = Refusal.TOO_LARGE
            raise
        handle = {"file_id": file["id"]}
        # Azure takes no batch from a file until it has processed it.
        for wait in _WAITS_FOR_PROCESSING:
            if file.get("status") not in ("pending", "running"):
                break
            time.sleep(wait)
            try:
                file = self._object(files.retrieve, file["id"])
            except ProviderError:
                break  # The upload exists, so its handle must be kept. `create` finds out the rest.
        return handle

    def create(self, intent: Intent, lines: Lines) -> RemoteBatch:
        waits = list(_WAITS_FOR_NEW_FILE)
        while True:
            try:
                batch = self._object(
                    self._sdk.batches.with_raw_response.create,
                    input_file_id=(intent.handle or {})["file_id"],
                    endpoint=self._dialect.url,
                    completion_window="24h",
                    metadata={TOKEN_KEY: intent.token},
                )
                return read_batch(batch)
            except StatusError as error:
                if error.fault != Fault.UNCLEAR:
                    error.refusal = refusal_of(error.error)
                if error.refusal == Refusal.QUEUE_FULL:
                    error.token_allowance = stated_limit(error.error)
                # A file can be "not found" just after its upload. No batch was made, so asking again is safe.
                if error.refusal != Refusal.TOO_EARLY:
                    raise
                if not waits:
                    error.fault = Fault.THROTTLED
                    raise
                time.sleep(waits.pop(0))

    def retrieve(self, batch_id: str, handle: Handle | None = None) -> RemoteBatch:
        batch = self._object(self._sdk.batches.with_raw_response.retrieve, batch_id, timeout=POLL_TIMEOUT)
        return read_batch(batch)

    def cancel(self, batch_id: str, handle: Handle | None = None) -> None:
        # These statuses mean that the batch has ended meanwhile.
        self.unless((400, 409), self._sdk.batches.cancel, batch_id, timeout=POLL_TIMEOUT)

    def _listed(self, resource: Any, **query: Any) -> Iterator[dict[str, Any]]:
        """Every item of a list. Its order is not documented, so no page can be skipped."""
        while True:
            page = self._object(resource.with_raw_response.list, **query)
            yield from page["data"]
            if not (page.get("has_more") and page["data"]):
                return
            query["after"] = page["data"][-1]["id"]

    def tokens(self) -> list[str]:
        listed = self._listed(self._sdk.batches, limit=100)
        return [str((batch.get("metadata") or {}).get(TOKEN_KEY)) for batch in listed]

    def find(self, intent: Intent) -> RemoteBatch | Absent | Undecided:
        for batch in self._listed(self._sdk.batches, limit=100):
            if (batch.get("metadata") or {}).get(TOKEN_KEY) == intent.token:
                return read_batch(batch)
        # A list proves nothing if this key cannot see the upload either.
        file = intent.handle and intent.handle["file_id"]
        if file and not self.unless((Fault.MISSING,), self._sdk.files.retrieve, file):
            return Undecided(intent.handle, f"The provider cannot find the upload {file}.", needs_person=True)
        return Absent(intent.handle)

    def discard(self, intent: Intent, batch_id: str | None, results: Mapping[str, str]) -> None:
        if intent.handle:
            uploads = [intent.handle["file_id"]]
        else:
            # An upload whose reply was lost can be found only by its name.
            files = self._listed(self._sdk.files, purpose="batch")
            uploads = [file["id"] for file in files if file.get("filename") == _upload_name(intent.token)]
        for file_id in (*uploads, *results.values()):
            self.unless((Fault.MISSING,), self._sdk.files.delete, file_id)

    def download(self, batch_id: str, result: str, into: IO[bytes], handle: Handle | None = None) -> None:
        self.write_masked(self._whole(result), into)

    def _whole(self, file_id: str) -> Iterator[bytes]:
        """A transfer that is cut off goes on from where it stopped."""
        size = self._object(self._sdk.files.with_raw_response.retrieve, file_id).get("bytes")
        have = fruitless = 0
        while fruitless < _FRUITLESS_DOWNLOADS:
            before = have
            try:
                for chunk in self._content(file_id, have):
                    have += len(chunk)
                    yield chunk
                # With no stated size, the only sign of the end is that asking for more brings nothing.
                if have == (size or before):
                    return
            except ProviderError as error:
                status = error.status if isinstance(error, StatusError) else None
                if status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and have == (size or have):
                    return
                if error.fault != Fault.UNCLEAR:
                    raise
            fruitless += have == before
        raise ProviderError(Fault.UNCLEAR, f"The download of {file_id} stopped at {have:,} of {size} bytes.")

    def _content(self, file_id: str, start: int) -> Iterator[bytes]:
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
        stream = self._sdk.files.with_streaming_response.content
        with self.calling(), stream(file_id, extra_headers=headers) as response:
            skip = 0 if response.status_code == 206 else start
            for chunk in response.iter_bytes():
                yield chunk[skip:]
                skip = max(skip - len(chunk), 0)

    def _any_reply(self, call: Callable[..., httpx2.Response], path: str, **options: Any) -> httpx2.Response:
        with self.calling():
            try:
                return call(path, cast_to=httpx2.Response, **options)
            except openai.APIStatusError as error:
                return error.response

    def free_call(self) -> httpx2.Response:
        return self._any_reply(self._sdk.get, "/models", options={"timeout": POLL_TIMEOUT})

    def ask(self, request_id: str, prompt: str, flex: bool = False) -> tuple[Answer, float | None]:
        response = self._any_reply(
            self._sdk.post,
            self._dialect.url.removeprefix("/v1"),
            content=encode(self._dialect.live_body(prompt, flex)),
            options={"headers": live_headers(request_id), "timeout": ANSWER_TIMEOUT},
        )
        status = response.status_code
        content = self.mask(response.content) if response.is_success else self.scrub(response.text).encode()
        if status == 401:
            raise self.status_error(response)
        # The reply is wrapped as a batch's result line, so that one parser serves both routes.
        line = _LIVE_LINE % (encode(request_id), status, content)
        if (answer := read_answer(line)).custom_id != request_id:
            answer = unreadable(request_id, status, content[:300].decode(errors="replace"))
        if flex and answer.input_tokens and not _SERVED_AS_FLEX.search(content):
            answer.surcharge = answer.surcharge or Surcharge.STANDARD
        return answer, retry_after(response.headers)
