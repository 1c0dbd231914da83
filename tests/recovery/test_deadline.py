"""Finishing in time, as cheaply as that allows.

DEADLINE_STUDIES sets how many random studies are run for each provider, and DEADLINE_SAMPLES their size.
`pytest -s` shows their totals.
"""

import math
import os
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from random import Random

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.steps.intake.consent import agree
from simulation.lab import essays
from tests.recovery.rig import ASKS, CREATE, HOUR, rigged


def in_hours(hours):
    return datetime.fromtimestamp(round(time.time() + hours * HOUR), UTC)


def routes(rig):
    return set(rig.table("judgments").route)


def cancels(rig):
    return [call for call in rig.calls if "cancel" in call]


def due_in(rig, hours, **limits):
    rig.set(limits={"deadline": (deadline := in_hours(hours)), "poll_seconds": 600, **limits})
    return deadline.timestamp()


def test_a_distant_deadline_changes_nothing_but_the_most_that_it_can_cost(rig):
    plain = rig.estimate()
    due_in(rig, 100)
    ahead = rig.estimate()
    assert ahead.expected_usd == plain.expected_usd and plain.deadline_usd is None
    assert ahead.deadline_usd == pytest.approx(2 * plain.expected_usd)
    assert ahead.high_usd >= 2 * plain.high_usd and any("running" in line for line in ahead.warnings)
    rig.assert_complete(rig.finish())
    assert routes(rig) == {"batch"}


@pytest.mark.only("openai", "gemini")
@pytest.mark.slow
def test_flex_takes_over_when_a_batch_might_be_late_and_live_when_flex_has_no_room(rig):
    deadline = due_in(rig, 3)
    rig.faults(flex="no_room")
    rig.begin()
    assert rig.steps(2).spent_usd == 0
    rig.assert_complete(rig.follow())
    assert routes(rig) == {"live"} and deadline - HOUR < time.time() < deadline and CREATE not in rig.calls


@pytest.mark.only("anthropic")
def test_without_flex_a_slow_batch_is_cancelled_in_time_and_later_rounds_go_live(rig):
    rig.set(pairs={"design": "adaptive", "comparisons_per_sample": 6})
    deadline = due_in(rig, 6)
    rig.faults(batch_seconds=12 * HOUR)
    rig.assert_complete(rig.finish())
    assert routes(rig) == {"batch", "live"} and time.time() < deadline and rig.calls.count(CREATE) == 1


def test_a_deadline_that_is_added_later_waits_for_agreement_and_destroys_no_answer(rig):
    rig.faults(batch_seconds=20 * HOUR)
    rig.begin()
    rig.steps(2)
    deadline = due_in(rig, 1)
    rig.steps(4)
    assert not cancels(rig)
    with rig.open() as study:
        proposal = agree(study)
    assert proposal.needs_consent
    rig.assert_complete(rig.follow())
    if rig.provider == "gemini":
        assert not cancels(rig) and any("destroy" in line for line in proposal.estimate.warnings)
    else:
        assert cancels(rig) and time.time() < deadline


@pytest.mark.only("anthropic")
def test_a_budget_that_does_not_cover_live_calls_starts_with_batches_and_says_so(rig):
    rig.set(judge={"max_output_tokens": 20})
    due_in(rig, 0.5, budget_usd=1.8 * rig.estimate().expected_usd)
    assert any("does not cover live calls" in line for line in rig.estimate().warnings)
    rig.assert_complete(now := rig.finish())
    assert now.batches[0]["route"] == "batch" and now.spent_usd <= now.budget_usd


@pytest.mark.parametrize(
    ("hours", "words", "route"),
    [(0.01, "not likely to be met", "live"), (-1, "one more day", "live"), (-30, "any effect", "batch")],
)
def test_a_deadline_that_cannot_be_met_is_named_before_anything_is_bought(rig, hours, words, route):
    due_in(rig, hours)
    ahead = rig.estimate()
    assert any(words in line for line in ahead.warnings) and ahead.route == route


@pytest.mark.only("openai")
def test_a_deadline_is_local_time_unless_it_has_an_offset(rig):
    for given in (datetime(2027, 3, 2, 9), "2027-03-02 09:00"):
        rig.set(limits={"deadline": given})
        with rig.open() as study:
            assert study.limits.deadline.timestamp() == time.mktime((2027, 3, 2, 9, 0, 0, 0, 0, -1))
    rig.set(limits={"deadline": "2027-03-02T09:00:00+05:00"})
    with rig.open() as study:
        assert study.limits.deadline.utcoffset() == timedelta(hours=5)
    for given in (datetime(2027, 3, 2).date(), "Friday", 5):
        rig.set(limits={"deadline": given})
        with pytest.raises(InputError, match="a day and a time"):
            rig.begin()


def random_study(rig, dice):
    """Batches take 10 minutes to 24 hours, a live call 1 to 6 seconds, and a flex call 1 to 15 minutes."""
    rig.write_samples(essays(int(os.environ.get("DEADLINE_SAMPLES", 20))))
    rig.set(
        judge={"input_price": 2, "output_price": 2},
        pairs={"design": "adaptive", "comparisons_per_sample": 12},
    )
    deadline, live_call, flex_call = (
        due_in(rig, dice.uniform(2, 30), poll_seconds=300),
        dice.uniform(1, 6),
        60 * 15 ** dice.random(),
    )

    def serve(call, request):
        request.chunks = list(request.chunks)
        if call == CREATE:
            expires = dice.random() < 0.2
            seconds = 24 * HOUR if expires else 600 * math.exp(dice.random() * math.log(144))
            rig.faults(batch_seconds=seconds, expire_over=0 if expires else None, cancel_seconds=600)
        elif call in ASKS:
            # The calls that are made at once share the time.
            rig.wait(flex_call / 64 if b'"flex"' in b"".join(request.chunks) else live_call / 16)
        return rig.box.handle(request)

    rig.serve = serve
    now = rig.finish()
    rig.assert_complete(now, now.planned)
    bill = rig.box.bill()
    assert len(bill) == now.answered
    return time.time() <= deadline, now.spent_usd * 1e6 / sum(c.input_tokens + c.output_tokens for c in bill)


def test_random_studies_meet_their_deadlines_and_buy_nothing_twice(tmp_path, provider):
    met, prices = Counter(), []
    for number in range(int(os.environ.get("DEADLINE_STUDIES", 2))):
        with rigged(tmp_path / str(number), provider) as rig:
            in_time, price = random_study(rig, Random(f"{provider} {number}"))
        met[in_time] += 1
        prices.append(price)
    print(f"\n{provider}: {met[True]} of {met.total()} in time, at {sum(prices) / len(prices):.2f} times the")
    print(f"batch price on average and {max(prices):.2f} at most")
    assert met[True] >= 0.99 * met.total() and max(prices) <= 2 + 1e-9
