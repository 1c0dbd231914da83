"""The writing in a column of nested data, as evaluation tools and data sets export it."""

import ast
import json
from contextlib import suppress

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import quoted

# Where an answer is kept, with the likeliest first.
KEYS = (
    "answer",
    "completion",
    "content",
    "text",
    "message",
    "messages",
    "choices",
    "turns",
    "response",
    "output",
)
OTHER_ROLES = ("system", "developer", "user", "human", "tool")


def unnested(name: str, cells: pd.Series[str], notes: list[str]) -> pd.Series[str]:
    """The cells as they are, unless every one that is filled is a list or an object."""
    filled = cells[cells != ""]
    if not (len(filled) and filled.str.match(r"[\[{]").all()):
        return cells
    values = {row: _parsed(cell) for row, cell in filled.items()}
    if not all(isinstance(value, list | dict) for value in values.values()):
        return cells
    texts = {row: _writing(value) for row, value in values.items()}
    if unclear := [row for row, text in texts.items() if text is None]:
        raise InputError(
            f"{name}: row {unclear[0]} has nested data under {quoted(str(cells.name))}, and it is unclear "
            "which part is the writing. Put that in a column of its own. To have JSON judged as it is, put "
            "``` before and after it."
        )
    notes.append(f"{quoted(str(cells.name))} holds nested data, of which only the answers' text is read.")
    return pd.Series(texts, dtype="str").reindex(cells.index, fill_value="").str.strip()


def _parsed(cell: str) -> object:
    """pandas writes a list into a CSV file as Python does, which is not JSON."""
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(cell)
    return None


def _writing(value: object) -> str | None:
    match value:
        case str():
            return value
        case dict():
            return next((_writing(value[key]) for key in KEYS if value.get(key) is not None), None)
        case [{"role": _}, *_]:
            # Of a conversation, only the assistant's part is judged, and several turns need their questions.
            turns = [
                turn
                for turn in value
                if not isinstance(turn, dict) or str(turn.get("role")).lower() not in OTHER_ROLES
            ]
            return _writing(turns[0]) if len(turns) == 1 else None
        case list():
            parts = [_writing(part) for part in value]
            return None if None in parts else "\n\n".join(filter(None, parts))
    return None
