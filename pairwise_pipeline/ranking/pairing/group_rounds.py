"""The next round of a study whose pairs stay within groups.

`groups` numbers each sample's group from 0. A sample with -1, such as an empty answer, is never paired.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pairwise_pipeline.ranking.graph import appearances, occurrence, pair_keys
from pairwise_pipeline.ranking.model import Bools, Fit, Ints
from pairwise_pipeline.ranking.pairing.group_plan import group_counts
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.ranking.pairing.rounds import Round, next_round
from pairwise_pipeline.ranking.pairing.small_groups import choose_pairs

SMALL = 100
"""Up to this size, a later round pairs all groups at once. Above it, one group at a time is quicker."""
FEW_NEWCOMERS = 0.25
"""As a share of their group. More than this are paired over several rounds, like a new group."""


@dataclass(frozen=True)
class Remainder:
    """What a design has yet to ask."""

    requests: int
    total: int
    """The requests of the whole study, had it started with these groups."""
    newcomers: bool
    """Whether some sample is in no pair yet, although it could be."""
    adapts: bool
    """Whether any of these requests is better chosen after others are answered."""


def remainder(design: Design, groups: Ints, taken_first: Ints, taken_second: Ints) -> Remainder:
    plan = _Plan(design, groups, taken_first, taken_second)
    wanted = plan.left
    total = int((plan.distinct + plan.repeats).sum())
    return Remainder(int(wanted.sum()), total, bool(wanted @ plan.newcomers), bool(wanted @ plan.adapts))


def next_group_round(
    design: Design,
    groups: Ints,
    taken_first: Ints,
    taken_second: Ints,
    fit: Fit | None,
    *,
    left: int,
    rounds_left: int,
    number: int,
) -> Round:
    """As `next_round`, within each group. A group that asks every pair anyway asks them all at once."""
    rng = np.random.default_rng([int(design.seed), number])
    plan = _Plan(design, groups, taken_first, taken_second)
    rounds = np.where(plan.adapts, rounds_left, 1)
    count = -(-plan.left // rounds)
    started = plan.taken > 0
    large = started & (plan.size > SMALL)
    parts = [
        *_openings(plan, np.flatnonzero(~started & (count > 0)), rounds, rng),
        *(
            plan.later_round(at, count[at], fit, number, rng)
            for at in np.flatnonzero(large & (count > 0)).tolist()
        ),
        choose_pairs(
            groups,
            np.where(started & ~large, count, 0),
            plan.first,
            plan.second,
            fit,
            design=design,
            rng=rng,
        ),
    ]
    first, second = np.hstack(parts)
    keys = pair_keys(len(groups), np.append(plan.first, first), np.append(plan.second, second))
    reverses = (occurrence(keys)[len(plan.first) :] > 0) & ~(started & plan.adapts)[groups[first]]
    rows = rng.permutation(len(first))[: max(left, 0)]
    return Round(first[rows], second[rows], reverses[rows])


class _Plan:
    """Each group's requests: those of its design, those taken, and those left."""

    def __init__(self, design: Design, groups: Ints, first: Ints, second: Ints) -> None:
        n, count = len(groups), int(groups.max(initial=0)) + 1
        # A sample that has moved to another group leaves its pairs behind.
        within = (groups[first] == groups[second]) & (groups[first] >= 0)
        self.design, self.groups, self.first, self.second = design, groups, first[within], second[within]
        self.members = np.argsort(groups, kind="stable")[np.count_nonzero(groups < 0) :]
        self.size = size = np.bincount(groups[self.members], minlength=count)
        self.start = np.cumsum(size) - size
        self.distinct, self.repeats = np.array(group_counts(design, size.tolist()), np.int64).T
        self.taken = np.bincount(groups[self.first], minlength=count)
        unpaired = self.members[appearances(n, self.first, self.second)[self.members] == 0]
        self.newcomers = new = np.bincount(groups[unpaired], minlength=count)
        possible, total = size * (size - 1) // 2, self.distinct + self.repeats

        # Spare reversed requests do not stand in for a pair that the design asks and that is still missing.
        asked = np.bincount(groups[np.unique(pair_keys(n, self.first, self.second)) // n], minlength=count)
        self.left = np.maximum(total - self.taken, np.where(self.distinct == possible, possible - asked, 0))
        # A few newcomers get their full number of comparisons, in one round: the next could not tell them
        # from the rest. Those with other newcomers count for both.
        joining = np.minimum(-(-2 * total * new // (size + new).clip(1)), 2 * possible - self.taken)
        few = (new > 0) & (new <= FEW_NEWCOMERS * size) & (self.distinct < possible)
        self.left = np.where(few, np.maximum(self.left, joining), self.left)
        self.adapts: Bools = (self.distinct < possible) & ~few & (design.kind == "adaptive")

    def later_round(
        self, group: int, count: int, fit: Fit | None, number: int, rng: np.random.Generator
    ) -> Ints:
        """One group's next `count` requests, as if it were a study."""
        members = self.members[self.start[group] :][: self.size[group]]
        rows = self.groups[self.first] == group
        first, second = (np.searchsorted(members, side[rows]) for side in (self.first, self.second))
        n_pairs = self.design.n_pairs and int(self.distinct[group])
        design = replace(self.design, n_pairs=n_pairs, seed=int(rng.integers(2**32)))
        own = None if fit is None else part_of(fit, members)
        new = next_round(
            design, len(members), first, second, own, left=int(count), rounds_left=1, number=number
        )
        return members[np.stack([new.first, new.second])]


def _openings(plan: _Plan, opening: Ints, rounds: Ints, rng: np.random.Generator) -> Iterator[Ints]:
    """Groups of one size share a first round's pattern, and each seats its samples in it at random."""
    shapes = np.column_stack([plan.size, plan.distinct, plan.repeats, rounds])[opening]
    kinds, kind = np.unique(shapes, axis=0, return_inverse=True)
    nothing = np.zeros(0, np.int64)
    for at, (size, distinct, repeats, rounds_left) in enumerate(kinds.tolist()):
        total, seed = distinct + repeats, int(rng.integers(2**32))
        design = Design("random", n_pairs=distinct, reversed_share=repeats / total, seed=seed)
        pattern = next_round(
            design, size, nothing, nothing, None, left=total, rounds_left=rounds_left, number=1
        )
        starts = plan.start[opening[kind.ravel() == at]]
        seats = rng.permuted(plan.members[starts[:, None] + np.arange(size)], axis=1)
        yield np.stack([seats[:, pattern.first].ravel(), seats[:, pattern.second].ravel()])


def part_of(fit: Fit, members: Ints) -> Fit:
    """The fit of some samples, with their components numbered afresh."""
    # Components are numbered by falling size, so their order carries over.
    component = np.unique(np.append(0, fit.component[members]), return_inverse=True)[1][1:]
    return replace(
        fit,
        score=fit.score[members],
        se=fit.se[members],
        variance=fit.variance[members],
        component=component,
        group=None,
    )
