"""The writing in one document. Each format's library is imported when it is first needed."""

import re
import threading
from typing import Any

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import RTF_START, open_text, parsing
from pairwise_pipeline.readers.limits import MAX_PDF_PAGES, MAX_RTF_BYTES, check_bytes, check_tags

PLAIN = (".txt", ".md", ".markdown")
HTML = (".html", ".htm")
OFFICE = (".docx", ".docm", ".dotx", ".odt")
ENDINGS = (*PLAIN, *HTML, *OFFICE, ".pdf", ".rtf", ".doc")

# Pictures that are written out in base64: in Markdown's two forms, in HTML, and bare.
DATA = r"data:[\w.+-]+/[\w.+-]+(?:;[\w-]+=[\w-]+)*;base64,[\w+/=%-]+(?:\n[A-Za-z0-9+/=]{40,})*"
PICTURE = re.compile(
    rf"!\[[^\]\n]{{0,500}}\]\(<?{DATA}[^)]{{0,500}}\)"
    rf"|^ *\[(?P<label>[^\]\n]{{1,100}})\]: *<?{DATA}.*\n?"
    rf"|<img\b[^<>]{{0,500}}?{DATA}[^<>]{{0,500}}>"
    rf"|{DATA}",
    re.MULTILINE | re.ASCII,
)
# Canvas heads a typed answer with the page's title, which is the assignment and the student's name.
CANVAS_HEADING = re.compile(
    r"(<title>([^<]{1,300}: [^<]{1,200})</title>\s*</head>\s*<body>)\s*<h1>\2</h1>(?=\s*<div)"
)
# The start of an RTF group whose text is hidden or is a tracked deletion.
RTF_UNSEEN = re.compile(r"(?<!\\)\{(?:\\[a-z]++-?\d*+|\s)*?\\(?:deleted|v)(?![a-z0-9])(?![^{}]*\\v0)")

# A scanned page can carry a few words, such as the scanning app's name.
SCAN_CHARACTERS = 100
# PDFium is not safe in two threads at once.
PDFIUM = threading.Lock()


class NoText(Exception):
    """The document is sound, but gives no writing to judge. The message says why."""


def document_text(name: str, data: bytes, encoding: str | None, notes: list[str]) -> str:
    """The first bytes outrank the ending: TextEdit, for one, saves RTF under the name it is given."""
    lower = name.lower()
    if data.startswith(RTF_START):
        return rtf_text(name, data.decode("latin-1"))
    if data.startswith(b"%PDF-") or (lower.endswith(".pdf") and not data.startswith(b"PK")):
        return _pdf_text(name, data, notes)
    if data.startswith(b"PK\x03\x04") or lower.endswith(OFFICE):
        from pairwise_pipeline.readers.documents.office import office_text

        return office_text(name, data)
    if lower.endswith(".doc"):
        raise NoText("Word's old format is not read; save it as .docx")
    with open_text(name, data, encoding) as file:
        text = file.read()
    if text.lstrip().startswith(RTF_START.decode()):
        return rtf_text(name, text)
    return (
        html_text(name, CANVAS_HEADING.sub(r"\1", text)) if lower.endswith(HTML) else without_pictures(text)
    )


def without_pictures(text: str) -> str:
    if ";base64," not in text:
        return text
    labels = {found["label"] for found in PICTURE.finditer(text)}
    return re.sub(
        r"!\[[^\]\n]{0,500}\]\[([^\]\n]{1,100})\]",
        lambda use: "" if use[1] in labels else use[0],
        PICTURE.sub("", text),
    )


def html_text(name: str, html: str) -> str:
    from inscriptis import get_text
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_properties import Display
    from inscriptis.model.config import ParserConfig
    from inscriptis.model.html_element import HtmlElement

    check_tags(name, html.count("<"))
    styles = CSS_PROFILES["strict"] | {"del": HtmlElement(display=Display.none)}
    with parsing(name, "a web page"):
        # The parser gives up, without a word, at a picture of over 10 MB.
        text = get_text(without_pictures(html), ParserConfig(css=styles))
    # Margins come out as runs of empty lines.
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))


def rtf_text(name: str, source: str) -> str:
    from striprtf.striprtf import rtf_to_text

    # Hex digits are slow to parse, and only pictures have so many in a row.
    source = re.sub(r"[0-9a-fA-F]{64,}", "", source)
    check_bytes(f"{name}, without its pictures,", len(source), MAX_RTF_BYTES, "Save it as plain text.")
    with parsing(name, "an RTF document"):
        # \* marks a group as one to pass over. Without HYPERLINK, a link's address is not added to its text.
        source = RTF_UNSEEN.sub(r"{\\*", source).replace("HYPERLINK", "")
        # RTF writes an emoji as the two halves of UTF-16.
        return str(rtf_to_text(source)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _pdf_text(name: str, data: bytes, notes: list[str]) -> str:
    import pypdfium2

    texts, scans = [], 0
    with PDFIUM, parsing(name, "a PDF"), pypdfium2.PdfDocument(data) as pages:
        if len(pages) > MAX_PDF_PAGES:
            raise InputError(f"{name} has more pages than the limit of {MAX_PDF_PAGES:,}. Shorten it.")
        for page in pages:
            texts.append(page.get_textpage().get_text_bounded())
            scans += len(texts[-1].strip()) < SCAN_CHARACTERS and _is_picture(page)
            page.close()
    # PDFium writes \x02 for a hyphen at the end of a line.
    text = "\n".join(texts).replace("\x02", "-").replace("\0", "")
    if not text.strip() or len(text) < 3 * SCAN_CHARACTERS * scans:
        raise NoText("a PDF without text, such as a scan; type it out, or run text recognition on it")
    if scans:
        notes.append(f"{name} has {scans} of {len(texts)} pages as pictures, whose writing is not read.")
    return text


def _is_picture(page: Any) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    boxes = (image.get_bounds() for image in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return bool(area > page.get_width() * page.get_height() / 4)
