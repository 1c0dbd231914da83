"""The report's first words: whether the ranking can be used."""

from typing import NamedTuple

import pyarrow.compute as pc

from pairwise_pipeline.report.checks import RELIABLE, USABLE, counted
from pairwise_pipeline.report.findings import Findings

_ONE_SIDED, _ENOUGH_VERDICTS = 0.85, 15


class Headline(NamedTuple):
    # good, caution or bad
    tone: str
    title: str
    detail: str


def headline(findings: Findings) -> Headline:
    summary, state = findings.summary, findings.status["state"]
    if not summary["judgments"]:
        return Headline("caution", "There is no ranking yet.", "No request has come back with a verdict.")
    reliability, groups = summary["reliability"], summary["components"]["count"]
    stated = f"Reliability is {reliability:.2f} on a scale from 0 to 1"
    if reliability < USABLE:
        habit = _habit(findings)
        cause = habit or "Either the judge does little better than a coin, or there are too few verdicts."
        more_to_come = findings.status["waiting"] + findings.status["in_flight"]
        title = f"Do not use this ranking{' yet' if more_to_come and not habit else ''}."
        return Headline("bad", title, f"{stated}: the order below may be mostly chance. {cause}")
    if groups > 1:
        return Headline(
            "bad",
            f"This is not one ranking, but {groups:,} separate ones.",
            "No comparison links the groups, so scores and ranks cannot be compared between them.",
        )
    if not summary["converged"]:
        return Headline("caution", "Treat this ranking with care.", "The fit of the scores did not settle.")
    if reliability < RELIABLE:
        return Headline(
            "caution",
            "This ranking is only a rough guide.",
            f"{stated}. It tells the top from the bottom, but not where one sample stands.",
        )
    if state != "complete":
        return Headline(
            "caution", "This ranking is provisional.", f"{stated}, but scores will move as more is answered."
        )
    return Headline(
        "good",
        "The study is complete, and its ranking is reliable.",
        f"{stated}. Neighbours may still belong the other way round: see each sample’s likely ranks.",
    )


def _habit(findings: Findings) -> str | None:
    """Says so if the judge nearly always picks one position."""
    design = findings.methods["settings"]["pairs"]["design"]
    # Only random pairs put the better sample in each position equally often.
    if design == "file":
        return None
    judgments = findings.judgments.select(["better_sample", "round"])
    if design == "adaptive":
        judgments = judgments.filter(pc.field("round") <= 1)
    total, first = len(judgments), len(judgments.filter(pc.field("better_sample") == "SAMPLE_1"))
    most, position = max((first, "first"), (total - first, "second"))
    if total < _ENOUGH_VERDICTS or most < _ONE_SIDED * total:
        return None
    return (
        f"The judge picked whichever sample was shown {position} in {most:,} of "
        f"{counted(total, 'random pair')}. Use another model or template."
    )
