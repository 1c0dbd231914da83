"""What an analysis is given, and what it gives. To add one, subclass `Result` and list it in findings.py."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, cast

import msgspec
import numpy as np
import pandas as pd

from pairwise_pipeline.ranking.model import Floats
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report.checks import Check
from pairwise_pipeline.report.contents import Page, Section


class OldScale(NamedTuple):
    """The study that the scores are anchored on."""

    name: str
    mean: float
    sd: float
    # How it graded, as `Grades` stored that.
    grading: dict[str, Any] | None
    # What its checks that carry over found, if they failed, by the check's name.
    failed: dict[str, str]
    match_column: str | None
    # For each sample, its student's old score and the error of that. NaN without a match.
    previous: tuple[Floats, Floats]


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a user asks to be worked out, under the names of the settings."""

    reference_column: str | None = None
    group_column: str | None = None
    system_column: str | None = None
    audit_columns: Sequence[str] = ()
    levels: list[Any] | None = None
    shares: list[float] | None = None
    review_below: float | None = None
    target_reliability: float | None = None
    old_scale: OldScale | None = None
    # The scores from people's own judgments, or else why their file could not be read.
    people: Scores | str | None = None
    people_notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class Result:
    """Each subclass is an analysis, and an instance holds what it found.

    A study stores the subclass's own fields, so they must be small, and free of NaN.
    """

    # Further columns of the scores, with a value for each sample, and tables of its own. The tables
    # in `table_names` go to files, and any others are for the analyses that build on this one.
    columns: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    # Its checks. A function's name is the check's name, and its docstring the description.
    checks: ClassVar[Sequence[Callable[[Any], Check]]] = ()
    # What those checks say when there is no result.
    absent: ClassVar[str] = "The study does not use this."
    # Whether it means nothing if single samples' scores are mostly chance.
    needs_ranking: ClassVar[bool] = True
    # Those of its checks whose failure also holds for a later study on the same scale.
    carries_over: ClassVar[Sequence[Callable[[Any], Check]]] = ()
    # Every table that it can have, so that one which it no longer has is removed.
    table_names: ClassVar[Sequence[str]] = ()
    # The Dagster asset that shows its checks.
    asset: ClassVar[str] = "scores"

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        """None if it does not apply. `others` gives the result of any analysis that this one builds on."""
        raise NotImplementedError

    def section(self, page: Page) -> Section | None:
        """Its part of the report."""
        return None

    def lines(self) -> list[str]:
        """For the terminal, which shows the failed checks by itself."""
        return []


type Analysis = type[Result]


def restore[T](stored: Any, kind: type[T]) -> T:
    """A typed value from the JSON that a study stored. Arrays are stored as lists."""
    return msgspec.convert(stored, kind, dec_hook=lambda _, values: np.array(values))


def without_nan(table: pd.DataFrame) -> pd.DataFrame:
    """With None for NaN, which JSON cannot hold, and which never equals itself."""
    return table.astype(object).where(table.notna(), None)


class Others:
    """Runs each analysis once, when its result is first asked for."""

    def __init__(self, scores: Scores, options: Options) -> None:
        self._inputs, self._results = (scores, options, self), dict[Analysis, Result | None]()

    def get[R: Result](self, analysis: type[R]) -> R | None:
        if analysis not in self._results:
            self._results[analysis] = analysis.run(*self._inputs)
        return cast(R | None, self._results[analysis])
