"""What needs attention in a set of scores. The report, the terminal and Dagster's checks all say it from here."""

from collections.abc import Callable
from typing import Any, NamedTuple

Summary = dict[str, Any]
RELIABLE = 0.7
_CONSISTENT = 0.7
_NOTABLE_POSITION_EFFECT = 0.5
_FOLLOWS_LENGTH = 0.7
_AGREES = 0.5


class Finding(NamedTuple):
    passed: bool
    # Our own words and figures only. Samples' IDs go in `samples`, to be shown as plain text.
    message: str
    samples: tuple[str, ...] = ()


def _interval(estimate: dict[str, float], value: str = "value") -> str:
    return f"{estimate[value]:.2f} (95% interval {estimate['lower']:.2f} to {estimate['upper']:.2f})"


def _finding(passed: bool, fact: str, advice: str, samples: Any = ()) -> Finding:
    return Finding(bool(passed), fact if passed else f"{fact} {advice}", tuple(samples))


def reliable(summary: Summary) -> Finding:
    """The scores separate the samples well enough to rank them."""
    return _finding(
        summary["reliability"] >= RELIABLE and summary["converged"],
        f"Reliability is {summary['reliability']:.2f}{'' if summary['converged'] else ', and the fit did not settle'}.",
        "Much of this ranking may be chance. Raise comparisons_per_sample, or use a better judge.",
    )


def connected(summary: Summary) -> Finding:
    """Comparisons join all samples into one scale."""
    groups, unjudged = summary["components"]["count"], summary["components"]["unjudged"]
    if groups == 1 and not unjudged:
        return Finding(True, "All samples are on one scale.")
    faults = [f"The samples fall into {groups:,} groups with no comparison between them."] * (groups > 1)
    faults += [f"{unjudged:,} samples have no judgment, and so no score."] * (unjudged > 0)
    advice = "Ranks hold only within a group. Fill the gaps, or add comparisons."
    return _finding(False, " ".join(faults), advice, summary["unjudged"])


def reverse_consistency(summary: Summary) -> Finding:
    """The judge picks the same sample when a pair's order is reversed."""
    if not (both := summary["reversals"]):
        return Finding(True, "No pair was judged in both orders.")
    return _finding(
        both["consistency"]["upper"] >= _CONSISTENT,
        f"{both['consistent']:,} of {both['pairs']:,} pairs judged in both orders had the same winner: "
        f"{_interval(both['consistency'])}.",
        "The judge often changes its mind with the order. Sharpen the trait, or use a better judge.",
    )


def position_bias(summary: Summary) -> Finding:
    """The judge has no marked liking for the first or the second position."""
    effect, both = summary["position"], summary["reversals"]
    fact = f"The advantage of being shown first is {_interval(effect)}, in log-odds."
    if both:
        fact += (
            f" In both orders, the first position won both times in {both['first_both']:,} pairs and the "
            f"second in {both['second_both']:,} (exact test, p = {both['p_value']:.2g})."
        )
    notable = max(effect["lower"], -effect["upper"]) > _NOTABLE_POSITION_EFFECT
    return _finding(
        not notable and not (both and both["p_value"] < 0.05),
        fact,
        "The scores allow for this, but single verdicts do not. Another template or model may show less.",
    )


def samples_fit(summary: Summary) -> Finding:
    """Every sample's wins and losses suit one place on the scale."""
    ids = summary["misfits"]
    fact = f"{len(ids):,} samples win and lose against the odds." if ids else "No sample misfits."
    return _finding(not ids, fact, "Read them: they may be off topic, or uneven.", ids)


def no_verdict_tags(summary: Summary) -> Finding:
    """No sample's text holds a verdict tag that could steer the judge."""
    ids = summary["hold_verdict"]
    fact = f"{len(ids):,} samples hold a verdict tag." if ids else "No sample holds a verdict tag."
    return _finding(not ids, fact, "It may steer the judge. Read them, and remove the tag.", ids)


def length_effect(summary: Summary) -> Finding:
    """The scores are more than a measure of length."""
    if not (length := summary["length"]):
        return Finding(True, "There are too few samples, or lengths, to compare scores with length.")
    return _finding(
        max(length["lower"], -length["upper"]) < _FOLLOWS_LENGTH,
        f"The rank correlation of score with length is {_interval(length, 'spearman')}.",
        "Check that length belongs to your trait. If not, say so in the trait's description.",
    )


def reference_agreement(summary: Summary) -> Finding:
    """The scores agree with those in reference_column."""
    if not (reference := summary["reference"]):
        return Finding(True, "There are no reference scores to compare with.")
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
