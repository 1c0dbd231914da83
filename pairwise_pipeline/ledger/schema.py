"""The ledger's tables, made from the classes in rows.py."""

from collections.abc import Iterable
from enum import StrEnum
from types import NoneType
from typing import Annotated, Any, Union, get_args, get_origin

import sqlalchemy as sa

from pairwise_pipeline.ledger import rows

REVISION = "0006"
metadata = sa.MetaData()
_TYPES = {int: sa.BigInteger, float: sa.Double, bool: sa.Boolean, str: sa.Text, bytes: sa.LargeBinary}


class _Word(sa.TypeDecorator[StrEnum]):
    """An enum, stored as its text."""

    impl, cache_ok = sa.Text, True

    def __init__(self, words: type[StrEnum]) -> None:
        super().__init__()
        self.words = words

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> StrEnum | None:
        return None if value is None else self.words(value)


def _column(name: str, hint: Any, primary: bool) -> sa.Column[Any]:
    kinds = get_args(hint) if get_origin(hint) is Union else (hint,)
    kind = kinds[0]
    if get_origin(kind) is Annotated:
        stored = get_args(kind)[1]
    elif get_origin(kind) in (dict, list):
        stored = sa.JSON
    else:
        stored = _TYPES.get(kind) or _Word(kind)
    nullable = NoneType in kinds
    counted = not (primary or nullable) and kind in (int, float, bool, rows.Small)
    default = rows.State.WAITING.value if kind is rows.State else "0" if counted else None
    return sa.Column(
        name, stored, primary_key=primary, autoincrement=False, nullable=nullable, server_default=default
    )


def _table(name: str, row: type, key: Iterable[str] = ("key",)) -> sa.Table:
    return sa.Table(name, metadata, *(_column(n, hint, n in key) for n, hint in row.__annotations__.items()))


study = _table("study", rows.StudyRow)
samples = _table("samples", rows.Sample)
texts = _table("texts", rows.SampleText)
contexts = _table("contexts", rows.Context, ["digest"])
old_samples = _table("old_samples", rows.OldSample, ["id"])
requests = _table("requests", rows.Request)
answers = _table("answers", rows.PaidAnswer, ["batch", "request"])
batches = _table("batches", rows.Batch)
rounds = _table("rounds", rows.Round, ["round"])
troubles = _table("troubles", rows.Trouble, ["activity"])
outputs = _table("outputs", rows.Output, ["name"])

sa.Index("requests_by_state", requests.c.state, requests.c.key)
sa.Index(
    "stale_requests", requests.c.state, sqlite_where=requests.c.stale == 1, postgresql_where=sa.text("stale")
)
