"""The report, the terminal, Python, `compare` and Dagster tell the same story."""

import re

import dagster as dg
import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr

import pairwise_pipeline as pp
from pairwise_pipeline.definitions import pipeline
from pairwise_pipeline.defs.resources import PARTITIONS
from simulation.lab import cli
from tests.grades.classes import LEVELS, pupils, study_of
from tests.report.studies import words


def teachers(table, group):
    """Two choose the worse sample of every pair in a group, and one the better."""
    pairs = table.merge(table, on=group).query("true_x < true_y").sample(240, random_state=1)
    rows = pd.DataFrame({"winner": pairs.ID_x, "loser": pairs.ID_y, "judge": np.resize([*"AABBC"], 240)})
    rows.loc[rows.judge == "C", ["winner", "loser"]] = rows[["loser", "winner"]][rows.judge == "C"].values
    return rows


def grouped(table):
    """Each task is marked out of its own total."""
    noisy = table.true + np.random.default_rng(0).normal(0, 2.5, 60)
    table = table.assign(task=np.arange(60) // 10, mark=(noisy * 3 ** (np.arange(60) // 10)).round(1))
    return table, {"samples": {"group_column": "task", "reference_column": "mark"}}


def graded(table):
    table = table.assign(task=0, mark=table.mark.map(dict(zip(LEVELS, LEVELS[::-1], strict=True))))
    return table, {"samples": {"reference_column": "mark"}, "grades": {"levels": LEVELS}}


@pytest.mark.parametrize(("kind", "also"), [(grouped, set()), (graded, {"grades_agree"})])
def test_every_front_shows_the_same_checks_and_figures(kind, also, tmp_path):
    table, settings = kind(pupils(60))
    labs = [study_of(tmp_path / name, table, people={"path": "people.csv"}, **settings) for name in "ab"]
    for lab in labs:
        teachers(table, "task").to_csv(lab.folder / "people.csv", index=False)
        lab.set(sandbox={"batch_seconds": 0}, pairs={"design": "balanced", "comparisons_per_sample": 9})
        lab.finish()
    study = pp.Study(labs[0].folder)
    checks = study.checks.set_index("check")
    failed = checks[checks.outcome == "failed"].message
    assert {"people_agreement", "judges_agree", "reference_agreement", *also} <= set(failed.index)
    assert f"failed checks: {', '.join(failed.index)}" in repr(study)

    terminal = [line for line in cli("run", study.folder).out.splitlines() if line.startswith("Check: ")]
    assert [line.strip() for line in terminal] == [f"Check: {message}" for message in failed]

    page = study.report.read_bytes()
    attention = words(page, "summary").replace("−", "-").partition("What needs attention?")[2]
    assert attention.strip().startswith(re.sub(r'Judge ".*with the rest\. |`', "", " ".join(failed)))

    compared = pp.compare([lab.folder for lab in labs])
    notes = [note.removeprefix("a: ") for note in compared.notes if note.startswith("a: ")]
    assert all(map(str.startswith, failed, notes, strict=True))

    with dg.instance_for_test() as instance:
        instance.add_dynamic_partitions(PARTITIONS, ["a"])
        job = pipeline(str(tmp_path)).resolve_job_def("publish_results")
        run = job.execute_in_process(instance=instance, partition_key="a")
    evaluated = {each.check_name: each for each in run.get_asset_check_evaluations()}
    del evaluated["complete"], evaluated["unique_ids"]
    # Dagster's history is not told who the judges are.
    assert {name: (each.passed, each.description) for name, each in evaluated.items()} == {
        row.Index: (row.outcome == "passed", re.sub(r'Judge ".*with the rest\. ', "", row.message))
        for row in checks[checks.outcome != "not tested"].itertuples()
    }

    row = compared.studies.iloc[0]
    agreement = f"{row.agreement:.2f} (95% interval {row.agreement_lower:.2f} to {row.agreement_upper:.2f})"
    assert agreement in failed["reference_agreement"]
    assert f"Reliability is {row.reliability:.2f}" in checks.message["reliable"]
    assert f"Reliability was {row.reliability:.2f}" in words(page, "methods")
    shown = run.asset_materializations_for_node("scores")[0].metadata
    assert shown["reliability"].value == pytest.approx(row.reliability, abs=1e-4)
    if kind is grouped:
        each = [spearmanr(task.score, task.mark).statistic for _, task in study.scores.groupby("task")]
        assert row.agreement == pytest.approx(np.mean(each), abs=0.005)
