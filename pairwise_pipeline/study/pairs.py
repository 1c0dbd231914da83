"""A study's samples and requests, as the arrays that `ranking` takes."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np

from pairwise_pipeline.ledger.rows import ANCHOR_MARK
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints
from pairwise_pipeline.study.study import Study


@dataclass(frozen=True)
class Pairs:
    # The current samples. Those with the same text have the same number in `text`.
    ids: list[str]
    keys: Ints
    sizes: Ints
    text: Ints
    # The requests among them, with samples as positions in `ids`. `verdict` is 0 where there is none.
    request: Ints
    first: Ints
    second: Ints
    round: Ints
    verdict: Ints
    # NaN where the answer did not say.
    log_odds: Floats
    margin: Floats
    # Whether a person chose the pairs.
    chosen: bool
    # For each sample again. Equal contexts have the same number, and groups are numbered from 0.
    context: Ints
    context_sizes: Ints
    group: Ints | None
    # In a study on an older one's scale: the same with the anchors after the samples, and the requests
    # that link the two. Only there is `known` set: the old scores and their errors, NaN for the rest.
    with_anchors: Pairs | None = None
    known: tuple[Floats, Floats] | None = None

    @property
    def pairable(self) -> Ints:
        """Each sample's group, or -1 for an empty text, which loses without a call."""
        return np.where(self.sizes == 0, -1, 0 if self.group is None else self.group)

    @property
    def has_rival(self) -> Bools:
        """Whether each sample could be in a pair."""
        groups = self.pairable + 1
        return np.asarray((groups > 0) & (np.bincount(groups)[groups] > 1))

    @property
    def answered(self) -> Bools:
        return self.verdict > 0

    @property
    def judgments(self) -> tuple[Ints, Ints, Floats]:
        answered = self.answered
        return self.first[answered], self.second[answered], (self.verdict[answered] == 1).astype(float)

    def fit(self) -> Fit:
        if self.with_anchors:
            return self.with_anchors.fit().part(np.arange(len(self.ids)))
        return ep.fit(
            len(self.ids),
            *self.judgments,
            log_odds=self.log_odds[self.answered],
            margin=self.margin[self.answered],
            chosen=self.chosen,
            known=self.known,
            groups=self.group,
        )


def positions(keys: Any) -> Ints:
    """A look-up from each key to its place in `keys`."""
    keys = np.asarray(keys, np.int64)
    place = np.zeros(keys.max(initial=0) + 1, np.int64)
    place[keys] = np.arange(len(keys))
    return place


def load_pairs(study: Study) -> Pairs:
    ledger = study.ledger
    with ledger.reading():
        columns = ("size", "digest", "context", "context_size", "group_name")
        own, (*anchors, old, old_se) = ledger.samples.current(*columns), ledger.samples.anchors(*columns)
        ids, keys, sizes, digests, contexts, context_sizes, groups = map(add, own, anchors, strict=True)
        rows = np.fromiter(ledger.requests.pairs(), np.int64).reshape(-1, 6)
        request, first, second, rounds, batch, verdict = rows.T.copy()
        confidence = _confidence(study, request, np.where(verdict > 0, batch, 0))
    place = positions(keys)
    pairs = Pairs(
        list(ids),
        np.array(keys, np.int64),
        np.array(sizes, np.int64),
        _numbered(digest.removeprefix(ANCHOR_MARK) for digest in digests),
        request,
        place[first],
        place[second],
        rounds,
        verdict,
        *confidence,
        chosen=study.design.design == "file",
        context=_numbered(contexts),
        context_sizes=np.array(context_sizes, np.int64),
        group=_numbered(groups) if any(groups) else None,
    )
    return _anchors_apart(pairs, old, old_se) if old else pairs


def _anchors_apart(whole: Pairs, score: tuple[float, ...], se: tuple[float, ...]) -> Pairs:
    n = len(whole.ids) - len(score)
    own, unknown = np.maximum(whole.first, whole.second) < n, np.full(n, np.nan)
    for_samples = ("ids", "keys", "sizes", "text", "context", "context_sizes")
    for_requests = ("request", "first", "second", "round", "verdict", "log_odds", "margin")
    return replace(
        whole,
        **{name: getattr(whole, name)[:n] for name in for_samples},
        **{name: getattr(whole, name)[own] for name in for_requests},
        with_anchors=replace(whole, known=(np.append(unknown, score), np.append(unknown, se))),
    )


def _numbered(values: Iterable[Hashable]) -> Ints:
    """From 0, in the order of first appearance."""
    numbers = dict[Hashable, int]()
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def _confidence(study: Study, request: Ints, answered_in: Ints) -> tuple[Floats, Floats]:
    """The log-odds and the margin of each request's own answer. `request` is sorted."""
    found = np.full((2, len(request)), np.nan)
    if len(request) and any(batch.with_confidence for batch in study.ledger.batches.all()):
        for part in study.ledger.results.confidence():
            batch, key = np.array(part[:2], np.int64)
            at = np.searchsorted(request, key).clip(max=len(request) - 1)
            counts = (request[at] == key) & (answered_in[at] == batch)
            found[:, at[counts]] = np.array(part[2:], float)[:, counts]
    return found[0], found[1]
