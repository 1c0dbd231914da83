"""The Dagster history that the command line and `pairwise ui` share."""

import json
import os
import re
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from upath import UPath

from pairwise_pipeline.errors import InputError

# A history that 0.2.0 made names the folder of its events by a full path, on a line that ends like this.
_EVENTS_NOTE = "  # pairwise updates this when the folder moves"


def setup_lock(home: Path) -> FileLock:
    """Two first runs at once would both create Dagster's settings and tables."""
    return FileLock(home / "setup.lock")


def dagster_home(studies: UPath) -> Path:
    """DAGSTER_HOME if it is set, and otherwise a folder among the studies. Only that gets our settings."""
    ours = ((studies if isinstance(studies, Path) else Path.cwd()) / ".pairwise-history").absolute()
    home = Path(os.environ.get("DAGSTER_HOME") or ours).expanduser().absolute()
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        with setup_lock(home):
            if home == Path(ours):
                _write_settings(home)
    except PermissionError:
        raise InputError(
            f"Run history cannot be kept in {home}. Set DAGSTER_HOME to a folder of yours."
        ) from None
    return home


def _write_settings(home: Path) -> None:
    path = home / "dagster.yaml"
    before = path.read_text("utf-8") if path.exists() else ""
    text = before or files(__package__).joinpath("dagster.yaml").read_text("utf-8")
    events = json.dumps(str(home / "history" / "events"), ensure_ascii=False)
    text = re.sub(f'".*"{_EVENTS_NOTE}', lambda _: events + _EVENTS_NOTE, text)
    if text != before:
        path.write_text(text, "utf-8")
