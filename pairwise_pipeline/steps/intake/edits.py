"""Taking the study's files into its ledger. The caller commits that only if a person agrees to it."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import count, repeat
from operator import itemgetter
from typing import Any
from uuid import uuid4

import msgspec
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.verdicts import addresses_judge
from pairwise_pipeline.ledger.rows import Sample, State, StudyRow
from pairwise_pipeline.ledger.samples import Version
from pairwise_pipeline.policy.approval import changed_judge_message
from pairwise_pipeline.providers.requests import escape
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import left_out, read_samples, source_digest
from pairwise_pipeline.steps.intake.columns import check_columns
from pairwise_pipeline.steps.intake.old_scale import take_old_scale
from pairwise_pipeline.steps.intake.replan import replan
from pairwise_pipeline.steps.sending.recover import release_dead_claims
from pairwise_pipeline.study.people import read_people
from pairwise_pipeline.study.settings import PairSettings
from pairwise_pipeline.study.study import SERVER, OpenStudy, digest
from pairwise_pipeline.study.template import check_no_column_is_named
from pairwise_pipeline.wording import listed

# These settings move requests to the dearer live route. The open study has their agreed values.
PRICE_SETTINGS = ("route", "live_after_attempts", "deadline")
_LONGEST_CELL = 2000


@dataclass(frozen=True)
class Edits:
    """How the study's files differ from what its ledger had."""

    # The first four list samples by ID. A regrouped sample now shares its group with other samples.
    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    regrouped: list[str] = field(default_factory=list)
    # This names the settings that changed, among those that decide what is bought.
    settings: list[str] = field(default_factory=list)
    # This many verdicts no longer count.
    set_aside: int = 0
    # These come from the reader of the samples, which says here which files it left out.
    notes: list[str] = field(default_factory=list)

    @property
    def texts_differ(self) -> bool:
        return bool(self.added or self.changed or self.removed or self.regrouped)

    def lines(self) -> list[str]:
        samples = {
            "added": self.added,
            "changed": self.changed,
            "removed": self.removed,
            "regrouped": self.regrouped,
        }
        lines = [f"Samples {what} ({len(ids):,}): {listed(ids)}" for what, ids in samples.items() if ids]
        if self.settings:
            lines.append(f"Settings changed: {', '.join(self.settings)}")
        if self.set_aside:
            lines.append(
                f"Verdicts set aside: {self.set_aside:,}. They leave the scores, and stay in the ledger."
            )
        return lines


def take_samples(study: OpenStudy) -> Edits:
    """Bring the ledger in line with study.toml and the samples, and work out what is left to pair."""
    if study.settings_error:
        raise study.settings_error
    settings, ledger = study.settings, study.ledger
    path = study.folder / address(settings.samples.path)
    source = digest(source_digest(path), settings.samples.model_dump(exclude_defaults=True))
    if people := settings.people.path:
        source = digest(source, source_digest(study.folder / address(people)), settings.people.model_dump())
    if wanted := settings.model_dump(include={"grades", "scale"}, exclude_defaults=True):
        source = digest(source, wanted)
    design = settings.pairs.model_dump()
    if settings.pairs.path:
        design["pairs"] = source_digest(study.folder / address(settings.pairs.path))
    with ledger.writing():
        before, agreed = ledger.study(), {name: getattr(study, name) for name in PRICE_SETTINGS}
        judge_changes, voided = _take_judge(study, before)
        study.record_settings()
        # A setting that the record lacks is newer than the study, and had its default.
        recorded = PairSettings().model_dump() | (before.design or design)
        design_changes = [name for name, value in design.items() if recorded.get(name) != value]
        edits = _store_samples(study) if before.source != source else Edits()
        ledger.update_study(source=source, design=design, grades=settings.grades.model_dump())
        other_old_samples, unlinked = take_old_scale(study)
        if other_old_samples:
            design_changes.append("anchor")
        if not ledger.requests.bind_judge():
            columns = ledger.study().other_columns or []
            check_no_column_is_named(settings.judge.template, study.template, columns)
        afresh = bool(judge_changes or design_changes or edits.regrouped or not before.design)
        if afresh or edits.texts_differ:
            replan(study, before, afresh, new_texts=bool(edits.added or edits.changed))
        price_changes = [name for name, value in agreed.items() if getattr(study, name) != value]
    changes = judge_changes + design_changes + price_changes
    return replace(edits, settings=changes, set_aside=edits.set_aside + voided + unlinked)


def _take_judge(study: OpenStudy, before: StudyRow) -> tuple[list[str], int]:
    """Start afresh if the judge has changed and still may. Returns the changes, and the verdicts voided."""
    ledger, changes, voided = study.ledger, study.judge_changes(before.judge), 0
    if before.judge and not changes:
        return [], 0
    if before.judge:
        release_dead_claims(study)
        if ledger.requests.bind_judge():
            if changes == [SERVER]:
                # A new server matters only when something is to be sent, and it is refused then.
                return [], 0
            raise InputError(changed_judge_message(changes))
        voided = ledger.requests.count_by_state()[0][State.ANSWERED]
        ledger.requests.void_all()
        if before.judge["provider"] == "sandbox":
            ledger.batches.forget_simulated_costs()
        if {"provider", SERVER} & set(changes):
            ledger.batches.leave_at_former_server()
    unstarted = dict.fromkeys(("hold", "hold_message", "started_at"))
    ledger.update_study(
        judge=study.judge, judge_id=uuid4().hex, logprobs_refused=False, models=None, **unstarted
    )
    return changes, voided


def _store_samples(study: OpenStudy) -> Edits:
    options = study.settings.samples.model_dump(exclude={"audit_columns"})
    path = study.folder / address(options.pop("path"))
    frame = read_samples(
        path, allow_empty=bool(options["group_column"]), levels=study.settings.grades.levels, **options
    )
    check_columns(study.settings, frame)
    ids, roles = frame["ID"].tolist(), frame.attrs["roles"]
    notes = frame.attrs["notes"] + (read_people(study, ids)[1] if study.settings.people.path else [])
    contexts, context_sizes = _store_contexts(study, frame)
    for name in {roles.get("context_column"), roles.get("group_column")} - {None}:
        frame[name] = frame[name].map({cell: _label(cell) for cell in frame[name].unique()})
    groups = frame[roles["group_column"]].tolist() if "group_column" in roles else [None] * len(ids)
    escaped, lengths, addressing = zip(
        *((escape(text), len(text), addresses_judge(text)) for text in frame["text"]), strict=True
    )
    # A verdict depends on the context too, so a text with a new context is a new text.
    digests = [
        _digest(data + b"\n" + context.encode() if context else data)
        for data, context in zip(escaped, contexts, strict=True)
    ]
    versions = study.ledger.samples.versions()
    keys = _match(ids, digests, groups, versions)

    column = frame.attrs.get("reference_column")
    others = frame.drop(columns=["ID", "text"])
    references = [None if pd.isna(value) else value for value in frame[column]] if column else repeat(None)
    cells = [msgspec.json.encode(row).decode() for row in others.to_numpy(object).tolist()]
    rows = list(
        map(
            Sample,
            keys,
            ids,
            digests,
            repeat(True),
            map(len, escaped),
            lengths,
            addressing,
            references,
            cells,
            contexts,
            context_sizes,
            groups,
        )
    )
    new_texts = [(key, data) for key, data in zip(keys, escaped, strict=True) if key > len(versions)]
    set_aside = study.ledger.samples.replace(rows, new_texts)
    study.ledger.update_study(
        samples=len(ids),
        other_columns=list(others),
        reference_column=column,
        roles=roles,
        left_out=left_out(frame),
    )

    were, are = {v.key: v.id for v in versions if v.current}, dict(zip(keys, ids, strict=True))
    came = {id_ for key, id_ in are.items() if key not in were}
    went = {id_ for key, id_ in were.items() if key not in are}
    skipped = [f"{place} ({why})" for place, why in frame.attrs["skipped"].items()]
    return Edits(
        added=sorted(came - went),
        changed=sorted(came & went),
        removed=sorted(went - came),
        regrouped=_regrouped(versions, rows),
        set_aside=set_aside,
        notes=[*notes, *([f"Left out: {listed(skipped)}."] if skipped else [])],
    )


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:32]


def _store_contexts(study: OpenStudy, frame: pd.DataFrame) -> tuple[list[str | None], list[int]]:
    """Returns the digest and the escaped size of each sample's context."""
    if not (column := frame.attrs["roles"].get("context_column")):
        return [None] * len(frame), [0] * len(frame)
    places, texts = pd.factorize(frame[column])
    escaped = [escape(text) for text in texts]
    digests = [_digest(data) for data in escaped]
    study.ledger.samples.add_contexts(dict(zip(digests, escaped, strict=True)))
    return [digests[at] for at in places.tolist()], [len(escaped[at]) for at in places.tolist()]


def _regrouped(versions: list[Version], rows: list[Sample]) -> list[str]:
    """The samples that have moved to another group. Renaming a whole group moves none."""
    was = {version.key: version.group_name for version in versions if version.current}
    moves = {row.id: (was[row.key], row.group_name) for row in rows if row.key in was}
    renamings = set(moves.values())
    if len(renamings) == len({old for old, _ in renamings}) == len({new for _, new in renamings}):
        return []
    return sorted(id_ for id_, (old, new) in moves.items() if old != new)


def _match(ids: list[str], digests: list[str], groups: list[Any], versions: list[Version]) -> list[int]:
    """Each sample's key. A known text keeps its verdicts, also under a new ID or after an undone edit."""
    # One text can be in several groups. The texts that are in only one show what each group was called.
    seen = Counter(version.digest for version in versions)
    only_in = {version.digest: version.group_name for version in versions if seen[version.digest] == 1}
    former = {group: only_in[text] for text, group in zip(digests, groups, strict=True) if text in only_in}
    samples = [(id_, text, former.get(g, g)) for id_, text, g in zip(ids, digests, groups, strict=True)]
    keys, unused = [0] * len(ids), versions
    for same in (itemgetter(0, 1, 2), itemgetter(1, 2), itemgetter(0, 1), itemgetter(1)):
        spare = defaultdict(list)
        for version in reversed(unused):
            spare[same((version.id, version.digest, version.group_name))].append(version.key)
        for at, sample in enumerate(samples if spare else ()):
            if not keys[at] and (found := spare.get(same(sample))):
                keys[at] = found.pop()
        matched = set(keys)
        unused = [version for version in unused if version.key not in matched]
    new = count(len(versions) + 1)
    return [key or next(new) for key in keys]


def _label(cell: str) -> str:
    """A long context is stored once, and the samples' own rows name it by its two ends."""
    if len(cell) <= _LONGEST_CELL:
        return cell
    return f"{cell[:100]} … {cell[-100:]} ({_digest(cell.encode())[:8]})"
