"""Costs against hand calculations, and the budget against the sandbox's bill."""

import pytest
from pytest import approx

from pairwise_pipeline.errors import InputError, Stopped
from simulation.lab import essays
from tests.recovery.rig import HOUR

# A dollar for each thousand tokens on the live route, and half of that in a batch.
DEAR = {"input_price": 1000, "output_price": 1000, "max_output_tokens": 100}


def billed(rig):
    return sum(
        (c.input_tokens + c.output_tokens) / (2000 if c.batch_id or c.surcharge == "flex" else 1000)
        for c in rig.box.bill()
    )


@pytest.mark.parametrize("endpoint", ["chat.completions", "responses"])
@pytest.mark.parametrize(("route", "factor"), [("batch", 1), ("live", 2)])
@pytest.mark.only("openai")
def test_cost_follows_cached_written_and_reasoning_tokens_and_counts_unusable_answers(
    rig, endpoint, route, factor
):
    rig.set(judge={"endpoint": endpoint, "route": route, "reasoning": "low"})
    rig.faults(cached_tokens=100, cache_write_tokens=40, reasoning_tokens=300, refusal_share=0.2)
    now, bill, judgments = rig.finish(), rig.box.bill(), rig.table("judgments")

    def by_hand(charge):
        plain = charge.input_tokens - 140
        return factor * (plain * 0.10 + 100 * 0.01 + 40 * 0.125 + charge.output_tokens * 0.60) / 1e6

    assert len(bill) > 30
    assert set(judgments.reasoning_tokens) == {300}
    assert now.spent_usd == approx(sum(map(by_hand, bill))) == sum(batch["cost_usd"] for batch in now.batches)
    each = dict(zip(judgments.custom_id, judgments.cost_usd, strict=True))
    assert each == approx({charge.custom_id: by_hand(charge) for charge in bill if charge.verdict})


@pytest.mark.only("openai")
def test_the_long_context_tier_applies_to_each_line_and_never_to_a_sum(rig):
    rig.write_samples({"a": "é" * 350_000, "b": "é" * 250_000, "c": "c" * 100_000})
    rig.set(judge={"model": "gpt-5.6-sol"}, pairs={"design": "all", "reversed_share": 0.0})
    now = rig.finish()
    *short, long = sorted(rig.box.bill(), key=lambda charge: charge.input_tokens)
    assert sum(charge.input_tokens for charge in short) > 272_000 < long.input_tokens
    plain = sum(charge.input_tokens * 2.5 + charge.output_tokens * 15 for charge in short)
    assert now.spent_usd == approx((plain + long.input_tokens * 5 + long.output_tokens * 22.5) / 1e6)


@pytest.mark.only("openai")
def test_an_unknown_price_stops_a_study_before_it_starts_and_own_prices_let_it_run(rig):
    rig.set(judge={"model": "house-judge", "prompt_caching": "implicit"})
    with pytest.raises(InputError, match="input_price and output_price"):
        rig.begin()
    assert rig.calls == []
    rig.set(judge=DEAR)
    assert rig.finish().spent_usd == approx(billed(rig))


@pytest.mark.parametrize(
    ("model", "bytes_per_token"),
    [("claude-haiku-5-5", 2.5), ("claude-opus-4-7", 2.5), ("claude-haiku-4-5", 3.5)],
)
@pytest.mark.only("anthropic")
def test_the_first_estimate_counts_claudes_tokens_as_claude_does(rig, model, bytes_per_token):
    rig.write_samples({id_: text * 20 for id_, text in essays(10).items()})
    rig.set(judge={"model": model, "reasoning": "none"})
    rig.faults(tokens_per_byte=1 / bytes_per_token)
    ahead, now = rig.estimate(), rig.finish()
    assert ahead.input_tokens == approx(sum(charge.input_tokens for charge in rig.box.bill()), rel=0.02)
    assert ahead.expected_usd == approx(now.spent_usd, rel=0.03)


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.only("anthropic")
def test_a_workspaces_region_is_counted_and_then_expected(rig, route):
    rig.set(judge={"route": route, "reasoning": "none"})
    rig.faults(inference_geo="us")
    tried, ahead, now = rig.pilot(), rig.estimate(), rig.finish()
    listed = sum(
        (c.input_tokens * 0.1 + c.output_tokens * 0.5) / (2e6 if c.batch_id else 1e6) for c in rig.box.bill()
    )
    assert now.spent_usd == approx(1.1 * listed) == rig.table("judgments").cost_usd.sum()
    assert ahead.expected_usd == approx(now.spent_usd - tried.cost_usd, rel=0.02)


@pytest.mark.only("anthropic")
def test_the_budget_allows_for_a_region_before_any_answer_shows_it(rig):
    rig.write_samples({id_: text * 200 for id_, text in essays(20).items()})
    rig.set(judge=DEAR, limits={"budget_usd": 1e6})
    rig.set(limits={"budget_usd": (budget := 1.3 * rig.estimate().expected_usd)})
    rig.faults(inference_geo="us", tokens_per_byte=1)
    assert rig.finish().state == "over_budget"
    assert 0.9 * budget < 1.1 * billed(rig) <= budget


@pytest.mark.parametrize("endpoint", ["chat.completions", "responses"])
@pytest.mark.only("openai")
def test_live_calls_are_not_served_at_the_projects_dearer_tier(rig, endpoint):
    rig.set(judge=DEAR | {"route": "live", "endpoint": endpoint})
    rig.faults(project_tier="priority")
    assert rig.finish().spent_usd == approx(billed(rig))
    assert {charge.surcharge for charge in rig.box.bill()} == {None}


@pytest.mark.parametrize(
    ("judge", "per_million"),
    [
        ({"model": "gpt-5.6-luna"}, (0.4, 2.4)),
        ({"model": "gpt-5.5"}, (12.5, 75)),
        ({"input_price": 1, "output_price": 3}, (2, 6)),
    ],
)
@pytest.mark.only("openai")
def test_a_dearer_tier_that_is_served_all_the_same_is_counted_but_not_expected_of_batches(
    rig, judge, per_million
):
    rig.set(judge=judge | {"reasoning": "none"})
    rig.faults(project_tier="priority", ignores_tier=True)
    tried, ahead = rig.pilot(), rig.estimate()
    assert tried.cost_usd == approx(
        (tried.input_tokens * per_million[0] + tried.output_tokens * per_million[1]) / 1e6
    )
    assert ahead.expected_usd == approx(rig.finish().spent_usd - tried.cost_usd, rel=0.02)


def test_answers_cut_short_by_a_cap_do_not_forecast_uncapped_ones(rig):
    rig.set(judge={"reasoning": "medium"})
    assumed = rig.estimate().expected_usd
    rig.set(judge={"max_output_tokens": 16})
    assert rig.pilot().parsed == 0
    rig.set(judge={"max_output_tokens": None})
    assert (rig.estimate().observed_answers, rig.estimate().expected_usd) == (0, approx(assumed, rel=0.05))


def test_answers_without_usage_count_against_the_budget_at_their_high_estimate(rig):
    def without_usage(call, request):
        reply = rig.box.handle(request)
        reply.content = reply.content.replace(b'"usage', b'"other')
        return reply

    rig.set(judge={"route": "live", **DEAR}, limits={"budget_usd": 20})
    rig.serve = without_usage
    now = rig.finish()
    assert (now.state, now.spent_usd) == ("over_budget", 0)
    assert 0 < billed(rig) <= now.unconfirmed_usd <= 20


def test_nothing_is_sent_before_a_person_starts_the_study(rig):
    assert rig.estimate().requests == 30
    rig.cancel()
    assert rig.retry().state == rig.steps(3).state == "not_started"
    assert rig.calls == []


def test_a_study_that_cannot_fit_is_refused_and_a_raise_alone_does_not_start_it(rig):
    rig.set(judge=DEAR, limits={"budget_usd": 1})
    assert not rig.estimate().fits_budget
    with pytest.raises(Stopped, match="Raise budget_usd"):
        rig.begin()
    rig.set(limits={"budget_usd": 50})
    assert (rig.follow().state, rig.calls) == ("not_started", [])
    rig.assert_complete(rig.finish())


def test_what_is_in_flight_counts_at_its_high_estimate(rig):
    rig.set(judge=DEAR | {"max_output_tokens": 1000}, limits={"budget_usd": 20, "requests_per_batch": 5})
    rig.faults(batch_seconds=HOUR)
    rig.begin()
    rig.begin()
    sent = rig.box.batches()
    worst = sum(batch.input_tokens + 1000 * len(batch.custom_ids) for batch in sent) / 2000
    assert 5 < worst <= 20
    assert rig.steps(2).waiting > 0
    rig.faults(batch_seconds=0)
    rig.assert_complete(rig.follow())


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.parametrize(
    "hostile", [{"long_reasoning_share": 0.5}, {"reasoning_tokens": 15_000}, {"tokens_per_byte": 1}], ids=str
)
def test_the_bill_never_passes_the_budget_however_many_tokens_are_counted(rig, route, hostile):
    rig.write_samples({id_: text * 200 for id_, text in essays(20).items()})
    rig.set(judge={"route": route, "input_price": 10, "output_price": 10}, limits={"budget_usd": 4})
    rig.set(limits={"budget_usd": (budget := 1.3 * rig.estimate().expected_usd)})
    rig.faults(**hostile)
    now = rig.finish()
    assert now.state in ("over_budget", "stopped")
    assert 0 < now.spent_usd == approx(billed(rig) / 100)
    assert now.spent_usd <= budget


@pytest.mark.only("openai")
def test_a_default_study_of_1000_essays_is_one_batch_a_round_or_is_told_what_budget_would_be(rig):
    rig.write_samples({f"e{n}": f"Essay {n}. " + "Some ordinary words. " * 200 for n in range(1000)})
    rig.settings["pairs"] = {}
    rig.set()
    assert (rig.estimate().batches, rig.estimate().budget_for_whole_rounds_usd) == (4, None)
    rig.set(limits={"budget_usd": 10})
    tight = rig.estimate()
    assert tight.batches > 4 and f"budget_usd = {tight.budget_for_whole_rounds_usd}" in tight.warnings[-1]
    rig.set(limits={"budget_usd": tight.budget_for_whole_rounds_usd})
    rig.begin()
    assert (len(rig.box.batches()), rig.status().waiting) == (1, rig.status().unpaired)


@pytest.mark.parametrize(
    "path", ["batch", "live", "adaptive", "fallback", "retry", "retry_live", "new_samples"]
)
def test_the_budget_holds_on_every_path(rig, path):
    rig.set(
        judge=DEAR | {"max_output_tokens": 32, "route": "live" if path == "live" else "batch"},
        pairs={"design": "adaptive" if path == "adaptive" else "balanced"},
        limits={"live_after_attempts": 1 if path == "fallback" else None},
    )
    rig.set(limits={"budget_usd": (budget := 1.15 * rig.estimate().expected_usd)})
    rig.faults(no_tag_share=0 if path == "new_samples" else 0.45)
    now = rig.finish()
    if path == "new_samples":
        rig.write_samples(essays(20))
        with pytest.raises(Stopped, match="Raise budget_usd"):
            rig.run()
        now = rig.follow()
    elif path.startswith("retry"):
        now = rig.retry(live=path == "retry_live")
    assert now.state == ("complete" if path == "new_samples" else "over_budget")
    assert 0 < now.spent_usd == approx(billed(rig))
    assert billed(rig) <= budget
    rig.set(limits={"budget_usd": 100})
    rig.faults(no_tag_share=0)
    rig.follow()
    assert rig.retry().state == "complete"


@pytest.mark.only("openai", "anthropic")
def test_a_lowered_budget_stops_retries_but_not_collecting(rig):
    rig.faults(expire_batches=1)
    rig.begin()
    rig.set(limits={"budget_usd": 0})
    now = rig.follow()
    assert (now.state, now.answered, now.gaps, len(rig.box.batches())) == ("over_budget", 21, 9, 1)


@pytest.mark.only("openai", "anthropic")
def test_the_estimate_is_corrected_by_usage(rig):
    rig.set(judge=DEAR | {"reasoning": "low", "max_output_tokens": 3000}, limits={"budget_usd": 500})
    rig.faults(reasoning_tokens=2000, expire_batches=1, expire_share=0.5)
    assert "assumed" in rig.estimate().assumption
    rig.begin()
    rig.step()
    ahead, so_far = rig.estimate(), billed(rig)
    rig.follow()
    assert (ahead.requests, ahead.observed_answers) == (15, 15)
    assert ahead.high_usd > billed(rig) - so_far == approx(ahead.expected_usd, rel=0.01)


@pytest.mark.only("openai", "anthropic")
def test_status_gives_the_inventory_at_each_stage(rig):
    def figures(now):
        return now.planned, now.answered, now.in_flight, now.waiting, now.gaps

    rig.set(judge=DEAR, limits={"budget_usd": 500})
    rig.faults(expire_batches=1)
    rig.begin()
    assert figures(rig.status()) == (30, 0, 30, 0, 0)
    halfway, first_cost = rig.steps(1), billed(rig)
    assert figures(halfway) == (30, 21, 0, 0, 9)
    assert [(gap["reason"], gap["requests"]) for gap in halfway.gap_reasons] == [("batch_expired", 9)]
    now = rig.follow()
    assert (figures(now), now.cost_to_finish_usd, now.unconfirmed_usd) == ((30, 30, 0, 0, 0), 0, 0)
    assert halfway.spent_usd == approx(first_cost) == now.saved_by_retrying_gaps_usd
    assert halfway.cost_to_finish_usd == approx(billed(rig) - first_cost, rel=0.02)
