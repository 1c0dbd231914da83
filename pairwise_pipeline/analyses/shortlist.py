"""Who is in the top N: surely in, surely out, or in doubt."""

from pairwise_pipeline.report import plots
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.sections import Column, Section

SURE = 0.95


def sections(findings: Findings) -> list[Section]:
    """One section if the study has a `top`, and otherwise none."""
    top, scores = findings.summary.get("top"), findings.scores
    if not top or "p_top" not in scores:
        return []
    chance = scores.set_index("ID")["p_top"].dropna().round(2).sort_values(ascending=False, kind="stable")
    surely_in, surely_out = chance[chance >= SURE], chance[chance <= 1 - SURE]
    doubtful = chance[len(surely_in) : len(chance) - len(surely_out)]
    # The plot ends a little after the last sample that still has a chance.
    near = scores[scores["rank"] <= 1.2 * scores["rank"][scores["p_top"] > 1 - SURE].astype(float).max() + 3]
    within = " of each group" if findings.summary.get("groups", 1) > 1 else ""
    plot = plots.scatter(
        "Rank", near["rank"], f"Chance of the top {top:,} (%)", 100 * near["p_top"], x_guides=[top + 0.5]
    )
    return [
        Section(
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
    ]
