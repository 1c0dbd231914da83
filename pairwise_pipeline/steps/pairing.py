"""Planning a round of pairs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pairwise_pipeline.judge.requests import custom_ids
from pairwise_pipeline.ledger.schema import State
from pairwise_pipeline.policy.next_action import require_same_judge
from pairwise_pipeline.ranking import ep
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.plan import Design
from pairwise_pipeline.ranking.rounds import next_round
from pairwise_pipeline.study.study import Study


@dataclass(frozen=True)
class Pairs:
    """The current samples, and the requests among them with samples as positions in `ids`."""

    ids: list[str]
    keys: Ints
    sizes: Ints
    request: Ints
    first: Ints
    second: Ints
    round: Ints
    verdict: Ints

    @property
    def judgments(self) -> tuple[Ints, Ints, Floats]:
        answered = self.verdict > 0
        return self.first[answered], self.second[answered], (self.verdict[answered] == 1).astype(float)

    def fit(self) -> Fit:
        return ep.fit(len(self.ids), *self.judgments)


def positions(keys: Any) -> Ints:
    """A look-up from each key to its place in `keys`."""
    keys = np.asarray(keys, np.int64)
    place = np.zeros(keys.max(initial=0) + 1, np.int64)
    place[keys] = np.arange(len(keys))
    return place


def load_pairs(study: Study) -> Pairs:
    with study.ledger.reading():
        ids, keys, sizes = study.ledger.samples.current("size")
        columns = np.array([np.fromstring(text, np.int64, sep=",") for text in study.ledger.requests.pairs()])
    request, first, second, rounds, verdict = columns.take(np.argsort(columns[0], kind="stable"), axis=1)
    place = positions(keys)
    return Pairs(
        list(ids),
        np.array(keys, np.int64),
        np.array(sizes, np.int64),
        request,
        place[first],
        place[second],
        rounds,
        verdict,
    )


def design_of(study: Study) -> Design:
    """The design as last taken in. A sensor must not act on a half-edited study.toml."""
    recorded = study.ledger.study().design
    return Design(
        recorded["design"], **{k: v for k, v in recorded.items() if k in Design.__dataclass_fields__}
    )


def plan_round(study: Study) -> int:
    """Pair the next round, once the last is settled. Returns the number of new requests."""
    ledger = study.ledger
    record, counts = ledger.study(), ledger.requests.count_by_state()
    number = ledger.requests.last_round() + 1
    unsettled = counts[State.WAITING] + counts[State.RETRY] + counts[State.IN_FLIGHT]
    if not record.unpaired or (unsettled and number > 1):
        return 0
    require_same_judge(study)
    pairs = load_pairs(study)
    fit = pairs.fit() if number > 1 and counts[State.ANSWERED] else None
    if fit:
        ledger.note_round(number - 1, counts[State.ANSWERED], fit.reliability)
        target = record.design["target_reliability"]
        if target and fit.reliability >= target and (fit.component == 1).all():
            ledger.update_study(unpaired=0, rounds_left=0, spared=record.spared + record.unpaired)
            study.say(
                f"Reliability {fit.reliability:.3f} meets the target, sparing {record.unpaired:,} requests."
            )
            return 0
    new = next_round(
        design_of(study),
        len(pairs.ids),
        pairs.first,
        pairs.second,
        fit,
        left=record.unpaired,
        rounds_left=record.rounds_left,
        number=number,
    )
    last = record.rounds_left == 1 or not len(new.first)
    with ledger.writing():
        add_requests(study, pairs, new.first, new.second, number)
        unpaired = 0 if last else max(record.unpaired - len(new.first), 0)
        ledger.update_study(unpaired=unpaired, rounds_left=record.rounds_left - 1)
    study.say(f"Round {number} has {len(new.first):,} requests.")
    return len(new.first)


def add_requests(study: Study, pairs: Pairs, first: Ints, second: Ints, number: int) -> None:
    names = np.array(pairs.ids, object)
    ids = custom_ids(study.settings.judge.request_id_prefix, names[first], names[second])
    taken = study.ledger.requests.custom_ids()
    for at, plain in enumerate(ids):
        copy = 1
        while ids[at] in taken:
            copy += 1
            ids[at] = f"{plain}-{copy}"
        taken.add(ids[at])
    sizes = study.format.prompt_size(pairs.sizes[first], pairs.sizes[second])
    study.ledger.requests.add(
        number, ids, pairs.keys[first].tolist(), pairs.keys[second].tolist(), sizes.tolist()
    )


def example_prompt(study: Study) -> str:
    """The prompt for the study's first two samples."""
    texts = study.ledger.samples.texts([sample.key for sample in study.ledger.samples.first(2)])
    return study.format.prompt(*texts.values())
