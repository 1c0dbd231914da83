"""Several tables of judgments as one."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.judgments import FOR_EACH_PAIR, Judgments
from pairwise_pipeline.readers.files import quoted, setting
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.table import Table, read_judgments
from pairwise_pipeline.readers.tables.cells import row_list
from pairwise_pipeline.wording import counted, listed

ONE_SIDED = 8
"""A judge with this many verdicts, all in one column, is taken to have listed the winners there."""


def read_tables(frames: Mapping[str, pd.DataFrame], layout: Layout) -> dict[str, Table]:
    """Each table, by the name that messages call it. Every one must hold a verdict."""
    tables = {name: read_judgments(name, frame, layout) for name, frame in frames.items()}
    for name, table in tables.items():
        if np.isnan(table.judgments.outcome).all():
            columns = listed(map(quoted, table.layout.roles().values()))
            raise InputError(
                f"{name} has no row with a verdict under {columns}. Check the file and its columns."
            )
    return tables


def reading_notes(tables: Mapping[str, Table], without: Collection[str] = ()) -> list[str]:
    """What was skipped or assumed in each table."""
    notes = [f"The verdicts of {counted(len(without), 'judge')} were left out, as asked."] if without else []
    for name, table in tables.items():
        skipped = table.skipped_rows
        own = [f"Skipped for lack of a verdict: {row_list(skipped)}."] if len(skipped) else []
        notes += [
            f"{PurePath(name).name}: {note}" if len(tables) > 1 else note for note in [*table.notes, *own]
        ]
    return notes


def pool(tables: Mapping[str, Table], without: Collection[str] = ()) -> Judgments:
    """The rows with a verdict, but for the judges `without`. A table's name stands in for a missing judge."""
    ids, *others = every = [table.judgments.ids for table in tables.values()]
    if others:
        if len({each.dtype for each in every}) > 1:
            ids, *others = [each.astype("str") for each in every]
        ids = ids.append(others).unique().sort_values()
    stems = [PurePath(name).stem for name in tables]
    labels = stems if len(set(stems)) == len(stems) else list(tables)
    parts, named = [], list[str]()
    for label, table in zip(labels, tables.values(), strict=True):
        rows = table.judgments.answered().renumbered(ids)
        rater, present = pd.factorize(rows.rater)
        wins, losses = (np.bincount(rater, rows.outcome == value) for value in (1, 0))
        # Among many judges, some keep to one side by chance, so it takes a longer run.
        one_sided = (wins * losses == 0) & (wins + losses >= ONE_SIDED + 1.5 * np.log2(len(present)))
        parts.append(replace(rows, rater=rater + len(named), ordered=rows.ordered & ~one_sided[rater]))
        named += [name or label for name in rows.raters[present]]
    number, raters = pd.factorize(pd.Index(named))
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts]) for name in FOR_EACH_PAIR
    }
    pooled = replace(parts[0], **columns | {"rater": number[columns["rater"]]})
    if unknown := [name for name in without if name not in raters]:
        raise InputError(
            f"{setting('without')} names {listed(map(quoted, unknown))}, but the judges are "
            f"{listed(map(quoted, raters), 30)}. If another column names them, give it as {setting('judge')}."
        )
    if not (kept := ~raters.isin(list(without))).any():
        raise InputError(f"{setting('without')} names every judge, which leaves nothing to score.")
    pooled = pooled.take(kept[pooled.rater])
    return replace(pooled, raters=pd.Index(raters[kept]), rater=(np.cumsum(kept) - 1)[pooled.rater])
