"""Checks on the columns that grades, the audit and growth rest on, before anything is sent."""

from difflib import get_close_matches
from typing import Any

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.study.settings import Settings
from pairwise_pipeline.wording import listed


def check_columns(settings: Settings, samples: pd.DataFrame, about: dict[str, Any]) -> None:
    """`samples` is as `read_samples` gives it, and `about` is its `attrs`."""
    if settings.samples.group_column and settings.scale.anchor:
        raise InputError(
            "study.toml: [scale] needs all samples on one scale, and group_column gives each group its own. "
            "Make a study for each group, or use context_column to compare across tasks."
        )
    others = [name for name in samples.columns if name not in ("ID", "text")]
    for name in settings.samples.audit_columns or ():
        _require("[samples] audit_columns", name, others)
    if (match := settings.scale.match_column) and match != "ID":
        _require("[scale] match_column", match, [about["id_column"], *others])

    grades, column = settings.grades, about["reference_column"]
    if grades.levels and column and not (grades.shares or settings.scale.anchor):
        used = samples[column].dropna().unique()
        if len(used) == 1:
            raise InputError(
                f'Every mark in the column "{column}" is {grades.levels[int(used[0]) - 1]}, and one level '
                "cannot place a boundary. Mark samples of other levels too, or clear the column: after the "
                "run, `pairwise anchors` says which to mark."
            )


def _require(setting: str, name: str, columns: list[str]) -> None:
    if name not in columns:
        near = get_close_matches(name, columns, n=1) or [c for c in columns if c.lower() == name.lower()]
        way_out = f'Did you mean "{near[0]}"?' if near else f"It can name: {listed(columns) or 'none'}."
        raise InputError(f'study.toml: {setting} names "{name}", which the samples do not have. {way_out}')
