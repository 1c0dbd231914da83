"""What OpenAI's models accept. In each table, the first row that matches a name applies."""

import re
from datetime import date
from typing import Literal, NamedTuple


class ModelRule(NamedTuple):
    pattern: str
    # "switchable" models take prompt_cache_options; "legacy" ones reject it.
    caching: Literal["switchable", "legacy", "unknown"]
    reasons: bool = False
    # The effort that include_thoughts implies.
    effort_for_thoughts: str | None = None
    # What reasoning="none" is sent as.
    lowest_effort: str = "none"


_DATE = r"(-\d{4}-\d\d-\d\d)?"

MODEL_RULES = (
    # An allowlist of exact names: a version number or a date never shows that caching can be switched off.
    ModelRule(r"gpt-5\.6-(luna|terra|sol)|gpt-6-(luna|sol|astra)|gpt-6\.1-sol", "switchable", True, "low"),
    ModelRule(rf"gpt-5(-mini|-nano)?{_DATE}", "legacy", True, "low", "minimal"),
    ModelRule(rf"gpt-5\.[1-5](-mini|-nano|-pro)?{_DATE}", "legacy", True, "low"),
    ModelRule(rf"gpt-5\.(1-codex-(mini|max)|[12]-(codex|chat-latest)){_DATE}", "legacy", True, "low"),
    ModelRule(rf"gpt-5-(pro|codex){_DATE}", "legacy", True),
    ModelRule(rf"(o1(-mini|-preview|-pro)?|o3(-mini|-pro)?|o4-mini){_DATE}", "legacy", True),
    ModelRule(rf"(o3|o4-mini)-deep-research{_DATE}", "legacy", True),
    ModelRule(rf"(gpt-4o(-mini)?|gpt-4\.1(-mini|-nano)?|gpt-4\.5-preview){_DATE}", "legacy"),
    ModelRule(rf"(chatgpt-4o-latest|gpt-5-chat-latest|gpt-3\.5-turbo(-16k)?){_DATE}", "legacy"),
    ModelRule(rf"gpt-4(-32k|-turbo|-turbo-preview|-vision-preview)?{_DATE}", "legacy"),
    ModelRule(r"gpt-(3\.5-turbo|4|4-32k|4-turbo)-(0301|0314|0613|1106|0125)(-preview)?", "legacy"),
    ModelRule(r"gpt-(5\.\d|6(?!\d)).*", "unknown", True, "low"),
    ModelRule(r".*", "unknown"),
)


def rule_for(model: str) -> ModelRule:
    return next(rule for rule in MODEL_RULES if re.fullmatch(rule.pattern, model, re.DOTALL))


class Family(NamedTuple):
    """What a study goes by. Unlike the list above, it covers models that are yet to be released."""

    pattern: str
    # The effort when none is stated.
    usual_effort: str
    # The least effort that the model is known to take, if it takes any.
    least_effort: str | None = None
    refused_efforts: tuple[str, ...] = ()
    gives_logprobs: bool = False
    switchable_caching: bool = False


_FAMILIES = (
    Family(r"gpt-(5\.6|6)-luna.*", "medium", "none", ("minimal",), True, True),
    Family(r"gpt-(5\.6-(terra|sol)|6-sol).*", "medium", "none", (), True, True),
    Family(r"gpt-6\.1-terra.*", "medium", "none", (), False, True),
    Family(r"gpt-6((\.[1-3])?-astra|\.[12]-sol).*", "medium", "low", ("none",), False, True),
    Family(r"gpt-(5\.([6-9]|\d\d)|[6-9]|[1-2]\d)\b.*", "medium", "low", (), False, True),
    Family(r"gpt-5(\.\d)?-pro.*", "high"),
    Family(r"gpt-5(\.\d)?-chat.*", "none"),
    Family(r"gpt-5(\.\d)?-codex.*|o\d\b.*", "medium", "low"),
    Family(r"gpt-5\.5.*", "medium", "none", (), True),
    Family(r"gpt-5\.[1-4].*", "none", "none", (), True),
    Family(r"gpt-5.*", "medium", "minimal"),
    Family(r"(chat)?gpt-[34].*", "none", None, (), True),
)

_SHUTDOWNS = {
    r"gpt-5\.1|gpt-5\.4-nano": date(2027, 4, 1),
    r"gpt-4o-2024-05-13|gpt-4\.1-nano|o[34]-mini|o1": date(2026, 10, 23),
    r"gpt-4(-turbo|-0613|-1106-preview)?|gpt-3\.5-turbo(-0125)?": date(2026, 10, 23),
    r"gpt-4(\.1|o)(-mini)?": date(2027, 1, 14),
    r"gpt-5(-mini|-nano)?|o3": date(2026, 12, 11),
    r"gpt-5\.[23]-chat-latest": date(2026, 8, 10),
    r"gpt-5(\.1)?-chat-latest|gpt-5\.1-codex": date(2026, 7, 23),
    r"chatgpt-4o-latest": date(2026, 2, 17),
    r"o1-mini": date(2025, 10, 27),
    r"o1-preview": date(2025, 7, 28),
}


def family_of(model: str) -> Family | None:
    return next((family for family in _FAMILIES if re.fullmatch(family.pattern, model)), None)


def shutdown_of(model: str) -> date | None:
    return next((day for names, day in _SHUTDOWNS.items() if re.fullmatch(f"({names}){_DATE}", model)), None)
