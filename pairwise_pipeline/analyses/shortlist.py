"""Who is in the top N: surely in, surely out, or in doubt."""

from dataclasses import dataclass
from typing import Self

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Column, Page, Section

SURE = 0.95


@dataclass(frozen=True, kw_only=True)
class Shortlist(Result):
    top: int

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        return cls(top=scores.top) if scores.top else None

    def section(self, page: Page) -> Section:
        top, scores = self.top, page.scores
        chance = scores.set_index("ID")["p_top"].dropna().round(2).sort_values(ascending=False, kind="stable")
        surely_in, surely_out = chance[chance >= SURE], chance[chance <= 1 - SURE]
        doubtful = chance[len(surely_in) : len(chance) - len(surely_out)]
        # The plot ends a little after the last sample that still has a chance.
        near = scores[
            scores["rank"] <= 1.2 * scores["rank"][scores["p_top"] > 1 - SURE].astype(float).max() + 3
        ]
        within = " of each group" if page.overview.groups > 1 else ""
        plot = plots.scatter(
            "Rank", near["rank"], f"Chance of the top {top:,} (%)", 100 * near["p_top"], x_guides=[top + 0.5]
        )
        return Section(
            name="top",
            title=f"The top {top:,}{within}",
            values={
                "sure": SURE,
                "surely_in": surely_in.index.tolist(),
                "doubtful": list(doubtful.items()),
                "surely_out": len(surely_out),
                "plot": plot,
            },
            methods=f"Of the chances of being in the top {top:,}{within}, {len(surely_in):,} were at least "
            f"{SURE:.0%}, {len(surely_out):,} at most {1 - SURE:.0%}, and {len(doubtful):,} in between.",
            highlight=f"Surely in the top {top:,}{within}: {len(surely_in):,}. In doubt: {len(doubtful):,}.",
            columns=[Column(f"Top {top:,}", chance, percent=True)],
        )
