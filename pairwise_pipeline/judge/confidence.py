"""How sure the judge was: the log-odds that the first sample is the better."""

from collections.abc import Iterable
from functools import lru_cache
from math import exp, log

from pairwise_pipeline.judge.verdicts import VERDICT, sample_of

# Hosted models report probabilities in steps of about two in a million, so a smaller remainder is unknown.
_SMALLEST_REMAINDER = 1e-6
# Servers write -9999 for "too unlikely to list".
_LOWEST_LOGPROB = -100


def probability(logprob: float | None) -> float:
    """Rounding can leave a logprob slightly above zero."""
    return exp(min(logprob, 0.0)) if logprob is not None and logprob > _LOWEST_LOGPROB else 0.0


def log_odds(first: float, second: float, least: float) -> float:
    """`least` stands in for a probability that was rounded to zero."""
    return log((first or least) / (second or least))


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


def token_log_odds(
    sampled: tuple[str, float | None], digit_at: int, alternatives: Iterable[tuple[str, float | None]]
) -> float | None:
    """From the (token, logprob) that holds the verdict's digit, and its alternatives."""
    listed = dict([sampled, *alternatives])
    lead, shares, remainder = sampled[0][:digit_at].strip(), {"1": 0.0, "2": 0.0}, 1.0
    for token, logprob in listed.items():
        remainder -= (share := probability(logprob))
        token = token.lstrip()
        rest = token[len(lead) :].lstrip() if token.startswith(lead) else ""
        if rest[:1] in shares and not rest[1:2].isdigit():
            shares[rest[0]] += share
    if not any(shares.values()):
        return None
    # A list stops once it covers nearly everything. A sample that is not in it has at most what is left.
    return log_odds(shares["1"], shares["2"], max(remainder, _SMALLEST_REMAINDER))
