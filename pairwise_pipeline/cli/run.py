"""The commands that spend, and the one that stops spending."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from pairwise_pipeline.cli.options import Folder, NoWait, SameServer, Yes
from pairwise_pipeline.errors import InputError, Stopped

if TYPE_CHECKING:
    from pairwise_pipeline.study.study import Study

# A pilot asks first only if it might cost more than this.
_PILOT_ASKS_ABOVE_USD = 1


def _confirm(question: str, yes: bool) -> None:
    try:
        agreed = yes or typer.confirm(question)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise Stopped("Nothing was sent. To go ahead without being asked, add --yes.")


def _agree(study: "Study", yes: bool, same_server: bool) -> None:
    """Show what running the study would buy, and ask about it if that is new."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.steps.agreement import agree
    from pairwise_pipeline.steps.control import catch_up
    from pairwise_pipeline.study.progress_mark import ledger_is_behind

    if ledger_is_behind(study):
        # Its open batches may hold all that it lacks.
        catch_up(study)
    shown = agree(study, lambda proposal: yes or not proposal.needs_agreement, same_server)
    output.warn(shown.news)
    if shown.estimate.requests:
        output.estimate(shown.estimate)
    if not shown.accepted:
        _confirm("Go ahead?", yes=False)
        if not agree(study, lambda proposal: proposal.purchase == shown.purchase, same_server).accepted:
            raise Stopped(
                "The study's files changed while you were being asked. Nothing was sent: run it again."
            )
    output.say()


@contextmanager
def _collecting_regardless(study: "Study", wait: bool) -> Iterator[None]:
    """If the block stops the command, what was sent before is still collected, and nothing is sent."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.policy.next_action import Task, next_action

    try:
        yield
    except (InputError, Stopped) as error:
        if study.snapshot().unsettled and not study.copy:
            from pairwise_pipeline.cli.driver import driving

            output.warn([str(error), "Collecting what was already sent."])
            with suppress(InputError, Stopped), driving(study) as driver:
                driver.launch(Task.COLLECT.value)
                driver.follow(wait and isinstance(error, InputError), send=False)
                if next_action(study).may_publish:
                    driver.launch(Task.PUBLISH.value)
        raise


def _drive(study: "Study", wait: bool, retry: dict[str, bool] | None = None) -> None:
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.cli.driver import driving
    from pairwise_pipeline.cli.progress import watching
    from pairwise_pipeline.policy.approval import StudyState
    from pairwise_pipeline.results.status import status
    from pairwise_pipeline.study.study import Study

    with driving(study) as driver, watching(study, status(study)):
        if retry:
            driver.launch("retry_gaps", retry_batches=retry)
        driver.launch("run_study")
        driver.follow(wait)
    with Study(study.folder) as study:
        now = status(study)
        output.say()
        output.status(now, batches=False)
        if now.state != StudyState.RUNNING:
            output.ranking(study, complete=not now.provisional)
    if now.state not in (StudyState.COMPLETE, StudyState.RUNNING):
        raise typer.Exit(3)


def run(folder: Folder, yes: Yes = False, no_wait: NoWait = False, same_server: SameServer = False) -> None:
    """Drive a study to its end. It asks before any new purchase; running it again resumes."""
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study:
        with _collecting_regardless(study, not no_wait):
            _agree(study, yes, same_server)
        _drive(study, not no_wait)


def retry(
    folder: Folder,
    yes: Yes = False,
    live: Annotated[bool, typer.Option("--live", help="Ask the gaps live, at the full price.")] = False,
    no_wait: NoWait = False,
    same_server: SameServer = False,
) -> None:
    """Send the gaps again, then carry on as run does."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.steps.control import catch_up, preview_retry
    from pairwise_pipeline.study.study import Study
    from pairwise_pipeline.wording import dollars

    with Study(folder) as study:
        with _collecting_regardless(study, not no_wait):
            _agree(study, yes, same_server)
        snapshot = study.snapshot()
        if not (snapshot.has_sent or snapshot.study.hold):
            _drive(study, not no_wait)
            return
        catch_up(study)
        ahead = preview_retry(study, live)
        if ahead.lost_batches:
            output.warn(
                [f"{ahead.lost_batches} missing batches will be given up, and may be paid for twice."]
            )
        extra = f", {dollars(ahead.extra_usd)} more than in a batch" if ahead.extra_usd else ""
        how = "asked live" if live else "sent again"
        output.say(f"{ahead.gaps:,} gaps will be {how}, for about {dollars(ahead.gaps_usd)}{extra}.")
        output.say(f"Finishing the whole study is expected to cost {dollars(ahead.finish_usd)}.")
        if live and not ahead.fits_budget:
            raise Stopped("The budget does not cover that. Raise budget_usd, or retry without --live.")
        _confirm("Go ahead?", yes or not (ahead.resumes or ahead.lost_batches))
        _drive(study, not no_wait, retry={"reopen": True, "live": live})


def cancel(folder: Folder) -> None:
    """Cancel open batches, keep their answers and pause."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.ledger.rows import Activity
    from pairwise_pipeline.policy.approval import uncancelled
    from pairwise_pipeline.results.status import status
    from pairwise_pipeline.steps import control
    from pairwise_pipeline.study.study import Study

    try:
        opened = Study(folder)
    except InputError as error:
        raise InputError(f"{error}\nNothing was cancelled. Put that right, and cancel again.") from None
    with opened as study:
        # Before Dagster loads, which takes seconds in which the study would go on spending.
        control.cancel(study)
        if trouble := study.ledger.troubles().get(Activity.POLL):
            raise Stopped(f"The study is paused, but its batches are not cancelled yet. {trouble.text}")
        if uncancelled(study.snapshot()):
            raise Stopped(f"The study is paused. {status(study).next_step}")
        if study.ledger.study().hold:
            from pairwise_pipeline.cli.driver import driving

            with driving(study) as driver:
                driver.launch("cancel_batches", batch_status={"cancel": True})
                driver.follow(wait=False)
        now = status(study)
    output.status(now)
    if now.in_flight:
        output.say("The provider is still cancelling. `pairwise run` collects the answers and sends nothing.")


def pilot(
    folder: Folder,
    pairs: Annotated[int, typer.Option(min=1, max=500, help="Pairs to ask, each in both orders.")] = 5,
    yes: Yes = False,
) -> None:
    """Try a few pairs live before starting. The study reuses the answers."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.results.estimate import estimate
    from pairwise_pipeline.steps import pilot as steps
    from pairwise_pipeline.steps.agreement import require_own_ledger
    from pairwise_pipeline.steps.recover import recover
    from pairwise_pipeline.study.study import Study
    from pairwise_pipeline.wording import dollars

    with Study(folder) as study, study.ledger.lock():
        require_own_ledger(study)
        recover(study)
        # A rehearsal, so that a pilot which is declined changes nothing.
        with study.ledger.writing(keep=False):
            requests, high_usd = steps.choose_pilot(study, pairs)
            _ = study.client
            output.warn(estimate(study).warnings)
        output.say(f"Asking {requests} requests live, for at most {dollars(high_usd)}.")
        _confirm("Go ahead?", yes or high_usd <= _PILOT_ASKS_ABOVE_USD)
        steps.choose_pilot(study, pairs)
        steps.run_pilot(study)
        tried = steps.pilot_results(study)
        output.pilot(tried)
        output.estimate(replace(estimate(study), warnings=[]))
    if not tried.parsed:
        raise Stopped(
            "No answer held a verdict (see above). A small model may need structured_output = true."
        )
