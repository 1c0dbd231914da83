"""Pairs of samples as a table, chosen as a study chooses them."""

from typing import cast

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.pairing.plan import Design, Kind
from pairwise_pipeline.ranking.pairing.rounds import next_round, remainder
from pairwise_pipeline.ranking.scores import score
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.table import read_judgments
from pairwise_pipeline.readers.samples import check_samples
from pairwise_pipeline.readers.tables.cells import as_text
from pairwise_pipeline.readers.tables.columns import find_column
from pairwise_pipeline.wording import listed


def sample_pairs(
    samples: pd.DataFrame,
    design: str = "balanced",
    *,
    comparisons_per_sample: float = 12,
    n_pairs: int | None = None,
    share: float | None = None,
    reversed_share: float = 0.05,
    seed: int = 1,
    rounds: int = 4,
    top: int | None = None,
    judgments: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """One row per request to make: `ID1`, `text1`, `ID2`, `text2`, from samples with `ID` and `text`.

    `design` is "balanced", "random", "all" or "adaptive". `n_pairs`, or a `share` of all pairs, means
    "random", and counts distinct pairs: the reversed ones come on top. Pairs in `judgments` (everything
    asked so far, in a layout that `fit_scores` knows) count as made. "adaptive" gives one of `rounds`
    rounds per call, and an empty table at the end; `top` aims its rounds at who is among that many best.
    """
    if design == "balanced" and (n_pairs is not None or share is not None):
        design = "random"
    plan = Design(
        cast(Kind, design), comparisons_per_sample, rounds, reversed_share, seed, n_pairs, share, top
    )
    ids, texts = _checked(samples)
    asked = _so_far(pd.Index(as_text(ids)), judgments)
    rest, fit = remainder(plan, asked), score(asked) if len(asked) else None
    number = max((rounds if design == "adaptive" else 1) - rest.rounds + 1, 2) if len(asked) else 1
    first, second = next_round(plan, asked, fit, left=rest.requests, rounds_left=rest.rounds, number=number)
    columns = {"ID1": (ids, first), "text1": (texts, first), "ID2": (ids, second), "text2": (texts, second)}
    return pd.DataFrame(
        {name: cells.take(rows).reset_index(drop=True) for name, (cells, rows) in columns.items()}
    )


def _checked(samples: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    if not isinstance(samples, pd.DataFrame):
        raise InputError(
            f"samples must be a pandas DataFrame, not {type(samples).__name__}. Use read_samples."
        )
    samples = samples.rename(columns=str)
    fix = "Name the columns ID and text, as read_samples does."
    ids, texts = (samples[find_column("samples", samples, name, fix)] for name in ("ID", "text"))
    if len(ids) < 2:
        raise InputError(f"samples has {len(ids)} of the 2 rows that a pair needs. Add samples.")
    cells = pd.DataFrame({"ID": as_text(ids), "text": as_text(texts)}).rename_axis("row")
    check_samples("samples", cells, "ID", "text")
    return ids, texts


def _so_far(ids: pd.Index, table: pd.DataFrame | None) -> Judgments:
    """The pairs already asked. An earlier call chose them, and any column of judges is ignored."""
    if table is None or not len(table):
        return Judgments.of(ids, *np.zeros((2, 0), np.int64))
    rows = read_judgments("judgments", table, Layout()).judgments
    if len(unknown := rows.ids[~rows.ids.astype("str").isin(ids)]):
        named = listed((quoted(str(name)) for name in unknown), 5)
        raise InputError(f"judgments names {named}, which samples lacks. Add them, or drop their judgments.")
    rows = rows.renumbered(ids)
    answers = {name: getattr(rows, name) for name in ("outcome", "log_odds", "margin", "ordered")}
    return Judgments.of(ids, rows.first, rows.second, **answers)
