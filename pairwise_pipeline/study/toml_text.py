"""The one writer of TOML."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

import tomlkit
from tomlkit.items import Table


def toml_text(tables: Mapping[str, Mapping[str, Any]], comments: Mapping[str, str] | None = None) -> str:
    """TOML has no None, so such a value is left out.

    A comment under "table.key" goes above that key, and one under "table" at the table's end.
    """
    document, comments = tomlkit.document(), comments or {}
    for name, values in tables.items():
        table = tomlkit.table()
        for key, value in values.items():
            if value is not None:
                _comment(table, comments.get(f"{name}.{key}", ""))
                table[key] = _plain(value)
        _comment(table, comments.get(name, ""))
        document[name] = table
    return tomlkit.dumps(document)


def _plain(value: Any) -> Any:
    """In a notebook, a number is often NumPy's, and a path a Path."""
    if isinstance(value, PurePath):
        return value.as_posix()
    return value.tolist() if hasattr(value, "tolist") else value


def _comment(table: Table, text: str) -> None:
    for line in filter(None, text.split("\n")):
        table.add(tomlkit.comment(line))
