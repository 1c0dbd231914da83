"""`pairwise demo`."""

import os
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from pairwise_pipeline.cli.run import run
from pairwise_pipeline.errors import InputError


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="Where to put it.", show_default="studies/demo")
    ] = None,
    copy_only: Annotated[
        bool, typer.Option("--copy-only", help="Leave it to be started from Dagster.")
    ] = False,
) -> None:
    """Run the bundled example on the sandbox, through two expiries."""
    from pairwise_pipeline.study.study import OpenStudy

    studies = os.environ.get("PAIRWISE_STUDIES") or "studies"
    folder = folder or Path("studies" if "://" in studies else studies, "demo")
    example = {
        name: files("pairwise_pipeline").joinpath("example", name).read_bytes()
        for name in ("study.toml", "samples.csv")
    }
    if folder.is_dir() and any(folder.iterdir()):
        # Only an untouched example is started afresh: anything else may hold a person's work.
        untouched = all(
            (folder / name).is_file() and (folder / name).read_bytes() == data
            for name, data in example.items()
        )
        if untouched:
            with OpenStudy(folder) as study:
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
