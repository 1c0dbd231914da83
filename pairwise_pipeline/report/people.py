"""The section that sets people's pairwise judgments beside the model's scores."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Finding, counted, finding, inconclusive, interval, untested
from pairwise_pipeline.report.sections import Column, Section

_AGREES = 0.6
"""The share of the attainable correlation below which the model and people are said to disagree."""


def people_agreement(people: Mapping[str, Any]) -> Finding:
    """The scores agree with people's pairwise judgments, as far as those can show."""
    if "error" in people:
        return finding(
            False, "People’s judgments could not be read.", "Mend the file, and run the study again."
        )
    if not (found := people["correlation"]):
        return untested("People and the model have judged too few of the same samples to compare them.")
    fact = (
        f"The rank correlation with people’s scores of {counted(found['n'], 'sample')} is {interval(found)}. "
        f"With this many verdicts, the same opinion would give about {people['ceiling']:.2f}."
    )
    least = _AGREES * people["ceiling"]
    if found["lower"] <= 0 and found["upper"] >= least:
        return inconclusive(f"{fact} That is too few to tell whether they agree.")
    advice = "The judge may be measuring something else. Check the trait, and read where they disagree."
    return finding(found["value"] >= least, fact, advice)


def section(people: Mapping[str, Any], model: pd.Series[float], theirs: pd.Series[float]) -> Section:
    """`people` is the summary's entry of that name. The two sets of scores are indexed by ID."""
    check = people_agreement(people)
    if "error" in people:
        return Section("people", "People", {"people": people}, checks={"people_agreement": check})
    measured = ""
    if found := people["correlation"]:
        measured = f" Spearman’s correlation between their scores and the model’s was {interval(found)}."
    return Section(
        name="people",
        title="People",
        values={
            "people": people,
            "check": check,
            "plot": plots.scatter("The model’s score", model, "People’s score", theirs.reindex(model.index)),
        },
        methods=(
            f"People’s {counted(people['judgments'], 'pairwise judgment')} were fitted apart, and did not "
            f"affect the scores.{measured}"
        ),
        columns=[Column("People", theirs)],
        checks={"people_agreement": check},
        caution="The scores disagree with people’s judgments." if check.failed else "",
    )
