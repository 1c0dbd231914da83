"""The page that compares studies."""

from importlib.metadata import version
from typing import Any

import pandas as pd

from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import interval, p_text
from pairwise_pipeline.report.frame import render_page

_SIGNIFICANT = 0.05


def _better_first(differences: pd.DataFrame) -> list[dict[Any, Any]]:
    rows = differences.sort_values("p_value").to_dict("records")
    for row in rows:
        if row["value"] < 0:
            row.update(a=row["b"], b=row["a"], value=-row["value"], lower=-row["upper"], upper=-row["lower"])
    return rows


def conclusions(differences: pd.DataFrame) -> list[str]:
    """A sentence for each study that beats another or, if none does, for the closest call."""
    rows = _better_first(differences)

    def size(row: dict[Any, Any]) -> str:
        said = f"{interval(row)}, {p_text(row['p_value'])}"
        # The studies of a trait are each tested against each, so a third shows as a second row.
        if sum(row["a"] in (other["a"], other["b"]) for other in rows) > 1:
            said += " (p allows for the number of comparisons, and the interval does not)"
        return said

    beaten: dict[str, list[str]] = {}
    for row in (row for row in rows if row["p_value"] < _SIGNIFICANT):
        beaten.setdefault(row["a"], []).append(f"than {row['b']}, by {size(row)}")
    if beaten or not rows:
        return [f"{name} agrees with people better {'; and '.join(rest)}." for name, rest in beaten.items()]
    row = rows[0]
    lead = (
        f"{row['a']} is ahead of {row['b']} by {size(row)}, which could be chance"
        if round(row["value"], 2)
        else f"{row['a']} and {row['b']} agree with them equally"
    )
    return [f"No judge is shown to agree with people better than another. On {row['n']:,} samples, {lead}."]


def render_comparison(
    *,
    scores: pd.DataFrame,
    studies: pd.DataFrame,
    correlations: pd.DataFrame,
    differences: pd.DataFrame,
    panels: pd.DataFrame,
    notes: list[str],
    grouped: bool,
) -> bytes:
    """The arguments are those of a `Comparison`."""
    names = studies["study"].tolist()
    with_panels = pd.concat([studies, panels.rename(columns={"column": "study"})])

    def forest(
        title: str, column: str, rows: pd.DataFrame, neutral: float | None = None
    ) -> plots.Rows | None:
        ends = (rows[f"{column}{end}"].astype(float) for end in ("", "_lower", "_upper"))
        return plots.forest(title, rows["study"], *ends, neutral=neutral)

    between = {(row["a"], row["b"]): row for row in correlations.to_dict("records")}
    order = panels["column"][0] if len(panels) == 1 else names[0]
    shown = scores.sort_values(order, ascending=False).head(plots.MOST_ROWS)
    nav = {"summary": "Summary", "studies": "Studies", "correlations": "Correlations"}
    nav |= {"panel": "Panel"} if len(panels) else {}
    return render_page(
        "compare.html",
        title=", ".join(names) if len(names) <= 3 else f"{len(names)} studies",
        simulated=bool(studies["simulated"].any()),
        nav=nav | {"scores": "Scores", "methods": "Methods"},
        studies=studies.to_dict("records"),
        samples=len(scores),
        notes=notes,
        grouped=grouped,
        conclusions=conclusions(differences),
        differences=[row | {"p": p_text(row["p_value"])} for row in _better_first(differences)],
        panels=panels.to_dict("records"),
        reliability=forest("Reliability", "reliability", studies),
        agreement=forest("Rank correlation", "agreement", with_panels),
        position=forest("Points for being shown first", "position_effect", studies, neutral=0),
        between=between,
        scatter=plots.scatter(names[0], scores[names[0]], names[1], scores[names[1]])
        if len(names) == 2
        else None,
        order=order,
        columns=list(scores),
        rows=shown.to_numpy().tolist(),
        version=version("pairwise-pipeline"),
    )
