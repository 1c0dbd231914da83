"""The sandbox without a server: an httpx2 transport that fails the way a socket would."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import cast

import httpx2

from pairwise_pipeline.sandbox.wire import ApiCall, Reply


class Transport(httpx2.BaseTransport):
    def __init__(self, handle: Callable[[ApiCall], Reply]) -> None:
        self._handle = handle

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        chunks = cast(Iterable[bytes], request.stream)
        reply = self._handle(
            ApiCall(request.method, request.url.path, request.url.params, request.headers, chunks)
        )
        patience = request.extensions.get("timeout", {}).get("read") or float("inf")
        try:
            if reply.delay:
                time.sleep(min(reply.delay, patience))
        finally:
            reply.release()
        if reply.broken == "refuse":
            raise httpx2.ConnectError("[Errno 111] Connection refused", request=request)
        if reply.broken == "stall" or reply.delay > patience:
            raise httpx2.ReadTimeout("timed out", request=request)
        if reply.broken == "drop":
            raise httpx2.RemoteProtocolError(
                "Server disconnected without sending a response.", request=request
            )
        return httpx2.Response(reply.status, headers=reply.head(), stream=_Body(reply))


class _Body(httpx2.SyncByteStream):
    def __init__(self, reply: Reply) -> None:
        self._reply = reply

    def __iter__(self) -> Iterator[bytes]:
        yield from self._reply.chunks()
        if self._reply.broken == "cut":
            raise httpx2.RemoteProtocolError("peer closed connection without sending complete message body")

    def close(self) -> None:
        if not isinstance(self._reply.content, bytes):
            self._reply.content.close()
