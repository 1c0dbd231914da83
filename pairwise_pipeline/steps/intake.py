"""Taking the study's files into its ledger. Edits count from here, and only a person's run comes here."""

import math
from hashlib import sha256
from itertools import repeat

import msgspec
import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.requests import escape
from pairwise_pipeline.judge.verdicts import verdicts_in
from pairwise_pipeline.ledger.database import Record
from pairwise_pipeline.ledger.samples import Sample
from pairwise_pipeline.policy.next_action import changed_judge_message
from pairwise_pipeline.ranking.graph import pair_keys
from pairwise_pipeline.ranking.plan import request_counts, total_requests
from pairwise_pipeline.ranking.rounds import with_reversed
from pairwise_pipeline.readers.limits import check_study_size
from pairwise_pipeline.readers.pair_file import read_pairs
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import read_samples, source_digest
from pairwise_pipeline.steps.pairing import Pairs, add_requests, design_of, load_pairs
from pairwise_pipeline.steps.recover import release_dead_claims
from pairwise_pipeline.study.study import Study, digest


def take_samples(study: Study) -> None:
    """Bring the ledger in line with study.toml and the samples, and work out what is left to pair."""
    settings, ledger = study.settings, study.ledger
    source = digest(
        source_digest(study.folder / address(settings.samples.path)), settings.samples.model_dump()
    )
    design = settings.pairs.model_dump()
    if settings.pairs.path:
        design["pairs"] = source_digest(study.folder / address(settings.pairs.path))
    judge = study.judge
    with ledger.writing():
        before = ledger.study()
        if (before.source, before.design, before.judge) == (source, design, judge):
            return
        if changes := study.judge_changes(before.judge):
            release_dead_claims(study)
            if ledger.requests.bind_judge():
                raise InputError(changed_judge_message(changes))
            ledger.requests.void_all()
            if before.judge["provider"] == "sandbox":
                ledger.batches.forget_simulated_costs()
            ledger.update_study(hold=None, hold_message=None, started_at=None)
        texts_changed = before.source != source and _store_samples(study)
        ledger.update_study(source=source, design=design, judge=judge)
        if texts_changed or changes or before.design != design:
            _replan(study, before, afresh=bool(changes) or before.design != design)


def _store_samples(study: Study) -> bool:
    """True if a text was added, edited or removed."""
    options = study.settings.samples.model_dump()
    frame = read_samples(study.folder / address(options.pop("path")), **options)
    ids = frame["ID"].tolist()
    escaped, lengths, tagged = zip(
        *((escape(text), len(text), bool(verdicts_in(text))) for text in frame["text"]), strict=True
    )
    digests = [sha256(data).hexdigest()[:32] for data in escaped]
    versions = study.ledger.samples.versions()
    were_current = set(study.ledger.samples.current()[1])
    keys = _match(ids, digests, versions)

    column = frame.attrs.get("reference_column")
    others = frame.drop(columns=["ID", "text"])
    references = (
        [None if pd.isna(value) else value for value in frame[column]] if column else [None] * len(ids)
    )
    cells = [msgspec.json.encode(row).decode() for row in others.to_numpy(object).tolist()]
    rows = list(
        map(Sample, keys, ids, digests, repeat(True), map(len, escaped), lengths, tagged, references, cells)
    )
    new_texts = [(key, data) for key, data in zip(keys, escaped, strict=True) if key > len(versions)]
    study.ledger.samples.replace(rows, new_texts)
    study.ledger.update_study(samples=len(ids), other_columns=list(others), reference_column=column)
    return set(keys) != were_current


def _match(ids: list[str], digests: list[str], versions: list[Record]) -> list[int]:
    """Each sample's key. A known text keeps its verdicts, also under a new ID or after an undone edit."""
    exact = {(version.id, version.digest): version.key for version in reversed(versions)}
    keys = [exact.get(sample, 0) for sample in zip(ids, digests, strict=True)]
    matched, spare = set(keys), dict[str, list[int]]()
    for version in reversed(versions):
        if version.key not in matched:
            spare.setdefault(version.digest, []).append(version.key)
    last = len(versions)
    for at, key in enumerate(keys):
        if not key:
            keys[at] = spare[digests[at]].pop() if spare.get(digests[at]) else (last := last + 1)
    return keys


def _replan(study: Study, before: Record, afresh: bool) -> None:
    ledger, settings = study.ledger, study.settings.pairs
    under_way = before.unpaired or ledger.requests.count_by_state()["waiting"]
    # What was never sent costs nothing to plan again.
    ledger.requests.drop_waiting()
    pairs = load_pairs(study)
    n, mean_size = len(pairs.ids), float(pairs.sizes.mean())
    ledger.update_study(mean_prompt_size=study.format.prompt_size(mean_size, mean_size))
    if settings.design == "file":
        _add_listed_pairs(study, pairs)
        ledger.update_study(unpaired=0, rounds_left=0, spared=0)
        return

    total = total_requests(design_of(study), n)
    check_study_size(total, n, settings.design)
    # Removing a sample from a finished study is no reason to spend.
    newcomers = n - len(np.unique(np.concatenate([pairs.first, pairs.second])))
    tops_up = afresh or under_way or newcomers == n
    unpaired = max(total - len(pairs.first), 0) if tops_up else 0
    joining = newcomers and ledger.requests.last_round() and not afresh and settings.design != "all"
    if settings.design == "all":
        # Spare reversed requests, such as a pilot's, do not stand in for pairs that were never asked.
        possible, repeats = request_counts(design_of(study), n)
        distinct = len(np.unique(pair_keys(n, pairs.first, pairs.second)))
        repeats_left = max(repeats - (len(pairs.first) - distinct), 0)
        unpaired = possible - distinct + repeats_left if tops_up or distinct < possible else 0
    elif joining:
        # A newcomer gets its full number of comparisons. Those with other newcomers count for both.
        unpaired = max(unpaired, min(math.ceil(2 * total * newcomers / (n + newcomers)), total))
        unpaired = min(unpaired, n * (n - 1) - len(pairs.first))
    # Where every ordered pair is asked anyway, there is nothing to adapt.
    rounds = settings.rounds if settings.design == "adaptive" and total < n * (n - 1) else 1
    rounds_left = min(max(round(rounds * unpaired / total), 2 if joining else 1), rounds)
    ledger.update_study(unpaired=unpaired, rounds_left=rounds_left, spared=0 if afresh else before.spared)


def _add_listed_pairs(study: Study, pairs: Pairs) -> None:
    settings, n = study.settings.pairs, len(pairs.ids)
    first, second = read_pairs(study.folder / address(settings.path), pairs.ids)
    listed = with_reversed(first, second, settings.reversed_share, settings.seed)
    check_study_size(len(listed.first), n, "file")
    taken = pairs.first * n + pairs.second
    new = ~np.isin(listed.first * n + listed.second, taken)
    # The reversed pairs are a random draw. After an edit, those of the earlier draw stand in for it.
    drawn_before = int((~np.isin(taken, listed.first * n + listed.second)).sum())
    new[np.flatnonzero(new & listed.reverses)[:drawn_before]] = False
    add_requests(study, pairs, listed.first[new], listed.second[new], study.ledger.requests.last_round() + 1)
