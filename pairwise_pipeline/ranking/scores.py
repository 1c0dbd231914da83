"""Samples with their scores. Studies, tables of judgments and panels all give this one type."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pairwise_pipeline.ranking.fit import ep, mle
from pairwise_pipeline.ranking.fit.raters import Raters, fit_raters
from pairwise_pipeline.ranking.graph import appearances, centre, totals
from pairwise_pipeline.ranking.judgments import Choice, Judgments
from pairwise_pipeline.ranking.model import Z_95, Bools, Fit, Floats, Ints
from pairwise_pipeline.ranking.ranks import p_top, ranks
from pairwise_pipeline.ranking.unpaired import Unpaired


class Texts(NamedTuple):
    """What is known of each sample's text."""

    length: Ints
    # Samples with the same text and context have the same number.
    number: Ints
    addresses_judge: Bools
    # It rises with the sample's place in the user's file.
    order: Ints


@dataclass(frozen=True, kw_only=True)
class Scores(Fit):
    """A fit, with the samples that it is about. Those with the same `component` share a scale."""

    ids: pd.Index
    judgments: Judgments | None = None
    """All that was asked. It can name further samples after `ids`, such as those of an old scale."""
    raters: Raters | None = None
    """Set if the fit told several raters apart."""
    columns: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The samples' own columns, as text."""
    marks: Floats | None = None
    """What people gave each sample, and NaN where they gave nothing. A level counts from 1."""
    texts: Texts | None = None
    top: int | None = None
    """The number of best samples that the ranking is for."""

    @property
    def fitted(self) -> Floats:
        """The scores, with NaN for a sample that has no verdict."""
        return np.where(self.component > 0, self.score, np.nan)

    @property
    def groups(self) -> int:
        """The number of groups that have scores."""
        return 1 if self.group is None else len(np.unique(self.group[self.component > 0]))

    @cached_property
    def unpaired(self) -> Unpaired | None:
        if self.group is None or self.texts is None:
            return None
        return Unpaired.of(self.group, self.texts.length == 0, self.texts.number)

    @cached_property
    def duplicates(self) -> list[Ints]:
        """Each set of samples in one group that have the same text, unless it is empty."""
        if self.texts is None or self.judgments is None or self.judgments.original is None:
            return []
        written = np.flatnonzero(self.texts.length)
        kinds = pd.Series(written, self.judgments.original[written])
        repeated = kinds[kinds.index.duplicated(keep=False)]
        return [each.to_numpy() for _, each in repeated.groupby(level=0, sort=False)]

    @cached_property
    def heard(self) -> Judgments:
        """The verdicts among `ids`, which leaves out those against an old scale's samples."""
        assert self.judgments is not None
        return self.judgments.answered().among(len(self.ids))

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per sample, indexed by position: best first in each component, and the unjudged last."""
        n, unjudged, asked = len(self.ids), self.component == 0, self.judgments
        # A panel has no judgments of its own, and so no comparisons or wins.
        nothing = np.zeros(0, np.int64)
        first, second, outcome = (
            (nothing, nothing, np.zeros(0)) if asked is None else asked.answered().verdicts
        )
        everyone = n if asked is None else len(asked.ids)
        score, se = np.where(unjudged, np.nan, [self.score, self.se])
        rank, best, worst = ranks(self)
        wins = totals(everyone, first, second, outcome, 1 - outcome)[:n]
        columns = {
            "ID": self.ids,
            "score": score,
            "se": se,
            "lower": score - Z_95 * se,
            "upper": score + Z_95 * se,
            "rank": pd.arrays.IntegerArray(rank, unjudged.copy()),
            "comparisons": appearances(everyone, first, second)[:n],
            "wins": wins if (outcome == 0.5).any() else wins.astype(np.int64),
            "rank_lower": pd.arrays.IntegerArray(best, unjudged.copy()),
            "rank_upper": pd.arrays.IntegerArray(worst, unjudged.copy()),
            "component": pd.arrays.IntegerArray(self.component.copy(), unjudged.copy()),
        }
        table = pd.DataFrame(columns | ({"p_top": p_top(self, self.top)} if self.top else {}))
        if self.unpaired and self.texts:
            return self.unpaired.place(table, self.texts.order)
        return table.take(np.lexsort((rank, self.component, unjudged)))


def score(judgments: Judgments, method: str = "bayes", count: int | None = None) -> Scores:
    """The scores of the first `count` samples. By default, those are all that are not from an old scale."""
    rows, n, raters = judgments.answered(), len(judgments.ids), None
    if (original := rows.original) is not None:
        rows = replace(rows, first=original[rows.first], second=original[rows.second])
        rows = rows.take(rows.first != rows.second)
    ordered = bool(rows.ordered.all())
    stated: dict[str, Any] = {
        name: values for name in ("log_odds", "margin") if not np.isnan(values := getattr(rows, name)).all()
    }
    if method == "mle":
        fit = mle.fit(n, *rows.verdicts, ordered=ordered)
    elif len(rows.raters) > 1 or rows.ordered.any() > ordered:
        fit, raters = fit_raters(rows, **stated)
    else:
        chosen = rows.choice == Choice.GIVEN
        fit = ep.fit(
            n, *rows.verdicts, ordered=ordered, chosen=chosen, known=rows.known, groups=rows.group, **stated
        )
    if original is not None:
        fit = _with_copies(fit, original)
    if (count := count or judgments.new) < n:
        fit = fit.part(np.arange(count))
    return Scores(**vars(fit), ids=judgments.ids[:count], judgments=judgments, raters=raters)


def _with_copies(fit: Fit, original: Ints) -> Fit:
    """Give each copy its original's figures. The copies count in a component's size and in its mean."""
    whole = fit.part(original)
    by_size = np.argsort(-np.bincount(whole.component)[1:], kind="stable")
    component = np.append(0, np.argsort(by_size) + 1)[whole.component]
    score = whole.score if fit.cohort else centre(whole.score, component)
    return replace(whole, score=score, component=component, group=fit.group)
