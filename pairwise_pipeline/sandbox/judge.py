"""The simulated judge: it finds the two texts in a prompt and prefers the one that looks better."""

import math
import re
from hashlib import blake2b
from statistics import NormalDist
from typing import NamedTuple

from pairwise_pipeline.sandbox.faults import Faults

OPEN, MIDDLE, CLOSE = "<SAMPLE_1>\n", "\n</SAMPLE_1>\n\n<SAMPLE_2>\n", "\n</SAMPLE_2>"
NOUN = r"(?:sample|essay|text|response|passage|answer)[ _]?"
# A label starts its line, and is followed by a colon, a closing bracket or nothing but decoration.
LABEL = r"^[^\w\n/]*" + NOUN + r"[{}](?:[^\w\n]*$|[*_ ]*[:>\]][*_]*)"
LABELS = [re.compile(LABEL.format(marks), re.I | re.M) for marks in ("1a", "2b")]
CLOSING_TAG = re.compile(f"</{NOUN}", re.I)
# Without one, a text ends at a rule, a heading in capitals, or a line about the samples and its lead-in.
INSTRUCTION = re.compile(
    r"\n(?:[-=#]{3,}|(?-i:[A-Z][A-Z ]{3,}.*:)\n"
    rf"|(?:.*:\n)?.*(?:better_sample|\b{NOUN}(?-i:[12AB])\b|\bwhich {NOUN}))",
    re.I,
)
ASKS_WHY = re.compile(r"reason\b")
WORD = re.compile(r"[^\W\d_]+")
SENTENCE_END = re.compile(r"[.!?。]+")
SLIP = re.compile(r"(?:^|[.!?] )[a-z]| i |!!| (?:dont|cant|im|thats|alot|wont|doesnt) ")

_qualities: dict[str, float] = {}


class Comparison(NamedTuple):
    verdict: int
    probability: float  # of that verdict
    digest1: str
    digest2: str
    wants_reason: bool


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
    """The first text, the second, and the instructions around them."""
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


def compare(prompt: str, faults: Faults) -> Comparison:
    """Draw a Bradley-Terry verdict. The same texts in the same order and the same seed give the same one."""
    first, second, instructions = split_prompt(prompt)
    digest1, digest2 = digest(first), digest(second)
    lead = faults.sigma * (_quality(digest1, first) - _quality(digest2, second)) + faults.position_bias
    first_wins = 0.5 + math.tanh(lead / faults.noise / 2) / 2 if faults.noise else float(lead >= 0)
    verdict = 1 if uniform(faults.seed, digest1, digest2) < first_wins else 2
    probability = first_wins if verdict == 1 else 1 - first_wins
    return Comparison(verdict, probability, digest1, digest2, bool(ASKS_WHY.search(instructions.lower())))


def _quality(key: str, text: str) -> float:
    # Keyed by digest, because `functools.cache` would keep every text alive.
    if (known := _qualities.get(key)) is None:
        if len(_qualities) > 500_000:
            _qualities.clear()
        known = _qualities[key] = quality(text)
    return known
