"""The section on each of several judges."""

from collections.abc import Sequence

import pandas as pd

from pairwise_pipeline.report.checks import finding
from pairwise_pipeline.report.frame import fixed
from pairwise_pipeline.report.sections import Section

LISTED, NAMED_FIRST = 50, 3


def section(judges: pd.DataFrame, named: Sequence[str]) -> Section:
    """`judges` is the table of that name, and `named` the sentences about those who stand out."""
    shown = judges.nsmallest(LISTED, "weight").sort_index()
    rows = [
        [
            judge,
            f"{count:,}",
            "–" if pd.isna(position) else fixed(position),
            f"{infit:.2f}",
            f"{share:.0%}",
            f"{weight:.2f}",
        ]
        for judge, count, position, infit, share, weight in shown.iloc[:, :6].itertuples(index=False)
    ]
    fact = " ".join(named[:NAMED_FIRST]) or "No judge stands out from the rest."
    left_out = judges["judgments"][judges["weight"] == 0].sum()
    return Section(
        name="judges",
        title="Judges",
        values={"rows": rows, "named": named, "count": len(judges)},
        checks={"judges_agree": finding(not named, fact, "See Judges.")},
        methods=(
            f"Each of the {len(judges):,} judges had a position effect, and a weight on the difference "
            "between the scores. Both were estimated by holding each verdict against all the others, and "
            "drawn towards the judges’ average."
            + (f" The {left_out:,} verdicts of judges with no weight were left out." if left_out else "")
        ),
    )
