"""What each of Anthropic's models can do."""

from dataclasses import dataclass
from datetime import date
from functools import partial

from pairwise_pipeline.providers.models import BUDGETS, GONE, Model


@dataclass(frozen=True, kw_only=True)
class Claude(Model):
    # The type of thinking that the effort "none" is sent as.
    off: str = "disabled"
    bytes_per_token: float = 2.5


_THINKING = ("low", "medium", "high", "xhigh", "max")
EFFORTS = ("none", *_THINKING)
# Models before 4.7 cut a text into fewer tokens, and those before 4.6 take a budget.
_before_4_7 = partial(Claude, usual_effort="none", bytes_per_token=3.5)
_before_4_6 = partial(_before_4_7, efforts=("none", *BUDGETS), takes_budget=True)

MODELS = (
    _before_4_6(r"claude-(3.*|(sonnet|opus)-4(-[01])?|sonnet-4-5)", shutdown=GONE),
    _before_4_6(r"claude-opus-4-5.*", shutdown=date(2027, 1, 22)),
    _before_4_6(r"claude-\w+-4-5.*"),
    _before_4_7(r"claude-\w+-4-6.*", ("none", "low", "medium", "high", "max")),
    Claude(r"claude-\w+-4-.*", EFFORTS, "none"),
    Claude(r"claude-(sonnet|opus)-5", EFFORTS, "high"),
    Claude(r"claude-haiku-5-5.*", EFFORTS, "medium"),
    Claude(r"claude-sonnet-5-5.*", EFFORTS, "high", off="between_tools"),
    Claude(r"claude-(fable|mythos)-.*", _THINKING, "high"),
    Claude(r".*", _THINKING, "medium"),
)
