import pytest


@pytest.fixture
def answers(monkeypatch):
    """What the person will answer, in order. A question too many fails the test."""
    given = []
    monkeypatch.setattr("typer.confirm", lambda _: given.pop(0))
    return given


@pytest.fixture(scope="session")
def _shared_history(tmp_path_factory):
    home = tmp_path_factory.mktemp("history")
    (home / "dagster.yaml").write_text(
        "event_log_storage:\n  module: dagster._core.storage.event_log\n  class: InMemoryEventLogStorage\n"
    )
    return home


@pytest.fixture
def quick_history(_shared_history, monkeypatch):
    """A DAGSTER_HOME whose tables are made once, and that keeps the runs but not their events.

    Making the tables and writing the events to disk take a third of a command's time.
    """
    monkeypatch.setenv("DAGSTER_HOME", str(_shared_history))
