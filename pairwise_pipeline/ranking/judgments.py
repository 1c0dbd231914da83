"""Pairs of samples with their verdicts, from a study's ledger or from a table."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Self

import numpy as np
import pandas as pd

from pairwise_pipeline.ranking.model import Bools, Floats, Ints

FOR_EACH_PAIR = ("first", "second", "outcome", "log_odds", "margin", "rater", "ordered", "choice")


class Choice(IntEnum):
    """How a pair came to be asked."""

    RANDOM = 0
    ADAPTIVE = 1  # from the scores so far, which makes it a nearly even match
    GIVEN = 2  # by somebody else, who may have known the samples


@dataclass(frozen=True, kw_only=True)
class Judgments:
    ids: pd.Index
    """The samples. `first` and `second` are positions in it."""
    group: Ints | None = None
    """Each sample's group, from 0, where pairs stay within groups."""
    known: tuple[Floats, Floats] | None = None
    """Each sample's score and its error on an old scale. New samples come first, and have NaN."""
    original: Ints | None = None
    """For each sample, the first one with the same text in its group. Such copies are scored as one."""
    raters: pd.Index
    """Who gave the verdicts. `rater` is a position in it."""

    first: Ints
    second: Ints
    outcome: Floats
    """1 where the first won, 0 where the second did, 0.5 for a tie, and NaN without a verdict."""
    log_odds: Floats
    """That the first is better. NaN where the answer did not say."""
    margin: Floats
    """The size of the win, in any unit. NaN where the answer did not say."""
    rater: Ints
    ordered: Bools
    """Whether `first` was really shown first."""
    choice: Ints

    @classmethod
    def of(cls, ids: pd.Index, first: Ints, second: Ints, **known: Any) -> Self:
        """One rater's random pairs, shown in this order and not yet answered, unless `known` says more."""
        zero, unknown = np.zeros(len(first), np.int64), np.full(len(first), np.nan)
        usual: dict[str, Any] = {
            "raters": pd.Index([""]),
            "rater": zero,
            "choice": zero,
            "ordered": zero == 0,
        }
        usual |= dict.fromkeys(("outcome", "log_odds", "margin"), unknown)
        return cls(ids=ids, first=first, second=second, **usual | known)

    def __len__(self) -> int:
        return len(self.first)

    @property
    def new(self) -> int:
        """The number of samples that are not from an old scale."""
        return len(self.ids) if self.known is None else int(np.isnan(self.known[0]).sum())

    @property
    def verdicts(self) -> tuple[Ints, Ints, Floats]:
        return self.first, self.second, self.outcome

    def take(self, rows: Bools) -> Self:
        return self if rows.all() else replace(self, **{n: getattr(self, n)[rows] for n in FOR_EACH_PAIR})

    def answered(self) -> Self:
        return self.take(~np.isnan(self.outcome))

    def among(self, count: int) -> Self:
        """The pairs among the first `count` samples."""
        return self.take(np.maximum(self.first, self.second) < count)

    def renumbered(self, ids: pd.Index) -> Self:
        """With the samples as positions in `ids`, which must hold them all."""
        place = ids.get_indexer(self.ids.astype(ids.dtype)).astype(np.int64)
        return replace(self, ids=ids, first=place[self.first], second=place[self.second])
