"""The live route, the fallback to it, and the pilot."""

import threading
import time
from collections import Counter
from urllib.parse import unquote

import pytest

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.sandbox.wire import Reply, rate_limit, server_error
from pairwise_pipeline.steps import control
from pairwise_pipeline.study.study import OpenStudy
from tests.recovery.rig import ASKS, ENDPOINTS, HOUR


@pytest.fixture
def live(rig):
    rig.set(judge={"route": "live"}, limits={"concurrency": 4})
    return rig


def asked(request):
    return unquote(request.headers.get("x-client-request-id", ""))


@pytest.mark.parametrize("endpoint", ENDPOINTS)
@pytest.mark.parametrize("structured", [False, True])
def test_adaptive_rounds_run_live_through_passing_failures(live, endpoint, structured):
    live.set(judge={"endpoint": endpoint, "structured_output": structured}, pairs={"design": "adaptive"})
    live.faults(server_error_share=0.1, rate_limit_share=0.1, http_timeout_share=0.05, absent_share=0.05)
    live.assert_complete(live.finish())
    judgments = live.table("judgments")
    assert (set(judgments.route), live.box.batches()) == ({"live"}, [])
    assert judgments["round"].nunique() > 1
    assert set(judgments.content.str.startswith("{")) == {structured}


def test_thinking_is_kept_and_not_searched_for_the_verdict(live):
    live.set(judge={"include_thoughts": live.provider != "openai"})
    live.faults(think_share=1)
    live.assert_complete(live.finish())
    assert live.table("judgments").thoughts.str.contains("My first thought").all()


def test_calls_reach_the_set_concurrency_and_never_exceed_it(live):
    together, open_calls, seen = threading.Barrier(4), set(), []

    def serve(call, request):
        if call not in ASKS:
            return live.box.handle(request)
        open_calls.add(asked(request))
        seen.append(len(open_calls))
        together.wait(60)
        open_calls.remove(asked(request))
        return live.box.handle(request)

    live.set(pairs={"comparisons_per_sample": 8})
    live.serve = serve
    live.assert_complete(live.finish(), 40)
    assert max(seen) == 4


@pytest.mark.parametrize("retry_after", [45, HOUR])
def test_no_call_is_made_before_retry_after_and_none_counts_as_an_attempt(live, retry_after):
    times = []

    def serve(call, request):
        times.append(time.time())
        return rate_limit().reply(retry_after) if len(times) == 5 else live.box.handle(request)

    live.set(limits={"concurrency": 1, "max_attempts": 1})
    live.serve = serve
    live.assert_complete(live.finish())
    assert retry_after <= times[5] - times[4] < retry_after + 200


def test_calls_slow_down_to_what_the_server_takes(live):
    live.set(limits={"concurrency": 16, "max_attempts": 1})
    live.faults(max_concurrency=2, latency=0.01)
    live.assert_complete(live.finish())
    assert live.box.calls.turned_away < 40


@pytest.mark.parametrize(
    "reply",
    [
        lambda: Reply(broken="refuse"),
        lambda: Reply(broken="drop"),
        server_error(503).reply,
        server_error(504).reply,
    ],
    ids=["refused", "dropped", "503", "504"],
)
def test_an_outage_uses_up_no_attempts_and_next_to_no_budget(live, reply):
    serve = live.serve
    live.set(limits={"max_attempts": 1})
    live.serve = lambda call, request: serve(call, request) if len(live.calls) <= 10 else reply()
    live.begin()
    cut_at_first, now = live.status().unconfirmed_usd, live.steps(25)
    assert (now.state, now.gaps, now.unconfirmed_usd) == ("running", 0, cut_at_first)
    live.serve = serve
    live.assert_complete(live.follow())


def test_requests_that_always_break_the_server_become_gaps_and_hold_up_no_other(live):
    serve = live.serve
    live.serve = lambda call, request: (
        server_error().reply() if "4" in asked(request).split("_") else serve(call, request)
    )
    now, gaps = live.finish(), live.table("gaps")
    assert (now.state, now.answered + now.gaps, set(gaps.attempts)) == ("incomplete", 30, {5})
    assert all((gaps.ID1 == "a_003") | (gaps.ID2 == "a_003"))


def test_a_dropped_reply_is_asked_again_and_counted_as_unconfirmed(live):
    live.faults(call_accepted_drop=3)
    now = live.finish()
    assert (now.state, len(live.box.bill())) == ("complete", 33)
    assert now.unconfirmed_usd >= 3 / 30 * now.spent_usd


def test_a_refused_key_stops_the_study_and_makes_no_gaps(live):
    live.faults(required_key="another")
    with pytest.raises(Stopped, match="API key"):
        live.begin()
    assert (live.status().state, live.status().waiting) == ("stopped", 30)
    live.use_key("another")
    live.assert_complete(live.run())


def test_cancel_stops_the_calls_and_keeps_those_in_flight(live):
    def cancel():
        with OpenStudy(live.folder) as study:
            control.cancel(study)

    def serve(call, request):
        if call in ASKS and live.calls.count(call) == 10:
            rival.start()
            with OpenStudy(live.folder) as study:
                while not study.ledger.study().hold:
                    time.sleep(0.01)
        return live.box.handle(request)

    live.set(limits={"concurrency": 1})
    rival, live.serve = threading.Thread(target=cancel), serve
    live.begin()
    rival.join()
    now = live.follow()
    assert (now.state, now.answered, now.unconfirmed_usd) == ("paused", 10, 0)
    live.assert_complete(live.retry())


@pytest.mark.only("openai", "anthropic")
def test_stragglers_leave_the_batches_after_so_many_attempts_by_flex_where_there_is_one(rig):
    rig.set(judge={"input_price": 2, "output_price": 2}, limits={"live_after_attempts": 2})
    rig.faults(expire_over=0)
    rig.assert_complete(rig.finish())
    judgments, (_, second) = rig.table("judgments"), rig.box.batches()
    assert set(judgments.custom_id[judgments.route != "batch"]) == set(second.expired_custom_ids)
    rates = judgments.cost_usd * 1e6 / (judgments.input_tokens + judgments.output_tokens)
    quick = ("flex", 1) if rig.provider == "openai" else ("live", 2)
    assert set(zip(judgments.route, rates.round(6), strict=True)) == {("batch", 1), quick}


def test_retry_live_shows_the_extra_cost_and_never_takes_a_request_of_an_open_batch(rig):
    rig.set(limits={"requests_per_batch": 15, "max_attempts": 1})
    rig.faults(expire_batches=1, batch_seconds=HOUR, finalizing_seconds=HOUR)
    rig.begin()
    rig.wait(HOUR + 1)
    with rig.open() as study:
        control.catch_up(study)
        ahead = control.preview_retry(study, live=True)
    assert ahead.extra_usd == pytest.approx(ahead.gaps_usd / 2)
    assert not set(ASKS) & set(rig.calls)
    rig.assert_complete(rig.retry(live=True))
    went_live = sorted(charge.custom_id for charge in rig.box.bill() if not charge.batch_id)
    assert went_live == sorted(rig.box.batches()[0].expired_custom_ids)
    assert len(went_live) == ahead.gaps > 0


@pytest.mark.parametrize("design", ["balanced", "adaptive"])
def test_a_pilot_asks_both_orders_once_starts_nothing_and_is_reused(rig, design):
    rig.set(pairs={"design": design})
    tried, bill = rig.pilot(3), rig.box.bill()
    assert (tried.parsed, tried.pairs_in_both_orders) == (6, 3)
    assert tried.input_tokens == sum(charge.input_tokens for charge in bill)
    assert {(c.digest1, c.digest2) for c in bill} == {(c.digest2, c.digest1) for c in bill}
    assert rig.pilot(3) == tried
    assert (rig.follow().state, rig.box.bill(), rig.estimate().observed_answers) == ("not_started", bill, 6)
    assert rig.pilot(4).parsed == 8
    rig.assert_complete(rig.finish())
    assert Counter(rig.table("judgments").route) == {"live": 8, "batch": 22}
    with pytest.raises(InputError, match="has started"):
        rig.pilot()


@pytest.mark.parametrize("killed", [False, True])
def test_the_judge_can_change_after_a_pilot_whose_answers_then_count_only_as_spent(rig, killed):
    def die(call, request):
        if call in ASKS and rig.calls.count(call) == 4:
            raise SystemExit
        return rig.box.handle(request)

    rig.set(limits={"concurrency": 1})
    if killed:
        rig.serve = die
        with pytest.raises(SystemExit):
            rig.pilot()
    else:
        rig.pilot()
    rig.set(judge={"model": "gpt-6-luna"})
    now = rig.finish()
    assert (now.state, now.answered) == ("complete", 30)
    rig.assert_matches([charge for charge in rig.box.bill() if charge.batch_id])
    assert now.spent_usd > rig.table("judgments").cost_usd.sum() * 1.1


def test_what_a_pilot_left_unanswered_goes_by_the_studys_own_route(rig):
    rig.faults(no_tag_share=1)
    assert rig.pilot().parsed == 0
    rig.faults(no_tag_share=0)
    rig.assert_complete(rig.finish())
    assert set(rig.table("judgments").route) == {"batch"}


def test_what_pilots_gave_up_on_gets_fresh_attempts_in_the_study(rig):
    rig.faults(bad_request_share=1)
    assert rig.pilot(1).parsed == 0
    rig.faults(bad_request_share=0)
    rig.assert_complete(rig.finish())


@pytest.mark.parametrize("real_first", [False, True])
def test_simulated_and_real_answers_never_share_a_study(rig, real_first):
    def as_if_real(call, request):
        reply = rig.box.handle(request)
        del reply.headers["x-simulated"]
        reply.content = b"".join(reply.chunks()).replace(b"-simulated", b"-2026-0101")
        return reply

    servers = [as_if_real, rig.serve]
    rig.serve, other = servers if real_first else reversed(servers)
    rig.pilot(3)
    rig.serve, first = other, rig.serve
    rig.restart()
    with pytest.raises(Stopped, match="do not make one scale"):
        rig.begin()
    now = rig.follow()
    assert (now.state, now.simulated, len(rig.box.bill())) == ("stopped", not real_first, 6)
    rig.serve = first
    rig.restart()
    assert rig.run().answered == 30


def test_a_pilot_after_a_fruitless_start_asks_only_its_own_pairs(rig):
    rig.set(limits={"live_after_attempts": 1})
    rig.faults(bad_request_share=1)
    rig.finish()
    rig.faults(bad_request_share=0)
    assert rig.pilot(2).parsed == len(rig.box.bill()) == 4
    rig.assert_complete(rig.finish())


def test_a_pilot_keeps_to_the_budget(rig):
    rig.set(
        judge={"input_price": 1000, "output_price": 1000, "max_output_tokens": 16}, limits={"budget_usd": 2}
    )
    with pytest.raises(Stopped, match="budget"):
        rig.pilot(5)
    assert 0 < sum(charge.input_tokens + charge.output_tokens for charge in rig.box.bill()) <= 2000


@pytest.mark.only("openai")
def test_a_local_model_needs_no_key_no_price_and_no_budget(live, monkeypatch, dead_url):
    monkeypatch.delenv("OPENAI_API_KEY")
    live.set(judge={"model": "smol:360m", "base_url": dead_url}, limits={"budget_usd": 0})
    live.assert_complete(now := live.finish())
    assert now.spent_usd == 0
