"""Handing work to teachers, and taking their files back."""

import re
import shutil
from collections import Counter

import pandas as pd
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.publish.outputs import closing_notes
from simulation.lab import cli
from tests.classes.platforms import answer, by_rank, questions
from tests.grades.classes import LEVELS, pupils, save, study_of

TABLE = pupils(36)


@pytest.fixture
def lab(tmp_path):
    lab = study_of(
        tmp_path / "class",
        TABLE[["ID", "text"]],
        grades={"levels": LEVELS},
        sandbox={"sigma": 5, "batch_seconds": 0},
    )
    lab.finish()
    return lab


def true_mark(text):
    return TABLE.set_index("text")["mark"][text]


def notes(lab):
    with lab.open() as study:
        return " ".join(closing_notes(study))


def test_marks_and_pairs_count_once_with_no_setting_and_no_call(lab):
    spent, study = lab.status().spent_usd, pp.Study(lab.folder)
    ann, ben = study.assign(["Ann", "Ben"], marks=6, pairs=20)
    assert not {key for key, _ in questions(ann)} & {key for key, _ in questions(ben)}
    assert not set(re.findall(r"\w+", ann.read_text("utf-8"))) & set(TABLE["ID"])
    answer(ann, true_mark)
    answer(ann, true_mark, "Ann.answers (1).json")
    answer(ben, true_mark).rename(lab.folder / "from ben.json")
    assert lab.finish().spent_usd == spent
    scores = study.scores.set_index("ID").loc[TABLE["ID"]].reset_index()
    marked = scores["mark"].notna()
    assert marked.sum() == 12 and scores["final_grade"][marked].tolist() == TABLE["mark"][marked].tolist()
    assert scores["final_grade"][~marked].equals(scores["grade"][~marked])
    assert (scores["final_grade"] == TABLE["mark"]).mean() > 0.7
    assert study.judges.set_index("judge")["judgments"].to_dict() == {"Ann": 20, "Ben": 20}
    assert "gave 12 marks and 40 judgments" in notes(lab)

    earlier = {frozenset(key.split()) for key, _ in questions(ann)}
    study.assign("Ann", marks=6, pairs=20)
    assert not earlier & {frozenset(key.split()) for key, _ in questions(ann)}
    lab.set(people={"without": ["Ben"]})
    lab.finish()
    assert "gave 6 marks and 20 judgments" in notes(lab)


def test_an_answer_on_a_text_that_has_changed_does_not_count_and_a_new_id_does_not_matter(lab):
    [page] = pp.Study(lab.folder).assign("Ann")
    answer(page, true_mark)
    edited = TABLE["text"] == questions(page)[0][1][0]
    save(lab, pd.DataFrame({"ID": "new " + TABLE["ID"], "text": TABLE["text"].mask(edited, "Rewritten.")}))
    lab.finish()
    marks = lab.table("scores").set_index("ID")["mark"]
    assert marks.count() == len(questions(page)) - 1 and marks["new " + TABLE["ID"][edited]].isna().all()
    assert "the text has changed or is gone: 1 answer" in notes(lab)


def test_the_latest_answer_counts_and_the_changed_grades_are_named(lab):
    study = pp.Study(lab.folder)
    [page] = study.assign("Ann")
    answer(page, by_rank(page, LEVELS), "z.json")
    lab.finish()
    before = study.scores.set_index("ID")["final_grade"]
    assert study.grade_changes.empty
    answer(page, by_rank(page, ["WTS", "GDS", "GDS"]), "a.json", at=2)
    lab.finish()
    after = study.scores.set_index("ID")["final_grade"]
    changes = study.grade_changes.set_index("ID")
    assert set(changes.index) == set(after.index[after != before]) > set()
    assert changes["before"].tolist() == before[changes.index].tolist() and "EXS" not in set(after)
    assert f"{changes.index[0]} (EXS to " in notes(lab)


def test_a_file_that_cannot_count_is_named_and_holds_nothing_up(lab, tmp_path):
    [page] = pp.Study(lab.folder).assign("Ann")
    saved = answer(page, true_mark)
    (lab.folder / "Ben.answers.json").write_text(saved.read_text()[:100])
    (lab.folder / "notes.json").write_text("not ours")
    assert lab.finish().state == "complete"
    assert "Ben.answers.json is damaged" in notes(lab) and "notes.json" not in notes(lab)

    same, other = (
        pp.Study.create(tmp_path / t, like=lab.folder, trait=t, quiet=True)
        for t in ("overall_quality", "organization")
    )
    assert "gave 12 marks" in cli("estimate", same.folder).out
    shutil.copy(saved, other.folder)
    assert "about another trait" in cli("estimate", other.folder).out


def test_every_group_gets_marks_and_pairs_stay_within_one(tmp_path):
    table = TABLE[["ID", "text"]].assign(task=["long"] * 26 + ["short"] * 9 + ["alone"])
    lab = study_of(tmp_path / "class", table, samples={"group_column": "task"}, grades={"levels": LEVELS})
    lab.finish()
    [page], task = pp.Study(lab.folder).assign("Ann", marks=8, pairs=40), table.set_index("text")["task"]
    asked = [tuple(task[texts]) for _, texts in questions(page)]
    assert Counter(asked[:8]) == {("long",): 5, ("short",): 3} and {len(set(each)) for each in asked[8:]} == {
        1
    }


def test_pairs_go_first_to_those_in_doubt_for_the_shortlist(tmp_path):
    lab = study_of(tmp_path / "class", TABLE[["ID", "text"]], pairs={"top": 8})
    lab.finish()
    chance = lab.table("scores").merge(TABLE[["ID", "text"]]).set_index("text")["p_top"]
    [page] = pp.Study(lab.folder).assign("Ann", pairs=5)
    assert all(chance[texts].between(0.05, 0.95).any() for _, texts in questions(page))


def test_a_page_hides_names_even_where_the_judge_saw_them(tmp_path):
    table = pd.DataFrame({"ID": ["Ida Lund", "Bo Ek"], "text": ["Ida Lund\n<b>One</b>.", "Two.\nBo"]})
    lab = study_of(tmp_path / "class", table, samples={"mask_names": False})
    lab.finish()
    [page] = pp.Study(lab.folder).assign("Ann")
    assert [sorted(texts) for _, texts in questions(page)] == [["Two.\n[name]", "[name]\n<b>One</b>."]]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--judges", "Ann,ann"], "each once"),
        (["--judges", "../Ann"], "cannot name a file"),
        (["--judges", "Ann", "--pairs", 501], "from 0 to 500"),
        (["--judges", "Ann", "--marks", 3], "needs the levels"),
        (["--judges", "Ann"], "no scores to choose by"),
    ],
)
def test_what_cannot_be_handed_out_is_refused(tmp_path, options, said):
    refused = cli("assign", study_of(tmp_path / "class", TABLE).folder, *options)
    assert refused.code == 2 and said in refused.err
