"""What a model can do. Each provider states that in one table, in the models.py of its own folder."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date

from pairwise_pipeline.errors import InputError

# The shutdown of a model that is gone already, on a day that is not recorded here.
GONE = date.min
# The thinking tokens that stand for each effort, on a model that takes a number in its place.
BUDGETS = {"low": 1024, "medium": 4096, "high": 12_000}
_SNAPSHOT = r"-(\d{4}-\d\d-\d\d|\d{8})"


@dataclass(frozen=True)
class Model:
    # A pattern for the names that this row is about. Each may also end in a snapshot's date.
    names: str
    # The values of `reasoning` that it takes, the least first. None if that is not known.
    efforts: tuple[str, ...] | None
    # The effort when none is stated.
    usual_effort: str
    _: KW_ONLY
    takes_budget: bool = False
    # This rate for English prose is assumed until the judge has answered.
    bytes_per_token: float = 4
    shutdown: date | None = None
    # The model that now answers to this name, if the one that it stood for is retired.
    answered_by: str | None = None

    @property
    def least_effort(self) -> str | None:
        """Every reasoning model so far has taken "low", so that is the choice for an unknown one."""
        return "low" if self.efforts is None else next(iter(self.efforts), None)


def look_up[M: Model](table: Sequence[M], name: str) -> M:
    """The first row that matches. A table's last row matches every name."""
    return next(row for row in table if re.fullmatch(f"({row.names})({_SNAPSHOT})?", name, re.DOTALL))


def require_effort(model: str, effort: str | None, taken: Sequence[str]) -> None:
    if effort is not None and effort not in taken:
        cure = f"Use one of: {', '.join(taken)}." if taken else "Leave that out."
        raise InputError(f'{model} takes no reasoning = "{effort}". {cure}')


def same_model(one: str, other: str) -> bool:
    """Whether two answers name one model. A name without a date matches any snapshot of that model."""
    shorter, longer = sorted((one, other), key=len)
    return bool(re.fullmatch(f"{re.escape(shorter)}({_SNAPSHOT})?", longer))
