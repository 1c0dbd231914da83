"""The Dagster instance that the command line and `pairwise ui` share."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from sqlalchemy import Pool, event
from upath import UPath

from pairwise_pipeline.errors import InputError


def dagster_home(studies: UPath) -> Path:
    """DAGSTER_HOME if it is set, and otherwise a folder among the studies."""
    nearby = (studies if isinstance(studies, Path) else Path.cwd()) / ".pairwise-history"
    home = Path(os.environ.get("DAGSTER_HOME") or nearby).expanduser().absolute()
    settings = home / "dagster.yaml"
    try:
        home.mkdir(parents=True, exist_ok=True)
        if not settings.exists() or not settings.stat().st_size:
            settings.write_bytes(files(__package__).joinpath("dagster.yaml").read_bytes())
    except PermissionError:
        raise InputError(
            f"Run history cannot be kept in {home}. Set DAGSTER_HOME to a folder of yours."
        ) from None
    return home


@contextmanager
def held_open(home: Path) -> Iterator[None]:
    """Halves the time of a small study's run.

    Dagster opens a SQLite file for each event. Every commit then waits for the disk, and so does every
    close, as the last one. NORMAL can cost the newest history in a power cut, but never corrupts it.
    """
    held: dict[str, sqlite3.Connection] = {}

    def opened(connection: Any, _: Any) -> None:
        if isinstance(connection, sqlite3.Connection):
            file = connection.execute("PRAGMA database_list").fetchone()[2]
            if file.startswith(history):
                connection.execute("PRAGMA synchronous = NORMAL")
                if file not in held:
                    held[file] = sqlite3.connect(file, check_same_thread=False)
                held[file].execute("PRAGMA schema_version").fetchall()

    history = str((home / "history").resolve())
    event.listen(Pool, "connect", opened)
    try:
        yield
    finally:
        event.remove(Pool, "connect", opened)
        for connection in held.values():
            connection.close()
