"""The samples that a person should read, and why."""

import math
from collections.abc import Iterator

import pandas as pd

from pairwise_pipeline.analyses.grades.held_out import disagreements
from pairwise_pipeline.ledger.ledger import Ledger
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.grades import LISTED, REASONS

REVIEW_BELOW = 0.7
MOST_BORDERLINE = 0.1
"""The share of the samples that are listed as borderline, at most, unless review_below is set."""
Reasons = Iterator[tuple[str, str, str]]


def review_table(ledger: Ledger, fitted: Summary, samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each sample and reason, the most pressing first. `samples` is from `scored_samples`."""
    rows = [*_reasons(ledger, fitted, samples), *_borderline(ledger, fitted, samples)] if len(samples) else []
    return pd.DataFrame(rows, columns=["ID", "reason", "detail"], dtype=str)


def _written(mark: object) -> str:
    return f"{mark:g}" if isinstance(mark, float) else str(mark)


def _reasons(ledger: Ledger, fitted: Summary, samples: pd.DataFrame) -> Reasons:
    ranks, marks, sizes = samples["rank"], samples["mark"], samples["component"].value_counts()

    def standing(id_: str) -> str:
        if pd.isna(ranks[id_]):
            return "It has no score yet."
        marked = "" if pd.isna(marks[id_]) else f", and people marked it {_written(marks[id_])}"
        return f"It ranks {ranks[id_]:,} of {sizes[samples['component'][id_]]:,}{marked}."

    def best_first(ids: list[str]) -> list[str]:
        return list(samples.index[samples.index.isin(ids)])

    far = samples.index[disagreements(samples["score"].to_numpy(), samples["comparable"].to_numpy())]
    # A plea that lifted a sample far above its mark has worked.
    for id_ in sorted(best_first(fitted["addresses_judge"]), key=lambda id_: id_ not in far):
        yield (
            id_,
            "addresses_judge",
            f"It seems to give the judge an order, or holds its tags. {standing(id_)}",
        )
    for id_ in far:
        yield id_, "disagrees_with_reference", standing(id_)
    for found in (fitted.get("people") or {}).get("disagreements", ()):
        if found["sample"] not in far:
            places = (
                f"{found['model_place']:.0%} of the samples, and people above {found['people_place']:.0%}"
            )
            yield found["sample"], "disagrees_with_reference", f"The judge puts it above {places}."
    for ids in ledger.samples.duplicates():
        for id_ in ids:
            named = ", ".join([other for other in ids[:4] if other != id_][:3])
            rest = f" and {len(ids) - 4:,} more" if len(ids) > 4 else ""
            yield id_, "duplicate", f"It has the same text as {named}{rest}."
    for id_ in best_first(fitted["misfits"]):
        yield id_, "misfit", f"It beats stronger samples and loses to weaker ones. {standing(id_)}"


def _borderline(ledger: Ledger, fitted: Summary, samples: pd.DataFrame) -> Reasons:
    if not (made := fitted.get("grading")):
        return
    own = ledger.study().grades or {}
    below = own.get("review_below")
    unsure = samples[samples["grade_probability"] < (REVIEW_BELOW if below is None else below)]
    if own.get("levels"):
        # A person has already read these.
        unsure = unsure[unsure["reference"].isna()]
    unsure = unsure.sort_values("grade_probability", kind="stable")
    if below is None:
        unsure = unsure[: math.ceil(MOST_BORDERLINE * len(samples))]
    levels, boundaries = made["levels"], made["boundaries"]
    for id_, score, grade, probability in unsure[["score", "grade", "grade_probability"]].itertuples():
        nearest = min(range(len(boundaries)), key=lambda at: abs(boundaries[at] - score))
        other = levels[nearest + (score < boundaries[nearest])]
        graded = f"Graded {_written(grade)} with probability {probability:.2f}."
        yield id_, "borderline", f"{graded} The nearest other grade is {other}."


def describe_review(table: pd.DataFrame) -> Summary:
    counts = table["reason"].value_counts()
    return {
        "samples": table["ID"].nunique(),
        "counts": {reason: int(counts.get(reason, 0)) for reason in REASONS},
        "first": table[:LISTED].to_dict("records"),
    }
