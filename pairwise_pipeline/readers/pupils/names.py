"""The ways in which one name can be written. Names are compared as bare letters, run together."""

import re
import unicodedata
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

# The letters of alphabets, with their accents. In Chinese, Japanese and Korean, each character is a word.
_LETTERS, _IDEOGRAPHS = "A-Za-zÀ-ÖØ-öø-\u1fff\ufb00-\ufb06", "\u3040-\ud7af"
# O'Dwyer is one word, and so is one that a PDF breaks at the end of a line.
WORD = re.compile(rf"([{_LETTERS}{_IDEOGRAPHS}][{_LETTERS}]*+(?:['’`\u00b4](?<!\w\w.)\w\w+|-\n[a-z]+|))")
# Unicode does not take these letters apart.
_PLAIN = str.maketrans(
    dict(zip("øłđðħı", "olddhi", strict=True)) | {"æ": "ae", "œ": "oe", "þ": "th", "\u02bc": ""}
)
_UMLAUTS = str.maketrans({letter: f"{letter}e" for letter in "äöüÄÖÜ"})
_MOST_WORDS = 6
_CODE = re.compile(r"[a-zA-Z]*\d+|[a-z]+_\d+")
# File names hold these beside a name.
_NO_NAMES = "essay|final|draft|copy|sample|text|story|homework|assignment|model|student|pupil|the|and|of"
_NEW_WORD = r"(?<=[a-z]{2})(?=[A-Z][a-z])"


class Writer(NamedTuple):
    """What a sample tells of who wrote it. Either can be empty."""

    name: str = ""
    # An ID or a file's name, which may hold a name, a title or both.
    label: str = ""

    @property
    def guess(self) -> str:
        return name_in(self.label)


class RunTogether(str):
    """A name as Canvas writes it, with nothing to show where the surname ends: okonjodaniel."""


@lru_cache(maxsize=100_000)
def letters(text: str) -> str:
    """Without case, accents, spaces or punctuation."""
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", text).casefold().translate(_PLAIN)))


@lru_cache(maxsize=100_000)
def _units(name: str) -> list[tuple[int, str]]:
    """Each word, with the number of its part of the name. A hyphen joins two words into one part."""
    parts = enumerate(re.split(r"[\s,_.]+", name))
    return [(at, word) for at, part in parts for word in part.split("-") if letters(word)]


def _turned(words: list[str]) -> set[str]:
    """With each word first in turn, which covers a surname before or after the given names."""
    return {"".join(words[at:] + words[:at]) for at in range(len(words))}


def whole_forms(name: str) -> set[str]:
    """The full name in each order. Empty for a first name or a surname by itself."""
    if isinstance(name, RunTogether):
        return _turned(list(letters(name)))
    units = _units(name)
    if len({at for at, _ in units}) < 2 and not re.search(f"[{_IDEOGRAPHS}]{{2}}", name):
        return set()
    return _turned([letters(word) for _, word in units])


def short_forms(name: str) -> set[str]:
    """The name without some of its words, such as a middle name. "van der Meulen" is only a surname."""
    units, forms = _units(name)[:_MOST_WORDS], set[str]()
    for size in range(2, len(units)):
        for some in combinations(units, size):
            if len({at for at, word in some if word[1:] and (name.islower() or not word.islower())}) > 1:
                forms |= _turned([letters(word) for _, word in some])
    return forms


@lru_cache(maxsize=100_000, typed=True)
def words_of(name: str) -> set[str]:
    """The words that can begin or end a mention of this person."""
    if isinstance(name, RunTogether):
        whole = letters(name)
        return {piece for at in range(2, len(whole) - 1) for piece in (whole[:at], whole[at:])}
    pieces = (*WORD.findall(name), *(word for _, word in _units(name)), *name.replace(",", " ").split())
    return set(map(letters, pieces))


def spellings(name: str) -> set[str]:
    """Müller is also written Mueller."""
    return {name} if name.isascii() else {name, type(name)(name.translate(_UMLAUTS))}


def words_in(label: str) -> list[str]:
    """As bare letters. A hyphen joins two words, as in Lee-Jones, unless one is a word such as "essay"."""
    if _CODE.fullmatch(label):
        return []
    spaced = re.sub(f"_|{_NEW_WORD}", " ", label.partition("@")[0])
    spaced = re.sub(rf"\b({_NO_NAMES})\b", r" \1 ", spaced, flags=re.IGNORECASE)
    return list(map(letters, WORD.findall(spaced.replace("-", ""))))


@lru_cache(maxsize=100_000)
def name_in(label: str) -> str:
    """The part of an ID that reads as a name, as in `Daniel Okonjo - essay 2`. Empty if none does."""
    if "/" in label or _CODE.fullmatch(label):
        return ""
    pieces = re.split(rf"[\s_,.()]+|{_NEW_WORD}", label.partition("@")[0])
    pieces = [piece.strip("-") for piece in pieces if piece.strip("-")]
    words = [p for p in pieces if p[1:] and not re.search(rf"\d|^({_NO_NAMES})$", p, re.IGNORECASE)]
    # One word beside a number, as in item_12, is a code.
    is_code = len(words) == 1 < len(pieces) and not words[0].istitle()
    return "" if is_code or len(words) > _MOST_WORDS else " ".join(words).title()
