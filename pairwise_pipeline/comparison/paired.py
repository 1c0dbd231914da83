"""Whether one judge agrees with people better than another, on the same samples."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from pairwise_pipeline.ranking.correlation import difference
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.wording import dollars, listed, p_text

_SIGNIFICANT = 0.05


class Judged(NamedTuple):
    """A judge's scores or people's, with NaN where there is none, and each sample's scale."""

    name: str
    values: Floats
    scale: Ints


class Difference(NamedTuple):
    """The agreement of judge `a` with people, less that of judge `b`."""

    a: str
    b: str
    size: Interval
    p_value: float


class Candidate(NamedTuple):
    """What else decides between judges."""

    cost_usd: float
    # Why it should not be used, if so.
    fault: str


def differences(judges: Sequence[Judged], people: Judged) -> list[Difference]:
    """One for every two judges. The p-values are adjusted for their number by Holm's method."""
    found = [
        Difference(a.name, b.name, *test)
        for a, b in combinations(judges, 2)
        if (test := difference(a.values, b.values, people.values, a.scale, b.scale, people.scale))
    ]
    adjusted = 0.0
    for done, at in enumerate(sorted(range(len(found)), key=lambda at: found[at].p_value)):
        adjusted = max(adjusted, min(found[at].p_value * (len(found) - done), 1.0))
        found[at] = found[at]._replace(p_value=adjusted)
    return found


def better_first(found: Sequence[Difference]) -> list[Difference]:
    """The clearest first, each turned so that `a` is ahead."""
    turned = (d if d.size.value >= 0 else Difference(d.b, d.a, -d.size, d.p_value) for d in found)
    return sorted(turned, key=lambda each: each.p_value)


def conclusions(found: Sequence[Difference], people: str, judges: Mapping[str, Candidate]) -> list[str]:
    """A sentence for each study that beats another or, if none does, for the closest call, and advice."""
    rows = better_first(found)

    def size(row: Difference) -> str:
        said = f"{row.size}, {p_text(row.p_value)}"
        # The studies of a trait are each tested against each, so a third shows as a second row.
        if sum(row.a in (other.a, other.b) for other in rows) > 1:
            said += " (p allows for the number of comparisons, and the interval does not)"
        return said

    beaten: dict[str, list[str]] = {}
    for row in (row for row in rows if row.p_value < _SIGNIFICANT):
        beaten.setdefault(row.a, []).append(f"than {row.b}, by {size(row)}")
    said = [f"{name} agrees with {people} better {'; and '.join(rest)}." for name, rest in beaten.items()]
    if rows and not beaten:
        row = rows[0]
        lead = f"{row.a} is ahead of {row.b} by {size(row)}, which could be chance"
        if not round(row.size.value, 2):
            lead = f"{row.a} and {row.b} are level"
        said.append(f"No judge is shown to agree better with {people}. On {row.size.n:,} samples, {lead}.")
    said += [f"Do not use {name}: {judge.fault}." for name, judge in judges.items() if judge.fault]
    behind = {row.b for row in rows if row.p_value < _SIGNIFICANT}
    costs = {name: judge.cost_usd for name, judge in judges.items() if not (judge.fault or name in behind)}
    if rows and len(costs) > 1:
        first, *rest = sorted(costs, key=costs.__getitem__)
        others = listed(f"{dollars(costs[name])} for {name}" for name in rest)
        if dollars(costs[first]) == dollars(costs[rest[-1]]):
            said.append(f"{listed(costs)} cost the same, so any of them will do.")
        else:
            said.append(f"Of the best judges, {first} cost least: {dollars(costs[first])}, against {others}.")
    return said
