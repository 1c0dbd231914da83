"""The API key goes to its own provider, and nowhere else."""

import io
import logging

import pytest

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger.schema import metadata
from pairwise_pipeline.sandbox import answers, batches
from pairwise_pipeline.sandbox.wire import ApiError
from simulation.lab import KEY, cli
from tests.recovery.rig import ASKS, CREATE, UPLOADING

ECHO = f"Incorrect API key provided: {KEY}."


def assert_key_is_nowhere(lab, *outputs):
    with lab.open() as study:
        rows = [study.ledger.execute(table.select()).all() for table in metadata.tables.values()]
    assert KEY not in str([[tuple(row) for table in rows for row in table], outputs])
    files = [path for path in lab.folder.parent.rglob("*") if path.is_file()]
    assert [path for path in files if KEY.encode() in path.read_bytes()] == []


@pytest.mark.parametrize("status", [400, 401, 500])
@pytest.mark.parametrize("echoing", [UPLOADING, CREATE, "GET /v1/batches/", "DELETE", ASKS[0]])
def test_a_key_that_an_error_echoes_is_not_kept(rig, caplog, echoing, status):
    serve, stopped = rig.serve, None
    caplog.set_level(logging.INFO)
    rig.set(judge={"route": "live" if echoing in ASKS else "batch"})
    echo = ApiError(status, ECHO, KEY).reply
    rig.serve = lambda call, request: echo() if call.startswith(echoing) else serve(call, request)
    try:
        rig.begin()
        rig.steps(2)
    except Stopped as error:
        stopped = error
    now = rig.status()
    with rig.open() as study:
        assert "Incorrect API key" in str([now, study.ledger.troubles()])
    assert_key_is_nowhere(rig, caplog.text, stopped, now)


@pytest.mark.parametrize("place", ["line", "batch"])
def test_a_key_that_a_result_echoes_is_not_kept(rig, monkeypatch, place):
    monkeypatch.setitem(answers.ERRORS, "bad_request", lambda: ApiError(401, ECHO))
    if place == "batch":
        monkeypatch.setattr(batches, "_admission_errors", lambda *_: [batches.problem("invalid_key", ECHO)])
    rig.faults(bad_request_share=0.3)
    assert "Incorrect API key" in rig.finish().gap_reasons[0]["message"]
    assert_key_is_nowhere(rig)


@pytest.mark.only("openai")
def test_a_key_split_between_two_parts_of_a_download_is_masked(rig):
    with rig.open() as study:
        parts = [b"a" + KEY[:9].encode(), KEY[9:12].encode(), KEY[12:].encode() + b"z"]
        study.client.write_masked(parts, kept := io.BytesIO())
    assert kept.getvalue() == b"a" + b"*" * len(KEY) + b"z"


def test_the_key_is_in_no_output_result_or_dagster_history(lab, sandbox, monkeypatch):
    handle = sandbox.handle
    monkeypatch.setattr(sandbox, "handle", lambda request: ApiError(401, ECHO).reply())
    refused = cli("run", lab.folder, "--yes")
    monkeypatch.setattr(sandbox, "handle", handle)
    done = cli("run", lab.folder, "--yes")
    assert (refused.code, done.code) == (3, 0)
    assert list(lab.folder.parent.rglob("runs.db"))
    assert_key_is_nowhere(lab, refused, done)


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.parametrize("variable", [None, "OTHER_KEY"])
@pytest.mark.only("openai")
def test_a_studys_own_server_gets_only_the_key_that_the_study_names(
    rig, monkeypatch, dead_url, route, variable
):
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY", "OPENAI_WEBHOOK_SECRET"):
        monkeypatch.setenv(name, "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
    monkeypatch.setenv("OTHER_KEY", "its-own")
    rig.set(judge={"base_url": dead_url, "api_key_env": variable, "route": route})
    rig.assert_complete(rig.finish())
    assert {headers.get("authorization") for headers in rig.headers} == {variable and "Bearer its-own"}
    assert not any(secret in str(rig.headers) for secret in (KEY, "ambient"))


def test_without_a_key_nothing_is_started_or_simulated(rig, monkeypatch):
    monkeypatch.delenv(variable := f"{rig.provider.upper()}_API_KEY")
    with pytest.raises(InputError, match=f"{variable} is not set"):
        rig.begin()
    assert (rig.status().state, rig.calls) == ("not_started", [])
