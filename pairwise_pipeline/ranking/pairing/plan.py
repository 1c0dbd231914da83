"""How many requests a study makes. This module avoids NumPy, because `pairwise status` imports it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pairwise_pipeline.errors import InputError

Kind = Literal["adaptive", "balanced", "random", "all"]
# A good judge reaches a reliability of 0.95 with six random comparisons for each sample.
_ODDS_PER_COMPARISON, _FEWEST_COMPARISONS = 19 / 6, 4


@dataclass(frozen=True)
class Design:
    """How a study's pairs are chosen.

    `comparisons_per_sample` fixes the number of requests, reversed ones included. `n_pairs`, `share`
    (of the n(n - 1)/2 pairs) and `all` fix the number of distinct pairs, and the reversed requests come
    on top. Either way they are `reversed_share` of all requests, so 0.5 asks each pair in both orders.
    """

    kind: Kind = "adaptive"
    comparisons_per_sample: float = 12
    rounds: int = 4
    reversed_share: float = 0.05
    seed: int = 1
    n_pairs: int | None = None
    share: float | None = None
    top: int | None = None
    """Aim the adaptive rounds at the boundary between this many best samples and the rest."""
    target: float | None = None
    """The reliability at which an adaptive design stops. The comparisons and rounds are then the most."""

    def __post_init__(self) -> None:
        sizes = (self.n_pairs is not None) + (self.share is not None)
        rules = {
            f'The design "{self.kind}" is unknown. Use adaptive, balanced, random or all.': (
                self.kind in ("adaptive", "balanced", "random", "all")
            ),
            "comparisons_per_sample must be a number above 0 and under a billion.": (
                0 < self.comparisons_per_sample < 1e9
            ),
            "rounds must be at least 1.": self.rounds >= 1,
            "reversed_share must be from 0 to 0.5 (0.5 asks every pair in both orders).": (
                0 <= self.reversed_share <= 0.5
            ),
            "seed must be a whole number, 0 or more.": self.seed >= 0 and self.seed % 1 == 0,
            "n_pairs must be a whole number, 1 or more.": (
                self.n_pairs is None or (self.n_pairs >= 1 and self.n_pairs % 1 == 0)
            ),
            "share must be above 0 and at most 1.": self.share is None or 0 < self.share <= 1,
            "top must be a whole number, 1 or more.": self.top is None
            or (self.top >= 1 and self.top % 1 == 0),
            "Give n_pairs or share, not both.": sizes < 2,
            'n_pairs and share size the "random" design. Choose that design, or leave them out.': (
                sizes == 0 or self.kind == "random"
            ),
        }
        for message, holds in rules.items():
            if not holds:
                raise InputError(message)


def opening_share(design: Design) -> float:
    """The first round's share of an adaptive design. With a target, it is what a good judge needs."""
    if design.target and not design.top and design.rounds > 1:
        # By the Spearman-Brown formula, the odds of the reliability grow in step with the comparisons.
        odds = design.target / (1 - design.target)
        needed = max(round(odds / _ODDS_PER_COMPARISON, 6), _FEWEST_COMPARISONS)
        if needed <= design.comparisons_per_sample:
            return needed / design.comparisons_per_sample
    return 1 / design.rounds


def request_counts(design: Design, sizes: Sequence[int]) -> list[tuple[int, int]]:
    """For groups of these sizes: each one's distinct pairs, and how many are also asked in the other order.

    The design applies to each group by itself, except that `n_pairs` is the whole study's.
    """
    if design.n_pairs is None:
        by_size = {size: _counts_of_group(design, size) for size in set(sizes)}
        counts = [by_size[size] for size in sizes]
    else:
        shares = _share_out(int(design.n_pairs), sizes)
        counts = [(pairs, reversed_on_top(pairs, design.reversed_share)) for pairs in shares]

    # A small group's reversed share rounds to nothing, so such groups take turns to have one reversed pair.
    on_top = design.kind == "all" or design.n_pairs is not None or design.share is not None
    share, owed = design.reversed_share, 0.0
    for at, (distinct, repeats) in enumerate(counts):
        if distinct and not repeats and (on_top or distinct >= sizes[at]):
            owed += distinct * share / (1 - share * on_top)
            if owed > 0.5:
                counts[at], owed = (distinct if on_top else distinct - 1, 1), owed - 1
    return counts


def _counts_of_group(design: Design, n: int) -> tuple[int, int]:
    possible = n * (n - 1) // 2
    if design.kind == "all":
        distinct = possible
    elif design.share is not None:
        distinct = min(max(round(design.share * possible), 1), possible)
    else:
        total = min(max(round(n * design.comparisons_per_sample / 2), 1), 2 * possible)
        # Joining all samples into one scale comes before the reversed pairs.
        spare = max(total - (n - 1), 0)
        distinct = min(total - min(round(total * design.reversed_share), total // 2, spare), possible)
        return distinct, total - distinct
    return distinct, reversed_on_top(distinct, design.reversed_share)


def reversed_on_top(distinct: int, share: float) -> int:
    """The reversed requests to add to `distinct` pairs so that they are `share` of the total."""
    return min(round(distinct * share / (1 - share)), distinct)


def _share_out(pairs: int, sizes: Sequence[int]) -> list[int]:
    """Divide `pairs` by the number that it takes to connect each group, and pass on what one cannot use."""
    shares, links_left = [0] * len(sizes), sum(size - 1 for size in sizes if size > 1)
    for at in sorted((at for at, size in enumerate(sizes) if size > 1), key=sizes.__getitem__):
        links = sizes[at] - 1
        shares[at] = min(round(pairs * links / links_left), sizes[at] * links // 2)
        pairs, links_left = pairs - shares[at], links_left - links
    return shares
