"""The connection to a study's ledger: SQLite in its folder, or a schema in PostgreSQL."""

import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from itertools import batched, chain
from pathlib import Path
from threading import Lock
from typing import Any, cast

import sqlalchemy as sa
from filelock import FileLock, Timeout
from upath import UPath

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.schema import REVISION, metadata

_SQLITE = "ledger.sqlite"
_SCHEMA_NOTE = "ledger-schema.txt"
# What a copy of a ledger needs.
FILES = (_SQLITE, f"{_SQLITE}-wal", _SCHEMA_NOTE)
VALUES_PER_STATEMENT = 8000
_BUSY_SECONDS = 120
_ROWS_PER_FETCH = 8192
# Alembic keeps the running migration in module globals.
_MIGRATING = Lock()


def exists(home: UPath) -> bool:
    return (home / _SQLITE).exists() or (home / _SCHEMA_NOTE).exists()


def is_read_only(home: UPath) -> bool:
    """SQLite cannot even read a ledger where it cannot write its log."""
    places = (home, home / _SQLITE)
    return all(isinstance(p, Path) and p.exists() for p in places) and not all(
        os.access(str(p), os.W_OK) for p in places
    )


def among(column: sa.ColumnElement[int], keys: Iterable[int]) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that together select these keys."""
    for part in batched(sorted(set(keys)), VALUES_PER_STATEMENT, strict=False):
        yield column.between(part[0], part[-1]) if part[-1] - part[0] == len(part) - 1 else column.in_(part)


def shares_history(home: UPath, other: UPath, token: str | None) -> bool:
    """Whether the ledger in `other` is the one in `home`, or has the batch with this token."""
    if (note := other / _SCHEMA_NOTE).exists():
        return (home / _SCHEMA_NOTE).exists() and note.read_text() == (home / _SCHEMA_NOTE).read_text()
    if not (token and isinstance(other, Path) and (other / _SQLITE).exists()):
        return False
    with suppress(sqlite3.Error), closing(sqlite3.connect(other / _SQLITE)) as ledger:
        return bool(ledger.execute("SELECT 1 FROM batches WHERE token = ?", [token]).fetchone())
    return False


def _damaged(file: object, cause: object) -> Stopped:
    return Stopped(
        f"{file}, the study's record of what was bought, is damaged ({cause}). Nothing was sent or "
        "overwritten. Put back the newest backup of the .pairwise folder. Without one, the files in results/ "
        "still stand, and `pairwise score` can score results/judgments.csv again."
    )


def _explain_damage(context: sa.engine.ExceptionContext) -> None:
    error = context.original_exception
    if getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        raise _damaged(context.engine and context.engine.url.database, error)


@lru_cache(maxsize=256)
def _engine(url: str | sa.URL, postgres: bool) -> sa.Engine:
    """It holds no connection. It is kept for its compiled statements, which every sensor tick uses again."""
    engine = sa.create_engine(
        url,
        # Transactions are begun by hand, to say whether they will write.
        isolation_level="AUTOCOMMIT",
        poolclass=sa.NullPool,
        hide_parameters=True,
        query_cache_size=100,
        connect_args={"connect_timeout": 10} if postgres else {"timeout": _BUSY_SECONDS},
    )
    sa.event.listen(engine, "handle_error", _explain_damage)
    return engine


@dataclass
class Transaction:
    # The block that writes may change this, once it has seen what its changes lead to.
    keep: bool


class Database:
    """One connection, for one thread. A ledger stays in the database where it was made."""

    def __init__(self, home: UPath) -> None:
        self._home, self._locks, self._depth = home, 0, 0
        self._schema: str | None = None
        url = os.environ.get("PAIRWISE_DATABASE_URL")
        if local := isinstance(home, Path):
            # It holds the samples' texts, so only its owner may read it.
            home.mkdir(0o700, exist_ok=True)
        if local and ((home / _SQLITE).exists() or not (url or exists(home))):
            self._open_file(home / _SQLITE)
        elif url and url.startswith("postgres"):
            self._schema = self._schema_name()
            self._connection = _engine(
                re.sub(r"^postgres(ql)?:", "postgresql+psycopg2:", url), True
            ).connect()
            self._run(f"SET search_path TO {self._schema}")
        else:
            raise InputError(
                f"{home.parent}: this study's ledger belongs in PostgreSQL. "
                "Set PAIRWISE_DATABASE_URL to the postgresql:// address of its database."
            )
        if (revision := self._revision()) is None and not self._schema:
            self.close()
            raise _damaged(home / _SQLITE, "it is empty")
        if revision != REVISION:
            with self.lock():
                if self._revision():
                    self._migrate()
                else:
                    self._create_tables()

    def _connect(self, file: UPath) -> None:
        self._connection = _engine(sa.URL.create("sqlite", database=str(file)), False).connect()
        self._run("PRAGMA cache_size = -64000")

    def _open_file(self, file: UPath) -> None:
        if not file.exists():
            with ExitStack() as stack:
                self._acquire(stack, wait=True)
                if not file.exists():
                    self._create_file(file)
        self._connect(file)

    def _create_file(self, file: UPath) -> None:
        """It gets its name only once it is whole, so a ledger without tables is always a damaged one."""
        draft = file.with_suffix(".new")
        draft.unlink(missing_ok=True)
        self._connect(draft)
        with closing(self):
            # A page of the usual size would hold one essay, and stand half empty.
            self._run("PRAGMA page_size = 16384")
            self._create_tables()
            self._run("PRAGMA journal_mode = WAL")
        draft.rename(file)

    @property
    def is_shared(self) -> bool:
        """Whether a copy of the study's folder would use this same ledger."""
        return bool(self._schema)

    def _schema_name(self) -> str:
        note = self._home / _SCHEMA_NOTE
        if note.exists() and re.fullmatch(r"\w+", name := note.read_text().strip(), re.ASCII):
            return name
        plain = re.sub(r"\W", "_", self._home.parent.name.lower(), flags=re.ASCII)[:40]
        name = f"pairwise_{plain}_{sha256(str(self._home).encode()).hexdigest()[:10]}"
        note.write_text(name)
        return name

    def _revision(self) -> str | None:
        if not sa.inspect(self._connection).has_table("alembic_version"):
            return None
        return self._run("SELECT version_num FROM alembic_version").scalar()

    def _create_tables(self) -> None:
        with self.writing():
            if self._schema:
                self._run(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
            metadata.create_all(self._connection, checkfirst=False)
            self._run("INSERT INTO study (key) VALUES (1)")
            self._run("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)")
            self._run(f"INSERT INTO alembic_version VALUES ('{REVISION}')")

    def _migrate(self) -> None:
        from alembic import command, config, util

        if isinstance(self._home, Path):
            with suppress(PermissionError):  # The folder belongs to somebody else.
                self._home.chmod(0o700)
        settings = config.Config(attributes={"connection": self._connection})
        settings.set_main_option("script_location", "pairwise_pipeline.ledger:migrations")
        try:
            with _MIGRATING, self.writing():
                command.upgrade(settings, "head")
        except util.CommandError:
            raise InputError(
                f"{self._home.parent}: a newer pairwise-pipeline wrote this ledger. Upgrade to open it."
            ) from None

    def flush(self) -> None:
        """Move what is committed from SQLite's write-ahead log into the file that backups and syncs copy."""
        if not (self._schema or self._depth):
            # With a reader at work or a full disk, the rest is moved the next time.
            with suppress(sa.exc.SQLAlchemyError):
                self._run("PRAGMA busy_timeout = 0")
                try:
                    self._run("PRAGMA wal_checkpoint(TRUNCATE)").all()
                finally:
                    self._run(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def close(self) -> None:
        self._connection.close()

    def _run(self, sql: str, values: tuple[Any, ...] | None = None) -> sa.CursorResult[Any]:
        return self._connection.exec_driver_sql(sql, values)

    def execute(self, statement: Any, rows: Any = None) -> sa.CursorResult[Any]:
        return self._connection.execute(statement, rows)

    def rows[T](self, row: Callable[..., T], statement: Any) -> list[T]:
        return [row(*values) for values in self.execute(statement).all()]

    def pairs(self, statement: Any) -> dict[Any, Any]:
        """A result of two columns, as a look-up from the first to the second."""
        rows: Any = self.execute(statement).all()
        return dict(rows)

    def raw_rows(self, statement: Any) -> Iterator[tuple[Any, ...]]:
        """The driver's own rows, which are quicker than SQLAlchemy's. Enums and JSON stay text."""
        return iter(cast(Iterable[tuple[Any, ...]], self.execute(statement).cursor))

    def all_columns(self, statement: Any) -> list[tuple[Any, ...]]:
        """The whole result, as columns."""
        with self.execute(statement) as result:
            return list(zip(*result.cursor.fetchall(), strict=True)) or [()] * len(result.keys())

    def columns(self, statement: Any) -> Iterator[list[tuple[Any, ...]]]:
        """A large result in parts, each as columns. It skips SQLAlchemy's rows, for speed."""
        with self.execute(statement) as result:
            while rows := result.cursor.fetchmany(_ROWS_PER_FETCH):
                yield list(zip(*rows, strict=True))

    def insert(self, table: sa.Table, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Many rows to a statement: several times as fast as executemany, on both databases."""
        row = f"({','.join(['%s' if self._schema else '?'] * len(names))})"
        head = f"INSERT INTO {table.name} ({','.join(names)}) VALUES "
        for part in batched(rows, VALUES_PER_STATEMENT // len(names), strict=False):
            self._run(head + ",".join([row] * len(part)), tuple(chain.from_iterable(part)))

    @contextmanager
    def _transaction(self, begin: str, keep: bool = True) -> Iterator[Transaction]:
        """Inside another transaction, it is a savepoint."""
        commit, undo = "COMMIT", ["ROLLBACK"]
        if self._depth:
            begin = f"SAVEPOINT level_{self._depth}"
            commit, undo = f"RELEASE {begin}", [f"ROLLBACK TO {begin}", f"RELEASE {begin}"]
        self._run(begin)
        self._depth += 1
        try:
            yield (transaction := Transaction(keep))
            for sql in [commit] if transaction.keep else undo:
                self._run(sql)
        except BaseException:
            # After a full disk SQLite has rolled back already, and an interrupted connection is closed.
            with suppress(sa.exc.SQLAlchemyError):
                for sql in undo:
                    self._run(sql)
            raise
        finally:
            self._depth -= 1

    def writing(self, keep: bool = True) -> AbstractContextManager[Transaction]:
        """All or nothing. With `keep` false, a rehearsal: the changes can be read, and are then undone."""
        return self._transaction("BEGIN" if self._schema else "BEGIN IMMEDIATE", keep)

    def reading(self) -> AbstractContextManager[object]:
        """One consistent view. Inside a transaction, it is that transaction's."""
        begin = "BEGIN ISOLATION LEVEL REPEATABLE READ" if self._schema else "BEGIN"
        return nullcontext() if self._depth else self._transaction(begin)

    @contextmanager
    def lock(self, wait: bool = True) -> Iterator[bool]:
        """Be the only one at work on this study, if the value is true.

        The lock ends with its process. So whoever holds it knows that unfinished work is a dead process's.
        """
        with ExitStack() as stack:
            held = bool(self._locks) or self._acquire(stack, wait)
            self._locks += held
            try:
                yield held
            finally:
                self._locks -= held
                if held and not self._locks:
                    self.flush()

    def _acquire(self, stack: ExitStack, wait: bool) -> bool:
        if not self._schema:
            lock = FileLock(str(self._home / "ledger.lock"))
            with suppress(Timeout):
                stack.enter_context(lock.acquire(blocking=wait))
            return lock.is_locked
        number = int(sha256(self._schema.encode()).hexdigest()[:15], 16)
        held = self._run(f"SELECT pg_{'' if wait else 'try_'}advisory_lock({number})").scalar() is not False
        if held:
            stack.callback(self._unlock, number)
        return held

    def _unlock(self, number: int) -> None:
        with suppress(sa.exc.SQLAlchemyError):  # A lost connection has released it.
            self._run(f"SELECT pg_advisory_unlock({number})")

    def busy(self) -> bool:
        """Whether another process is at work on this study."""
        with ExitStack() as stack:
            return not (self._locks or self._acquire(stack, wait=False))
