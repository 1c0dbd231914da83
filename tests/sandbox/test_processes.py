"""The `pairwise sandbox` command, and one folder shared by real processes."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import openai
import pytest
import typer
from typer.testing import CliRunner

from pairwise_pipeline.cli import sandbox as command
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.sandbox.faults import Faults

app = typer.Typer()
app.command(context_settings=command.CONTEXT_SETTINGS)(command.sandbox)
SCRIPT = """
import typer
from pairwise_pipeline.cli.sandbox import CONTEXT_SETTINGS, sandbox
app = typer.Typer()
app.command(context_settings=CONTEXT_SETTINGS)(sandbox)
app()
"""


@contextmanager
def started(*args):
    argv = [sys.executable, "-c", SCRIPT, "--port", "0", *args]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as process:
        try:
            lines = [process.stdout.readline().strip() for _ in range(7)]
            yield process, dict(line.removeprefix("export ").split("=") for line in lines[1:])
        finally:
            process.kill()


def test_racing_processes_and_a_kill_bill_each_request_once(user, new_user, tmp_path):
    flags = ["--state", tmp_path, "--batch-seconds=0", "--expire-ids", "r1", "--wrong-counts"]
    with started(*flags) as (process, variables), ThreadPoolExecutor(4) as pool:
        base_url = variables["OPENAI_BASE_URL"]
        assert (
            f"{variables['ANTHROPIC_BASE_URL']}/v1" == f"{variables['GOOGLE_GEMINI_BASE_URL']}/v1" == base_url
        )
        remote = new_user(user.sandbox, base_url)
        assert remote.run().request_counts.failed == 0
        batches = [remote.submit(remote.lines(500)) for _ in range(8)]

        def poll(who):
            with suppress(openai.APIConnectionError):
                for batch in batches:
                    who.poll(batch)
                    if who is remote and batch is batches[3]:
                        process.kill()

        list(pool.map(poll, [remote, remote, user, user]))
    billed = Counter(charge.batch_id for charge in user.sandbox.bill())
    for batch in batches:
        assert len(user.read(user.poll(batch).output_file_id)) == billed[batch.id] == 499


def test_help_describes_every_switch():
    shown = CliRunner().invoke(app, ["--help"]).output
    for name, field in Faults.model_fields.items():
        assert field.description
        assert f"--{name.replace('_', '-')} " in shown


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--expire-batch", "2"], "--expire-batches"),
        (["--expire-share", "2"], "--expire-share: Input should be less than or equal to 1"),
        (["--models-as-of", "May"], "--models-as-of: Input should be a valid date"),
        (["--seed"], "'--seed' requires an argument"),
    ],
)
def test_a_bad_switch_is_named(args, message):
    result = CliRunner().invoke(app, args)
    assert message in (str(result.exception) if isinstance(result.exception, InputError) else result.output)
