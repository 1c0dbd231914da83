"""Who is in the top N: surely in, surely out, or in doubt."""

from dataclasses import dataclass
from typing import Self

import pandas as pd

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Column, Page, Section

SURE = 0.95


def in_doubt(chance: pd.Series[float]) -> pd.Series[float]:
    """Those of the chances that settle nothing, the greatest first."""
    return chance[chance.between(1 - SURE, SURE, "neither")].sort_values(ascending=False, kind="stable")


@dataclass(frozen=True, kw_only=True)
class Shortlist(Result):
    # Such as "top 20".
    name: str
    top: int
    surely_in: int
    doubtful: int
    surely_out: int

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not scores.top:
            return None
        chance = scores.table["p_top"]
        return cls(
            name=f"top {scores.top:,}{' of each group' if scores.groups > 1 else ''}",
            top=scores.top,
            surely_in=int((chance >= SURE).sum()),
            doubtful=len(in_doubt(chance)),
            surely_out=int((chance <= 1 - SURE).sum()),
        )

    def lines(self) -> list[str]:
        return [f"Surely in the {self.name}: {self.surely_in:,}. In doubt: {self.doubtful:,}."]

    def section(self, page: Page) -> Section:
        top, scores, chance = self.top, page.scores, page.scores.set_index("ID")["p_top"]
        # The plot ends a little after the last sample that still has a chance.
        near = scores[
            scores["rank"] <= 1.2 * scores["rank"][scores["p_top"] > 1 - SURE].astype(float).max() + 3
        ]
        plot = plots.scatter(
            "Rank", near["rank"], f"Chance of the top {top:,} (%)", 100 * near["p_top"], x_guides=[top + 0.5]
        )
        sure, doubtful = chance.index[chance >= SURE].tolist(), list(in_doubt(chance).items())
        return Section(
            name="top",
            title=f"The {self.name}",
            values={"sure": SURE, "surely_in": sure, "doubtful": doubtful, "plot": plot},
            methods=f"Of the chances of being in the {self.name}, {self.surely_in:,} were at least "
            f"{SURE:.0%}, {self.surely_out:,} at most {1 - SURE:.0%}, and {self.doubtful:,} in between.",
            highlight=self.lines()[0],
            columns=[Column(f"Top {top:,}", chance, percent=True)],
            first=page.overview.usable,
        )
