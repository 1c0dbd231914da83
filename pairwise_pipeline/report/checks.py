"""What a check found. The report, the terminal, Python, `compare` and Dagster all show this."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pairwise_pipeline.ranking.intervals import Interval

RELIABLE = 0.7
# Below this reliability, more of the true differences between samples is missed than found.
USABLE = 0.5
TOO_ROUGH = "The ranking is too unreliable for this to be tested."
SAMPLES_NAMED = 100


class Standing(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_TESTED = "not tested"


@dataclass(frozen=True)
class Check:
    outcome: Standing
    # Our own words and figures only. Samples' IDs go in `samples`, to be shown as plain text.
    fact: str
    advice: str = ""
    samples: tuple[str, ...] = ()
    # What follows the fact, but names values of the samples' own columns. Dagster's history must not hold it.
    private: str = ""
    # The same, but it names people, so the report must not hold it either.
    personal: str = ""
    # What the report's headline says of a failure, which is then not green.
    caution: str = ""
    # It counts as not tested, but has figures, which are too uncertain to pass or fail.
    inconclusive: bool = False
    # False if it is about something that the study does not use.
    applies: bool = True
    # Whether verdicts that are still missing may be the whole cause of a failure.
    early: bool = False

    @property
    def failed(self) -> bool:
        return self.outcome is Standing.FAILED

    @property
    def message(self) -> str:
        return " ".join(filter(None, (self.fact, self.private, self.personal, self.advice)))


def tested(passed: Any, fact: str, advice: str = "", samples: Iterable[str] = (), **failure: Any) -> Check:
    """The advice, the samples and the other fields in `failure` are kept only if the check failed."""
    if passed:
        return Check(Standing.PASSED, fact)
    return Check(Standing.FAILED, fact, advice, tuple(samples), **failure)


def reaches(found: Interval, bar: float, fact: str, advice: str, best: float = 1, **failure: Any) -> Check:
    """Whether an estimate on a scale from 0 to `best` reaches the bar.

    It is inconclusive if the interval goes past the bar and more than halfway to the scale's other end.
    """
    passed = found.value >= bar
    if found.lower < bar / 2 if passed else found.upper > (bar + best) / 2:
        return inconclusive(f"{fact} That is too uncertain to go by.")
    return tested(passed, fact, advice, **failure)


def untested(why: str, applies: bool = True) -> Check:
    return Check(Standing.NOT_TESTED, why, applies=applies)


def inconclusive(fact: str) -> Check:
    return Check(Standing.NOT_TESTED, fact, inconclusive=True)
