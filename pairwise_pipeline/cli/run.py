"""The commands that spend, and the one that stops spending."""

from typing import TYPE_CHECKING, Annotated

import typer

from pairwise_pipeline.cli.options import Folder, NoWait, Yes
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


def _take_in(study: "Study") -> None:
    from pairwise_pipeline.steps.intake import take_samples

    with study.ledger.lock():
        take_samples(study)


def _agree_to_start(study: "Study", yes: bool) -> None:
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.policy.capacity import Room
    from pairwise_pipeline.results.status import estimate

    # A new judge voids a pilot's answers, so that edit is only rehearsed until the person agrees.
    rehearsal = bool(study.judge_changes(study.ledger.study().judge))
    with study.ledger.lock(), study.ledger.writing(keep=not rehearsal):
        _take_in(study)
        snapshot = study.snapshot()
        ahead, started = estimate(study, snapshot), snapshot.has_sent
        if not ahead.requests:
            return
        _ = study.provider  # A missing key is reported before the question.
        shortfall = None if started or ahead.fits_budget else Room(study, snapshot).shortfall
    output.estimate(ahead)
    if shortfall:
        raise Stopped(f"{shortfall} Nothing was sent.")
    _confirm("Start the study?", yes or started)
    output.say()
    if rehearsal:
        _take_in(study)


def _drive(study: "Study", wait: bool, retry: dict[str, bool] | None = None) -> None:
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.cli.driver import driving
    from pairwise_pipeline.cli.progress import watching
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
        if now.state != "running":
            output.ranking(study)
    if now.state not in ("complete", "running"):
        raise typer.Exit(3)


def run(folder: Folder, yes: Yes = False, no_wait: NoWait = False) -> None:
    """Drive a study to its end. Running it again resumes."""
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study:
        _agree_to_start(study, yes)
        _drive(study, not no_wait)


def retry(
    folder: Folder,
    yes: Yes = False,
    live: Annotated[bool, typer.Option("--live", help="Ask the gaps live, at the full price.")] = False,
    no_wait: NoWait = False,
) -> None:
    """Send the gaps again, then carry on as run does."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.policy.capacity import dollars
    from pairwise_pipeline.steps.control import preview_retry
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study:
        if not study.ledger.study().started_at or study.judge_changes(study.ledger.study().judge):
            _agree_to_start(study, yes)
            _drive(study, not no_wait)
            return
        _take_in(study)
        ahead = preview_retry(study, live)
        if ahead.lost_batches:
            output.say(
                f"{ahead.lost_batches} missing batches will be given up, and may be paid for twice.",
                "yellow",
            )
        extra = f", {dollars(ahead.extra_usd)} more than in a batch" if ahead.extra_usd else ""
        how = "asked live" if live else "sent again"
        output.say(f"{ahead.gaps:,} gaps will be {how}, for about {dollars(ahead.gaps_usd)}{extra}.")
        output.say(f"Finishing the whole study is expected to cost {dollars(ahead.finish_usd)}.")
        if live and not ahead.fits_budget:
            raise Stopped("The budget does not cover that. Raise budget_usd, or retry without --live.")
        _confirm("Go ahead?", yes or not (ahead.resumes or ahead.finish_usd))
        _drive(study, not no_wait, retry={"reopen": True, "live": live})


def cancel(folder: Folder) -> None:
    """Cancel open batches, keep their answers and pause."""
    from pairwise_pipeline.cli import output
    from pairwise_pipeline.policy.next_action import uncancelled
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
        if trouble := study.ledger.troubles().get("poll"):
            raise Stopped(f"The study is paused, but its batches are not cancelled yet. {trouble.message}")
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
    from pairwise_pipeline.policy.capacity import dollars
    from pairwise_pipeline.results.status import estimate
    from pairwise_pipeline.steps import pilot as steps
    from pairwise_pipeline.steps.recover import recover
    from pairwise_pipeline.study.study import Study

    with Study(folder) as study, study.ledger.lock():
        recover(study)
        # A rehearsal, so that a pilot which is declined changes nothing.
        with study.ledger.writing(keep=False):
            _take_in(study)
            _ = study.provider
            requests, high_usd = steps.choose_pilot(study, pairs)
        output.say(f"Asking {requests} requests live, for at most about {dollars(high_usd)}.")
        _confirm("Go ahead?", yes or high_usd <= _PILOT_ASKS_ABOVE_USD)
        _take_in(study)
        steps.choose_pilot(study, pairs)
        steps.run_pilot(study)
        tried = steps.pilot_results(study)
        output.pilot(tried)
        output.estimate(estimate(study))
    if not tried.parsed:
        raise Stopped(
            "No answer held a verdict (see above). A small model may need structured_output = true."
        )
