"""What happens to people's folders, and what they do with several studies at once."""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.steps import control
from simulation.lab import cli, essays
from tests.grades.classes import LEVELS, pupils, save, study_of
from tests.report.studies import simulated, words


def test_restored_results_are_written_again(tmp_path):
    lab = simulated(tmp_path / "s", 10)
    lab.finish()
    old = shutil.copytree(lab.folder / "results", tmp_path / "backup")
    lab.set(pairs={"comparisons_per_sample": 9})
    lab.finish()
    newest = {name: (lab.folder / "results" / name).read_bytes() for name in ("judgments.csv", "scores.csv")}
    shutil.copytree(old, lab.folder / "results", dirs_exist_ok=True)
    assert cli("run", lab.folder).code == 0
    assert newest == {name: (lab.folder / "results" / name).read_bytes() for name in newest}
    assert "45 of 45 requests" in words((lab.folder / "results/report.html").read_bytes())


@pytest.mark.parametrize("task_names", ["xyz", "uvw"])
def test_renaming_and_reordering_buys_nothing_where_a_text_recurs_in_several_groups(tmp_path, task_names):
    def table(tasks, systems):
        texts = lambda at: [f"Answer {at}.", f"Reply {at}.", "I cannot help."]  # noqa: E731
        rows = [(t, *row) for at, t in enumerate(tasks) for row in zip(systems, texts(at), strict=True)]
        return pd.DataFrame(rows, columns=["task", "model", "text"])

    roles = {"group_column": "task", "system_column": "model"}
    lab = study_of(tmp_path / "s", table("xyz", "abc"), samples=roles)
    before = lab.finish()
    save(lab, table(task_names, "abd")[::-1])
    after = lab.finish()
    assert (after.answered, after.spent_usd, after.set_aside) == (before.answered, before.spent_usd, 0)


@pytest.mark.parametrize(
    ("judge", "kept"),
    [
        ({"model": "gpt-5.6-luna"}, False),
        ({"model": "gemini-2.5-flash"}, True),
        ({"model": "claude-haiku-4-5"}, True),
        ({"route": "live"}, True),
    ],
)
def test_a_whole_folder_from_between_two_rounds_buys_nothing_again_unasked(
    lab, sandbox, tmp_path, judge, kept
):
    """The mark beside the folder shows it or, if that is not `kept`, the provider's list."""
    lab.set(judge=judge, pairs={"design": "adaptive", "rounds": 2})
    lab.begin()
    with lab.open() as study:
        control.catch_up(study)
    backup = shutil.copytree(lab.folder, tmp_path / "backup")
    paid = lab.follow().answered
    shutil.rmtree(lab.folder)
    shutil.copytree(backup, lab.folder)
    if not kept:
        shutil.rmtree(lab.folder.parent / ".pairwise-progress")
    now = lab.finish()
    assert now.state == "stopped" and "older backup" in now.next_step and len(sandbox.bill()) == paid
    with lab.open() as study:
        control.reopen_gaps(study, live=False)
    assert lab.follow().state == "complete"


@pytest.mark.slow
def test_a_broken_study_is_named_and_the_others_carry_on(tmp_path):
    labs = {name: simulated(tmp_path / name, 6) for name in ("a", "damaged", "blocked", "z")}
    labs["damaged"].begin()
    (labs["damaged"].folder / ".pairwise/ledger.sqlite").write_bytes(b"not a database" * 100)
    (labs["blocked"].folder / "results").write_text("A file.")
    code, _, err = cli("run", tmp_path / "typo", *(lab.folder for lab in labs.values()), "--yes")
    assert code == 3 and all(f"{name}: " in err for name in ("typo", "damaged", "blocked"))
    assert labs["a"].published() and labs["z"].published()


def test_the_report_brings_its_tables_up_to_date_when_a_rival_has_collected_meanwhile(tmp_path):
    lab = simulated(tmp_path / "s", 8)
    lab.begin()
    with lab.open() as study:
        publish(study, "gaps", "judgments", "scores")
        control.catch_up(study)
        assert publish(study, "report")[0].answered == len(lab.table("judgments")) == 24


def test_a_read_only_archive_is_read_and_never_run(tmp_path, monkeypatch):
    labs = [simulated(tmp_path / "archive" / name, 8) for name in "ab"]
    for lab in labs:
        lab.finish()
    before = {path: path.is_file() and path.read_bytes() for path in (tmp_path / "archive").rglob("*")}
    # The superuser may write anywhere, so the answer of the system is what is changed.
    monkeypatch.setattr(os, "access", lambda path, _: "archive" not in Path(path).parts)
    assert "complete" in cli("status", labs[0].folder).out and len(pp.Study(labs[0].folder).scores) == 8
    assert cli("compare", *(lab.folder for lab in labs), "--out", tmp_path / "out").code == 0
    assert "read-only" in cli("run", labs[0].folder, "--yes").err
    assert before == {
        path: path.is_file() and path.read_bytes() for path in (tmp_path / "archive").rglob("*")
    }


@pytest.mark.slow
def test_another_cohort_under_the_old_folders_name_leaves_the_scale_alone(tmp_path):
    study_of(tmp_path / "autumn", pupils(12)).finish()
    lab = study_of(tmp_path / "spring", pupils(12, "spring"), scale={"anchor": "../autumn"})
    paid, scores = lab.finish().spent_usd, lab.table("scores")
    shutil.rmtree(tmp_path / "autumn")
    study_of(tmp_path / "autumn", pupils(12, "another year")).finish()
    assert lab.finish().spent_usd == paid and lab.table("scores").equals(scores)
    lab.set(scale={"match_column": "student"})
    assert "now holds another study" in cli("estimate", lab.folder).err
    later = study_of(
        tmp_path / "summer", pupils(4), scale={"anchor": "../autumn"}, samples={"context_column": "student"}
    )
    assert "whose judge was shown no context" in cli("estimate", later.folder).err


@pytest.mark.slow
def test_a_sibling_of_another_trait_drops_the_marks_and_compare_skips_its_own_output(tmp_path):
    marked = {"samples": {"reference_column": "mark"}, "grades": {"levels": LEVELS}}
    lab = study_of(tmp_path / "a", pupils(10), **marked)
    assert "Left out the marks" in cli("init", tmp_path / "b", "--like", lab.folder, "--trait", "voice").out
    settings = (tmp_path / "b/study.toml").read_text()
    assert "\nreference_column" not in settings and "[grades]" not in settings
    assert cli("run", lab.folder, tmp_path / "b", "--yes").code == 0
    assert [cli("compare", *sorted(tmp_path.glob("[a-z]*"))).code for _ in range(2)] == [0, 0]


def test_a_long_context_is_stored_once_and_groups_that_open_alike_are_told_apart(tmp_path):
    tasks = [f"{'Read the source. ' * 3000}Question {n}." for n in range(2)]
    table = pupils(40).assign(task=tasks * 20)
    lab = study_of(tmp_path / "s", table, samples={"context_column": "task", "group_column": "task"})
    lab.set(pairs={"design": "balanced", "comparisons_per_sample": 2})
    assert tasks[0] in pp.Study(lab.folder).prompt()
    lab.finish()
    assert (lab.folder / ".pairwise/ledger.sqlite").stat().st_size < 1_000_000
    assert lab.table("scores")["task"].str.len().max() < 300
    assert all(f"Question {n}." in words((lab.folder / "results/report.html").read_bytes()) for n in range(2))
    lab.set(trait={"context": "x" * 500_001})
    assert "at most 500000 characters" in cli("estimate", lab.folder).err


def test_the_report_names_no_teacher_and_holds_no_context_and_the_anchors_are_no_formulas(tmp_path):
    lab = simulated(
        tmp_path / "s", trait={"context": "SECRET task"}, people={"path": "p.csv", "without": ["SECRET0"]}
    )
    lab.write_samples({f"={id_}": text for id_, text in essays(8).items()})
    pairs = [(a, b) for a in lab.texts for b in lab.texts if a < b]
    rows = [(f"SECRET{n}", *pair[:: -1 if n == 4 else 1]) for n in range(5) for pair in pairs]
    pd.DataFrame(rows, columns=["judge", "winner", "loser"]).to_csv(lab.folder / "p.csv", index=False)
    lab.finish()
    page = (lab.folder / "results/report.html").read_text("utf-8")
    assert "SECRET" not in page and "1 disagrees with the rest" in page
    assert '"SECRET4" is contrary' in cli("run", lab.folder).out
    assert all(line.startswith("'=") for line in cli("anchors", lab.folder).out.split())


@pytest.mark.parametrize("kind", [int, str])
def test_python_takes_tables_and_studies_and_gives_ids_back_as_they_came(tmp_path, kind):
    samples = pupils(8).assign(ID=list(map(kind, range(1, 9))))[["ID", "text"]]
    pairs = pd.DataFrame([(a, b) for a in samples.ID for b in samples.ID if a < b], columns=["ID1", "ID2"])
    options = {
        "provider": "sandbox",
        "limits": {"poll_seconds": 0.01},
        "sandbox": {"batch_seconds": 0},
        "quiet": True,
    }
    for _ in range(2):
        study = pp.Study.create(
            tmp_path / "a", samples, pairs=pairs, people=pairs.assign(winner=pairs.ID1), **options
        )
    assert study.reliability is None
    study.run(quiet=True)
    assert len(study.scores.merge(samples, on="ID")) == 8 and 0 <= study.reliability <= 1
    assert len(study.judgments.merge(samples, left_on="better_id", right_on="ID")) >= 28
    assert study.scores["people_score"].notna().all()
    assert pp.Study.create(tmp_path / "b", samples, scale=study, **options).estimate().requests > 48
