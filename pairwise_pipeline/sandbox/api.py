"""The simulated APIs: which front answers a request, and the record of what was asked and billed."""

import re
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

import httpx2
import msgspec

from pairwise_pipeline.sandbox import batches, files
from pairwise_pipeline.sandbox.answers import DIALECTS, Calls
from pairwise_pipeline.sandbox.anthropic import routes as anthropic_routes
from pairwise_pipeline.sandbox.faults import COUNTED, Faults
from pairwise_pipeline.sandbox.files import FileRecord
from pairwise_pipeline.sandbox.gemini import files as gemini_files
from pairwise_pipeline.sandbox.gemini import routes as gemini_routes
from pairwise_pipeline.sandbox.openai import files as openai_files
from pairwise_pipeline.sandbox.openai import routes as openai_routes
from pairwise_pipeline.sandbox.store import Charge, Store
from pairwise_pipeline.sandbox.transport import Transport
from pairwise_pipeline.sandbox.wire import ApiCall, ApiError, Provider, Reply, json_reply, server_error

FRONTS = {"openai": openai_routes, "anthropic": anthropic_routes, "gemini": gemini_routes}


class BatchRecord(NamedTuple):
    id: str
    status: str
    metadata: dict[str, str]
    custom_ids: list[str]
    expired_custom_ids: list[str]
    input_file_id: str
    input_tokens: int
    error_codes: list[str]
    provider: Provider
    deleted: bool


class Sandbox:
    """Three providers whose state lives in `folder`, which any number of threads and processes may share."""

    def __init__(self, folder: Path, faults: Faults | None = None) -> None:
        self._store = Store(folder, faults or Faults())
        self.calls = Calls()
        self._routes: dict[str, batches.Routes] = {
            provider: {front.CALLS: self.calls.answer, **front.ROUTES} for provider, front in FRONTS.items()
        }

    @property
    def faults(self) -> Faults:
        return self._store.faults

    @faults.setter
    def faults(self, faults: Faults) -> None:
        self._store.faults = faults

    def arm(self, **counts: int) -> None:
        """Make counted faults fire so many more times, in whichever process: `arm(download_cut=2)`."""
        for name, count in counts.items():
            if name not in COUNTED or not isinstance(count, int) or count < 0:
                raise ValueError(
                    f"Cannot arm {name}={count!r}. Give a count for one of: {', '.join(COUNTED)}."
                )
        with self._store.transaction():
            for name, count in counts.items():
                self._store.add("armed", name, count)

    def disarm(self) -> None:
        """Cancel the faults that `arm` added and that have not fired yet."""
        with self._store.transaction():
            self._store.rows("DELETE FROM counters WHERE kind = 'armed'")

    def transport(self) -> httpx2.BaseTransport:
        """Give this to `httpx2.Client(transport=...)`. The host in the base URL is never looked up."""
        return Transport(self.handle)

    def close(self) -> None:
        self._store.close()

    def bill(self) -> list[Charge]:
        """Every billed answer, downloaded or not. A batch is billed when it ends."""
        with self._store.transaction():
            self._catch_up()
            charges = map(Charge._make, self._store.rows("SELECT * FROM bill ORDER BY rowid"))
            # SQLite returns truth values as numbers.
            return [charge._replace(lost=bool(charge.lost), stored=bool(charge.stored)) for charge in charges]

    def batches(self) -> list[BatchRecord]:
        """Every batch of every key, oldest first, apart from the colleagues'."""
        return self._batches(colleague=False)

    def colleagues(self) -> list[BatchRecord]:
        """The batches that the switch `colleague_batches` made. They are on no bill."""
        return self._batches(colleague=True)

    def _batches(self, colleague: bool) -> list[BatchRecord]:
        records = []
        with self._store.transaction():
            self._catch_up()
            for batch in self._store.load("1"):
                if batch.colleague != colleague:
                    continue
                sql = "SELECT custom_ids, expired_custom_ids FROM batch_lines WHERE id = ?"
                sent, expired = map(msgspec.json.decode, self._store.rows(sql, batch.id)[0])
                records.append(
                    BatchRecord(
                        id=batch.id,
                        status=batch.status,
                        metadata=batch.metadata or {},
                        custom_ids=sent,
                        expired_custom_ids=expired,
                        input_file_id=batch.input_file_id,
                        input_tokens=batch.tokens,
                        error_codes=[error["code"] for error in batch.errors],
                        provider=batch.provider,
                        deleted=batch.deleted,
                    )
                )
        return records

    def files(self) -> list[FileRecord]:
        """The files of every key that still exist, oldest first."""
        with self._store.transaction():
            self._catch_up()
            return files.existing(self._store, "purpose != 'colleague'")

    def handle(self, request: ApiCall) -> Reply:
        """Answer one HTTP request. Both the transport and the server come through here."""
        if self.faults.outage == "refused":
            return Reply(broken="refuse")
        request.path = request.path.removeprefix("/openai")  # Azure's prefix
        try:
            self._read(request)
            with self._store.transaction():
                try:
                    return self._route(request)
                except ApiError as error:  # the transaction must commit, so that the fault counts as fired
                    return self.error_reply(request, error)
        except ApiError as error:
            return self.error_reply(request, error)
        finally:
            if request.upload:
                request.upload.unlink(missing_ok=True)

    def error_reply(self, request: ApiCall, error: ApiError) -> Reply:
        """The error as the request's provider would send it."""
        return DIALECTS[request.provider].error_reply(error, self.faults)

    def _read(self, request: ApiCall) -> None:
        try:
            if request.headers.get("content-type", "").startswith("multipart/form-data"):
                openai_files.read_form(request, self._store.contents)
            elif gemini_files.is_piece(request):
                gemini_files.read_piece(request, self._store.contents)
            elif raw := b"".join(request.chunks):
                request.body, request.size = msgspec.json.decode(raw, type=dict), len(raw)
        except ValueError:
            raise ApiError(400, "We could not parse the body of your request.") from None

    def _route(self, request: ApiCall) -> Reply:
        if self.faults.outage == "503":
            raise server_error(503)
        if gemini_files.is_piece(request):  # the pieces of an upload are sent without a key
            return gemini_files.add_piece(self._store, request)
        provider = request.provider
        key = FRONTS[provider].api_key(request)
        if self.faults.required_key not in (None, key):
            raise ApiError(401, "Incorrect API key provided.", "invalid_api_key")
        # The same key is a different account at each provider.
        account = key if provider == "openai" else f"{provider} {key}"
        if provider == "anthropic":
            account = anthropic_routes.workspace(request, self.faults) or account
        request.owner = sha256(account.encode()).hexdigest()[:16]
        for pattern, route in self._routes[provider].items():
            if match := re.fullmatch(pattern, f"{request.method} {request.path}"):
                reply = route(self._store, request, *match.groups())
                return reply if isinstance(reply, Reply) else json_reply(reply)
        raise ApiError(404, f"Invalid URL ({request.method} {request.path})")

    def _catch_up(self) -> None:
        for batch in self._store.load("ended IS NULL"):
            batches.advance(self._store, batch)
