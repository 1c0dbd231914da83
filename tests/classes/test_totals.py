"""A rubric's total, and grades in groups."""

import numpy as np
import pandas as pd
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.grades.placing import place
from pairwise_pipeline.comparison.total import weighted
from simulation.lab import cli
from tests.grades.classes import LEVELS, pupils, study_of


@pytest.mark.parametrize("related", [0, 0.9])
def test_a_total_goes_by_the_weights_and_not_by_the_traits_units_and_its_error_is_true(related):
    rng, weights = np.random.default_rng(0), np.array([2.0, 1, 1])
    truth = related**0.5 * rng.normal(size=4000) + (1 - related) ** 0.5 * rng.normal(size=(3, 4000))
    unit, reliability = np.c_[[1, 10, 3]], np.c_[[0.8, 0.6, 0.8]]
    scores = reliability * (truth + rng.normal(size=truth.shape) * (1 / reliability - 1) ** 0.5)
    total, variance = weighted(unit * scores + 5, unit * (1 - reliability) ** 0.5 + 0 * truth, weights)
    assert 0.945 < np.mean(np.abs(total - weights @ truth / 4) < 1.96 * variance**0.5) < 0.985


def test_compare_grades_the_total_and_hands_it_back(tmp_path):
    table = pupils(30).assign(mark=lambda t: t["mark"].where(t.index % 2 == 0))
    marks = {
        "samples": {"reference_column": "mark"},
        "grades": {"levels": LEVELS},
        "roster": {"path": "list.csv"},
    }
    labs = [
        study_of(
            tmp_path / "ideas", table[1:], trait={"preset": "organization"}, sandbox={"sigma": 2, "seed": 2}
        ),
        study_of(tmp_path / "total", table, **marks),
    ]
    table[["ID"]].assign(Name="Bo Ek" + table.index.map("abcdefghijklmnopqrstuvwxyzäöüß".__getitem__)).to_csv(
        labs[1].folder / "list.csv", index=False
    )
    folders = [lab.folder for lab in labs if lab.finish()]
    code, out, _ = cli("compare", *folders, "--weights", "1,3")
    assert code == 0 and "ideas 25%" in out and "1 sample lacks a score" in out
    scores = pd.read_csv(tmp_path / "comparison/scores.csv").set_index("ID")
    parts = scores.iloc[:, :2].apply(lambda each: (each - each.mean()) / each.std())
    assert (
        scores["total"].corr(parts @ [1, 3]) > 0.998
        and scores["total"].isna().tolist() == [True] + [False] * 29
    )
    assert (
        scores.dropna(subset="total")
        .sort_values("total")["total_grade"]
        .map(LEVELS.index)
        .is_monotonic_increasing
    )
    assert scores["total_final_grade"][::2].tolist() == table["mark"][::2].tolist()
    assert (
        pd.read_csv(tmp_path / "comparison/gradebook.csv")["final_grade"].tolist()
        == scores["total_final_grade"].tolist()
    )
    assert "Bo Ekb" in (tmp_path / "comparison/report.html").read_text("utf-8")

    alone = pp.compare(folders, weights=[0, 1]).scores
    assert alone["total"].corr(alone.iloc[:, 2]) == pytest.approx(1)
    for weights in ("1", "1,-1", "0,0", "nan,1", "a,b"):
        assert cli("compare", *folders, "--weights", weights).code == 2
    with pytest.raises(pp.InputError, match="Give 2 weights"):
        pp.compare(folders, weights={"one": 2, "other": 1})
    assert cli("compare", *folders).code == 0 and not (tmp_path / "comparison/gradebook.csv").exists()


def test_marks_give_each_group_its_own_boundaries_and_a_group_without_any_no_grades():
    rng, group = np.random.default_rng(1), np.arange(3).repeat(100)
    score = rng.normal(size=300)
    true = np.digitize(score + np.array([-0.6, 0.6, 0])[group] + 0.3 * rng.normal(size=300), [-0.7, 0.7])
    mark = np.where((np.arange(300) % 5 == 0) & (group < 2), true, -1)
    found = place(Options(), LEVELS, score, np.full(300, 0.05), mark, group)
    assert found.boundaries[:2] == pytest.approx(np.array([[-0.1, 1.3], [-1.3, 0.1]]), abs=0.35)
    assert (found.level[group == 2] == -1).all() and (found.level == true)[group < 2].mean() > 0.8


@pytest.mark.parametrize("related", [True, False])
def test_a_gap_between_the_groups_marks_does_not_pass_for_agreement(tmp_path, related):
    table = pupils(60).assign(task=[0, 1] * 30)
    level = table["mark"].map(LEVELS.index) if related else np.random.default_rng(2).integers(3, size=60)
    table["mark"], columns = level + 3 * table["task"], {"group_column": "task", "reference_column": "mark"}
    lab = study_of(tmp_path / "class", table, samples=columns, grades={"levels": list(range(6))})
    lab.finish()
    check = pp.Study(lab.folder).checks.set_index("check").loc["grades_agree"]
    assert check["outcome"] == ("passed" if related else "failed") and "Within groups" in check["message"]


def test_a_curve_gives_each_group_the_shares(tmp_path):
    table = pupils(30).assign(task=["a", "b", "b"] * 10)
    lab = study_of(
        tmp_path / "class", table, samples={"group_column": "task"}, grades={"shares": [0.2, 0.5, 0.3]}
    )
    lab.finish()
    counts = pd.crosstab(*lab.table("scores")[["task", "grade"]].T.to_numpy())
    assert counts.to_numpy().tolist() == [[2, 5, 3], [4, 10, 6]]
    assert lab.table("boundaries").groupby("group")["samples"].agg(list).tolist() == [[2, 5, 3], [4, 10, 6]]
