"""The page that compares studies."""

from importlib.metadata import version
from typing import TYPE_CHECKING

import pandas as pd

from pairwise_pipeline.comparison.paired import better_first
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.frame import fill, template_of
from pairwise_pipeline.wording import p_text

if TYPE_CHECKING:
    from pairwise_pipeline.comparison.result import Comparison


def render_comparison(found: Comparison) -> bytes:
    studies, panels = found.studies, found.panels
    names = studies["study"].tolist()
    with_panels = pd.concat([studies, panels.rename(columns={"column": "study"})])
    scores = found.scores[["ID", *with_panels["study"]]]

    def forest(
        title: str, column: str, rows: pd.DataFrame, neutral: float | None = None
    ) -> plots.Rows | None:
        ends = (rows[f"{column}{end}"].astype(float) for end in ("", "_lower", "_upper"))
        return plots.forest(
            title, zip(rows["study"], map(Interval, *ends, strict=True), strict=True), neutral=neutral
        )

    between = {(row["a"], row["b"]): row for row in found.correlations.to_dict("records")}
    order = panels["column"][0] if len(panels) == 1 else names[0]
    shown = scores.sort_values(order, ascending=False).head(plots.MOST_ROWS)
    nav = {"summary": "Summary", "studies": "Studies", "correlations": "Correlations"}
    nav |= {"panel": "Panel"} if len(panels) else {}
    return fill(
        template_of(__file__),
        title=", ".join(names) if len(names) <= 3 else f"{len(names)} studies",
        simulated=bool(studies["simulated"].any()),
        nav=nav | {"scores": "Scores", "methods": "Methods"},
        studies=studies.to_dict("records"),
        samples=len(scores),
        notes=found.notes,
        grouped=found.grouped,
        conclusions=found.conclusions,
        differences=better_first(found.tests),
        p_text=p_text,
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
    ).encode(errors="replace")
