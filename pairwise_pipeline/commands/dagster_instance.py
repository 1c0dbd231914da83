"""The Dagster history that the command line and `pairwise ui` share."""

import json
import os
import re
from importlib.resources import files
from pathlib import Path

from filelock import FileLock
from upath import UPath

from pairwise_pipeline.errors import InputError

_KEPT = "  # pairwise updates this when the folder moves"
_ONE_EVENT_LOG = f"""
# Dagster's default is a new file for each run's events, and making it takes longer than a small run.
event_log_storage:
  module: dagster._core.storage.event_log
  class: ConsolidatedSqliteEventLogStorage
  config:
    base_dir: ""{_KEPT}
"""


def setup_lock(home: Path) -> FileLock:
    """Two first runs at once would both create Dagster's settings and tables."""
    return FileLock(home / "setup.lock")


def dagster_home(studies: UPath) -> Path:
    """DAGSTER_HOME if it is set, and otherwise a folder among the studies."""
    nearby = (studies if isinstance(studies, Path) else Path.cwd()) / ".pairwise-history"
    home = Path(os.environ.get("DAGSTER_HOME") or nearby).expanduser().absolute()
    try:
        home.mkdir(0o700, parents=True, exist_ok=True)
        with setup_lock(home):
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
    # A history that exists keeps its layout.
    if not (before or (home / "history").exists()):
        text += _ONE_EVENT_LOG
    # Dagster takes only a full path here.
    events = json.dumps(str(home / "history" / "events"), ensure_ascii=False)
    text = re.sub(f'".*"{_KEPT}', lambda _: events + _KEPT, text)
    if text != before:
        path.write_text(text, "utf-8")
