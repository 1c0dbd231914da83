"""The table of scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pairwise_pipeline.ranking.graph import appearances, totals
from pairwise_pipeline.ranking.model import Z_95, Fit, Floats, Ints
from pairwise_pipeline.ranking.ranks import ranks


def score_table(
    ids: "Sequence[Any] | NDArray[Any] | pd.Series[Any] | pd.Index[Any]",
    fit: Fit,
    first: Ints,
    second: Ints,
    outcome: Floats,
) -> pd.DataFrame:
    """One row per sample, best first, indexed by the sample's number. A tie is half a win.

    Groups that no judgment connects have no common scale, so each `component` is ranked by itself, the
    largest first. Samples without a judgment come last, with no score, rank or component.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    outcome = np.asarray(outcome, np.float64)
    n, unjudged = len(fit.score), fit.component == 0
    score, se = np.where(unjudged, np.nan, fit.score), np.where(unjudged, np.nan, fit.se)
    rank, best, worst = ranks(fit)
    wins = totals(n, first, second, outcome, 1 - outcome)
    table = pd.DataFrame(
        {
            "ID": pd.Series(ids).reset_index(drop=True),
            "score": score,
            "se": se,
            "lower": score - Z_95 * se,
            "upper": score + Z_95 * se,
            "rank": pd.arrays.IntegerArray(rank, unjudged.copy()),
            "comparisons": appearances(n, first, second),
            "wins": wins if (outcome == 0.5).any() else wins.astype(np.int64),
            "rank_lower": pd.arrays.IntegerArray(best, unjudged.copy()),
            "rank_upper": pd.arrays.IntegerArray(worst, unjudged.copy()),
            "component": pd.arrays.IntegerArray(fit.component.copy(), unjudged.copy()),
        }
    )
    return table.take(np.lexsort((rank, fit.component, unjudged)))
