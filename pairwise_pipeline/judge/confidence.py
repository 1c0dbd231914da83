"""How sure the judge was: the log-odds that the first sample is the better."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import exp, log

from pairwise_pipeline.judge.verdicts import VERDICT, sample_of

# Hosted models report probabilities in steps of about two in a million, so a smaller remainder is unknown.
_SMALLEST_REMAINDER = 1e-6
# Servers write -9999 for "too unlikely to list".
_LOWEST_LOGPROB = -100
# How far rounding can move a probability, or the sum of a few.
_ROUNDING = 0.02

# A token's text and its logprob.
type Token = tuple[str, float | None]


def probability(logprob: float | None) -> float:
    return exp(min(logprob, 1.0)) if logprob is not None and logprob > _LOWEST_LOGPROB else 0.0


def log_odds(verdict: int, first: float, second: float, least: float) -> float | None:
    """None if the probabilities go against the verdict. `least` replaces one that was rounded to zero."""
    odds = log((first or least) / (second or least))
    return None if (odds < 0 if verdict == 1 else odds > 0) else odds


def add_up(probabilities: Iterable[float]) -> bool:
    return sum(probabilities) <= 1 + _ROUNDING


@lru_cache(maxsize=16)
def verdict_token(tokens: tuple[str, ...], verdict: int) -> tuple[int, int] | None:
    """Which token holds the digit of the last tag with this verdict, and where in that token it is."""
    tags = [tag for tag in VERDICT.finditer("".join(tokens)) if sample_of(tag) == verdict]
    if tags:
        ahead = tags[-1].start(tags[-1].lastindex or 0)
        for at, token in enumerate(tokens):
            if ahead < len(token):
                return at, ahead
            ahead -= len(token)
    return None


def from_token(
    verdict: int, sampled: Token, digit_at: int, alternatives: Sequence[Token]
) -> tuple[float | None, float | None]:
    """The probability of the token that holds the verdict's digit, and the log-odds, where known."""
    token, logprob = sampled
    # Some servers write zero where they have computed nothing.
    if logprob == 0 and not alternatives:
        return None, None
    own = probability(logprob)
    # Two different tokens can read the same, so only an entry that is repeated whole counts once.
    listed = [(text, probability(other)) for text, other in dict.fromkeys(alternatives)]
    if not any(text == token and abs(share - own) <= _ROUNDING for text, share in listed):
        listed.append((token, own))
    if not add_up(share for _, share in listed):
        return None, None

    lead, shares = token[:digit_at].strip(), {"1": 0.0, "2": 0.0}
    for text, share in listed:
        text = text.lstrip()
        rest = text[len(lead) :].lstrip() if text.startswith(lead) else ""
        if rest[:1] in shares and not rest[1:2].isdigit():
            shares[rest[0]] += min(share, 1.0)
    if not shares[str(verdict)]:
        return None, None
    # A list stops once it covers nearly everything. A sample that is not in it has at most what is left.
    remainder = max(1 - sum(share for _, share in listed), _SMALLEST_REMAINDER)
    return min(own, 1.0) or None, log_odds(verdict, shares["1"], shares["2"], remainder)
