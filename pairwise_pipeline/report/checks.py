"""What a check found. The report, the terminal, Python, `compare` and Dagster all show this."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

RELIABLE = 0.7
# Below this reliability, more of the true differences between samples is missed than found.
USABLE = 0.5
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
        return f"{self.fact} {self.advice}".strip()


def tested(
    passed: Any, fact: str, advice: str = "", samples: Iterable[str] = (), early: bool = False
) -> Check:
    """The advice is given only if the check failed."""
    if passed:
        return Check(Standing.PASSED, fact)
    return Check(Standing.FAILED, fact, advice, tuple(samples), early=early)


def untested(why: str, applies: bool = True) -> Check:
    return Check(Standing.NOT_TESTED, why, applies=applies)


def inconclusive(fact: str) -> Check:
    return Check(Standing.NOT_TESTED, fact, inconclusive=True)
