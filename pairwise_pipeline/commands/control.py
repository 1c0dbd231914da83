"""Trying a study before it starts, and stopping one that has."""

import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pairwise_pipeline.commands.person import Person
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.rows import Activity
from pairwise_pipeline.policy.approval import uncancelled
from pairwise_pipeline.policy.estimate import Estimate, estimate
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.steps import control
from pairwise_pipeline.steps.intake.consent import require_own_ledger
from pairwise_pipeline.steps.pilot import Pilot, choose_pilot, pilot_results
from pairwise_pipeline.steps.sending.recover import recover
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import dollars

MOST_PILOT_PAIRS = 500
NO_VERDICT = "No answer held a verdict. A small model may need structured_output = true."
# A pilot asks first only if it might cost more than this.
_PILOT_ASKS_ABOVE_USD = 1


def cancel(folder: Any) -> Status:
    try:
        opened = OpenStudy(folder)
    except InputError as error:
        raise InputError(f"{error}\nNothing was cancelled. Put that right, and cancel again.") from None
    with opened as study:
        # This comes before Dagster loads, which takes seconds in which the study would go on spending.
        control.cancel(study)
        if trouble := study.ledger.troubles().get(Activity.POLL):
            raise Stopped(f"The study is paused, but its batches are not cancelled yet. {trouble.text}")
        if uncancelled(study.snapshot()):
            raise Stopped(f"The study is paused. {status(study).next_step}")
        if study.ledger.study().hold:
            from pairwise_pipeline.commands.driver import driving

            with driving(study) as driver:
                driver.launch("cancel_batches")
                for pause in driver.follow(wait=False):
                    time.sleep(pause)
        return status(study)


def pilot(folder: Any, person: Person, pairs: int) -> tuple[Pilot, Estimate]:
    """The answers, and the estimate that they give for the rest of the study."""
    if not (isinstance(pairs, int) and 1 <= pairs <= MOST_PILOT_PAIRS):
        raise InputError(f"A pilot takes from 1 to {MOST_PILOT_PAIRS} pairs. For more, run the study.")
    with OpenStudy(folder) as study:
        with study.ledger.lock():
            require_own_ledger(study)
            recover(study)
            # This is a rehearsal, so that a pilot which is declined changes nothing.
            with study.ledger.writing(keep=False):
                requests, high_usd = choose_pilot(study, pairs)
                _ = study.client
                for line in estimate(study).warnings:
                    person.say(line, "yellow")
        person.say(f"Asking {requests} requests live, for at most {dollars(high_usd)}.")
        if high_usd > _PILOT_ASKS_ABOVE_USD:
            person.confirm()
        from pairwise_pipeline.commands.driver import driving
        from pairwise_pipeline.defs.pilot import NoVerdict

        # Answers without a verdict are the ones that a person most needs to see.
        with driving(study) as driver, suppress(NoVerdict):
            driver.launch("pilot_study", pilot={"pairs": pairs})
        return pilot_results(study), replace(estimate(study), warnings=[])
