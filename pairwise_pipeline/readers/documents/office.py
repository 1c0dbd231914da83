"""The text of a Word or OpenDocument file, as its reader sees it with all changes accepted.

Both are XML in a zip archive. It is walked here because converters to plain text either drop tables, text
boxes and notes, or keep deleted text and markers' comments.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.archives import check_unpacked_size, unpack
from pairwise_pipeline.readers.files import parsing
from pairwise_pipeline.readers.limits import MAX_DOCUMENT_BYTES, MAX_SAMPLE_CHARACTERS, check_tags

WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
# Strict Open XML has the same elements in other namespaces.
STRICT = {
    "http://purl.oclc.org/ooxml/wordprocessingml/main": WORD[1:-1],
    "http://purl.oclc.org/ooxml/officeDocument/math": MATH[1:-1],
}
TEXT = (WORD + "t", MATH + "t")
CHARACTERS = {WORD + "tab": "\t", WORD + "br": "\n", WORD + "cr": "\n", WORD + "noBreakHyphen": "-"}
# Tracked deletions, formatting, and the second copy that Word keeps of each text box.
UNSEEN = {
    *(WORD + tag for tag in ("del", "moveFrom", "pPr", "rPr")),
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback",
}

ODF = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}"
OFFICE, ODF_TEXT, TABLE, STYLE, DRAW, SVG = (
    ODF % name for name in ("office", "text", "table", "style", "drawing", "svg-compatible")
)
ODF_CHARACTERS = {ODF_TEXT + "tab": "\t", ODF_TEXT + "line-break": "\n"}
ODF_UNSEEN = {
    *(ODF_TEXT + tag for tag in ("note", "number", "hidden-text", "table-of-content-source")),
    *(OFFICE + "annotation", OFFICE + "forms", DRAW + "image", DRAW + "object", SVG + "title", SVG + "desc"),
}


def office_text(name: str, data: bytes) -> str:
    """The body, then the notes. Page headers and comments stay out: they hold names and markers' remarks."""
    with parsing(name, "a Word or OpenDocument file"):
        check_unpacked_size(name, data, MAX_DOCUMENT_BYTES)
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            is_word = "_rels/.rels" in package.namelist()
            parts = _word_parts(name, package) if is_word else _open_document_parts(name, package)
        return "\n\n".join(filter(None, map(str.strip, parts)))


def _word_parts(name: str, package: zipfile.ZipFile) -> list[str]:
    [main] = _linked(name, package, "", ("/officeDocument",))
    body, *notes = (
        _xml(name, package, part)
        for part in (main, *_linked(name, package, main, ("/footnotes", "/endnotes")))
    )
    if body.tag != WORD + "document":
        raise ValueError("it holds no Word text")
    if body.find(f".//{WORD}altChunk") is not None:
        raise InputError(f"{name} keeps text in an embedded file. Open it in Word and save it again.")
    styles = (_xml(name, package, part) for part in _linked(name, package, main, ("/styles",)))
    hiding = {style.get(WORD + "styleId") for part in styles for style in part if _hidden(style)}
    for part in (body, *notes):
        for use in part.iter(WORD + "rStyle", WORD + "pStyle") if hiding else ():
            if use.get(WORD + "val") in hiding:
                use.getparent().getparent().tag = WORD + "del"
    return ["".join(_text(part)) for part in (body, *notes)]


def _xml(name: str, package: zipfile.ZipFile, part: str, *, keep_blanks: bool = False) -> Any:
    xml = unpack(package, package.getinfo(part))
    check_tags(name, xml.count(b"<") - xml.count(b"</"))
    for strict, usual in STRICT.items():
        xml = xml.replace(f'="{strict}"'.encode(), f'="{usual}"'.encode())
    return etree.fromstring(xml, etree.XMLParser(remove_blank_text=not keep_blanks, resolve_entities=False))


def _linked(name: str, package: zipfile.ZipFile, part: str, kinds: tuple[str, ...]) -> list[str]:
    """The parts of these kinds that `part` links to. Other links are not followed, so they may dangle."""
    folder, file = posixpath.split(part)
    links = posixpath.join(folder, "_rels", f"{file}.rels")
    if links not in package.namelist():
        return []
    return [
        posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        for link in _xml(name, package, links)
        if link.get("Type", "").endswith(kinds) and not link.get("Target").endswith("NULL")
    ]


def _text(element: Any) -> Iterator[str]:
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
    mark = run.find(f"{WORD}rPr/{WORD}vanish") if run.tag in (WORD + "r", WORD + "style") else None
    return mark is not None and mark.get(WORD + "val") not in ("0", "false", "off")


def _open_document_parts(name: str, package: zipfile.ZipFile) -> list[str]:
    root = _xml(name, package, "content.xml", keep_blanks=True)
    etree.strip_tags(root, etree.Comment)
    if (body := root.find(f"{OFFICE}body/{OFFICE}text")) is None:
        raise ValueError("it holds no OpenDocument text")
    if sum(int(gap.get(ODF_TEXT + "c", 1)) for gap in body.iter(ODF_TEXT + "s")) > MAX_SAMPLE_CHARACTERS:
        raise ValueError("it holds more spaces than a sample may have characters")
    hidden = {
        properties.getparent().get(STYLE + "name", "")
        for properties in root.iter(STYLE + "text-properties")
        if properties.get(ODF_TEXT + "display") == "none"
    }
    etree.strip_elements(body, ODF_TEXT + "tracked-changes", with_tail=False)
    notes = ("".join(_odf_text(note, hidden)) for note in body.iter(ODF_TEXT + "note-body"))
    return ["".join(_odf_text(body, hidden)), "".join(notes)]


def _odf_text(element: Any, hidden: set[str], in_paragraph: bool = False) -> Iterator[str]:
    """Characters between the elements are text only inside a paragraph, where white space collapses."""
    if in_paragraph:
        yield re.sub(r"[ \t\r\n]+", " ", element.text or "")
    for child in element:
        if child.tag in ODF_UNSEEN or child.get(ODF_TEXT + "style-name") in hidden:
            pass
        elif child.tag in ODF_CHARACTERS:
            yield ODF_CHARACTERS[child.tag]
        elif child.tag == ODF_TEXT + "s":
            yield " " * int(child.get(ODF_TEXT + "c", 1))
        elif child.tag == TABLE + "table-cell":
            yield "".join(_odf_text(child, hidden)).strip() + "\t"
        elif child.tag in (ODF_TEXT + "p", ODF_TEXT + "h", TABLE + "table-row"):
            yield "".join(_odf_text(child, hidden, child.tag != TABLE + "table-row")).rstrip("\t") + "\n"
        elif child.tag == DRAW + "text-box":
            yield "\n" + "".join(_odf_text(child, hidden))
        else:
            yield from _odf_text(child, hidden, in_paragraph)
        if in_paragraph:
            yield re.sub(r"[ \t\r\n]+", " ", child.tail or "")
