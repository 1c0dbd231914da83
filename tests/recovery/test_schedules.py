"""The five promises under random schedules of faults, kills, edits, copies, restores and rival processes.

RECOVERY_SCHEDULES sets how many are run for each provider, and RECOVERY_SEED which.
`pytest -s` shows the totals.
"""

import os
import re
import shutil
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from random import Random
from urllib.parse import unquote

import pytest
from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.database import Database
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.sandbox.answers import SHARES
from pairwise_pipeline.sandbox.faults import COUNTED, Faults
from pairwise_pipeline.sandbox.judge import digest
from pairwise_pipeline.steps import control
from pairwise_pipeline.steps.intake.consent import previewing
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.study.progress_mark import ledger_is_behind
from pairwise_pipeline.study.study import OpenStudy
from simulation.lab import do, essays
from tests.recovery.audit import Audit
from tests.recovery.rig import ASKS, CREATE, HOUR, MODELS, TODAY, rigged

SEED = int(os.environ.get("RECOVERY_SEED", 1))
CONCURRENCY = 3
# Dollars per million tokens on the live route. A request costs about 15 cents in a batch.
PRICE = 1000
SURCHARGES = {None: 1, "us": 1.1, "priority": 2, "flex": 0.5}
TASKS = (Task.COLLECT, Task.RETRY, Task.SEND)
SWITCHES = [
    *((name, 0.3) for name in SHARES),
    *(("flex", kind) for kind in ("no_room", "barred")),
    *(("outage", kind) for kind in ("refused", "503")),
    *((name, True) for name in ("errors_in_output", "omit_unfinished", "wrong_counts", "hide_queue_limit")),
    *((name, True) for name in ("empty_error_file_id", "list_oldest_first", "vanish_files")),
    *{"list_lag": 280, "list_page_size": 1, "late_file_polls": 2, "ranges": False, "expire_over": 3}.items(),
    *{"queued_tokens": 1500, "queued_requests": 5, "queue_release_seconds": 600, "max_lines": 4}.items(),
    *{"max_upload_bytes": 6000, "finalizing_seconds": 200, "cancel_seconds": 100}.items(),
    *{"required_key": "another", "no_credit": True, "answered_by": "another-model"}.items(),
    *{"inference_geo": "us", "project_tier": "priority"}.items(),
]
HOSTILE = [{}, {}, {"tokens_per_byte": 1}, {"long_reasoning_share": 0.3}, {"reasoning_tokens": 20_000}]
EDITS = ("add", "edit", "remove", "rename", "undo", "more", "judge")
DEEDS = ("run", "retry", "retry_live", "cancel", "pilot")
totals = Counter()


def pupils(count, start=0):
    return {id_.replace("a_", "pupil_"): text for id_, text in essays(count, start).items()}


class Killed(BaseException):
    """No handler in the product can catch it, and after it no write or call goes through."""


class Schedule(RuleBasedStateMachine):
    def __init__(self, provider):
        super().__init__()
        self.stack = ExitStack()
        self.rig = self.stack.enter_context(
            rigged(Path(self.stack.enter_context(tempfile.TemporaryDirectory())), provider)
        )
        self.rig.serve, self.guard = self.serve, threading.Lock()
        self.fuse, self.dead, self.rival, self.failed, self.hid_files = None, False, None, False, False
        # Whether a person has asked for spending, and the budget under which something was last sent.
        self.asked, self.unasked, self.budget = False, [], 0
        self.dropped, self.excused = Counter(), Counter()
        self.planned, self.history, self.fresh, self.tally = None, [], 100, Counter()
        # The texts that a person has agreed to send, and any call that held a sample's ID.
        self.agreed, self.leaks, self.backup, self.whole_backup = set(), [], None, None
        run, execute = Database._run, Database.execute

        def watched_run(ledger, sql, *values):
            return self.across(lambda: run(ledger, sql, *values), sql == "COMMIT" and ledger.wrote)

        def watched_execute(ledger, statement, *rows):
            ledger.wrote = statement.is_dml or (ledger._depth and ledger.wrote)
            return self.across(
                lambda: execute(ledger, statement, *rows), statement.is_dml and not ledger._depth
            )

        self.rig.patch.setattr(Database, "wrote", False, raising=False)
        self.rig.patch.setattr(Database, "_run", watched_run)
        self.rig.patch.setattr(Database, "execute", watched_execute)

    def across(self, act, lasting=True):
        """A kill can come just before or just after anything that outlasts the process."""
        if not lasting:
            return act()
        self.burn()
        result = act()
        self.burn()
        return result

    def burn(self):
        with self.guard:
            if self.fuse is not None:
                self.dead, self.fuse = self.fuse <= 0, self.fuse - 1
        if self.dead:
            raise Killed

    def serve(self, call, request):
        with self.guard:
            rival, self.rival = self.rival, None
        if rival:
            rival()
        return self.across(lambda: self.answer(call, request))

    def answer(self, call, request):
        if call == CREATE or call in ASKS:
            self.budget = self.rig.settings["limits"]["budget_usd"]
            self.unasked += [call] * (not self.asked)
        request.chunks = list(request.chunks)
        sent = b"".join(request.chunks) + str([request.path, request.query, request.headers]).encode()
        self.leaks += re.findall(rb"pupil_\d+", sent)
        reply = self.rig.box.handle(request)
        if call in ASKS and reply.broken:
            with self.guard:
                self.dropped[unquote(request.headers["x-client-request-id"])] += 1
        return reply

    @contextmanager
    def process(self, fuse=None, replans=False):
        """A stretch of work, which may be killed, and the promises checked after it."""
        self.fuse, self.failed = fuse, True
        with suppress(Killed, Stopped):
            yield
        killed, self.fuse, self.dead = self.dead, None, False
        if killed:
            self.rig.restart()
        self.tally.update(steps=1, kills=killed)
        self.check(killed, replans)
        self.failed = False

    def check(self, killed=False, replans=False):
        with self.rig.open() as study:
            audit, now = Audit(study, self.rig.box), self.rig.status()
        assert audit.wrong() == []
        unseen = (
            Counter(id_ for batch_id, id_, *_ in audit.missing().elements() if not batch_id) - self.excused
        )
        at_kill = (unseen - self.dropped).total()
        assert at_kill <= CONCURRENCY * killed
        self.tally.update(
            {"live calls lost at a kill": at_kill, "live replies dropped": unseen.total() - at_kill}
        )
        self.excused += unseen
        self.dropped.clear()
        assert not audit.paid_again() - self.excused
        audit.assert_accounted(now)
        assert replans or self.planned in (None, now.planned)
        self.planned = now.planned
        assert (self.unasked, self.leaks) == ([], [])
        assert {text for charge in audit.bill for text in (charge.digest1, charge.digest2)} <= self.agreed
        tokens = sum(
            (c.input_tokens + c.cache_write_tokens / 4 + c.output_tokens)
            * SURCHARGES[c.surcharge]
            / (2 if c.batch_id else 1)
            for c in audit.bill
        )
        assert tokens * PRICE / 1e6 <= self.budget + 1e-9
        return audit, now, tokens * PRICE / 1e6

    @initialize()
    def set_up(self):
        """Hypothesis picks the rules, and dice the details: its own numbers would crowd around zero."""
        self.dice = dice = Random(f"{SEED} {totals['schedules']}")
        note(f"Schedule {totals['schedules']} of seed {SEED}")
        pick, rig = dice.choice, self.rig
        route = pick(["batch", "batch", "fallback", "live", "deadline", "flex"])
        route = "deadline" if (route, rig.provider) == ("flex", "anthropic") else route
        self.tally[f"on the {route} route"] += 1
        rig.write_samples(pupils(6))
        rig.set(
            judge={
                "route": route if route in ("live", "flex") else "batch",
                "endpoint": pick(["chat.completions", "responses"]) if rig.provider == "openai" else None,
                "max_output_tokens": pick([None, 64, 64, 400]),
                "input_price": PRICE,
                "output_price": PRICE,
            },
            pairs={
                "design": pick(["balanced", "adaptive", "random", "all"]),
                "comparisons_per_sample": 4,
                "rounds": 2,
            },
            limits={
                "budget_usd": pick([3, 5, 10, 100, 100]),
                "requests_per_batch": pick([3, 5, 50]),
                "live_after_attempts": 1 if route == "fallback" else None,
                "deadline": TODAY + timedelta(hours=pick([0.7, 2, 26])) if route == "deadline" else None,
                "max_attempts": 3,
                "concurrency": CONCURRENCY,
            },
        )
        rig.box.faults = Faults(seed=dice.randrange(1000), batch_seconds=pick([0, 100, 200]))
        self.break_something()
        if dice.random() < 0.85:
            self.act("run")

    def spark(self):
        """After how many boundaries the process is killed, if it lasts that long."""
        return self.dice.randrange(self.dice.choice([4, 10, 30])) if self.dice.random() < 0.6 else None

    def break_something(self):
        self.rig.box.arm(**dict.fromkeys(self.dice.sample(COUNTED, 4), 1))
        self.rig.faults(**dict(self.dice.sample(SWITCHES, 2)))
        self.rig.faults(**self.dice.choice(HOSTILE))
        self.hid_files |= self.rig.box.faults.vanish_files

    @rule()
    def sensors(self):
        for _ in range(2):
            with self.process(self.spark()):
                self.rig.step()

    @rule()
    def provider(self):
        if self.dice.random() < 0.4:
            self.heal()
        self.break_something()
        self.sensors()

    def heal(self):
        old = self.rig.box.faults
        self.rig.box.faults = Faults(seed=old.seed, batch_seconds=old.batch_seconds)

    @rule()
    def later(self):
        self.rig.wait(self.dice.choice([100, 400, 25 * HOUR]))
        if self.dice.random() < 0.4:
            self.rig.set(limits={"budget_usd": self.dice.choice([1, 3, 6, 100])})
        self.sensors()

    @rule()
    def person(self):
        self.act(self.dice.choice(DEEDS))

    def act(self, deed):
        rig = self.rig
        with self.process(self.spark(), replans=deed in ("run", "pilot")), rig.open() as study:
            started, held = study.ledger.study().started_at, study.ledger.study().hold
            if deed == "cancel":
                rig.cancel()
                self.asked &= not study.ledger.study().hold
            elif deed == "run":
                self.asked |= not held or study.snapshot().finished
                self.agreed.update(map(digest, rig.texts.values()))
                rig.begin(same_model=True)
            elif deed == "pilot":
                self.agreed.update(map(digest, rig.texts.values()))
                was, self.asked = self.asked, True
                try:
                    with suppress(InputError):
                        rig.pilot(2)
                finally:
                    self.asked = was
            # A person who is warned that something may be paid for twice says no.
            elif started:
                control.catch_up(study)
                ahead = control.preview_retry(study, False)
                if not (ahead.lost_batches or ahead.held):
                    self.asked = True
                    rig.reopen(live=deed == "retry_live")
        with rig.open() as study:
            self.asked &= bool(study.ledger.study().started_at)

    @rule()
    def edit(self):
        edit = self.dice.choice(EDITS)
        rig, texts, self.fresh = self.rig, dict(self.rig.texts), self.fresh + 1
        some, new = self.dice.choice(sorted(texts)), pupils(1, self.fresh)
        if edit == "judge":
            return self.change_judge()
        if edit == "more":
            rig.set(
                pairs={"comparisons_per_sample": min(rig.settings["pairs"]["comparisons_per_sample"] + 1, 6)}
            )
        elif edit == "undo" and self.history:
            texts = self.history.pop()
        else:
            self.history.append(rig.texts)
            if edit == "rename":
                texts[f"pupil_{self.fresh}_vs_b"] = texts.pop(some)
            elif edit == "remove" and len(texts) > 4:
                del texts[some]
            else:
                texts.update(new if edit == "add" and len(texts) < 8 else {some: next(iter(new.values()))})
        rig.write_samples(texts)
        if self.dice.random() < 0.6:
            return self.act("run")
        self.tally["edits that were only looked at"] += 1
        with (
            rig.open() as study,
            self.process(replans=not study.ledger.study().started_at),
            previewing(study),
        ):
            pass
        return self.sensors()

    def change_judge(self):
        old = self.rig.settings["judge"]["model"]
        self.rig.set(judge={"model": next(model for model in MODELS[self.rig.provider] if model != old)})
        with self.process(replans=True):
            was, self.asked = self.asked, True
            self.agreed.update(map(digest, self.rig.texts.values()))
            try:
                self.rig.begin()
            except InputError, Stopped:
                with self.rig.open() as study:
                    if not study.judge_changes(study.ledger.study().judge):
                        return
                self.asked = was
                self.rig.set(judge={"model": old})

    @rule()
    def copy_or_move(self):
        """The sensors visit every folder among the studies."""
        rig, self.fresh = self.rig, self.fresh + 1
        other = rig.folder.with_name(f"essays {self.fresh}")
        rig.restart()
        if self.dice.random() < 0.3:
            self.tally["moves"] += 1
            rig.folder = rig.folder.rename(other)
            return self.sensors()
        self.tally["copies"] += 1
        with rig.open() as study:
            started, calls = study.ledger.study().started_at, len(rig.calls)
        with OpenStudy(shutil.copytree(rig.folder, other)) as copy, suppress(Stopped):
            poll(copy)
            if task := next_action(copy).task:
                do(copy, task)
        assert len(rig.calls) == calls or not started
        shutil.rmtree(other)
        return self.sensors()

    @rule()
    def back_up_or_restore(self):
        rig, home = self.rig, self.rig.folder / ".pairwise"
        with rig.open() as study, suppress(Stopped), study.ledger.lock():
            publish(study, "judgments")
        rig.restart()
        if not self.backup:
            self.backup = shutil.copytree(home, rig.folder.parents[1] / "backup"), self.asked
            return
        self.tally["restores"] += 1
        (backup, asked_then), self.backup = self.backup, None
        newest, results = home.rename(backup.with_name("newest")), rig.folder / "results/judgments.csv"
        kept, calls = results.exists() and results.read_bytes(), len(rig.calls)
        if self.dice.random() < 0.8:
            shutil.copytree(backup, home)
        asked_now, self.asked = self.asked, self.asked or asked_then
        for _ in range(2):
            with suppress(Stopped):
                rig.step()
        with rig.open() as study:
            if behind := ledger_is_behind(study):
                with suppress(Stopped):
                    publish(study, "judgments")
                with pytest.raises(Stopped, match="does not know"):
                    rig.begin()
        if behind:
            # The person does as the message says, and puts the newest back.
            assert not {CREATE, *ASKS} & set(rig.calls[calls:])
            assert kept == (results.exists() and results.read_bytes())
            rig.restart()
            shutil.rmtree(home)
            newest.rename(home)
            self.asked = asked_now
        shutil.rmtree(newest, ignore_errors=True)
        shutil.rmtree(backup)
        self.check(replans=not behind)

    @rule()
    def back_up_or_restore_the_folder(self):
        """Either its results alone come back, or all of it."""
        rig, marks = self.rig, self.rig.folder.parent / ".pairwise-progress"
        with rig.open() as study, suppress(Stopped), study.ledger.lock():
            publish(study, "judgments")
        rig.restart()
        claims = {path.read_text() for path in marks.glob("*")}
        if not self.whole_backup:
            self.whole_backup = shutil.copytree(rig.folder, rig.folder.parents[1] / "whole"), claims
            return
        (backup, claims_then), self.whole_backup, calls = self.whole_backup, None, len(rig.calls)
        if self.dice.random() < 0.4 and (backup / "results").exists():
            self.tally["restores of results"] += 1
            shutil.copytree(backup / "results", rig.folder / "results", dirs_exist_ok=True)
            with rig.open() as study, suppress(Stopped), study.ledger.lock():
                now = publish(study, "judgments")[0]
                assert now.provisional or len(rig.table("judgments")) == now.answered
        elif claims_then and claims != claims_then:
            self.tally["restores of the whole folder"] += 1
            newest = rig.folder.rename(backup.with_name("newest folder"))
            shutil.copytree(backup, rig.folder)
            for _ in range(3):
                with suppress(Stopped):
                    rig.step()
            assert not {CREATE, *ASKS} & set(rig.calls[calls:])
            rig.restart()
            shutil.rmtree(rig.folder)
            newest.rename(rig.folder)
        shutil.rmtree(backup)
        self.check()

    @rule()
    def race(self):
        """While one process is inside a provider call, another acts. Neither asks what is owed."""
        deed, tasks = self.dice.choice(["poll", "cancel", *TASKS]), self.dice.sample(TASKS, 3)

        def other():
            with OpenStudy(self.rig.folder) as study, suppress(Stopped):
                ready.set()
                if deed in TASKS:
                    do(study, deed)
                else:
                    control.cancel(study) if deed == "cancel" else poll(study, at_once=True)

        def set_off():
            rivals.append(pool.submit(other))
            ready.wait()
            with suppress(TimeoutError):
                rivals[0].result(None if deed == "poll" else 0.01)

        ready, rivals, self.rival = threading.Event(), [], set_off
        with self.process(), ThreadPoolExecutor(1) as pool, self.rig.open() as study:
            try:
                for task in tasks:
                    do(study, task)
                poll(study, at_once=True)
            finally:
                self.rival = None
                self.tally["races"] += len([rival.result() for rival in rivals])

    def teardown(self):
        with self.stack:
            if self.tally and not self.failed:
                self.finish()

    def finish(self):
        """With a healthy provider and enough money, `run` and `retry` bring any study to its end."""
        rig, self.asked = self.rig, True
        self.agreed.update(map(digest, rig.texts.values()))
        self.heal()
        rig.box.disarm()
        rig.set(limits={"budget_usd": 10_000})
        rig.wait(2 * HOUR)
        with rig.open() as study:
            study.ledger.clear_trouble("send", "poll", "search", "ingest", "clean")
        now = rig.run()
        for _ in range(4):
            if any(gap["reason"] == "other_model" for gap in now.gap_reasons):
                now = rig.run(same_model=True)
            elif now.state != "complete":
                now = rig.retry()
        audit, now, billed = self.check(replans=True)
        assert (now.state, now.answered) == ("complete", now.planned), now.next_step
        assert [entry for entry in audit.missing() if entry[0]] == []
        destroyed = sum(charge.lost for charge in audit.bill)
        if self.excused or destroyed:
            assert now.spent_usd < billed <= now.spent_usd + now.unconfirmed_usd + 1e-9
        else:
            assert now.spent_usd == pytest.approx(billed)
        self.tally["answers that an expiry or a cancel destroyed"] += destroyed
        assert self.hid_files or rig.box.files() == []
        assert len(rig.table("judgments")) == now.answered
        totals.update(self.tally, schedules=1, batches=len(audit.remote), answers=len(audit.bill))
        totals["of those two kinds, paid again"] += audit.paid_again().total()


def test_the_five_promises_hold_under_any_schedule(provider):
    totals.clear()
    wanted = int(os.environ.get("RECOVERY_SCHEDULES", 10))
    run_state_machine_as_test(
        seed(SEED)(lambda: Schedule(provider)),
        settings=settings(
            max_examples=wanted,
            stateful_step_count=12,
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert totals["schedules"] >= wanted
    print(f"\n{provider}: 0 lost, 0 wrong and 0 paid twice, apart from the answers counted here:")
    print("\n".join(f"{count:>9,} {name}" for name, count in totals.items()))
