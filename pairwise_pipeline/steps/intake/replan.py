"""What is left to pair, after the samples or the design have changed."""

from dataclasses import replace

import numpy as np

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.context import block_size
from pairwise_pipeline.ledger.rows import State, StudyRow
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.ranking.pairing.draws import draw_sides, reversals
from pairwise_pipeline.ranking.pairing.plan import request_counts
from pairwise_pipeline.ranking.pairing.rounds import remainder
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.limits import check_study_size
from pairwise_pipeline.readers.pair_file import read_pairs
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.steps.pairing import add_requests, pairable
from pairwise_pipeline.study.judgments import Stock, load_judgments
from pairwise_pipeline.study.study import OpenStudy


def replan(study: OpenStudy, before: StudyRow, afresh: bool, new_texts: bool = False) -> None:
    """`afresh` means that the judge or the design is new, and `new_texts` that some samples are."""
    ledger, settings = study.ledger, study.settings.pairs
    fill = afresh or bool(before.unpaired or ledger.requests.count_by_state()[0][State.WAITING])
    # What was never sent costs nothing to plan again.
    ledger.requests.drop_waiting()
    judgments, stock = load_judgments(study)
    group = pairable(judgments, stock)
    rest = remainder(settings.plan(), replace(judgments, group=group), stock.round, fill=fill)
    if settings.design == "file":
        _add_listed_pairs(study, judgments, stock)
        rest = rest._replace(requests=rest.links, rounds=1)
    else:
        check_study_size(rest.total, judgments.new, settings.design)
    ledger.update_study(
        # Removing a sample from a finished study is no reason to spend, even if it leaves another unpaired.
        unpaired=rest.requests if fill or new_texts else 0,
        rounds_left=rest.rounds,
        spared=0 if afresh else before.spared,
        mean_prompt_size=_mean_prompt_size(study, stock, group, rest.links / max(rest.requests, 1)),
    )


def _mean_prompt_size(study: OpenStudy, stock: Stock, group: Ints, share_of_links: float) -> float:
    """The mean over the requests yet to be paired. A sample in a small group is in fewer of them."""
    n, kept = len(group), np.flatnonzero(group >= 0)
    group, sizes, context_sizes = group[kept], stock.sizes[kept], stock.context_sizes[kept]
    members = np.bincount(group)
    requests = np.sum(request_counts(study.settings.pairs.plan(), members.tolist()), axis=1)
    _, kind, alike = np.unique(group * n + stock.context[kept], return_inverse=True, return_counts=True)
    # A context is sent once if both samples have it, so this is the share of each one's rivals that do.
    same = (alike[kind] - 1) / (members[group] - 1).clip(1)
    each = study.format.prompt_size(sizes, sizes, block_size(context_sizes, context_sizes, same))
    mean = np.average(each, weights=requests[group] / members[group] + 1e-9)
    if share_of_links:
        context = block_size(context_sizes.mean(), stock.context_sizes[n:].mean(), False)
        mean += share_of_links * (
            study.format.prompt_size(sizes.mean(), stock.sizes[n:].mean(), context) - mean
        )
    return float(mean)


def _add_listed_pairs(study: OpenStudy, judgments: Judgments, stock: Stock) -> None:
    settings, n, group = study.settings.pairs, judgments.new, judgments.group
    path = study.folder / address(settings.path)
    first, second = read_pairs(path, judgments.ids[:n].tolist())
    if group is not None and len(across := np.flatnonzero(group[first] != group[second])):
        one, other = (quoted(judgments.ids[side[across[0]]]) for side in (first, second))
        raise InputError(
            f"{path.name} pairs {one} with {other}, which is in another group. List only pairs within a "
            "group, or remove group_column."
        )
    # An empty text loses without a call.
    asked = (stock.sizes[first] > 0) & (stock.sizes[second] > 0)
    first, second = first[asked], second[asked]
    if not settings.keep_order:
        # A file's order often follows quality, which the fit would take for an effect of position.
        first, second = draw_sides(first, second, stock.keys, settings.seed)
    # A pair that was asked keeps the order that it had, unless the file lists both.
    own = judgments.among(n)
    taken, forward, backward = own.first * n + own.second, first * n + second, second * n + first
    turned = np.isin(backward, taken) & ~np.isin(forward, taken) & ~np.isin(backward, forward)
    first, second = np.where(turned, second, first), np.where(turned, first, second)
    first, second = np.hstack(
        [[first, second], reversals(first, second, settings.reversed_share, settings.seed)]
    )
    check_study_size(len(first), n, "file")
    new = ~np.isin(first * n + second, taken)
    # The reversed pairs are a random draw. After an edit, those of the earlier draw stand in for it.
    drawn_before = int((~np.isin(taken, first * n + second)).sum())
    new[len(forward) + np.flatnonzero(new[len(forward) :])[:drawn_before]] = False
    add_requests(study, stock, first[new], second[new], study.ledger.requests.last_round() + 1)
