"""The text that a reader of a PDF sees, without the page headers that it marks as such."""

import ctypes
import re
import threading
from typing import Any

import pypdfium2
from pypdfium2 import raw

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.files import NoText, parsing
from pairwise_pipeline.readers.limits import MAX_PDF_PAGES

# A scanned page can carry a few words, such as the scanning app's name.
SCAN_CHARACTERS = 100
ARABIC = re.compile("[\u0620-\u06ff\ufb50-\ufdff\ufe70-\ufefc]+")
# PDFium is not safe in two threads at once.
PDFIUM = threading.Lock()


def pdf_text(name: str, data: bytes, notes: list[str]) -> str:
    texts, scans = [], 0
    with PDFIUM, parsing(name, "a PDF"), pypdfium2.PdfDocument(data) as pages:
        if len(pages) > MAX_PDF_PAGES:
            raise InputError(f"{name} has more pages than the limit of {MAX_PDF_PAGES:,}. Shorten it.")
        for page in pages:
            is_picture = _leave_out_unseen(page)
            texts.append(page.get_textpage().get_text_range())
            scans += is_picture and len(texts[-1].strip()) < SCAN_CHARACTERS
            page.close()
    # PDFium joins a line that ends in a hyphen to the next. Only a dictionary could tell "responsi-bility"
    # from "well-known", so the break is put back as it was printed.
    text = "\n".join(texts).replace("\ufffe", "-\n").replace("\0", "")
    if not text.strip() or len(text) < 3 * SCAN_CHARACTERS * scans:
        raise NoText("a PDF without text, such as a scan; type it out, or run text recognition on it")
    if arabic := ARABIC.findall(text):
        if 10 * len(arabic) > len(text.split()):
            raise NoText("a PDF in Arabic script, whose letters would come out reversed; give it as .docx")
        notes.append(f"{name} has words in Arabic script, whose letters may come out reversed.")
    if scans:
        notes.append(f"{name} has {scans} of {len(texts)} pages as pictures, whose writing is not read.")
    return text


def _leave_out_unseen(page: Any) -> bool:
    """Switch off the text that is not the writer's to be read. Returns whether the page is a picture."""
    objects = list(page.get_objects())
    words = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_TEXT]
    pictures = [each.get_bounds() for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in pictures)
    is_picture = bool(area > page.get_width() * page.get_height() / 4)
    shapes = (each for each in objects if each.type in (raw.FPDF_PAGEOBJ_PATH, raw.FPDF_PAGEOBJ_SHADING))
    backgrounds, paper = (
        pictures + [each.get_bounds() for each in shapes if not _is_white(each)],
        page.get_bbox(),
    )

    def is_unseen(text: Any) -> bool:
        # Text recognition lays invisible text over a scan.
        if raw.FPDFTextObj_GetTextRenderMode(text) == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
            return not is_picture
        box = text.get_bounds()
        off_the_page = not (text.level or _overlap(box, paper))
        return off_the_page or (_is_white(text) and not any(_overlap(box, each) for each in backgrounds))

    unseen = [text for text in words if _is_artifact(text) or is_unseen(text)]
    # Some programs mark a whole page in one of these ways, and then it is all the writing there is.
    for text in unseen if len(unseen) < len(words) else filter(_is_white, unseen):
        raw.FPDFPageObj_SetIsActive(text, False)
    return is_picture


def _overlap(one: tuple[float, ...], other: tuple[float, ...]) -> bool:
    return one[0] <= other[2] and other[0] <= one[2] and one[1] <= other[3] and other[1] <= one[3]


def _is_white(item: Any) -> bool:
    """White or transparent."""
    *colour, opacity = values = [ctypes.c_uint() for _ in range(4)]
    known = raw.FPDFPageObj_GetFillColor(item, *values)
    return bool(known) and (min(each.value for each in colour) > 245 or not opacity.value)


def _is_artifact(text: Any) -> bool:
    """A tagged PDF marks page headers, page numbers and watermarks so."""
    name, size = (ctypes.c_ushort * 16)(), ctypes.c_ulong()
    marks = (raw.FPDFPageObj_GetMark(text, at) for at in range(raw.FPDFPageObj_CountMarks(text)))
    return any(
        raw.FPDFPageObjMark_GetName(mark, name, 32, size)
        and bytes(name)[: size.value] == "Artifact\0".encode("utf-16-le")
        for mark in marks
    )
