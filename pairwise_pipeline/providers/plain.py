"""A client that calls its provider without an SDK."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from tempfile import SpooledTemporaryFile
from typing import IO, Any

import httpx2

from pairwise_pipeline.judge.answers import Answer, Outcome
from pairwise_pipeline.providers.base import Fault, ProviderError
from pairwise_pipeline.providers.http import (
    ANSWER_TIMEOUT,
    POLL_TIMEOUT,
    HttpClient,
    StatusError,
    live_headers,
)
from pairwise_pipeline.providers.results import failed, mend, outcome_of

_DOWNLOADS = 4
_IN_MEMORY = 32 * 2**20


def timestamp(stamp: str | None) -> float | None:
    with suppress(ValueError):
        return datetime.fromisoformat(stamp or "").timestamp()
    return None


class PlainClient(HttpClient):
    # A call that costs nothing.
    free_path: str

    def __init__(
        self,
        address: str,
        key: str | None,
        transport: httpx2.BaseTransport | None,
        key_header: Mapping[str, str],
    ) -> None:
        super().__init__(address, key, transport)
        own = self.http.base_url

        def add_key(request: httpx2.Request) -> None:
            """A download can be redirected, and another server must not get the key."""
            for name, value in key_header.items():
                request.headers.pop(name, None)
                if key and (request.url.scheme, request.url.netloc) == (own.scheme, own.netloc):
                    request.headers[name] = value

        self.http.event_hooks = {"request": [add_key]}

    def call(self, method: str, path: str, **options: Any) -> httpx2.Response:
        with self.calling():
            response = self.http.request(method, path, **options)
        if not response.is_success:
            raise self.status_error(response)
        return response

    def call_unless(self, statuses: Collection[int], method: str, path: str, **options: Any) -> bool:
        """False if the server answers with one of these statuses, which is no error here."""
        try:
            self.call(method, path, **options)
        except StatusError as error:
            if error.status not in statuses:
                raise
            return False
        return True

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

    def ask_at(
        self, path: str, request_id: str, body: bytes, read: Callable[[bytes], Answer]
    ) -> tuple[Answer, float | None]:
        try:
            response = self.call(
                "POST", path, content=body, headers=live_headers(request_id), timeout=ANSWER_TIMEOUT
            )
        except StatusError as error:
            if error.fault == Fault.KEY and error.status != 403:
                raise
            outcome = Outcome.REJECTED if error.fault == Fault.REJECTED else outcome_of(error.status)
            reason = str(
                error.error.get("type") or error.error.get("status") or f"http_{error.status}"
            ).lower()
            return failed(
                request_id, outcome, reason, str(error.error.get("message"))[:600]
            ), error.retry_after
        content = self.mask(response.content)
        if (answer := read(content)).custom_id is None:
            answer = failed(
                None, Outcome.UNUSABLE, "unreadable_answer", content[:300].decode(errors="replace")
            )
        answer.custom_id = request_id
        return answer, None


def _count_lines(file: IO[bytes]) -> tuple[int, bool]:
    """How many there are, and whether the last is whole. Its newline may be missing."""
    file.seek(0)
    count, line = 0, b"\n"
    for line in file:
        count += not line.isspace()
    with suppress(ValueError):
        return count, line.endswith(b"\n") or bool(mend(line))
    return count, False
