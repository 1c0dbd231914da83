"""Whether one judge agrees with people better than another, on the same samples."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from pairwise_pipeline.ranking.correlation import difference
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.wording import p_text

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


def conclusions(found: Sequence[Difference]) -> list[str]:
    """A sentence for each study that beats another or, if none does, for the closest call."""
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
    if beaten or not rows:
        return [f"{name} agrees with people better {'; and '.join(rest)}." for name, rest in beaten.items()]
    row = rows[0]
    lead = (
        f"{row.a} is ahead of {row.b} by {size(row)}, which could be chance"
        if round(row.size.value, 2)
        else f"{row.a} and {row.b} agree with them equally"
    )
    return [f"No judge is shown to agree with people better than another. On {row.size.n:,} samples, {lead}."]
