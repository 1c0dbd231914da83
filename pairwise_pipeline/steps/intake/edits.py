"""Taking the study's files into its ledger. The caller commits that only if a person agrees to it."""

from dataclasses import replace
from typing import Any
from uuid import uuid4

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ledger.rows import State, StudyRow
from pairwise_pipeline.policy.approval import changed_judge_message
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.samples import source_digest
from pairwise_pipeline.steps.intake.old_scale import take_old_scale
from pairwise_pipeline.steps.intake.replan import replan
from pairwise_pipeline.steps.intake.samples import Edits, store_samples
from pairwise_pipeline.steps.sending.recover import release_dead_claims
from pairwise_pipeline.study.answers import answers_digest
from pairwise_pipeline.study.settings import PairSettings
from pairwise_pipeline.study.study import SERVER, OpenStudy, digest
from pairwise_pipeline.study.template import check_no_column_is_named

# These settings move requests to the dearer live route. The open study has their agreed values.
PRICE_SETTINGS = ("route", "live_after_attempts", "deadline")


def take_samples(study: OpenStudy) -> Edits:
    """Bring the ledger in line with study.toml and the samples, and work out what is left to pair."""
    if study.settings_error:
        raise study.settings_error
    settings, ledger = study.settings, study.ledger
    source = _source(study)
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
        # A new judge has been sent nothing yet, so the texts lose every name that is known by now.
        edits = store_samples(study) if before.source != source or judge_changes else Edits()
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


def _source(study: OpenStudy) -> str:
    """A digest of all that the ledger's samples are made from."""
    settings = study.settings

    def with_file(table: Any) -> tuple[str, dict[str, Any]]:
        return source_digest(study.folder / address(table.path)), table.model_dump(exclude_defaults=True)

    source = digest(*with_file(settings.samples))
    # Each part counts only in a study that has it, so that a new kind of part changes no older study.
    if settings.people.path:
        source = digest(source, with_file(settings.people)[0], settings.people.model_dump())
    for part in (
        settings.model_dump(include={"grades", "scale"}, exclude_defaults=True),
        settings.roster.path and with_file(settings.roster),
        answers_digest(study),
    ):
        source = digest(source, part) if part else source
    return source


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
