"""The calls to the provider, through the openai SDK."""

import json
import re
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache, cached_property
from http import HTTPStatus
from typing import IO, Any
from urllib.parse import quote

import httpx2
import openai
from msgspec.json import encode

from pairwise_pipeline.providers.openai.answers import Answer, read_answer
from pairwise_pipeline.providers.openai.batches import FILE_TOO_LARGE, TOKEN_KEY, RemoteBatch
from pairwise_pipeline.providers.openai.faults import Kind, ProviderError

# A sensor's tick must end within a minute, so its calls get little time.
_POLL_TIMEOUT = 10
_CALL_TIMEOUT = httpx2.Timeout(120, connect=10)
_ANSWER_TIMEOUT = httpx2.Timeout(900, connect=10)
_WAITS_FOR_NEW_FILE = (0.1, 0.5, 2, 4, 8)
_FRUITLESS_DOWNLOADS = 4
# A shorter key is a placeholder, such as "x", that ordinary words would match. Answers need more care.
_KEY_LENGTH_IN_MESSAGES, _KEY_LENGTH_IN_ANSWERS = 8, 20
# The server is down or overloaded, whatever it is asked.
_DOWN = (None, 502, 503, 504)
_MAYBE_SIZE = re.compile("^file$|size|large", re.IGNORECASE)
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
_KINDS: dict[int, Kind] = {401: "key", 403: "key", 404: "missing", 408: "unclear", 409: "unclear"}

# Loading the certificates takes longer than a poll does.
_ssl_context = cache(httpx2.create_ssl_context)


class Provider:
    def __init__(
        self, key: str | None, base_url: str | None, transport: httpx2.BaseTransport | None = None
    ) -> None:
        """Without a `base_url`, the SDK's own variables apply. With one, `key` is all that is sent."""
        self._key = key
        self._secret = key.encode() if key and len(key) >= _KEY_LENGTH_IN_ANSWERS else b""
        http = httpx2.Client(
            transport=transport,
            verify=_ssl_context(),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=True,
            event_hooks={"request": [self._drop_ambient_headers] if base_url else []},
        )
        # The SDK would repeat a failed POST, and each repeat is another paid batch or answer.
        self._client = openai.OpenAI(
            api_key=key or "none", base_url=base_url, http_client=http, max_retries=0, timeout=_CALL_TIMEOUT
        )

    def close(self) -> None:
        self._client.close()

    def _drop_ambient_headers(self, request: httpx2.Request) -> None:
        """The SDK adds headers from OPENAI_* variables, which are not another server's business."""
        authorized = "authorization" in request.headers
        for name in list(request.headers):
            if not name.startswith(_PLAIN_HEADERS):
                del request.headers[name]
        if self._key and authorized:
            request.headers["authorization"] = f"Bearer {self._key}"

    def _scrub(self, text: str) -> str:
        key = self._key or ""
        return text.replace(key, "[key]") if len(key) >= _KEY_LENGTH_IN_MESSAGES else text

    def _mask(self, data: bytes) -> bytes:
        """A gateway may quote the key in a batch object or a result line too."""
        return data.replace(self._secret, b"*" * len(self._secret)) if self._secret else data

    @contextmanager
    def _calling(self) -> Iterator[None]:
        """The SDK's errors are dropped from the chain, because a server may quote the key in them."""
        host = self._client.base_url.netloc.decode()
        try:
            yield
        except openai.APIStatusError as error:
            status = error.status_code
            said = error.body.get("message") if isinstance(error.body, dict) else error.body
            kind = _KINDS.get(status, "unclear" if status >= 500 else "rejected")
            if status == 429 and error.code != "insufficient_quota":
                kind = "throttled"
            message = self._scrub(f"{host} answered {status}: {said or 'no message'}")[:600]
            code = self._scrub(str(error.code or error.param or "")) or None
            raise ProviderError(kind, message, code, status, _retry_after(error.response.headers)) from None
        except (openai.APIError, httpx2.HTTPError) as error:
            cause = error.__cause__ if isinstance(error, openai.APIError) else error
            if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
                raise ProviderError("unreachable", self._scrub(f"{host} is unreachable: {cause}")) from None
            raise ProviderError("unclear", self._scrub(f"The call to {host} broke off: {cause}")) from None

    def _object(self, response: Any) -> dict[str, Any]:
        """The SDK does not check replies, and a proxy's error page can come with status 200."""
        with suppress(ValueError):
            reply = json.loads(self._mask(response.http_response.content))
            if isinstance(reply, dict) and ("id" in reply or "data" in reply):
                return reply
        raise ProviderError("unclear", f"{self._client.base_url.host} did not answer as OpenAI's API does.")

    def upload(self, name: str, file: Any) -> str:
        try:
            with self._calling():
                reply = self._client.files.with_raw_response.create(file=(name, file), purpose="batch")
        except ProviderError as error:
            # An oversize file gets a bare 400. One with a code of its own was refused for another cause.
            if error.status == 413 or (error.status == 400 and _MAYBE_SIZE.search(error.code or "file")):
                error.code = FILE_TOO_LARGE
            raise
        return str(self._object(reply)["id"])

    def create(self, file_id: str, url: Any, token: str) -> RemoteBatch:
        waits = list(_WAITS_FOR_NEW_FILE)
        while True:
            try:
                with self._calling():
                    reply = self._client.batches.with_raw_response.create(
                        input_file_id=file_id,
                        endpoint=url,
                        completion_window="24h",
                        metadata={TOKEN_KEY: token},
                    )
                return RemoteBatch.read(self._object(reply))
            except ProviderError as error:
                # A file can be "not found" just after its upload. No batch was made, so asking again is safe.
                if error.status != 400 or error.code not in ("file_id", "input_file_id"):
                    raise
                if not waits:
                    raise ProviderError("throttled", str(error)) from None
                time.sleep(waits.pop(0))

    def retrieve(self, batch_id: str) -> RemoteBatch:
        with self._calling():
            reply = self._client.batches.with_raw_response.retrieve(batch_id, timeout=_POLL_TIMEOUT)
        return RemoteBatch.read(self._object(reply))

    def cancel(self, batch_id: str) -> None:
        try:
            with self._calling():
                self._client.batches.cancel(batch_id, timeout=_POLL_TIMEOUT)
        except ProviderError as error:
            if error.status not in (400, 409):  # It has ended meanwhile.
                raise

    def _listed(self, resource: Any, **query: Any) -> Iterator[dict[str, Any]]:
        """Every item of a list. Its order is not documented, so no page can be skipped."""
        while True:
            with self._calling():
                page = self._object(resource.with_raw_response.list(**query))
            yield from page["data"]
            if not (page.get("has_more") and page["data"]):
                return
            query["after"] = page["data"][-1]["id"]

    def find(self, tokens: Collection[str]) -> dict[str, RemoteBatch]:
        """The batches that were created with these tokens."""
        found = {}
        for batch in self._listed(self._client.batches, limit=100):
            if (token := (batch.get("metadata") or {}).get(TOKEN_KEY)) in tokens:
                found[str(token)] = RemoteBatch.read(batch)
                if len(found) == len(tokens):
                    break
        return found

    def find_upload(self, name: str) -> str | None:
        files = self._listed(self._client.files, purpose="batch")
        return next((file["id"] for file in files if file.get("filename") == name), None)

    def _found(self, call: Callable[[str], object], file_id: str) -> bool:
        try:
            with self._calling():
                call(file_id)
        except ProviderError as error:
            if error.kind != "missing":
                raise
            return False
        return True

    def has_file(self, file_id: str) -> bool:
        return self._found(self._client.files.retrieve, file_id)

    def delete(self, file_id: str) -> None:
        self._found(self._client.files.delete, file_id)

    def download(self, file_id: str, into: IO[bytes]) -> None:
        """Write the whole file, or raise."""
        held = b""
        for chunk in self._whole(file_id):
            # The end of a chunk is held back, as it may be the start of the key.
            data = self._mask(held + chunk)
            cut = max(len(data) - len(self._secret), 0)
            into.write(memoryview(data)[:cut])
            held = data[cut:]
        into.write(held)

    def _whole(self, file_id: str) -> Iterator[bytes]:
        """A transfer that is cut off goes on from where it stopped."""
        with self._calling():
            size = self._object(self._client.files.with_raw_response.retrieve(file_id)).get("bytes")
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
                if error.status == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and have == (size or have):
                    return
                if error.kind != "unclear":
                    raise
            fruitless += have == before
        raise ProviderError("unclear", f"The download of {file_id} stopped at {have:,} of {size} bytes.")

    def _content(self, file_id: str, start: int) -> Iterator[bytes]:
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"} if start else {}
        stream = self._client.files.with_streaming_response.content
        with self._calling(), stream(file_id, extra_headers=headers) as response:
            skip = 0 if response.status_code == 206 else start
            for chunk in response.iter_bytes():
                yield chunk[skip:]
                skip = max(skip - len(chunk), 0)

    @cached_property
    def simulates(self) -> bool:
        """The sandbox is only ever on loopback, and marks every reply."""
        if self._client.base_url.host not in ("127.0.0.1", "localhost", "::1"):
            return False
        with self._calling():
            try:
                reply = self._list_models()
            except openai.APIStatusError as error:
                if error.status_code in _DOWN:
                    raise
                reply = error.response
        return "x-simulated" in reply.headers

    def _list_models(self) -> httpx2.Response:
        return self._client.get("/models", cast_to=httpx2.Response, options={"timeout": _POLL_TIMEOUT})

    def is_down(self) -> bool:
        """Whether even a free call fails, which tells an outage from a request that the server chokes on."""
        try:
            with self._calling():
                self._list_models()
        except ProviderError as error:
            return error.status in _DOWN
        return False

    def ask(self, custom_id: str, url: str, body: dict[str, Any]) -> tuple[Answer, float | None]:
        """One request on the synchronous API: its answer, and how long the server asks callers to wait."""
        headers = {"X-Client-Request-Id": quote(custom_id, safe="")[:512], "Content-Type": "application/json"}
        with self._calling():
            try:
                response = self._client.post(
                    url.removeprefix("/v1"),
                    cast_to=httpx2.Response,
                    content=encode(body),
                    options={"headers": headers, "timeout": _ANSWER_TIMEOUT},
                )
            except openai.APIStatusError as error:
                if error.status_code == 401:
                    raise
                response = error.response
        # Wrapped as a batch's result line, so that one parser serves both routes.
        head = b'{"custom_id":%b,"response":{"status_code":%d,"body":' % (
            encode(custom_id),
            response.status_code,
        )
        text = self._mask(response.content) if response.is_success else self._scrub(response.text).encode()
        answer = read_answer(head + text + b"}}")
        if answer.custom_id is None:
            message = text[:300].decode(errors="replace").replace("\0", "")
            answer = Answer(custom_id, response.status_code, reason="unreadable_answer", message=message)
        return answer, _retry_after(response.headers)


def _retry_after(headers: httpx2.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None
