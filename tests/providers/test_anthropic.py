import json
import time

import pytest
import time_machine

from pairwise_pipeline.judge.answers import Outcome
from pairwise_pipeline.providers.anthropic.client import read_batch
from pairwise_pipeline.providers.base import Absent, BatchState, Fault, ProviderError, Undecided


@pytest.fixture
def judge(connect):
    return connect("claude-haiku-5-5")


@pytest.fixture
def clock():
    with time_machine.travel(time.time()) as clock:
        yield clock


def lose_reply(judge, switch):
    judge.switch(batch_seconds=3600)
    judge.box.arm(**{switch: 1}, colleague_batches=1)
    with pytest.raises(ProviderError):
        judge.submit()


@pytest.mark.parametrize("made", [True, False])
def test_a_colleagues_batch_of_the_same_size_is_waited_for_and_left_alone(judge, box, clock, made):
    lose_reply(judge, "create_accepted_drop" if made else "create_refused_drop")
    found = judge.search()
    assert (type(found), found.needs_person) == (Undecided, False)
    clock.shift(3700)
    found = judge.search()
    assert found.id == box.batches()[0].id if made else isinstance(found, Absent)
    assert [(batch.status, batch.deleted) for batch in box.colleagues()] == [("completed", False)]


def test_batches_from_before_and_long_after_hold_nothing_up(judge, connect, box, clock):
    judge.switch(batch_seconds=10**5)
    sibling = connect("claude-haiku-5-5")
    sibling.submit()
    judge.stage()
    assert isinstance(judge.search(), Absent)
    clock.shift(3600)
    sibling.submit()
    assert isinstance(judge.search(), Absent)


def test_our_previous_batch_holds_nothing_up_even_if_it_was_listed_late(judge, clock):
    judge.switch(batch_seconds=3600, list_lag=60)
    judge.submit()
    judge.stage()
    clock.shift(120)
    assert isinstance(judge.search(), Absent)


def test_a_passing_404_rules_no_batch_out(judge, box, clock):
    lose_reply(judge, "create_accepted_drop")
    clock.shift(3700)
    box.arm(passing_404_downloads=2)
    assert judge.search().needs_person is False
    assert judge.search().id == box.batches()[0].id


def test_a_person_is_asked_once_a_possible_batch_has_vanished_unread(judge, clock):
    lose_reply(judge, "create_accepted_drop")
    judge.search()
    judge.switch(forget_batches=True)
    assert judge.search().needs_person is False
    clock.shift(3600)
    assert judge.search().needs_person is True


def test_a_404_is_reported_as_missing_and_can_pass(judge, box):
    batch = judge.submit()
    box.arm(passing_404_polls=1)
    with pytest.raises(ProviderError) as caught:
        judge.client.retrieve(batch.id)
    assert (caught.value.fault, judge.client.retrieve(batch.id).completed) == (Fault.MISSING, 6)


def test_a_wrong_model_passes_create_and_is_rejected_on_every_line(judge):
    judge.switch(unknown_models=["claude-haiku-5-5"])
    assert {(a.outcome, a.reason) for a in judge.run().values()} == {(Outcome.REJECTED, "not_found_error")}


def test_a_refusal_is_not_asked_again(judge):
    judge.switch(refusal_share=1)
    assert {answer.outcome for answer in judge.run().values()} == {Outcome.DECLINED}


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "claude-opus-4-5", "claude-sonnet-4-6"])
def test_older_models_think_only_when_asked(connect, model):
    assert connect(model).ask()[0].reasoning_tokens == 0
    assert connect(model, reasoning="low").ask()[0].reasoning_tokens > 0


def test_a_cancel_that_came_too_late_for_every_request_still_counts():
    batch = {"id": "b", "processing_status": "ended", "request_counts": {"succeeded": 3}}
    assert read_batch(batch).state == BatchState.COMPLETED
    assert read_batch(batch | {"cancel_initiated_at": "2027-01-01T00:00:00Z"}).state == BatchState.CANCELLED


def test_odd_lines_harm_no_neighbour_and_cached_input_is_added(judge):
    def line(custom_id, content):
        usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300}
        result = {"type": "succeeded", "message": {"content": content, "usage": usage}}
        return json.dumps({"custom_id": f"0123456789ab-{custom_id}", "result": result}).encode()

    half_emoji = line("a", [{"type": "text", "text": "\ud83d <BETTER_SAMPLE>SAMPLE_2</BETTER_SAMPLE>"}])
    first, cut, new = judge.dialect.decode([half_emoji, half_emoji[:50], b"\n", line("b", 7)])
    assert (first.custom_id, first.verdict, first.input_tokens, first.cache_write_tokens) == (
        "a",
        2,
        325,
        300,
    )
    assert (cut.custom_id, new.custom_id, new.outcome) == (None, "b", Outcome.UNUSABLE)
