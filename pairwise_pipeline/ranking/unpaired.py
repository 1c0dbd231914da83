"""The samples of a grouped study whose place is settled without a verdict."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pairwise_pipeline.ranking.model import Bools, Ints

EMPTY_BEHIND = 3.0
"""How far an empty text is put below the last of its group. This is a convention, and no verdict measures it.

So such a score has no interval, and no check or correlation uses it.
"""


@dataclass(frozen=True)
class Unpaired:
    group: Ints
    empty: Bools
    alone: Bools
    """The only sample of its group, which has no score."""
    unopposed: Bools
    """It has a text, and its group has no other text to compare it with."""

    @staticmethod
    def of(group: Ints, empty: Bools, text: Ints) -> Unpaired:
        alone = np.bincount(group)[group] == 1
        different = np.unique((group * len(group) + text)[~empty]) // len(group)
        texts = np.bincount(different, minlength=group.max() + 1)[group]
        return Unpaired(group, empty, alone, ~empty & ~alone & (texts == 1))

    def place(self, table: pd.DataFrame, order: Ints) -> pd.DataFrame:
        """The table of scores with these samples placed, sorted by group in the file's `order`."""
        group = self.group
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
        keys = table.assign(
            group=pd.Series(order).groupby(group).transform("min"), unplaced=table["rank"].isna()
        )
        return table.loc[keys.sort_values(["unplaced", "group", "component", "rank"]).index]
