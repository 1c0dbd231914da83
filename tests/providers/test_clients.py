"""What every provider's client promises, checked against the sandbox's own records."""

import io
import time

import httpx2
import pytest

from pairwise_pipeline.judge.answers import Outcome
from pairwise_pipeline.providers import economical
from pairwise_pipeline.providers.base import Absent, BatchState, Fault, ProviderError, Refusal, Undecided

MODELS = ["gpt-5.6-luna", "claude-haiku-5-5", "gemini-3.5-flash-lite"]


@pytest.fixture(params=MODELS)
def judge(request, connect):
    return connect(request.param)


def failure(call):
    with pytest.raises(ProviderError) as caught:
        call()
    return caught.value


def assert_as_billed(answers, box):
    bill = {"EXP" + charge.custom_id.partition("EXP")[2]: charge for charge in box.bill()}
    assert {answer.custom_id for answer in answers} == set(bill)
    for answer in answers:
        assert (None, "SLIGHT", "CLEAR", "LARGE")[answer.margin or 0] == bill[answer.custom_id].margin
        for name in (
            "verdict",
            "input_tokens",
            "cached_tokens",
            "output_tokens",
            "reasoning_tokens",
        ):
            assert getattr(answer, name) == getattr(bill[answer.custom_id], name), name


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "settings",
    [
        {"template": "explained"},
        {"template": "graded", "reasoning": "high", "include_thoughts": True},
        {"template": "graded", "structured_output": True},
    ],
)
def test_a_batch_gives_what_was_billed_and_leaves_nothing_behind(connect, box, model, settings):
    judge = connect(model, **settings)
    judge.switch(cached_tokens=9, think_share=0.3, fragment_share=0.3)
    answers = list(judge.run().values())
    assert (judge.batch.state, judge.batch.completed) == (BatchState.COMPLETED, 6)
    assert_as_billed(answers, box)
    assert all(
        answer.verdict and bool(answer.margin) == (settings["template"] == "graded") for answer in answers
    )
    assert all(answer.thoughts for answer in answers) or "include_thoughts" not in settings
    assert not any(charge.stored for charge in box.bill())
    for _ in range(2):
        judge.client.discard(judge.intent, judge.batch.id, judge.batch.results)
    assert box.files() == []


@pytest.mark.parametrize(
    "model",
    [
        *MODELS,
        *("gpt-6-astra", "gpt-6.1-terra", "gpt-6.2-sol", "gpt-7-luna", "gpt-5.5", "gpt-5.4-mini"),
        *("claude-haiku-4-5", "claude-sonnet-5-5", "claude-opus-5-6", "claude-haiku-6"),
        *("gemini-helium", "gemini-4-neon", "models/gemini-3.8-flash", "gemini-5"),
    ],
)
def test_the_economical_judge_is_accepted_and_says_how_sure_it_is(connect, box, model):
    judge = connect(model, **economical(model))
    answer, _ = judge.ask()
    assert_as_billed([answer], box)
    assert answer.margin or answer.log_odds == pytest.approx(box.bill()[0].log_odds, abs=0.01)
    assert judge.client.simulates()


@pytest.mark.parametrize(
    ("switch", "outcome"),
    [
        ("bad_request_share", Outcome.REJECTED),
        ("no_credit_share", Outcome.REJECTED),
        ("server_error_share", Outcome.FAILED),
        ("http_timeout_share", Outcome.FAILED),
        ("rate_limit_share", Outcome.BUSY),
        ("long_reasoning_share", Outcome.UNUSABLE),
    ],
)
def test_a_failure_has_the_same_outcome_on_both_routes(judge, switch, outcome):
    judge.switch(**{switch: 1}, no_credit_code="project_spend_limit_exceeded")
    answers = [*judge.run().values(), judge.ask()[0]]
    assert [answer.outcome for answer in answers] == [outcome] * 7
    assert all(answer.reason and answer.message for answer in answers)
    assert max(answer.output_tokens for answer in answers) in (0, judge.dialect.output_cap)


@pytest.mark.parametrize("switch", ["create_accepted_500", "create_accepted_drop"])
def test_a_batch_whose_reply_was_lost_is_found_and_not_made_again(judge, box, switch):
    judge.switch(list_page_size=1, list_needs_page_size=True)
    judge.submit()
    box.arm(**{switch: 1})
    assert failure(judge.submit).fault == Fault.UNCLEAR
    box.arm(list_empty_pages=1)
    _, lost = box.batches()
    assert judge.search().id == lost.id


def test_a_batch_that_was_never_made_is_absent_only_to_the_key_that_sent_it(judge, connect, box):
    box.arm(create_refused_drop=1)
    assert failure(judge.submit).fault == Fault.UNCLEAR
    assert isinstance(judge.search(), Absent)
    found = connect(judge.dialect.judge.model, key="another").client.find(judge.intent)
    assert isinstance(found, Undecided)
    assert found.needs_person


@pytest.mark.parametrize("model", ["gpt-5.6-luna", "gemini-3.5-flash-lite"])
def test_an_upload_whose_reply_was_lost_is_deleted_by_its_name(connect, box, model):
    judge = connect(model)
    judge.stage()
    judge.client.discard(judge.intent._replace(handle=None), None, {})
    assert box.files() == []


@pytest.mark.parametrize(
    ("switches", "refusal"),
    [
        ({"queued_tokens": 10}, Refusal.QUEUE_FULL),
        ({"max_upload_bytes": 10}, Refusal.TOO_LARGE),
        ({"max_file_bytes": 10}, Refusal.TOO_LARGE),
        ({"max_lines": 2}, Refusal.TOO_LARGE),
        ({"create_refused_429": 1}, None),
    ],
)
def test_a_refusal_says_whether_smaller_batches_can_help(judge, switches, refusal):
    judge.switch(**switches)
    try:
        refused = judge.client.retrieve(judge.submit().id)
    except ProviderError as error:
        refused = error
    assert refused.refusal == refusal


@pytest.mark.parametrize("switch", ["download_cut", "download_cut_unframed"])
def test_a_cut_download_is_never_taken_for_whole(judge, box, switch):
    judge.switch(ranges=False)
    box.arm(**{switch: 2})
    assert_as_billed(judge.run().values(), box)
    box.arm(**{switch: 99})
    assert failure(lambda: judge.answers(judge.batch)).fault == Fault.UNCLEAR


def test_a_file_that_lacks_lines_for_good_still_gives_the_rest(judge, box):
    judge.switch(absent_share=0.4)
    answers = judge.run()
    assert 0 < len(answers) < 6
    assert_as_billed(answers.values(), box)


def test_cancelling_an_ended_batch_keeps_its_answers(judge, box):
    batch = judge.submit()
    box.bill()  # This ends it.
    judge.client.cancel(batch.id)
    assert_as_billed(judge.answers(judge.client.retrieve(batch.id)).values(), box)


def test_a_cancelled_batch_says_so(judge):
    judge.switch(batch_seconds=1000)
    batch = judge.submit()
    assert (batch.state.ended, batch.expires_at > time.time()) == (False, True)
    judge.client.cancel(batch.id)
    batch = judge.client.retrieve(batch.id)
    assert (batch.state, batch.results_pending) == (BatchState.CANCELLED, False)
    assert {answer.outcome for answer in judge.answers(batch).values()} <= {Outcome.CANCELLED}


def test_an_expiry_gives_what_the_provider_keeps(judge, box):
    box.arm(expire_batches=1)
    answers = judge.run()
    assert (judge.batch.state, judge.batch.results_pending) == (BatchState.EXPIRED, False)
    expected = (
        [Outcome.EXPIRED] * 2 + [Outcome.VERDICT] * 4 if judge.dialect.limits.keeps_partial_results else []
    )
    assert sorted(answer.outcome for answer in answers.values()) == expected


def test_results_that_come_late_are_waited_for(judge):
    judge.switch(late_file_polls=1)
    batch_id = judge.submit().id
    assert [judge.client.retrieve(batch_id).results_pending for _ in range(2)] == [True, False]


def test_a_wrong_key_and_an_outage_are_told_apart(judge):
    judge.switch(required_key="another")
    assert (failure(judge.submit).fault, failure(judge.ask).fault) == (Fault.KEY, Fault.KEY)
    assert not judge.client.is_down()
    judge.switch(outage="503")
    assert judge.client.is_down()
    judge.switch(outage="refused")
    assert failure(judge.ask).fault == Fault.UNREACHABLE


def test_a_key_that_the_server_quotes_is_not_passed_on(judge):
    key, status = judge.client.key, [400]
    echo = httpx2.MockTransport(
        lambda _: httpx2.Response(status[0], json={"error": {"message": f"Not {key}"}})
    )
    judge.client = judge.dialect.connect(key, echo)
    said = str([failure(judge.submit), judge.ask()])
    assert (said.count("Not [key]"), key in said) == (2, False)
    judge.client.write_masked([b"a" + key[:9].encode(), key[9:].encode() + b"z"], kept := io.BytesIO())
    assert kept.getvalue() == b"a" + b"*" * len(key) + b"z"
