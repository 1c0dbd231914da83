"""Grades and the audit read scores, wherever those come from."""

from dataclasses import replace

import numpy as np
import pandas as pd

import pairwise_pipeline as pp
from pairwise_pipeline.analyses.base import Options
from pairwise_pipeline.analyses.findings import analyse
from pairwise_pipeline.ranking.scores import score
from simulation.lab import judgments
from tests.grades.classes import LEVELS, pupils, study_of


def test_peoples_judgments_are_graded_and_audited():
    rng = np.random.default_rng(0)
    truth, girl = rng.normal(size=200), np.arange(200) % 2 == 0
    first = rng.integers(200, size=3000)
    second, seen = (first + rng.integers(1, 200, 3000)) % 200, 3 * (truth + girl)
    scores = replace(
        score(judgments(200, first, second, seen[first] - seen[second] > rng.logistic(size=3000))),
        marks=1.0 + np.digitize(truth, [-0.7, 0.7]),
        columns=pd.DataFrame({"sex": np.where(girl, "girl", "boy")}),
    )
    found = analyse(scores, Options(levels=LEVELS, audit_columns=["sex"]))
    assert np.mean(found.columns["grade"].codes == scores.marks - 1) > 0.6
    audit = found.tables["audit"].set_index("level")
    assert found.checks()["fair_to_groups"].failed and audit.effect["girl"] > 0.5


def test_a_panel_is_graded_and_audited_as_its_studies_are(tmp_path):
    table = pupils(90)
    # The markers put every second pupil a level lower than the judges would.
    low = table.index % 2 == 0
    table = table.assign(mark=pd.cut(table.true - 1.2 * low, [-9, -1.2, 0.2, 9], labels=LEVELS), low=low)
    settings = {
        "samples": {"reference_column": "mark", "audit_columns": ["low"]},
        "grades": {"levels": LEVELS},
    }
    labs = [study_of(tmp_path / name, rows, **settings) for name, rows in (("a", table[:85]), ("b", table))]
    for seed, lab in enumerate(labs):
        lab.set(sandbox={"seed": seed, "batch_seconds": 0})
        lab.finish()
    found = pp.compare([lab.folder for lab in labs], out=tmp_path / "out")
    scores = found.scores.sort_values("panel")
    assert scores.panel_grade.notna().all() and scores.panel_grade.is_monotonic_increasing
    assert np.mean(found.scores.panel_grade.astype(str) == table.mark.astype(str)) > 0.55
    assert any(note.startswith("panel: The judge places the groups of low") for note in found.notes)
