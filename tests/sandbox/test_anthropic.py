"""What Anthropic refuses, and the failures that its users have reported."""

import json
from collections import Counter

import pytest

from tests.sandbox.fronts import Anthropic


@pytest.fixture
def front(user):
    return Anthropic(user.sandbox)


def with_token(token, requests):
    return {f"{token}-{id_}": params for id_, params in requests.items()}


def kinds(front, batch):
    return Counter(json.loads(line)["result"]["type"] for line in front.download(batch).content.splitlines())


@pytest.mark.parametrize(
    "extra",
    [
        {"temperature": 1},
        {"top_k": 5},
        {"logprobs": True},
        {"cap": 0},
        {"cap": 128_001},
        {"messages": []},
        {"messages": [{"role": "user", "content": "?"}, {"role": "assistant", "content": "<"}]},
        {"model": "claude-sonnet-5-6", "thinking": {"type": "disabled"}},
        {"model": "claude-sonnet-5-5", "thinking": {"type": "disabled"}},
        {"thinking": {"type": "disabled"}, "output_config": {"effort": "max"}},
        {"model": "claude-haiku-4-5", "output_config": {"effort": "low"}},
        {"model": "claude-haiku-4-5", "thinking": {"type": "enabled", "budget_tokens": 1024}},
        {"output_config": {"format": {"type": "json_schema", "schema": {"type": "object"}}}},
    ],
)
def test_bad_parameters_pass_create_and_fail_each_line(front, extra):
    assert front.error(front.run(front.requests(1, **extra))["r0"]) == "invalid_request_error"
    assert front.ask(**extra).status_code == 400


def test_thinking_can_be_turned_off_where_the_model_allows(front):
    front.set(reasoning_tokens=100)
    front.ask(thinking={"type": "disabled"})
    front.ask(model="claude-sonnet-5-5", thinking={"type": "between_tools"})
    front.ask(model="claude-haiku-4-5-20251001")
    front.ask(model="claude-haiku-4-5", thinking={"type": "enabled", "budget_tokens": 1024}, cap=2000)
    front.ask()
    assert [charge.reasoning_tokens for charge in front.box.bill()] == [0, 0, 0, 100, 100]
    types = front.http.get("/v1/models/claude-sonnet-5-5").json()["capabilities"]["thinking"]["types"]
    assert [name for name in types if types[name]["supported"]] == ["adaptive", "between_tools"]


@pytest.mark.parametrize("custom_id", ["", "a b", "é", "a" * 65, "a\n"])
def test_a_bad_id_refuses_the_batch(front, custom_id):
    assert front.create({custom_id: front.request("?")}).status_code == 400


def test_an_unknown_model_passes_create(front):
    front.set(unknown_models=[front.MODEL])
    assert set(map(front.error, front.run().values())) == {"not_found_error"}


def test_a_404_passes(front):
    batch = front.submit()
    front.box.arm(passing_404_polls=1, passing_404_downloads=1)
    calls = (front.poll, front.poll, front.download, front.download)
    assert [call(batch).status_code for call in calls] == [404, 200, 404, 200]
    reply = front.download(batch)
    assert ("content-length" in reply.headers, reply.content[-1:]) == (False, b"}")


def test_only_its_results_tell_a_colleagues_batch_from_ours(front):
    front.set(batch_seconds=1000, colleague_batches=1, create_accepted_500=1)
    assert front.create(with_token("abcd12", front.requests())).status_code == 500
    ours, theirs = front.listed()
    assert ours["request_counts"] == theirs["request_counts"]
    assert front.download(theirs).status_code == 404
    front.set(batch_seconds=0)
    ids = [json.loads(line)["custom_id"] for line in front.download(theirs).content.splitlines()]
    assert sorted(id_[7:] for id_ in ids) == list(front.requests())
    assert not any(id_.startswith("abcd12") for id_ in ids)
    assert {charge.batch_id for charge in front.box.bill()} == {ours["id"]}
    assert [(batch.id, batch.deleted) for batch in front.box.colleagues()] == [(theirs["id"], False)]
    assert len(front.box.batches()) == len(front.box.files()) == 1


def test_a_bad_request_stays_bad_under_a_new_token(front):
    front.set(bad_request_share=0.5)
    for token in ("aaaa", "bbbb"):
        front.run(with_token(token, front.requests(30)))
    billed = Counter(charge.custom_id[5:] for charge in front.box.bill())
    assert set(billed.values()) == {2}
    assert len(billed) < 30


def test_one_batch_holds_all_four_kinds_of_line(front, clock):
    front.set(expire_ids=["r1", "r2", "r3", "r4", "r5"], server_error_share=0.3)
    batch = front.submit(front.requests(20))
    clock.shift(75)
    assert front.cancel(batch).json()["request_counts"]["processing"] == 20
    counts, found = front.poll(batch).json()["request_counts"], kinds(front, batch)
    assert (found["canceled"], found["expired"], len(found)) == (3, 5, 4)
    assert Counter(counts) == found
    assert len(front.box.bill()) == found["succeeded"]


def test_a_slow_cancel_leaves_no_canceled_line_and_results_are_archived(front, clock):
    front.set(cancel_seconds=200)
    front.cancel(batch := front.submit())
    clock.shift(200)
    assert (kinds(front, batch), front.cancel(batch).status_code) == ({"succeeded": 10}, 400)
    assert front.poll(batch).json()["cancel_initiated_at"]
    clock.shift(29 * 86_400 - 200)
    assert front.poll(batch).json()["archived_at"]
    assert front.download(batch).status_code == 404


def test_a_spend_limit_is_a_429_that_names_itself(front):
    front.set(no_credit_share=1, no_credit_code="organization_spend_limit_exceeded")
    reply = front.ask()
    assert (reply.status_code, "retry-after" in reply.headers) == (429, False)
    assert reply.json()["error"]["details"] == {"error_code": "enforced_spend_limit_reached"}
