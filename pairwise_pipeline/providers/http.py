"""What the clients share: the connection, its failures, and keeping the key out of what is stored."""

import io
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from functools import cache, cached_property, partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from urllib.parse import quote

import httpx2
from msgspec.json import encode

from pairwise_pipeline.judge.answers import Answer, Outcome
from pairwise_pipeline.providers.base import SANDBOX_HOST, Dialect, Fault, Lines, ProviderError
from pairwise_pipeline.providers.results import failed, mend, outcome_of

# A sensor's tick must end within a minute, so its calls get little time.
POLL_TIMEOUT = httpx2.Timeout(10)
CALL_TIMEOUT = httpx2.Timeout(120, connect=10)
ANSWER_TIMEOUT = httpx2.Timeout(900, connect=10)
# A shorter key is a placeholder, such as "x", that ordinary words would match. Answers need more care.
_KEY_LENGTH_IN_MESSAGES, _KEY_LENGTH_IN_ANSWERS = 8, 20
# The server is down or overloaded, whatever it is asked.
_DOWN = (502, 503, 504, 529)
_FAULTS = {
    401: Fault.KEY,
    403: Fault.KEY,
    404: Fault.MISSING,
    408: Fault.UNCLEAR,
    409: Fault.UNCLEAR,
    429: Fault.THROTTLED,
}

# Loading the certificates takes longer than a poll does.
ssl_context = cache(httpx2.create_ssl_context)

_DOWNLOADS = 4
_IN_MEMORY = 32 * 2**20


class StatusError(ProviderError):
    """The server answered with an error. `error` is the object in its reply, which all providers have."""

    status: int
    error: dict[str, Any]

    @property
    def said(self) -> str:
        return str(self.error.get("message"))

    def explain(self, fault: Fault, advice: str) -> None:
        """Add advice to an error whose own words do not say what to do."""
        self.fault, self.args = fault, (f"{str(self).rstrip('.')}. {advice}",)


class HttpClient(ABC):
    """A connection that never repeats a call, because a repeated POST is another paid batch or answer."""

    def __init__(self, address: str, key: str | None, transport: httpx2.BaseTransport | None) -> None:
        self.key = key
        self._secret = key.encode() if key and len(key) >= _KEY_LENGTH_IN_ANSWERS else b""
        try:
            self.http = httpx2.Client(
                base_url=address,
                transport=transport,
                verify=ssl_context(),
                timeout=CALL_TIMEOUT,
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            )
        except httpx2.InvalidURL:
            raise ProviderError(Fault.REJECTED, "The server's address is not a valid URL.") from None
        self.host = self.http.base_url.netloc.decode()

    def close(self) -> None:
        self.http.close()

    def scrub(self, text: str) -> str:
        key = self.key or ""
        return text.replace(key, "[key]") if len(key) >= _KEY_LENGTH_IN_MESSAGES else text

    def mask(self, data: bytes) -> bytes:
        """A gateway may quote the key in a batch object or a result line too."""
        return data.replace(self._secret, b"*" * len(self._secret)) if self._secret else data

    def write_masked(self, chunks: Iterable[bytes], into: IO[bytes]) -> None:
        held = b""
        for chunk in chunks:
            # The end of a chunk is held back, as it may be the start of the key.
            data = self.mask(held + chunk)
            cut = max(len(data) - len(self._secret), 0)
            into.write(memoryview(data)[:cut])
            held = data[cut:]
        into.write(held)

    @abstractmethod
    def interpret(self, failure: StatusError) -> None:
        """Correct what the status alone suggests, from the provider's own words in the error."""

    def status_error(self, response: httpx2.Response) -> StatusError:
        status, text = response.status_code, self.scrub(response.text)
        error: dict[str, Any] = {"message": text.strip()}
        with suppress(ValueError, AttributeError):
            reply = json.loads(text)
            inner = reply.get("error", reply)
            error = inner if isinstance(inner, dict) else {"message": inner}
        message = f"{self.host} answered {status}: {error.get('message') or 'no message'}"[:600]
        fault = _FAULTS.get(status, Fault.UNCLEAR if status >= 500 else Fault.REJECTED)
        failure = StatusError(fault, message.replace("\0", ""), retry_after=retry_after(response.headers))
        failure.status, failure.error = status, error
        self.interpret(failure)
        return failure

    def connection_error(self, cause: BaseException | None) -> ProviderError:
        if isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.UnsupportedProtocol):
            return ProviderError(Fault.UNREACHABLE, self.scrub(f"{self.host} is unreachable: {cause}"))
        return ProviderError(Fault.UNCLEAR, self.scrub(f"The call to {self.host} broke off: {cause}"))

    @contextmanager
    def calling(self) -> Iterator[None]:
        """The library's errors are dropped from the chain, because they can hold the key."""
        try:
            yield
        except httpx2.HTTPError as error:
            raise self.connection_error(error) from None

    def unless(
        self, causes: Collection[int | Fault], call: Callable[..., Any], *args: Any, **options: Any
    ) -> bool:
        """Make the call. False if it fails with one of these statuses or faults, which is no error here."""
        try:
            with self.calling():
                call(*args, **options)
        except StatusError as error:
            if error.status not in causes and error.fault not in causes:
                raise
            return False
        return True

    def reply(self, response: httpx2.Response, *keys: str) -> dict[str, Any]:
        """The reply's object, with one of `keys` in it. A proxy's error page can come with status 200."""
        with suppress(ValueError):
            reply = json.loads(self.mask(response.content))
            if isinstance(reply, dict) and (not keys or any(key in reply for key in keys)):
                return reply
        raise ProviderError(Fault.UNCLEAR, f"{self.host} did not answer as the provider's API does.")

    @abstractmethod
    def free_call(self) -> httpx2.Response:
        """Make a call that costs nothing, and return its reply whatever the status."""

    def is_down(self) -> bool:
        try:
            return self.free_call().status_code in _DOWN
        except ProviderError:
            return True

    def simulates(self) -> bool:
        return self._simulates

    @cached_property
    def _simulates(self) -> bool:
        """The sandbox is only ever in this process or on loopback, and marks every reply."""
        if self.http.base_url.host not in ("127.0.0.1", "localhost", "::1", SANDBOX_HOST):
            return False
        if (response := self.free_call()).status_code in _DOWN:
            raise self.status_error(response)
        return "x-simulated" in response.headers


def live_headers(request_id: str) -> dict[str, str]:
    return {"X-Client-Request-Id": quote(request_id, safe="")[:512], "Content-Type": "application/json"}


def retry_after(headers: httpx2.Headers) -> float | None:
    with suppress(KeyError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time()
    return None


class RequestFile(io.RawIOBase):
    """A file of known size whose lines are made as it is read, so that it is never in memory or on disk."""

    def __init__(self, lines: Lines) -> None:
        self._make_lines, self._size = lines
        self.seek(0)

    def pieces(self, size: int) -> Iterator[bytes]:
        while piece := self.read(size):
            yield piece

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._at

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        """Go to the start or the end, which is how an HTTP client rewinds and measures a file."""
        if offset or whence == io.SEEK_CUR:
            raise io.UnsupportedOperation("A request file can be read only from its start.")
        self._lines, self._at = (iter(()), self._size) if whence == io.SEEK_END else (self._make_lines(), 0)
        self._rest = b""
        return self._at

    def read(self, size: int = -1, /) -> bytes:
        size = self._size if size < 0 else size
        parts, have = [self._rest], len(self._rest)
        while have < size and (line := next(self._lines, None)):
            parts.append(line)
            have += len(line)
        if have > size:
            parts[-1], self._rest = parts[-1][: size - have], parts[-1][size - have :]
        else:
            self._rest = b""
        self._at += min(have, size)
        return b"".join(parts)


def timestamp(stamp: str | None) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(stamp or "").timestamp()
    return None


class PlainClient(HttpClient):
    """A client that calls its provider without an SDK."""

    # The path of a call that costs nothing.
    free_path: str
    # The name of the header that carries the key, and the text that goes before the key.
    key_header: tuple[str, str]
    # The path of a live call, and a batch's result line with %b in the place of that call's reply.
    live_path: str
    live_line: bytes

    def __init__(self, dialect: Dialect, key: str | None, transport: httpx2.BaseTransport | None) -> None:
        super().__init__(dialect.address(transport), key, transport)
        self.dialect = dialect
        self.http.event_hooks = {"request": [self._add_key]}

    def _add_key(self, request: httpx2.Request) -> None:
        """A download can be redirected, and another server must not get the key."""
        (name, prefix), own = self.key_header, self.http.base_url
        request.headers.pop(name, None)
        if self.key and (request.url.scheme, request.url.netloc) == (own.scheme, own.netloc):
            request.headers[name] = prefix + self.key

    def call(self, method: str, path: str, **options: Any) -> httpx2.Response:
        with self.calling():
            response = self.http.request(method, path, **options)
        if not response.is_success:
            raise self.status_error(response)
        return response

    def free_call(self) -> httpx2.Response:
        with self.calling():
            return self.http.get(self.free_path, timeout=POLL_TIMEOUT)

    @contextmanager
    def stream(self, path: str, **options: Any) -> Iterator[httpx2.Response]:
        with self.calling(), self.http.stream("GET", path, follow_redirects=True, **options) as response:
            if not response.is_success:
                response.read()
                raise self.status_error(response)
            yield response

    def download_lines(self, path: str, expected: int, into: IO[bytes], **options: Any) -> None:
        """The file has no stated size, so only the number of its lines shows that it is whole."""
        sizes = []
        for attempt in range(1, _DOWNLOADS + 1):
            with SpooledTemporaryFile(_IN_MEMORY) as file:
                try:
                    with self.stream(path, **options) as response:
                        file.writelines(response.iter_bytes())
                except ProviderError as error:
                    if error.fault != Fault.UNCLEAR or attempt == _DOWNLOADS:
                        raise
                    continue
                # Without one of these headers, a lost connection looks like the end of the file.
                if "content-length" in response.headers or "transfer-encoding" in response.headers:
                    sizes.append(file.tell())
                lines, ends_whole = _count_lines(file)
                signs = lines >= expected, ends_whole
                # A file that comes the same twice, and is not visibly cut, is all that the provider has.
                if all(signs) or (any(signs) and sizes.count(file.tell()) > 1):
                    file.seek(0)
                    return self.write_masked(iter(partial(file.read, 2**20), b""), into)
        raise ProviderError(
            Fault.UNCLEAR, f"A download from {self.host} stopped short of its {expected:,} lines."
        )

    def ask(self, request_id: str, prompt: str, flex: bool = False) -> tuple[Answer, float | None]:
        path = self.live_path.format(model=quote(self.dialect.model))
        body = encode(self.dialect.live_body(prompt, flex))
        headers = live_headers(request_id)
        try:
            response = self.call("POST", path, content=body, headers=headers, timeout=ANSWER_TIMEOUT)
        except StatusError as error:
            if error.fault == Fault.KEY and error.status != 403:
                raise
            outcome = Outcome.REJECTED if error.fault == Fault.REJECTED else outcome_of(error.status)
            reason = str(error.error.get("type") or error.error.get("status") or f"http_{error.status}")
            return failed(request_id, outcome, reason.lower(), error.said[:600]), error.retry_after
        content = self.mask(response.content)
        if (answer := next(self.dialect.decode([self.live_line % content]))).custom_id is None:
            start = content[:300].decode(errors="replace")
            answer = failed(None, Outcome.UNUSABLE, "unreadable_answer", start)
        answer.custom_id = request_id
        return answer, None


def _count_lines(file: IO[bytes]) -> tuple[int, bool]:
    """The number of lines, and whether the last is whole. Its newline may be missing."""
    file.seek(0)
    count, line = 0, b"\n"
    for line in file:
        count += not line.isspace()
    with suppress(ValueError):
        return count, line.endswith(b"\n") or bool(mend(line))
    return count, False
