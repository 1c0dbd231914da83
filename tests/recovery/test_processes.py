"""Real processes against a served sandbox: killed, interrupted, raced, and out of disk space."""

import multiprocessing
import os
import resource
import signal
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager
from random import Random

import pytest

from simulation.lab import essays
from tests.recovery.audit import Audit
from tests.recovery.light_run import run

CONCURRENCY = 4
ROUTES = pytest.mark.parametrize("route", ["batch", "live"])
# Children fork from a process that has imported the product, which takes the command seconds.
forks = multiprocessing.get_context("forkserver")
forks.set_forkserver_preload(["tests.recovery.light_run"])


@pytest.fixture
def study(lab, sandbox, route):
    lab.set(judge={"route": route}, limits={"requests_per_batch": 8, "concurrency": CONCURRENCY})
    # The sandbox lists a batch at once, but a loaded machine may be slow to serve a dead process's call.
    lab.set(limits={"listing_lag_seconds": 1})
    sandbox.faults.expire_batches = 2
    return lab


class Trap:
    """Signals a process just before or just after the server acts on its next nth call."""

    def __init__(self, sandbox, monkeypatch):
        self._handle, self._lock, self._left = sandbox.handle, threading.RLock(), -1
        self.pid, self.known = None, threading.Event()
        monkeypatch.setattr(sandbox, "handle", self._serve)

    @contextmanager
    def set(self, half_calls, number):
        self._left, self._number = half_calls, number
        self.known.clear()
        yield self._aim
        with self._lock:
            self._left = -1

    def _aim(self, process):
        self.pid = process.pid
        self.known.set()

    def _tick(self):
        self._left -= 1
        if self._left == -1 and self.known.wait(60):
            os.kill(self.pid, self._number)

    def _serve(self, request):
        with self._lock:
            self._tick()
            reply = self._handle(request)
            self._tick()
            return reply


@pytest.fixture
def trap(sandbox, monkeypatch):
    return Trap(sandbox, monkeypatch)


@contextmanager
def light(study, file_limit=None):
    process = forks.Process(target=run, args=(study, dict(os.environ), file_limit))
    process.start()
    try:
        yield process
        process.join(120)
    finally:
        process.kill()


@contextmanager
def command(study, **options):
    args = [sys.executable, "-m", "pairwise_pipeline.cli.main", "run", str(study.folder), "--yes"]
    with subprocess.Popen(
        args, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        try:
            yield process
            process.said = process.communicate(timeout=180)[0]
        finally:
            process.kill()
    assert "Traceback" not in process.said, process.said


def assert_finishes(study, sandbox, route, deaths):
    """The next run needs no clean-up. On the live route, each death may cost the calls then in flight."""
    now = study.finish()
    with study.open() as opened:
        audit = Audit(opened, sandbox)
    audit.assert_accounted(now)
    lost = Counter(custom_id for _, custom_id, *_ in audit.missing().elements())
    assert (now.state, len(study.table("judgments")), audit.wrong()) == ("complete", now.planned, [])
    assert lost.total() <= (deaths * CONCURRENCY if route == "live" else 0)
    assert audit.paid_again() == lost
    assert now.unconfirmed_usd > 0 or not lost
    assert sandbox.files() == []
    return now


@ROUTES
@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.slow
def test_runs_killed_at_seeded_points_lose_nothing(study, sandbox, trap, route, seed):
    dice, kills = Random(seed), 0
    study.write_samples(essays(24))
    study.set(pairs={"design": "adaptive" if seed == 1 else "balanced"})
    for _ in range(8):
        with trap.set(dice.randrange(12), signal.SIGKILL) as aim, light(study) as process:
            aim(process)
        kills += process.exitcode == -signal.SIGKILL
    assert kills == 8
    assert_finishes(study, sandbox, route, kills)


@ROUTES
def test_runs_at_once_share_the_work_and_one_may_be_killed(study, sandbox, trap, route):
    study.set(pairs={"design": "adaptive"})
    with (
        trap.set(9, signal.SIGKILL) as aim,
        light(study) as first,
        light(study) as second,
        light(study) as third,
    ):
        aim(first)
    assert (first.exitcode, second.exitcode, third.exitcode) == (-signal.SIGKILL, 0, 0)
    assert_finishes(study, sandbox, route, 1)


@pytest.mark.parametrize("route", ["live"])
def test_a_terminated_live_run_first_saves_its_calls_in_flight(study, sandbox, trap, route):
    with trap.set(15, signal.SIGTERM) as aim, light(study) as process:
        aim(process)
    assert process.exitcode == -signal.SIGTERM
    assert assert_finishes(study, sandbox, route, 0).unconfirmed_usd == 0


@ROUTES
def test_a_full_disk_at_any_size_stops_a_run_and_the_next_carries_on(study, sandbox, route):
    study.write_samples({id_: text * 20 for id_, text in essays(10).items()})
    sandbox.faults.output_tokens = 10_000
    codes = []
    for kilobytes in (1, 40, 160, 300, 450, 700, 1000):
        with light(study, kilobytes * 1000) as process:
            pass
        codes.append((process.exitcode, bool(sandbox.bill())))
    assert {code for code, _ in codes} <= {0, 3}
    assert (3, True) in codes, "No run met the limit after it had spent something."
    assert_finishes(study, sandbox, route, len(codes))


@ROUTES
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl_c"])
def test_the_command_can_be_ended_just_as_the_provider_accepts_work(study, sandbox, trap, route, number):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    sandbox.faults.latency = 0.1
    with trap.set(3, number) as aim, command(study, preexec_fn=hear_ctrl_c) as process:
        aim(process)
    assert process.returncode in (-number, 128 + number)
    now = assert_finishes(study, sandbox, route, number == signal.SIGKILL)
    assert now.unconfirmed_usd == 0 or number == signal.SIGKILL


@pytest.mark.parametrize("route", ["batch"])
@pytest.mark.slow
def test_two_commands_at_once_both_finish_and_pay_once(study, sandbox, route):
    with command(study) as first, command(study) as second:
        pass
    assert (first.returncode, second.returncode) == (0, 0)
    study.assert_matches(sandbox.bill())
    assert_finishes(study, sandbox, route, 0)


@pytest.mark.parametrize("route", ["batch"])
def test_the_command_reports_a_full_disk(study, sandbox, route):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))

    study.set(judge={"max_output_tokens": 40_000})
    sandbox.faults.output_tokens = 30_000
    with command(study, preexec_fn=fill_disk) as process:
        pass
    assert process.returncode == 3, process.said
    assert_finishes(study, sandbox, route, 1)
