"""A study, the sandbox in this process as its provider, and a clock that moves only when asked."""

import re
import time
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from threading import Lock
from types import SimpleNamespace

import pyarrow as pa
import pytest
import time_machine

from pairwise_pipeline.policy.estimate import estimate
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.policy.status import status
from pairwise_pipeline.providers.http import HttpClient
from pairwise_pipeline.providers.openai import client
from pairwise_pipeline.publish.scores import analysed
from pairwise_pipeline.publish.tables import gaps_table, judgments_table
from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.transport import Transport
from pairwise_pipeline.steps import control, pilot
from pairwise_pipeline.steps.intake.edits import take_samples
from pairwise_pipeline.steps.sending import live, pace
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.steps.sending.recover import recover
from simulation.lab import KEY, Lab, do, use_key

# Listed prices depend on the date.
TODAY = datetime(2027, 1, 4, tzinfo=UTC)
HOUR = 3600
CREATE, UPLOAD = "POST /v1/batches", "POST /v1/files"
# Anthropic has no uploads.
UPLOADING = pytest.param(UPLOAD, marks=pytest.mark.only("openai", "gemini"))
# For a test of both endpoints.
ENDPOINTS = ["chat.completions", pytest.param("responses", marks=pytest.mark.only("openai"))]
ASKS = ("POST /v1/chat/completions", "POST /v1/responses")
# Two models of each provider.
MODELS = {
    "openai": ("gpt-5.6-luna", "gpt-6-luna"),
    "anthropic": ("claude-haiku-5-5", "claude-sonnet-5-5"),
    "gemini": ("gemini-3.5-flash-lite", "gemini-3.1-flash-lite"),
}
# The other providers' calls go by OpenAI's names, so that one test serves all three.
_SAME_CALLS = {
    r"POST (/v1/messages/batches|.*:batchGenerateContent)": CREATE,
    r"POST (/v1/messages|.*:generateContent)": ASKS[0],
    r"POST /upload/v1beta/files": UPLOAD,
    r"GET /v1(/messages|beta)/batches": "GET /v1/batches",
    r"GET /v1(/messages|beta)/batches/[^/]+": "GET /v1/batches/ID",
}


def _own(custom_id):
    """Without the part of the batch's token that Anthropic's ids begin with."""
    return re.sub(r"^[0-9a-f]{12}-", "", custom_id)


class Server(Sandbox):
    """Its records name requests as the study does."""

    def bill(self):
        return [charge._replace(custom_id=_own(charge.custom_id)) for charge in super().bill()]

    def batches(self):
        return [
            batch._replace(
                custom_ids=list(map(_own, batch.custom_ids)),
                expired_custom_ids=list(map(_own, batch.expired_custom_ids)),
                metadata=batch.metadata or {"token": batch.custom_ids[0][:12]},
            )
            for batch in super().batches()
        ]


class Rig(Lab):
    """Polls and waits take their default minutes, of which none really passes."""

    def __init__(self, folder, patch, clock, provider):
        super().__init__(folder / "studies" / "essays")
        self.provider = provider
        self.set(
            judge={"model": MODELS[provider][0]}, limits={"poll_seconds": None, "listing_lag_seconds": None}
        )
        self.box = Server(folder / "server", Faults(batch_seconds=0))
        self.patch, self._clock, self._shifting = patch, clock, Lock()
        # Each call that reached the server, and a hook that can stand in for its reply.
        self.calls, self.headers, self.serve = [], [], lambda call, request: self.box.handle(request)
        self._study = self._opened_with = None
        use_key(patch, KEY)
        connect, transport = HttpClient.__init__, Transport(self._handle)
        patch.setattr(
            HttpClient, "__init__", lambda new, address, key, _: connect(new, address, key, transport)
        )
        for module in (client, live, pace):
            patch.setattr(
                module, "time", SimpleNamespace(time=time.time, monotonic=time.time, sleep=self.wait)
            )

    def set(self, **sections):
        """Only OpenAI has a choice of endpoint."""
        if not self.settings["judge"]["model"].startswith("gpt"):
            sections.get("judge", {}).pop("endpoint", None)
        super().set(**sections)

    def _handle(self, request):
        self.wait(0.001)
        call = f"{request.method} {request.path}"
        call = next((same for pattern, same in _SAME_CALLS.items() if re.fullmatch(pattern, call)), call)
        self.calls.append(call)
        self.headers.append(dict(request.headers))
        return self.serve(call, request)

    def wait(self, seconds):
        with self._shifting:
            self._clock.shift(max(seconds, 0.001))

    def set_clock_back(self, seconds):
        self._clock.shift(-seconds)

    def faults(self, **switches):
        for name, value in switches.items():
            setattr(self.box.faults, name, value)

    @contextmanager
    def open(self):
        """One process serves until study.toml changes, which spares compiling every query again."""
        if self._opened_with != repr(self.settings):
            self.restart()
            self._study, self._opened_with = super().open(), repr(self.settings)
        yield self._study

    def restart(self):
        if self._study:
            self._study.__exit__()
        self._study = self._opened_with = None

    def use_key(self, key):
        use_key(self.patch, key)
        self.restart()

    def step(self):
        """One tick of the sensors. Tables are built only when a test reads them."""
        with self.open() as study:
            poll(study)
            action, calls = next_action(study, before := study.snapshot()), len(self.calls)
            if action.task in (None, Task.PUBLISH):
                self.wait(study.limits.poll_seconds)
                return action.moving
            do(study, action.task)
            assert len(self.calls) > calls or study.snapshot() != before, f"Nothing came of {action}"
            return True

    def steps(self, count):
        for _ in range(count):
            self.step()
        return self.status()

    def follow(self, steps=600):
        for _ in range(steps):
            if not self.step():
                return self.status()
        raise AssertionError(f"The study did not settle: {self.status().next_step}")

    def run(self, **confirmed):
        """`pairwise run`: its first job also polls and collects, whatever is owed."""
        self.begin(**confirmed)
        with self.open() as study:
            poll(study, at_once=True)
            do(study, Task.COLLECT)
        return self.follow()

    def reopen(self, live=False):
        with self.open() as study, study.ledger.lock():
            control.reopen_gaps(study, live)

    def retry(self, live=False):
        self.reopen(live)
        return self.follow()

    def cancel(self):
        with self.open() as study:
            control.cancel(study)

    def pilot(self, pairs=3):
        with self.open() as study, study.ledger.lock():
            recover(study)
            pilot.choose_pilot(study, pairs)
            pilot.run_pilot(study)
            return pilot.pilot_results(study)

    def estimate(self):
        with self.open() as study, study.ledger.writing(keep=False):
            take_samples(study)
            return estimate(study)

    def table(self, name):
        with self.open() as study:
            if name == "scores":
                return analysed(study, True)[0]
            table = gaps_table(study, status(study)) if name == "gaps" else judgments_table(study, True)
            return pa.concat_tables(table).to_pandas()

    def assert_complete(self, now, requests=30):
        """Every request has the server's own verdict, paid for once, and nothing is left at the provider."""
        assert (now.state, now.planned, now.answered) == ("complete", requests, requests), now.next_step
        self.assert_matches([charge for charge in self.box.bill() if not charge.lost])
        assert self.box.files() == []


@contextmanager
def rigged(folder, provider="openai"):
    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        rig = Rig(folder, patch, stack.enter_context(time_machine.travel(TODAY, tick=False)), provider)
        stack.enter_context(closing(rig.box))
        stack.callback(rig.restart)
        yield rig
