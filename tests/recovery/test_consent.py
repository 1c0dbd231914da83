"""Nothing is bought, and no result changes, until a person agrees to that purchase."""

import shutil

import pytest

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.policy.status import status
from pairwise_pipeline.steps.intake.consent import agree
from pairwise_pipeline.study.study import OpenStudy
from simulation.lab import Lab, essays
from tests.recovery.rig import HOUR

pytestmark = pytest.mark.only("openai")


def proposal(rig):
    with rig.open() as study:
        return agree(study, lambda _: False)


def copy_of(rig, name="backup"):
    rig.restart()
    copy = Lab.__new__(Lab)
    copy.folder, copy.texts = shutil.copytree(rig.folder, rig.folder.with_name(name)), rig.texts
    return copy


def test_edits_are_shown_with_their_cost_and_change_nothing_until_they_are_agreed_to(rig):
    before = rig.finish()
    texts = rig.texts | essays(2, start=50) | {"a_001": "Rewritten."}
    del texts["a_002"]
    touched = rig.table("judgments").query("ID1 in ['a_001', 'a_002'] or ID2 in ['a_001', 'a_002']")
    rig.write_samples(texts)
    shown = proposal(rig)
    assert shown.needs_consent and shown.estimate.expected_usd > 0
    assert (shown.edits.added, shown.edits.changed, shown.edits.removed) == (
        ["a_050", "a_051"],
        ["a_001"],
        ["a_002"],
    )
    assert shown.edits.set_aside == len(touched)
    assert (rig.follow(), len(rig.box.bill())) == (before, 30)
    now = rig.run()
    assert (now.state, now.set_aside, len(rig.box.bill())) == (
        "complete",
        len(touched),
        30 + shown.estimate.requests,
    )


def test_resuming_and_renaming_need_no_new_consent(rig):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    rig.write_samples({f"new {id_}": text for id_, text in rig.texts.items()})
    assert not proposal(rig).needs_consent


def test_the_dearer_route_is_taken_only_once_it_is_agreed_to(rig):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    rig.set(judge={"route": "live"})
    assert proposal(rig).news == ["Settings changed: route"]
    rig.assert_complete(rig.follow())
    assert set(rig.table("judgments").route) == {"batch"}


@pytest.mark.parametrize("dearer", [{"judge": {"route": "live"}}, {"limits": {"live_after_attempts": 1}}])
def test_the_live_route_needs_consent_while_the_last_batch_can_still_leave_gaps(rig, dearer):
    rig.begin()
    rig.set(**dearer)
    assert rig.status().waiting == 0
    assert proposal(rig).needs_consent


def test_a_backup_among_the_studies_takes_nothing_from_the_original(rig):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    backup, calls = copy_of(rig), len(rig.calls)
    assert "is a copy of" in backup.follow().next_step
    with pytest.raises(Stopped, match="is a copy of"):
        backup.begin()
    assert len(rig.calls) == calls
    rig.assert_complete(rig.follow())


def test_a_backup_stays_at_rest_after_its_original_is_deleted(rig):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    backup = copy_of(rig)
    backup.status()
    shutil.rmtree(rig.folder)
    assert (backup.follow().state, len(rig.box.batches())) == ("stopped", 1)
    assert backup.finish().state == "complete"


@pytest.mark.parametrize("how", ["rename", "copy, then delete"])
def test_a_moved_study_carries_on_and_the_backup_that_moved_with_it_does_not(rig, how):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    backup, studies = copy_of(rig), rig.folder.parent
    moved = studies.with_name("elsewhere")
    if how == "rename":
        studies.rename(moved)
    else:
        shutil.copytree(studies, moved)
        shutil.rmtree(studies)
    rig.folder, backup.folder = moved / "essays", moved / "backup"
    assert backup.follow().state == "stopped"
    rig.assert_complete(rig.follow())


@pytest.mark.parametrize("bring", [shutil.copytree, shutil.move])
def test_deciding_what_a_copied_or_moved_study_does_next_writes_nothing(rig, bring):
    rig.begin()
    rig.restart()
    with OpenStudy(bring(rig.folder, rig.folder.with_name("elsewhere"))) as study:
        before = study.snapshot(), set(study.folder.rglob("*"))
        assert status(study).state == ("running" if bring is shutil.move else "stopped")
        assert (study.snapshot(), set(study.folder.rglob("*"))) == before


def test_a_finished_studys_copy_can_be_run_as_a_study_of_its_own(rig, monkeypatch):
    # In PostgreSQL the two would share one ledger, so there it is refused.
    monkeypatch.delenv("PAIRWISE_DATABASE_URL", raising=False)
    rig.finish()
    copy = copy_of(rig)
    with (copy.folder / "samples.csv").open("a") as file:
        file.write("late,A late essay.\n")
    assert copy.follow().answered == 30
    assert copy.finish().answered > 30 == rig.follow().answered


def test_a_changed_server_is_refused_until_a_person_confirms_that_it_is_the_same(rig, dead_url):
    rig.set(judge={"base_url": dead_url}, pairs={"design": "adaptive"})
    rig.faults(batch_seconds=HOUR)
    rig.begin()
    rig.set(judge={"base_url": "http://127.0.0.1:1/v1"})
    with pytest.raises(InputError, match="--same-server"):
        rig.begin()
    now = rig.follow()
    assert (now.state, len(rig.box.batches())) == ("stopped", 1)
    assert now.answered == len(rig.box.bill()) > 0
    assert {headers["host"] for headers in rig.headers} == {dead_url.split("/")[2]}
    with rig.open() as study:
        agree(study, same_server=True)
    rig.assert_complete(rig.follow())
