"""Another model starts to answer under the study's name for it."""

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.answers import Answer, Outcome
from pairwise_pipeline.ledger.rows import Batch
from pairwise_pipeline.steps.sending.other_models import record_verdicts
from simulation.lab import Lab, essays

one_provider = pytest.mark.only("anthropic")


def changes_after_the_first_round(rig, **judge):
    """Returns the verdicts of that round."""
    rig.set(judge=judge, pairs={"design": "adaptive", "rounds": 3})
    rig.begin()
    first = len(rig.box.bill())
    rig.faults(answered_by="newer")
    return first


@pytest.mark.parametrize("route", ["batch", "live"])
def test_its_verdicts_stay_out_of_the_scores_until_a_person_says_that_it_is_the_same(rig, route):
    first = changes_after_the_first_round(rig, route=route)
    now, bill = rig.follow(), rig.box.bill()
    assert (now.state, now.answered, now.gaps) == ("stopped", first, len(bill) - first)
    assert now.unpaired and "to newer-simulated" in now.next_step
    assert rig.table("scores").comparisons.sum() == 2 * first
    gaps = rig.table("gaps")
    assert set(gaps.reason) == {"other_model"} and gaps.next_step.str.contains("--same-model").all()
    assert rig.run().state == "stopped" and rig.box.bill() == bill

    rig.assert_complete(now := rig.run(same_model=True))
    assert rig.table("judgments").model.nunique() == 2 and "counted as one judge's" in now.warnings[0]


@one_provider
def test_retry_asks_the_first_model_again_once_it_is_back(rig):
    changes_after_the_first_round(rig)
    held = rig.follow().gaps
    assert rig.retry().state == "stopped"
    rig.faults(answered_by=None)
    now = rig.retry()
    assert (now.state, now.warnings, len(rig.box.bill())) == ("complete", [], 30 + 2 * held)
    assert set(rig.table("judgments").model) == {"claude-haiku-5-5-simulated"}


@one_provider
def test_the_live_route_stops_within_the_calls_in_flight(rig):
    rig.set(judge={"route": "live"}, limits={"concurrency": 2})
    rig.pilot(2)
    rig.faults(answered_by="newer")
    assert rig.finish().state == "stopped"
    assert len(rig.box.bill()) <= 4 + 2


@one_provider
def test_a_confirmation_covers_only_the_models_that_have_answered(rig):
    changes_after_the_first_round(rig)
    rig.follow()
    rig.faults(answered_by="newest")
    now = rig.run(same_model=True)
    assert now.state == "stopped" and "to newest-simulated" in now.next_step


@one_provider
def test_a_confirmation_does_not_resume_a_cancelled_study(rig):
    changes_after_the_first_round(rig)
    rig.follow()
    rig.cancel()
    bill, now = rig.box.bill(), rig.run(same_model=True)
    assert (now.state, now.answered, rig.box.bill()) == ("paused", len(bill), bill)


@one_provider
def test_held_verdicts_outlast_a_pilot_and_an_edit_of_the_judge(rig):
    rig.pilot(2)
    rig.faults(answered_by="newer")
    assert rig.finish().gaps == 26
    with pytest.raises(InputError, match="has started"):
        rig.pilot(2)
    rig.set(judge={"reasoning": "low"})
    with pytest.raises(InputError, match="Change it back"):
        rig.begin()
    rig.set(judge={"reasoning": None})
    rig.assert_complete(rig.run(same_model=True))


@one_provider
def test_a_judge_that_is_chosen_after_a_pilot_is_no_change(rig):
    rig.pilot(2)
    rig.set(judge={"model": "claude-sonnet-5-5"})
    assert (rig.finish().state, rig.status().warnings) == ("complete", [])


@pytest.mark.parametrize(
    ("names", "held"),
    [
        (["m", "m-2026-10-01", "m", None], []),
        (["m", "m-2026-10-01", "m-2026-12-01"], [2]),
        (["m-20261001", "m", "m-20261201"], [2]),
        ([None, "m", "m-lite"], [2]),
    ],
)
def test_a_snapshot_differs_from_another_but_not_from_a_name_without_a_date(lab, names, held):
    with lab.open() as study:
        batch = Batch._make([1] * len(Batch._fields))
        answers = [Answer("id", Outcome.VERDICT, name, verdict=1) for name in names]
        assert [n for n, answer in enumerate(answers) if record_verdicts(study, batch, [(n, answer)])] == held


def test_a_new_term_must_have_the_model_that_made_the_old_scale(lab, sandbox):
    lab.finish()
    spring = Lab(lab.folder.with_name("spring"))
    spring.write_samples(essays(6, start=50))
    spring.set(scale={"anchor": "../essays"})
    sandbox.faults.answered_by = "newer"
    now = spring.finish()
    assert (now.state, now.answered) == ("stopped", 0) and "--same-model" in now.next_step

    spring.set(scale={"anchor": None})
    spring.begin()
    spring.begin(same_model=True)
    assert (spring.follow().state, spring.status().warnings) == ("complete", [])
    spring.set(scale={"anchor": "../essays"})
    with pytest.raises(InputError, match="this study's came from newer-simulated"):
        spring.begin()
