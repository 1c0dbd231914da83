"""A later round for thousands of small groups at once, where a call for each group would be too slow.

In each wave, every group's neediest sample weighs all the others in its group, and takes the best partner.
"""

import numpy as np

from pairwise_pipeline.ranking.graph import appearances, components, pair_keys, times_first_less_second
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.pairing.adaptive import crowding, gain
from pairwise_pipeline.ranking.pairing.plan import Design


def choose_pairs(
    groups: Ints,
    count: Ints,
    taken_first: Ints,
    taken_second: Ints,
    fit: Fit | None,
    *,
    design: Design,
    rng: np.random.Generator,
) -> Ints:
    """`count[g]` more requests in each group g, as the rows first and second. The group must have room.

    Pairs that join two components come first, then other unused pairs, then reversed ones. Within each kind,
    an adaptive design prefers the most informative pair, and any other the samples that appear least.
    """
    wanted = np.append(count, 0)[groups]
    # Groups that want the most come first, so those still choosing are always the first so many.
    samples = np.lexsort((rng.random(len(groups)), groups, -wanted))[: np.count_nonzero(wanted)]
    if not len(samples):
        return np.zeros((2, 0), np.int64)
    waves = _Waves(groups, samples, taken_first, taken_second, fit, design, rng)
    choosing = (np.count_nonzero(wanted[samples] > done) for done in range(wanted.max()))
    return samples[np.hstack([waves.choose(int(end)) for end in choosing])]


class _Waves:
    """The state of the greedy choice. Samples are numbered by their place in `samples` here."""

    def __init__(
        self,
        groups: Ints,
        samples: Ints,
        first: Ints,
        second: Ints,
        fit: Fit | None,
        design: Design,
        rng: np.random.Generator,
    ) -> None:
        n, place = len(samples), np.full(len(groups), -1)
        place[samples] = np.arange(n)
        first, second = place[first[place[first] >= 0]], place[second[place[second] >= 0]]
        _, self.group = np.unique(np.cumsum(np.diff(groups[samples], prepend=-1) != 0), return_inverse=True)
        sizes = np.bincount(self.group)
        self.rng, self.start, size = rng, np.cumsum(sizes) - sizes, sizes[self.group]
        # asked[row[a] + column[b]] says whether a was shown before b.
        self.row, self.column = np.cumsum(size) - size, np.arange(n) - self.start[self.group]
        self.asked = np.zeros(size.sum(), bool)
        self.asked[self.row + self.column] = self.asked[self.row[first] + self.column[second]] = True
        seen = appearances(n, first, second)
        # A new sample's score is a guess, so its pairs are less even than they look, and tell less.
        self.credit = np.where(seen == 0, 0.5, 1)
        self.room = 2 * (size - 1) - seen
        self.unmet = size - 1 - appearances(n, *np.divmod(np.unique(pair_keys(n, first, second)), n))
        self.lead = times_first_less_second(n, first, second)

        component = components(n, first, second) if fit is None else fit.component[samples]
        self.component = np.where(component > 0, component, -1 - np.arange(n))
        self.adapt, self.crowding = design.kind == "adaptive" and fit is not None, np.ones(n)
        self.score, self.position, self.variance = np.zeros(n), 0.0, 1 / (1 + seen)
        if self.adapt and fit is not None:
            self.score, self.position = fit.score[samples], fit.position or 0.0
            # A sample whose requests all failed may fail again, so it gets its link and little more.
            self.variance = np.where((component == 0) & (seen > 0), 1e-6, fit.variance[samples])
            self.crowding = crowding(self.score, self.variance, self.group, design.top)

    def choose(self, end: int) -> Ints:
        """One pair in each group of the first `end` samples."""
        group, variance, component = self.group[:end], self.variance[:end], self.component[:end]
        worth = self.crowding[:end] * variance**2
        own = self._best(worth / (2 + variance), (self.room[:end] > 0).astype(int) + (self.unmet[:end] > 0))
        mine = own[group]
        before = self.asked[self.row[mine] + self.column[:end]]
        after = self.asked[self.row[:end] + self.column[mine]]
        gap = self.score[mine] - self.score[:end]
        gains = gain(np.abs(gap) - abs(self.position), variance[mine] + variance)
        unused = ~before & ~after
        kind = (~before | ~after).astype(int) + unused + (unused & (component != component[mine]))
        other = self._best((worth[mine] + worth) * gains if self.adapt else variance, kind)

        # The favoured position goes to the weaker sample, or else the first to the one that has had it less.
        advantage = gap[other] * self.position
        level = self.lead[own] - self.lead[other] + self.rng.random(len(own)) < 0.5
        in_order = np.where(unused[other], np.where(advantage == 0, level, advantage < 0), after[other])
        pairs = np.where(in_order, [own, other], [other, own])
        self.asked[self.row[pairs[0]] + self.column[pairs[1]]] = True
        self.lead[pairs] += [[1], [-1]]
        self.room[pairs] -= 1
        self.unmet[pairs] -= unused[other]
        variance[pairs] /= 1 + variance[pairs] * (gains[other] * self.credit[pairs] if self.adapt else 1)
        component[:] = np.where(component == component[other][group], component[mine], component)
        return pairs

    def _best(self, value: Floats, kind: Ints) -> Ints:
        """In each group, the sample with the largest value among those of the highest kind."""
        group = self.group[: len(value)]
        start = self.start[: group[-1] + 1]
        merit = kind + value / (2 * np.maximum.reduceat(value, start)[group] + 1e-300)
        tops = np.flatnonzero(merit == np.maximum.reduceat(merit, start)[group])
        return tops[np.searchsorted(tops, start)]
