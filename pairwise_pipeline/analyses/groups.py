"""How a study's groups were treated."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report.checks import SAMPLES_NAMED
from pairwise_pipeline.report.contents import Page, Section


@dataclass(frozen=True, kw_only=True)
class Groups(Result):
    count: int
    smallest: int
    largest: int
    empty: int
    alone: list[str]

    needs_ranking = False

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not (unpaired := scores.unpaired):
            return None
        sizes = np.bincount(unpaired.group).tolist()
        return cls(
            count=len(sizes),
            smallest=min(sizes),
            largest=max(sizes),
            empty=int(unpaired.empty.sum()),
            alone=scores.ids[unpaired.alone][:SAMPLES_NAMED].tolist(),
        )

    def section(self, page: Page) -> Section:
        empty = " An empty text was ranked last in its group without a verdict." if self.empty else ""
        methods = f"Pairs stayed within each of the {self.count:,} values of {page.overview.group_column}."
        return Section("groups", "Groups", methods=methods + empty)
