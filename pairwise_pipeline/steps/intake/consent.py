"""A person's consent to a purchase. Until it is given, the ledger and the results stay as they are."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.policy.approval import changed_server
from pairwise_pipeline.policy.capacity import Capacity
from pairwise_pipeline.policy.estimate import Estimate, estimate
from pairwise_pipeline.steps.intake.edits import PRICE_SETTINGS, take_samples
from pairwise_pipeline.steps.intake.samples import Edits
from pairwise_pipeline.steps.sending.other_models import accept_other_models
from pairwise_pipeline.study.copies import record_folder
from pairwise_pipeline.study.progress_mark import ledger_is_behind, new_lineage
from pairwise_pipeline.study.study import SERVER, OpenStudy, digest


@dataclass(frozen=True)
class Proposal:
    """What running the study as its files now stand would mean."""

    edits: Edits
    estimate: Estimate
    # False if it only resumes what was agreed to, or changes nothing that was or will be bought.
    needs_consent: bool
    # The same for any two proposals that buy the same.
    purchase: str
    # Lines that say what is new about it.
    news: list[str]
    accepted: bool = False


def require_own_ledger(study: OpenStudy) -> None:
    if study.copy and not study.copy.can_run:
        raise Stopped(study.copy.message)
    if behind := ledger_is_behind(study):
        raise Stopped(behind)


def confirm_same_judge(study: OpenStudy, same_server: bool, same_model: bool) -> None:
    """Record a person's word that a new address, or a new name, is the judge that has answered so far."""
    if same_server or same_model:
        require_own_ledger(study)
    if same_server and (judge := study.ledger.study().judge):
        study.ledger.update_study(judge=judge | {SERVER: study.judge[SERVER]})
    if same_model:
        accept_other_models(study)


def agree(
    study: OpenStudy,
    accepts: Callable[[Proposal], bool] = lambda _: True,
    same_server: bool = False,
    same_model: bool = False,
) -> Proposal:
    """Take in the study's files and start it, if `accepts` says so. Otherwise nothing changes.

    `accepts` is called while the ledger is locked, so it must not wait for a person.
    """
    require_own_ledger(study)
    ledger, copy = study.ledger, study.copy
    study.copy = None
    try:
        with ledger.lock(), ledger.writing() as transaction:
            confirm_same_judge(study, same_server, same_model)
            proposal = _propose(study, copy and copy.original)
            transaction.keep = accepts(proposal)
            if transaction.keep:
                record_folder(study.folder, ledger)
                proposal, copy = replace(proposal, accepted=True), None
    finally:
        study.copy = copy
    return proposal


def _start(study: OpenStudy) -> None:
    if not study.ledger.study().started_at:
        study.ledger.requests.end_pilot()
        study.ledger.update_study(started_at=time.time())


def _propose(study: OpenStudy, original: str | None) -> Proposal:
    before, edits = study.snapshot(), take_samples(study)
    if before.finished:
        # A cancel that came too late to stop anything does not hold back new work.
        study.ledger.update_study(hold=None, hold_message=None)
    _start(study)
    if original or not before.study.lineage:
        new_lineage(study)
    after = study.snapshot()
    if moved := changed_server(study, after):
        raise InputError(moved)

    new_work = bool(after.unsent) and bool(
        edits.texts_differ or edits.settings or original or not after.has_sent
    )
    # What is in flight can still leave gaps, and those would go at the new price.
    dearer_retries = bool(after.unsettled) and any(name in PRICE_SETTINGS for name in edits.settings)
    capacity = Capacity(study, after)
    if after.unsent:
        study.check_model()
        _ = study.client  # A missing key is reported before any question.
    if new_work and not capacity.can_finish and not _buys_less(edits, before.unsent, after.unsent):
        raise Stopped(f"{capacity.shortfall} Or ask for fewer comparisons. Nothing was sent, or changed.")
    news = [f"This folder is a copy of {original}. What it buys is not shared with that."] if original else []
    return Proposal(
        edits,
        estimate(study, after, edits.notes),
        needs_consent=new_work or dearer_retries or bool(edits.set_aside),
        purchase=digest(after.study.source, after.study.design, after.study.settings, study.judge),
        news=news + (edits.lines() if before.batches else []),
    )


def _buys_less(edits: Edits, unsent_before: int, unsent: int) -> bool:
    """An edit that only shrinks a study is taken in even if the rest still does not fit the budget."""
    return unsent < unsent_before and not (edits.added or edits.changed)


@contextmanager
def previewing(study: OpenStudy) -> Iterator[list[str]]:
    """The study as its files now stand, with what to tell a person about them. This gives no consent.

    New names, marks and the like are taken in, unless they come with an edit that needs consent. While such
    an edit or the start awaits consent, whatever the block writes is undone.
    """
    ledger, is_own = study.ledger, not (study.copy or ledger_is_behind(study))
    with ledger.writing() as transaction:
        started, edits = ledger.study().started_at, take_samples(study)
        harmless = not (edits.set_aside or (started and (edits.texts_differ or edits.settings)))
        transaction.keep = harmless and is_own
        pending = [] if transaction.keep else [f"Not yet agreed to. {line}" for line in edits.lines()]
        with ledger.writing(keep=bool(ledger.study().started_at)):
            _start(study)
            yield [*pending, *edits.notes]
