"""What `run` and `retry` ask, and what goes on when the user's files are in the way."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from pairwise_pipeline.commands.driver import _losing_no_interrupt
from pairwise_pipeline.sandbox.server import serve
from pairwise_pipeline.wording import dollars
from simulation.lab import Lab, cli, essays, point_at

pytestmark = pytest.mark.usefixtures("quick_history")
PAIRWISE = [sys.executable, "-m", "pairwise_pipeline.cli.main"]


def results(lab):
    return {path.name: path.read_bytes() for path in (lab.folder / "results").iterdir()}


def test_edits_are_shown_with_their_cost_and_a_no_leaves_everything_as_it_was(lab, sandbox, answers):
    lab.finish()
    before, judgments, texts = results(lab), lab.table("judgments"), dict(lab.texts)
    texts["a_001"] += " One more sentence."
    del texts["a_002"]
    lab.write_samples(texts | essays(2, start=50))
    lost = (judgments[["ID1", "ID2"]].isin(["a_001", "a_002"])).any(axis=1).sum()

    answers.append(False)
    code, out, err = cli("run", lab.folder)
    assert (code, answers, results(lab), len(sandbox.batches())) == (3, [], before, 1)
    for said in (
        "added (2): a_050 and a_051",
        "changed (1): a_001",
        "removed (1): a_002",
        f"set aside: {lost}.",
    ):
        assert said in out
    assert "--yes" in err and lab.status().answered == 30

    answers.append(True)
    assert cli("run", lab.folder).code == 0
    bought = len(sandbox.bill()) - 30
    assert ["Requests", str(bought)] in [line.split() for line in out.splitlines()]
    expected = float(out.split(" expected")[0].rpartition("$")[2])
    assert expected == pytest.approx(lab.table("batches").cost_usd[1:].sum(), rel=0.5)
    assert set(lab.table("scores").ID) == set(lab.texts)


def test_retry_asks_once_about_the_gaps_and_the_edits_together(lab, sandbox, answers):
    lab.set(limits={"max_attempts": 1})
    sandbox.faults.expire_batches = 1
    gaps = lab.finish().gaps
    lab.write_samples(essays(12))
    before = results(lab)
    answers.append(False)
    code, out, _ = cli("retry", lab.folder)
    assert (code, answers, results(lab), lab.status().gaps) == (3, [], before, gaps)
    assert "added (2)" in out and f"{gaps} gaps will be sent again" in out

    answers.append(True)
    assert (cli("retry", lab.folder).code, answers) == (0, [])
    lab.assert_matches(sandbox.bill())
    assert len(lab.table("scores")) == 12


def lose_the_samples(lab):
    (lab.folder / "samples.csv").unlink()
    return "samples.csv"


def mistype_a_setting(lab):
    lab.set(limits={"budgt_usd": 5})
    return "budgt_usd"


@pytest.mark.parametrize("mishap", [lose_the_samples, mistype_a_setting])
def test_a_broken_study_still_collects_and_sends_nothing(lab, sandbox, mishap):
    lab.set(pairs={"design": "adaptive"})
    lab.begin()
    cause = mishap(lab)
    code, _, err = cli("run", lab.folder, "--yes")
    assert (code, len(sandbox.batches())) == (2, 1) and cause in err
    assert 0 < len(lab.table("judgments")) == len(sandbox.bill()) < 30


@pytest.mark.parametrize("mishap", [lose_the_samples, mistype_a_setting])
def test_a_broken_study_can_still_be_cancelled(lab, sandbox, mishap):
    sandbox.faults.batch_seconds = 600
    lab.begin()
    mishap(lab)
    assert cli("cancel", lab.folder).code == 0
    assert [batch.status for batch in sandbox.batches()] == ["cancelled"]


def test_a_changed_model_counts_only_once_a_person_says_it_is_the_same(lab, sandbox, answers):
    lab.finish()
    lab.write_samples(essays(12))
    sandbox.faults.answered_by = "newer"
    code, out, _ = cli("run", lab.folder, "--yes", "--same-server")
    assert (code, len(lab.table("judgments"))) == (3, 30) and "--same-model" in out
    answers.append(False)
    assert "will be paid for again" in cli("retry", lab.folder).out
    assert cli("run", lab.folder, "--same-model").code == 0
    lab.assert_matches(sandbox.bill())


def test_a_moved_server_is_used_only_once_a_person_says_it_is_the_same(lab, sandbox, monkeypatch):
    lab.finish()
    lab.write_samples(essays(12))
    with serve(sandbox) as elsewhere:
        point_at(monkeypatch, elsewhere)
        code, _, err = cli("run", lab.folder, "--yes")
        assert (code, len(sandbox.bill())) == (2, 30) and "--same-server" in err
        assert cli("run", lab.folder, "--yes", "--same-server").code == 0
        assert cli("run", lab.folder).code == 0
    lab.assert_matches(sandbox.bill())
    assert len(lab.table("scores")) == 12


def test_a_result_that_is_open_in_excel_is_put_in_place_later(lab, sandbox, monkeypatch):
    lab.finish()
    lab.write_samples(essays(12))
    scores, replace = lab.folder / "results/scores.csv", os.replace
    before = scores.read_bytes()

    def as_on_windows(source, target):
        if Path(target) == scores:
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    with monkeypatch.context() as locked:
        locked.setattr(os, "replace", as_on_windows)
        code, out, _ = cli("run", lab.folder, "--yes")
    assert (code, scores.read_bytes()) == (0, before) and "scores.new.csv" in out
    new = scores.with_name("scores.new.csv").read_bytes()
    assert b"a_011" in new and b"a_011" in results(lab)["judgments.csv"]

    assert cli("run", lab.folder).code == 0
    assert scores.read_bytes() == new and "scores.new.csv" not in results(lab)


def test_siblings_run_after_one_question_and_take_turns_in_the_queue(lab, sandbox, answers):
    sandbox.faults.queued_tokens, sandbox.faults.batch_seconds = 5000, 0.1
    other, broken = Lab(lab.folder.with_name("other")), Lab(lab.folder.with_name("broken"))
    other.write_samples(essays(10, start=100))
    lose_the_samples(broken)
    total = sum(
        json.loads(cli("estimate", each.folder, "--json").out)["expected_usd"] for each in (lab, other)
    )
    answers.append(False)
    code, out, _ = cli("run", lab.folder, other.folder)
    assert (code, sandbox.files()) == (3, []) and f"In all: 60 requests, {dollars(total)} expected" in out

    answers.append(True)
    code, out, err = cli("run", lab.folder, broken.folder, other.folder)
    assert (code, answers) == (3, []) and err.startswith("broken: ") and "broken is left out" in out
    assert (lab.status().state, other.status().state, len(sandbox.bill())) == ("complete", "complete", 60)
    first, second = ([b for b in each.status().batches if b["answered"]] for each in (lab, other))
    order = [batch.id for batch in sandbox.batches()]
    assert order.index(second[0]["batch_id"]) < order.index(first[-1]["batch_id"])
    assert order.index(first[0]["batch_id"]) < order.index(second[-1]["batch_id"])


def test_redirected_output_takes_any_name_whatever_the_locale(tmp_path):
    lab = Lab(tmp_path / "Łukasz")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONUTF8": "0"}
    done = subprocess.run([*PAIRWISE, "status", lab.folder], capture_output=True, env=environment, check=True)
    assert "Łukasz: not started" in done.stdout.decode("utf-8")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
def test_a_scripts_background_run_stops_on_sigterm(lab, sandbox):
    sandbox.faults.batch_seconds = 600
    # A shell without job control starts a background job in this way.
    command = ["sh", "-c", 'trap "" INT; exec "$@"', "sh", *PAIRWISE, "run", lab.folder, "--yes"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("sent 30 requests" in line for line in process.stdout)
            process.terminate()
            assert process.wait(60) != 0
        finally:
            process.kill()
    assert (len(sandbox.batches()), lab.status().in_flight) == (1, 30)


@pytest.mark.parametrize("aftermath", [lambda: None, lambda: 1 / 0], ids=["dropped", "ends in another error"])
def test_an_interrupt_during_a_job_always_stops_the_command_as_an_interrupt(aftermath):
    usual = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        with pytest.raises(KeyboardInterrupt), _losing_no_interrupt():
            signal.raise_signal(signal.SIGINT)
            aftermath()
    finally:
        signal.signal(signal.SIGINT, usual)
