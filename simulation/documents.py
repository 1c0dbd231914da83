"""A text as a document of each format that is read."""

import html
import io
import textwrap
import zipfile

import docx

ODF = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "text", "table")
)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def as_docx(text):
    document = docx.Document()
    for line in text.split("\n"):
        document.add_paragraph(line)
    document.save(buffer := io.BytesIO())
    return buffer.getvalue()


def open_document(body):
    content = f"<office:document-content {ODF}><office:body>{body}</office:body></office:document-content>"
    return zipped({"content.xml": content})


def as_odt(text):
    paragraphs = "".join(f"<text:p>{html.escape(line)}</text:p>" for line in text.split("\n"))
    return open_document(f"<office:text>{paragraphs}</office:text>")


def as_html(text):
    paragraphs = "".join(f"<p>{html.escape(line)}</p>" for line in text.split("\n"))
    return f"<html><head><title>A name</title><style>p {{}}</style></head><body>{paragraphs}</body></html>"


def as_rtf(text):
    return r"{\rtf1\ansi{\fonttbl{\f0 Arial;}}\f0 " + text.replace("\n", r"\par ") + "}"


def as_pdf(text, scanned=False, more=""):
    """One page of ASCII text, over a picture of the page's size if `scanned`. `more` is drawn after it."""
    lines = "".join(f"({part}) '" for line in text.split("\n") for part in textwrap.wrap(line, 90))
    picture = "q 600 0 0 800 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI Q " if scanned else ""
    stream = f"{picture}BT /F 10 Tf 12 TL 50 780 Td {lines} ET {more}"
    objects = [
        "<</Type/Catalog/Pages 2 0 R>>",
        "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        "<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        f"<</Length {len(stream)}>>stream\n{stream}\nendstream",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body, index = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        index += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{index}trailer<</Size 6/Root 1 0 R>>\nstartxref\n{len(body)}\n%%EOF"


WRITERS = {
    "docx": as_docx,
    "pdf": as_pdf,
    "html": as_html,
    "odt": as_odt,
    "rtf": as_rtf,
    "txt": str,
    "md": str,
}
