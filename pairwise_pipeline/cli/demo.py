"""`pairwise demo` and `pairwise ui`."""

import os
import runpy
import shutil
import sys
import warnings
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from pairwise_pipeline.cli.run import run
from pairwise_pipeline.errors import InputError

# The example's study.toml in 0.1.0. A folder that has it is as untouched as one that has today's.
_FORMER_EXAMPLE = "14f21ab2c813469c49eb35b64695558521851cfa7f6ec81f01169c07ece40bb4"


def _studies() -> str:
    return os.environ.get("PAIRWISE_STUDIES") or "studies"


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where to put it.", show_default="studies/demo")
    ] = None,
    copy_only: Annotated[
        bool, typer.Option("--copy-only", help="Leave it to be started from Dagster.")
    ] = False,
) -> None:
    """Run the bundled example on the sandbox, through two expiries."""
    from pairwise_pipeline.study.study import Study

    folder = folder or Path("studies" if "://" in _studies() else _studies(), "demo")
    example = {
        name: files("pairwise_pipeline").joinpath("example", name).read_bytes()
        for name in ("study.toml", "samples.csv")
    }
    if folder.is_dir() and any(folder.iterdir()):
        # Only an untouched example is started afresh: anything else may hold a person's work.
        untouched = all(
            (folder / name).is_file()
            and sha256((folder / name).read_bytes()).hexdigest()
            in (sha256(data).hexdigest(), _FORMER_EXAMPLE)
            for name, data in example.items()
        )
        if untouched:
            with Study(folder) as study:
                untouched = all(batch.simulated for batch in study.ledger.batches.all())
        if not untouched:
            raise InputError(
                f"{folder} is not an untouched copy of the example, so it is left as it is. "
                "Name another folder, as in `pairwise demo DIR`, or delete that one."
            )
        for made in (".pairwise", "results"):
            shutil.rmtree(folder / made, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in example.items():
        (folder / name).write_bytes(data)
    typer.echo(f"Copied the example, 40 model-written essays, to {folder}.")
    if not copy_only:
        run([str(folder)], yes=True)


def ui(
    studies: Annotated[
        str | None,
        typer.Argument(
            metavar="[DIR]", help="The folder of studies.", show_default="PAIRWISE_STUDIES, or studies"
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535, help="Port on 127.0.0.1.")] = 3000,
) -> None:
    """Start the Dagster UI and daemon on loopback."""
    from pairwise_pipeline.commands.dagster_instance import dagster_home
    from pairwise_pipeline.study.study import locate

    root = locate(studies or _studies())
    if (root / "study.toml").exists():
        root = root.parent
    os.environ.update(
        PAIRWISE_STUDIES=str(root), DAGSTER_HOME=str(dagster_home(root)), DAGSTER_DISABLE_TELEMETRY="1"
    )
    typer.echo(f"Dagster, for the studies in {root}, will be at http://127.0.0.1:{port} (Ctrl-C stops it)")
    sys.stdout.flush()
    _dagster_dev("-m", "pairwise_pipeline.definitions", "-h", "127.0.0.1", "-p", str(port))


def _dagster_dev(*options: str) -> None:
    """In this process, so that Ctrl-C and signals reach Dagster once, on any system."""
    from dagster import SupersessionWarning

    # Given a module, `dg dev` calls this same code, and it would bring in the Dagster+ client.
    warnings.filterwarnings("ignore", ".*dev_command", SupersessionWarning)
    sys.argv = ["dagster", "dev", *options]
    runpy.run_module("dagster", run_name="__main__")
