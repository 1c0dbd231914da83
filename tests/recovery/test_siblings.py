"""Studies that share an account's queue."""

import pytest

from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.steps.sending.poll import poll
from simulation.lab import Lab, do, essays
from tests.recovery.rig import HOUR

QUEUE = 5000


def sibling(rig, name, samples, start):
    lab = Lab(rig.folder.with_name(name))
    lab.write_samples(essays(samples, start))
    lab.set(judge=rig.settings["judge"], limits={"poll_seconds": 5 * HOUR, "listing_lag_seconds": None})
    return lab


def tick(studies):
    """The sensors, in the order that suits the first study best. Returns each one's state."""
    for study in studies:
        poll(study)
        while (action := next_action(study)).task not in (None, Task.PUBLISH):
            do(study, action.task)
            poll(study)
        yield action.state


def admitted(study):
    return [batch for batch in study.ledger.batches.all() if batch.answered]


@pytest.mark.only("openai")
@pytest.mark.parametrize("hidden", [False, True])
def test_siblings_take_turns_in_a_queue_that_one_of_them_could_fill_for_a_week(rig, hidden):
    rig.faults(queued_tokens=QUEUE, batch_seconds=20 * HOUR, hide_queue_limit=hidden)
    large, *small = sibling(rig, "large", 30, 0), sibling(rig, "b", 7, 100), sibling(rig, "c", 7, 200)
    large.set(limits={"queued_tokens": QUEUE})
    for lab in (large, *small):
        lab.begin()
    with large.open() as first, small[0].open() as second, small[1].open() as third:
        for _ in range(400):
            states = set(tick([first, second, third]))
            assert states <= {"running", "complete"}
            if states == {"complete"}:
                break
            rig.wait(5 * HOUR)
        assert states == {"complete"}
        theirs = admitted(first)
        for study in (second, third):
            ours = admitted(study)
            assert ours[0].created_at < theirs[3].created_at
            assert ours[-1].created_at < theirs[-1].created_at
            # Its 21 requests would fill the queue twice.
            assert len(ours) <= 4, [batch.requests for batch in ours]
    assert len(rig.box.bill()) == 90 + 21 + 21


def test_a_sibling_that_is_no_longer_run_holds_nobody_up_for_good(rig):
    rig.faults(queued_tokens=QUEUE, batch_seconds=600)
    rig.set(limits={"queued_tokens": QUEUE})
    rig.begin()
    other = sibling(rig, "abandoned", 7, 100)
    other.set(limits={"poll_seconds": 60})
    other.begin()
    with other.open() as study:
        rig.wait(60)
        list(tick([study]))
    assert "after abandoned" in rig.steps(15).next_step
    assert rig.follow().state == "complete"
