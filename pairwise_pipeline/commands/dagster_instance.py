"""The Dagster instance that the command line and `pairwise ui` share."""

import os
from importlib.resources import files
from pathlib import Path

from upath import UPath

from pairwise_pipeline.errors import InputError


def dagster_home(studies: UPath) -> Path:
    """DAGSTER_HOME if it is set, and otherwise a folder among the studies."""
    nearby = (studies if isinstance(studies, Path) else Path.cwd()) / ".pairwise-history"
    home = Path(os.environ.get("DAGSTER_HOME") or nearby).expanduser().absolute()
    settings = home / "dagster.yaml"
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        if not settings.exists() or not settings.stat().st_size:
            settings.write_bytes(files(__package__).joinpath("dagster.yaml").read_bytes())
    except PermissionError:
        raise InputError(
            f"Run history cannot be kept in {home}. Set DAGSTER_HOME to a folder of yours."
        ) from None
    return home
