"""Storing the samples in the ledger, so that a text which it knows keeps its verdicts."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count, repeat
from operator import itemgetter
from typing import Any

import msgspec
import pandas as pd

from pairwise_pipeline.judge.verdicts import addresses_judge
from pairwise_pipeline.ledger.rows import Sample
from pairwise_pipeline.ledger.samples import Version
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import distinct, left_out, source_digest
from pairwise_pipeline.steps.intake.columns import check_columns
from pairwise_pipeline.steps.intake.texts import short_digest, texts_to_send
from pairwise_pipeline.study.answers import read_answers
from pairwise_pipeline.study.people import read_people
from pairwise_pipeline.study.pupils import read_pupils
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import listed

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


def store_samples(study: OpenStudy) -> Edits:
    settings, ledger = study.settings, study.ledger
    pupils = read_pupils(study.folder, settings)
    frame, about = pupils.samples, pupils.about
    check_columns(settings, frame, about)
    ids, roles, versions = frame["ID"].tolist(), about["roles"], ledger.samples.versions()
    sent = texts_to_send(study, pupils, versions)
    ledger.samples.add_contexts({short_digest(each): each for each in set(sent.contexts) if each})
    for name in {roles.get("context_column"), roles.get("group_column")} - {None}:
        frame[name] = frame[name].map({cell: _label(cell) for cell in frame[name].unique()})
    groups = frame[roles["group_column"]].tolist() if "group_column" in roles else [None] * len(ids)
    keys = _match(ids, sent.digests, groups, versions)

    answers, column = read_answers(study, ids, sent.originals), about["reference_column"]
    notes = (
        about["notes"]
        + sent.notes
        + (read_people(study, ids, answers._replace(pairs=[]))[1] if settings.people.path else [])
    )
    if answers.marks:
        column = column or distinct([*frame.columns, "mark"])[-1]
        given = pd.Series(map(answers.marks.get, sent.originals), frame.index, float)
        frame[column] = frame.get(column, given).fillna(given)
        if len(differ := frame["ID"][given.notna() & (frame[column] != given)]):
            answers.notes.append(f"The column {column} overrules a page's mark for {listed(differ, 5)}.")
    others = frame.drop(columns=["ID", "text"])
    contexts = {each: short_digest(each) if each else None for each in set(sent.contexts)}
    rows = list(
        map(
            Sample,
            keys,
            ids,
            sent.digests,
            repeat(True),
            map(len, sent.escaped),
            map(len, sent.texts),
            map(addresses_judge, sent.texts),
            [None if pd.isna(value) else value for value in frame[column]] if column else repeat(None),
            [msgspec.json.encode(row).decode() for row in others.to_numpy(object).tolist()],
            map(contexts.get, sent.contexts),
            map(len, sent.contexts),
            groups,
            sent.originals,
            sent.names,
            pupils.rows,
        )
    )
    new_texts = [(key, data) for key, data in zip(keys, sent.escaped, strict=True) if key > len(versions)]
    set_aside = ledger.samples.replace(rows, new_texts)
    ledger.update_study(
        samples=len(ids),
        other_columns=list(others),
        reference_column=column,
        roles=roles,
        left_out=left_out(about["skipped"]),
        roster=settings.roster.path and source_digest(study.folder / address(settings.roster.path)),
        notes={"roster": pupils.notes, "answers": answers.notes},
    )

    were, are = {v.key: v.id for v in versions if v.current}, dict(zip(keys, ids, strict=True))
    came = {id_ for key, id_ in are.items() if key not in were}
    went = {id_ for key, id_ in were.items() if key not in are}
    skipped = [f"{place} ({why})" for place, why in about["skipped"].items()]
    return Edits(
        added=sorted(came - went),
        changed=sorted(came & went),
        removed=sorted(went - came),
        regrouped=_regrouped(versions, rows),
        set_aside=set_aside,
        notes=[*notes, *([f"Left out: {listed(skipped)}."] if skipped else [])],
    )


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
    return f"{cell[:100]} … {cell[-100:]} ({short_digest(cell.encode())[:8]})"
