"""The report's first words: whether the ranking can be used."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from pairwise_pipeline.report.checks import AGREES, RELIABLE, USABLE, Finding, counted
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.sections import Section
from pairwise_pipeline.report.story import Story

_ONE_SIDED, _ENOUGH_VERDICTS = 0.85, 15
# A ranking in which the typical sample could stand in more than this share of the places is a rough one.
_WIDE = 0.5


class Headline(NamedTuple):
    # good, caution or bad
    tone: str
    title: str
    detail: str
    unusable: bool = False


class Doubt(NamedTuple):
    """The median number of places that a sample's likely ranks span, and of places that it could have."""

    span: int
    places: int

    def __str__(self) -> str:
        return f"A typical sample’s likely ranks span {self.span:,} of {counted(self.places, 'place')}."


def doubt(findings: Findings) -> Doubt:
    best, worst, scale = (
        findings.scores[name].dropna().to_numpy(int) for name in ("rank_lower", "rank_upper", "component")
    )
    return Doubt(round(np.median(worst - best + 1)), round(np.median(np.bincount(scale)[scale])))


def headline(
    findings: Findings, checks: Mapping[str, Finding], sections: Sequence[Section], story: Story
) -> Headline:
    """The gravest thing that is true. What to do about it is said once, under what needs attention."""
    summary, status = findings.summary, findings.status
    more_to_come = bool(status and status["moving"] and not findings.complete)
    if not summary["judgments"]:
        title = f"There is no ranking{' yet' if more_to_come else ''}."
        return Headline("caution", title, f"There is no verdict to rank by. {_outlook(status)}")
    reliability, scales, width = summary["reliability"], summary["components"]["count"], doubt(findings)
    progress = ""
    if not findings.complete:
        rests_on = f"{summary['judgments']:,} of {counted(status['planned'], 'planned verdict')}"
        progress = f"It rests on {rests_on}. {_outlook(status)}"
    # A leaderboard's intervals allow for rough scores, but a judge that goes by position has said nothing.
    cause = _habit(findings, story) if reliability < USABLE else ""
    lead = next((section.lead for section in sections if section.lead and not cause), None)
    usable = reliability >= USABLE or lead
    highlights = [section.highlight for section in sections if section.highlight and usable]
    figures = " ".join([*highlights, f"Reliability is {reliability:.2f} on a scale from 0 to 1. {width}"])

    def say(tone: str, title: str, *details: str, unusable: bool = False) -> Headline:
        return Headline(tone, title, " ".join(filter(None, (*details, progress))), unusable)

    if not usable:
        title = f"Do not use this ranking{' yet' if more_to_come and not cause else ''}."
        if findings.complete and not cause:
            cause = "Either the judge does little better than a coin, or there are too few verdicts."
        return say("bad", title, figures, "The order below may be mostly chance.", cause, unusable=True)
    split = scales > summary.get("groups", 1)
    if split and not summary.get("group_column"):
        detail = "No comparison links the groups, so scores and ranks cannot be compared between them."
        return say("bad", f"This is not one ranking, but {scales:,} separate ones.", detail)
    if (people := checks["reference_agreement"]).failed:
        verb = "disagrees" if summary["reference"]["upper"] < AGREES else "may disagree"
        return say("caution", f"Take care: this ranking {verb} with people’s scores.", people.fact, figures)
    cautions = [section.caution for section in sections if section.caution]
    if split:
        cautions.append(checks["connected"].fact)
    if not summary["converged"]:
        cautions.append("The fit of the scores did not settle.")
    if cautions:
        return say("caution", "Treat this ranking with care.", *cautions, figures)
    if not findings.complete:
        title = (
            "This ranking is provisional." if more_to_come else "This ranking is from an unfinished study."
        )
        return say("caution", title, figures)
    if lead:
        return say(*lead, *highlights, f"Single samples’ scores have a reliability of {reliability:.2f}.")
    if reliability < RELIABLE or width.span > _WIDE * width.places:
        detail = "It tells the top from the bottom, but not where one sample stands."
        return say("caution", "This ranking is only a rough guide.", figures, detail)
    ranking = "the ranking within each group" if scales > 1 else "its ranking" if status else "the ranking"
    title = f"The study is complete, and {ranking}" if status else ranking.capitalize()
    return say("good", f"{title} is reliable.", figures, "So neighbours may belong the other way round.")


def _outlook(status: dict[str, Any]) -> str:
    if status["moving"] and status["state"] == "running":
        return "Scores will move as more is answered." if status["answered"] else "The study is running."
    if status["in_flight"]:
        return "Some answers are still out, but nothing more is being sent."
    return "Nothing more is being sent."


def _habit(findings: Findings, story: Story) -> str:
    """Says so if the judge nearly always picks one position."""
    # Only random pairs put the better sample in each position equally often.
    drawn = [n for stage in story.stages if stage.design["design"] != "file" for n in stage.rounds]
    if not (random := [n for n in drawn if n not in story.adaptive]):
        return ""
    verdicts = findings.judgments.select(["better_sample", "round"]).filter(pc.field("round").isin(random))
    total, first = len(verdicts), len(verdicts.filter(pc.field("better_sample") == "SAMPLE_1"))
    most, position = max((first, "first"), (total - first, "second"))
    if total < _ENOUGH_VERDICTS or most < _ONE_SIDED * total:
        return ""
    return f"The judge picked whichever sample was shown {position} in {most:,} of {total:,} random pairs."
