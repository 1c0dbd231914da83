"""A real model behind `transformers serve`, or behind the server at LOCAL_MODEL_URL."""

import os
import signal
from importlib.resources import files

import httpx2
import pandas as pd
import pytest

from tests.daemon import ROOT, free_port, running, until
from tests.support import cli

pytestmark = pytest.mark.local_model
MODEL = os.environ.get("LOCAL_MODEL", "HuggingFaceTB/SmolLM2-360M-Instruct")


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    if url := os.environ.get("LOCAL_MODEL_URL"):
        yield url
        return
    port = free_port()
    command = [ROOT / ".venv-model/bin/transformers", "serve", MODEL, "--host", "127.0.0.1", "--port", port]
    quiet = os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"}
    log = tmp_path_factory.mktemp("model") / "log"
    with running([*command, "--device", "cpu", "--dtype", "float32"], log, signal.SIGKILL, env=quiet):
        until(lambda: httpx2.get(f"http://127.0.0.1:{port}/health").is_success, 900)
        yield f"http://127.0.0.1:{port}/v1"


@pytest.mark.parametrize("structured", [False, True])
def test_a_small_model_runs_a_study_and_the_report_does_not_flatter_it(lab, base_url, structured):
    if structured and not os.environ.get("LOCAL_MODEL_URL"):
        pytest.skip("transformers serve does not constrain its output")
    with files("pairwise_pipeline").joinpath("example/samples.csv").open("rb") as file:
        essays = pd.read_csv(file)[:12]
    essays.to_csv(lab.folder / "samples.csv", index=False)
    judge = {"model": MODEL, "base_url": base_url, "route": "live", "max_output_tokens": 32, "temperature": 0}
    lab.set(
        samples={"reference_column": "intended_level"},
        judge=judge | {"structured_output": structured},
        pairs={"design": "adaptive", "rounds": 2, "reversed_share": 0.2},
        limits={"concurrency": 1},
    )
    code, out, err = cli("run", lab.folder, "--yes")
    print(out, err, lab.table("judgments").content.value_counts(), sep="\n")

    now = lab.status()
    assert code == (3 if now.gaps else 0)
    assert (now.in_flight, now.spent_usd, now.simulated) == (0, 0, False)
    assert sum(batch["output_tokens"] for batch in now.batches) > 0
    assert {gap["reason"] for gap in now.gap_reasons} <= {"no_verdict", "cut_off", "conflicting_verdicts"}
    assert not (structured and now.gaps)
    assert "Do not use this ranking" in (lab.folder / "results/report.html").read_text()
