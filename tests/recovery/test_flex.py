"""Live calls at the batch price."""

import pytest

from pairwise_pipeline.errors import InputError
from tests.recovery.rig import ASKS, CREATE, HOUR

with_flex = pytest.mark.only("openai", "gemini")


@pytest.fixture
def flex(rig):
    rig.set(judge={"route": "flex", "input_price": 2, "output_price": 2}, limits={"concurrency": 4})
    return rig


def rates(rig):
    """Each route, with the dollars that a million of its tokens cost."""
    judgments = rig.table("judgments")
    each = judgments.cost_usd * 1e6 / (judgments.input_tokens + judgments.output_tokens)
    return set(zip(judgments.route, each.round(6), strict=True))


@with_flex
def test_flex_calls_cost_what_a_batch_would(flex):
    on_flex = flex.estimate()
    flex.set(judge={"route": "batch"})
    in_batches = flex.estimate()
    assert (on_flex.expected_usd, on_flex.high_usd) == (in_batches.expected_usd, in_batches.high_usd)
    assert on_flex.most_hours < 1 and any('route = "flex"' in line for line in in_batches.warnings)
    flex.set(judge={"route": "flex"})
    flex.assert_complete(flex.finish())
    assert rates(flex) == {("flex", 1)} and CREATE not in flex.calls
    assert {charge.surcharge for charge in flex.box.bill()} == {"flex"}


@with_flex
def test_listed_prices_are_halved_even_where_the_list_has_no_flex_rate(rig):
    rig.set(judge={"route": "live"})
    live = rig.estimate().expected_usd
    rig.set(judge={"route": "flex"})
    assert rig.estimate().expected_usd == pytest.approx(live / 2)


@with_flex
def test_hours_with_no_room_use_up_no_attempt_and_never_bring_the_full_price(flex):
    flex.set(limits={"max_attempts": 1})
    flex.faults(flex="no_room")
    flex.begin()
    now = flex.steps(12)
    assert (now.state, now.gaps, now.spent_usd, now.unconfirmed_usd) == ("running", 0, 0, 0)
    assert "no room" in now.next_step and len(now.batches) > 3
    # Each of the four places asks about once a minute.
    assert len([call for call in flex.calls if call in ASKS]) < 100 * len(now.batches)
    flex.faults(flex="served")
    flex.assert_complete(flex.follow())
    assert rates(flex) == {("flex", 1)}


@with_flex
def test_a_project_that_bars_flex_stops_the_study_with_nothing_spent(flex):
    flex.faults(flex="barred")
    now = flex.finish()
    assert (now.state, now.gaps, flex.box.bill()) == ("stopped", 0, []) and "flex tier" in now.next_step
    flex.set(judge={"route": "batch"})
    flex.assert_complete(flex.retry())


@pytest.mark.only("openai")
@pytest.mark.parametrize(("tier", "rate"), [("default", 2), ("priority", 4)])
def test_a_server_that_ignores_the_tier_stops_the_study_and_is_priced_as_billed(flex, tier, rate):
    flex.faults(ignores_tier=True, project_tier=tier)
    now = flex.finish()
    assert now.state == "stopped" and 0 < now.answered <= 4 and "higher price" in now.next_step
    assert rates(flex) == {("flex", rate)}


@pytest.mark.only("anthropic")
def test_a_model_without_flex_is_refused(flex):
    with pytest.raises(InputError, match="no flex tier"):
        flex.begin()


@pytest.mark.only("openai")
def test_stragglers_go_live_where_flex_turns_out_to_be_barred(flex):
    flex.set(judge={"route": "batch"}, limits={"live_after_attempts": 1})
    flex.faults(expire_over=0, flex="barred")
    flex.assert_complete(flex.finish())
    assert rates(flex) == {("batch", 1), ("live", 2)}


@with_flex
def test_an_edit_from_flex_to_live_waits_for_agreement(flex):
    flex.faults(flex="no_room")
    flex.begin()
    flex.set(judge={"route": "live"})
    flex.wait(HOUR)
    assert flex.steps(3).spent_usd == 0
    flex.wait(HOUR)
    flex.assert_complete(flex.run())
    assert rates(flex) == {("live", 2)}
