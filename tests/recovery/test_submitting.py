"""Lost replies, limits on size, and what is left at the provider."""

import pytest

from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.sandbox.batches import ACCEPTED, REFUSED
from pairwise_pipeline.sandbox.wire import ApiError
from simulation.lab import KEY, essays
from tests.recovery.rig import CREATE, HOUR, UPLOADING


def ran(rig):
    return [batch for batch in rig.box.batches() if batch.status != "failed"]


@pytest.mark.parametrize("fault", [*ACCEPTED, *REFUSED, "upload_fails", "upload_accepted_drop"])
def test_a_failure_on_the_third_of_four_batches_leaves_exactly_four(rig, fault):
    rig.set(limits={"requests_per_batch": 8})
    rig.faults(healthy_creates=2, **{fault: 1})
    rig.assert_complete(now := rig.finish())
    assert len(now.batches) == 4
    assert [batch.id for batch in rig.box.batches()] == [batch["batch_id"] for batch in now.batches]


@pytest.mark.parametrize("oldest_first", [False, True])
def test_a_lost_create_is_found_across_the_pages_of_a_list_that_lags_and_fails(rig, oldest_first):
    rig.set(limits={"requests_per_batch": 5})
    rig.faults(healthy_creates=3, create_accepted_drop=1, list_page_size=1, list_lag=280, list_fails=2)
    rig.faults(list_oldest_first=oldest_first)
    rig.assert_complete(rig.finish())
    assert rig.calls.count(CREATE) == 6


def test_running_again_sends_nothing_again(rig):
    rig.faults(create_accepted_504=1, batch_seconds=HOUR, list_lag=200)
    rig.begin()
    rig.begin()
    rig.run()
    rig.assert_complete(rig.run())
    assert rig.calls.count(CREATE) == 1


def test_the_wait_for_the_list_counts_from_after_a_slow_create_was_killed(rig):
    def slow_then_killed(call, request):
        rig.wait(100 * (call == CREATE))
        reply = rig.box.handle(request)
        if call == CREATE:
            raise KeyboardInterrupt
        return reply

    serve, rig.serve = rig.serve, slow_then_killed
    rig.faults(list_lag=290)
    with pytest.raises(KeyboardInterrupt):
        rig.begin()
    rig.serve = serve
    rig.assert_complete(rig.follow())
    assert len(rig.box.batches()) == 1


def test_a_lost_create_is_not_given_up_on_the_word_of_another_projects_list(rig):
    rig.faults(create_accepted_drop=1)
    rig.begin()
    rig.use_key("sk-other")
    assert rig.follow().state == "stopped"
    rig.use_key(KEY)
    rig.assert_complete(rig.run())


@pytest.mark.only("openai")
def test_a_batch_listed_later_than_we_wait_is_cancelled_and_its_cost_is_counted(rig):
    rig.faults(create_accepted_drop=1, list_lag=HOUR, batch_seconds=5 * HOUR)
    now = rig.finish()
    late, resent = rig.box.batches()
    assert (now.state, late.status, resent.status) == ("complete", "cancelled", "completed")
    assert 30 < len(rig.box.bill()) < 45
    assert sum(b["input_tokens"] for b in now.batches) == sum(c.input_tokens for c in rig.box.bill())


def test_a_batch_listed_after_the_study_ended_is_still_counted(rig):
    rig.faults(create_accepted_drop=1, list_lag=HOUR)
    once = rig.finish().spent_usd
    rig.wait(2 * HOUR)
    now = rig.follow()
    assert (now.state, now.answered, now.spent_usd) == ("complete", 30, pytest.approx(2 * once))


def test_a_late_batch_answers_what_its_replacement_left_open(rig):
    rig.faults(create_accepted_drop=1, list_lag=HOUR)
    rig.begin()
    rig.faults(expire_batches=1)
    assert any(rig.steps(1).gaps for _ in range(20))
    rig.set(limits={"budget_usd": 0})
    rig.wait(2 * HOUR)
    now = rig.follow()
    assert (now.state, now.answered, len(rig.box.batches())) == ("complete", 30, 2)


def test_a_longer_listing_lag_can_be_set(rig):
    rig.set(limits={"listing_lag_seconds": HOUR})
    rig.faults(create_accepted_drop=1, list_lag=HOUR)
    rig.assert_complete(rig.finish())


def test_the_search_for_a_batch_that_was_never_made_thins_out_and_ends(rig):
    rig.faults(create_refused_500=1)
    rig.assert_complete(rig.finish())
    for _ in range(80):
        rig.wait(HOUR)
        rig.step()
    assert rig.calls.count("GET /v1/batches") < 20
    rig.wait(1000 * HOUR)
    with rig.open() as study:
        assert next_action(study).task != Task.COLLECT


def test_many_one_line_batches_outlast_files_that_are_not_found_at_first(rig):
    rig.set(limits={"requests_per_batch": 1})
    rig.faults(create_file_not_found=8)
    rig.assert_complete(rig.finish())
    assert len(rig.box.batches()) == 30


@pytest.mark.parametrize(
    "switches",
    [
        {"queued_tokens": 2500},
        {"queued_tokens": 2500, "hide_queue_limit": True},
        {"queued_tokens": 2500, "queue_release_seconds": HOUR},
        {"queued_tokens": 2500, "queue_release_seconds": HOUR, "hide_queue_limit": True},
        {"queued_requests": 9},
    ],
    ids=str,
)
def test_the_queue_allowance_is_learned_and_costs_no_attempt(rig, switches):
    rig.set(limits={"max_attempts": 1, "poll_seconds": 300, "requests_per_batch": 20})
    rig.faults(batch_seconds=600, tokens_per_byte=0.25, **switches)
    rig.assert_complete(rig.finish())
    assert len(ran(rig)) < min(rig.calls.count(CREATE), 13)


def test_batches_grow_again_after_the_queue_was_full_for_hours(rig):
    rig.faults(queue_full=12)
    rig.assert_complete(rig.finish())
    assert len(ran(rig)) <= 6


def test_a_queue_that_stays_full_for_days_is_put_before_a_person(rig):
    rig.set(limits={"poll_seconds": HOUR})
    rig.faults(queued_tokens=1, hide_queue_limit=True)
    now = rig.finish()
    assert (now.state, now.waiting) == ("stopped", 30)
    assert "two days" in now.next_step
    rig.faults(queued_tokens=None)
    rig.assert_complete(rig.run())


def test_a_set_allowance_covers_all_open_batches_and_is_never_exceeded(rig):
    rig.set(limits={"queued_tokens": 3000, "requests_per_batch": 7})
    rig.faults(queued_tokens=3000, batch_seconds=200)
    rig.assert_complete(rig.finish())
    assert ran(rig) == rig.box.batches()


def test_a_set_byte_cap_counts_encoded_bytes(rig):
    rig.write_samples({id_: text + '字"\n' * 200 + "." for id_, text in essays(10).items()})
    rig.set(limits={"bytes_per_batch": 20_000})
    rig.faults(max_upload_bytes=20_000)
    rig.assert_complete(rig.finish())
    with rig.open() as study:
        assert len(study.ledger.batches.all()) == len(rig.box.batches()) > 4


@pytest.mark.parametrize("cap", [{"max_upload_bytes": 15_000}, {"max_file_bytes": 15_000}, {"max_lines": 7}])
def test_an_unknown_cap_on_files_is_learned_and_costs_no_attempt(rig, cap):
    rig.set(limits={"max_attempts": 1})
    rig.faults(**cap)
    rig.assert_complete(rig.finish())


@pytest.mark.parametrize(
    "cap",
    [{"max_upload_bytes": 15_000}, pytest.param({"queued_tokens": 4000}, marks=pytest.mark.only("openai"))],
)
def test_a_request_too_large_by_itself_is_a_gap_and_holds_up_no_other(rig, cap):
    rig.write_samples(essays(9) | {"long": "word " * 5000 + "end"})
    rig.faults(**cap)
    now, gaps = rig.finish(), rig.table("gaps")
    assert (now.state, now.waiting, now.answered + now.gaps) == ("incomplete", 0, 30)
    assert all((gaps.ID1 == "long") | (gaps.ID2 == "long"))


@pytest.mark.parametrize("refused", [UPLOADING, CREATE])
def test_a_refusal_of_the_account_stops_the_study_and_makes_no_gaps(rig, refused):
    serve, refusal = rig.serve, ApiError(400, "Billing hard limit reached.", "billing_hard_limit_reached")
    rig.serve = lambda call, request: refusal.reply() if call == refused else serve(call, request)
    with pytest.raises(Stopped, match="Billing hard limit"):
        rig.begin()
    assert (rig.status().waiting, rig.calls.count(refused)) == (30, 1)
    rig.serve = serve
    rig.assert_complete(rig.run())


@pytest.mark.only("openai", "gemini")
def test_provider_files_can_be_kept_but_an_upload_that_became_no_batch_is_not(rig):
    rig.set(judge={"keep_provider_files": True})
    rig.faults(upload_accepted_drop=1, create_refused_500=1)
    assert rig.finish().state == "complete"
    upload, output = rig.box.files()
    assert (upload.id, output.purpose) == (rig.box.batches()[0].input_file_id, "batch_output")


def test_deletions_that_keep_failing_give_a_warning_and_let_the_run_end(rig):
    rig.set(limits={"poll_seconds": 0.01})
    rig.faults(delete_fails=1000)
    now = rig.finish()
    assert now.state == "complete"
    assert "still at the provider" in now.warnings[0]
    rig.wait(60)
    with rig.open() as study:
        assert next_action(study).task != Task.COLLECT
    rig.faults(delete_fails=0)
    rig.wait(HOUR)
    rig.assert_complete(now := rig.follow())
    assert now.warnings == []
