"""The planner: what a study has yet to ask, and its next round. The same inputs always give the same pairs.

A study without groups is one group, and a sample whose group is -1 is never paired. Old samples, whose
scores are known, meet new samples only. Those requests are the links, and come on top of the design's own.
`asked_in` is the round of each request so far. Without it, no sample can be told to have come late.
"""

import math
from typing import NamedTuple

import numpy as np

from pairwise_pipeline.ranking.graph import appearances, components, occurrence, pair_keys
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Bools, Fit, Ints
from pairwise_pipeline.ranking.pairing import tuned
from pairwise_pipeline.ranking.pairing.adaptive import add_informative
from pairwise_pipeline.ranking.pairing.draws import Pairing
from pairwise_pipeline.ranking.pairing.plan import Design, request_counts
from pairwise_pipeline.ranking.pairing.target import share_to_ask

_NEVER = np.iinfo(np.int64).max


class Remainder(NamedTuple):
    requests: int
    links: int
    """Those of `requests` that have an old sample."""
    rounds: int
    total: int
    """The design's own requests, had the study started with these samples."""


def remainder(
    design: Design, judgments: Judgments, asked_in: Ints | None = None, *, fill: bool = True
) -> Remainder:
    """What is left to ask. Without `fill`, only a sample that has no pair yet is a reason to ask anything."""
    needs = _Needs(design, judgments, asked_in, 0)
    wanted = needs.filling if fill else needs.owed * needs.joining
    own, total = int(wanted.sum()), int(needs.total.sum())
    links = _links_left(judgments) if fill or needs.joining.any() else 0
    # Newcomers get two rounds, so that the second can match them with their equals.
    started = asked_in is not None and asked_in.any()
    fewest = 2 if started and wanted[needs.joining & needs.adapts].any() else 1
    most = design.rounds if wanted[needs.adapts].any() else 1
    return Remainder(own + links, links, min(max(round(most * own / max(total, 1)), fewest), most), total)


def may_stop(design: Design, judgments: Judgments, asked_in: Ints) -> bool:
    """Links to an old scale, and newcomers' comparisons, are made in full whatever the target."""
    return not (_links_left(judgments) or _Needs(design, judgments, asked_in, 0).owed.any())


def next_round(
    design: Design,
    judgments: Judgments,
    fit: Fit | None,
    asked_in: Ints | None = None,
    *,
    left: int,
    rounds_left: int,
    number: int,
) -> Ints:
    """This round's part of the `left` requests, as the rows first and second. The last round takes them all.

    No request of `judgments`, answered or not, is made again. A pair is asked in its other order only for
    the reversed share, or when no unused pair is left. An empty round means that nothing more can be asked.
    """
    links = min(_links_left(judgments), left)
    needs = _Needs(design, judgments, asked_in, number)
    pairing, wanted = needs.pairing, needs.share_out(left - links)
    keeps_design = links or (number > 1 and needs.owed.any())
    share = 1 / rounds_left if keeps_design else share_to_ask(design, fit, left, rounds_left, number)
    count = np.where(needs.adapts, np.ceil((wanted * share).round(6)).astype(np.int64), wanted)
    if count.any():
        opening = (count > 0) & ((pairing.taken == 0) | (number == 1))
        fit_of_members = fit and fit.part(needs.members)
        count = np.where(
            opening, _add_opening(needs, opening, count, wanted, share <= 1 / rounds_left), count
        )
        completing = ~opening & ~needs.adapts & (count > 0) & (count >= needs.unused)
        pairing.add_all(completing)
        if (later := ~opening & ~completing & (count > 0)).any():
            count = _add_bridges(pairing, fit_of_members, later, count, wanted, design.comparisons_per_sample)
            if fit_of_members and design.kind == "adaptive":
                add_informative(pairing, fit_of_members, later * pairing.short_of(count), design.top)
            pairing.add_even(later * pairing.short_of(count))
        pairing.add_reversed(pairing.short_of(count), int(pairing.rng.integers(pairing.pairs.shape[1] or 1)))
    # The order is random, so that a batch which is cut short loses a random part of the round.
    own = needs.members[pairing.new[:, pairing.rng.permutation(pairing.new.shape[1])]]
    return np.hstack([own, _links(judgments, fit, math.ceil(links / rounds_left), design.seed)])


class _Needs:
    """What each group has asked and has yet to ask. `members` are the pairing's samples in `judgments`."""

    def __init__(self, design: Design, judgments: Judgments, asked_in: Ints | None, number: int) -> None:
        group = np.zeros(judgments.new, np.int64) if judgments.group is None else judgments.group
        self.members = np.argsort(group, kind="stable")[np.count_nonzero(group < 0) :]
        size = np.unique(group[self.members], return_counts=True)[1]
        place = np.full(len(judgments.ids), -1)
        place[self.members] = np.arange(len(self.members))
        pairs = np.array([place[judgments.first], place[judgments.second]])
        own = (pairs[0] >= 0) & (pairs[1] >= 0)
        rng = np.random.default_rng([int(design.seed), number])
        self.pairing = pairing = Pairing(size, pairs.compress(own, axis=1), rng)

        distinct, self.repeats = np.array(request_counts(design, size.tolist()), np.int64).T
        self.total, self.unused, possible = distinct + self.repeats, pairing.unused(), size * (size - 1) // 2
        # Groups that ask every pair anyway do so in one round. A lone group still takes its rounds while it
        # has sides to choose, which ranks it better if the judge favours one position.
        asks_all = (distinct == possible) & (len(size) > 1 or design.kind == "all")
        has_choice = self.total < 2 * possible if len(size) == 1 else ~asks_all
        self.adapts: Bools = has_choice & (design.kind == "adaptive")
        # Spare reversed requests, such as a pilot's, do not stand in for a pair that is still missing.
        lacking = np.maximum(self.total - pairing.taken, asks_all * self.unused)

        # A group's newcomers are the samples that got their first pair last, or have none. A pilot is round
        # 0 and does not count, since the study has not started then.
        rounds = np.zeros(pairing.before, np.int64) if asked_in is None else asked_in[own]
        arrival = np.full(pairing.n, _NEVER)
        for side in pairing.pairs:
            np.minimum.at(arrival, side, np.where(rounds > 0, rounds, _NEVER))
        latest = np.maximum.reduceat(arrival, pairing.start)
        new = pairing.tally(np.flatnonzero(arrival == latest[pairing.group]))
        paid = pairing.tally(pairing.pairs[0][rounds >= latest[pairing.group[pairing.pairs[0]]]])
        # Each is owed a sample's full number of comparisons. One between two newcomers counts for both.
        owed = (-(-2 * self.total * new // (size + new)) - paid).clip(0, 2 * possible - pairing.taken)
        # The design's own count is enough for a group that is all new, or that asks every pair.
        owed = np.where((new == size) | asks_all, lacking, owed)
        self.joining: Bools = (latest == _NEVER) | ((design.kind == "all") & (self.unused > 0))
        self.owed = owed * ((latest > 1) | self.joining)
        # A design with too few pairs to connect its group may leave samples out, and those are no newcomers.
        self.filling = np.maximum(lacking, self.owed * (distinct >= size - 1))

    def share_out(self, left: int) -> Ints:
        """Each group's part of `left`. The ledger keeps only the total, whose size shows what it was for."""
        purposes = (self.owed * self.joining, self.owed, self.filling)
        otherwise = self.filling if self.filling.any() else self.total
        weight = next((wanted for wanted in purposes if left <= wanted.sum()), otherwise)
        return np.diff(max(left, 0) * np.cumsum(weight) // max(weight.sum(), 1), prepend=0)


def _add_opening(needs: _Needs, opening: Bools, count: Ints, wanted: Ints, enlarge: bool) -> Ints:
    """Add these groups' random first round, with all their reversed pairs. Returns its size in each."""
    pairing = needs.pairing
    if not opening.any():
        return count
    repeats = (needs.repeats - pairing.taken + pairing.distinct()).clip(0)
    # A small round is enlarged: a reversed request tells less than a new pair, and the rest build on it.
    larger = count + repeats // 2 * enlarge
    count = np.minimum(np.max([larger, pairing.size + repeats, 2 * repeats], axis=0), wanted)
    repeats = np.maximum(np.minimum(repeats, count // 2), count - needs.unused)

    # Drawing for each of thousands of groups with the same counts is ten times slower. So only the first is
    # drawn, and the others copy its pairs, with their own samples in a random order.
    models, copies = dict[tuple[int, ...], int](), dict[int, list[int]]()
    shapes = np.column_stack([np.arange(len(count)), pairing.size, count, repeats])
    for at, *shape in shapes[opening & (pairing.taken == 0)].tolist():
        if (model := models.setdefault(tuple(shape), at)) != at:
            copies.setdefault(model, []).append(at)
    drawn = opening.copy()
    drawn[[at for groups in copies.values() for at in groups]] = False

    # The reversed pairs come early, so that the pairs after them can level out appearances and positions.
    pairing.add_ring(drawn * (count - repeats))
    pairing.add_even(drawn * pairing.short_of(np.minimum(repeats, count - repeats)))
    pairing.add_reversed(drawn * repeats, pairing.before)
    pairing.add_even(drawn * pairing.short_of(count))
    patterns = pairing.new
    for model, groups in copies.items():
        first, second = pairing.place[patterns[:, pairing.group[patterns[0]] == model]]
        seats = pairing.rng.permuted(pairing.start[groups, None] + np.arange(pairing.size[model]), axis=1)
        pairing.add(seats[:, first].ravel(), seats[:, second].ravel())
    return count


def _add_bridges(
    pairing: Pairing, fit: Fit | None, groups: Bools, count: Ints, wanted: Ints, per_sample: float
) -> Ints:
    """Pair newcomers and cut-off components with their group's largest. Returns `count`, raised to fit."""
    rng, here = pairing.rng, groups[pairing.group]
    component = fit.component if fit and fit.component.any() else components(pairing.n, *pairing.pairs)
    largest = np.minimum.reduceat(np.where(component > 0, component, _NEVER), pairing.start)[pairing.group]
    is_new = appearances(pairing.n, *pairing.pairs) == 0
    new = rng.permutation(np.flatnonzero(here & is_new))
    # A sample whose requests all failed may fail again, so it gets a few bridges and no more.
    failed = np.tile(np.flatnonzero(here & (component == 0) & ~is_new), tuned.MIN_BRIDGES)
    apart = rng.permutation(np.flatnonzero(here & (component > largest)))
    bridges = np.maximum(np.bincount(component) // tuned.SAMPLES_PER_BRIDGE, tuned.MIN_BRIDGES)
    apart = apart[occurrence(component[apart]) < bridges[component[apart]]]
    apart = apart[np.argsort(occurrence(component[apart]), kind="stable")]
    newcomers = pairing.tally(new)
    count = np.minimum(np.maximum(count, newcomers), wanted)
    # Newcomers meet the earlier samples as often as they would had they been there from the start.
    meetings = np.rint(np.minimum(count, newcomers * per_sample) * (1 - newcomers / pairing.size))
    further = (meetings.astype(np.int64) - newcomers).clip(0)
    outsiders = np.concatenate([new, apart, failed, pairing.cycle(new, further)])
    pairing.add_bridges(outsiders[pairing.earliest(outsiders, count)], np.flatnonzero(component == largest))
    pairing.add_even(
        np.minimum(pairing.short_of(count), np.rint(newcomers * per_sample / 2).astype(np.int64))
    )
    return count


def _links_left(judgments: Judgments) -> int:
    n, old = judgments.new, len(judgments.ids) - judgments.new
    links = min(max(tuned.LINKS_PER_SAMPLE * n, tuned.FEWEST_LINKS), tuned.MOST_LINKS, n * old // 2)
    return max(links - int(np.count_nonzero(np.maximum(judgments.first, judgments.second) >= n)), 0)


def _links(judgments: Judgments, fit: Fit | None, count: int, seed: int) -> Ints:
    """Up to `count` unused pairs of a new sample and an old one, evenly matched once `fit` links the two."""
    if not (count and judgments.known):
        return np.zeros((2, 0), np.int64)
    n, total = judgments.new, len(judgments.ids)
    made = judgments.take(np.maximum(judgments.first, judgments.second) >= n)
    rng, old = np.random.default_rng([seed, len(made)]), n + np.argsort(judgments.known[0][n:], kind="stable")
    own = np.resize(np.argsort(appearances(total, made.first, made.second)[:n] + rng.random(n)), count)
    # Old samples that kept to one position would pass the judge's liking for that position off as growth.
    leads = (np.arange(count) + len(made)) % 2 == 0
    if fit is None or not len(made):
        place, reach = rng.random(count), 1.0
    else:
        even = fit.score[own] + np.where(leads, 1, -1) * (fit.position or 0.0)
        place, reach = np.searchsorted(judgments.known[0][old], even) / len(old), tuned.LINK_REACH
    taken, other, waiting = pair_keys(total, made.first, made.second), own, np.ones(count, bool)
    for _ in range(tuned.LINK_TRIES):
        drawn = rng.uniform((place - reach).clip(0), (place + reach).clip(max=1)) * len(old)
        other = np.where(waiting, old[drawn.astype(np.int64).clip(max=len(old) - 1)], other)
        waiting = occurrence(np.append(taken, pair_keys(total, own, other)))[len(taken) :] > 0
        if not waiting.any():
            break
        reach *= 2
    return np.asarray(np.where(leads, [own, other], [other, own])[:, ~waiting], np.int64)
