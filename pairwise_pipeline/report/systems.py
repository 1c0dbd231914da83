"""The leaderboard's section of the report."""

import pandas as pd

from pairwise_pipeline.analyses.systems.leaderboard import MIN_GROUPS
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import interval
from pairwise_pipeline.report.sections import Section


def section(systems: pd.DataFrame, *, column: str, group_column: str | None, by_group: bool) -> Section:
    """`systems` is the table of that name. `by_group` says whether its errors treat the group as the unit."""
    if by_group:
        unit = f"The errors treat each {group_column} as one observation, so they allow for choosing others."
    elif group_column:
        unit = (
            f"With fewer than {MIN_GROUPS} values of {group_column}, the errors treat each sample as one "
            "observation, and hold for these groups only."
        )
    else:
        unit = "The errors treat each sample as one observation."
    ends = (systems[name] for name in ("system", "score", "lower", "upper"))
    ranked, lead, highlight = systems.dropna(subset=["lower"]), None, ""
    if by_group and len(ranked) > 1:
        best, ahead = dict(ranked.iloc[0]), bool(ranked["lower"].iloc[0] > ranked["upper"].iloc[1:].max())
        lead = ("good", f"{best['system']} leads.") if ahead else ("caution", "There is no clear leader.")
        others = "lies above every other" if ahead else "overlaps another"
        highlight = (
            f"The highest score is {best['system']}’s, {interval(best, 'score')}, which {others} interval."
        )
    return Section(
        name="systems",
        title="Leaderboard",
        lead=lead,
        highlight=highlight,
        values={
            "column": column,
            "unit": unit,
            "plot": plots.forest("Score, with its 95% interval", *ends),
            "lone": systems["system"][systems["score"].notna() & systems["se"].isna()].tolist(),
            "unmet": systems["system"][systems["score"].isna()].tolist(),
        },
        methods=(
            f"The values of {column} were ranked by a Bradley–Terry fit to the contests between their "
            "samples, with sandwich errors. Where pairs were chosen adaptively, the contests were random "
            f"pairs with the wins that the scores imply. {unit}"
        ),
    )
