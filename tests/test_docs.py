"""The docs' examples, run as written against the sandbox."""

import re
import shlex
import tomllib
from importlib.resources import files
from pathlib import Path

import pandas as pd
import pytest

from pairwise_pipeline.study.settings import Settings
from pairwise_pipeline.study.study import Study
from tests.support import Lab, cli

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
# Their commands need other files, and a test_examples.py runs them.
OWN_TESTS = {"siblings.md", "projects.md"}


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


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page) and page not in OWN_TESTS])
def test_the_commands_run(page, essays):
    if not any(args[0] == "init" for args in commands(page)):
        Lab(Path("studies/essays")).finish()
    for args in commands(page):
        code, out, err = cli(*args[: args.index(">") if ">" in args else None])
        assert code == 0 and out, err
        if args[0] == "run":
            assert len(pd.read_csv("studies/essays/results/scores.csv")) == len(essays)
        if args[0] == "init":
            # So that the test does not wait a minute between polls.
            settings = Path("studies/essays/study.toml")
            settings.write_text(settings.read_text().replace("[limits]", "[limits]\npoll_seconds = 0.01"))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_the_python_runs(page, essays):
    import pairwise_pipeline

    names = {
        "samples": essays,
        "my_judge": lambda pairs: pairs.ID1,
        "sample_pairs": pairwise_pipeline.sample_pairs,
    }
    given = set(names)
    # tests/cli/test_examples.py runs those that make a study, in a notebook.
    for block in blocks(page, "python")[3 if page == "python.md" else 0 :]:
        exec(block, names)
    assert names.keys() & {"scores", "results", "defs", "sandbox"} - given


@pytest.mark.parametrize("block", [block for page in PAGES for block in blocks(page, "toml")])
def test_the_settings_are_accepted(block, lab):
    lab.settings["pairs"] = {}
    lab.set(**tomllib.loads(block))
    with Study(lab.folder) as study:
        assert study.judge["model"]


def test_every_setting_is_documented():
    page = PAGES["settings.md"].read_text(encoding="utf-8")
    sections = [field.annotation for name, field in Settings.model_fields.items() if name != "sandbox"]
    assert [key for section in sections for key in section.model_fields if f"`{key}`" not in page] == []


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
