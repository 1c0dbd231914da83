"""Running studies: the person's consent, and then each one's course to its end."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from pairwise_pipeline.commands.failures import FAILURES, explained
from pairwise_pipeline.commands.person import Person
from pairwise_pipeline.commands.watch import watching
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import Activity, Route
from pairwise_pipeline.policy.approval import BOUGHT_ELSEWHERE
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.steps.control import RetryPreview, catch_up, preview_retry
from pairwise_pipeline.steps.intake.consent import Proposal, agree
from pairwise_pipeline.study.progress_mark import ledger_is_behind
from pairwise_pipeline.study.study import OpenStudy, study_folders
from pairwise_pipeline.wording import dollars

if TYPE_CHECKING:
    from pairwise_pipeline.commands.driver import Driver

Failures = dict[OpenStudy, InputError | Stopped]


class Ending(NamedTuple):
    folder: Any
    # What stopped the study, or else how it stands.
    outcome: Status | InputError | Stopped


def run(folders: Sequence[Any], person: Person, wait: bool = True, **same: bool) -> list[Ending]:
    """Side by side, after one question. A study that cannot go on does not stop the others.

    `same` is what the person has confirmed: `same_server` and `same_model`, as `agree` takes them.
    """
    paths, studies, endings = {path.resolve(): path for path in study_folders(folders)}.values(), [], {}
    with ExitStack() as stack:
        for path in paths:
            try:
                studies.append(stack.enter_context(OpenStudy(path)))
            except FAILURES as error:
                endings[path] = Ending(path, explained(error))
                if len(paths) > 1:
                    person.say(f"{path.name} is left out. {endings[path].outcome}\n", "yellow")
        endings |= {
            each.folder: each for each in _drive(studies, person, wait, _ask_consent(studies, person, same))
        }
    return [endings[path] for path in paths]


def _ask_consent(studies: list[OpenStudy], person: Person, same: dict[str, bool]) -> Failures:
    failures: Failures = {}
    shown: dict[OpenStudy, Proposal] = {}
    for study in studies:
        try:
            if ledger_is_behind(study):
                # Its open batches may hold all that it lacks.
                catch_up(study)
            shown[study] = agree(study, lambda new: person.has_consented or not new.needs_consent, **same)
        except FAILURES as error:
            failures[study] = explained(error)
            if len(studies) > 1:
                person.say(f"{study.name} is left out. {failures[study]}\n", "yellow")
        else:
            _show(shown[study], person, named=len(studies) > 1)
    if len(studies) > 1 and (ahead := [each.estimate for each in shown.values() if each.estimate.requests]):
        person.say(
            f"In all: {sum(each.requests for each in ahead):,} requests, "
            f"{dollars(sum(each.expected_usd for each in ahead))} expected, "
            f"{dollars(sum(each.high_usd for each in ahead))} high. Each study keeps to its own budget.",
            "bold",
        )
    if asked := [study for study, proposal in shown.items() if not proposal.accepted]:
        try:
            person.confirm()
        except Stopped as declined:
            return dict.fromkeys(studies, declined) | failures
    for study in asked:
        try:
            _agree_as_shown(study, shown[study], same)
        except (InputError, Stopped) as error:
            failures[study] = error
    return failures


def _show(proposal: Proposal, person: Person, named: bool = False) -> None:
    for line in proposal.news:
        person.say(f"{proposal.estimate.study}: {line}" if named else line, "yellow")
    if proposal.estimate.requests:
        person.show(proposal.estimate)


def _agree_as_shown(study: OpenStudy, shown: Proposal, same: dict[str, bool]) -> None:
    if not agree(study, lambda proposal: proposal.purchase == shown.purchase, **same).accepted:
        raise Stopped("The study's files changed while you were being asked. Nothing was sent: run it again.")


def retry(folder: Any, person: Person, live: bool = False, wait: bool = True, **same: bool) -> Ending:
    """Send the gaps again, and carry on as `run` does. One question covers the gaps and any edits."""
    with OpenStudy(folder) as study:
        try:
            reopens = _ask_consent_to_retry(study, person, live, same)
        except (InputError, Stopped) as error:
            return _drive([study], person, wait, {study: error})[0]
        return _drive([study], person, wait, {}, {"reopen": True, "live": live} if reopens else None)[0]


def _ask_consent_to_retry(study: OpenStudy, person: Person, live: bool, same: dict[str, bool]) -> bool:
    """Returns whether there is anything to reopen."""
    ahead: RetryPreview | None = None

    def rehearse(_: Proposal) -> bool:
        nonlocal ahead
        snapshot = study.snapshot()
        if snapshot.has_sent or snapshot.study.hold:
            ahead = preview_retry(study, live)
        return False

    catch_up(study)
    shown = agree(study, rehearse, **same)
    _show(shown, person)
    if ahead:
        if ahead.lost_batches:
            lost = f"{ahead.lost_batches} missing batches will be given up, and may be paid for twice."
            person.say(lost, "yellow")
        if study.ledger.study().hold_message == BOUGHT_ELSEWHERE:
            person.say("What a newer copy of this folder has bought will be paid for again.", "yellow")
        if ahead.held:
            person.say(
                f"{ahead.held:,} requests that another model answered will be paid for again.", "yellow"
            )
        extra = f", {dollars(ahead.extra_usd)} more than in a batch" if ahead.extra_usd else ""
        how = "asked live" if live else "sent again"
        person.say(f"{ahead.gaps:,} gaps will be {how}, for about {dollars(ahead.gaps_usd)}{extra}.")
        person.say(f"Finishing the whole study is expected to cost {dollars(ahead.finish_usd)}.")
        if live and not ahead.fits_budget:
            raise Stopped("The budget does not cover that. Raise budget_usd, or do not retry live.")
    if shown.needs_consent or (ahead and (ahead.resumes or ahead.lost_batches)):
        person.confirm()
    _agree_as_shown(study, shown, same)
    return bool(ahead)


def _drive(
    studies: list[OpenStudy],
    person: Person,
    wait: bool,
    failures: Failures,
    reopen: dict[str, bool] | None = None,
) -> list[Ending]:
    """A study that has failed already sends nothing, but what it sent before is still collected."""
    active = [s for s in studies if s not in failures or (s.snapshot().unsettled and not s.copy)]
    for study in (study for study in active if study in failures):
        if len(studies) == 1:
            person.say(str(failures[study]), "yellow")
        person.say(f"Collecting what {study.name} has already sent.", "yellow")
    if active:
        # It is imported only now, since Dagster takes seconds to load.
        from pairwise_pipeline.commands.driver import driving

        # Those that wait for room in the provider's queue go first. The live ones take long, and go last.
        active.sort(key=lambda s: (s.route != Route.BATCH, Activity.QUEUE not in s.ledger.troubles()))
        with ExitStack() as stack:
            courses = {}
            for study in active:
                driver = stack.enter_context(driving(study))
                courses[study] = (
                    _collect_only(driver, wait and isinstance(failures[study], InputError))
                    if study in failures
                    else _carry_on(driver, wait, reopen)
                )
            with watching(active, person):
                failures = failures | _take_turns(courses, person)
    return [Ending(study.folder, failures.get(study) or _status_afresh(study)) for study in studies]


def _status_afresh(study: OpenStudy) -> Status:
    with OpenStudy(study.folder) as again:
        return status(again)


def _carry_on(driver: Driver, wait: bool, reopen: dict[str, bool] | None) -> Iterator[float]:
    if reopen:
        driver.launch("retry_gaps", retry_batches=reopen)
    driver.start(wait)
    yield 0
    yield from driver.follow(wait)


def _collect_only(driver: Driver, wait: bool) -> Iterator[float]:
    with suppress(*FAILURES):
        driver.launch(Task.COLLECT.value)
        yield from driver.follow(wait, send=False)
        if next_action(driver.study).may_publish:
            driver.launch(Task.PUBLISH.value)


def _take_turns(courses: dict[OpenStudy, Iterator[float]], person: Person) -> Failures:
    """Each course takes one step in turn, and yields how long it can wait before the next."""
    failures: Failures = {}
    while courses:
        pauses = []
        for study, course in list(courses.items()):
            try:
                pauses.append(next(course))
            except StopIteration:
                del courses[study]
            except FAILURES as error:
                failures[study] = explained(error)
                del courses[study]
                if courses:
                    person.say(f"{study.name} has stopped, and the others go on. {failures[study]}", "yellow")
        time.sleep(min(pauses, default=0))
    return failures


def raise_failures(endings: Sequence[Ending]) -> None:
    """An InputError means that nothing was sent, so it is raised only if every study ended in one."""
    failed = [(folder, error) for folder, error in endings if isinstance(error, Exception)]
    if not failed:
        return
    if all(outcome is failed[0][1] for _, outcome in endings):
        raise failed[0][1]
    kind = InputError if all(isinstance(outcome, InputError) for _, outcome in endings) else Stopped
    raise kind("\n".join(f"{folder.name}: {error}" for folder, error in failed))
