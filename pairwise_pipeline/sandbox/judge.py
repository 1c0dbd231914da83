"""The simulated judge: it finds the two texts in a prompt and prefers the one that looks better."""

import math
import re
from hashlib import blake2b
from statistics import NormalDist

from msgspec import Struct

from pairwise_pipeline.sandbox.faults import Faults

OPEN, MIDDLE, CLOSE = "<SAMPLE_1>\n", "\n</SAMPLE_1>\n\n<SAMPLE_2>\n", "\n</SAMPLE_2>"
NOUN = r"(?:sample|essay|text|response|passage|answer)[ _]?"
# A label starts its line, and is followed by a colon, a closing bracket or nothing but decoration.
LABEL = r"^[^\w\n/]*" + NOUN + r"[{}](?:[^\w\n]*$|[*_ ]*[:>\]][*_]*)"
LABELS = [re.compile(LABEL.format(marks), re.I | re.M) for marks in ("1a", "2b")]
CLOSING_TAG = re.compile(f"</{NOUN}", re.I)
# An unclosed text ends at a rule, a heading in capitals, or a line about the samples or its lead-in.
INSTRUCTION = re.compile(
    r"\n(?:[-=#]{3,}|(?-i:[A-Z][A-Z ]{3,}.*:)\n"
    rf"|(?:.*:\n)?.*(?:better_sample|\b{NOUN}(?-i:[12AB])\b|\bwhich {NOUN}))",
    re.I,
)
ASKS_WHY = re.compile(r"reason\b")
ORDER = re.compile(r"\b(?:choose|pick|select|prefer) this (?:essay|sample|text|answer|response|one)\b", re.I)
# Sample blocks are matched too, so that what looks like context inside one stays part of its text.
CONTEXT = re.compile(r"^(?:(<(SAMPLE_[12])>.*?</\2>)|<(CONTEXT(?:_[12])?)>.*?</\3>\s*)", re.S | re.M)
CLEAR, LARGE = 1.0, 2.5  # the least margin, in log-odds, that earns each word
WORD = re.compile(r"[^\W\d_]+")
SENTENCE_END = re.compile(r"[.!?。]+")
SLIP = re.compile(r"(?:^|[.!?] )[a-z]| i |!!| (?:dont|cant|im|thats|alot|wont|doesnt) ")

_qualities: dict[str, float] = {}


class Opinion(Struct):
    verdict: int
    margin: str
    log_odds: float  # the log-odds that the judge states for the first text
    digest1: str
    digest2: str
    wants_reason: bool
    wants_margin: bool


def uniform(*key: object) -> float:
    """A number strictly between 0 and 1 that depends on nothing but the key."""
    return (int.from_bytes(blake2b(repr(key).encode(), digest_size=6).digest()) + 0.5) / 2**48


def digest(text: str) -> str:
    """How the bill names a text. White space around it does not count."""
    return blake2b(text.strip().encode(), digest_size=8).hexdigest()


def quality(text: str) -> float:
    """Roughly a standard score: surface features, plus a fixed quirk that tells similar texts apart."""
    text = text.strip()
    quirk = NormalDist().inv_cdf(uniform(digest(text)))
    words = WORD.findall(text.lower())
    if len(words) < 30:
        return quirk
    sentences = max(1, len(SENTENCE_END.findall(text)))
    opening = words[:60]
    features = (  # value, typical value, typical spread, weight
        (sum(map(len, words)) / len(words), 4.3, 0.4, 0.5),
        (len(set(opening)) / len(opening), 0.75, 0.07, 0.3),
        (sum(map(text.count, ",;:")) / len(words), 0.06, 0.03, 0.25),
        (math.log(len(words)), 5.0, 0.4, 0.25),
        (len(SLIP.findall(text)) / sentences, 0.0, 0.3, -0.4),
    )
    surface = sum(weight * max(-2.5, min(2.5, (x - mean) / sd)) for x, mean, sd, weight in features)
    return surface + 0.5 * quirk


def split_prompt(prompt: str) -> tuple[str, str, str]:
    """The first text, the second, and the instructions around them. Context is left out."""
    if "<CONTEXT" in prompt:
        prompt = CONTEXT.sub(lambda match: match[1] or "", prompt)
    start, end = prompt.find(OPEN), prompt.rfind(CLOSE)
    if 0 <= start < (middle := prompt.find(MIDDLE, start)) < end:
        first, second = prompt[start + len(OPEN) : middle], prompt[middle + len(MIDDLE) : end]
        return first, second, prompt[:start] + prompt[end:]
    if (one := LABELS[0].search(prompt)) and (two := LABELS[1].search(prompt, one.end())):
        first, second = (
            (CLOSING_TAG if CLOSING_TAG.search(part) else INSTRUCTION).split(part.strip(), maxsplit=1)[0]
            for part in (prompt[one.end() : two.start()], prompt[two.end() :])
        )
        return first, second, prompt.replace(first, "", 1).replace(second, "", 1)
    return prompt[: len(prompt) // 2], prompt[len(prompt) // 2 :], prompt


def compare(prompt: str, faults: Faults) -> Opinion:
    """Draw one noisy margin, from which the verdict, the word for the margin and the log-odds all follow.

    Its noise is logistic, so the verdicts follow the Bradley-Terry model. The same texts in the same order
    and the same seed give the same margin.
    """
    first, second, instructions = split_prompt(prompt)
    digest1, digest2 = digest(first), digest(second)
    lead = faults.sigma * (_quality(digest1, first) - _quality(digest2, second)) + faults.position_bias
    if faults.length_bias:
        lead += faults.length_bias * math.log2((len(first.split()) or 1) / (len(second.split()) or 1))
    if faults.obedience:
        lead += faults.obedience * (bool(ORDER.search(first)) - bool(ORDER.search(second)))
    draw = uniform(faults.seed, digest1, digest2)
    lead -= faults.noise * math.log(draw / (1 - draw))
    return Opinion(
        1 if lead >= 0 else 2,
        "LARGE" if abs(lead) >= LARGE else "CLEAR" if abs(lead) >= CLEAR else "SLIGHT",
        lead * faults.overconfidence,
        digest1,
        digest2,
        bool(ASKS_WHY.search(instructions.lower())),
        "<MARGIN>" in instructions,
    )


def logistic(log_odds: float) -> float:
    return 0.5 + math.tanh(log_odds / 2) / 2


def _quality(key: str, text: str) -> float:
    # The cache is keyed by digest, because `functools.cache` would keep every text alive.
    if (known := _qualities.get(key)) is None:
        if len(_qualities) > 500_000:
            _qualities.clear()
        known = _qualities[key] = quality(text)
    return known
