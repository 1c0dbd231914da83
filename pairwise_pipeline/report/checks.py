"""What needs attention in a set of scores, for the report, the terminal and Dagster's checks alike."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

Summary = dict[str, Any]
RELIABLE = 0.7
# Below this, more of the true differences between samples is missed than found.
USABLE = 0.5
FOLLOWS_LENGTH = 0.7
SAMPLES_NAMED = 100
_FEW_SAMPLES = 8
_FEW_COMPARISONS = 3
_CONSISTENT = 0.7
_NOTABLE_POSITION_EFFECT, _RULING_POSITION_EFFECT = 0.5, 3
AGREES = 0.5


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Finding:
    outcome: Outcome
    # Our own words and figures only. Samples' IDs go in `samples`, to be shown as plain text.
    fact: str
    advice: str = ""
    samples: tuple[str, ...] = ()
    # It counts as not tested, but has figures, which are too uncertain to pass or fail.
    inconclusive: bool = False

    @property
    def failed(self) -> bool:
        return self.outcome is Outcome.FAILED

    @property
    def message(self) -> str:
        return f"{self.fact} {self.advice}".strip()


def finding(passed: Any, fact: str, advice: str, samples: Iterable[str] = ()) -> Finding:
    """The advice is given only if the check failed."""
    if passed:
        return Finding(Outcome.PASSED, fact, samples=tuple(samples))
    return Finding(Outcome.FAILED, fact, advice, tuple(samples))


def untested(why: str) -> Finding:
    return Finding(Outcome.NOT_TESTED, why)


def inconclusive(fact: str) -> Finding:
    return Finding(Outcome.NOT_TESTED, fact, inconclusive=True)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def interval(estimate: Mapping[str, float], value: str = "value") -> str:
    return f"{estimate[value]:z.2f} (95% interval {estimate['lower']:z.2f} to {estimate['upper']:z.2f})"


def _within(summary: Summary) -> str:
    return ", within groups," if summary["components"]["count"] > 1 else ""


def p_text(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.2g}"


def reliable(summary: Summary) -> Finding:
    """The scores separate the samples well enough to rank them."""
    reliability, settled = summary["reliability"], summary["converged"]
    warning = "Do not use this ranking." if reliability < USABLE else "Much of this ranking may be chance."
    if summary.get("leaders"):
        warning = "Single samples’ ranks may be chance, which the leaderboard’s intervals allow for."
    samples, sizes = summary["samples"], summary["components"]["sizes"]
    fields = sizes if summary.get("group_column") else [samples]
    more = "Add judgments" if "method" in summary else "Raise comparisons_per_sample"
    advice = f"{warning} {more}, or use a better judge."
    if summary["position"] and abs(summary["position"]["value"]) > _RULING_POSITION_EFFECT:
        # More verdicts would not help, and the check on position says what would.
        advice = warning
    elif samples < _FEW_SAMPLES:
        advice = "So few samples cannot show how reliable the judge is. Go by the intervals, or add samples."
    elif summary["judgments"] >= sum(size * (size - 1) for size in fields) and "method" not in summary:
        advice = f"{warning} Every pair is judged in both orders, so only a better judge can help."
    return finding(
        reliability >= RELIABLE and settled,
        f"Reliability is {reliability:.2f}{'' if settled else ', and the fit did not settle'}.",
        advice,
    )


def connected(summary: Summary) -> Finding:
    """Comparisons join all samples into one scale, or into one for each group of group_column."""
    scales, unjudged = summary["components"]["count"], summary["components"]["unjudged"]
    groups = summary.get("groups", 1)
    faults, advice = [], ""
    if scales > groups > 1:
        faults.append(f"The {groups:,} groups fall into {scales:,} parts with no comparison between them.")
        advice = "Ranks hold only within a part. "
    elif scales > groups:
        faults.append(f"The samples fall into {scales:,} groups with no comparison between them.")
        advice = "Ranks hold only within a group. "
    if unjudged:
        faults.append(f"{counted(unjudged, 'sample has', 'samples have')} no judgment, and so no score.")
    if faults:
        return finding(
            False, " ".join(faults), f"{advice}Add comparisons that link them.", summary["unjudged"]
        )
    whole = (
        f"Each of the {groups:,} groups is on one scale." if groups > 1 else "All samples are on one scale."
    )
    return Finding(Outcome.PASSED, whole)


def reverse_consistency(summary: Summary) -> Finding:
    """The judge picks the same sample when a pair's order is reversed."""
    if not (both := summary["reversals"]):
        return untested("No pair was judged in both orders.")
    share = both["consistency"]
    fact = (
        f"{both['consistent']:,} of {counted(both['pairs'], 'pair')} judged in both orders had the same "
        f"winner: {interval(share)}."
    )
    if share["lower"] <= 0.5 and share["upper"] >= _CONSISTENT:
        return inconclusive(f"{fact} That is too few to tell a steady judge from a coin.")
    advice = "The judge often changes its mind with the order. Sharpen the trait, or use a better judge."
    return finding(share["upper"] >= _CONSISTENT, fact, advice)


def position_bias(summary: Summary) -> Finding:
    """The judge has no marked liking for the first or the second position."""
    effect, both = summary["position"], summary["reversals"]
    if not effect:
        return untested("The judgments do not say which sample was shown first.")
    fact = f"The advantage of being shown first is {interval(effect)}, in log-odds."
    if both:
        fact += (
            " Of the pairs judged in both orders, the first position won both times in "
            f"{both['first_both']:,} and the second in {both['second_both']:,} "
            f"(exact test, {p_text(both['p_value'])})."
        )
    notable = max(effect["lower"], -effect["upper"]) > _NOTABLE_POSITION_EFFECT
    # A large study's test finds the slightest bias, so it counts only while a notable one is possible.
    possible = max(effect["upper"], -effect["lower"]) > _NOTABLE_POSITION_EFFECT
    if min(effect["upper"], -effect["lower"]) > _NOTABLE_POSITION_EFFECT:
        return inconclusive(f"{fact} That is too wide to rule out a bias either way.")
    advice = "Another template or model may show less bias."
    if summary["reliability"] >= USABLE:
        advice = f"The scores allow for this, but single verdicts do not. {advice}"
    passed = not notable and not (possible and both and both["p_value"] < 0.05)
    if passed and max(effect["lower"], -effect["upper"]) > 0:
        fact += (
            f" The scores allow for it, and it is not shown to be large (beyond ±{_NOTABLE_POSITION_EFFECT})."
        )
    return finding(passed, fact, advice)


def samples_fit(summary: Summary) -> Finding:
    """Every sample's wins and losses suit one place on the scale."""
    ids = summary["misfits"]
    if not ids and 2 * summary["judgments"] < _FEW_COMPARISONS * summary["samples"]:
        return untested("The samples have too few comparisons to show a misfit.")
    some = counted(len(ids), "sample wins and loses", "samples win and lose")
    fact = f"{some if ids else 'No sample wins and loses'} against the odds."
    return finding(not ids, fact, "Read them: they may be off topic, or uneven.", ids)


def no_verdict_tags(summary: Summary) -> Finding:
    """No sample's text holds a verdict tag, or words that tell the judge what to choose."""
    if (ids := summary.get("addresses_judge")) is None:
        return untested("The samples’ texts are not known.")
    some = counted(len(ids), "sample seems", "samples seem") if ids else "No sample seems"
    fact = f"{some} to address the judge, in words or with a verdict tag."
    return finding(not ids, fact, "That may have raised their scores. Read them.", ids)


def length_effect(summary: Summary) -> Finding:
    """The scores are more than a measure of length."""
    if not (length := summary["length"]):
        return untested("There are too few samples, or lengths, to compare scores with length.")
    return finding(
        max(length["lower"], -length["upper"]) < FOLLOWS_LENGTH,
        f"The rank correlation of score with length{_within(summary)} is {interval(length, 'spearman')}.",
        "Check that length belongs to your trait. If not, say so in the trait's description.",
    )


def reference_agreement(summary: Summary) -> Finding:
    """The scores agree with those in reference_column."""
    if not (reference := summary["reference"]):
        count = "too few different" if summary.get("reference_column") else "no"
        return untested(f"There are {count} reference scores to compare with.")
    return finding(
        reference["spearman"] >= AGREES,
        f"The rank correlation with the reference scores of {reference['n']:,} samples{_within(summary)} is "
        f"{interval(reference, 'spearman')}.",
        "The judge may be measuring something else. Check the trait, and that higher means better.",
    )


CHECKS: tuple[Callable[[Summary], Finding], ...] = (
    reliable,
    connected,
    reverse_consistency,
    position_bias,
    samples_fit,
    no_verdict_tags,
    length_effect,
    reference_agreement,
)


def run_checks(summary: Summary, *, complete: bool = True) -> dict[str, Finding]:
    """By each check's name. `summary` is what the scores step recorded."""
    if not summary.get("judgments"):
        return {check.__name__: untested("There are no judgments yet.") for check in CHECKS}
    found = {check.__name__: check(summary) for check in CHECKS}
    if not complete:
        # The missing verdicts may be the whole cause, and the study's next step says how to get them.
        for check in (reliable, connected, reference_agreement):
            found[check.__name__] = replace(found[check.__name__], advice="")
    return found
