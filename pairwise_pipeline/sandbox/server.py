"""The sandbox over real HTTP, on loopback only."""

import asyncio
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus

import msgspec
import uvicorn
from starlette import requests
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Json, Reply, json_reply


def _change_faults(sandbox: Sandbox, changes: Json) -> Json:
    sandbox.faults = Faults.model_validate(sandbox.faults.model_dump(exclude_unset=True) | changes)
    return sandbox.faults.model_dump()


CONTROLS: dict[str, Callable[[Sandbox, Json], object]] = {
    "GET /sandbox/faults": lambda sandbox, _: sandbox.faults.model_dump(),
    "PATCH /sandbox/faults": _change_faults,
    "POST /sandbox/arm": lambda sandbox, counts: sandbox.arm(**counts),
    "GET /sandbox/bill": lambda sandbox, _: [charge._asdict() for charge in sandbox.bill()],
    "GET /sandbox/batches": lambda sandbox, _: [batch._asdict() for batch in sandbox.batches()],
    "GET /sandbox/colleagues": lambda sandbox, _: [batch._asdict() for batch in sandbox.colleagues()],
    "GET /sandbox/files": lambda sandbox, _: [file._asdict() for file in sandbox.files()],
    "GET /sandbox/calls": lambda sandbox, _: {
        "peak": sandbox.calls.peak,
        "turned_away": sandbox.calls.turned_away,
    },
}


@contextmanager
def serve(sandbox: Sandbox, port: int = 0) -> Iterator[str]:
    """Serve from a thread, and yield OpenAI's base URL. Port 0 takes a free one.

    The URL ends in /v1. Without that, it is the base URL for Anthropic and Gemini.
    """
    with socket.create_server(("127.0.0.1", port), backlog=2048) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = _App(sandbox).server
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        base_url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        thread.start()
        try:
            yield base_url
        finally:
            server.should_exit = True
            thread.join()


class _App:
    """A bare ASGI application, because faults need the connection that a framework would hide."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.server = uvicorn.Server(
            uvicorn.Config(
                self,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                log_config=None,
                access_log=False,
                date_header=False,
                timeout_keep_alive=600,
                timeout_graceful_shutdown=1,
            )
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            reply = await self._answer(requests.Request(scope, receive))
        except requests.ClientDisconnect:
            return
        try:
            await asyncio.sleep(reply.delay)
        finally:
            reply.release()
        if reply.broken:
            await self._break(reply, scope, receive)
        elif isinstance(reply.content, bytes):
            await Response(reply.content, reply.status, reply.head())(scope, receive, send)
        else:
            await StreamingResponse(reply.chunks(), reply.status, reply.head())(scope, receive, send)

    async def _answer(self, http: requests.Request) -> Reply:
        path = http.scope["path"]
        if control := CONTROLS.get(f"{http.method} {path}"):
            try:
                body = msgspec.json.decode(await http.body() or b"{}", type=dict)
                return json_reply(await run_in_threadpool(control, self.sandbox, body))
            except ValueError as error:
                return ApiError(400, str(error)).reply()
        chunks = _pull(http, asyncio.get_running_loop()) if path.endswith("/files") else [await http.body()]
        request = ApiCall(http.method, path, http.query_params, http.headers, chunks)
        return await run_in_threadpool(self.sandbox.handle, request)

    async def _break(self, reply: Reply, scope: Scope, receive: Receive) -> None:
        """Write straight to the socket and close it. The port stays open, so "refuse" acts as "drop"."""
        if reply.broken == "stall":
            with suppress(TimeoutError):
                await asyncio.wait_for(_disconnect(receive), self.sandbox.faults.stall_seconds)
        for connection in list(self.server.server_state.connections):
            if connection.transport.get_extra_info("peername") == scope["client"]:
                if reply.broken in ("cut", "cut_unframed"):
                    status = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
                    headers = "".join(f"{name}: {value}\r\n" for name, value in reply.head().items())
                    connection.transport.writelines([f"{status}{headers}\r\n".encode(), *reply.chunks()])
                connection.transport.close()
        await _disconnect(receive)


def _pull(http: requests.Request, loop: asyncio.AbstractEventLoop) -> Iterator[bytes]:
    """An upload's chunks, for a worker thread to read as they arrive."""
    stream = http.stream()

    async def read() -> bytes:
        return await anext(stream, b"")

    while chunk := asyncio.run_coroutine_threadsafe(read(), loop).result():
        yield chunk


async def _disconnect(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
