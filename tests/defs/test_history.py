"""The history that the command line and the UI share."""

import csv
from pathlib import Path

import dagster as dg
import pytest

from pairwise_pipeline.commands.dagster_instance import dagster_home
from simulation.lab import cli, essays


def test_nothing_of_the_samples_but_their_ids_is_kept(location, lab, sandbox):
    lab.write_samples(essays(40))
    with (lab.folder / "samples.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [("ID", "text", "email", "score", "mark", "task", "school", "gender")]
            + [
                (
                    id_,
                    f"SECRET {text}",
                    f"SECRET{n}@example.org",
                    "SECRET",
                    987650 + n,
                    *(f"SECRET{n // k % 2}" for k in (1, 2, 4)),
                )
                for n, (id_, text) in enumerate(lab.texts.items())
            ]
        )
    uses = {"reference_column": "mark", "system_column": "school", "audit_columns": ["gender"]}
    lab.set(
        samples=uses | {"group_column": "task", "context_column": "task"}, judge={"template": "explained"}
    )
    location.launch("pilot_study")
    location.launch("run_study")
    assert "SECRET1@example.org" in (lab.folder / "results/scores.csv").read_text()
    history = Path(location.instance.root_directory)
    kept = b"".join(path.read_bytes() for path in history.rglob("*") if path.is_file())
    assert b"a_001" in kept
    answer = lab.table("judgments").content[0][:30].encode()
    assert not any(private in kept for private in (b"SECRET", b"987651", answer))


def test_a_command_with_nothing_to_do_adds_a_run_only_where_something_is_missing(
    location, lab, sandbox, monkeypatch
):
    monkeypatch.setenv("DAGSTER_HOME", location.instance.root_directory)
    lab.finish()
    for _ in range(2):
        assert cli("run", lab.folder).code == 0
    assert len(location.instance.get_runs()) == 1 and location.shown("report")["state"] == "complete"
    (lab.folder / "results/scores.csv").unlink()
    assert cli("run", lab.folder).code == 0 and (lab.folder / "results/scores.csv").exists()


def test_a_history_moves_with_its_folder(tmp_path):
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path / "before"))) as instance:
        instance.report_runless_asset_event(dg.AssetMaterialization("scores"))
    moved = (tmp_path / "before").rename(tmp_path / 'Łukasz\'s "new" #1')
    with dg.DagsterInstance.from_config(str(dagster_home(moved))) as instance:
        assert instance.has_asset_key(dg.AssetKey("scores"))
    assert not (tmp_path / "before").exists()


def test_a_new_history_has_dagsters_ordinary_storage(location, tmp_path_factory):
    with dg.DagsterInstance.from_config(str(tmp_path_factory.mktemp("plain"))) as plain:
        assert type(location.instance.event_log_storage) is type(plain.event_log_storage)
    assert not location.instance.telemetry_enabled


@pytest.mark.parametrize("settings", [None, "", "telemetry:\n  enabled: false\n"])
def test_a_users_own_home_gets_no_settings(settings, tmp_path, monkeypatch):
    home = tmp_path / "mine"
    home.mkdir()
    if settings is not None:
        (home / "dagster.yaml").write_text(settings)
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    assert dagster_home(tmp_path) == home
    assert [path.read_text() for path in home.glob("*.yaml")] == ([] if settings is None else [settings])
    assert not (tmp_path / ".pairwise-history").exists()


@pytest.mark.filterwarnings("ignore:No dagster instance configuration")
def test_a_command_records_no_telemetry_in_a_home_without_settings(lab, sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path / "mine"))
    assert cli("run", lab.folder, "--yes", "--no-wait").code == 0
    assert {path.name for path in (tmp_path / "mine").iterdir()} == {"history", "schedules", "setup.lock"}
