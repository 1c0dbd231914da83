"""Faults of the connection look the same in process and over a real socket."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from pairwise_pipeline.sandbox.server import serve


def test_a_batch_goes_through_and_leaves_nothing_on_disk(either, tmp_path):
    batch = either.run(either.lines(300, user="x" * 5000))
    assert len(either.read(batch.output_file_id)) == len(either.sandbox.bill()) == 300
    for file in either.client.files.list():
        either.client.files.delete(file.id)
    assert either.sandbox.files() == list((tmp_path / "files").iterdir()) == []


def test_create_faults_make_a_batch_only_when_they_say_so(either):
    either.client = either.client.with_options(timeout=httpx2.Timeout(30, read=0.5))
    for fault, error, made in [
        ("create_refused_500", openai.InternalServerError, 0),
        ("create_refused_429", openai.RateLimitError, 0),
        ("create_refused_drop", openai.APIConnectionError, 0),
        ("create_file_not_found", openai.BadRequestError, 0),
        ("create_accepted_500", openai.InternalServerError, 1),
        ("create_accepted_504", openai.InternalServerError, 1),
        ("create_accepted_drop", openai.APIConnectionError, 1),
        ("create_accepted_stall", openai.APITimeoutError, 1),
        ("upload_fails", openai.InternalServerError, 0),
        ("upload_accepted_drop", openai.APIConnectionError, 0),
    ]:
        before = len(either.sandbox.batches())
        either.sandbox.arm(**{fault: 1})
        with pytest.raises(error):
            either.submit()
        assert len(either.sandbox.batches()) - before == made, fault
    assert len([file for file in either.sandbox.files() if file.purpose == "batch"]) == 9
    assert either.run().status == "completed"


def test_cut_downloads_can_be_resumed(either):
    file_id = either.run().output_file_id
    files = either.client.files
    whole = files.content(file_id).content
    either.sandbox.arm(download_cut=1, download_cut_unframed=1)
    with (
        pytest.raises(httpx2.RemoteProtocolError),
        files.with_streaming_response.content(file_id) as response,
    ):
        response.read()
    half = files.content(file_id).content
    assert len(half) == len(whole) // 2

    rest = {"Range": f"bytes={len(half)}-"}
    assert half + files.content(file_id, extra_headers=rest).content == whole
    either.faults.ranges = False
    assert files.content(file_id, extra_headers=rest).content == whole


def test_outages_and_a_wrong_key(either):
    for name, value, error in [
        ("outage", "refused", openai.APIConnectionError),
        ("outage", "503", openai.InternalServerError),
        ("required_key", "key-two", openai.AuthenticationError),
    ]:
        either.faults.outage = "none"
        setattr(either.faults, name, value)
        with pytest.raises(error):
            either.upload()
    assert either.sandbox.files() == []


def test_a_lost_call_is_billed_only_if_it_was_answered(either):
    either.faults.stall_seconds = 0
    for share in ("absent_share", "unreadable_share", "request_timeout_share"):
        setattr(either.faults, share, 1)
        with pytest.raises(openai.APIConnectionError):
            either.ask()
        setattr(either.faults, share, 0)
    assert either.sandbox.bill() == []
    either.sandbox.arm(call_accepted_drop=1)
    with pytest.raises(openai.APIConnectionError):
        either.ask(extra_headers={"X-Client-Request-Id": "caf%C3%A9%201"})
    assert [(charge.custom_id, charge.batch_id) for charge in either.sandbox.bill()] == [("café 1", None)]


def test_calls_beyond_the_concurrency_limit_are_told_when_to_return(either):
    either.faults.max_concurrency, either.faults.latency, either.faults.retry_after = 2, 0.4, 7
    with ThreadPoolExecutor(6) as pool:
        calls = [pool.submit(either.ask) for _ in range(6)]
    refused = [call.exception() for call in calls if call.exception()]
    assert {error.response.headers["retry-after"] for error in refused} == {"7"}
    assert either.sandbox.calls.peak == 2
    assert either.sandbox.calls.turned_away == len(refused) == 6 - len(either.sandbox.bill())


def test_another_process_can_steer_the_server(user, new_user):
    with serve(user.sandbox) as base_url:
        remote = new_user(user.sandbox, base_url)
        with httpx2.Client(base_url=base_url.replace("/v1", "/sandbox"), trust_env=False) as control:
            assert control.patch("/faults", json={"expire_share": 0.5}).json()["batch_seconds"] == 0
            assert control.patch("/faults", json={"expire": 1}).status_code == 400
            assert control.post("/arm", json={"expire_batches": 1}).status_code == 200
            assert remote.run().status == "expired"
            assert len(control.get("/bill").json()) == 5
            assert len(control.get("/batches").json()[0]["expired_custom_ids"]) == 5
