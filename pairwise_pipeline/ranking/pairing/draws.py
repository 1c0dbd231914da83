"""The pairs of a study while a round is being chosen, and the ways of adding random ones."""

import numpy as np

from pairwise_pipeline.ranking.graph import appearances, occurrence, pair_keys, times_first_less_second
from pairwise_pipeline.ranking.model import Ints

REPAIR_TRIES = 20_000
"""Swaps that one matching may try, beyond ten for each clash. Only nearly complete designs need many."""


class Pairing:
    """Every request so far, the taken ones first. Only `add_reversed` ever repeats a pair."""

    def __init__(self, n: int, first: Ints, second: Ints, rng: np.random.Generator) -> None:
        self.n, self.rng = n, rng
        self.first, self.second = first, second

    def __len__(self) -> int:
        return len(self.first)

    def keys(self) -> Ints:
        return pair_keys(self.n, self.first, self.second)

    def distinct(self) -> int:
        """The number of pairs, counting one that is there in both orders once."""
        return int(np.count_nonzero(np.diff(np.sort(self.keys()), prepend=-1)))

    def unused(self) -> int:
        return self.n * (self.n - 1) // 2 - self.distinct()

    def add(self, first: Ints, second: Ints) -> None:
        self.first, self.second = np.append(self.first, first), np.append(self.second, second)

    def add_ring(self, count: int) -> None:
        """Add up to `count` links of one random cycle through all samples, which connects them.

        Alternate links come first, so a ring that is cut short still reaches as many samples as it can.
        """
        order = self.rng.permutation(self.n)
        links = np.r_[0 : self.n - 1 : 2, self.n - 1 : self.n if self.n > 2 else 0, 1 : self.n - 1 : 2]
        first, second = order[links], order[(links + 1) % self.n]
        fresh = ~np.isin(pair_keys(self.n, first, second), self.keys())
        self.add(first[fresh][:count], second[fresh][:count])

    def add_reversed(self, count: int, start: int = 0) -> None:
        """Repeat in the other order up to `count` pairs that have one order, the earliest from `start` on."""
        if count > 0:
            single = ~np.isin(self.second * self.n + self.first, self.first * self.n + self.second)
            rows = np.roll(np.arange(len(self)), -start)
            rows = rows[single[rows]][:count]
            self.add(self.second[rows], self.first[rows])

    def add_even(self, count: int) -> None:
        """Add `count` unused pairs, if there are that many, levelling appearances and positions."""
        count = min(count, self.unused()) if count > 0 else 0
        if not count:
            return
        goal = len(self) + count
        seats = self._least_used(2 * count)
        lead = times_first_less_second(self.n, self.first, self.second)
        # A seat goes first if its sample is then still not ahead in first positions.
        urge = lead[seats] + 2 * occurrence(seats) + 1 - np.bincount(seats, minlength=self.n)[seats]
        seats = seats[np.argsort(urge + self.rng.random(len(seats)))]
        self.add(*self._match(self.rng.permutation(seats[:count]), self.rng.permutation(seats[count:])))
        self._add_any(goal - len(self))

    def add_links(self, outsiders: Ints, insiders: Ints) -> None:
        """Pair each entry of `outsiders` with a random one of `insiders`, in alternating positions."""
        outsiders = outsiders[occurrence(outsiders) < len(insiders)]
        if len(outsiders):
            partners = self.rng.permutation(np.resize(self.rng.permutation(insiders), len(outsiders)))
            own, other = self._match(outsiders, partners)
            leads = (occurrence(own) + self.rng.integers(2, size=self.n)[own]) % 2 == 0
            self.add(np.where(leads, own, other), np.where(leads, other, own))

    def _least_used(self, count: int) -> Ints:
        """Hand out `count` seats one by one, each to the sample that then appears least."""
        samples, used = np.arange(self.n), appearances(self.n, self.first, self.second)
        low, high = int(used.min()), int(used.max()) + count
        while low < high:
            level = (low + high + 1) // 2
            low, high = (level, high) if (level - used).clip(0).sum() <= count else (low, level - 1)
        seats = np.repeat(samples, (low - used).clip(0))
        return np.append(seats, self.rng.choice(samples[used <= low], count - len(seats), replace=False))

    def _match(self, left: Ints, right: Ints) -> tuple[Ints, Ints]:
        """Pair the two lists row by row, swapping partners until no pair is a repeat or a self-pair.

        Rows that cannot be mended are dropped.
        """
        keys, taken = pair_keys(self.n, left, right), self.keys()
        clash = (left == right) | (occurrence(np.append(taken, keys))[len(taken) :] > 0)
        used = set(np.append(taken, keys[~clash]).tolist())
        ours, theirs, bad = left.tolist(), right.tolist(), clash.tolist()
        waiting = np.flatnonzero(clash).tolist()

        def key(row: int) -> int:
            a, b = ours[row], theirs[row]
            return int(a * self.n + b if a < b else b * self.n + a)

        def claim(row: int) -> bool:
            bad[row] = ours[row] == theirs[row] or key(row) in used
            if not bad[row]:
                used.add(key(row))
            return not bad[row]

        for other in self.rng.integers(len(left), size=REPAIR_TRIES + 10 * len(waiting)).tolist():
            while waiting and not bad[waiting[-1]]:
                waiting.pop()
            if not waiting:
                break
            row = waiting.pop()
            if not bad[other]:
                used.remove(key(other))
            theirs[row], theirs[other] = theirs[other], theirs[row]
            # Mending one row at the other's cost is kept too: it moves the clash out of a dead end.
            if not claim(row) | (other != row and claim(other)):
                theirs[row], theirs[other] = theirs[other], theirs[row]
                claim(other)
            waiting += [each for each in (other, row) if bad[each]]
        good = ~np.array(bad)
        return left[good], np.array(theirs)[good]

    def _add_any(self, count: int) -> None:
        """Add `count` unused pairs drawn uniformly, without listing the pairs that exist."""
        if count <= 0:
            return
        low, high = np.divmod(np.unique(self.keys()), self.n)
        starts = np.cumsum(np.arange(self.n)) - np.arange(self.n)
        used = np.sort(starts[high] + low)
        drawn = self.rng.choice(self.unused(), count, replace=False)
        drawn += np.searchsorted(used - np.arange(len(used)), drawn, side="right")
        high = np.searchsorted(starts, drawn, side="right") - 1
        low, flip = drawn - starts[high], self.rng.random(count) < 0.5
        self.add(np.where(flip, high, low), np.where(flip, low, high))
