"""What is left to pair, after the samples or the design have changed."""

import math

import numpy as np

from pairwise_pipeline.ledger.rows import State, StudyRow
from pairwise_pipeline.ranking.graph import pair_keys
from pairwise_pipeline.ranking.pairing.plan import Design, request_counts, total_requests
from pairwise_pipeline.ranking.pairing.rounds import draw_sides, with_reversed
from pairwise_pipeline.readers.limits import check_study_size
from pairwise_pipeline.readers.pair_file import read_pairs
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.steps.intake.groups import left_in_groups, listed_within_groups, mean_prompt_size
from pairwise_pipeline.steps.intake.old_scale import plan_for_links
from pairwise_pipeline.steps.pairing import add_requests
from pairwise_pipeline.study.pairs import Pairs, load_pairs
from pairwise_pipeline.study.study import Study


def replan(study: Study, before: StudyRow, afresh: bool) -> None:
    """`afresh` means that the judge or the design is new, and not only some samples."""
    ledger, settings = study.ledger, study.settings.pairs
    under_way = bool(before.unpaired or ledger.requests.count_by_state()[0][State.WAITING])
    # What was never sent costs nothing to plan again.
    ledger.requests.drop_waiting()
    pairs = load_pairs(study)
    n = len(pairs.ids)
    ledger.update_study(mean_prompt_size=mean_prompt_size(study, pairs))
    if settings.design == "file":
        _add_listed_pairs(study, pairs)
        ledger.update_study(unpaired=0, rounds_left=0, spared=0)
        plan_for_links(study, pairs)
        return

    design = settings.plan()
    if pairs.group is not None:
        unpaired, rounds_left = left_in_groups(design, pairs, afresh or under_way)
        ledger.update_study(unpaired=unpaired, rounds_left=rounds_left, spared=0 if afresh else before.spared)
        return

    total = total_requests(design, n)
    check_study_size(total, n, design.kind)
    newcomers = n - len(np.unique(np.concatenate([pairs.first, pairs.second])))
    # Removing a sample from a finished study is no reason to spend.
    fills_design = afresh or under_way or newcomers == n
    joining = bool(newcomers and ledger.requests.last_round()) and not afresh
    unpaired = max(total - len(pairs.first), 0) if fills_design else 0
    if design.kind == "all":
        unpaired = _missing_from_all(design, pairs, fills_design)
    elif joining:
        # A newcomer gets its full number of comparisons. Those with other newcomers count for both.
        for_newcomers = min(math.ceil(2 * total * newcomers / (n + newcomers)), total)
        unpaired = min(max(unpaired, for_newcomers), n * (n - 1) - len(pairs.first))
    # Where every ordered pair is asked anyway, there is nothing to adapt.
    rounds = design.rounds if design.kind == "adaptive" and total < n * (n - 1) else 1
    rounds_left = min(max(round(rounds * unpaired / total), 2 if joining else 1), rounds)
    ledger.update_study(unpaired=unpaired, rounds_left=rounds_left, spared=0 if afresh else before.spared)
    if fills_design or joining:
        plan_for_links(study, pairs)


def _missing_from_all(design: Design, pairs: Pairs, fills_design: bool) -> int:
    """Spare reversed requests, such as a pilot's, do not stand in for pairs that were never asked."""
    n = len(pairs.ids)
    possible, reversed_wanted = request_counts(design, n)
    distinct = len(np.unique(pair_keys(n, pairs.first, pairs.second)))
    reversed_left = max(reversed_wanted - (len(pairs.first) - distinct), 0)
    return possible - distinct + reversed_left if fills_design or distinct < possible else 0


def _add_listed_pairs(study: Study, pairs: Pairs) -> None:
    settings, n = study.settings.pairs, len(pairs.ids)
    taken = pairs.first * n + pairs.second
    path = study.folder / address(settings.path)
    first, second = listed_within_groups(path.name, pairs, *read_pairs(path, pairs.ids))
    if not settings.keep_order:
        # A file's order often follows quality, which the fit would take for an effect of position.
        first, second = draw_sides(first, second, pairs.keys, settings.seed)
    # A pair that was asked keeps the order that it had, unless the file lists both.
    forward, backward = first * n + second, second * n + first
    turned = np.isin(backward, taken) & ~np.isin(forward, taken) & ~np.isin(backward, forward)
    first, second = np.where(turned, second, first), np.where(turned, first, second)
    listed = with_reversed(first, second, settings.reversed_share, settings.seed)
    check_study_size(len(listed.first), n, "file")
    new = ~np.isin(listed.first * n + listed.second, taken)
    # The reversed pairs are a random draw. After an edit, those of the earlier draw stand in for it.
    drawn_before = int((~np.isin(taken, listed.first * n + listed.second)).sum())
    new[np.flatnonzero(new & listed.reverses)[:drawn_before]] = False
    add_requests(study, pairs, listed.first[new], listed.second[new], study.ledger.requests.last_round() + 1)
