"""Tags and chat control tokens that a sample could use to speak as the prompt, or as the judge."""

import re

# These patterns run on text as it stands inside a JSON string, where a line break is the two bytes \n.
_PAD = rb"(?: |\\[nrtf]|\xc2\xa0|\xe2\x80[\x80-\x8f]|\xef\xbb\xbf)*+"
_JOIN = rb"(?:[ _-]|\\\\_)?"
_OURS = (b"sample" + _JOIN + b"[12]", b"better" + _JOIN + b"sample", b"margin", b"think(?:ing)?", b"thought")
_CONTEXT = b"context(?:" + _JOIN + b"[12])?"
_TURNS = (b"(?:start|end)_of_turn", b"[be]os", b"sys", b"s")
_BAR = "(?:\\||\uff5c)".encode()
_BRACKETED = re.compile(rb"\[/?(?:INST|THINK|SYSTEM_PROMPT)\]", re.IGNORECASE)
_INERT = bytes.maketrans(b"<>[]", b"[]()")


class Tags:
    def __init__(self, template: str = "") -> None:
        own = {re.escape(name).encode() for name in re.findall(r"</?([^\W\d][\w.:-]*)[^<>\n]*>", template)}
        name = b"(?:%b)(?![\\w-])" % b"|".join((*_OURS, _CONTEXT, *_TURNS, *sorted(own)))
        shapes = (
            _PAD + b"/" + _PAD + name + b"(?:[^<>]{0,80}>)?",  # A closing tag may work without its ">".
            _PAD + name + _PAD + b"/?>",
            name + b"[^<>=]{1,40}=[^<>]{0,80}>",  # This has attributes, unlike "a <s and b> c".
            _BAR + b"[^<> ]{1,60}>",
        )
        self._angled = re.compile(b"<(?:%b)" % b"|".join(shapes), re.IGNORECASE)

    def defuse(self, escaped: bytes) -> bytes:
        """The same number of bytes, with </SAMPLE_1> turned into [/SAMPLE_1], and [INST] into (INST)."""
        if b"<" in escaped:
            escaped = self._angled.sub(_inert, escaped)
        # This comes second, as <think> has become [think] by now, which is another model's tag.
        return _BRACKETED.sub(_inert, escaped) if b"[" in escaped else escaped


def _inert(tag: re.Match[bytes]) -> bytes:
    return tag[0].translate(_INERT)
