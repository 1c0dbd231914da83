import io

import httpx2
import pytest

from pairwise_pipeline.judge.answers import Outcome
from pairwise_pipeline.providers.base import BatchState, Fault, ProviderError, Refusal
from pairwise_pipeline.providers.gemini import client


@pytest.fixture
def judge(connect):
    return connect("gemini-3.5-flash-lite")


def test_answers_that_a_cancel_destroyed_are_still_counted_as_billed(judge, box):
    judge.switch(batch_seconds=1000, finish_before_cancel=1)
    judge.client.cancel(batch_id := judge.submit().id)
    batch = judge.client.retrieve(batch_id)
    assert (batch.state, batch.results, batch.results_pending) == (BatchState.CANCELLED, {}, False)
    assert batch.completed == sum(charge.lost for charge in box.bill()) == 6


def test_a_batch_that_has_all_its_answers_is_not_cancelled(judge, box):
    judge.switch(finalizing_seconds=1000)
    judge.client.cancel(batch_id := judge.submit().id)
    assert judge.client.retrieve(batch_id).state == BatchState.RUNNING


def test_a_batch_whose_polls_fail_is_read_from_the_list(judge):
    judge.switch(polls_unavailable=True)
    assert sorted(judge.run()) == judge.ids


def test_an_upload_goes_in_pieces(judge, monkeypatch):
    monkeypatch.setattr(client, "_UPLOAD_PIECE", 2000)
    assert sorted(judge.run()) == judge.ids


@pytest.mark.parametrize("switch", ["blocked_prompt_share", "refusal_share"])
def test_what_is_blocked_is_not_asked_again(judge, switch):
    judge.switch(**{switch: 1})
    assert {answer.outcome for answer in [*judge.run().values(), judge.ask()[0]]} == {Outcome.DECLINED}


def test_a_daily_quota_is_waited_out_until_midnight_in_california(judge, time_machine):
    time_machine.move_to("2027-01-04T20:00:00Z", tick=False)
    judge.switch(rate_limit_share=1, retry_after=7)
    assert judge.ask()[1] == 7
    judge.switch(daily_quota=True)
    assert judge.ask()[1] == 12 * 3600


@pytest.mark.parametrize(
    ("switches", "fault", "refusal"),
    [
        ({"unknown_models": ["gemini-3.5-flash-lite"]}, Fault.REJECTED, None),
        ({"create_file_not_found": 1}, Fault.THROTTLED, Refusal.TOO_EARLY),
        ({"open_batches": 0}, Fault.THROTTLED, Refusal.QUEUE_FULL),
    ],
)
def test_a_refused_create_says_whether_waiting_helps(judge, switches, fault, refusal):
    judge.switch(**switches)
    with pytest.raises(ProviderError) as caught:
        judge.submit()
    assert (caught.value.fault, caught.value.refusal) == (fault, refusal)


def test_a_redirected_download_does_not_take_the_key_along(judge):
    keys = {}

    def serve(request):
        keys[request.url.host] = request.headers.get("x-goog-api-key")
        if request.url.path.endswith(":download"):
            return httpx2.Response(302, headers={"location": "http://storage.invalid/results"})
        return httpx2.Response(200, json={"name": "batches/b"})

    judge.dialect.connect("secret", httpx2.MockTransport(serve)).download(
        "batches/b", "files/f", io.BytesIO()
    )
    assert keys == {"sandbox.invalid": "secret", "storage.invalid": None}
