"""`pairwise compare`, against SciPy and the studies' own tables."""

import shutil
from html import escape
from itertools import combinations

import dagster as dg
import pandas as pd
import pytest
from scipy.stats import spearmanr

import pairwise_pipeline as pp
from pairwise_pipeline.comparison.paired import Candidate, Difference, conclusions
from pairwise_pipeline.definitions import pipeline
from pairwise_pipeline.ranking.intervals import Interval
from simulation.lab import Lab, cli, essays

ODD_ID = "=<b>Łukasz</b>"


def finished(folder, table, sigma=3, trait="overall_quality", **samples):
    lab = Lab(folder)
    table.to_parquet(folder / "samples.parquet")
    lab.set(
        samples={"path": "samples.parquet", **samples},
        trait={"preset": trait},
        judge={"provider": "sandbox"},
        pairs={"comparisons_per_sample": 8},
        sandbox={"batch_seconds": 0, "sigma": sigma},
    )
    lab.finish()
    return lab


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A sharp judge, one that nearly guesses, and another trait. People mark as the sandbox sees quality."""
    root, texts = tmp_path_factory.mktemp("project"), essays(40)
    table = pd.DataFrame({"ID": [ODD_ID, *list(texts)[1:]], "text": list(texts.values())})
    truth = finished(root / "layout", table, 8, "organization").table("scores").set_index("ID").score
    table["mark"] = table.ID.map(truth).where(table.index < 36)
    finished(root / "sharp", table)
    finished(root / "poor", table[::-1], 0.1, reference_column="mark")
    return root, table


def test_the_tables_hold_each_studys_own_figures_and_the_better_judge_is_named(project, tmp_path):
    root, table = project
    names = ["poor", "sharp", "layout"]
    code, out, _ = cli("compare", *(root / name for name in names), "--out", tmp_path)
    assert code == 0 and "sharp agrees with mark better than poor" in out and "SIMULATED" in out
    assert f'"\'{ODD_ID}"' in (tmp_path / "scores.csv").read_text("utf-8")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert escape(ODD_ID) in page and ODD_ID not in page

    scores, studies = (pd.read_csv(tmp_path / f"{name}.csv", index_col=0) for name in ("scores", "studies"))
    scores = scores.rename({f"'{ODD_ID}": ODD_ID})
    assert list(scores) == [*names, "panel"]
    marks = table.set_index("ID").mark[scores.index]
    for name in names:
        study = pp.Study(root / name)
        assert scores[name].to_dict() == pytest.approx(study.scores.set_index("ID").score.to_dict())
        assert studies.cost_usd[name] == pytest.approx(study.judgments.cost_usd.sum())
        assert studies.reliability_lower[name] <= studies.reliability[name] < studies.reliability_upper[name]
    for name in ("poor", "sharp"):
        assert studies.agreement[name] == pytest.approx(spearmanr(scores[name], marks, nan_policy="omit")[0])
    assert studies.loc["layout", ["agreement", "panel_weight"]].isna().all()
    assert studies.panel_weight["sharp"] > 0.8 and spearmanr(scores.panel, scores.sharp)[0] > 0.95

    found = pp.compare([root / name for name in names])
    (test,), between = found.differences.itertuples(), found.correlations.set_index(["a", "b"]).value
    assert test.value == pytest.approx(studies.agreement[test.a] - studies.agreement[test.b])
    assert between["sharp", "layout"] == pytest.approx(spearmanr(scores.sharp, scores.layout)[0])


def test_no_judge_is_called_better_than_its_own_copy(project, tmp_path):
    copy = shutil.copytree(project[0] / "poor", tmp_path / "elsewhere/poor")
    found = pp.compare([project[0] / "poor", copy])
    assert list(found.scores)[1:3] == [f"{project[0].name}/poor", "elsewhere/poor"]
    assert found.conclusions[0].startswith("No judge is shown to agree better with mark")
    assert found.conclusions[0].endswith("are level.")


def test_other_texts_under_the_same_ids_are_named_and_make_no_panel(project, tmp_path):
    root, table = project
    finished(tmp_path / "spring", table[:10].assign(text=table.text + " Again."))
    found = pp.compare([root / "sharp", tmp_path / "spring"])
    assert list(found.scores) == ["ID", "sharp", "spring"] and found.scores.spring.count() == 10
    assert "different texts under 10 IDs" in found.notes[0]


def test_only_differences_within_groups_are_compared(project, tmp_path):
    table = project[1][:24].assign(task=["a", "b", "c"] * 8)
    for name, sigma in (("one", 3), ("two", 1)):
        finished(tmp_path / name, table, sigma, group_column="task")
    found = pp.compare([tmp_path / "one", tmp_path / "two"], out=tmp_path / "both")
    assert found.correlations.n.tolist() == [24]
    by_task = found.scores.panel.groupby(found.scores.ID.map(table.set_index("ID").task))
    assert by_task.mean().abs().max() < 1e-9
    assert "within groups" in (tmp_path / "both/report.html").read_text("utf-8")


def test_what_cannot_be_compared_or_would_be_overwritten_is_refused(project, lab):
    sharp, poor = project[0] / "sharp", project[0] / "poor"
    before = (sharp / "results/scores.csv").read_bytes()
    for arguments, said in [
        ([sharp, sharp], "two studies or more"),
        ([sharp, lab.folder], "essays has no scores"),
        ([sharp, poor, "--out", sharp / "results"], "would be overwritten"),
    ]:
        code, _, err = cli("compare", *arguments)
        assert code == 2 and said in err
    assert (sharp / "results/scores.csv").read_bytes() == before


def test_the_asset_compares_the_studies_that_share_their_samples(project, tmp_path):
    def materialize(folder):
        defs = pipeline(str(folder))
        asset = defs.resolve_assets_def("comparison")
        assert asset.dependency_keys == {dg.AssetKey("scores")}
        run = dg.materialize([asset])
        return run.asset_materializations_for_node("comparison")[0].metadata

    root, table = project
    finished(root / "others", table[:5])
    shown = materialize(root)
    assert shown["dagster/row_count"].value == 3 and "sharp agrees" in shown["conclusions"].value
    written = pd.read_csv(root / "comparison/layout/scores.csv")
    assert list(written) == ["ID", "layout", "poor", "sharp", "panel"]
    assert materialize(tmp_path)["dagster/row_count"].value == 0


def test_a_sibling_takes_peoples_judgments_along_and_an_unfinished_one_is_named(lab, sandbox):
    ids = list(lab.texts)
    pd.DataFrame(combinations(ids, 2), columns=["winner", "loser"]).to_csv(
        lab.folder / "teachers.csv", index=False
    )
    lab.set(people={"path": "teachers.csv"})
    lab.finish()
    other = pp.Study.create(lab.folder.with_name("other"), like=lab.folder, limits={"max_attempts": 1})
    sandbox.faults.expire_batches = 2
    lab.folder, first = other.folder, lab.folder
    assert lab.finish().gaps and (other.folder / "teachers.csv").exists()
    # The comparison rests on what the studies published, whatever has happened to people's file since.
    (other.folder / "teachers.csv").unlink()
    (first / "teachers.csv").write_text(f"winner,loser\n{ids[1]},{ids[0]}\n")
    found = pp.compare([other, first])
    for name, agreement in found.studies.set_index("study").agreement.items():
        assert agreement == pytest.approx(spearmanr(found.scores[name], range(10, 0, -1))[0])
    assert any(note.startswith("other is provisional") for note in found.notes)


def test_a_p_value_says_when_it_allows_for_several_comparisons():
    rows = [Difference(a, b, Interval(0.16, 0.01, 0.31, 23), 0.1) for a, b in ("xy", "xz", "yz")]
    assert "p allows for the number of comparisons" in conclusions(rows, "mark", {})[0]
    assert "allows" not in conclusions(rows[:1], "mark", {})[0]


def test_among_equal_judges_the_cheapest_usable_one_is_named():
    rows = [Difference(a, b, Interval(0.01, -0.1, 0.12, 60), 0.9) for a, b in ("xy", "xz", "yz")]
    judges = {
        "x": Candidate(2, ""),
        "y": Candidate(0.5, ""),
        "z": Candidate(0.1, "its reliability is only 0.3"),
    }
    assert conclusions(rows, "mark", judges)[1:] == [
        "Do not use z: its reliability is only 0.3.",
        "Of the best judges, y cost least: $0.50, against $2.00 for x.",
    ]
