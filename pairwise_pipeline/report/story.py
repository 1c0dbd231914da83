"""What a study planned and what it did: the designs of its rounds, and the verdicts that do not count."""

from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from pairwise_pipeline.report.checks import counted
from pairwise_pipeline.report.findings import Findings


class Stage(NamedTuple):
    """A run of rounds that were paired under the same settings."""

    design: dict[str, Any]
    # Those that gave a verdict. None did if the settings are newer than the last verdict.
    rounds: list[int]
    verdicts: int


class Story(NamedTuple):
    stages: list[Stage]
    pilot: int
    # The rounds that gave a verdict, with their reliability.
    trend: list[dict[str, Any]]
    # The rounds whose pairs depended on earlier verdicts.
    adaptive: list[int]
    # Why the batches hold more verdicts than the scores use. Empty if they do not.
    left_out: str


def story(findings: Findings) -> Story:
    if not findings.status:
        return Story([], 0, [], [], "")
    latest = findings.methods["settings"]["pairs"]
    verdicts = np.bincount(findings.judgments["round"].to_numpy(), minlength=1).tolist()
    designs = {row["round"]: row["design"] for row in findings.rounds}
    judged = [(number, designs.get(number) or latest) for number, n in enumerate(verdicts) if number and n]
    stages = []
    for design, rows in groupby(judged, lambda row: row[1]):
        rounds = [number for number, _ in rows]
        stages.append(Stage(design, rounds, sum(verdicts[number] for number in rounds)))
    if not stages or (stages[-1].design != latest and not findings.complete):
        stages.append(Stage(latest, [], 0))
    drawn = [number for number, _ in judged] or [0]
    return Story(
        stages=stages,
        pilot=verdicts[0],
        trend=[row for row in findings.rounds if row["judgments"] and row["round"] in drawn],
        adaptive=[number for number, design in judged if number > 1 and design["design"] == "adaptive"],
        left_out=_left_out(findings.status),
    )


def _left_out(status: dict[str, Any]) -> str:
    received = sum(batch["answered"] for batch in status["batches"])
    others = received - status["answered"] - status["set_aside"]
    causes = [
        f"{count:,} {cause}"
        for count, cause in (
            (status["set_aside"], "because a text was edited or removed afterwards"),
            (others, "because the judge was changed afterwards"),
        )
        if count > 0
    ]
    if not causes:
        return ""
    return (
        f"Of the {counted(received, 'verdict')} that came back, the scores use {status['answered']:,}. "
        f"The rest were set aside: {', and '.join(causes)}."
    )
