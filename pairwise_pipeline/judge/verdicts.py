"""Finding the verdict in what a model wrote."""

import re
from collections.abc import Sequence
from math import exp

_CHOICE = r"sample[_ ]?([12])"
_VERDICT = re.compile(
    rf"<\s*better_sample\s*>[\s*`\"']*{_CHOICE}[\s*`\"'.]*<\s*/\s*better_sample\s*>"
    rf"|\{{\s*\"better_sample\"\s*:\s*\"{_CHOICE}\"\s*\}}",
    re.IGNORECASE,
)
BARE_VERDICTS = {f"<BETTER_SAMPLE>SAMPLE_{n}</BETTER_SAMPLE>": n for n in (1, 2)}


def verdicts_in(text: str) -> set[int]:
    # str.find skips long prose far faster than the pattern does.
    start = min(at for at in (text.find("<"), text.find("{"), len(text)) if at >= 0)
    return {int(tagged or structured) for tagged, structured in _VERDICT.findall(text, start)}


def split_thinking(text: str) -> tuple[str, str]:
    """(thoughts, answer). A block that was cut off has no end; some chat templates supply its start."""
    thoughts, closed, answer = text.rpartition("</think>")
    if not closed and "<think>" not in text:
        return "", text
    before, opened, inside = thoughts.partition("<think>")
    answer, _, unfinished = answer.partition("<think>")
    if opened:
        thoughts, answer = inside, before + answer
    return (thoughts + unfinished).strip(), answer.strip()


def verdict_probability(tokens: Sequence[tuple[str, float]]) -> float | None:
    """The probability of the token that holds the last verdict's digit."""
    found = list(_VERDICT.finditer("".join(token for token, _ in tokens)))
    if found:
        ahead = found[-1].start(found[-1].lastindex or 0)
        for token, logprob in tokens:
            ahead -= len(token)
            if ahead < 0:
                return exp(min(logprob, 0.0))
    return None
