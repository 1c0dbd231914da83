"""The writing in one document. Each format's library is imported when it is first needed."""

import re

from pairwise_pipeline.readers.files import RTF_START, NoText, open_text, parsing
from pairwise_pipeline.readers.limits import MAX_RTF_BYTES, check_bytes, check_tags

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
# The start of an RTF group whose text is hidden or is a tracked deletion, and such text within a group.
RTF_UNSEEN = re.compile(r"(?<!\\)\{(?:\\[a-z]++-?\d*+|\s)*?\\(?:deleted|v)(?![a-z0-9])(?![^{}]*\\v0)")
RTF_UNSEEN_RUN = re.compile(r"(?<!\\)\\(deleted|v)1?(?![a-z0-9])(?:(?!\\\1[0]|\\plain)(?:\\.|[^{}\\]))*+")
CSS_UNSEEN = re.compile(
    r"display:\s*none|visibility:\s*hidden|opacity:\s*0(?![.\d])|mso-element:\s*comment", re.I
)
# Deletions, what shows only without scripts, and the comments that Word and Google Docs export.
HTML_UNSEEN = (
    "//del | //noscript | //*[@class='MsoCommentReference'] | //a[starts-with(@id, 'cmnt_ref')]"
    " | //div[p/a[starts-with(@href, '#cmnt_ref')]]"
)


def document_text(name: str, data: bytes, encoding: str | None, notes: list[str]) -> str:
    """The first bytes outrank the ending: TextEdit, for one, saves RTF under the name it is given."""
    lower = name.lower()
    if data.startswith(RTF_START):
        return rtf_text(name, data.decode("latin-1"))
    if data.startswith(b"%PDF-") or (lower.endswith(".pdf") and not data.startswith(b"PK")):
        from pairwise_pipeline.readers.documents.pdf import pdf_text

        return pdf_text(name, data, notes)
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
    import css_inline
    from inscriptis.css_profiles import CSS_PROFILES
    from inscriptis.html_engine import Inscriptis
    from inscriptis.model.config import ParserConfig
    from lxml.html import document_fromstring

    check_tags(name, html.count("<"))
    with parsing(name, "a web page"):
        # The parser gives up, without a word, at a picture of over 10 MB. It never loads a linked file.
        html = css_inline.inline(without_pictures(html), link_tags="remove")
        page = document_fromstring(html)
        hidden = [each for each in page.xpath("//body//*[@style]") if CSS_UNSEEN.search(each.get("style"))]
        for element in {*hidden, *page.xpath(HTML_UNSEEN)}:
            element.drop_tree()
        text = Inscriptis(page, ParserConfig(css=CSS_PROFILES["strict"])).get_text()
    # Margins come out as runs of empty lines.
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))


def rtf_text(name: str, source: str) -> str:
    from striprtf.striprtf import rtf_to_text

    # Hex digits are slow to parse, and only pictures have so many in a row.
    source = re.sub(r"[0-9a-fA-F]{64,}", "", source)
    check_bytes(f"{name}, without its pictures,", len(source), MAX_RTF_BYTES, "Save it as plain text.")
    with parsing(name, "an RTF document"):
        # \* marks a group as one to pass over. Without HYPERLINK, a link's address is not added to its text.
        source = RTF_UNSEEN_RUN.sub("", RTF_UNSEEN.sub(r"{\\*", source)).replace("HYPERLINK", "")
        # RTF writes an emoji as the two halves of UTF-16.
        return str(rtf_to_text(source)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
