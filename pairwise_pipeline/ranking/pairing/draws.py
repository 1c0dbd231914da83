"""The ways of drawing pairs, their sides and their reversed requests at random."""

import numpy as np
from numpy.typing import NDArray

from pairwise_pipeline.ranking.graph import appearances, occurrence, pair_keys, times_first_less_second
from pairwise_pipeline.ranking.model import Bools, Ints
from pairwise_pipeline.ranking.pairing import tuned
from pairwise_pipeline.ranking.pairing.plan import reversed_on_top


class Pairing:
    """Every request so far, as the rows first and second. Only `add_reversed` ever repeats a pair.

    Samples are numbered group by group, and each `count` has an entry for each group. All groups are
    paired at once, because a call for each of thousands would be too slow.
    """

    def __init__(self, size: Ints, pairs: Ints, rng: np.random.Generator) -> None:
        self.size, self.pairs, self.rng = size, pairs, rng
        self.n, self.largest, self.start = int(size.sum()), int(size.max()), np.cumsum(size) - size
        self.group = np.repeat(np.arange(len(size)), size)
        self.place = np.arange(self.n) - self.start[self.group]
        self.before, self.taken = pairs.shape[1], self.tally(pairs[0])

    @property
    def new(self) -> Ints:
        return self.pairs[:, self.before :]

    def keys(self, first: Ints, second: Ints) -> Ints:
        """One number for each pair. It is unique because two samples of a group have near numbers."""
        return pair_keys(self.largest, first, second)

    def tally(self, samples: Ints) -> Ints:
        """How many of `samples` each group has."""
        return np.bincount(self.group[samples], minlength=len(self.size))

    def distinct(self) -> Ints:
        """Each group's number of pairs, counting one that is there in both orders once."""
        return self.tally(self._used()[0])

    def unused(self) -> Ints:
        return self.size * (self.size - 1) // 2 - self.distinct()

    def short_of(self, count: Ints) -> Ints:
        """The requests that each group still needs, to have `count` new ones."""
        return (count - self.tally(self.new[0])).clip(0)

    def earliest(self, samples: Ints, count: Ints) -> Bools:
        """Marks the first `count` entries of each group."""
        return occurrence(self.group[samples]) < count[self.group[samples]]

    def by_group(self, samples: Ints) -> Ints:
        return samples[np.argsort(self.group[samples], kind="stable")]

    def cycle(self, samples: Ints, count: Ints) -> Ints:
        """`count` entries for each group, which go through its `samples` again and again."""
        have, group = self.tally(samples), np.repeat(np.arange(len(count)), count)
        return self.by_group(samples)[(np.cumsum(have) - have)[group] + occurrence(group) % have[group]]

    def add(self, first: Ints, second: Ints) -> None:
        self.pairs = np.hstack([self.pairs, [first, second]])

    def add_ring(self, count: Ints) -> None:
        """Add up to `count` links of a random cycle through each group, which connects it.

        Alternate links come first, so a ring that is cut short still reaches as many samples as it can.
        """
        order = self.by_group(self.rng.permutation(np.flatnonzero(count[self.group] > 0)))
        size = self.size[self.group[order]]
        place = occurrence(self.group[order])
        closes = place == size - 1
        links = np.argsort(np.where(closes, 1, 2 * (place % 2)), kind="stable")
        links = links[~(closes & (size <= 2))[links]]
        pairs = order[np.array([links, links + 1 - (closes * size)[links]])]
        pairs = pairs[:, ~np.isin(self.keys(*pairs), self.keys(*self.pairs))]
        self.add(*pairs[:, self.earliest(pairs[0], count)])

    def add_reversed(self, count: Ints, start: int = 0) -> None:
        """Repeat in the other order up to `count` pairs that have one order, the earliest from `start` on."""
        if (count > 0).any():
            pairs = np.roll(self.pairs, -start, axis=1)
            pairs = pairs[:, count[self.group[pairs[0]]] > 0]
            keys = self.keys(*pairs)
            pairs = pairs[
                :, ~np.isin(keys, np.intersect1d(keys[pairs[0] < pairs[1]], keys[pairs[0] > pairs[1]]))
            ]
            self.add(*pairs[::-1, self.earliest(pairs[0], count)])

    def add_even(self, count: Ints) -> None:
        """Add `count` unused pairs, if there are that many, levelling appearances and positions."""
        if not count.any() or not (count := np.minimum(count, self.unused())).any():
            return
        goal = self.tally(self.new[0]) + count
        seats = self._least_used(2 * count)
        # A sample that has been shown first more often than second is now shown second, and the reverse.
        lead = times_first_less_second(self.n, *self.pairs)
        lead = lead[seats] + 2 * occurrence(seats) + 1 - np.bincount(seats, minlength=self.n)[seats]
        seats = seats[np.argsort(lead + self.rng.random(len(seats)))]
        goes_first = self.earliest(seats, count)
        self.add(
            *self._match(self.rng.permutation(seats[goes_first]), self.rng.permutation(seats[~goes_first]))
        )
        if (missing := self.short_of(goal)).any():
            pairs = self._unused_pairs(self._draw(self.unused(), missing))
            self.add(*np.where(self.rng.random(pairs.shape[1]) < 0.5, pairs[::-1], pairs))

    def add_all(self, groups: Bools) -> None:
        """Add every unused pair of these groups. `add_even` would, but slowly, as most of its draws clash."""
        if groups.any():
            pairs = self._unused_pairs(np.flatnonzero(np.repeat(groups, self.unused())))
            used = appearances(self.n, *self.pairs)
            self._add_in_turns(*np.where(used[pairs[0]] <= used[pairs[1]], pairs, pairs[::-1]))

    def add_bridges(self, outsiders: Ints, insiders: Ints) -> None:
        """Pair each entry of `outsiders` with a random one of the `insiders` in its group."""
        outsiders = outsiders[occurrence(outsiders) < self.tally(insiders)[self.group[outsiders]]]
        if len(outsiders):
            partners = self.cycle(self.rng.permutation(insiders), self.tally(outsiders))
            self._add_in_turns(*self._match(outsiders, self.rng.permutation(partners)))

    def _used(self) -> tuple[Ints, Ints]:
        """The lower and the higher sample of each distinct pair."""
        keys = np.sort(self.keys(*self.pairs))
        low, distance = np.divmod(keys[np.diff(keys, prepend=-1) > 0], self.largest + 1)
        return low, low + distance

    def _add_in_turns(self, own: Ints, other: Ints) -> None:
        """Each sample of `own` is shown first and second in turn, so that the position effect cancels."""
        leads = (occurrence(own) + self.rng.integers(2, size=self.n)[own]) % 2 == 0
        self.add(*np.where(leads, [own, other], [other, own]))

    def _draw(self, among: Ints, count: Ints) -> Ints:
        """Random places in a list that has `among` entries for each group in turn."""
        groups = np.column_stack([np.cumsum(among) - among, among, count])[count > 0].tolist()
        drawn = [start + self.rng.choice(size, wanted, replace=False) for start, size, wanted in groups]
        return np.concatenate([count[:0], *drawn])

    def _least_used(self, count: Ints) -> Ints:
        """The samples to fill `count` seats, where a pair has two. Each goes to whichever appears least."""
        used, level = appearances(self.n, *self.pairs), np.zeros_like(count)
        # This bisection finds the highest number of appearances to which a whole group can be raised.
        for step in 2 ** np.arange(int(used.max() + count.max()).bit_length())[::-1]:
            level += step * (np.add.reduceat((level[self.group] + step - used).clip(0), self.start) <= count)
        seats = np.repeat(np.arange(self.n), (level[self.group] - used).clip(0))
        lowest = np.flatnonzero(used <= level[self.group])
        return np.append(seats, lowest[self._draw(self.tally(lowest), count - self.tally(seats))])

    def _match(self, left: Ints, right: Ints) -> Ints:
        """Pair the two lists within groups, swapping partners until no pair is a repeat or a self-pair.

        Rows that cannot be mended are dropped.
        """
        left, right = self.by_group(left), self.by_group(right)
        # Only a pair with a sample from each list can be repeated, and newcomers have few of those.
        near = np.isin(self.pairs, left).any(axis=0) & np.isin(self.pairs, right).any(axis=0)
        keys, taken = self.keys(left, right), self.keys(*self.pairs[:, near])
        clash = (left == right) | (occurrence(np.append(taken, keys))[len(taken) :] > 0)
        used = set(np.append(taken, keys[~clash]).tolist())
        ours, theirs, bad = left.tolist(), right.tolist(), clash.tolist()

        def key(row: int) -> int:
            a, b = ours[row], theirs[row]
            return int(a * self.largest + b if a < b else b * self.largest + a)

        def claim(row: int) -> bool:
            bad[row] = ours[row] == theirs[row] or key(row) in used
            if not bad[row]:
                used.add(key(row))
            return not bad[row]

        # A lone group draws swaps even with nothing to mend. Skipping that would change every seed's pairs.
        rows, mended = self.tally(left), (self.tally(left[clash]) > 0) | (len(self.size) == 1)
        spans = np.column_stack([np.cumsum(rows) - rows, np.cumsum(rows)])[mended].tolist()
        for start, end in spans:
            waiting = [row for row in range(start, end) if bad[row]]
            swaps = tuned.SWAPS // len(spans) + tuned.SWAPS_PER_CLASH * len(waiting)
            for other in self.rng.integers(start, end, swaps).tolist():
                while waiting and not bad[waiting[-1]]:
                    waiting.pop()
                if not waiting:
                    break
                row = waiting.pop()
                if not bad[other]:
                    used.remove(key(other))
                theirs[row], theirs[other] = theirs[other], theirs[row]
                # A swap that mends one row and spoils the other is kept, as it may lead out of a dead end.
                if not claim(row) | (other != row and claim(other)):
                    theirs[row], theirs[other] = theirs[other], theirs[row]
                    claim(other)
                waiting += [each for each in (other, row) if bad[each]]
        return np.array([left, theirs])[:, ~np.array(bad)]

    def _unused_pairs(self, places: Ints) -> Ints:
        """The pairs at these places in the list of all unused ones, which is too long to build."""
        starts = np.cumsum(self.place) - self.place
        low, high = self._used()
        used = np.sort(starts[high] + self.place[low])
        places = places + np.searchsorted(used - np.arange(len(used)), places, side="right")
        high = np.searchsorted(starts, places, side="right") - 1
        return np.array([high - self.place[high] + places - starts[high], high])


def reversals(first: Ints, second: Ints, share: float, seed: int) -> Ints:
    """Random ones of the given pairs in the other order, so that such requests are `share` of all.

    Pairs that are already there in both orders count towards the share.
    """
    n = int(max(first.max(initial=0), second.max(initial=0))) + 1
    rng = np.random.default_rng(seed)
    pairs = np.array(np.divmod(rng.permutation(np.unique(first * n + second)), n))
    pairing = Pairing(np.array([n]), pairs, rng)
    distinct = pairing.distinct()
    pairing.add_reversed(reversed_on_top(int(distinct[0]), share) - (pairing.taken - distinct))
    return pairing.new


def draw_sides(first: Ints, second: Ints, keys: Ints, seed: int) -> tuple[Ints, Ints]:
    """The given pairs, each turned round or not at random. `keys` holds a lasting number for each sample.

    The side depends only on the seed and the pair's two keys, so other rows and samples never change it.
    A pair that is listed in both orders stays as it is.
    """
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
