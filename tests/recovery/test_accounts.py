"""What the state of the user's account does to a study: workspaces, credit and billing."""

import pytest

from pairwise_pipeline.errors import InputError, Stopped
from tests.recovery.rig import CREATE, HOUR

WORKSPACE = "ANTHROPIC_WORKSPACE_ID"


def use_workspace(rig, workspace):
    rig.patch.setenv(WORKSPACE, workspace)
    rig.restart()


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.only("anthropic")
def test_a_key_for_several_workspaces_is_told_to_name_one_and_then_works(rig, route):
    rig.set(judge={"route": route}, limits={"max_attempts": 1})
    rig.faults(workspaces=["wrkspc_a", "wrkspc_b"])
    with pytest.raises(Stopped, match=f"Set {WORKSPACE}"):
        rig.begin()
    assert (rig.status().gaps, rig.status().unconfirmed_usd) == (0, 0)
    use_workspace(rig, " wrkspc_b\n")
    rig.assert_complete(rig.run())


@pytest.mark.only("anthropic")
def test_a_blank_workspace_is_not_sent_and_an_impossible_one_is_named(rig):
    use_workspace(rig, "“wrkspc_a”")
    with pytest.raises(InputError, match=WORKSPACE):
        rig.begin()
    use_workspace(rig, " ")
    rig.assert_complete(rig.finish())
    assert not any("anthropic-workspace-id" in headers for headers in rig.headers)


@pytest.mark.parametrize("later", ["wrkspc_b", ""])
@pytest.mark.parametrize("lost_reply", [0, 1])
@pytest.mark.only("anthropic")
def test_a_batch_is_found_collected_and_deleted_in_the_workspace_that_it_was_sent_to(rig, later, lost_reply):
    rig.faults(workspaces=["wrkspc_a", "wrkspc_b"], batch_seconds=HOUR / 4, create_accepted_drop=lost_reply)
    use_workspace(rig, "wrkspc_a")
    rig.begin()
    use_workspace(rig, later)
    rig.assert_complete(rig.follow())
    assert rig.calls.count(CREATE) == 1


@pytest.mark.only("anthropic")
def test_a_batch_is_cancelled_in_the_workspace_that_it_was_sent_to(rig):
    rig.faults(workspaces=["wrkspc_a", "wrkspc_b"], batch_seconds=HOUR)
    use_workspace(rig, "wrkspc_a")
    rig.begin()
    use_workspace(rig, "wrkspc_b")
    rig.cancel()
    assert [batch.status for batch in rig.box.batches()] == ["cancelled"]


@pytest.mark.only("anthropic")
def test_a_lost_batch_that_named_no_workspace_is_not_given_up_for_its_absence_from_one(rig):
    rig.faults(create_accepted_drop=1)
    rig.begin()
    rig.faults(workspaces=["wrkspc_b"])
    use_workspace(rig, "wrkspc_b")
    assert "another key or workspace" in rig.follow().next_step
    assert rig.calls.count(CREATE) == 1


@pytest.mark.parametrize("code", ["insufficient_quota", "project_spend_limit_exceeded"])
def test_a_lack_of_credit_stops_the_study_and_is_not_taken_for_a_full_queue(rig, code):
    rig.faults(no_credit=True, no_credit_code=code)
    with pytest.raises(Stopped, match=r"quota|credit|spend"):
        rig.begin()
    assert (rig.status().state, rig.status().waiting) == ("stopped", 30)
    rig.faults(no_credit=False)
    rig.assert_complete(rig.run())
    assert [len(batch.custom_ids) for batch in rig.box.batches()] == [30]


@pytest.mark.parametrize("route", ["batch", "live"])
@pytest.mark.only("gemini")
def test_requests_that_meet_the_spending_cap_are_not_sent_again_unasked(rig, route):
    rig.set(judge={"route": route})
    rig.faults(no_credit_share=1, no_credit_code="project_spend_limit_exceeded")
    now = rig.finish()
    assert now.state == "stopped" and "spending cap" in now.next_step
    assert set(rig.table("gaps").attempts) == {1}


@pytest.mark.only("gemini")
def test_the_free_tier_is_named_as_the_cause(rig):
    rig.faults(free_tier=True)
    with pytest.raises(Stopped, match="The free tier has no batches"):
        rig.begin()
    assert (rig.status().waiting, rig.status().gaps) == (30, 0)
