"""What each of OpenAI's models can do."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import Literal

from pairwise_pipeline.providers.models import Model


@dataclass(frozen=True, kw_only=True)
class Gpt(Model):
    # Whether it is known to give token probabilities, at the effort "none" if it reasons.
    logprobs: bool = False
    # "switchable" models take prompt_cache_options, and "legacy" ones refuse it.
    caching: Literal["switchable", "legacy", "unknown"] = "legacy"
    chat: bool = True
    # The effort that include_thoughts implies.
    effort_for_thoughts: str | None = "low"


EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_ALWAYS = EFFORTS[2:]
_OPTIONAL = ("none", *_ALWAYS)

_current = partial(Gpt, usual_effort="medium", caching="switchable")
_pro = partial(Gpt, efforts=("medium", "high", "xhigh"), usual_effort="high", chat=False)
_gpt_5x = partial(Gpt, efforts=_OPTIONAL, usual_effort="none", logprobs=True)
_chat = partial(Gpt, efforts=_OPTIONAL, usual_effort="none")
_codex = partial(Gpt, efforts=_ALWAYS, usual_effort="medium")
_gpt_5 = partial(Gpt, efforts=EFFORTS[1:5], usual_effort="medium")
_o_series = partial(_codex, effort_for_thoughts=None)
_gpt_4 = partial(Gpt, efforts=(), usual_effort="none", logprobs=True, effort_for_thoughts=None)

# A name that is none of OpenAI's, as on a server of open models.
UNLISTED = Gpt(r".*", None, "none", caching="unknown", effort_for_thoughts=None)

MODELS = (
    # gpt-5.6 is another name for gpt-5.6-sol.
    _current(r"gpt-5\.6|gpt-(5\.6-(luna|terra|sol)|6-(luna|sol)).*", _OPTIONAL, logprobs=True),
    _current(r"gpt-6\.1-terra.*", _OPTIONAL),
    _current(r"gpt-6((\.[1-3])?-astra|\.[12]-sol).*", _ALWAYS),
    # Models that are yet to be released.
    _current(r"gpt-(5\.([6-9]|\d\d)|[6-9]|[1-2]\d)\b.*", None),
    _pro(r"gpt-5\.[1-5]-pro"),
    _pro(r"gpt-5-pro", efforts=("high",), effort_for_thoughts=None),
    _gpt_5x(r"gpt-5\.5(-mini|-nano)?", usual_effort="medium"),
    _gpt_5x(r"gpt-5\.1|gpt-5\.4-nano", shutdown=date(2027, 4, 1)),
    _gpt_5x(r"gpt-5\.[1-4](-mini|-nano)?"),
    _chat(r"gpt-5\.3-chat-latest", caching="unknown", shutdown=date(2026, 8, 10)),
    _chat(r"gpt-5\.2-chat-latest", shutdown=date(2026, 8, 10)),
    _chat(r"gpt-5\.1-chat-latest", shutdown=date(2026, 7, 23)),
    _gpt_4(r"gpt-5-chat-latest", logprobs=False, shutdown=date(2026, 7, 23)),
    _codex(r"gpt-5\.1-codex", shutdown=date(2026, 7, 23)),
    _codex(r"gpt-5\.(1-codex-(mini|max)|2-codex)"),
    _gpt_5(r"gpt-5(-mini|-nano)?", shutdown=date(2026, 12, 11)),
    _o_series(r"o3", shutdown=date(2026, 12, 11)),
    _o_series(r"o[34]-mini|o1", shutdown=date(2026, 10, 23)),
    _o_series(r"o1-mini", shutdown=date(2025, 10, 27)),
    _o_series(r"o1-preview", shutdown=date(2025, 7, 28)),
    _o_series(r"gpt-5-codex|o[13]-pro|(o3|o4-mini)-deep-research"),
    _gpt_4(r"gpt-4o-2024-05-13|gpt-4\.1-nano", shutdown=date(2026, 10, 23)),
    _gpt_4(r"gpt-4(-turbo|-0613|-1106-preview)?|gpt-3\.5-turbo(-0125)?", shutdown=date(2026, 10, 23)),
    _gpt_4(r"gpt-4(\.1|o)(-mini)?", shutdown=date(2027, 1, 14)),
    _gpt_4(r"chatgpt-4o-latest", shutdown=date(2026, 2, 17)),
    _gpt_4(r"gpt-3\.5-turbo-16k|gpt-4(-32k|(-turbo|-vision|\.5)-preview)"),
    _gpt_4(r"gpt-(3\.5-turbo|4|4-32k|4-turbo)-(0301|0314|0613|1106|0125)(-preview)?"),
    # Other variants of these families.
    _codex(r"gpt-5.*", efforts=None, caching="unknown"),
    _o_series(r"o\d\b.*", caching="unknown"),
    _gpt_4(r"(chat)?gpt-[34].*", caching="unknown"),
    UNLISTED,
)
