"""Putting a study on an older one's scale, by taking in that study's samples with their scores."""

from contextlib import suppress
from itertools import product, starmap
from typing import Any

from upath import UPath

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.context import PLACEHOLDER
from pairwise_pipeline.ledger.rows import ANCHOR_MARK, OldSample, Sample
from pairwise_pipeline.providers.models import same_model
from pairwise_pipeline.providers.requests import escape
from pairwise_pipeline.ranking.graph import middles
from pairwise_pipeline.ranking.pairing.tuned import MOST_OLD_SAMPLES
from pairwise_pipeline.readers.documents.submissions import writer_of
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.pupils.masking import hide_names
from pairwise_pipeline.readers.pupils.names import Writer
from pairwise_pipeline.steps.intake.old_study import (
    OldStudy,
    old_students,
    open_finished,
    refusal,
    stamp,
    students,
)
from pairwise_pipeline.study.pupils import read_pupils
from pairwise_pipeline.study.settings import ScaleSettings
from pairwise_pipeline.study.study import SERVER, OpenStudy, locate


def take_old_scale(study: OpenStudy) -> tuple[bool, int]:
    """Bring the ledger's copy of the old scale up to date.

    Returns whether other texts are now to be sent, and the number of verdicts that this sets aside.
    """
    ledger, scale, had = study.ledger, study.settings.scale, study.ledger.study().anchor
    if not scale.anchor:
        if not had:
            return False, 0
        ledger.update_study(anchor=None)
        return True, ledger.samples.replace_old([], [], [])
    folder = locate(study.folder / address(scale.anchor))
    if folder == study.folder:
        raise refusal(folder, "which is this study. Name an earlier one.")
    before, set_aside = set(ledger.samples.anchors()[1]), 0
    if not had or had["settings"] != scale.model_dump():
        with open_finished(folder) as old:
            if had and had["settings"]["anchor"] == scale.anchor and not _kept(study, old):
                raise refusal(folder, "but that folder now holds another study. Name the old one's folder.")
            set_aside = _store(study, scale, folder, old)
    elif had["stamp"] != stamp(folder):
        # Once linked, the copy stands in for an old study that is archived, reopened or replaced.
        with suppress(InputError), open_finished(folder) as old:
            if _kept(study, old) and not _judge_changes(study, old.ledger.study().judge or {}, False):
                set_aside = _store(study, scale, folder, old)
    record = ledger.study().anchor or {}
    _check(study, folder, record)
    if scale.match_column:
        _check_matches(study, folder, scale.match_column)
    return before != set(ledger.samples.anchors()[1]), set_aside


def _judge_changes(study: OpenStudy, judge: dict[str, Any], simulated: bool) -> list[str]:
    """A model is the same judge at another address, unless the old address was a simulation's."""
    return [name for name in study.judge_changes(judge) if name != SERVER or simulated]


def _check(study: OpenStudy, folder: UPath, record: dict[str, Any]) -> None:
    if (PLACEHOLDER in study.template) != (had_context := PLACEHOLDER in record["judge"]["template"]):
        raise refusal(
            folder,
            f"whose judge was shown {'a' if had_context else 'no'} context, unlike this study's. Two "
            f"prompts make two scales. {'Add' if had_context else 'Remove'} the context, or remove [scale].",
        )
    if changes := _judge_changes(study, record["judge"], record["simulated"]):
        raise refusal(
            folder,
            f"which has another {', '.join(changes)}. Two studies share a scale only with the same judge, "
            "trait and template. Copy its [trait] and [judge] tables, or remove [scale].",
        )
    ours, theirs = study.ledger.study().models, record.get("models")
    if ours and theirs and not any(starmap(same_model, product(ours, theirs))):
        raise refusal(
            folder,
            f"whose verdicts came from {theirs[0]}, where this study's came from {ours[0]}. Two judges do "
            "not make one scale, so remove [scale].",
        )
    own, old = study.settings.grades, record["grading"]
    if old and (own.shares or (own.levels and own.levels != old["levels"])):
        raise refusal(
            folder,
            f"whose grade boundaries this study keeps. Under [grades], set levels = {old['levels']} "
            "and no shares, or remove the table.",
        )


def _check_matches(study: OpenStudy, folder: UPath, column: str) -> None:
    new = students(study.ledger, column)
    _one_each(new, study.name, column)
    if not {old.student for old in study.ledger.samples.old()} & set(new.values()):
        raise refusal(
            folder,
            f'in which no sample has the same "{column}" as one here. Give both studies that column, '
            "with each student written the same way, or remove match_column.",
        )


def _one_each(student_of: dict[str, str], name: str, column: str) -> None:
    seen: dict[str, str] = {}
    for id_, student in student_of.items():
        if seen.setdefault(student, id_) != id_:
            raise InputError(
                f'{name}: samples "{seen[student]}" and "{id_}" have the same "{column}". Growth compares '
                "one sample with one, so leave that cell empty for all but one of them."
            )


def _store(study: OpenStudy, scale: ScaleSettings, folder: UPath, old: OldStudy) -> int:
    ledger, scores = study.ledger, old.scores
    student_of = old_students(folder, old.ledger, scale.match_column) if scale.match_column else {}
    _one_each(student_of, folder.name, scale.match_column or "")
    versions = ledger.samples.versions()
    key_of = {version.digest: version.key for version in versions}
    sent, new_texts = dict[str, Sample](), list[tuple[int, bytes]]()
    chosen = _kept(study, old) or _choose(old)
    unsent = [sample for sample in chosen if ANCHOR_MARK + sample.digest not in key_of]
    for sample, text in zip(unsent, _texts(study, old, unsent), strict=True):
        key_of[ANCHOR_MARK + sample.digest] = key = len(versions) + len(new_texts) + 1
        new_texts.append((key, escape(text)))
    escaped = dict(ledger.samples.escaped(key_of[ANCHOR_MARK + s.digest] for s in chosen)) | dict(new_texts)
    for sample in chosen:
        digest = ANCHOR_MARK + sample.digest
        sent[sample.id] = sample._replace(
            key=key_of[digest],
            id=f"{folder.name}/{sample.id}",
            digest=digest,
            original=digest,
            size=len(escaped[key_of[digest]]),
            current=False,
            reference=None,
            others=None,
            group_name=None,
        )
    rows = [
        OldSample(id_, score, se, student_of.get(id_), sent[id_].key if id_ in sent else None)
        for id_, score, se in zip(*(scores[name].tolist() for name in ("ID", "score", "se")), strict=True)
        if id_ in sent or id_ in student_of
    ]
    ledger.update_study(
        anchor={
            "settings": scale.model_dump(),
            "stamp": stamp(folder),
            "name": folder.name,
            "judge": old.ledger.study().judge,
            "models": old.ledger.study().models,
            "simulated": any(batch.simulated for batch in old.ledger.snapshot(None).of_this_judge),
            "anchors": len(sent),
            "mean": float(scores["score"].mean()),
            "sd": float(scores["score"].std(ddof=0)),
            "grading": old.grading,
            "failed": old.failed,
        }
    )
    contexts = old.ledger.samples.contexts(sample.key for sample in chosen)
    ledger.samples.add_contexts({one.context: contexts[one.key] for one in chosen if one.context})
    return ledger.samples.replace_old(rows, list(sent.values()), new_texts)


def _texts(study: OpenStudy, old: OldStudy, samples: list[Sample]) -> list[str]:
    """The old study may have sent them with names that this one knows."""
    by_key = old.ledger.samples.texts(sample.key for sample in samples)
    texts = [by_key[sample.key] for sample in samples]
    if not (texts and study.settings.samples.mask_names):
        return texts
    writers = [Writer(name := writer_of(f"{each.id}.", {}), "" if name else each.id) for each in samples]
    return hide_names(texts, writers, read_pupils(study.folder, study.settings).known)[0]


def _ranked(old: OldStudy) -> dict[str, Sample]:
    """One sample for each of its texts, best first."""
    by_id = {sample.id: sample for sample in old.ledger.samples.first(None)}
    return {by_id[id_].digest: by_id[id_] for id_ in old.scores["ID"]}


def _kept(study: OpenStudy, old: OldStudy) -> list[Sample]:
    """The old samples that were sent before. If most are gone, this is another study, and none are kept."""
    had = {digest.removeprefix(ANCHOR_MARK) for digest in study.ledger.samples.anchors("digest")[2]}
    kept = [sample for digest, sample in _ranked(old).items() if digest in had]
    return kept if len(kept) > len(had) / 2 else []


def _choose(old: OldStudy) -> list[Sample]:
    """The old samples to send again, spread over the ranking."""
    ranked = _ranked(old)
    # A text that speaks to the judge has a score that says nothing of its quality.
    fit = [sample for sample in ranked.values() if not sample.addresses_judge]
    fit = fit or list(ranked.values())
    return [fit[at] for at in middles(len(fit), MOST_OLD_SAMPLES)]
