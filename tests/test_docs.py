"""The docs' examples, run as written against the sandbox."""

import re
import shlex
import tomllib
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from pairwise_pipeline.study.settings import Settings
from pairwise_pipeline.study.study import OpenStudy
from simulation.lab import Lab, cli

ROOT = Path(__file__).parents[1]
PATHS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.name: path for path in PATHS}
# Their commands need other files. A test below runs them, or a test_examples.py does.
OWN_TESTS = {
    "grading.md",
    "growth.md",
    "judges-and-traits.md",
    "peoples-judgments.md",
    "shortlist-and-leaderboard.md",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.M | re.S)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    # The demo has a test of its own.
    return [shlex.split(line, comments=True)[1:] for line in lines if re.match("pairwise (?!demo)", line)]


@pytest.fixture
def essays(tmp_path, monkeypatch, sandbox):
    """A folder with the files that the docs speak of."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("typer.confirm", lambda _: True)
    with files("pairwise_pipeline").joinpath("example/samples.csv").open("rb") as file:
        table = pd.read_csv(file)[:12]
    table.to_excel("essays.xlsx", index=False)
    Path("teachers.csv").write_text("winner,loser\na,b\nc,b\n")
    Path("judgments.csv").write_text("ID1,ID2,better_id\na,b,a\nb,c,b\nc,a,a\n")
    pd.DataFrame({"chosen": list("aabc"), "other": list("bcca")}).to_excel("votes.xlsx", index=False)
    return table


def follow(*lines):
    for args in lines:
        code, out, err = cli(*args[: args.index(">") if ">" in args else None])
        assert code == 0 and out, err
        if args[0] == "init":
            # So that the test does not wait a minute between polls.
            add_settings(args[1], "[limits]\npoll_seconds = 0.01")


def add_settings(study, block):
    """As a reader would: each setting goes under its heading, if the file has that heading."""
    path = Path(study, "study.toml")
    text = path.read_text(encoding="utf-8")
    for heading, lines in re.findall(r"^(\[\w+\])\n([^\n]+(?:\n\w.*)*)", block, re.M):
        if lines not in text:
            text += "" if heading in text else f"\n{heading}\n"
            text = text.replace(heading, f"{heading}\n{lines}")
    path.write_text(text, encoding="utf-8")


def scores_of(study):
    return pd.read_csv(f"{study}/results/scores.csv", index_col="ID")


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page not in OWN_TESTS])
def test_the_commands_run(page, essays):
    if not any(args[0] == "init" for args in commands(page)):
        Lab(Path("studies/essays")).finish()
    # tests/classes runs those for a class.
    for args in (args for args in commands(page) if "studies/class" not in args):
        follow(args)
        if args[0] == "run":
            assert len(scores_of("studies/essays")) == len(essays)


@pytest.mark.slow
def test_marks_become_grades_at_no_cost(essays, sandbox):
    again = ["run", "studies/essays"]
    follow(["init", "studies/essays", "--samples", "essays.xlsx"], again, ["anchors", "studies/essays"])
    paid = len(sandbox.bill())
    marks = pd.cut(essays.intended_level, 3, labels=["WTS", "EXS", "GDS"])
    essays.assign(mark=marks[:9]).to_excel("studies/essays/essays.xlsx", index=False)
    add_settings("studies/essays", blocks("grading.md", "toml")[0])
    follow(again)
    assert scores_of("studies/essays").grade.isin(marks).all() and len(sandbox.bill()) == paid


@pytest.mark.slow
def test_a_second_term_shows_growth(essays):
    essays.assign(student=essays.ID).to_excel("essays.xlsx", index=False)
    essays.assign(student=essays.ID, text=essays.text + " That is all.").to_excel("spring.xlsx", index=False)
    follow(["init", "studies/autumn", "--samples", "essays.xlsx"], ["run", "studies/autumn"])
    init, run = commands("growth.md")
    follow(init)
    add_settings("studies/spring", *blocks("growth.md", "toml"))
    follow(run)
    growth = scores_of("studies/spring").score - scores_of("studies/autumn").score
    assert scores_of("studies/spring").growth.to_dict() == pytest.approx(growth.to_dict(), abs=1e-3)


def test_a_shortlist_has_the_size_that_was_asked_for(essays):
    pd.concat([essays, essays + essays]).to_excel("essays.xlsx", index=False)
    # The last command is the leaderboard's.
    init, run, _ = commands("shortlist-and-leaderboard.md")
    follow(init)
    add_settings("studies/essays", blocks("shortlist-and-leaderboard.md", "toml")[0])
    follow(run)
    assert scores_of("studies/essays").p_top.sum() == pytest.approx(20, abs=0.01)


def test_judgments_are_scored_without_a_study(essays):
    # The last command needs the study of tests/projects/test_examples.py.
    follow(*commands("peoples-judgments.md")[:-1])
    assert Path("report.html").exists()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
@pytest.mark.slow
def test_the_python_runs(page, essays):
    names = {"samples": essays, "my_judge": lambda pairs: pairs.ID1, "pd": pd}
    given = set(names)
    # tests/cli/test_examples.py runs those that make a study, in a notebook.
    for block in blocks(page, "python")[3 if page == "python.md" else 0 :]:
        exec(block, names)
    assert names.keys() & {"scores", "results", "defs", "sandbox"} - given


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")])
def test_the_settings_are_accepted(block, lab):
    lab.settings["pairs"] = {}
    lab.set(**tomllib.loads(block))
    with OpenStudy(lab.folder) as study:
        assert study.judge["model"]


def test_every_setting_is_documented():
    page = PAGES["settings.md"].read_text(encoding="utf-8")
    sections = [field.annotation for name, field in Settings.model_fields.items() if name != "sandbox"]
    assert [key for section in sections for key in section.model_fields if f"`{key}`" not in page] == []


def test_no_page_escapes_these_tests_by_sharing_a_name():
    assert len(PAGES) == len(PATHS)


@pytest.mark.parametrize("page", PAGES)
def test_the_links_lead_somewhere(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text(encoding="utf-8")
    ):
        path = PAGES[page].parent / target if target else PAGES[page]
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
