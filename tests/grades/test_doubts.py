"""Grades, growth and shortlists claim no more than the marks and the verdicts show."""

import shutil

import numpy as np
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.sandbox.judge import quality
from simulation.lab import cli
from tests.grades.classes import LEVELS, pupils, save, study_of
from tests.report.studies import words

MARKED = {"samples": {"reference_column": "mark"}, "grades": {"levels": LEVELS}}
FIVE = {"samples": {"reference_column": "mark"}, "grades": {"levels": list("FDCBA")}}


def said(lab, section=None):
    return words((lab.folder / "results/report.html").read_bytes(), section)


def checks(lab):
    return pp.Study(lab.folder).checks.set_index("check")


def reviewed(lab, reason):
    return lab.table("review").query("reason == @reason")["ID"].tolist()


def finished(folder, table, **sections):
    lab = study_of(folder, table, **sections)
    lab.finish()
    return lab


@pytest.mark.parametrize("samples", [{}, {"group_column": "task"}])
def test_identical_texts_get_one_score(tmp_path, samples):
    table = pupils(30).assign(task=["x", "y"] * 15)
    table.loc[20:, "text"] = table["text"][:10].to_numpy()
    scores = finished(tmp_path / "s", table, samples=samples).table("scores").sort_values("ID")
    figures = scores[["score", "se", "rank", "component"]].to_numpy(float)
    assert (figures[:10] == figures[20:]).all() and len(set(scores["score"])) == 20
    assert scores.groupby("component")["score"].mean().tolist() == pytest.approx([0] * (1 + len(samples)))


def test_no_grade_is_one_that_no_marker_gave_and_samples_beyond_the_marks_are_listed(tmp_path):
    table = pupils(60)
    table["mark"] = table["mark"].map(dict(zip(LEVELS, "CBA", strict=True)))
    lab = finished(tmp_path / "s", table, **FIVE)
    assert set(lab.table("scores")["grade"]) == set("ABC") and not reviewed(lab, "outside_marked_range")
    assert lab.table("boundaries")["lowest_score"].notna().tolist() == [False] * 3 + [True] * 2
    assert checks(lab).outcome["levels_marked"] == "passed"

    weakest = table.nsmallest(15, "true")["ID"]
    save(lab, table.assign(mark=table["mark"].mask(table["ID"].isin(weakest))))
    lab.finish()
    assert weakest.iloc[0] in reviewed(lab, "outside_marked_range")
    assert set(reviewed(lab, "outside_marked_range")) <= set(weakest)
    assert "well outside the marked range" in checks(lab).message["levels_marked"]


def test_a_mark_two_levels_from_the_grade_is_listed_and_one_level_is_not(tmp_path):
    table = pupils(40).sort_values("true", ignore_index=True)
    table["mark"] = np.repeat(list("FDCBA"), 8)
    table.loc[[39, 20], "mark"] = "B", "F"
    lab = finished(tmp_path / "s", table, sandbox={"sigma": 8}, **FIVE)
    assert reviewed(lab, "disagrees_with_reference") == [table["ID"][20]]
    assert "and is graded C. Its mark is F." in said(lab, "review")


def test_nothing_that_rests_on_a_ranking_of_chance_looks_usable(tmp_path):
    lab = finished(tmp_path / "s", pupils(40), sandbox={"sigma": 0.3}, pairs={"top": 5}, **MARKED)
    assert lab.table("scores")["grade"].isna().all() and "Do not use this ranking" in said(lab, "summary")
    assert all("do not use" in said(lab, name) for name in ("grades", "top"))
    passed = set(checks(lab).query("outcome == 'passed'").index)
    assert passed <= {"connected", "position_bias", "no_verdict_tags", "reverse_consistency"}
    terminal = cli("run", lab.folder).out
    assert "(do not use)" in terminal and not {"Grades:", "Surely"} & set(terminal.split())


def test_a_shortlist_comes_first_and_those_in_doubt_are_to_be_read(tmp_path):
    lab = finished(tmp_path / "s", pupils(50), pairs={"top": 15}, grades={"shares": [0.1] * 10})
    scores, page, terminal = lab.table("scores"), said(lab), cli("run", lab.folder).out
    doubtful = scores.query("0.05 < p_top < 0.95")["ID"]
    assert set(reviewed(lab, "shortlist")) == set(doubtful) != set()
    assert page.index(f"In doubt: {len(doubtful)} {doubtful.iloc[0][0]}") < page.index("Dots are scores")
    assert all(id_ in terminal for id_ in scores["ID"][:15])
    assert "only the least sure tenth" in page and "only the least sure tenth" in terminal


@pytest.mark.slow
def test_a_failure_carries_over_from_term_to_term_until_new_marks_pass(tmp_path):
    table = pupils(60).assign(home=["Town", "Farm"] * 30)
    table["mark"] = np.digitize(table["true"] - 2.5 * (table["home"] == "Town"), [-2, -0.5]) + 1
    asked = {
        "samples": {"reference_column": "mark", "audit_columns": ["home"]},
        "grades": {"levels": [1, 2, 3]},
    }
    autumn = finished(tmp_path / "autumn", table, **asked)
    failed = checks(autumn).query("outcome == 'failed'")
    assert {"grades_agree", "fair_to_groups"} <= set(failed.index)
    assert "Against “Farm”, it puts “Town” about" in failed.message["fair_to_groups"]

    for term, anchor in (("spring", "../autumn"), ("summer", "../spring")):
        lab = finished(tmp_path / term, later := pupils(30, term), scale={"anchor": anchor})
        inherited = checks(lab).loc[["grades_agree", "fair_to_groups"]]
        assert (inherited.outcome == "failed").all() and inherited.message.str.startswith(
            "From autumn: The"
        ).all()
        assert "Treat this ranking with care" in said(lab, "summary")
    lab.set(**asked | {"samples": {"reference_column": "mark"}})
    grades = lab.table("scores").set_index("ID")["grade"]
    save(lab, later.assign(mark=later["ID"].map(grades)))
    lab.finish()
    assert checks(lab).outcome[["grades_agree", "fair_to_groups"]].tolist() == ["passed", "failed"]
    save(lab, later.assign(mark=later["ID"].map((grades + 1).clip(upper=3))))
    lab.finish()
    assert "marks contradict the boundaries of spring" in said(lab, "summary")


@pytest.mark.parametrize("old_header", ["Student", "pupil", "ID"])
@pytest.mark.slow
def test_students_are_matched_by_the_named_column_or_not_at_all(tmp_path, old_header):
    """Both terms' samples are numbered from 1, in another order."""
    old, new = (pupils(20, term).assign(student=range(1, 21)) for term in ("autumn", "spring"))
    old = old.assign(ID=range(20, 0, -1)).rename(columns={"student": old_header})
    if old_header == "ID":
        old = old.iloc[:, 1:].rename(columns={"ID": "Student"})
    settings = {"id_column": "Student" if old_header == "ID" else "ID", "text_column": "text"}
    before = finished(tmp_path / "autumn", old, samples=settings).table("scores").set_index("ID")["score"]
    scale = {"anchor": "../autumn", "match_column": "student"}
    lab = study_of(tmp_path / "spring", new.assign(ID=range(1, 21)), scale=scale)
    if old_header == "pupil":
        assert 'no sample has the same "student"' in cli("estimate", lab.folder).err
        return
    lab.finish()
    scores = lab.table("scores").astype({"student": int}).sort_values("student")
    assert scores["previous_score"].tolist() == before[old[settings["id_column"]].astype(str)].tolist()


@pytest.mark.slow
def test_growth_is_the_judges_opinion_and_those_who_moved_are_shown(tmp_path):
    finished(tmp_path / "autumn", pupils(30))
    scale = {"anchor": "../autumn", "match_column": "student"}
    lab = finished(tmp_path / "spring", pupils(30, "spring", 1), scale=scale)
    rose = lab.table("scores").query("growth > 1.96 * growth_se")
    assert f"{len(rose)} clearly rose" in said(lab, "summary") and "judge’s opinion" in said(lab, "summary")
    shown = said(lab, "scale").replace("−", "-")
    rows = [f"{r.ID} {r.previous_score:.2f} {r.score:.2f} {r.growth:.2f} ±" for r in rose.itertuples()]
    assert rows and all(row in shown for row in rows)

    # The report says how to fit the scores again.
    before = lab.table("scores")
    assert "delete the study’s results folder" in said(lab, "methods")
    shutil.rmtree(lab.folder / "results")
    assert cli("run", lab.folder).code == 0 and lab.table("scores").equals(before)


@pytest.mark.parametrize(("bias", "advice"), [(6, "length is no part"), (-6, "a fuller answer"), (0, None)])
def test_the_audit_of_length_gives_advice_that_fits_or_says_nothing(tmp_path, bias, advice):
    table = pupils(60 if bias else 24)
    table["text"] += [" word" * (n % 20) for n in range(len(table))]
    table["mark"] = table["text"].map(quality) + np.random.default_rng(0).normal(
        0, 0.2 if bias else 0.7, len(table)
    )
    lab = finished(
        tmp_path / "s", table, sandbox={"length_bias": bias, "sigma": 4}, samples=MARKED["samples"]
    )
    if advice:
        assert advice in said(lab, "audit") and "places in 60" in said(lab, "audit")
        assert " SD" not in said(lab, "audit")
    else:
        assert "Audit" not in said(lab)
