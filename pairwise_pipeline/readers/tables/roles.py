"""The columns that give each sample a context, a group or a system."""

from collections.abc import Mapping
from hashlib import sha256

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers import limits
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.tables.cells import row_list
from pairwise_pipeline.readers.tables.columns import ID_WORDS, find_column, named_like
from pairwise_pipeline.wording import listed

LONGEST_LABEL = 40
"""A longer group, such as a whole prompt, is named in a sample's ID by its digest."""


def find_roles(name: str, table: pd.DataFrame, wanted: Mapping[str, str | None]) -> dict[str, str]:
    """The header for each setting that names a column."""
    return {
        key: find_column(name, table, header, f"Set {key} to one of them.")
        for key, header in wanted.items()
        if header
    }


def made_ids(table: pd.DataFrame, roles: Mapping[str, str]) -> pd.Series[str] | None:
    """`group/system`, for a table of each system's answers that has no IDs of its own."""
    if not {"group_column", "system_column"} <= roles.keys():
        return None
    if any(table[[header]].iloc[:, 0].is_unique for header in named_like(table.columns, ID_WORDS)):
        return None
    groups, systems = (table[roles[key]].str.strip() for key in ("group_column", "system_column"))
    short = {
        label: sha256(label.encode()).hexdigest()[:10] if len(label) > LONGEST_LABEL else label
        for label in groups.unique()
    }
    ids = groups.map(short).astype("str") + "/" + systems
    return ids if ids.is_unique else None


def check_roles(name: str, table: pd.DataFrame, roles: Mapping[str, str], texts: str) -> list[str]:
    """The cells must be trimmed strings. Returns what a person should know about the groups."""
    for key, header in roles.items():
        if len(blank := table.index[table[header] == ""]):
            raise InputError(
                f"{name}: {quoted(header)} is empty in {row_list(blank)}, and it is the {key}. Fill it in on "
                "every row, also where it is the same as in the row above."
            )
    context = roles.get("context_column")
    if context and len(long := table.index[table[context].str.len() > limits.MAX_SAMPLE_CHARACTERS]):
        raise limits.too_long(name, f"context in {row_list(long)}", limits.MAX_SAMPLE_CHARACTERS)
    if system := roles.get("system_column"):
        _check_systems(name, table, system, roles.get("group_column"))
    return _check_groups(name, table, roles["group_column"], texts) if "group_column" in roles else []


def _alike(labels: pd.Series[str]) -> str:
    """The first few labels that differ from another only in case, spacing, Unicode form or a final stop."""
    different = labels.drop_duplicates()
    plain = different.str.normalize("NFKC").str.casefold().str.replace(r"\s|\.$", "", regex=True)
    rows = plain[plain.duplicated(keep=False)].sort_values(kind="stable").index
    return listed(map(quoted, different[rows]), 6) if len(rows) else ""


def _check_systems(name: str, table: pd.DataFrame, system: str, group: str | None) -> None:
    if not 2 <= (count := table[system].nunique()) <= limits.MAX_SYSTEMS:
        raise InputError(
            f"{name}: {quoted(system)} has {count:,} different values, and a leaderboard takes 2 to "
            f"{limits.MAX_SYSTEMS:,}. Set system_column to another column."
        )
    if alike := _alike(table[system]):
        raise InputError(f"{name}: {quoted(system)} has {alike}, which look alike. Spell each one way.")
    if group and table[system].groupby(table[group]).nunique().max() < 2:
        raise InputError(
            f"{name}: each {quoted(group)} holds only one {quoted(system)}, and pairs stay within a group, "
            "so no two would ever meet. Remove group_column to rank them."
        )


def _check_groups(name: str, table: pd.DataFrame, group: str, texts: str) -> list[str]:
    written = table[texts].mask(table[texts] == "").groupby(table[group]).agg(["size", "nunique"])
    if written["nunique"].max() < 2:
        raise InputError(
            f"{name}: no two different texts share a {quoted(group)}, so there is nothing to compare. Set "
            "group_column to a column that the samples of one task share."
        )
    notes = []
    if alike := _alike(table[group]):
        notes.append(f"These groups look alike, but count as different ones: {alike}.")
    if len(alone := written.index[written["size"] == 1]):
        notes.append(f"These groups have one sample, which gets no score: {listed(map(quoted, alone), 5)}.")
    if len(empty := table.index[table[texts] == ""]):
        notes.append(f"An empty text loses to the rest of its group without a call: {row_list(empty)}.")
    return notes
