"""A part of the report that appears only when the study uses it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from pairwise_pipeline.report.checks import Finding


@dataclass(frozen=True)
class Column:
    """A further column of the ranking table."""

    title: str
    # By ID. An ordered Categorical sorts by its levels.
    values: pd.Series[Any]
    percent: bool = False


@dataclass(frozen=True)
class Section:
    # The section's anchor. Its body is templates/<name>.html.
    name: str
    title: str
    # The template's variables.
    values: Mapping[str, Any] = field(default_factory=dict)
    # Sentences for the methods.
    methods: str = ""
    columns: Sequence[Column] = ()
    checks: Mapping[str, Finding] = field(default_factory=dict)
    # A sentence for the headline, if the section holds what the study was run for.
    highlight: str = ""
    # The headline's tone and title, if the section matters more than the ranking. It then comes first.
    lead: tuple[str, str] | None = None
    # A reason to keep the headline from being green.
    caution: str = ""
    # What a score of zero means, if not the average sample.
    origin: str = ""
