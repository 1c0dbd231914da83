"""A real model behind llama.cpp's `llama-server`, or behind the server at LOCAL_MODEL_URL."""

import os
from importlib.resources import files

import httpx2
import pandas as pd
import pytest
from scipy.special import expit

from simulation.daemon import ROOT, free_port, running, until
from simulation.lab import cli

pytestmark = pytest.mark.local_model
MODEL = os.environ.get("LOCAL_MODEL", "SmolLM2-360M-Instruct")


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    if url := os.environ.get("LOCAL_MODEL_URL"):
        yield url
        return
    port, weights = free_port(), ROOT / ".venv-model/model.gguf"
    command = ["llama-server", "--model", weights, "--host", "127.0.0.1", "--port", port, "--ctx-size", 4096]
    with running(command, tmp_path_factory.mktemp("model") / "log"):
        until(lambda: httpx2.get(f"http://127.0.0.1:{port}/health").is_success)
        yield f"http://127.0.0.1:{port}/v1"


def run_study(lab, base_url, **settings):
    with files("pairwise_pipeline").joinpath("example/samples.csv").open("rb") as file:
        essays = pd.read_csv(file)[:12]
    essays.to_csv(lab.folder / "samples.csv", index=False)
    judge = {"model": MODEL, "base_url": base_url, "route": "live", "max_output_tokens": 32, "temperature": 0}
    lab.set(
        samples={"reference_column": "intended_level"},
        judge=judge | settings,
        pairs={"design": "adaptive", "rounds": 2, "reversed_share": 0.2},
        limits={"concurrency": 1},
    )
    code, out, err = cli("run", lab.folder, "--yes")
    print(out, err, lab.table("judgments").content.value_counts(), sep="\n")

    now = lab.status()
    assert code == (3 if now.gaps else 0)
    assert (now.in_flight, now.spent_usd, now.simulated, now.warnings) == (0, 0, False, [])
    assert sum(batch["output_tokens"] for batch in now.batches) > 0
    assert {gap["reason"] for gap in now.gap_reasons} <= {"no_verdict", "cut_off", "conflicting_verdicts"}
    return now


def test_a_small_model_gives_structured_verdicts_and_the_report_does_not_flatter_it(lab, base_url):
    assert run_study(lab, base_url, structured_output=True).gaps == 0
    assert "Do not use this ranking" in (lab.folder / "results/report.html").read_text()


def test_its_token_probabilities_go_through_a_whole_study(lab, base_url):
    run_study(lab, base_url, logprobs=True)
    judgments, scores = lab.table("judgments"), lab.table("scores")
    print(judgments.log_odds.describe(), scores[["score", "intended_level"]].corr("spearman"), sep="\n")
    # At temperature 0 the verdict is the likelier digit, and the two digits hold nearly all the probability.
    for_verdict = judgments.log_odds.where(judgments.better_sample == "SAMPLE_1", -judgments.log_odds)
    assert (for_verdict >= 0).all()
    assert expit(for_verdict).tolist() == pytest.approx(judgments.probability.tolist(), abs=0.05)
    assert judgments.log_odds.nunique() > len(judgments) / 2
