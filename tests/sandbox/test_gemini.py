"""What Gemini refuses, and the failures that its users have reported."""

import json

import pytest

from tests.sandbox.fronts import Gemini

JSON = {"responseMimeType": "application/json"}


@pytest.fixture
def front(user):
    return Gemini(user.sandbox)


def summary(front, batch):
    """The state, the count of successes, and whether there are results."""
    operation = front.poll(batch).json()
    metadata = operation["metadata"]
    state = metadata["state"].removeprefix("BATCH_STATE_")
    return state, metadata["batchStats"].get("successfulRequestCount"), "response" in operation


def lost(front):
    return [charge.lost for charge in front.box.bill()]


def test_an_unknown_field_refuses_the_whole_file(front):
    misplaced = front.request("?") | {"thinkingConfig": {"thinkingLevel": "low"}}
    closed = front.request("?", **JSON, responseSchema={"type": "OBJECT", "additionalProperties": False})
    for request, name in [(misplaced, "thinkingConfig"), (closed, "additionalProperties")]:
        reply = front.create(front.requests() | {"last": request})
        assert (reply.status_code, name in reply.text) == (400, True)
    assert front.ask(max_output_tokens=50, thinking_config={"thinking_level": "LOW"}).status_code == 200
    front.set(unknown_models=[front.MODEL])
    assert (front.create().status_code, front.ask().status_code, front.box.batches()) == (404, 404, [])


@pytest.mark.parametrize(
    "extra",
    [
        {"thinkingConfig": {"thinkingLevel": "minimal"}},
        {"thinkingConfig": {"thinkingBudget": 0}},
        {"responseLogprobs": True},
        {"responseSchema": {"type": "OBJECT"}},
    ],
)
def test_a_batch_succeeds_though_the_model_refuses_every_line(front, extra):
    assert set(map(front.error, front.run(front.requests(**extra)).values())) == {3}
    assert summary(front, front.listed()[0]) == ("SUCCEEDED", None, True)
    assert front.ask(**extra).json()["error"]["status"] == "INVALID_ARGUMENT"


def test_an_expiry_returns_nothing_and_bills_what_was_finished(front):
    front.set(expire_batches=1)
    assert summary(front, front.submit()) == ("EXPIRED", "7", False)
    assert lost(front) == [True] * 7
    assert front.box.batches()[0].expired_custom_ids == list(front.requests())


def test_a_batch_can_stay_pending_until_it_expires(front, clock):
    front.set(expire_batches=1, expire_share=1, batch_seconds=48 * 3600)
    batch = front.submit()
    clock.shift(47 * 3600)
    assert summary(front, batch) == ("PENDING", None, False)
    clock.shift(3600)
    assert (summary(front, batch), lost(front), front.box.files()) == (("EXPIRED", None, False), [], [])


@pytest.mark.parametrize(("races", "finished"), [(0, 5), (1, 10)])
def test_a_cancel_destroys_finished_answers(front, clock, races, finished):
    front.set(finish_before_cancel=races, cancel_seconds=1000)
    batch = front.submit()
    clock.shift(51)
    assert summary(front, batch) == ("RUNNING", "5", False)
    front.cancel(batch)
    assert summary(front, batch) == ("CANCELLED", str(finished), False)
    assert front.poll(batch).json()["error"]["code"] == 13
    assert lost(front) == [True] * finished
    assert [file.purpose for file in front.box.files()] == ["batch"]


def test_a_json_schema_holds_only_in_live_calls(front):
    extra = {**JSON, "responseJsonSchema": {"type": "object"}}
    assert json.loads(front.text(front.run(front.requests(1, **extra))["r0"])) == {"better_sample": None}
    assert json.loads(front.text({"response": front.ask(**extra).json()}))["better_sample"]
    assert [bool(charge.verdict) for charge in front.box.bill()] == [False, True]


def test_the_list_can_look_empty_and_polls_can_fail_for_good(front):
    batch = front.submit()
    front.set(list_needs_page_size=True, list_empty_pages=1, polls_unavailable=True)
    assert front.listed() == []
    empty = front.http.get(front.BATCHES, params={"pageSize": 5}).json()
    assert list(empty) == ["nextPageToken"]
    page = front.http.get(front.BATCHES, params={"pageSize": 5, "pageToken": empty["nextPageToken"]}).json()
    assert [operation["metadata"]["state"] for operation in page["operations"]] == ["BATCH_STATE_SUCCEEDED"]
    assert front.poll(batch).status_code == 503


def test_a_result_file_can_only_be_downloaded(front):
    url = f"/v1beta/{front.poll(front.submit()).json()['response']['responsesFile']}"
    replies = [front.http.get(url), front.http.delete(url), front.http.get(f"{url}:download?alt=media")]
    assert [reply.status_code for reply in replies] == [400, 400, 200]


def test_a_cancelled_batch_holds_its_quota_and_the_refusal_names_no_limit(front, clock):
    front.set(queued_tokens=300, queue_release_seconds=1000)
    front.cancel(front.submit())
    error = front.create().json()["error"]
    assert (error["code"], "details" in error, "300" in error["message"]) == (429, False, False)
    clock.shift(1001)
    front.submit()
    front.set(queued_tokens=None, open_batches=1)
    assert front.create().status_code == 429


def test_a_blocked_prompt_has_no_candidates_on_any_attempt(front):
    front.set(blocked_prompt_share=0.5)
    first, second = (
        {key for key, line in front.run().items() if "candidates" not in line["response"]} for _ in range(2)
    )
    assert set() < first == second < set(front.requests())
    front.set(blocked_prompt_share=1)
    assert front.ask().json()["promptFeedback"]["blockReason"]


def test_a_429_can_name_the_minute_and_the_day(front):
    front.set(rate_limit_share=1, daily_quota=True, retry_after=7)
    quota, retry = front.ask().json()["error"]["details"]
    assert ["PerDay" in violation["quotaId"] for violation in quota["violations"]] == [False, True]
    assert retry["retryDelay"] == "7s"
