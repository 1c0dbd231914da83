"""Whole studies through the faults that users have reported, and through each source of confidence."""

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.policy.next_action import Task
from pairwise_pipeline.steps.sending.poll import poll
from simulation.lab import Lab, do, essays
from tests.recovery.rig import ASKS, HOUR, rigged

# Twice as long as a study waits for a new batch to be listed.
SLOW = 600


@pytest.fixture
def claude(tmp_path):
    with rigged(tmp_path, "anthropic") as rig:
        yield rig


@pytest.fixture
def gemini(tmp_path):
    with rigged(tmp_path, "gemini") as rig:
        yield rig


@pytest.fixture
def gpt(tmp_path):
    with rigged(tmp_path, "openai") as rig:
        yield rig


def test_404s_for_a_quarter_of_an_hour_stop_nothing(claude):
    claude.faults(passing_404_polls=12, passing_404_downloads=3)
    claude.assert_complete(claude.finish())
    assert len(claude.box.batches()) == 1


@pytest.mark.parametrize("lost", ["create_accepted_drop", "create_refused_drop"])
def test_a_colleagues_batch_of_the_same_size_is_never_taken_for_ours(claude, lost):
    claude.faults(batch_seconds=SLOW, colleague_batches=1, **{lost: 1})
    claude.begin()
    claude.restart()
    assert claude.steps(8).in_flight == 30
    assert len(claude.box.batches()) == (lost == "create_accepted_drop")
    claude.assert_complete(claude.follow())
    assert [(batch.status, batch.deleted) for batch in claude.box.colleagues()] == [("completed", False)]


def test_a_cancel_leaves_a_colleagues_batch_alone(claude):
    claude.faults(batch_seconds=SLOW, colleague_batches=1, create_refused_drop=1)
    claude.begin()
    claude.cancel()
    assert (claude.follow().answered, claude.box.batches()) == (0, [])
    assert [(batch.status, batch.deleted) for batch in claude.box.colleagues()] == [("completed", False)]


def start_beside_a_sibling(claude, lost):
    """The sibling's requests have the same ids and number, about other texts."""
    claude.faults(batch_seconds=SLOW, **{lost: 1})
    sibling = Lab(claude.folder.with_name("sibling"))
    sibling.write_samples(essays(10, start=50))
    sibling.set(judge=claude.settings["judge"])
    claude.begin()
    sibling.begin()
    claude.steps(2)
    claude.wait(SLOW)
    return sibling


@pytest.mark.parametrize("lost", ["create_accepted_drop", "create_refused_drop"])
def test_a_sibling_studys_batch_stays_the_siblings(claude, lost):
    sibling = start_beside_a_sibling(claude, lost)
    theirs = claude.box.batches()[-1].id
    assert claude.follow().answered == 30
    claude.assert_matches([charge for charge in claude.box.bill() if charge.batch_id != theirs])
    assert sibling.follow().answered == 30
    assert (len(claude.box.bill()), claude.box.files()) == (60, [])


def test_a_batch_that_a_sibling_deleted_unread_is_left_to_a_person(claude):
    with start_beside_a_sibling(claude, "create_refused_drop").open() as sibling:
        poll(sibling)
        do(sibling, Task.COLLECT)
    claude.step()
    claude.wait(HOUR)
    now = claude.follow()
    assert (now.in_flight, "can no longer be read" in now.next_step) == (30, True)
    assert (claude.retry().answered, len(claude.box.bill())) == (30, 60)


@pytest.mark.parametrize(("cancel_seconds", "all_answered"), [(0, False), (SLOW, True)])
def test_a_cancelled_batch_keeps_its_answers_with_or_without_cancelled_lines(
    claude, cancel_seconds, all_answered
):
    claude.faults(batch_seconds=SLOW, cancel_seconds=cancel_seconds)
    claude.begin()
    claude.wait(SLOW / 2)
    claude.cancel()
    now = claude.follow()
    assert (now.batches[0]["state"], now.answered == 30) == ("cancelled", all_answered)
    assert 0 < now.answered == len(claude.box.bill())
    claude.assert_complete(claude.retry())


def test_every_kind_of_line_in_one_batch_is_accounted_for(claude):
    claude.faults(batch_seconds=SLOW, server_error_share=0.2, expire_batches=1)
    claude.begin()
    claude.wait(SLOW / 2)
    claude.cancel()
    now = claude.follow()
    assert {"batch_cancelled", "api_error"} <= {gap["reason"] for gap in now.gap_reasons}
    assert (now.answered, now.answered + now.gaps) == (len(claude.box.bill()), 30)
    claude.faults(server_error_share=0)
    claude.assert_complete(claude.retry())


@pytest.mark.parametrize(
    ("provider", "judge", "switches", "cause"),
    [
        ("anthropic", {}, {"unknown_models": ["claude-haiku-5-5"]}, "not_found_error"),
        ("anthropic", {"max_output_tokens": 200_000}, {}, "max_tokens"),
        ("anthropic", {"route": "live"}, {"no_credit_share": 1}, "credit balance"),
        ("gemini", {}, {"bad_request_share": 1}, "invalid_argument"),
    ],
)
def test_requests_that_all_fail_for_good_stop_the_study_with_the_cause(
    tmp_path, provider, judge, switches, cause
):
    with rigged(tmp_path, provider) as rig:
        rig.set(judge=judge)
        rig.faults(**switches)
        now = rig.finish()
        assert (now.moving, len(now.batches), now.spent_usd, now.unconfirmed_usd) == (False, 1, 0, 0)
        assert cause in now.next_step


def test_a_cancel_after_the_end_destroys_nothing(gemini):
    gemini.begin()
    assert len(gemini.box.bill()) == 30
    gemini.cancel()
    gemini.assert_complete(gemini.follow())


def test_answers_that_a_cancel_destroyed_count_against_the_budget(gemini):
    gemini.faults(batch_seconds=SLOW, finish_before_cancel=1)
    gemini.begin()
    gemini.cancel()
    now = gemini.follow()
    assert (now.answered, now.gaps) == (0, 30)
    assert now.unconfirmed_usd >= gemini_bill(gemini) > 0


def gemini_bill(rig):
    return sum(0.15 * charge.input_tokens + 1.25 * charge.output_tokens for charge in rig.box.bill()) / 1e6


def test_expiries_that_return_nothing_never_take_the_bill_past_the_budget(gemini):
    gemini.set(judge={"max_output_tokens": 100}, limits={"budget_usd": 0.025, "max_attempts": 50})
    gemini.faults(expire_over=0, expire_share=0.01, tokens_per_byte=1, reasoning_tokens=80)
    now = gemini.finish()
    assert (now.answered, "budget" in now.next_step) == (0, True)
    assert 0.0125 < gemini_bill(gemini) <= now.unconfirmed_usd <= 0.025


def test_a_batch_that_is_pending_for_two_days_is_sent_again_and_never_cancelled(gemini):
    gemini.faults(batch_seconds=48 * HOUR, expire_batches=1, expire_share=1)
    gemini.set(limits={"poll_seconds": 16 * HOUR})
    gemini.assert_complete(gemini.finish())
    assert [batch.status for batch in gemini.box.batches()] == ["expired", "completed"]


@pytest.mark.parametrize(
    ("judge", "switches"),
    [
        pytest.param({"structured_output": True, "template": "graded"}, {}, id="schema"),
        pytest.param({"reasoning": "low", "include_thoughts": True}, {"think_share": 0.5}, id="thinking"),
        pytest.param(
            {}, {"create_accepted_500": 1, "list_needs_page_size": True, "list_empty_pages": 1}, id="list"
        ),
        pytest.param({}, {"polls_unavailable": True}, id="503 on every poll"),
        pytest.param({}, {"queue_full": 2}, id="bare 429"),
        pytest.param({}, {"queued_tokens": 5000, "queue_release_seconds": 180}, id="quota released late"),
        pytest.param({}, {"server_error_share": 0.2}, id="internal errors"),
    ],
)
def test_geminis_oddities_cost_no_answer(gemini, judge, switches):
    """Its results always come shuffled, and their file can be neither inspected nor deleted."""
    gemini.set(judge=judge)
    gemini.faults(**switches)
    gemini.assert_complete(now := gemini.finish())
    assert now.spent_usd == pytest.approx(gemini_bill(gemini))


@pytest.mark.parametrize("route", ["batch", "live"])
def test_a_blocked_prompt_is_a_gap_that_is_asked_only_once(gemini, route):
    gemini.set(judge={"route": route})
    gemini.faults(blocked_prompt_share=0.2)
    now = gemini.finish()
    assert ([gap["reason"] for gap in now.gap_reasons], len(gemini.box.bill())) == (["content_filter"], 30)


def test_logprobs_on_gemini_are_refused_before_any_call(gemini):
    gemini.set(judge={"logprobs": True})
    with pytest.raises(InputError, match="graded"):
        gemini.begin()
    assert gemini.calls == []


def test_a_daily_quota_is_not_asked_again_and_again(gemini):
    gemini.set(judge={"route": "live"}, limits={"concurrency": 2})
    gemini.faults(rate_limit_share=1, daily_quota=True)
    gemini.begin()
    assert (gemini.steps(8).gaps, gemini.calls.count(ASKS[0])) == (0, 2)
    gemini.faults(rate_limit_share=0)
    gemini.wait(24 * HOUR)
    gemini.assert_complete(gemini.follow())


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.parametrize(
    ("logprobs", "warning"), [("given", None), ("refused", "refused"), ("missing", "returned no")]
)
def test_a_study_carries_on_without_logprobs_and_says_so(gpt, route, logprobs, warning):
    gpt.set(judge={"route": route, "reasoning": "none", "logprobs": True})
    gpt.faults(logprobs=logprobs)
    gpt.assert_complete(now := gpt.finish())
    assert set(gpt.table("judgments").log_odds.isna()) == {bool(warning)}
    assert warning in now.warnings[0] if warning else not now.warnings


def test_a_study_of_decisions_is_live_and_pays_for_input_alone(gpt):
    gpt.set(judge={"model": "gpt-6-luna", "endpoint": "decisions"})
    gpt.faults(rate_limit_share=0.1)
    gpt.assert_complete(now := gpt.finish())
    bill, judgments = gpt.box.bill(), gpt.table("judgments").set_index("custom_id")
    assert (gpt.box.batches(), now.spent_usd) == ([], pytest.approx(sum(c.input_tokens for c in bill) * 1e-7))
    assert all(judgments.log_odds[charge.custom_id] * charge.log_odds >= 0 for charge in bill)
