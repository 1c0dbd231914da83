"""The leaderboard of the values of system_column."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.systems.leaderboard import MIN_GROUPS, leaderboard
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.judgments import Choice
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.contents import Page, Section

LEADERS = 10
PARTIAL = (
    "The pairs were not drawn at random and do not link all samples, so the leaderboard holds for these "
    "pairs only. If they were even matches, it hides the real differences."
)


@dataclass(frozen=True, kw_only=True)
class Systems(Result):
    column: str
    # Whether the errors treat the group as the unit.
    by_group: bool
    partial: bool
    # Best first. The lone ones have a score without an interval, and the unmet ones not even that.
    ranked: list[tuple[str, Interval]]
    lone: list[str]
    unmet: list[str]

    needs_ranking = False
    table_names = ("systems",)

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if not options.system_column or scores.judgments is None or not scores.texts:
            return None
        system, names = pd.factorize(scores.columns[options.system_column], sort=True)
        asked, text = scores.judgments.among(len(scores.ids)), scores.texts.number
        # Two systems that gave the same answer tie, although that pair was never sent.
        tied = text[asked.first] == text[asked.second]
        rows = replace(asked, outcome=np.where(tied, 0.5, asked.outcome)).answered()
        matched, empty = rows.choice != Choice.RANDOM, scores.texts.length == 0
        board = leaderboard(system, scores.group, scores, *rows.verdicts, matched=matched, empty=empty)
        table = pd.DataFrame({"system": names, **vars(board)}).drop(columns=["by_group", "partial"])
        table["rank"] = table["score"].round(6).rank(method="min", ascending=False).astype("Int64")
        table = table.sort_values("rank", kind="stable")
        ranked = table[["system", "score", "lower", "upper"]].dropna().itertuples(index=False)
        return cls(
            column=options.system_column,
            by_group=board.by_group,
            partial=board.partial,
            ranked=[(name, Interval(*figures)) for name, *figures in ranked],
            lone=table["system"][table["score"].notna() & table["se"].isna()].tolist(),
            unmet=table["system"][table["score"].isna()].tolist(),
            tables={"systems": table},
        )

    @property
    def leaders(self) -> list[tuple[str, Interval]]:
        return self.ranked[:LEADERS]

    def lines(self) -> list[str]:
        return [PARTIAL] * self.partial

    def section(self, page: Page) -> Section:
        group_column, lead, highlight = page.overview.group_column, None, ""
        if self.by_group:
            unit = (
                f"The errors treat each {group_column} as one observation, so they allow for choosing others."
            )
        elif group_column:
            unit = (
                f"With fewer than {MIN_GROUPS} values of {group_column}, the errors treat each sample as one "
                "observation, and hold for these groups only."
            )
        else:
            unit = "The errors treat each sample as one observation."
        if self.by_group and len(self.ranked) > 1:
            (name, best), *rest = self.ranked
            ahead = best.lower > max(score.upper for _, score in rest)
            lead = ("good", f"{name} leads.") if ahead else ("caution", "There is no clear leader.")
            others = "lies above every other" if ahead else "overlaps another"
            highlight = f"The highest score is {name}’s, {best}, which {others} interval."
        plot = plots.forest("Score, with its 95% interval", self.ranked)
        return Section(
            "systems",
            "Leaderboard",
            {"unit": unit, "plot": plot},
            lead=lead,
            first=bool(lead),
            caution=" ".join(self.lines()),
            highlight=highlight,
            methods=(
                f"The values of {self.column} were ranked by a Bradley–Terry fit to the contests between "
                "their samples, with sandwich errors. Where pairs were not drawn at random, the contests "
                f"were random pairs with the wins that the scores imply. {unit}"
            ),
        )
