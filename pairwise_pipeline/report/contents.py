"""What the report page is made from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from markupsafe import Markup

from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report.checks import USABLE


@dataclass(frozen=True, kw_only=True)
class Overview:
    """The figures of the fit as a whole. Without judgments, only `samples` means anything."""

    samples: int = 0
    judgments: int = 0
    reliability: float = 0.0
    converged: bool = True
    position: Interval | None = None
    # Whether the fit used the judge's confidence, and whether it allowed for a trend along the pairs.
    uses_confidence: bool = False
    has_trend: bool = False
    # The samples in each component, largest first, and the number of components that there should be.
    sizes: tuple[int, ...] = ()
    groups: int = 1
    # The samples' own columns in the table of scores, and three of them.
    sample_columns: tuple[str, ...] = ()
    reference_column: str | None = None
    group_column: str | None = None
    pupil_column: str | None = None
    # What each check that carries over from the study of an old scale found there, by the check's name.
    inherited: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def of(scores: Scores) -> Overview:
        if scores.judgments is None or not len(scores.heard):
            return Overview(samples=len(scores.ids), reliability=float(scores.reliability))
        position, se = scores.position, scores.position_se
        # Verdicts against an old scale's samples count too.
        links = len(answered := scores.judgments.answered()) - len(answered.among(len(scores.ids)))
        return Overview(
            samples=len(scores.ids),
            judgments=len(scores.heard) + links,
            reliability=float(scores.reliability),
            converged=bool(scores.converged),
            position=None if position is None or se is None else Interval.around(position, se),
            uses_confidence=scores.answer_information is not None,
            has_trend=scores.trend is not None,
            sizes=tuple(np.bincount(scores.component)[1:].tolist()),
            groups=scores.groups,
        )

    @property
    def components(self) -> int:
        return len(self.sizes)

    @property
    def usable(self) -> bool:
        return self.reliability >= USABLE


def pupils_in(scores: pd.DataFrame, overview: Overview) -> dict[str, str]:
    """The roster's name for each sample that has one, by ID."""
    if not overview.pupil_column:
        return {}
    return {id_: str(name) for id_, name in scores[["ID", overview.pupil_column]].dropna().to_numpy() if name}


@dataclass(frozen=True, kw_only=True)
class Page:
    overview: Overview
    scores: pd.DataFrame
    # ID1, ID2 and better_sample, which is null for a tie. A study's also have round and model,
    # and any may have log_odds and margin.
    judgments: pa.Table

    notes: Sequence[str] = ()

    # Only for judgments that were made elsewhere.
    title: str = ""
    elo: bool = False
    mle: bool = False

    # The rest is only for a study. Its status is as `pairwise status --json` gives it.
    status: dict[str, Any] = field(default_factory=dict)
    # Each sample's length in characters, by ID.
    lengths: dict[str, int] = field(default_factory=dict)
    # The files or rows that gave no sample, by the reason.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    # The judgments' content and thoughts, which can run to gigabytes, in chunks.
    reasons: Callable[[], Iterable[pa.RecordBatch]] | None = None
    gaps: pa.Table = field(default_factory=lambda: pa.table({}))
    # The ledger's rounds: round, design, judgments and reliability.
    rounds: Sequence[dict[str, Any]] = ()
    # The settings and the template: what it takes to repeat the study.
    methods: dict[str, Any] = field(default_factory=dict)
    # By ID. None unless the study asks for them.
    texts: dict[str, str] | None = None

    @cached_property
    def names(self) -> dict[str, str]:
        return pupils_in(self.scores, self.overview)

    @property
    def complete(self) -> bool:
        return not self.status or self.status["state"] == "complete"


@dataclass(frozen=True)
class Column:
    """A further column of the ranking table."""

    title: str
    # By ID. An ordered Categorical sorts by its levels.
    values: pd.Series[Any]
    percent: bool = False


@dataclass(frozen=True)
class Section:
    """A part of the report that appears only when the study uses it."""

    # Its `id` in the page.
    name: str
    title: str
    # Its template's variables, beside `overview`, `checks` and the analysis's result, which is `found`.
    values: Mapping[str, Any] = field(default_factory=dict)
    # Sentences for the methods.
    methods: str = ""
    columns: Sequence[Column] = ()
    # What a score of zero means, if not the average sample.
    origin: str = ""
    # The Jinja source of its body. By default, that is the .html file beside the analysis's module.
    template: str = ""
    # Whether it comes before the ranking, and whether it rests on a ranking that should not be used.
    first: bool = False
    unusable: bool = False
    # What it adds to the summary: an item that needs attention, and how the scores compare with people's.
    attention: Markup | None = None
    validity: Markup | None = None

    # The rest is for the headline. This is a sentence, if the section holds what the study was run for.
    highlight: str = ""
    # The headline's tone and title, if the section matters more than the ranking.
    lead: tuple[str, str] | None = None
    # A reason, beside the checks' own, to keep the headline from being green, and its title if that is grave.
    caution: str = ""
    objection: tuple[str, str] | None = None
    # Why the judge's verdicts say nothing, if they do not.
    habit: str = ""
