"""Replacing pupils' names in texts. docs/reference/classes.md gives the rules, and what they miss."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count, pairwise
from typing import NamedTuple

from pairwise_pipeline.readers.pupils.names import (
    WORD,
    RunTogether,
    Writer,
    letters,
    short_forms,
    spellings,
    whole_forms,
    words_of,
)

MASK = "[name]"
_MOST_WORDS = 10
# No name runs across one of these, unless it is the full stop of an initial.
_BREAK = re.compile(r"[.!?]['’]?\s|[\d;:()\"“”。]|\n\s*\n")

# A heading or a signature is a short line near an end of the text, on which the name stands apart.
_LINE, _TOP, _BOTTOM = 100, 200, 80
_BEFORE = re.compile(
    r"(^|[,:;|\t(~*#–—-]|[.!?]\s|\d\w?\s|\b(by|from|name|signed|love|sincerely|thanks|von|par|por))\s*$", re.I
)
# The line can end in kisses or an emoji.
_AFTER = re.compile(
    r"['’]s\b|\.?\s*([xo ]*[^\w?”\"']*$|[,:;|\t()*–—]|-\s|<?\w?\d|(year|class|form|grade|period|aged?)\b)",
    re.I,
)
_PAGE_HEADER = re.compile(r"([\s\d.,|/()*#_~–—-]|page|of|p\b)*+", re.I)
_DATE = re.compile(r"(april|may|june|august),? \d|\d(st|nd|rd|th)?( of)? (april|may|june|august)", re.I)


class _Found(NamedTuple):
    start: int
    end: int
    # Set if the words lack capitals, as in "the young will". They stay if they prove to be ordinary words.
    doubtful: tuple[str, ...] = ()
    guessed: bool = False


class _Names(dict[str, bool]):
    """Some people's names. As a dict, it remembers whether each word of a text can be part of one."""

    def __init__(self, names: Iterable[str]) -> None:
        self.forms, self.words = set[str](), set[str]()
        for name in sorted(filter(None, names), key=lambda name: isinstance(name, RunTogether)):
            for spelling in spellings(name):
                if not isinstance(name, RunTogether):
                    self.words |= words_of(spelling)
                elif (whole := letters(spelling)) not in self.forms:
                    self.words |= {whole[a:b] for b in range(len(whole) + 1) for a in range(b - 1)}
                else:
                    continue
                self.forms |= whole_forms(spelling) | short_forms(spelling)

    def __missing__(self, word: str) -> bool:
        self[word] = found = letters(word) in self.words or letters(word) in self.forms
        return found

    def places(self, words: list[str]) -> list[int]:
        return list(compress(count(), map(self.__getitem__, words)))

    def mentions(self, words: list[str], gaps: list[str], places: list[int]) -> Iterator[tuple[int, int]]:
        """The first and the last word of each full name. `gaps[n]` is what follows `words[n]`."""
        done = -1
        for first, then in pairwise([*places, -1]):
            # Most are passed over here: a word in lower case needs another of the name right after it.
            could_be = then == first + 1 or not words[first].islower() or "@" in gaps[first]
            if could_be and first > done and (last := self._last_word(words, gaps, first)) is not None:
                yield first, (done := last)

    def _last_word(self, words: list[str], gaps: list[str], first: int) -> int | None:
        word = words[first]
        opening = so_far = letters(word)
        # DanielOkonjo, or danielokonjo@school.example.
        joined = opening in self.forms and (re.search("[a-z][A-Z]", word) or "@" in gaps[first])
        last, has_middle = first if joined else None, not word.islower()
        for at in range(first + 1, min(first + _MOST_WORDS, len(words))):
            if not (self[words[at]] or has_middle):
                break
            if _BREAK.search(gaps[at - 1]) and not (at > first + 1 and len(words[at - 1]) == 1):
                break
            # "White, Jack" is a name, and "Jack, white with fear" is not.
            if at == first + 1 and "," in gaps[first] and words[at].islower() and not word.islower():
                break
            so_far += (plain := letters(words[at]))
            if so_far in self.forms or (has_middle and opening + plain in self.forms):
                last = at
            # Up to two middle names or initials may be missing from the roster.
            has_middle &= at < first + 3 and words[at][0].isupper() and gaps[at] in (" ", ". ")
        return last


def hide_names(
    texts: Sequence[str], writers: Sequence[Writer], known: Iterable[str]
) -> tuple[list[str], list[int]]:
    """The texts without the `known` full names and their writers' own, and how many each one lost."""
    names, ordinary, found = _Names({*known, *(writer.name for writer in writers)}), set[str](), {}
    guesses = _Names({writer.guess for writer in writers})
    for at, (text, writer) in enumerate(zip(texts, writers, strict=True)):
        if (names.forms or writer.name or writer.guess) and (
            here := _find(text, writer, names, guesses, ordinary)
        ):
            found[at] = here
    masked, counts = list(texts), [0] * len(texts)
    for at, here in found.items():
        kept, done = [], 0
        for start, end, doubtful, guessed in sorted(here):
            if doubtful and (any if guessed else all)(word.lower() in ordinary for word in doubtful):
                continue
            if start >= done:
                kept.append(texts[at][done:start])
            done = max(done, end)
        masked[at], counts[at] = MASK.join([*kept, texts[at][done:]]), len(kept)
    return masked, counts


def _find(text: str, writer: Writer, names: _Names, guesses: _Names, ordinary: set[str]) -> list[_Found]:
    """The names in one text. Words that could be part of one, but are not, are added to `ordinary`."""
    pieces = WORD.split(text)
    words, gaps = pieces[1::2], pieces[2::2]
    # A text that is no more than its ID is one item of a list, and not a signed piece of writing.
    guess = "" if len(words) < _MOST_WORDS and letters(text) == letters(writer.guess) else writer.guess
    own, here = words_of(writer.name) | words_of(guess), names.places(words) if names.words else []
    places = set(here)
    mentions = [(*each, False) for each in names.mentions(words, gaps, here)]
    if guess:
        places.update(here := guesses.places(words))
        mentions += [
            (first, last, True)
            for first, last in guesses.mentions(words, gaps, here)
            if all(letters(words[at]) in own or letters(words[at]) == letters(guess) for at in (first, last))
        ]
    places.difference_update(*(range(first, last + 1) for first, last, _ in mentions))
    ordinary |= (left := set(map(words.__getitem__, places)))

    writers_words = {word for word in left if letters(word) in own}
    anchors = [at for at in places if words[at] in writers_words]
    anchors += [at for at, _, _ in mentions if words[at].islower() and letters(words[at]) in own]
    # An initial or a short form, such as Dan, belongs to the name beside it.
    spelled, lone, last = letters(writer.name + guess), [], -1
    for first in sorted(anchors):
        if first > last:
            last = first
            while first and _goes_with(words[first - 1], gaps[first - 1], spelled):
                first -= 1
            while last + 1 < len(words) and _goes_with(words[last + 1], gaps[last], spelled):
                last += 1
            lone.append((first, last))

    start = _starts(pieces, {at for first, last, *_ in (*mentions, *lone) for at in (first, last)})
    spans = ((start[first], start[last] + len(words[last])) for first, last in lone)
    found = [_Found(*span) for span in spans if _stands_apart(text, *span)]
    for first, last, guessed in mentions:
        said = tuple(words[first : last + 1])
        is_clear = first == last or sum(not word.islower() for word in said) > 1
        found.append(_Found(start[first], start[last] + len(said[-1]), () if is_clear else said, guessed))
    return found


def _starts(pieces: list[str], wanted: set[int]) -> dict[int, int]:
    """Where each of these words starts in the text. `pieces` has the gaps and the words in turn."""
    starts, offset, done = {}, 0, 0
    for at in sorted(wanted):
        offset += len("".join(pieces[done : 2 * at + 1]))
        starts[at], done = offset, 2 * at + 1
    return starts


def _goes_with(word: str, gap: str, name: str) -> bool:
    is_initial = len(word) == 1 and word.isupper()
    return gap in ("", " ", "-", *[". ", "."] * is_initial) and (
        is_initial or (len(letters(word)) > 2 and letters(word) in name)
    )


def _stands_apart(text: str, start: int, end: int) -> bool:
    """Whether this part of the text is a name in a heading, a page header or a signature."""
    before = text[max(start - _LINE, 0) : start].rpartition("\n")[2]
    name, after = text[start:end], text[end : end + _LINE].partition("\n")[0]
    if _DATE.search(before[-8:] + name + after[:3]) and len(name.split()) == 1:
        return False
    if not name.islower() and _PAGE_HEADER.fullmatch(before + after):
        return True
    is_short = len(before + name + after) <= _LINE and not re.search(r"\w.*[.!?]$", after)
    is_near_an_end = start - len(before) <= _TOP or len(text) - end - len(after) <= _BOTTOM
    is_label = (is_short and is_near_an_end and (not name.islower() or after != ".")) or end == len(text)
    return bool(is_label and _BEFORE.search(before[-20:]) and _AFTER.match(after))
