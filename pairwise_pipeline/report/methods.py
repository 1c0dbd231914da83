"""The facts for the methods: what a study planned and did, and whether the judge said how sure it was."""

from importlib.metadata import version
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc

from pairwise_pipeline.providers.base import BatchState
from pairwise_pipeline.ranking.fit import tuned
from pairwise_pipeline.report.contents import Page
from pairwise_pipeline.wording import counted


def describe(page: Page) -> dict[str, Any]:
    model = {
        "position_sd": tuned.POSITION_PRIOR**-0.5,
        "spread_scale": tuned.SPREAD_PRIOR,
        "most_lapses": tuned.LAPSES[-1][0],
        "exact": page.overview.samples <= tuned.EXACT_UP_TO,
        "versions": {name: version(name) for name in ("pairwise-pipeline", "numpy", "scipy")},
    }
    if not page.status:
        return model
    batches = page.status["batches"]
    days = sorted({time[:10] for b in batches for time in (b["created_at"], b["ended_at"]) if time})
    return {
        **model,
        **page.methods,
        "dates": " to ".join(dict.fromkeys(days[:1] + days[-1:])),
        "models": sorted(page.judgments["model"].unique().drop_null().to_pylist()),
        "missing": _missing(page.status),
        "live": sum(batch["answered"] for batch in batches if batch["route"] != "batch"),
        "batched": sum(batch["answered"] for batch in batches if batch["route"] == "batch"),
    }


def _missing(status: dict[str, Any]) -> str:
    """Where the planned requests without a verdict are."""
    called_off = any(batch["state"] == BatchState.CANCELLED for batch in status["batches"])
    words = {
        "in_flight": "in flight",
        "waiting": "called off or not sent" if called_off else "not sent",
        "gaps": "sent without getting a verdict",
    }
    return ", ".join(f"{status[key]:,} {said}" for key, said in words.items() if status[key])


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
    # Why the batches hold more verdicts than the scores use. Empty if they do not.
    left_out: str


def story(page: Page) -> Story:
    if not page.status:
        return Story([], 0, [], "")
    latest = page.methods["settings"]["pairs"]
    verdicts = np.bincount(page.judgments["round"].to_numpy(), minlength=1).tolist()
    designs = {row["round"]: row["design"] for row in page.rounds}
    judged = [(number, designs.get(number) or latest) for number, n in enumerate(verdicts) if number and n]
    stages = []
    for design, rows in groupby(judged, lambda row: row[1]):
        rounds = [number for number, _ in rows]
        stages.append(Stage(design, rounds, sum(verdicts[number] for number in rounds)))
    if not stages or (stages[-1].design != latest and not page.complete):
        stages.append(Stage(latest, [], 0))
    drawn = [number for number, _ in judged] or [0]
    return Story(
        stages=stages,
        pilot=verdicts[0],
        trend=[row for row in page.rounds if row["judgments"] and row["round"] in drawn],
        left_out=_left_out(page.status),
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


def confidence(page: Page) -> str:
    """Empty if the judge was not asked how sure it was, and did not say."""
    judgments = page.judgments
    asked = page.methods and page.methods["settings"]["judge"].get("logprobs")
    counts = {
        kind: pc.count(judgments[column]).as_py()
        for kind, column in (("a probability", "log_odds"), ("a margin", "margin"))
        if column in judgments.column_names
    }
    sentences = [
        f"{count:,} of {counted(len(judgments), 'verdict')} came with {kind}."
        for kind, count in counts.items()
        if count
    ]
    if asked and counts.get("a probability") == 0:
        sentences.append(
            "Token probabilities were asked for, but the provider refused them or returned none."
        )
    if sentences and not page.overview.uses_confidence:
        sentences.append("The scores rest on the verdicts alone.")
    return " ".join(sentences)
