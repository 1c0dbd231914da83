"""The calls to Anthropic, over plain HTTP: its SDK is slow to load, and holds a whole batch in memory."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from hashlib import sha256
from itertools import islice
from typing import IO, Any
from urllib.parse import quote

import httpx2

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.providers.anthropic.answers import id_prefix, is_out_of_credit
from pairwise_pipeline.providers.base import (
    Absent,
    BatchState,
    Dialect,
    Fault,
    Handle,
    Intent,
    Lines,
    ProviderError,
    Refusal,
    RemoteBatch,
    Undecided,
)
from pairwise_pipeline.providers.http import POLL_TIMEOUT, PlainClient, RequestFile, StatusError, timestamp

_BATCHES = "/v1/messages/batches"
# The whole batch travels in the call that creates it.
_CREATE_TIMEOUT = httpx2.Timeout(600, connect=10)
# How far a batch's time of creation may lie outside the call that created it.
_CLOCK_SLACK = 900
_LINES_FOR_PROOF = 20
_WORKSPACE_HEADER, _WORKSPACE_VARIABLE = "anthropic-workspace-id", "ANTHROPIC_WORKSPACE_ID"
_CUSTOM_ID = re.compile(r'"custom_id"\s*:\s*"([^"]*)"')


def _path(batch_id: str) -> str:
    return f"{_BATCHES}/{quote(batch_id, safe='')}"


def _chosen_workspace() -> str | None:
    workspace = os.environ.get(_WORKSPACE_VARIABLE, "").strip()
    if not (workspace.isascii() and workspace.isprintable()):
        raise InputError(f"{_WORKSPACE_VARIABLE} holds characters that no id has. Correct it, or unset it.")
    return workspace or None


def _sent_to(handle: Handle | None) -> dict[str, str]:
    """The header for a call about a batch, which stays in its workspace whatever the variable says now."""
    workspace = (handle or {}).get("workspace")
    return {_WORKSPACE_HEADER: workspace} if workspace else {}


def _size(batch: dict[str, Any]) -> int:
    return sum((batch.get("request_counts") or {}).values())


def read_batch(batch: dict[str, Any]) -> RemoteBatch:
    """Every batch ends as "ended". Only its counts and stamps show how."""
    word, counts = batch.get("processing_status") or "unknown", batch.get("request_counts") or {}
    if word != "ended":
        state = BatchState.CANCELLING if word == "canceling" else BatchState.RUNNING
    elif batch.get("cancel_initiated_at") or counts.get("canceled"):
        state = BatchState.CANCELLED
    else:
        state = BatchState.EXPIRED if counts.get("expired") else BatchState.COMPLETED
    ready = state.ended and bool(batch.get("results_url"))
    return RemoteBatch(
        id=batch["id"],
        state=state,
        word=state.value if state.ended else word,
        completed=counts.get("succeeded") or 0,
        expires_at=timestamp(batch.get("expires_at")),
        ended_at=timestamp(batch.get("ended_at")),
        # The path is made from the id, so that the key never goes to an address that a reply names.
        results={"output": batch["id"]} if ready else {},
        results_pending=state.ended and not ready,
    )


class AnthropicClient(PlainClient):
    """Its handle is what tells a batch of ours from the others in the workspace. All times are the server's.

    since, until: when ours can have been created.
    key: a short digest of the key that it was created with.
    workspace: the one that it was sent to, if the call named one.
    others: the batches of that time that are known not to be ours.
    unread: those that could be ours, each with the time since which it cannot be read, or None.
    """

    free_path = "/v1/models"
    key_header = "authorization", "Bearer "
    live_path = "/v1/messages"
    live_line = b'{"custom_id":"","result":{"type":"succeeded","message":%b}}'

    def __init__(self, dialect: Dialect, key: str | None, transport: httpx2.BaseTransport | None) -> None:
        super().__init__(dialect, key, transport)
        self.http.headers["anthropic-version"] = "2026-10-21"
        # A key that reaches several workspaces must name one. A blank header is refused for any key.
        self._workspace = _chosen_workspace() if key else None
        if self._workspace:
            self.http.headers[_WORKSPACE_HEADER] = self._workspace
        self._key_mark = sha256((key or "").encode()).hexdigest()[:8]
        # The batches made here. The list may not show them yet, and `find` must not take one for the next.
        self._made: list[str] = []

    def interpret(self, failure: StatusError) -> None:
        if is_out_of_credit(failure.error):
            failure.fault = Fault.REJECTED
        if failure.status == 400 and _WORKSPACE_HEADER in str(failure):
            failure.explain(Fault.KEY, f"Set {_WORKSPACE_VARIABLE} to the id of one of the key's workspaces.")

    def _recent(self, handle: Handle | None = None) -> tuple[float, list[dict[str, Any]]]:
        """The server's time, and the batches from the handle's `since` on, or from a little before now."""
        since = handle["since"] if handle else None
        batches: list[dict[str, Any]] = []
        query: dict[str, Any] = {"limit": 100}
        while True:
            response = self.call("GET", _BATCHES, params=query, headers=_sent_to(handle))
            page, now = self.reply(response, "data"), time.time()
            with suppress(KeyError, ValueError):
                now = parsedate_to_datetime(response.headers["date"]).timestamp()
            since = since or now - _CLOCK_SLACK
            recent = [batch for batch in page["data"] if (timestamp(batch.get("created_at")) or now) >= since]
            batches += recent
            # The list is newest first.
            if not (recent and page.get("has_more")) or len(recent) < len(page["data"]):
                return now, batches
            query["after_id"] = recent[-1]["id"]

    def stage(self, token: str, lines: Lines) -> Handle:
        now, batches = self._recent()
        return {
            "since": now - _CLOCK_SLACK,
            "others": [batch["id"] for batch in batches] + self._made,
            "key": self._key_mark,
            "workspace": self._workspace,
        }

    def create(self, intent: Intent, lines: Lines) -> RemoteBatch:
        head, tail = b'{"requests":[', b"]}"

        def parts() -> Iterator[bytes]:
            for at, line in enumerate(lines.make()):
                yield b"," if at else head
                yield line
            yield tail

        size = len(head) + lines.size + intent.requests - 1 + len(tail)
        headers = {"content-type": "application/json", "content-length": str(size)}
        body = RequestFile(Lines(parts, size)).pieces(2**20)
        try:
            response = self.call("POST", _BATCHES, content=body, headers=headers, timeout=_CREATE_TIMEOUT)
        except StatusError as error:
            says_too_large = re.search(r"^requests:.*at most|too large", error.said)
            if error.status == 413 or (error.status == 400 and says_too_large):
                error.refusal = Refusal.TOO_LARGE
            # How a full queue is refused is not documented. A plain rate limit says how long to wait.
            elif error.fault == Fault.THROTTLED and ("queue" in error.said or error.retry_after is None):
                error.refusal = Refusal.QUEUE_FULL
            raise
        batch = read_batch(self.reply(response, "id"))
        self._made.append(batch.id)
        return batch

    def tokens(self) -> list[str]:
        return []

    def find(self, intent: Intent) -> RemoteBatch | Absent | Undecided:
        """Any new batch of the right size could be ours, or a colleague's. Only its results can tell."""
        if intent.handle is None:
            return Absent(None)
        now, batches = self._recent(intent.handle)
        until, others = intent.handle.get("until", now + _CLOCK_SLACK), list(intent.handle["others"])
        unread: dict[str, float | None] = dict(intent.handle.get("unread", {}))
        listed = {batch["id"]: batch for batch in batches}
        for batch_id, batch in listed.items():
            in_time = (timestamp(batch.get("created_at")) or 0) <= until
            if in_time and _size(batch) == intent.requests and batch_id not in others:
                unread.setdefault(batch_id, None)

        for batch_id, lost_since in list(unread.items()):
            remote = read_batch(listed[batch_id]) if batch_id in listed else None
            if remote and not remote.state.ended:
                unread[batch_id] = None
            elif not (remote and (ids := self._first_ids(batch_id, intent.handle))):
                unread[batch_id] = lost_since or now
            elif any(custom_id.startswith(id_prefix(intent.token)) for custom_id in ids):
                return remote
            else:
                others.append(batch_id)
                del unread[batch_id]

        handle = {**intent.handle, "until": until, "others": others, "unread": unread}
        # A batch that named no workspace went to its key's own. The list of another proves nothing.
        elsewhere = not handle.get("workspace") and (handle["key"] != self._key_mark or self._workspace)
        if elsewhere and listed.keys().isdisjoint(intent.handle["others"]) and not unread:
            message = "The batch was sent with another key or workspace, and this one does not show it."
            return Undecided(intent.handle, message, needs_person=True)
        if not unread:
            return Absent(handle)
        names, patience = ", ".join(unread), self.dialect.limits.missing_seconds
        if all(lost_since and now > lost_since + patience for lost_since in unread.values()):
            message = f"The batch could be {names}, whose results can no longer be read."
            return Undecided(handle, message, needs_person=True)
        message = f"The batch could be {names}. Anthropic shows whose a batch is only once it has ended."
        return Undecided(handle, message)

    def _first_ids(self, batch_id: str, handle: Handle) -> list[str]:
        """The results may be a colleague's, so little is read and nothing is kept."""
        try:
            with self.stream(f"{_path(batch_id)}/results", headers=_sent_to(handle)) as response:
                found = (_CUSTOM_ID.search(line) for line in response.iter_lines())
                return [match[1] for match in islice(filter(None, found), _LINES_FOR_PROOF)]
        except ProviderError as error:
            if error.fault != Fault.MISSING:
                raise
            return []

    def _batch(self, batch_id: str, handle: Handle | None) -> dict[str, Any]:
        response = self.call("GET", _path(batch_id), headers=_sent_to(handle), timeout=POLL_TIMEOUT)
        return self.reply(response, "id")

    def retrieve(self, batch_id: str, handle: Handle | None = None) -> RemoteBatch:
        return read_batch(self._batch(batch_id, handle))

    def cancel(self, batch_id: str, handle: Handle | None = None) -> None:
        # These statuses mean that the batch has ended meanwhile.
        path = f"{_path(batch_id)}/cancel"
        self.unless((400, 409), self.call, "POST", path, headers=_sent_to(handle), timeout=POLL_TIMEOUT)

    def download(self, batch_id: str, result: str, into: IO[bytes], handle: Handle | None = None) -> None:
        lines = _size(self._batch(batch_id, handle))
        self.download_lines(f"{_path(batch_id)}/results", lines, into, headers=_sent_to(handle))

    def discard(self, intent: Intent, batch_id: str | None, results: Mapping[str, str]) -> None:
        if batch_id:
            self.unless((404,), self.call, "DELETE", _path(batch_id), headers=_sent_to(intent.handle))
