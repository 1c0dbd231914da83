"""What reaches the server, as the roster and the settings change over a study's life."""

import pytest

from pairwise_pipeline.sandbox.judge import digest
from pairwise_pipeline.steps.intake.consent import agree
from simulation.lab import cli, essays
from tests.ledger.test_released import unpack

SIGNED = {id_: f"{text} I agree with Ida Lund." for id_, text in essays(6).items()}


def give_roster(lab):
    (lab.folder / "class.csv").write_text("ID,Name\na_000,Ida Lund\na_001,Bo Ek\n")
    lab.set(roster={"path": "class.csv"})


def received(sandbox, since=0):
    return {text for charge in sandbox.bill()[since:] for text in (charge.digest1, charge.digest2)}


def digests(texts, name="[name]"):
    return {digest(text.replace("Ida Lund", name)) for text in texts.values()}


@pytest.fixture
def lab(lab):
    lab.write_samples(SIGNED)
    return lab


def test_names_are_sent_only_when_masking_is_off(lab, sandbox):
    give_roster(lab)
    lab.set(samples={"mask_names": False})
    lab.finish()
    assert received(sandbox) == digests(SIGNED, "Ida Lund")


def test_a_started_study_keeps_its_texts_and_verdicts_and_masks_what_is_new(lab, sandbox):
    answered = lab.finish().answered
    give_roster(lab)
    with lab.open() as study:
        proposal = agree(study)
    assert not proposal.needs_consent and "keeps 6 texts with names" in str(proposal.edits.notes)
    assert (now := lab.finish()).answered == answered == len(sandbox.bill()) and not now.set_aside

    late = {"late": "A late essay, by Ida Lund and me."}
    lab.write_samples(SIGNED | late)
    assert not lab.finish().set_aside
    assert digests(late) <= received(sandbox, answered) <= digests(late) | digests(SIGNED, "Ida Lund")


def test_a_sample_that_comes_back_gets_its_verdicts_back_in_the_form_that_was_sent(lab, sandbox):
    with lab.open() as study:
        agree(study)
    give_roster(lab)
    answered = lab.finish().answered
    lab.write_samples(dict(list(SIGNED.items())[:-1]))
    assert lab.finish().set_aside
    lab.write_samples(SIGNED)
    assert lab.finish().answered >= answered and received(sandbox) == digests(SIGNED)


def test_a_rehearsal_does_not_fix_the_texts_for_the_real_judge(lab, sandbox):
    assert cli("pilot", lab.folder, "--pairs", 1).code == 0
    give_roster(lab)
    lab.finish()
    assert received(sandbox, 2) == digests(SIGNED)


def test_a_context_loses_names_too(lab):
    (lab.folder / "samples.csv").write_text(
        "ID,text,task\na_000,One,Reply to Bo Ek\na_001,Two,Reply to Bo Ek\n"
    )
    lab.set(samples={"context_column": "task"})
    give_roster(lab)
    assert "Reply to [name]" in cli("estimate", lab.folder, "--show-prompt").out


def test_a_released_study_whose_ids_are_names_loses_no_verdict_to_a_roster(tmp_path, sandbox):
    study = unpack("0.1.0-gaps", tmp_path / "old" / "essays")
    (study / "class.csv").write_text("ID,Name\na_000,School Because\na_001,Children Learn\n")
    with (study / "study.toml").open("a") as file:
        file.write('\n[roster]\npath = "class.csv"\n')
    assert cli("run", study).code == 3 and not sandbox.bill()
    assert '"set_aside": 0' in cli("status", study, "--json").out


def test_dagsters_history_gets_nothing_from_the_roster(lab, sandbox):
    import dagster as dg

    from pairwise_pipeline.definitions import pipeline

    (lab.folder / "class.csv").write_text("ID,Name,mark\na_000,Ida Lund,1\na_001,Bo Ek,2\nx,Una Absent,\n")
    lab.set(roster={"path": "class.csv"}, samples={"reference_column": "mark"}, grades={"levels": [1, 2]})
    with dg.DagsterInstance.ephemeral() as instance:
        instance.add_dynamic_partitions("studies", ["essays"])
        job = pipeline(str(lab.folder.parent)).resolve_job_def("run_study")
        run = job.execute_in_process(
            instance=instance, partition_key="essays", tags={"pairwise/agree": "all"}
        )
        history = repr(instance.all_logs(run.run_id))
    assert "gradebook.csv" in history and not any(name in history for name in ("Lund", "Bo Ek", "Absent"))
    assert "Una Absent" in (lab.folder / "results" / "report.html").read_text("utf-8")
