"""Each way in which a batch or a request can end."""

from collections import Counter

import pytest

from pairwise_pipeline.policy.next_action import next_action
from simulation.lab import KEY, essays
from tests.recovery.rig import ENDPOINTS, HOUR

PASSING = ["server_error", "rate_limit", "http_timeout", "request_timeout", "absent", "unreadable"]


def times_sent(rig):
    return Counter(id_ for batch in rig.box.batches() for id_ in batch.custom_ids)


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_every_verdict_belongs_to_its_pair_whatever_the_ids_and_the_order(rig, endpoint):
    ids = ["a_001", "a_vs_b", "a", "b_vs_c", "c", "100000", "1e+05", "é 字", "007", "b"]
    texts = [f"{text} {{SAMPLE_2}} \u2028 ü" for text in essays(10).values()]
    rig.write_samples(zip(ids, texts, strict=True))
    rig.set(judge={"endpoint": endpoint}, pairs={"design": "all", "reversed_share": 0.5})
    rig.faults(duplicate_share=0.3, foreign_share=0.3)
    rig.assert_complete(rig.finish(), 90)


@pytest.mark.parametrize(
    "switches",
    [{}, {"expire_share": 0.9, "wrong_counts": True, "omit_unfinished": True}, {"expire_share": 1}],
)
def test_an_expired_batch_keeps_its_answers_and_only_the_rest_is_resent(rig, switches):
    rig.faults(expire_batches=1, batch_seconds=24.5 * HOUR, **switches)
    rig.begin()
    rig.wait(25 * HOUR)
    rig.faults(batch_seconds=0)
    rig.step()
    with rig.open() as study:
        assert next_action(study).expired_batches == (rig.box.batches()[0].id,)
    assert set(rig.table("gaps").reason) == {"batch_expired"}
    rig.assert_complete(now := rig.follow())
    first, retry = rig.box.batches()
    assert retry.custom_ids == first.expired_custom_ids
    assert now.batches[1]["retry_of"] == first.id


@pytest.mark.only("openai", "anthropic")
def test_server_errors_in_an_expired_batch_are_named_and_resent_too(rig):
    rig.faults(expire_batches=1, server_error_share=0.3)
    rig.begin()
    rig.step()
    assert set(rig.table("gaps").reason) == {
        "batch_expired",
        "server_error" if rig.provider == "openai" else "api_error",
    }
    rig.faults(server_error_share=0)
    rig.assert_complete(rig.follow())


@pytest.mark.parametrize("fault", PASSING)
def test_a_passing_failure_is_retried(rig, fault):
    rig.faults(**{f"{fault}_share": 0.4}, errors_in_output=fault == "server_error")
    rig.begin()
    rig.faults(**{f"{fault}_share": 0})
    rig.assert_complete(rig.follow())
    first, retry = rig.box.batches()
    answered = {charge.custom_id for charge in rig.box.bill() if charge.batch_id == first.id}
    assert set(retry.custom_ids) == set(first.custom_ids) - answered


def test_retries_end_at_max_attempts_until_a_person_asks(rig):
    rig.set(limits={"max_attempts": 3})
    rig.faults(server_error_share=1)
    now = rig.finish()
    assert (now.state, now.answered, now.gaps, now.spent_usd) == ("incomplete", 0, 30, 0)
    assert set(times_sent(rig).values()) == set(rig.table("gaps").attempts) == {3}
    rig.faults(server_error_share=0)
    assert rig.run().state == "incomplete"
    rig.assert_complete(rig.retry())


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        pytest.param("refusal", "refusal", marks=pytest.mark.only("openai")),
        ("cut_off", "cut_off"),
        ("no_tag", "no_verdict"),
        ("both_tags", "conflicting_verdicts"),
        ("only_fragments", "no_verdict"),
    ],
)
def test_an_unusable_answer_is_retried_once_and_is_then_a_gap(rig, fault, reason):
    rig.set(judge={"endpoint": "responses"})
    rig.faults(**{f"{fault}_share": 0.3})
    now, gaps = rig.finish(), rig.table("gaps")
    unusable = Counter(charge.custom_id for charge in rig.box.bill() if not charge.verdict)
    assert now.state == "incomplete"
    assert set(gaps.custom_id) == {id_ for id_, times in unusable.items() if times == 2}
    assert (set(gaps.reason), max(times_sent(rig).values())) == ({reason}, 2)
    rig.assert_matches(rig.box.bill())


def test_a_judge_that_gives_no_verdicts_stops_the_study_and_is_not_paid_again(rig):
    rig.set(pairs={"design": "adaptive"})
    rig.faults(no_tag_share=1)
    now = rig.finish()
    assert (now.state, now.round, len(rig.box.batches())) == ("stopped", 1, 1)


@pytest.mark.only("openai")
def test_the_words_of_a_refusal_stay_out_of_the_next_step_which_dagster_keeps(rig):
    rig.faults(refusal_share=1)
    now = rig.finish()
    assert now.state == "stopped" and "(refusal" in now.next_step
    assert not any(words in now.next_step for words in rig.table("gaps").message)


@pytest.mark.parametrize("fault", ["fragment", "sloppy", "think"])
def test_an_odd_but_clear_answer_is_not_paid_for_again(rig, fault):
    rig.set(judge={"endpoint": "responses"})
    rig.faults(**{f"{fault}_share": 1})
    rig.assert_complete(rig.finish())
    assert len(rig.box.batches()) == 1


@pytest.mark.parametrize("misfiled", [False, True])
def test_a_rejected_request_is_a_gap_at_once_with_the_providers_message(rig, misfiled):
    rig.faults(bad_request_share=0.2, errors_in_output=misfiled)
    now, gaps = rig.finish(), rig.table("gaps")
    (batch,) = rig.box.batches()
    assert now.state == "incomplete"
    assert set(gaps.custom_id) == set(batch.custom_ids) - {charge.custom_id for charge in rig.box.bill()}
    code = {"openai": "invalid_prompt", "anthropic": "invalid_request_error", "gemini": "invalid_argument"}
    assert set(zip(gaps.reason, gaps.message, strict=True)) == {
        (code[rig.provider], "Invalid prompt (simulated).")
    }


@pytest.mark.parametrize(
    ("switch", "value", "off", "reason"),
    [
        ("bad_request_share", 1, 0, "invalid_prompt"),
        ("no_credit_share", 1, 0, "insufficient_quota"),
        ("validation_fails", 1, 0, "invalid_request"),
        pytest.param(
            "unknown_models",
            ["gpt-5.6-luna", "claude-haiku-5-5"],
            [],
            "model_not_found",
            marks=pytest.mark.only("openai", "anthropic"),
        ),
    ],
)
def test_nothing_more_is_sent_after_most_of_a_batch_is_rejected(rig, switch, value, off, reason):
    rig.set(pairs={"design": "adaptive"})
    rig.faults(**{switch: value})
    assert rig.finish().state == "stopped"
    now = rig.steps(3)
    assert (now.state, now.answered, len(rig.box.batches())) == ("stopped", 0, 1)
    assert (reason if rig.provider == "openai" else now.gap_reasons[0]["message"]) in now.next_step
    rig.faults(**{switch: off})
    rig.assert_complete(rig.retry())


@pytest.mark.parametrize(
    "switches",
    [
        {"finalizing_seconds": HOUR},
        {"empty_error_file_id": True},
        {"late_file_polls": 3},
        {"unknown_status": 3},
        {"retrieve_fails": 4},
        {"download_cut": 9},
        {"download_cut_unframed": 3},
        {"download_cut": 9, "ranges": False},
        {"download_cut_unframed": 9, "ranges": False},
    ],
    ids=str,
)
def test_slow_odd_or_cut_off_replies_cause_no_resending(rig, switches):
    rig.faults(**switches)
    rig.assert_complete(rig.finish())
    assert len(rig.box.batches()) == 1
    (kept,) = (rig.folder / ".pairwise" / "batches").iterdir()
    assert len(kept.read_bytes().splitlines()) == 30


@pytest.mark.parametrize("ranges", [True, False])
def test_a_cut_off_download_is_noticed_though_the_server_states_no_size(rig, ranges):
    def without_size(call, request):
        reply = rig.box.handle(request)
        if call.startswith("GET /v1/files/") and isinstance(reply.content, bytes):
            reply.content = reply.content.replace(b'"bytes"', b'"other"')
        return reply

    rig.serve = without_size
    rig.faults(download_cut_unframed=1, ranges=ranges)
    rig.assert_complete(rig.finish())


@pytest.mark.parametrize("outage", ["refused", "503"])
@pytest.mark.parametrize("after_steps", range(4))
def test_an_outage_delays_a_study_and_harms_nothing(rig, outage, after_steps):
    rig.faults(expire_batches=1, outage="none" if after_steps else outage)
    rig.begin()
    rig.steps(max(after_steps - 1, 0))
    rig.faults(outage=outage)
    before = len(rig.calls)
    assert rig.steps(30).state == "running"
    assert len(rig.calls) - before < 30
    rig.faults(outage="none")
    rig.assert_complete(rig.follow())
    assert max(rig.table("judgments").attempt) == 2


@pytest.mark.parametrize("switch", ["forget_batches", "vanish_files", "another_key"])
def test_a_batch_that_cannot_be_found_stops_the_study_and_is_never_resent_unasked(rig, switch):
    def hide(hidden):
        rig.use_key("sk-other" if hidden else KEY) if switch == "another_key" else rig.faults(
            **{switch: hidden}
        )

    rig.begin()
    hide(True)
    rig.follow()
    now = rig.run()
    assert (now.state, now.in_flight, len(rig.box.batches())) == ("stopped", 30, 1)
    assert "another project" in now.next_step
    hide(False)
    rig.assert_complete(rig.run())


def test_retry_gives_up_a_batch_whose_files_are_gone_and_counts_its_cost(rig):
    rig.begin()
    rig.wait(43 * 24 * HOUR)
    assert rig.follow().state == "stopped"
    now = rig.retry()
    assert (now.state, now.answered, now.batches[0]["status"]) == ("complete", 30, "lost")
    assert now.unconfirmed_usd >= now.spent_usd > 0


@pytest.mark.parametrize("by_us", [True, False])
@pytest.mark.parametrize("switches", [{}, {"omit_unfinished": True, "late_file_polls": 2}])
@pytest.mark.only("openai", "anthropic")
def test_a_cancelled_batch_keeps_what_it_answered_and_the_study_waits_for_retry(rig, by_us, switches):
    rig.set(limits={"max_attempts": 1})
    rig.faults(batch_seconds=2 * HOUR, cancel_seconds=1500, **switches)
    rig.begin()
    rig.wait(HOUR / 2)
    with rig.open() as study:
        rig.cancel() if by_us else study.client.cancel(rig.box.batches()[0].id)
    rig.follow()
    now = rig.run()
    assert 0 < now.answered == len(rig.box.bill()) < 30
    assert (now.state, now.in_flight, len(rig.box.batches())) == ("paused", 0, 1)
    assert now.spent_usd > 0
    rig.faults(batch_seconds=0)
    rig.assert_complete(rig.retry())


def test_a_cancel_during_an_outage_is_passed_on_afterwards(rig):
    rig.faults(batch_seconds=24 * HOUR)
    rig.begin()
    rig.faults(outage="503")
    rig.cancel()
    rig.faults(outage="none")
    assert rig.follow().state == "paused"
    assert [batch.status for batch in rig.box.batches()] == ["cancelled"]


def test_cancelling_a_batch_that_has_ended_loses_nothing(rig):
    rig.begin()
    rig.cancel()
    assert rig.follow().answered == 30
    rig.assert_complete(rig.retry())
