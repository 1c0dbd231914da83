import signal
import sys

import pytest

from simulation.daemon import ROOT, Webserver, free_port, running, until
from simulation.lab import Lab, cli


@pytest.mark.slow
def test_one_materialize_takes_a_study_through_two_expiries(lab, sandbox, tmp_path):
    """Under `pairwise ui`. A second study is then raced from the command line."""
    sandbox.faults.batch_seconds = 2
    sandbox.arm(expire_batches=2)
    raced = Lab(lab.folder.parent / "raced", samples=8)
    raced.set(judge={"request_id_prefix": "RACE"}, limits={"requests_per_batch": 5})
    port = free_port()
    command = [sys.executable, "-m", "pairwise_pipeline.cli.main", "ui", lab.folder.parent, "--port", port]
    ui = Webserver(port)
    with running(command, tmp_path / "ui.log", stop=signal.SIGTERM, cwd=ROOT) as process:
        until(lambda: len(ui.studies()) == 2)
        assert sandbox.files() == []
        ui.materialize("essays")
        until(lambda: ui.idle() and lab.published())
        runs, batches = ui.runs(), sandbox.batches()
        assert ui.unsynced("essays") == []

        sandbox.arm(expire_batches=3)
        ui.materialize("raced")
        assert cli("run", raced.folder, "--yes").code == 0
        until(ui.idle)

    log = (tmp_path / "ui.log").read_text()
    assert process.returncode == 0 and "services shut down" in log
    assert "Traceback" not in log and "Warning" not in log
    assert [batch.status for batch in batches] == ["expired", "expired", "completed"]
    assert {run["status"] for run in runs} == {"SUCCESS"}
    retries = [
        run["tags"] for run in runs if run["tags"].get("dagster/sensor_name") == "expired_batch_sensor"
    ]
    assert [tags["pairwise/expired_batch"] for tags in retries] == [batch.id for batch in batches[:2]]
    for study, prefix in ((lab, "EXP"), (raced, "RACE")):
        assert study.status().state == "complete"
        study.assert_matches([charge for charge in sandbox.bill() if charge.custom_id.startswith(prefix)])
