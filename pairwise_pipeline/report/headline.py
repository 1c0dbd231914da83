"""The report's first words: whether the ranking can be used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from pairwise_pipeline.report.checks import AGREES, RELIABLE, USABLE, Finding, counted
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.sections import Section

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
    scores = findings.scores[["rank_lower", "rank_upper", "component"]].dropna().astype(int)
    span = (scores["rank_upper"] - scores["rank_lower"] + 1).median()
    return Doubt(round(span), round(scores.groupby("component")["component"].transform("size").median()))


def headline(findings: Findings, checks: Mapping[str, Finding], sections: Sequence[Section]) -> Headline:
    summary, status = findings.summary, findings.status
    if not summary["judgments"]:
        return Headline("caution", "There is no ranking yet.", "No request has come back with a verdict.")
    reliability, scales = summary["reliability"], summary["components"]["count"]
    width = doubt(findings)
    stated = f"Reliability is {reliability:.2f} on a scale from 0 to 1. {width}"
    if reliability < USABLE:
        habit = _habit(findings)
        cause = habit or "Either the judge does little better than a coin, or there are too few verdicts."
        more_to_come = status and status["waiting"] + status["in_flight"]
        title = f"Do not use this ranking{' yet' if more_to_come and not habit else ''}."
        return Headline(
            "bad", title, f"{stated} The order below may be mostly chance. {cause}", unusable=True
        )
    if scales > summary.get("groups", 1) and not summary.get("group_column"):
        return Headline(
            "bad",
            f"This is not one ranking, but {scales:,} separate ones.",
            "No comparison links the groups, so scores and ranks cannot be compared between them.",
        )
    if checks["reference_agreement"].failed:
        verb = "disagrees" if summary["reference"]["upper"] < AGREES else "may disagree"
        detail = f"{checks['reference_agreement'].fact} {stated}"
        return Headline("caution", f"Take care: this ranking {verb} with people’s scores.", detail)
    cautions = [section.caution for section in sections if section.caution]
    if scales > summary.get("groups", 1):
        cautions.append(checks["connected"].fact)
    if not summary["converged"]:
        cautions.append("The fit of the scores did not settle.")
    if cautions:
        return Headline("caution", "Treat this ranking with care.", " ".join([*cautions, stated]))
    if not findings.complete:
        return Headline(
            "caution", "This ranking is provisional.", f"{stated} Scores will move as more is answered."
        )
    if reliability < RELIABLE or width.span > _WIDE * width.places:
        detail = f"{stated} It tells the top from the bottom, but not where one sample stands."
        return Headline("caution", "This ranking is only a rough guide.", detail)
    ranking = "the ranking within each group" if scales > 1 else "its ranking" if status else "the ranking"
    title = (
        f"The study is complete, and {ranking} is reliable."
        if status
        else f"{ranking.capitalize()} is reliable."
    )
    return Headline("good", title, f"{stated} So neighbours may belong the other way round.")


def _habit(findings: Findings) -> str | None:
    """Says so if the judge nearly always picks one position."""
    design = findings.design
    # Only random pairs put the better sample in each position equally often.
    if design in ("file", None):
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
