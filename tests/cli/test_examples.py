"""The examples of judges-and-traits.md and python.md, run as written against the sandbox."""

import json
import shlex
import sys
from importlib.resources import files

import nbformat
import pandas as pd
import pytest
from nbclient import NotebookClient

from simulation.lab import cli
from tests.test_docs import ROOT, blocks

# Dagster is loaded only by the run, so this also sees what importing it does.
BEFORE = """
import asyncio, gc, logging, os, signal

def process():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, gc.get_threshold(), dict(os.environ), asyncio.get_running_loop(), logging.root.level

before = process()
"""


@pytest.fixture
def essays(tmp_path, monkeypatch, sandbox):
    monkeypatch.chdir(tmp_path)
    with files("pairwise_pipeline").joinpath("example/samples.csv").open("rb") as file:
        table = pd.read_csv(file).rename(columns={"intended_level": "mark"})[:6]
    table.to_excel("essays.xlsx", index=False)
    table.to_csv("essays.csv", index=False)
    return table


@pytest.mark.parametrize(
    ("example", "folder", "columns"),
    [
        (0, "studies/comparison", ["overall", "organization", "conventions", "total", "total_se"]),
        (1, "models", ["luna", "haiku", "panel"]),
    ],
)
@pytest.mark.usefixtures("quick_history")
def test_siblings_go_from_a_spreadsheet_to_one_table(essays, answers, example, folder, columns):
    answers.append(True)
    for line in blocks("judges-and-traits.md", "sh")[example].splitlines():
        code, out, err = cli(*shlex.split(line)[1:])
        assert code == 0, err
    scores = pd.read_csv(f"{folder}/scores.csv", index_col="ID")
    assert (list(scores), set(scores.dropna().index), answers) == (columns, set(essays.ID), [])
    assert ("agree" in out) == ("panel" in columns)


@pytest.mark.slow
def test_a_study_runs_in_a_real_notebook_and_leaves_the_kernel_as_it_was(
    essays, sandbox, tmp_path, monkeypatch
):
    kernel = tmp_path / "kernels/ours"
    kernel.mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": command, "display_name": "", "language": "python"})
    )
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    create, run, compare = blocks("python.md", "python")[:3]
    sources = [BEFORE, create, run, "study", "assert process() == before"]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, kernel_name="ours", timeout=600, startup_timeout=120).execute()

    def shown(cell, kind):
        return "".join(output.get("data", {}).get(kind, "") for output in notebook.cells[cell].outputs)

    asked = len(pd.read_csv("studies/essays/results/judgments.csv"))
    assert f'<progress value="{asked}" max="{asked}">' in shown(2, "text/html")
    assert shown(3, "text/plain").startswith("essays: complete (SIMULATED")
    assert not [out for cell in notebook.cells for out in cell.outputs if out.get("name") == "stderr"]
    assert json.loads(cli("status", "studies/essays", "--json").out)["answered"] == asked

    # The rest of the page, in this process. Its first cell opens the study that the notebook made.
    exec(create + compare, names := {})
    assert list(names["comparison"].scores) == ["ID", "essays", "haiku", "panel"]
    assert len(sandbox.bill()) == 2 * asked
