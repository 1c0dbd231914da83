"""The text of a Word document, as its reader sees it with all changes accepted."""

import io
from collections.abc import Iterator
from typing import Any

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import check_unpacked_size, parsing
from pairwise_pipeline.readers.limits import MAX_DOCUMENT_BYTES

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
TEXT = (WORD + "t", "{http://schemas.openxmlformats.org/officeDocument/2006/math}t")
CHARACTERS = {WORD + "tab": "\t", WORD + "br": "\n", WORD + "cr": "\n", WORD + "noBreakHyphen": "-"}
# Tracked deletions, formatting, and the second copy that Word keeps of each text box.
UNSEEN = {
    *(WORD + tag for tag in ("del", "moveFrom", "pPr", "rPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}


def word_text(name: str, data: bytes) -> str:
    """The body, then the notes. Page headers and comments stay out: they hold names and markers' remarks."""
    # Slow to import, and most studies have no use for it.
    import docx
    from docx.oxml.parser import parse_xml

    with parsing(name, "a Word document"):
        check_unpacked_size(name, data, MAX_DOCUMENT_BYTES)
        document = docx.Document(io.BytesIO(data))
        if document.element.find(f".//{WORD}altChunk") is not None:
            raise InputError(f"{name} keeps text in an embedded file. Open it in Word and save it again.")
        notes = [
            parse_xml(link.target_part.blob)
            for link in document.part.rels.values()
            if link.reltype.endswith(("/footnotes", "/endnotes"))
        ]
        parts = ("".join(_text(part)).strip() for part in (document.element, *notes))
        return "\n\n".join(filter(None, parts))


def _text(element: Any) -> Iterator[str]:
    """Walk the XML, because python-docx's own text omits tables, text boxes and tracked insertions."""
    for child in element:
        if child.tag in TEXT:
            yield child.text or ""
        elif child.tag in CHARACTERS:
            yield CHARACTERS[child.tag]
        elif child.tag == WORD + "tc":
            yield "".join(_text(child)).strip() + "\t"
        elif child.tag in (WORD + "p", WORD + "tr"):
            yield "".join(_text(child)).rstrip("\t") + "\n"
        elif child.tag == WORD + "txbxContent":
            yield "\n" + "".join(_text(child))
        elif child.tag not in UNSEEN and not _hidden(child):
            yield from _text(child)


def _hidden(run: Any) -> bool:
    mark = run.find(f"{WORD}rPr/{WORD}vanish") if run.tag == WORD + "r" else None
    return mark is not None and mark.get(WORD + "val") not in ("0", "false", "off")
