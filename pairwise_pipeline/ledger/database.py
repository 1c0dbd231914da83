"""The connection to a study's ledger: SQLite in its folder, or a schema in PostgreSQL."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import lru_cache
from hashlib import sha256
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import Any

import sqlalchemy as sa
from filelock import FileLock, Timeout
from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.schema import REVISION

# A row, with its columns as attributes.
Record = Any

_SQLITE = "ledger.sqlite"
_SCHEMA_NOTE = "ledger-schema.txt"
_FEW_VALUES, _VALUES_PER_STATEMENT = 100, 8000
_ROWS_PER_FETCH = 8192
# Alembic keeps the running migration in module globals.
_MIGRATING = Lock()


def exists(home: UPath) -> bool:
    return (home / _SQLITE).exists() or (home / _SCHEMA_NOTE).exists()


def chunks(items: Sequence[Any], size: int = _VALUES_PER_STATEMENT) -> Iterator[Sequence[Any]]:
    return (items[at : at + size] for at in range(0, len(items), size))


def among(column: sa.ColumnElement[int], keys: Iterable[int]) -> Iterator[sa.ColumnElement[bool]]:
    """Conditions that together select these keys. Binding a million values would cost more than the query."""
    for part in chunks(sorted(set(keys))):
        if part[-1] - part[0] == len(part) - 1:
            yield column.between(part[0], part[-1])
        elif len(part) < _FEW_VALUES:
            # With bound values, the compiled statement serves again.
            yield column.in_(part)
        else:
            yield column.op("IN", is_comparison=True)(
                sa.literal_column(f"({','.join(f'{key:d}' for key in part)})")
            )


@lru_cache(maxsize=256)
def _engine(url: str | sa.URL, postgres: bool) -> sa.Engine:
    """It holds no connection. It is kept for its compiled statements, which every sensor tick uses again."""
    return sa.create_engine(
        url,
        # Transactions are begun by hand, to say whether they will write.
        isolation_level="AUTOCOMMIT",
        poolclass=sa.NullPool,
        hide_parameters=True,
        query_cache_size=100,
        connect_args={"connect_timeout": 10} if postgres else {"timeout": 120},
    )


class Database:
    """One connection, for one thread. A ledger stays in the database where it was made."""

    def __init__(self, home: UPath) -> None:
        self._home, self._locks = home, 0
        url = os.environ.get("PAIRWISE_DATABASE_URL")
        if local := isinstance(home, Path):
            home.mkdir(exist_ok=True)
        if local and ((home / _SQLITE).exists() or not (url or exists(home))):
            self._schema: str | None = None
            url_or_file: Any = sa.URL.create("sqlite", database=str(home / _SQLITE))
        elif url and url.startswith("postgres"):
            self._schema = self._schema_name()
            url_or_file = re.sub(r"^postgres(ql)?://", "postgresql+psycopg2://", url)
        else:
            raise InputError(
                f"{home.parent}: this study's ledger belongs in PostgreSQL. "
                "Set PAIRWISE_DATABASE_URL to the postgresql:// address of its database."
            )
        self._connection, self._depth = _engine(url_or_file, bool(self._schema)).connect(), 0
        self._run(f"SET search_path TO {self._schema}" if self._schema else "PRAGMA cache_size = -64000")
        if self._revision() != REVISION:
            with self.lock():
                self._migrate()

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

    def _migrate(self) -> None:
        from alembic import command, config, util

        if self._schema:
            self._run(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
        else:
            # A page of the usual size would hold one essay, and stand half empty.
            self._run("PRAGMA page_size = 16384")
            self._run("PRAGMA journal_mode = WAL")
        settings = config.Config(attributes={"connection": self._connection})
        settings.set_main_option("script_location", "pairwise_pipeline.ledger:migrations")
        try:
            with _MIGRATING, self.writing():
                command.upgrade(settings, "head")
        except util.CommandError:
            raise InputError(
                f"{self._home.parent}: a newer pairwise-pipeline wrote this ledger. Upgrade to open it."
            ) from None

    def close(self) -> None:
        self._connection.close()

    def _run(self, sql: str, values: tuple[Any, ...] | None = None) -> sa.CursorResult[Any]:
        return self._connection.exec_driver_sql(sql, values)

    def execute(self, statement: Any, rows: Any = None) -> sa.CursorResult[Any]:
        return self._connection.execute(statement, rows)

    def rows(self, statement: Any) -> list[Record]:
        return list(self.execute(statement).all())

    def all_columns(self, statement: Any) -> list[tuple[Any, ...]]:
        """The whole result, as columns."""
        with self.execute(statement) as result:
            return list(zip(*result.cursor.fetchall(), strict=True)) or [()] * len(result.keys())

    def columns(self, statement: Any) -> Iterator[list[tuple[Any, ...]]]:
        """A large result in stretches, each as columns. It skips SQLAlchemy's rows, for speed."""
        with self.execute(statement) as result:
            while rows := result.cursor.fetchmany(_ROWS_PER_FETCH):
                yield list(zip(*rows, strict=True))

    def insert(self, table: sa.Table, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Many rows to a statement: several times as fast as executemany, on both databases."""
        row = f"({','.join(['%s' if self._schema else '?'] * len(names))})"
        head = f"INSERT INTO {table.name} ({','.join(names)}) VALUES "
        for part in chunks(rows, _VALUES_PER_STATEMENT // len(names)):
            self._run(head + ",".join([row] * len(part)), tuple(chain.from_iterable(part)))

    @contextmanager
    def _transaction(self, begin: str, end: str) -> Iterator[None]:
        """Transactions nest: the outermost decides."""
        outermost = not self._depth
        if outermost:
            self._run(begin)
        self._depth += 1
        try:
            yield
            if outermost:
                self._run(end)
        except BaseException:
            # After a full disk SQLite has rolled back already, and an interrupted connection is closed.
            if outermost:
                self._abort()
            raise
        finally:
            self._depth -= 1

    def _abort(self) -> None:
        with suppress(sa.exc.SQLAlchemyError):
            self._run("ROLLBACK")

    def writing(self, keep: bool = True) -> AbstractContextManager[None]:
        """All or nothing. With `keep` false, a rehearsal: the changes can be read, and are then undone."""
        return self._transaction(
            "BEGIN" if self._schema else "BEGIN IMMEDIATE", "COMMIT" if keep else "ROLLBACK"
        )

    def reading(self) -> AbstractContextManager[None]:
        """One consistent view."""
        return self._transaction(
            "BEGIN ISOLATION LEVEL REPEATABLE READ" if self._schema else "BEGIN", "COMMIT"
        )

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
        with self.lock(wait=False) as held:
            return not held
