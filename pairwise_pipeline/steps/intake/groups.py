"""What is left to pair in a study with groups, and how large its prompts will be."""

import numpy as np

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.context import block_size
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.ranking.pairing.group_plan import group_counts
from pairwise_pipeline.ranking.pairing.group_rounds import remainder
from pairwise_pipeline.ranking.pairing.plan import Design
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.limits import check_study_size
from pairwise_pipeline.study.pairs import Pairs
from pairwise_pipeline.study.study import Study


def left_in_groups(design: Design, pairs: Pairs, fills_design: bool) -> tuple[int, int]:
    """The requests and the rounds to come. Without `fills_design`, only a new sample is a reason to spend."""
    rest = remainder(design, pairs.pairable, pairs.first, pairs.second)
    check_study_size(rest.total, len(pairs.ids), design.kind)
    unpaired = rest.requests if fills_design or rest.newcomers else 0
    rounds = min(max(round(design.rounds * unpaired / max(rest.total, 1)), 2), design.rounds)
    return unpaired, rounds if rest.adapts else 1


def mean_prompt_size(study: Study, pairs: Pairs) -> float:
    """Of the requests that are yet to be paired. A sample in a small group is in fewer of them."""
    kept = pairs.pairable >= 0
    group, sizes, context_sizes = pairs.pairable[kept], pairs.sizes[kept], pairs.context_sizes[kept]
    members = np.bincount(group)
    requests = np.sum(group_counts(study.settings.pairs.plan(), members.tolist()), axis=1)
    _, kind, alike = np.unique(
        group * len(kept) + pairs.context[kept], return_inverse=True, return_counts=True
    )
    # For each sample, the share of its rivals that have its context.
    same = (alike[kind] - 1) / (members[group] - 1).clip(1)
    each = study.format.prompt_size(sizes, sizes, block_size(context_sizes, context_sizes, same))
    return float(np.average(each, weights=requests[group] / members[group] + 1e-9))


def listed_within_groups(name: str, pairs: Pairs, first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """A file's pairs, less those that an empty text loses without a call."""
    if pairs.group is None:
        return first, second
    if len(across := np.flatnonzero(pairs.group[first] != pairs.group[second])):
        one, other = (quoted(pairs.ids[side[across[0]]]) for side in (first, second))
        raise InputError(
            f"{name} pairs {one} with {other}, which is in another group. List only pairs within a group, or "
            "remove group_column."
        )
    asked = (pairs.sizes[first] > 0) & (pairs.sizes[second] > 0)
    return first[asked], second[asked]
