"""Planning a round of pairs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pairwise_pipeline.judge.context import block_size
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.approval import barred
from pairwise_pipeline.policy.next_action import round_is_due
from pairwise_pipeline.providers.requests import custom_ids
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.model import Ints
from pairwise_pipeline.ranking.pairing.rounds import may_stop, next_round
from pairwise_pipeline.ranking.pairing.target import is_met
from pairwise_pipeline.ranking.scores import score
from pairwise_pipeline.study.judgments import Stock, load_judgments
from pairwise_pipeline.study.study import OpenStudy


def plan_round(study: OpenStudy) -> int:
    """Pair the next round, if it is due and could be sent. Returns the number of new requests."""
    ledger, snapshot = study.ledger, study.snapshot()
    record, answered = snapshot.study, snapshot.counts[State.ANSWERED]
    number = ledger.requests.last_round() + 1
    if not record.unpaired or (number > 1 and (not round_is_due(snapshot) or barred(study, snapshot))):
        return 0
    judgments, stock = load_judgments(study)
    group, design = pairable(judgments, stock), study.design.plan()
    asked = replace(judgments, group=group)
    fit = score(judgments) if number > 1 and answered else None
    if fit:
        ledger.note_round(number - 1, judgments=answered, reliability=fit.reliability)
        has_rival = (group >= 0) & (np.bincount(group + 1)[group + 1] > 1)
        if is_met(design, fit, has_rival, number - 1) and may_stop(design, asked, stock.round):
            ledger.update_study(unpaired=0, rounds_left=0, spared=record.spared + record.unpaired)
            study.say(f"The target is met, which spares {record.unpaired:,} requests.")
            return 0
    turn = {"left": record.unpaired, "rounds_left": record.rounds_left, "number": number}
    first, second = next_round(design, asked, fit, stock.round, **turn)
    last = record.rounds_left == 1 or not len(first)
    with ledger.writing():
        add_requests(study, stock, first, second, number)
        unpaired = 0 if last else max(record.unpaired - len(first), 0)
        ledger.update_study(unpaired=unpaired, rounds_left=record.rounds_left - 1, round_size=len(first))
    study.say(f"Round {number} has {len(first):,} requests.")
    return len(first)


def pairable(judgments: Judgments, stock: Stock) -> Ints:
    """Each new sample's group, or -1 for an empty text, which loses without a call."""
    return np.where(stock.sizes > 0, 0 if judgments.group is None else judgments.group, -1)[: judgments.new]


def add_requests(study: OpenStudy, stock: Stock, first: Ints, second: Ints, number: int) -> None:
    if not len(first):
        return
    ledger, keys = study.ledger, (stock.keys[first].tolist(), stock.keys[second].tolist())
    same_context = stock.context[first] == stock.context[second]
    context = block_size(stock.context_sizes[first], stock.context_sizes[second], same_context)
    sizes = study.format.prompt_size(stock.sizes[first], stock.sizes[second], context)
    added = ledger.requests.add(number, new_ids(study, *keys), *keys, sizes.tolist())
    same_text = np.flatnonzero(stock.text[first] == stock.text[second])
    ledger.requests.update([added[at] for at in same_text], state=State.NEEDLESS)
    ledger.note_round(number, design=ledger.study().design)


def new_ids(study: OpenStudy, first: Sequence[int], second: Sequence[int]) -> list[str]:
    """The requests' IDs hold the samples' keys, because a sample's own ID is often a pupil's name."""
    ids = custom_ids(study.settings.judge.request_id_prefix, first, second)
    if taken := study.ledger.requests.older_ids():
        for at, plain in enumerate(ids):
            copy = 1
            while ids[at] in taken:
                copy += 1
                ids[at] = f"{plain}-{copy}"
            taken.add(ids[at])
    return ids


def example_prompt(study: OpenStudy) -> str:
    """The prompt for the study's first two samples that could meet."""
    keys, sizes, groups = study.ledger.samples.current("size", "group_name")[1:]
    earlier = dict[str | None, int]()
    for key, size, group in sorted(zip(keys, sizes, groups, strict=True)):
        if size and earlier.setdefault(group, key) != key:
            break
    first, second = earlier[group], key
    texts = study.escaped_texts({first, second})
    return study.format.prompt_for(texts[first], texts[second], *study.escaped_contexts([first], [second]))
