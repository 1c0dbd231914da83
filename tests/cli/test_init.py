"""The judge that `init` writes, and siblings."""

import shutil
import tomllib
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import pytest

from pairwise_pipeline.judge.prompts import TEMPLATES
from simulation.lab import cli


@pytest.fixture(autouse=True)
def _beside_a_study(lab, monkeypatch):
    monkeypatch.chdir(lab.folder.parent)


def init(*flags):
    code, _, err = cli("init", "new", *flags)
    assert code == 0, err
    return tomllib.loads(Path("new/study.toml").read_text())


@pytest.mark.parametrize(
    ("flags", "judge"),
    [
        ("", {"provider": "openai", "model": "gpt-5.6-luna", "reasoning": "none", "logprobs": True}),
        ("--model gpt-6-astra", {"provider": "openai", "reasoning": "low", "template": "graded"}),
        ("--model claude-haiku-5-5", {"provider": "anthropic", "reasoning": "none", "template": "graded"}),
        (
            "--model claude-haiku-5-5 --provider sandbox --template explained",
            {"provider": "sandbox", "reasoning": "none", "template": "explained"},
        ),
    ],
)
def test_init_writes_the_economical_judge(flags, judge):
    written = init("--samples", "essays/samples.csv", *flags.split())["judge"]
    assert written == {"model": written["model"]} | judge


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--model chatgpt", "Check the name"),
        ("--model o1-mini", "shut down on 2025-10-27. Choose a current model"),
        ("--model gpt-5.6-luna --provider gemini", "Gemini has no model"),
        ("--provider anthropic", "--model"),
        ("--template absent.txt", "neither a file"),
    ],
)
def test_a_judge_that_cannot_work_is_refused_before_anything_is_written(flags, said):
    code, _, err = cli("init", "new", "--samples", "essays/samples.csv", *flags.split())
    assert code == 2 and said in err
    assert not Path("new").exists()


def test_a_sibling_has_its_own_copy_of_every_file_and_of_nothing_that_was_bought(lab, sandbox):
    (lab.folder / "more").mkdir()
    (lab.folder / "more/mine.txt").write_text(TEMPLATES["default"] + "Be fair.")
    Path("pairs.csv").write_text("ID1,ID2\na_000,a_001\na_001,a_002\n")
    lab.settings["pairs"] = {"design": "file", "path": "../pairs.csv"}
    lab.set(judge={"template": "more/mine.txt", "reasoning": "high"}, limits={"budget_usd": 3})
    lab.finish()
    settings = init("--like", "essays", "--trait", "organization")
    assert (settings["judge"]["reasoning"], settings["limits"]["budget_usd"]) == ("high", 3)
    assert {path.name for path in Path("new").iterdir()} == {
        "study.toml",
        "samples.csv",
        "mine.txt",
        "pairs.csv",
    }
    shutil.rmtree(lab.folder)
    Path("pairs.csv").unlink()
    out = cli("estimate", "new", "--show-prompt").out
    assert "Be fair." in out and "Organization" in out and "10 samples" in out


@pytest.mark.parametrize(
    ("former", "flags", "judge"),
    [
        (
            {"reasoning": "none", "logprobs": True, "temperature": 0.0, "api_key_env": "OUR_KEY"},
            "--model claude-haiku-5-5",
            {"provider": "anthropic", "reasoning": "none", "template": "graded"},
        ),
        (
            {"model": "claude-haiku-5-5", "template": "graded", "input_price": 1.0, "output_price": 2.0},
            "--model gpt-5.6-luna",
            {"provider": "openai", "reasoning": "none", "logprobs": True},
        ),
        (
            {"model": "llama", "base_url": "http://127.0.0.1:1/v1", "route": "live"},
            "--model qwen",
            {"provider": "openai", "base_url": "http://127.0.0.1:1/v1", "route": "live", "logprobs": True},
        ),
        (
            {"provider": "sandbox"},
            "--model claude-haiku-5-5",
            {"provider": "sandbox", "reasoning": "none", "template": "graded"},
        ),
        ({"provider": "sandbox"}, "--provider openai", {"provider": "openai"}),
    ],
)
def test_a_siblings_new_model_gets_its_own_keys_and_leaves_no_private_server_unasked(
    lab, former, flags, judge
):
    lab.set(judge=former)
    written = init("--like", "essays", *flags.split())["judge"]
    assert written == {"model": written["model"]} | judge


def test_an_untouched_demo_is_started_afresh():
    assert cli("demo", "demo", "--copy-only").code == 0
    settings, example = Path("demo/study.toml"), files("pairwise_pipeline").joinpath("example/study.toml")
    assert cli("demo", "demo", "--copy-only").code == 0
    assert settings.read_bytes() == example.read_bytes()
    assert (
        tomllib.loads(settings.read_text())["judge"]
        == init("--samples", "demo/samples.csv", "--provider", "sandbox")["judge"]
    )


def test_the_version_is_the_packages():
    assert cli("--version").out.split() == ["pairwise-pipeline", version("pairwise-pipeline")]
