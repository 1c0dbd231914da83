"""The pairs of a study's next round. The same inputs always give the same pairs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pairwise_pipeline.ranking.graph import appearances, components, occurrence
from pairwise_pipeline.ranking.model import Bools, Fit, Ints
from pairwise_pipeline.ranking.pairing.adaptive import add_informative
from pairwise_pipeline.ranking.pairing.draws import Pairing
from pairwise_pipeline.ranking.pairing.plan import Design, request_counts, reversed_on_top

BRIDGES = 2
"""Links that a round gives, at least, to each group that is cut off from the largest."""


@dataclass(frozen=True)
class Round:
    """One request per element. `reverses` marks those that repeat a random pair in the other order."""

    first: Ints
    second: Ints
    reverses: Bools

    def __len__(self) -> int:
        return len(self.first)


def next_round(
    design: Design,
    n: int,
    taken_first: Ints,
    taken_second: Ints,
    fit: Fit | None,
    *,
    left: int,
    rounds_left: int,
    number: int,
) -> Round:
    """Pair this round's part of the `left` requests: all of them when `rounds_left` is 1.

    `taken_*` are the study's requests so far, answered or not; none is made again. A pair is asked in
    its other order only for the reversed share, or when no unused pair is left. The `all` design
    ignores `left` and returns what is missing. An empty round means that there is nothing more to ask.
    """
    rng = np.random.default_rng([int(design.seed), number])
    pairing = Pairing(n, np.asarray(taken_first, np.int64), np.asarray(taken_second, np.int64), rng)
    start = len(pairing)
    opening = number == 1 or start == 0 or design.kind == "all"
    repeats = max(request_counts(design, n)[1] - (start - pairing.distinct()), 0) if opening else 0
    if design.kind == "all":
        left, rounds_left = pairing.unused() + repeats, 1
    if n < 2 or left <= 0:
        return _new_requests(pairing, start, random=False)

    size = math.ceil(left / rounds_left)
    adapts = design.kind == "adaptive" and not opening and fit is not None
    if opening:
        # A reversed request tells less than a new pair, and the later rounds build on this one.
        size = min(max(size + repeats // 2, n + repeats, 2 * repeats), left)
        _add_opening(pairing, size, repeats)
    else:
        size = _add_bridges(pairing, fit, size, left, design.comparisons_per_sample)
    if adapts and fit is not None:
        add_informative(pairing, fit, start + size - len(pairing), design.top)
    pairing.add_even(start + size - len(pairing))
    pairing.add_reversed(start + size - len(pairing), start=int(rng.integers(len(pairing))))
    return _new_requests(pairing, start, random=not adapts)


def with_reversed(first: Ints, second: Ints, share: float, seed: int) -> Round:
    """The given pairs in their order, then random ones reversed, until those are `share` of the requests.

    Pairs that are already there in both orders count towards the share.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    n = int(max(first.max(initial=0), second.max(initial=0))) + 1
    rng = np.random.default_rng(seed)
    low, high = np.divmod(rng.permutation(np.unique(first * n + second)), n)
    pairing = Pairing(n, low, high, rng)
    distinct = pairing.distinct()
    pairing.add_reversed(reversed_on_top(distinct, share) - (len(low) - distinct))
    added = slice(len(low), None)
    first_all, second_all = np.append(first, pairing.first[added]), np.append(second, pairing.second[added])
    return Round(first_all, second_all, np.arange(len(first_all)) >= len(first))


def draw_sides(first: Ints, second: Ints, keys: Ints, seed: int) -> tuple[Ints, Ints]:
    """The given pairs, each turned round or not at random. `keys` holds a lasting number for each sample.

    The side depends only on the seed and the pair's two keys, so other rows and samples never change it.
    A pair that is listed in both orders stays as it is.
    """
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    own, other = np.asarray(keys, np.int64)[np.stack([first, second])].astype(np.uint64)
    bits = np.full(len(first), seed % 2**64, np.uint64)
    for key in (np.minimum(own, other), np.maximum(own, other)):
        bits = _scramble(_scramble(bits) ^ key)
    in_both = np.isin(second * len(keys) + first, first * len(keys) + second)
    stays = in_both | ((own < other) == (bits >> 63 == 1))
    return np.where(stays, first, second), np.where(stays, second, first)


def _scramble(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64 (Steele, Lea and Flood, 2014). NumPy's generators cannot be seeded a million at a time."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(bits ^ (bits >> 31), np.uint64)


def _add_opening(pairing: Pairing, size: int, repeats: int) -> None:
    """Add a connecting ring and the reversed pairs, early enough for the rest to level them out."""
    start = len(pairing)
    repeats = max(min(repeats, size // 2), size - pairing.unused())
    pairing.add_ring(size - repeats)
    pairing.add_even(min(repeats, size - repeats) - (len(pairing) - start))
    pairing.add_reversed(repeats, start)


def _add_bridges(pairing: Pairing, fit: Fit | None, size: int, left: int, per_sample: float) -> int:
    """Link new samples and cut-off groups to the largest group. Returns the round's size, raised to fit."""
    n, rng = pairing.n, pairing.rng
    answered = fit is not None and fit.component.any()
    group = fit.component if fit and answered else components(n, pairing.first, pairing.second)
    is_new = appearances(n, pairing.first, pairing.second) == 0
    new = rng.permutation(np.flatnonzero(is_new))
    # A sample whose requests all failed may fail again, so it gets a few links and no more.
    failed = np.flatnonzero((group == 0) & ~is_new)
    apart = rng.permutation(np.flatnonzero(group > 1))
    apart = apart[occurrence(group[apart]) < np.maximum(np.bincount(group)[group[apart]] // 4, BRIDGES)]
    apart = apart[np.argsort(occurrence(group[apart]), kind="stable")]
    size = min(max(size, len(new)), left)
    # New samples meet old ones as often as they would had they been there from the start.
    with_old = round(min(size, len(new) * per_sample) * (1 - len(new) / n))
    outsiders = np.concatenate(
        [new, apart, np.tile(failed, BRIDGES), np.resize(new, max(with_old - len(new), 0))]
    )
    start = len(pairing)
    pairing.add_links(outsiders[:size], np.flatnonzero(group == 1))
    if len(new):
        pairing.add_even(min(size - (len(pairing) - start), round(len(new) * per_sample / 2)))
    return size


def _new_requests(pairing: Pairing, start: int, *, random: bool) -> Round:
    """The requests from `start` on, shuffled so that a batch cut short loses a random part."""
    repeats = occurrence(pairing.keys()) > 0 if random else None
    rows = start + pairing.rng.permutation(len(pairing) - start)
    reverses = np.zeros(len(rows), bool) if repeats is None else repeats[rows]
    return Round(pairing.first[rows], pairing.second[rows], reverses)
