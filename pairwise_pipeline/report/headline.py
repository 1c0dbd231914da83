"""The report's first words: whether the ranking can be used."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pairwise_pipeline.report.checks import Check, Standing
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted

# A ranking in which the typical sample could stand in more than this share of the places is a rough one.
_WIDE = 0.5


class Headline(NamedTuple):
    # good, caution or bad
    tone: str
    title: str
    detail: str
    unusable: bool = False


class RankWidth(NamedTuple):
    """The median number of places that a sample's likely ranks span, and of places that it could have."""

    span: int
    places: int

    def __str__(self) -> str:
        return f"A typical sample’s likely ranks span {self.span:,} of {counted(self.places, 'place')}."


def rank_width(page: Page) -> RankWidth:
    best, worst, scale = (
        page.scores[name].dropna().to_numpy(int) for name in ("rank_lower", "rank_upper", "component")
    )
    return RankWidth(round(np.median(worst - best + 1)), round(np.median(np.bincount(scale)[scale])))


def headline(page: Page, sections: Sequence[Section], checks: Mapping[str, Check]) -> Headline:
    """The gravest thing that is true. What to do about it is said once, under what needs attention."""
    overview, status = page.overview, page.status
    more_to_come = bool(status and status["moving"] and not page.complete)
    if not overview.judgments:
        title = f"There is no ranking{' yet' if more_to_come else ''}."
        return Headline("caution", title, f"There is no verdict to rank by. {_outlook(status)}")
    reliability, scales, width = overview.reliability, overview.components, rank_width(page)
    progress = ""
    if not page.complete:
        rests_on = f"{overview.judgments:,} of {counted(status['planned'], 'planned verdict')}"
        progress = f"It rests on {rests_on}. {_outlook(status)}"
    # A leaderboard's intervals allow for rough scores, but a judge that goes by position has said nothing.
    cause = "".join(section.habit for section in sections if not overview.usable)
    lead = next((section.lead for section in sections if section.lead and not cause), None)
    usable = overview.usable or lead
    highlights = [
        section.highlight for section in sections if section.highlight and not section.unusable and usable
    ]
    figures = " ".join([*highlights, f"Reliability is {reliability:.2f} on a scale from 0 to 1. {width}"])

    def say(tone: str, title: str, *details: str, unusable: bool = False) -> Headline:
        return Headline(tone, title, " ".join(filter(None, (*details, progress))), unusable)

    if not usable:
        title = f"Do not use this ranking{' yet' if more_to_come and not cause else ''}."
        if page.complete and not cause:
            cause = "Either the verdicts have little in common, or there are too few of them."
        return say("bad", title, figures, "The order below may be mostly chance.", cause, unusable=True)
    split = scales > overview.groups
    if split and not overview.group_column:
        detail = "No comparison links the groups, so scores and ranks cannot be compared between them."
        return say("bad", f"This is not one ranking, but {scales:,} separate ones.", detail)
    if objection := next((section.objection for section in sections if section.objection), None):
        return say("caution", *objection, figures)
    said = [check.caution for check in checks.values()] + [section.caution for section in sections]
    cautions = list(dict.fromkeys(filter(None, said)))
    if not overview.converged:
        cautions.append("The fit of the scores did not settle.")
    if cautions:
        return say("caution", "Treat this ranking with care.", *cautions, figures)
    if not page.complete:
        title = (
            "This ranking is provisional." if more_to_come else "This ranking is from an unfinished study."
        )
        return say("caution", title, figures)
    if lead:
        return say(*lead, *highlights, f"Single samples’ scores have a reliability of {reliability:.2f}.")
    if checks["reliable"].outcome != Standing.PASSED or width.span > _WIDE * width.places:
        detail = "Go by each sample’s likely ranks, and not by its place."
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
