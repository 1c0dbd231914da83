"""What groups and systems add to a study's results."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.systems.leaderboard import leaderboard
from pairwise_pipeline.ranking.model import Bools, Fit, Ints
from pairwise_pipeline.report.checks import SAMPLES_NAMED, Summary
from pairwise_pipeline.study.pairs import Pairs

EMPTY_BEHIND = 3.0
"""How far an empty text is put below the last of its group. No verdict measures it."""


@dataclass(frozen=True)
class Groups:
    """The samples whose place is settled without a call."""

    group: Ints
    empty: Bools
    alone: Bools
    """The only sample of its group, which has no score."""
    unopposed: Bools
    """It has a text, and its group has no other text to compare it with."""
    first_key: Ints
    """The least key in each sample's group, which puts the groups in the file's order."""

    @staticmethod
    def of(pairs: Pairs, group: Ints) -> Groups:
        empty, alone = pairs.sizes == 0, np.bincount(group)[group] == 1
        different = np.unique((group * len(group) + pairs.text)[~empty]) // len(group)
        texts = np.bincount(different, minlength=group.max() + 1)[group]
        first_key = pd.Series(pairs.keys).groupby(group).transform("min").to_numpy(np.int64)
        return Groups(group, empty, alone, ~empty & ~alone & (texts == 1), first_key)

    def complete(self, table: pd.DataFrame) -> pd.DataFrame:
        """The scores with these samples placed. The table is indexed by the sample's number."""
        table, group = table.sort_index(), self.group
        # A group with nothing to ask is still a scale. One that waits for its verdicts is not yet.
        unasked = (np.bincount(group, ~self.empty & ~self.unopposed)[group] == 0) & ~self.alone
        component = table["component"].groupby(group).transform("min")
        component[unasked] = np.unique(group[unasked], return_inverse=True)[1] + 1 + component.fillna(0).max()
        table.loc[self.unopposed, ["score", "rank", "rank_lower", "rank_upper"]] = 0, 1, 1, 1
        last = self.empty & component.notna().to_numpy()
        lowest = table["score"].groupby(group).transform("min")
        table.loc[last, "score"] = (lowest - EMPTY_BEHIND).fillna(0)[last]
        for name in ("rank", "rank_lower", "rank_upper"):
            table.loc[last, name] = np.bincount(group, ~self.empty).astype(np.int64)[group[last]] + 1
        table.loc[last | self.unopposed, "component"] = component
        order = table.assign(group=self.first_key, unplaced=table["rank"].isna())
        return table.loc[order.sort_values(["unplaced", "group", "component", "rank"]).index]

    def summary(self, summary: Summary, ids: list[str], fit: Fit, column: str) -> Summary:
        """A study's summary, in which only samples that could have been judged count as unjudged."""
        unjudged = np.flatnonzero((fit.component == 0) & ~(self.empty | self.alone | self.unopposed))
        sizes = np.bincount(self.group)
        return summary | {
            "components": summary["components"] | {"unjudged": len(unjudged)},
            "unjudged": [ids[at] for at in unjudged[:SAMPLES_NAMED].tolist()],
            "group_column": column,
            "groups": len(np.unique(self.group[fit.component > 0])),
            "grouping": {
                "count": len(sizes),
                "smallest": int(sizes.min()),
                "largest": int(sizes.max()),
                "empty": int(self.empty.sum()),
                "alone": [ids[at] for at in np.flatnonzero(self.alone).tolist()[:SAMPLES_NAMED]],
            },
        }


def systems_table(
    labels: pd.Series[Any], pairs: Pairs, fit: Fit, adaptive_rounds: list[int]
) -> tuple[pd.DataFrame, bool]:
    """From each sample's system: the leaderboard, and whether its errors treat the group as the unit."""
    system, names = pd.factorize(labels, sort=True)
    # Two systems that gave the same answer tie.
    tied = pairs.text[pairs.first] == pairs.text[pairs.second]
    rows = pairs.answered | tied
    board = leaderboard(
        system,
        pairs.group,
        fit,
        pairs.first[rows],
        pairs.second[rows],
        np.where(tied, 0.5, pairs.verdict == 1)[rows],
        adaptive=np.isin(pairs.round[rows], adaptive_rounds),
        empty=pairs.sizes == 0,
    )
    table = pd.DataFrame(
        {"system": names, "score": board.score, "se": board.se, "lower": board.lower, "upper": board.upper}
    )
    table["rank"] = table["score"].round(6).rank(method="min", ascending=False).astype("Int64")
    return table.sort_values("rank", kind="stable"), board.by_group
