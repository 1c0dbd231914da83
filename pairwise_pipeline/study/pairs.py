"""A study's samples and requests, as the arrays that `ranking` takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairwise_pipeline.ranking import ep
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

    @property
    def answered(self) -> Bools:
        return self.verdict > 0

    @property
    def judgments(self) -> tuple[Ints, Ints, Floats]:
        answered = self.answered
        return self.first[answered], self.second[answered], (self.verdict[answered] == 1).astype(float)

    def fit(self) -> Fit:
        return ep.fit(
            len(self.ids),
            *self.judgments,
            log_odds=self.log_odds[self.answered],
            margin=self.margin[self.answered],
            chosen=self.chosen,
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
        ids, keys, sizes, digests = ledger.samples.current("size", "digest")
        parts = [np.array(part, np.int64) for part in ledger.requests.pairs()]
        request, first, second, rounds, batch, verdict = np.hstack([np.empty((6, 0), np.int64), *parts])
        confidence = _confidence(study, request, np.where(verdict > 0, batch, 0))
    place, texts = positions(keys), {digest: at for at, digest in enumerate(digests)}
    return Pairs(
        list(ids),
        np.array(keys, np.int64),
        np.array(sizes, np.int64),
        np.array([texts[digest] for digest in digests], np.int64),
        request,
        place[first],
        place[second],
        rounds,
        verdict,
        *confidence,
        chosen=study.design.design == "file",
    )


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
