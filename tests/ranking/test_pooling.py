import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pairwise_pipeline import fit_scores
from simulation.lab import cli
from tests.report.studies import words

TRUTH = 2 * np.random.default_rng(0).normal(size=60)


def judgments(seed, count=300, weight=1, position=0.0):
    rng = np.random.default_rng(seed)
    first = rng.integers(60, size=count)
    second = (first + rng.integers(1, 60, size=count)) % 60
    wins = rng.random(count) < expit(weight * (TRUTH[first] - TRUTH[second]) + position)
    return pd.DataFrame({"ID1": first, "ID2": second, "better_id": np.where(wins, first, second)})


def winner_first(table):
    return pd.DataFrame({"winner": table.better_id, "loser": table.ID1 + table.ID2 - table.better_id})


def test_a_winner_first_table_leaves_the_position_effect_alone():
    model, teachers = judgments(1, 1200, position=-1), winner_first(judgments(2, 1200))
    as_rows = teachers.set_axis(["ID1", "ID2"], axis=1).assign(better_id=teachers.winner, judge="teachers")
    for tables in {"model": model, "teachers": teachers}, pd.concat([model.assign(judge="model"), as_rows]):
        about = fit_scores(tables).attrs
        assert about["position"] == pytest.approx(-1, abs=0.2) and about["judgments"] == 2400
        assert about["judges"]["judge"] == ["model", "teachers"]
        assert about["judges"]["position_effect"][1] is None


def test_a_table_in_two_parts_scores_as_the_whole():
    table = judgments(3, 800, position=0.5)
    whole, parts = (
        fit_scores(each).astype({"ID": str}).set_index("ID").score
        for each in (table, [table[:400], table[400:].astype(str)])
    )
    assert (whole - parts).abs().max() < 0.2


def test_elo_points_give_the_same_chances():
    plain, elo = (fit_scores(judgments(4), scale=scale) for scale in ("log-odds", "elo"))
    assert 1 / (1 + 10 ** ((elo.score[9] - elo.score[0]) / 400)) == pytest.approx(
        expit(plain.score[0] - plain.score[9])
    )
    assert elo.score.mean() == pytest.approx(1000)
    assert ((elo.upper - elo.lower) / elo.se).to_numpy() == pytest.approx(3.92, abs=0.001)


def test_the_command_pools_files_names_a_contrary_judge_and_writes_the_page(tmp_path):
    files = [tmp_path / f"{name}.csv" for name in ("ana", "ben", "cal", "dee", "eve")]
    for seed, file in enumerate(files):
        judgments(seed, 150, -1 if seed == 4 else 1).assign(judge=f"<i>{file.stem}").to_csv(file, index=False)
    code, out, err = cli("score", *files, "--report", tmp_path / "page.html", "--scale", "elo")
    scores = pd.read_csv(io.StringIO(out))
    assert code == 0 and np.corrcoef(scores.score, TRUTH[scores.ID])[0, 1] > 0.8
    assert 'Judge "<i>eve" is contrary' in err and err.count("is contrary") == 1
    page = (tmp_path / "page.html").read_bytes()
    assert (
        "eve" not in words(page, "judges").split() and b"<i>" not in page and b"What did it cost" not in page
    )
    assert str(tmp_path).encode() not in page
    assert "750 judgments" in words(page, "summary")
    assert "750 judgments on 60 samples were read" in words(page, "methods")
    _, out, err = cli("score", *files, "--without", "<i>eve")
    scores = pd.read_csv(io.StringIO(out))
    assert np.corrcoef(scores.score, TRUTH[scores.ID])[0, 1] > 0.9 and "600 judgments" in err


@pytest.mark.parametrize(
    ("arguments", "cause"), [(["--report", "a.csv", "b.csv"], ".html"), (["a.csv", "./a.csv"], "twice")]
)
def test_slips_on_the_command_line_lose_and_double_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        judgments(5).to_csv(name, index=False)
    code, _, err = cli("score", *arguments)
    assert code == 2 and cause in err and len(pd.read_csv("a.csv")) == 300


def test_scoring_without_a_report_does_not_load_the_templates():
    program = (
        "import sys, pandas, pairwise_pipeline\n"
        "pairwise_pipeline.fit_scores(pandas.DataFrame({'winner': ['a', 'b'], 'loser': ['b', 'c']}))\n"
        "assert 'jinja2' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
