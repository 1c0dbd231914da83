"""A study's requests as `Judgments`, with what it takes to add more."""

from collections.abc import Hashable, Iterable
from operator import add
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pairwise_pipeline.ledger.rows import ANCHOR_MARK, PILOT_ROUND
from pairwise_pipeline.ranking.judgments import Choice, Judgments
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.study.study import OpenStudy


class Stock(NamedTuple):
    """What else the ledger holds of the `Judgments`' samples and requests. Sizes are in escaped bytes."""

    keys: Ints
    sizes: Ints
    # Samples with the same text have the same number here, and so do those with the same context.
    text: Ints
    context: Ints
    context_sizes: Ints
    # These two have an entry for each request: its key, and its round.
    request: Ints
    round: Ints


def load_judgments(study: OpenStudy) -> tuple[Judgments, Stock]:
    """Every request that counts, answered or not. The study's samples come by ID, and then any old ones."""
    ledger = study.ledger
    with ledger.reading():
        columns = ("size", "digest", "context", "context_size", "group_name")
        own, (*old, old_score, old_se) = ledger.samples.current(*columns), ledger.samples.anchors(*columns)
        ids, keys, sizes, digests, contexts, context_sizes, groups = map(add, own, old, strict=True)
        rows = np.fromiter(ledger.requests.pairs(), np.int64).reshape(-1, 6)
        request, first, second, rounds, batch, verdict = rows.T.copy()
        log_odds, margin = _confidence(study, request, np.where(verdict > 0, batch, 0))
    place, unknown = positions(keys), np.full(len(own[0]), np.nan)
    texts = numbered(digest.removeprefix(ANCHOR_MARK) for digest in digests)
    # An old sample keeps its own score, even if a new one has its text.
    _, earliest, kind = np.unique(numbered(zip(digests, groups, strict=True)), True, True)
    judgments = Judgments.of(
        pd.Index(ids, dtype="str"),
        place[first],
        place[second],
        group=numbered(groups) if any(groups) else None,
        known=(np.append(unknown, old_score), np.append(unknown, old_se)) if old_score else None,
        original=earliest[kind] if len(earliest) < len(kind) else None,
        outcome=np.array([np.nan, 1, 0])[verdict],
        log_odds=log_odds,
        margin=margin,
        choice=np.fromiter(choices(study, int(rounds.max(initial=0))), np.int64)[rounds],
    )
    return judgments, Stock(
        np.array(keys), np.array(sizes), texts, numbered(contexts), np.array(context_sizes), request, rounds
    )


def choices(study: OpenStudy, last: int) -> list[Choice]:
    """How the pairs of each round up to `last` were chosen."""
    designs, latest = {row.round: row.design for row in study.ledger.rounds()}, study.design.design

    def choice(number: int) -> Choice:
        design = (designs.get(number) or {}).get("design", latest)
        if design == "file" and number != PILOT_ROUND:
            return Choice.GIVEN
        return Choice.ADAPTIVE if design == "adaptive" and number > 1 else Choice.RANDOM

    return [choice(number) for number in range(last + 1)]


def positions(keys: Any) -> Ints:
    """A look-up from each key to its place in `keys`."""
    keys = np.asarray(keys, np.int64)
    place = np.zeros(keys.max(initial=0) + 1, np.int64)
    place[keys] = np.arange(len(keys))
    return place


def numbered(values: Iterable[Hashable]) -> Ints:
    """From 0, in the order of first appearance."""
    numbers = dict[Hashable, int]()
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int64)


def _confidence(study: OpenStudy, request: Ints, answered_in: Ints) -> tuple[Floats, Floats]:
    """The log-odds and the margin of each request's own answer. `request` is sorted."""
    found = np.full((2, len(request)), np.nan)
    if len(request) and any(batch.with_confidence for batch in study.ledger.batches.all()):
        for part in study.ledger.results.confidence():
            batch, key = np.array(part[:2], np.int64)
            at = np.searchsorted(request, key).clip(max=len(request) - 1)
            counts = (request[at] == key) & (answered_in[at] == batch)
            found[:, at[counts]] = np.array(part[2:], float)[:, counts]
    return found[0], found[1]
