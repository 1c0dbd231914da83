"""`pairwise ui`."""

import os
import runpy
import sys
import warnings
from typing import Annotated

import typer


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

    root = locate(studies or os.environ.get("PAIRWISE_STUDIES") or "studies")
    if (root / "study.toml").exists():
        root = root.parent
    os.environ.update(
        PAIRWISE_STUDIES=str(root), DAGSTER_HOME=str(dagster_home(root)), DAGSTER_DISABLE_TELEMETRY="1"
    )
    typer.echo(f"Dagster, for the studies in {root}, will be at http://127.0.0.1:{port} (Ctrl-C stops it)")
    sys.stdout.flush()
    from dagster import SupersessionWarning

    # Given a module, `dg dev` calls this same code, and it would bring in the Dagster+ client.
    warnings.filterwarnings("ignore", ".*dev_command", SupersessionWarning)
    sys.argv = ["dagster", "dev", "-m", "pairwise_pipeline.definitions", "-h", "127.0.0.1", "-p", str(port)]
    # It runs in this process, so that Ctrl-C and signals reach Dagster once, on any system.
    runpy.run_module("dagster", run_name="__main__")
