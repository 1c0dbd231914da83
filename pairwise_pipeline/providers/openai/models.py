"""What each family of models accepts. The first row that matches a name applies."""

import re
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
