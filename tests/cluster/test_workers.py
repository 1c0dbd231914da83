import os
import shutil
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from upath import UPath

from pairwise_pipeline.study.study import locate
from simulation.daemon import ROOT, Webserver, free_port, running, until
from simulation.lab import Lab, cli, essays

pytestmark = pytest.mark.cluster
# The commands of docs/guides/dagster-and-clusters.md.
DAEMON = "dagster-daemon run -w workspace.yaml"
WEBSERVER = "dagster-webserver -w workspace.yaml -h 127.0.0.1"
WORKER = "celery -A dagster_celery.app worker --concurrency 1 --disable-prefetch"


def in_bucket(bucket, name, number):
    UPath(bucket).fs.makedirs(bucket, exist_ok=True)
    lab = Lab(locate(f"{bucket}/studies/{name}"))
    lab.write_samples(essays(10, start=100 * number))
    lab.set(judge={"request_id_prefix": name}, limits={"listing_lag_seconds": 5})
    return lab


def test_the_command_line_runs_a_study_in_a_bucket(sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sandbox.arm(expire_batches=1)
    lab = in_bucket("s3://command-line", "essays", 0)
    assert cli("run", lab.folder, "--yes").code == 0
    lab.assert_matches(sandbox.bill())
    assert (lab.folder / "results/report.html").exists()


def test_studies_finish_on_two_workers_although_one_is_killed_while_creating_a_batch(sandbox, tmp_path):
    labs = [in_bucket("s3://workers", name, number) for number, name in enumerate(("north", "south", "west"))]
    labs[1].set(pairs={"design": "adaptive", "rounds": 2})
    sandbox.faults.batch_seconds, sandbox.faults.stall_seconds = 2, 100
    sandbox.arm(expire_batches=2, create_accepted_stall=1)
    port = free_port()
    ui = Webserver(port)

    def machine(name, command, stop=signal.SIGKILL):
        home = tmp_path / name
        home.mkdir()
        shutil.copy(ROOT / "deploy/dagster.yaml", home)
        shutil.copy(ROOT / "workspace.yaml", home)
        environment = os.environ | {"DAGSTER_HOME": str(home), "PAIRWISE_STUDIES": "s3://workers/studies"}
        if command.startswith(WORKER):
            environment |= {"TMPDIR": str(home), "C_FORCE_ROOT": "1"}
        program, *arguments = command.split()
        words = [Path(sys.executable).with_name(program), *arguments]
        return stack.enter_context(running(words, home / "log", stop, cwd=home, env=environment))

    with ExitStack() as stack:
        machine("webserver", f"{WEBSERVER} -p {port}", signal.SIGINT)
        until(lambda: ui.studies() == [])
        machine("daemon", DAEMON, signal.SIGINT)
        doomed = machine("doomed", f"{WORKER} --hostname doomed@127.0.0.1")
        until(lambda: len(ui.studies()) == 3)
        ui.materialize("north")
        # The provider has the batch, and the worker is still waiting to be told its id.
        until(sandbox.batches)
        machine("survivor", f"{WORKER} --hostname survivor@127.0.0.1")
        ui.materialize("south")
        ui.materialize("west")
        until(lambda: len(sandbox.batches()) > 1)
        assert labs[0].status().batches == []
        os.killpg(doomed.pid, signal.SIGKILL)
        until(
            lambda: all(lab.status().state == "complete" and lab.published() for lab in labs) and ui.idle(),
            600,
        )
        runs = ui.runs()

    assert (runs[0]["tags"]["dagster/partition"], runs[0]["status"]) == ("north", "FAILURE")
    assert all("dagster-celery/task_id" in run["tags"] for run in runs)
    assert sum(batch.status == "expired" for batch in sandbox.batches()) == 2
    assert len(sandbox.bill()) == 90
    for lab in labs:
        lab.assert_matches(
            [charge for charge in sandbox.bill() if charge.custom_id.startswith(lab.folder.name)]
        )
        assert list((lab.folder / ".pairwise/batches").iterdir())
    assert sandbox.files() == []
    assert not [*tmp_path.glob("doomed/**/*.jsonl"), *tmp_path.glob("survivor/**/*.jsonl")]
