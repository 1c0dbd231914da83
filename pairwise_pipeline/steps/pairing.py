"""Planning a round of pairs."""

from collections.abc import Sequence

import numpy as np

from pairwise_pipeline.judge.context import block_size
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.approval import barred
from pairwise_pipeline.policy.next_action import round_is_due
from pairwise_pipeline.providers.requests import custom_ids
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.ranking.pairing.group_rounds import next_group_round
from pairwise_pipeline.ranking.pairing.links import centred
from pairwise_pipeline.ranking.pairing.rounds import next_round
from pairwise_pipeline.steps.intake.old_scale import links_left, links_of_round
from pairwise_pipeline.study.pairs import Pairs, load_pairs
from pairwise_pipeline.study.study import Study


def plan_round(study: Study) -> int:
    """Pair the next round, if it is due and could be sent. Returns the number of new requests."""
    ledger, snapshot = study.ledger, study.snapshot()
    record, answered = snapshot.study, snapshot.counts[State.ANSWERED]
    number = ledger.requests.last_round() + 1
    if not record.unpaired or (number > 1 and (not round_is_due(snapshot) or barred(study, snapshot))):
        return 0
    pairs = load_pairs(study)
    fit = pairs.fit() if number > 1 and answered else None
    if fit:
        ledger.note_round(number - 1, judgments=answered, reliability=fit.reliability)
        target = study.design.target_reliability
        if target and fit.reliability >= target and (fit.placed | ~pairs.has_rival).all():
            ledger.update_study(unpaired=0, rounds_left=0, spared=record.spared + record.unpaired)
            study.say(
                f"Reliability {fit.reliability:.3f} meets the target, sparing {record.unpaired:,} requests."
            )
            return 0
    links = min(links_left(pairs), record.unpaired)
    design, limits = study.design.plan(), {"left": record.unpaired - links, "rounds_left": record.rounds_left}
    if pairs.group is None:
        new = next_round(
            design, len(pairs.ids), pairs.first, pairs.second, fit and centred(fit), number=number, **limits
        )
    else:
        new = next_group_round(
            design, pairs.pairable, pairs.first, pairs.second, fit, number=number, **limits
        )
    linking = links_of_round(pairs, fit, links, record.rounds_left, study.design.seed)
    first, second = np.hstack([[new.first, new.second], linking])
    last = record.rounds_left == 1 or not len(first)
    with ledger.writing():
        add_requests(study, pairs.with_anchors or pairs, first, second, number)
        unpaired = 0 if last else max(record.unpaired - len(first), 0)
        ledger.update_study(unpaired=unpaired, rounds_left=record.rounds_left - 1, round_size=len(first))
    study.say(f"Round {number} has {len(first):,} requests.")
    return len(first)


def add_requests(study: Study, pairs: Pairs, first: Ints, second: Ints, number: int) -> None:
    if not len(first):
        return
    ledger, keys = study.ledger, (pairs.keys[first].tolist(), pairs.keys[second].tolist())
    same_context = pairs.context[first] == pairs.context[second]
    context = block_size(pairs.context_sizes[first], pairs.context_sizes[second], same_context)
    sizes = study.format.prompt_size(pairs.sizes[first], pairs.sizes[second], context)
    added = ledger.requests.add(number, new_ids(study, *keys), *keys, sizes.tolist())
    same_text = np.flatnonzero(pairs.text[first] == pairs.text[second])
    ledger.requests.update([added[at] for at in same_text], state=State.NEEDLESS)
    ledger.note_round(number, design=ledger.study().design)


def new_ids(study: Study, first: Sequence[int], second: Sequence[int]) -> list[str]:
    """They hold the samples' keys, because a sample's own ID is often a pupil's name."""
    ids = custom_ids(study.settings.judge.request_id_prefix, first, second)
    if taken := study.ledger.requests.older_ids():
        for at, plain in enumerate(ids):
            copy = 1
            while ids[at] in taken:
                copy += 1
                ids[at] = f"{plain}-{copy}"
            taken.add(ids[at])
    return ids


def example_prompt(study: Study) -> str:
    """The prompt for the study's first two samples that could meet."""
    keys, sizes, groups = study.ledger.samples.current("size", "group_name")[1:]
    earlier = dict[str | None, int]()
    for key, size, group in sorted(zip(keys, sizes, groups, strict=True)):
        if size and earlier.setdefault(group, key) != key:
            break
    first, second = earlier[group], key
    texts = study.escaped_texts({first, second})
    return study.format.prompt_for(texts[first], texts[second], *study.escaped_contexts([first], [second]))
