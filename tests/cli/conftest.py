from contextlib import nullcontext

import pytest

from pairwise_pipeline.commands.driver import Driver
from pairwise_pipeline.policy.next_action import Task
from pairwise_pipeline.steps.control import reopen_gaps
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.study.study import Study
from tests.support import do

_TASKS = {
    "run_study": [Task.SEND, Task.COLLECT, Task.RETRY, Task.PUBLISH],
    "retry_gaps": [Task.COLLECT, Task.RETRY],
    "cancel_batches": [Task.COLLECT],
}


@pytest.fixture
def answers(monkeypatch):
    """What the person will answer, in order. A question too many fails the test."""
    given = []
    monkeypatch.setattr("typer.confirm", lambda _: given.pop(0))
    return given


@pytest.fixture
def light_jobs(monkeypatch):
    """Each job's own steps, without the second that Dagster takes for a run."""

    def launch(driver, job, expired_batches=(), retry_batches=None, **_):
        with Study(driver.study.folder) as study:
            if retry_batches:
                with study.ledger.lock():
                    reopen_gaps(study, retry_batches["live"])
            for task in _TASKS.get(job) or [Task(job)]:
                if task == Task.COLLECT:
                    poll(study, at_once=True)
                do(study, task)

    monkeypatch.setattr(Driver, "launch", launch)
    monkeypatch.setattr(Driver, "start", lambda driver, wait: launch(driver, "run_study"))
    monkeypatch.setattr(
        "pairwise_pipeline.commands.driver.driving", lambda study: nullcontext(Driver(study, None, None))
    )
