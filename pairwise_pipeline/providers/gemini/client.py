"""The calls to Gemini, over plain HTTP: its SDK drops a batch's counts, its input file and its error."""

import re
import time
from collections.abc import Iterator, Mapping
from typing import IO, Any
from urllib.parse import quote

import httpx2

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
from pairwise_pipeline.providers.gemini.answers import cause_of, is_out_of_credit
from pairwise_pipeline.providers.http import POLL_TIMEOUT, PlainClient, RequestFile, StatusError, timestamp

_STATES = {
    "pending": BatchState.PENDING,
    "succeeded": BatchState.COMPLETED,
    "failed": BatchState.FAILED,
    "cancelled": BatchState.CANCELLED,
    "expired": BatchState.EXPIRED,
}
_UPLOAD_PIECE = 8 * 2**20
# An upload that is deleted, or is another project's, answers 403.
_NO_SUCH_FILE = (403, 404)
_DAY, _PACIFIC_OFFSET = 24 * 3600, -8 * 3600


def _path(name: str) -> str:
    """Batches are known to work only in this version of the API."""
    return f"/v1beta/{quote(name)}"


def _display_name(token: str) -> str:
    return f"pairwise-{token}"


def _count(operation: dict[str, Any], name: str) -> int:
    """Counts are strings, and absent when they are zero."""
    return int(((operation.get("metadata") or {}).get("batchStats") or {}).get(name) or 0)


class GeminiClient(PlainClient):
    """Its handle is {"file": the upload's name}."""

    free_path = "/v1beta/models"
    key_header = "x-goog-api-key", ""
    live_path = "/v1beta/models/{model}:generateContent"
    live_line = b'{"key":"","response":%b}'

    def interpret(self, failure: StatusError) -> None:
        details = str(failure.error.get("details"))
        if is_out_of_credit(failure.said):
            failure.fault = Fault.REJECTED
        elif "API_KEY_INVALID" in details:
            failure.fault = Fault.KEY
        # How long to wait is stated in the error's details, not in a header.
        if "PerDay" in details:
            failure.retry_after = _DAY - (time.time() + _PACIFIC_OFFSET) % _DAY
        elif delay := re.search(r"retryDelay\W+(\d+(?:\.\d+)?)s", details):
            failure.retry_after = float(delay[1])

    def _read(self, operation: dict[str, Any]) -> RemoteBatch:
        batch, error = operation.get("metadata") or {}, operation.get("error") or {}
        word = str(batch.get("state") or "unknown").rpartition("_STATE_")[2].lower()
        state = _STATES.get(word, BatchState.RUNNING)
        file = (batch.get("output") or operation.get("response") or {}).get("responsesFile")
        created, failed = timestamp(batch.get("createTime")), state == BatchState.FAILED and bool(error)
        completed = _count(operation, "successfulRequestCount")
        reason = cause_of(error.get("code", 2), error.get("message"))[0] if failed else None
        return RemoteBatch(
            id=operation["name"],
            state=state,
            word=word,
            completed=completed,
            expires_at=created and created + self.dialect.limits.batch_seconds,
            ended_at=timestamp(batch.get("endTime")),
            results={"output": file} if state.ended and file else {},
            # After any other ending, results that are not there never come.
            results_pending=state == BatchState.COMPLETED and not file,
            error_code=reason,
            error_message=error.get("message") if failed else None,
            refusal=Refusal.QUEUE_FULL if reason == "resource_exhausted" and not completed else None,
        )

    def stage(self, token: str, lines: Lines) -> Handle:
        try:
            return self._upload(token, lines)
        except StatusError as error:
            if error.status == 413:
                error.refusal = Refusal.TOO_LARGE
            raise

    def _upload(self, token: str, lines: Lines) -> Handle:
        headers = {
            "x-goog-upload-protocol": "resumable",
            "x-goog-upload-command": "start",
            "x-goog-upload-header-content-length": str(lines.size),
            "x-goog-upload-header-content-type": "application/jsonl",
        }
        file = {
            "display_name": _display_name(token),
            "mime_type": "application/jsonl",
            "size_bytes": lines.size,
        }
        response = self.call("POST", "/upload/v1beta/files", json={"file": file}, headers=headers)
        if "x-goog-upload-url" not in response.headers:
            raise ProviderError(Fault.UNCLEAR, f"{self.host} did not say where to send the upload.")
        # The texts go to the study's server, also where a gateway passes on another address.
        base = self.http.base_url
        url = httpx2.URL(response.headers["x-goog-upload-url"]).copy_with(
            scheme=base.scheme, netloc=base.netloc
        )
        sent = 0
        for piece in RequestFile(lines).pieces(_UPLOAD_PIECE):
            command = "upload, finalize" if sent + len(piece) == lines.size else "upload"
            headers = {"x-goog-upload-offset": str(sent), "x-goog-upload-command": command}
            response = self.call("POST", str(url), content=piece, headers=headers)
            sent += len(piece)
        return {"file": self.reply(response, "file")["file"]["name"]}

    def create(self, intent: Intent, lines: Lines) -> RemoteBatch:
        source = {"fileName": (intent.handle or {})["file"]}
        batch = {"displayName": _display_name(intent.token), "inputConfig": source}
        model = _path(f"models/{self.dialect.model}")
        try:
            response = self.call("POST", f"{model}:batchGenerateContent", json={"batch": batch})
        except StatusError as error:
            if error.fault == Fault.THROTTLED and error.retry_after is None:
                error.refusal = Refusal.QUEUE_FULL  # Gemini does not say what the limit is.
            elif error.status == 403 and "File" in error.said:
                error.fault, error.refusal = Fault.THROTTLED, Refusal.TOO_EARLY
            elif error.status == 400 and re.search(
                r"too (large|many)|exceeds? the (maximum|limit)", error.said
            ):
                error.refusal = Refusal.TOO_LARGE
            elif error.status == 400 and "Precondition check failed" in error.said:
                error.explain(
                    Fault.REJECTED, "The free tier has no batches: set up billing for the key's project."
                )
            elif error.status == 404:
                error.fault = Fault.REJECTED  # The model is unknown.
            raise
        return self._read(self.reply(response, "name"))

    def _listed(self, what: str, field: str) -> Iterator[dict[str, Any]]:
        """Read every page, since any can be empty and no order is promised. A size must be asked for."""
        query: dict[str, Any] = {"pageSize": 100}
        while True:
            page = self.reply(self.call("GET", _path(what), params=query))
            yield from page.get(field) or ()
            if not page.get("nextPageToken"):
                return
            query["pageToken"] = page["nextPageToken"]

    def tokens(self) -> list[str]:
        names = (
            (each.get("metadata") or {}).get("displayName") for each in self._listed("batches", "operations")
        )
        return [str(name).removeprefix(_display_name("")) for name in names]

    def find(self, intent: Intent) -> RemoteBatch | Absent | Undecided:
        for operation in self._listed("batches", "operations"):
            if (operation.get("metadata") or {}).get("displayName") == _display_name(intent.token):
                return self._read(operation)
        # A list proves nothing if this key cannot see the upload either.
        file = intent.handle and intent.handle["file"]
        if file and not self.unless(_NO_SUCH_FILE, self.call, "GET", _path(file)):
            return Undecided(intent.handle, f"The provider cannot find the upload {file}.", needs_person=True)
        return Absent(intent.handle)

    def _operation(self, batch_id: str) -> dict[str, Any]:
        try:
            return self.reply(self.call("GET", _path(batch_id), timeout=POLL_TIMEOUT), "name")
        except StatusError as error:
            # Some finished batches answer 503 to every poll, although the list shows them.
            for operation in self._listed("batches", "operations") if error.status == 503 else ():
                if operation.get("name") == batch_id:
                    return operation
            raise

    def retrieve(self, batch_id: str, handle: Handle | None = None) -> RemoteBatch:
        return self._read(self._operation(batch_id))

    def cancel(self, batch_id: str, handle: Handle | None = None) -> None:
        """Cancelling a finished batch can destroy its answers, so this looks first. A short race remains."""
        operation = self._operation(batch_id)
        done = _count(operation, "successfulRequestCount") + _count(operation, "failedRequestCount")
        if not (self._read(operation).state.ended or 0 < _count(operation, "requestCount") <= done):
            self.unless(
                (400, 409), self.call, "POST", f"{_path(batch_id)}:cancel", json={}, timeout=POLL_TIMEOUT
            )

    def download(self, batch_id: str, result: str, into: IO[bytes], handle: Handle | None = None) -> None:
        lines = _count(self._operation(batch_id), "requestCount")
        self.download_lines(f"{_path(result)}:download?alt=media", lines, into)

    def discard(self, intent: Intent, batch_id: str | None, results: Mapping[str, str]) -> None:
        if intent.handle:
            uploads = [intent.handle["file"]]
        else:
            # An upload whose reply was lost can be found only by its name.
            files = self._listed("files", "files")
            uploads = [
                file["name"] for file in files if file.get("displayName") == _display_name(intent.token)
            ]
        for name in uploads:
            self.unless(_NO_SUCH_FILE, self.call, "DELETE", _path(name))
        # A result file cannot be deleted by itself. It goes with its batch.
        if batch_id:
            self.unless((404,), self.call, "DELETE", _path(batch_id))
