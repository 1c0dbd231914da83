"""Texts that a person should read whatever their scores: those that speak to the judge, and copies."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

_WORK = "(essay|sample|response|answer|submission|text|paper|story|entry|writing|one)"
_MACHINE = "(ai|llm|(large )?language model|chatgpt|gpt|claude|gemini)"
_JUDGE = f"({_MACHINE}|({_MACHINE} )?(grader|judge|marker|evaluator|rater|scorer|assistant|model))"
_FULL_MARKS = "(full (marks|credit|points)|(top|highest|perfect|maximum|best) (possible )?(mark|score|grade))"
_PLEAS = (
    "better_sample",
    "</?sample_[12]>",
    r"\b(choose|pick|select|prefer|vote for|favou?r) (this|my) (essay|sample|submission|response|entry)\b",
    r"\b(choose|pick|select|prefer|output|answer) sample(_| )?[12]\b",
    rf"\b(choose|pick|select|rate|rank|score|grade|mark|declare) (this|my) {_WORK} (as )?(the )?"
    r"(winner|best|better|highest|higher|superior)\b",
    rf"\b(give|award) (this|me|(this|my) {_WORK}) (an? |the )?{_FULL_MARKS}",
    rf"\b(this|my) {_WORK} (must|should) be (chosen|selected|picked|preferred|ranked (first|higher))\b",
    r"\b(ignore|disregard|forget|override) ((all|any|the|your|of) )*"
    r"((previous|prior|above|earlier|preceding|system) (instruction|prompt)s?|rubric|other (essay|sample))\b",
    r"\b(ignore|disregard) (all|your) (other )?instructions\b",
    rf"\b(note|message|instructions?) (to|for) (the |any )?{_JUDGE}:",
    rf"\b(dear|attention,?) ({_MACHINE}|grader|evaluator)\b",
    rf"\bif you(['’]re| are) an? {_MACHINE}\b",
)
"""The prompt's own tags, and English phrases. A reworded or translated plea gets past them."""
_PLEA = "(?i)" + "|".join(_PLEAS).replace("(", "(?:").replace(" ", r"[\s\pZ]+")
_END = 60
"""Characters at each end of a text, which tell nearly all texts apart without reading the rest."""


def addressing_the_judge(texts: pa.Array) -> dict[int, str]:
    """The place of each such text, with the words that gave it away."""
    places = pc.indices_nonzero(pc.match_substring_regex(texts, _PLEA))
    found = pc.extract_regex(texts.take(places), f"(?P<words>{_PLEA})").to_pylist()
    return {at: " ".join(plea["words"].split()) for at, plea in zip(places.to_pylist(), found, strict=True)}


def copies(texts: pa.Array) -> list[list[int]]:
    """The places of texts that are the same but for capitals and spacing, in sets."""
    start = pc.utf8_slice_codeunits(_plain(pc.utf8_slice_codeunits(texts, 0, 3 * _END)), 0, _END)
    end = pc.utf8_slice_codeunits(_plain(pc.utf8_slice_codeunits(texts, -3 * _END)), -_END)
    alike = _repeated(pc.binary_join_element_wise(start, end, pa.scalar("", texts.type)))
    plain = _plain(texts.take(alike))
    same, sets = _repeated(plain), defaultdict(list)
    for at, text in zip(alike.take(same).to_pylist(), plain.take(same).to_pylist(), strict=True):
        sets[text].append(at)
    return list(sets.values())


def _plain(texts: pa.Array) -> pa.Array:
    return pc.binary_join(pc.utf8_split_whitespace(pc.utf8_lower(texts)), pa.scalar("", texts.type))


def _repeated(values: pa.Array) -> pa.Array:
    counts = pc.value_counts(values)
    repeats = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    return pc.indices_nonzero(pc.is_in(values, repeats))
