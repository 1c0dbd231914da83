"""Queries on samples and their texts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from pairwise_pipeline.ledger.database import Database, among
from pairwise_pipeline.ledger.rows import OldSample, Sample, State
from pairwise_pipeline.ledger.schema import contexts, old_samples, requests, samples, texts
from pairwise_pipeline.providers.requests import unescape


class Version(NamedTuple):
    key: int
    id: str
    digest: str
    current: bool
    group_name: str | None
    original: str
    names: int


@dataclass(frozen=True)
class Samples:
    db: Database

    def versions(self) -> list[Version]:
        """Every text that a sample has had, the current ones first."""
        query = sa.select(*samples.c[Version._fields]).order_by(samples.c.current.desc(), samples.c.key)
        return self.db.rows(Version, query)

    def addressing_judge(self) -> list[str]:
        c = samples.c
        return sorted(self.db.execute(sa.select(c.id).where(c.current, c.addresses_judge)).scalars())

    def names_replaced(self) -> int:
        return int(
            self.db.execute(sa.select(sa.func.sum(samples.c.names)).where(samples.c.current)).scalar() or 0
        )

    def duplicates(self) -> list[list[str]]:
        """The IDs of each set of samples in one group that have the same text, unless it is empty."""
        c, sets = samples.c, dict[tuple[str, str | None], list[str]]()
        written = c.current & (c.size > 0)
        repeated = sa.select(c.digest).where(written).group_by(c.digest).having(sa.func.count() > 1)
        query = sa.select(c.id, c.digest, c.group_name).where(written, c.digest.in_(repeated))
        for id_, digest, group in self.db.raw_rows(query):
            sets.setdefault((digest, group), []).append(id_)
        return sorted(sorted(ids) for ids in sets.values() if len(ids) > 1)

    def current(self, *names: str) -> list[tuple[Any, ...]]:
        """The columns id, key and `names`, sorted by ID, so that a file's order changes nothing."""
        query = sa.select(*samples.c["id", "key", *names]).where(samples.c.current)
        rows = sorted(self.db.raw_rows(query))
        return list(zip(*rows, strict=True)) or [()] * (2 + len(names))

    def anchors(self, *names: str) -> list[tuple[Any, ...]]:
        """The anchors' columns id, key and `names`, and then their old score and se."""
        query = sa.select(*samples.c["id", "key", *names], *old_samples.c["score", "se"])
        return self.db.all_columns(query.where(samples.c.key == old_samples.c.key).order_by(samples.c.key))

    def old(self) -> list[OldSample]:
        return self.db.rows(OldSample, sa.select(old_samples))

    def first(self, limit: int | None) -> list[Sample]:
        return self.db.rows(
            Sample, sa.select(samples).where(samples.c.current).order_by(samples.c.key).limit(limit)
        )

    def ids(self, keys: Sequence[int]) -> dict[int, str]:
        return self.db.pairs(sa.select(samples.c.key, samples.c.id).where(samples.c.key.in_(keys)))

    def replace(self, rows: Sequence[Sample], new_texts: Sequence[tuple[int, bytes]]) -> int:
        """Make `rows` the current samples, and mark requests on any other text, or across groups, as stale.

        Returns the number of verdicts that this sets aside.
        """
        self.db.execute(samples.update().values(current=False))
        return self._put(rows, new_texts)

    def replace_old(
        self, old: Sequence[OldSample], anchors: Sequence[Sample], new_texts: Sequence[tuple[int, bytes]]
    ) -> int:
        """Make `old` the anchor study's samples, and mark requests on any former anchor as stale.

        Returns the number of verdicts that this sets aside.
        """
        self.db.execute(old_samples.delete())
        self.db.insert(old_samples, OldSample._fields, old)
        return self._put(anchors, new_texts)

    def _put(self, rows: Sequence[Sample], new_texts: Sequence[tuple[int, bytes]]) -> int:
        for part in among(samples.c.key, [row.key for row in rows]):
            self.db.execute(samples.delete().where(part))
        self.db.insert(samples, Sample._fields, rows)
        self.db.insert(texts, ("key", "escaped"), new_texts)
        anchors = sa.select(old_samples.c.key).where(old_samples.c.key.is_not(None))
        former = sa.select(samples.c.key).where(~samples.c.current, samples.c.key.not_in(anchors))
        stale = requests.c.first.in_(former) | requests.c.second.in_(former)
        grouped = sa.exists().where(samples.c.current, samples.c.group_name.is_not(None))
        if self.db.execute(sa.select(grouped)).scalar():
            one, other = (
                sa.select(samples.c.group_name).where(samples.c.key == side).scalar_subquery()
                for side in (requests.c.first, requests.c.second)
            )
            stale |= one.is_distinct_from(other)
        counted = (requests.c.state == State.ANSWERED) & ~requests.c.stale
        set_aside: int = self.db.execute(sa.select(sa.func.count()).where(counted, stale)).scalar_one()
        self.db.execute(requests.update().where(requests.c.stale != stale).values(stale=stale))
        return set_aside

    def add_contexts(self, by_digest: Mapping[str, bytes]) -> None:
        known = set(self.db.execute(sa.select(contexts.c.digest)).scalars())
        self.db.insert(
            contexts, ("digest", "escaped"), [row for row in by_digest.items() if row[0] not in known]
        )

    def contexts(self, keys: Iterable[int]) -> dict[int, bytes]:
        """The escaped context of each of these samples that has one. Equal ones are one object."""
        digests, escaped = dict[int, str](), dict[str, bytes]()
        for part in among(samples.c.key, keys):
            query = sa.select(samples.c.key, samples.c.context).where(part, samples.c.context.is_not(None))
            digests |= self.db.pairs(query)
        for part in among(samples.c.key, {digest: key for key, digest in digests.items()}.values()):
            wanted = contexts.c.digest.in_(sa.select(samples.c.context).where(part))
            escaped |= self.db.pairs(sa.select(contexts).where(wanted))
        return {key: escaped[digest] for key, digest in digests.items()}

    def escaped(self, keys: Iterable[int]) -> Iterator[tuple[int, bytes]]:
        for part in among(texts.c.key, keys):
            yield from self.db.pairs(sa.select(texts).where(part).order_by(texts.c.key)).items()

    def texts(self, keys: Iterable[int]) -> dict[int, str]:
        return {key: unescape(data) for key, data in self.escaped(keys)}
