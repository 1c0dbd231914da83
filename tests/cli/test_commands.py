import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from pairwise_pipeline.judge.prompts import TEMPLATES, TRAITS
from simulation.lab import KEY, cli

ROOT = Path(__file__).parents[2]


def test_the_demo_shows_an_expiry_its_retry_and_a_ranking(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code, out, _ = cli("demo")
    assert code == 0
    assert out.index("SIMULATED") < out.index(": expired") < out.index("retry of") < out.index("95% interval")

    results = tmp_path / "studies/demo/results"
    batches, scores = pd.read_csv(results / "batches.csv"), pd.read_csv(results / "scores.csv")
    expired, retries = batches[batches.status == "expired"], batches[batches.retry_of.notna()]
    assert expired.index.tolist() == [0, 1]
    assert retries.retry_of.tolist() == expired.batch_id.tolist()
    assert retries.requests.tolist() == expired.expired.tolist()
    assert scores[["score", "intended_level"]].corr("spearman").iloc[0, 1] > 0.7
    leading = {
        "judgments": "custom_id ID1 ID2 better_sample better_id",
        "gaps": "custom_id ID1 ID2 reason message attempts next_step",
        "batches": "batch_id status retry_of",
        "scores": "ID score se lower upper rank comparisons wins",
    }
    for name, columns in leading.items():
        for table in (pd.read_csv(results / f"{name}.csv"), pd.read_parquet(results / f"{name}.parquet")):
            assert " ".join(table).startswith(columns)
            assert table.simulated.all()


def test_the_demo_never_overwrites_a_persons_study(lab):
    assert cli("demo", lab.folder).code == 2
    assert "a_000" in (lab.folder / "samples.csv").read_text()


def test_run_asks_before_the_first_spend_and_never_again(lab, sandbox, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda _: False)
    code, out, err = cli("run", lab.folder)
    assert (code, sandbox.files()) == (3, [])
    assert "expected" in out and "--yes" in err

    sandbox.faults.batch_seconds = 600
    assert cli("run", lab.folder, "--yes", "--no-wait").code == 0
    now = json.loads(cli("status", lab.folder, "--json").out)
    assert (now["state"], now["planned"], now["in_flight"], len(now["batches"])) == ("running", 30, 30, 1)
    assert now["cost_to_finish_usd"] > now["spent_usd"] == 0

    sandbox.faults.batch_seconds = 0
    assert cli("run", lab.folder).code == 0
    lab.assert_matches(sandbox.bill())
    (lab.folder / "results/scores.csv").unlink()
    assert cli("run", lab.folder).code == 0
    assert (lab.folder / "results/scores.csv").exists()
    assert len(sandbox.batches()) == 1


def test_estimate_and_status_send_nothing_and_need_no_key(lab):
    ahead = json.loads(cli("estimate", lab.folder, "--json", "--show-prompt").out)
    assert (ahead["requests"], ahead["batches"]) == (30, 1)
    assert 0 < ahead["expected_usd"] < ahead["high_usd"]
    assert lab.texts["a_000"] in ahead["prompt"] and "assumed" in ahead["assumption"]
    now = json.loads(cli("status", lab.folder, "--json").out)
    assert (now["state"], now["planned"], now["waiting"]) == ("not_started", 30, 30)
    assert now["cost_to_finish_usd"] == pytest.approx(ahead["expected_usd"])


def test_an_estimate_of_an_edit_does_not_set_it_going(lab, sandbox):
    lab.finish()
    lab.set(pairs={"comparisons_per_sample": 8})
    assert json.loads(cli("estimate", lab.folder, "--json").out)["requests"] == 10
    assert lab.follow().planned == 30


def test_cancel_pauses_and_retry_resumes(lab, sandbox):
    sandbox.faults.batch_seconds = 600
    lab.begin()
    assert cli("cancel", lab.folder).code == 0
    code, out, _ = cli("run", lab.folder, "--yes")
    assert (code, [batch.status for batch in sandbox.batches()]) == (3, ["cancelled"])
    assert "pairwise retry" in out
    sandbox.faults.batch_seconds = 0
    assert cli("retry", lab.folder, "--yes").code == 0
    lab.assert_matches(sandbox.bill())
    assert len(lab.table("judgments")) == 30


def test_a_cancel_that_did_not_reach_the_batch_says_so(lab, sandbox, monkeypatch):
    sandbox.faults.batch_seconds = 600
    lab.set(limits={"listing_lag_seconds": 600})
    lab.begin()
    monkeypatch.setenv("OPENAI_API_KEY", "another project's")
    code, _, err = cli("cancel", lab.folder)
    assert code == 3 and "not cancelled yet" in err
    assert "not cancelled yet" in lab.status().next_step
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert cli("cancel", lab.folder).code == 0
    assert [batch.status for batch in sandbox.batches()] == ["cancelled"]


@pytest.mark.parametrize("command", ["run", "retry", "pilot"])
def test_declining_after_a_change_of_judge_keeps_the_pilots_answers(lab, sandbox, monkeypatch, command):
    monkeypatch.setattr("typer.confirm", lambda _: False)
    assert cli("pilot", lab.folder).code == 0
    lab.set(judge={"model": "gpt-6-luna", "input_price": 1000, "output_price": 1000})
    assert cli(command, lab.folder).code == 3
    lab.set(judge={"model": "gpt-5.6-luna", "input_price": None, "output_price": None})
    assert lab.finish().answered == len(sandbox.bill()) == 30


@pytest.mark.parametrize("command", ["run", "retry"])
def test_a_start_that_the_provider_refused_is_asked_about_again(lab, sandbox, monkeypatch, command):
    monkeypatch.setattr("typer.confirm", lambda _: False)
    sandbox.faults.required_key = "another"
    assert cli("run", lab.folder, "--yes").code == 3
    sandbox.faults.required_key = None
    code, _, err = cli(command, lab.folder)
    assert (code, sandbox.batches()) == (3, [])
    assert "--yes" in err


def test_a_refused_key_and_an_unreachable_provider_need_a_person(lab, sandbox, dead_url, monkeypatch):
    sandbox.faults.required_key = "another"
    code, _, err = cli("run", lab.folder, "--yes")
    assert code == 3 and "401" in err and "key" in err
    monkeypatch.setenv("OPENAI_BASE_URL", dead_url)
    code, _, err = cli("run", lab.folder, "--yes", "--no-wait")
    assert code == 3 and "unreachable" in err


def _write(name, text, **settings):
    def change(lab):
        lab.set(**settings)
        (lab.folder / name).write_text(text)

    return change


def _set(**settings):
    return lambda lab: lab.set(**settings)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (_set(judge={"model": None}), "[judge] model is missing"),
        (_set(limits={"budget": 5}), "[limits] budget is not a setting. Did you mean budget_usd?"),
        (_set(judge={"seed": 5}), "Move it under [pairs]"),
        (_set(limit={"budget_usd": 5}), "Did you mean limits?"),
        (_set(limits={"budget_usd": "lots"}), "[limits] budget_usd: it should be a valid number"),
        (_set(trait={"preset": None}), "[trait]: give both name and description"),
        (_set(trait={"preset": "style"}), "Choose from: overall_quality"),
        (_set(pairs={"n_pairs": 5}), 'the "random" design'),
        (_set(judge={"reasoning": "low", "temperature": 0}), "[judge] gpt-5.6-luna takes no temperature"),
        (_set(judge={"model": "gpt-9", "prompt_caching": "implicit"}), "input_price and output_price"),
        (_set(judge={"api_key_env": "sk-secret"}), "never the key itself"),
        (_set(judge={"api_key_env": "ABSENT_KEY"}), "ABSENT_KEY is not set"),
        (_set(judge={"template": "absent.txt"}), "neither a file"),
        (_set(judge={"provider": "sandbox"}, sandbox={"expire_batch": 1}), "Did you mean expire_batches?"),
        (_set(samples={"path": "absent.csv"}), "absent.csv"),
        (_set(samples={"path": "foo://samples.csv"}), "cannot be reached"),
        (_set(judge={"max_output_tokens": 2**63}), "max_output_tokens"),
        (
            _write(
                "t.txt", "{TRAIT_NAME}{TRAIT_DESCRIPTION}{SAMPLE_1}{SAMPLE_2}", judge={"template": "t.txt"}
            ),
            "never asks for a verdict",
        ),
        (_write("study.toml", "[samples\n"), "not valid TOML"),
        (_write("samples.csv", "ID,text\na,x\nb,y\na,z\n"), "rows 2 and 4"),
        (_write("samples.csv", "ID,text\na,x\nb,\nc,z\n"), "row 3"),
        (
            _write("t.txt", "{TRAIT_NAME} {SAMPLE_1}", judge={"template": "t.txt"}),
            "t.txt: The template lacks",
        ),
        (_write("p.csv", "ID1,ID2\na_001,a_001\n", pairs={"design": "file", "path": "p.csv"}), "itself"),
    ],
)
def test_bad_input_is_named_and_nothing_is_sent(lab, sandbox, change, said):
    change(lab)
    code, _, err = cli("run", lab.folder, "--yes")
    assert (code, sandbox.files()) == (2, [])
    assert said in err
    assert "sk-secret" not in err


def test_a_missing_key_is_never_a_fallback_to_the_sandbox(lab):
    code, _, err = cli("run", lab.folder, "--yes")
    assert code == 2 and "OPENAI_API_KEY is not set" in err
    assert lab.status().state == "not_started"


def test_a_folder_without_a_study_is_left_alone(tmp_path):
    code, _, err = cli("status", tmp_path)
    assert code == 2 and "pairwise init" in err
    assert not list(tmp_path.iterdir())


def test_the_built_in_traits_and_templates_can_be_read():
    assert all(trait.description in cli("traits").out for trait in TRAITS.values())
    assert cli("templates").out.split() == list(TEMPLATES)
    assert cli("templates", "explained").out == TEMPLATES["explained"]
    assert cli("traits", "style").code == cli("templates", "style").code == 2


def test_the_packaged_dagster_settings_are_the_repositorys():
    settings = (ROOT / "dagster.yaml").read_text()
    assert settings == (ROOT / "pairwise_pipeline/commands/dagster.yaml").read_text()
    assert "telemetry:\n  enabled: false" in settings


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from pairwise_pipeline import *", "dagster openai"),
        ("import pairwise_pipeline.cli.main", "dagster openai numpy pydantic sqlalchemy"),
        ("import pairwise_pipeline.cli.output", "dagster openai numpy alembic"),
    ],
)
def test_light_uses_leave_heavy_libraries_unloaded(code, unwanted):
    listing = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", listing], capture_output=True, text=True, check=True
    ).stdout
    assert not set(loaded.split()) & set(unwanted.split())
