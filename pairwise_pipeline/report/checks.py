"""What needs attention in a set of scores, for the report, the terminal and Dagster's checks alike."""

from collections.abc import Callable
from typing import Any, NamedTuple

Summary = dict[str, Any]
RELIABLE = 0.7
# Below this, more of the true differences between samples is missed than found.
USABLE = 0.5
_FEW_SAMPLES = 8
_CONSISTENT = 0.7
_NOTABLE_POSITION_EFFECT = 0.5
FOLLOWS_LENGTH = 0.7
_AGREES = 0.5


class Finding(NamedTuple):
    passed: bool
    # Our own words and figures only. Samples' IDs go in `samples`, to be shown as plain text.
    message: str
    samples: tuple[str, ...] = ()


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _interval(estimate: dict[str, float], value: str = "value") -> str:
    return f"{estimate[value]:z.2f} (95% interval {estimate['lower']:z.2f} to {estimate['upper']:z.2f})"


def _p(test: dict[str, float]) -> str:
    return "p < 0.001" if test["p_value"] < 0.001 else f"p = {test['p_value']:.2g}"


def _finding(passed: bool, fact: str, advice: str, samples: Any = ()) -> Finding:
    return Finding(bool(passed), fact if passed else f"{fact} {advice}", tuple(samples))


def reliable(summary: Summary) -> Finding:
    """The scores separate the samples well enough to rank them."""
    reliability, settled = summary["reliability"], summary["converged"]
    warning = "Do not use this ranking." if reliability < USABLE else "Much of this ranking may be chance."
    samples, advice = summary["samples"], f"{warning} Raise comparisons_per_sample, or use a better judge."
    if samples < _FEW_SAMPLES:
        advice = "So few samples cannot show how reliable the judge is. Go by the intervals, or add samples."
    elif summary["judgments"] >= samples * (samples - 1):
        advice = f"{warning} Every pair is judged in both orders, so only a better judge can help."
    return _finding(
        reliability >= RELIABLE and settled,
        f"Reliability is {reliability:.2f}{'' if settled else ', and the fit did not settle'}.",
        advice,
    )


def connected(summary: Summary) -> Finding:
    """Comparisons join all samples into one scale."""
    groups, unjudged = summary["components"]["count"], summary["components"]["unjudged"]
    if groups == 1 and not unjudged:
        return Finding(True, "All samples are on one scale.")
    faults = [f"The samples fall into {groups:,} groups with no comparison between them."] * (groups > 1)
    if unjudged:
        faults.append(f"{counted(unjudged, 'sample has', 'samples have')} no judgment, and so no score.")
    advice = "Ranks hold only within a group. " * (groups > 1) + "Fill the gaps, or add comparisons."
    return _finding(False, " ".join(faults), advice, summary["unjudged"])


def reverse_consistency(summary: Summary) -> Finding:
    """The judge picks the same sample when a pair's order is reversed."""
    if not (both := summary["reversals"]):
        return Finding(True, "No pair was judged in both orders.")
    return _finding(
        both["consistency"]["upper"] >= _CONSISTENT,
        f"{both['consistent']:,} of {counted(both['pairs'], 'pair')} judged in both orders had the same "
        f"winner: {_interval(both['consistency'])}.",
        "The judge often changes its mind with the order. Sharpen the trait, or use a better judge.",
    )


def position_bias(summary: Summary) -> Finding:
    """The judge has no marked liking for the first or the second position."""
    effect, both = summary["position"], summary["reversals"]
    fact = f"The advantage of being shown first is {_interval(effect)}, in log-odds."
    if both:
        fact += (
            " Of the pairs judged in both orders, the first position won both times in "
            f"{both['first_both']:,} and the second in {both['second_both']:,} (exact test, {_p(both)})."
        )
    notable = max(effect["lower"], -effect["upper"]) > _NOTABLE_POSITION_EFFECT
    # A large study's test finds the slightest bias, so it counts only while a notable one is possible.
    possible = max(effect["upper"], -effect["lower"]) > _NOTABLE_POSITION_EFFECT
    allowed = "The scores allow for this, but single verdicts do not. " * (summary["reliability"] >= USABLE)
    return _finding(
        not notable and not (possible and both and both["p_value"] < 0.05),
        fact,
        f"{allowed}Another template or model may show less bias.",
    )


def samples_fit(summary: Summary) -> Finding:
    """Every sample's wins and losses suit one place on the scale."""
    ids = summary["misfits"]
    some = counted(len(ids), "sample wins and loses", "samples win and lose")
    fact = f"{some if ids else 'No sample wins and loses'} against the odds."
    return _finding(not ids, fact, "Read them: they may be off topic, or uneven.", ids)


def no_verdict_tags(summary: Summary) -> Finding:
    """No sample's text holds a verdict tag that could steer the judge."""
    ids = summary["hold_verdict"]
    fact = f"{counted(len(ids), 'sample holds', 'samples hold') if ids else 'No sample holds'} a verdict tag."
    return _finding(not ids, fact, "It may steer the judge. Read them, and remove the tag.", ids)


def length_effect(summary: Summary) -> Finding:
    """The scores are more than a measure of length."""
    if not (length := summary["length"]):
        return Finding(True, "There are too few samples, or lengths, to compare scores with length.")
    return _finding(
        max(length["lower"], -length["upper"]) < FOLLOWS_LENGTH,
        f"The rank correlation of score with length is {_interval(length, 'spearman')}.",
        "Check that length belongs to your trait. If not, say so in the trait's description.",
    )


def reference_agreement(summary: Summary) -> Finding:
    """The scores agree with those in reference_column."""
    if not (reference := summary["reference"]):
        count = "too few different" if summary.get("reference_column") else "no"
        return Finding(True, f"There are {count} reference scores to compare with.")
    return _finding(
        reference["spearman"] >= _AGREES,
        f"The rank correlation with the reference scores of {reference['n']:,} samples is "
        f"{_interval(reference, 'spearman')}.",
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


def run_checks(summary: Summary) -> dict[str, Finding]:
    """By each check's name. `summary` is what the scores step recorded."""
    if not summary.get("judgments"):
        return {check.__name__: Finding(True, "There are no judgments yet.") for check in CHECKS}
    return {check.__name__: check(summary) for check in CHECKS}
