"""The sandbox's state: one SQLite database, and the files' contents beside it."""

import sqlite3
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.wire import Json, Provider, no_credit, server_error


class Charge(NamedTuple):
    """One billed answer. `verdict` is None if the answer holds no single clear one."""

    custom_id: str | None
    batch_id: str | None
    verdict: int | None
    digest1: str
    digest2: str
    model: str
    input_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    output_tokens: int
    reasoning_tokens: int
    lost: bool = False  # billed, but destroyed before it could be downloaded
    log_odds: float | None = None  # the log-odds that the judge would state for the first text
    margin: str | None = None
    stored: bool = False  # the provider keeps the request in its logs
    surcharge: str | None = None  # "us" for that region, or "priority" or "flex" for that tier


class StoredBatch(msgspec.Struct):
    """A batch of any provider. Its statuses are OpenAI's, and the other fronts translate them."""

    id: str
    endpoint: str
    input_file_id: str
    output_lifetime: int
    # The front fills these in as it reads the input.
    metadata: dict[str, str] | None = None
    model: str | None = None
    tokens: int = 0
    errors: list[Json] = []
    # `batches.admit` fills these in.
    number: int = 0
    owner: str = ""
    provider: Provider = "openai"
    created: float = 0
    total: int = 0
    switches: Json = {}  # those in force at creation, so that every process gets the same results

    expiring: int = 0  # requests that will be left unanswered
    status: str = "validating"
    stamps: dict[str, float] = {}  # when each status began
    ended: float | None = None
    completed: int = 0
    failed: int = 0  # includes the expired and the cancelled requests
    expired: int = 0
    cancelled: int = 0
    output_file_id: str | None = None
    error_file_id: str | None = None
    usage: Json | None = None
    polls_since_end: int = 0
    colleague: bool = False  # made by somebody else who has the same key
    deleted: bool = False

    def shows_results(self, faults: Faults) -> bool:
        return self.ended is not None and self.polls_since_end >= faults.late_file_polls


SCHEMA = f"""
CREATE TABLE IF NOT EXISTS files (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, owner TEXT, purpose TEXT, filename TEXT,
    bytes INTEGER, created_at INTEGER, expires_at INTEGER, deleted INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY, id TEXT UNIQUE, owner TEXT, input_file_id TEXT, created REAL, ended REAL,
    record BLOB);
CREATE INDEX IF NOT EXISTS batches_by_end ON batches (ended);
CREATE TABLE IF NOT EXISTS batch_lines (id TEXT PRIMARY KEY, custom_ids BLOB, expired_custom_ids BLOB);
CREATE TABLE IF NOT EXISTS bill ({", ".join(Charge._fields)});
CREATE TABLE IF NOT EXISTS counters (kind TEXT, name TEXT, n INTEGER, PRIMARY KEY (kind, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS uploads (id TEXT PRIMARY KEY, owner TEXT, name TEXT, filename TEXT, bytes INTEGER);
PRAGMA user_version = 3;
"""


class Store:
    """Every method but `transaction` and `path` is for use inside a transaction."""

    def __init__(self, folder: Path, faults: Faults) -> None:
        self.faults = faults
        self.contents = folder / "files"
        self.contents.mkdir(parents=True, exist_ok=True)
        self._lock = threading.Lock()
        self._discarded: list[str] = []
        self._db = sqlite3.connect(
            folder / "sandbox.db", timeout=600, isolation_level=None, check_same_thread=False
        )
        self.close = weakref.finalize(self, self._db.close)
        # Unsynced writes outlive a killed process, which is all that a simulation needs. WAL is avoided
        # because switching to it fails, without waiting, when two processes open a new folder at once.
        self._db.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = PERSIST;")
        if self.value("PRAGMA user_version") < 3:
            self._set_up()

    def _set_up(self) -> None:
        """Create the tables, or add what a folder made by an earlier release lacks."""
        with self.transaction():
            for statement in SCHEMA.split(";"):
                self.rows(statement)
            present = {row[1] for row in self.rows("PRAGMA table_info(bill)")}
            for name in Charge._fields:
                if name not in present:
                    self.rows(f"ALTER TABLE bill ADD COLUMN {name}")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Locks out all other threads and processes. Freed files leave the disk only after the commit."""
        with self._lock:
            self._discarded.clear()
            try:
                self._db.execute("BEGIN IMMEDIATE")
                yield
                self._db.commit()
            finally:
                self._db.rollback()
            for file_id in self._discarded:
                # Windows refuses to delete a file that somebody is still downloading.
                with suppress(PermissionError):
                    self.path(file_id).unlink(missing_ok=True)

    def rows(self, sql: str, *values: object) -> list[Any]:
        return self._db.execute(sql, values).fetchall()

    def value(self, sql: str, *values: object) -> Any:
        rows = self.rows(sql, *values)
        return rows[0][0] if rows else None

    def path(self, file_id: str) -> Path:
        return self.contents / file_id.replace("/", "-")

    def free(self, file_id: str) -> None:
        """Remove a deleted file's contents, unless an open batch has yet to read them."""
        needed = self.value("SELECT 1 FROM batches WHERE ended IS NULL AND input_file_id = ?", file_id)
        if not needed and self.value("SELECT deleted FROM files WHERE id = ?", file_id):
            self._discarded.append(file_id)

    def charge(self, charges: Iterable[Sequence[object]]) -> None:
        self._db.executemany(f"INSERT INTO bill VALUES ({', '.join('?' * len(Charge._fields))})", charges)

    def count(self, kind: str, name: str) -> int:
        return self.value("SELECT n FROM counters WHERE kind = ? AND name = ?", kind, name) or 0

    def add(self, kind: str, name: str, n: int = 1) -> int:
        self.rows(
            "INSERT INTO counters VALUES (?, ?, ?) ON CONFLICT (kind, name) DO UPDATE SET n = n + excluded.n",
            *(kind, name, n),
        )
        return self.count(kind, name)

    def fires(self, *names: str) -> str | None:
        """The first of these counted faults that is still due to fire, if any. Takes one off its count."""
        for name in names:
            if self.count("armed", name) > 0:
                self.add("armed", name, -1)
                return name
            if (allowed := getattr(self.faults, name)) and self.count("used", name) < allowed:
                self.add("used", name)
                return name
        return None

    def fail_if(self, name: str) -> None:
        """Answer 500 if this counted fault is still due to fire."""
        if self.fires(name):
            raise server_error()

    def require_credit(self) -> None:
        if self.faults.no_credit:
            raise no_credit(self.faults.no_credit_code)

    def load(self, where: str, *values: object, order: str = "") -> list[StoredBatch]:
        rows = self.rows(f"SELECT record FROM batches WHERE {where} ORDER BY number {order}", *values)
        return [msgspec.json.decode(record, type=StoredBatch) for (record,) in rows]

    def save(self, batch: StoredBatch) -> None:
        self.rows(
            "INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(batch.number, batch.id, batch.owner, batch.input_file_id, batch.created, batch.ended),
            msgspec.json.encode(batch),
        )
