"""The report's section on a study that is scored on an older study's scale."""

import pandas as pd

from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Summary, counted, interval
from pairwise_pipeline.report.sections import Column, Section


def scale_section(scale: Summary, scores: pd.DataFrame) -> Section:
    name, cohort, growth = scale["anchor"], scale["cohort"], scale["growth"]
    if not cohort:
        return Section(
            "scale", "Scale", {"scale": scale}, caution=f"No verdict links this study to {name} yet."
        )
    shown = {"This study’s mean, less the old one’s": cohort} | (
        {"Matched students’ growth": growth}
        if growth and abs(growth["value"] - cohort["value"]) > 0.005
        else {}
    )
    ends = ([estimate[end] for estimate in shown.values()] for end in ("value", "lower", "upper"))
    values: Summary = {"scale": scale, "means": plots.forest("Points on the shared scale", shown, *ends)}
    methods = (
        f"Scores are on the scale of the study {name}. {counted(scale['links'], 'judgment')} set a new "
        "sample against one of that study’s, equally often in each position. The old scores, with their "
        "errors, served as priors, and the new samples had a prior mean of their own."
    )
    columns = []
    if growth:
        values["pairs"] = plots.scatter(
            "Previous score", scores["previous_score"], "Score now", scores["score"], diagonal=True
        )
        methods += (
            f" Growth is the new score less the old. Its mean over {counted(scale['matched'], 'student')} "
            f"was {interval(growth)}, where the interval includes the error of the link."
        )
        columns = [Column("Growth", scores.set_index("ID")["growth"])]
    origin = f"Scores are on the scale of {name}."
    return Section(
        "scale", "Scale and growth" if growth else "Scale", values, methods, columns, origin=origin
    )
