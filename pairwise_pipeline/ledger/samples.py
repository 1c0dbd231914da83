"""Queries on samples and their texts."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database, Record, among
from pairwise_pipeline.ledger.schema import requests, samples, texts


class Sample(NamedTuple):
    key: int
    id: str
    digest: str
    current: bool
    size: int
    length: int
    holds_verdict: bool
    reference: float | None
    others: str


@dataclass(frozen=True)
class Samples:
    db: Database

    def versions(self) -> list[Record]:
        """Every text that a sample has had, the current ones first."""
        c = samples.c
        return self.db.rows(sa.select(c.key, c.id, c.digest).order_by(c.current.desc(), c.key))

    def current(self, *names: str) -> list[tuple[Any, ...]]:
        """The columns id, key and `names`, sorted by ID, so that a file's order changes nothing."""
        query = sa.select(*samples.c["id", "key", *names]).where(samples.c.current)
        rows = sorted(self.db.execute(query).cursor.fetchall())
        return list(zip(*rows, strict=True)) or [()] * (2 + len(names))

    def first(self, limit: int) -> list[Record]:
        return self.db.rows(sa.select(samples).where(samples.c.current).order_by(samples.c.key).limit(limit))

    def ids(self, keys: Sequence[int]) -> dict[int, str]:
        return dict(self.db.rows(sa.select(samples.c.key, samples.c.id).where(samples.c.key.in_(keys))))

    def replace(self, rows: Sequence[Sample], new_texts: Sequence[tuple[int, bytes]]) -> None:
        """Make `rows` the current samples, and mark the requests on any other text as stale."""
        self.db.execute(samples.update().values(current=False))
        for part in among(samples.c.key, [row.key for row in rows]):
            self.db.execute(samples.delete().where(part))
        self.db.insert(samples, Sample._fields, rows)
        self.db.insert(texts, ("key", "escaped"), new_texts)
        former = sa.select(samples.c.key).where(~samples.c.current)
        stale = requests.c.first.in_(former) | requests.c.second.in_(former)
        self.db.execute(requests.update().where(requests.c.stale != stale).values(stale=stale))

    def escaped(self, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        for part in among(texts.c.key, keys):
            yield from self.db.rows(sa.select(texts).where(part).order_by(texts.c.key))

    def texts(self, keys: Iterable[int]) -> dict[int, str]:
        return {key: json.loads(b'"%b"' % data) for key, data in self.escaped(keys)}
