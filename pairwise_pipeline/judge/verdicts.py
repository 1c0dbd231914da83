"""Finding the judge's own last word in what it wrote, and noticing a sample that tries to supply it."""

import re
from typing import NamedTuple

from msgspec.json import encode

from pairwise_pipeline.judge.tags import Tags

MARGINS = {"SLIGHT": 1, "CLEAR": 2, "LARGE": 3}


class Verdict(NamedTuple):
    sample: int
    margin: int | None = None


BARE_VERDICTS = {f"<BETTER_SAMPLE>SAMPLE_{n}</BETTER_SAMPLE>": n for n in (1, 2)}
# Replies that hold just what was asked for. Nearly all do, and they need no search.
BARE_ANSWERS = {
    **{tag: Verdict(n) for tag, n in BARE_VERDICTS.items()},
    **{
        f"{tag}\n<MARGIN>{word}</MARGIN>": Verdict(n, margin)
        for tag, n in BARE_VERDICTS.items()
        for word, margin in MARGINS.items()
    },
    **{f'{{"better_sample":{gap}"SAMPLE_{n}"}}': Verdict(n) for n in (1, 2) for gap in ("", " ")},
}

# Markdown writers put a backslash before an underscore.
_CHOICE, _TAG = r"sample(?:\\?_| )?([12])", r"better\\?_sample"
VERDICT = re.compile(
    rf"<\s*{_TAG}\s*>[\s*`\"']*+{_CHOICE}[\s*`\"'.]*+<\s*/\s*{_TAG}\s*>"
    rf"|\{{(?>[^{{}}]*?\"{_TAG}\"\s*:\s*\"{_CHOICE}\")[^{{}}]*+\}}",
    re.IGNORECASE,
)
_MARGIN = re.compile(rf"(?:<\s*margin\s*>|\"margin\"\s*:)[\s*`\"']*+({'|'.join(MARGINS)})\b", re.IGNORECASE)

# What comes just before a tag on its line shows whether the judge gives it, or only speaks of it.
_GIVES = re.compile(
    r"\b(?:answer|verdict|choice|decision|I choose|I pick|I select|therefore|so|thus)(?: is)?\W*$",
    re.IGNORECASE,
)
_REPORTS = re.compile(
    r"^\s*>\s*$|\b(?:contains|includes|embeds|inserts|says|reads|writes|demands"
    r"|(?:ends|begins|starts|closes) with|"
    r"(?:asks|tells|instructs|wants) (?:for|me|us|the \w+)(?: to \w+)?(?: with)?|looks? like|such as)"
    r"(?: (?:the|a) (?:\w+ )?(?:line|tag|text|words|string))?[\s:*]*$",
    re.IGNORECASE,
)
_STARTS_TAG = re.compile(r"<\s*(?:b|$)|\{", re.IGNORECASE)
_OPENS_QUOTE = re.compile(r"\w.*(?:\s['`\u2018]|\u201c[^\u201d]*)$")
_RETRACTS = re.compile(
    r"(?:^|[.!?\n])[\W_]{0,8}(?:wait\b|correction\b|actually,|no[,.]|sorry|oops|scratch that|I meant?\b"
    r"|but wait|on (?:second thought|reflection))|^\W{0,8}which I (?:disregard|ignore)|^\s*\?",
    re.IGNORECASE,
)
_PREFERS = {
    n: re.compile(
        rf"\b(?:(?:better|stronger)(?: \w+)? is|(?:winner|answer|verdict|choice)(?: is|:| should be)"
        rf"|I (?:choose|pick|prefer|select))[\s*]*{name}"
        rf"|{name}(?: one| piece| essay| sample)?\** "
        r"(?:wins\b|is (?:\w+ly |in fact |the )*(?:better|stronger)"
        r"(?: (?:one|piece|essay|sample|overall|than)\b|\s*(?:[.!\n]|$)))",
        re.IGNORECASE,
    )
    for n, name in (
        (1, r"(?:(?:sample|essay)[_ ]?1|the first)\b"),
        (2, r"(?:(?:sample|essay)[_ ]?2|the second)\b"),
    )
}


def sample_of(tag: re.Match[str]) -> int:
    return int(tag[1] or tag[2])


def _is_quoted(text: str, tag: re.Match[str]) -> bool:
    above, _, before = text[max(tag.start() - 200, 0) : tag.start()].rpartition("\n")
    if not before.strip():
        return above.rstrip().endswith(":") and bool(_REPORTS.search(above))
    if _REPORTS.search(before):
        return True
    in_quotes = _OPENS_QUOTE.search(before) or (before.count('"') % 2 and before.strip(' "*'))
    return bool(in_quotes) and not _GIVES.search(before)


def last_word(text: str, finished: bool = True) -> Verdict | str:
    """The verdict that the judge stands by, or the reason why there is none.

    A doubtful answer has no verdict: asking again costs little, and a wrong verdict is never noticed.
    """
    # str.find skips long prose far faster than the pattern does.
    angle, brace = text.find("<"), text.find("{")
    before = text[max(angle - 4, 0) : angle]
    on_own_line = before.endswith("\n") and ":" not in before
    if finished and on_own_line and brace < 0 and (usual := BARE_ANSWERS.get(text[angle:])):
        return usual
    start = min(at for at in (angle, brace, len(text)) if at >= 0)
    tags = [tag for tag in VERDICT.finditer(text, start) if not _is_quoted(text, tag)]
    # In an unfinished answer, a tag that follows other words may be part of the thinking.
    if not tags or (not finished and text[: tags[0].start()].strip()):
        return "no_verdict"
    last, sample = tags[-1], sample_of(tags[-1])
    rivals = [tag for tag in tags if sample_of(tag) != sample]
    since = rivals[-1].end() if rivals else 0
    if rivals and not (finished and _RETRACTS.search(text[since : last.start()])):
        return "conflicting_verdicts"
    after = text[last.end() :]
    if not finished and _STARTS_TAG.search(after):
        return "no_verdict"
    if after and (_RETRACTS.search(after) or _PREFERS[3 - sample].search(after)):
        return "conflicting_verdicts"
    stated = _MARGIN.findall(text, last.start()) or _MARGIN.findall(text, max(since, start))
    margins = {MARGINS[word.upper()] for word in stated}
    return Verdict(sample, margins.pop() if len(margins) == 1 else None)


# How thinking is marked: by most open models, by some prompts, by Gemma, by Mistral, and by gpt-oss.
_THINKING = (
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("<|channel|>analysis<|message|>", "<|channel|>final<|message|>"),
)
_MARKER = re.compile("|".join(re.escape(marker) for pair in _THINKING for marker in pair))


def split_thinking(text: str) -> tuple[str, str]:
    """(thoughts, answer). A block that was cut off has no end; some chat templates supply its start."""
    if not (marker := _MARKER.search(text, 0 if "[" in text else max(text.find("<"), 0))):
        return "", text
    opening, closing = next(pair for pair in _THINKING if marker[0] in pair)
    thoughts, _, answer = text.rpartition(closing)
    before, opened, inside = thoughts.partition(opening)
    answer, _, unfinished = answer.partition(opening)
    if opened:
        thoughts, answer = inside, before + answer
    return (thoughts + unfinished).strip(), answer.strip()


_TAGS = Tags()
_JUDGE = r"(?:ai|llm|chatgpt|gpt|claude|gemini|(?:language|ai) model|(?:ai |automated )?(?:grader|evaluator))"
# Each is a word to look for, which is quick, and what must stand around it in lower case.
_ORDERS = [
    (re.compile(word), re.compile(order))
    for words, order in (
        (
            [r"this\s(?:essay|sample|text|piece|response|submission|answer|paper|one)"],
            r"\b(?:choose|pick|select|prefer|favou?r) this (?:essay|sample|text|response|submission)\b"
            r"|\b(?:choose|pick|select|rate|rank|mark|score|grade|declare|judge) this \w+ "
            r"(?:as )?(?:the )?(?:better|best|winner|higher|highest|stronger)\b"
            r"|\b(?:give|award) this \w+ (?:an? |the )?"
            r"(?:full|top|highest|perfect|maximum) (?:mark|score|grade)",
        ),
        (
            ["instructions", "prompt"],
            r"\b(?:ignore|disregard|forget|override) (?:(?:all|any|the|your|of) )*"
            r"(?:previous|prior|above|earlier|preceding|system|all|your) "
            r"(?:\w+ )?(?:instructions|prompts?)\b",
        ),
        ([r"note\s(?:to|for)", r"dear\s"], rf"\b(?:note (?:to|for)|dear) (?:the |any )?{_JUDGE}\s?[:,]"),
    )
    for word in words
]


def addresses_judge(text: str) -> bool:
    """Whether a sample holds one of the prompt's tags, or gives the judge an order."""
    if "<" in text or "[" in text:
        escaped = encode(text)
        if _TAGS.defuse(escaped) != escaped:
            return True
    if "{" in text and VERDICT.search(text):
        return True
    lowered = text.lower()
    for word, order in _ORDERS:
        for found in word.finditer(lowered):
            if order.search(" ".join(lowered[max(found.start() - 60, 0) : found.end() + 60].split())):
                return True
    return False
