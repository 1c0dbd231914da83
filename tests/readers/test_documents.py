import io
import unicodedata
import zipfile

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers import archives, limits
from pairwise_pipeline.readers.samples import read_samples
from simulation.documents import WRITERS, as_docx, as_pdf, as_rtf, open_document, zipped

ESSAY = "We met at the gate & left.\nIt did not rain."
PICTURE = "data:image/png;base64," + "iVBOR/+9" * 100
RECEIPT = """Name: Ida Moss (im7)
Assignment: Essay
Date Submitted: 2 May 2026

Submission Field:
{}

Comments:
There are no student comments for this assignment.

Files:
{}
"""


def repacked(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as package:
        return zipped({name: package.read(name).replace(old, new) for name in package.namelist()})


def test_every_format_gives_the_essay_from_a_folder_and_from_a_zip(save, read, tmp_path):
    files = {f"{ending}.{ending}": write(ESSAY) for ending, write in WRITERS.items()}
    for name, content in files.items():
        save(content, f"essays/{name}")
    expected = [
        [ending, ESSAY.replace("\n", "\n\n") if ending == "html" else ESSAY] for ending in sorted(WRITERS)
    ]
    assert read_samples(tmp_path / "essays").values.tolist() == expected
    wrapped = {f"Essays/{name}": content for name, content in files.items()}
    assert read(wrapped | {"__MACOSX/Essays/._txt.txt": "\0"}).values.tolist() == expected


def test_strict_word_files_and_dangling_links_are_read(text_of):
    word = as_docx(ESSAY)
    usual, strict = (
        b"schemas.openxmlformats.org/wordprocessingml/2006",
        b"purl.oclc.org/ooxml/wordprocessingml",
    )
    assert text_of("a.docx", repacked(word, usual, strict)) == ESSAY
    assert text_of("a.docx", repacked(word, b'Target="settings.xml"', b'Target="../NULL"')) == ESSAY


def test_an_open_document_gives_what_its_reader_sees(text_of):
    body = """<office:text>
      <text:tracked-changes><text:p>gone</text:p></text:tracked-changes>
      <text:p>One<text:s text:c="2"/>two<office:annotation><text:p>No</text:p></office:annotation>.<text:note>
        <text:note-citation>1</text:note-citation>
        <text:note-body><text:p>A note</text:p></text:note-body>
      </text:note></text:p></office:text>"""
    assert text_of("a.odt", open_document(body)) == "One  two.\n\nA note"


@pytest.mark.parametrize("name", ["a.rtf", "a.txt", "a.doc"])
def test_rich_text_gives_its_writing_under_any_ending(text_of, name):
    source = r"Caf\'e9 {\b\deleted gone}{\v hidden}{\*\annotation Weak}\u-10179?\u-8704?"
    assert text_of(name, as_rtf(source)) == "Café 😀"
    assert text_of(name.replace(".doc", ".md"), "\ufeff" + as_rtf("One")) == "One"


def test_the_name_that_canvas_puts_above_a_typed_answer_is_left_out(text_of):
    page = "<html><head><title>{0}</title></head><body><h1>{0}</h1><div><p>One<del>!</del></p></div></body>"
    assert text_of("ida_101_text.html", page.format("Essay 2: Ida Moss")) == "One"
    assert text_of("a.html", page.format("My day")) == "My day\n\nOne"


@pytest.mark.parametrize(
    "picture",
    [f"![A cat]({PICTURE})", f"![][i1]\n\n[i1]: <{PICTURE}>", f'<img alt="" src="{PICTURE}" width="9">'],
    ids=["inline", "reference", "html"],
)
def test_a_picture_in_base64_is_not_writing(text_of, save, picture):
    assert text_of("a.md", f"One ![b][kept].\n\n{picture}\n") == "One ![b][kept]."
    cell = picture.replace('"', '""')
    assert read_samples(save(f'ID,text\na,"One {cell}"\nb,Two\n'))["text"][0] == "One"


def test_what_gives_no_writing_is_named_and_left_out(read):
    unread = {
        "scan.pdf": as_pdf("", scanned=True),
        "stamped.pdf": as_pdf("Scanned by an app", scanned=True),
        "blank.docx": as_docx(""),
        "broken.docx": "x",
        "photo.jpg": "x",
        "old.doc": b"\xd0\xcf\x11\xe0",
        "ida_123_link.html": "<a href='x'>Click here</a>",
    }
    samples = read(unread | {"a.txt": "One", "b.pdf": as_pdf("Two")})
    assert (samples["ID"].tolist(), set(samples.attrs["skipped"])) == (["a", "b"], set(unread))
    assert "scan" in samples.attrs["skipped"]["stamped.pdf"]
    with pytest.raises(InputError, match=r"(?s)one sample.*scan\.pdf"):
        read({"a.txt": "One", "scan.pdf": unread["scan.pdf"]})


def test_a_receipt_is_no_sample_but_an_answer_typed_into_it_is(read):
    no_text = "There is no student submission text data for this assignment."
    samples = read(
        {
            "E_im7_attempt_2026-05-02-09-00-00.txt": RECEIPT.format("See my file", "\tFilename: e.txt"),
            "E_im7_attempt_2026-05-02-09-00-00_e.txt": "Name: Ida\nOne",
            "E_jo8_attempt_2026-05-02-09-00-00.txt": RECEIPT.format("<p>Two</p>", "No files were attached."),
            "E_ka9_attempt_2026-05-02-09-00-00.txt": RECEIPT.format(no_text, "No files were attached."),
            "E_lu1_poging_2026-05-02-09-00-00.txt": "Naam: Lu Vos (lu1)\nOpdracht: E\n",
        }
    )
    assert (samples["text"].tolist(), len(samples.attrs["skipped"])) == (["Name: Ida\nOne", "Two"], 3)


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        ("Ida_1_assignsubmission_file/e.txt Jo_2_assignsubmission_onlinetext/o.html", "Ida_1 Jo_2"),
        ("all/ida/essay.txt all/jo/work/essay.txt", "ida jo"),
        ("7A/ida.txt 7A/jo.txt 7B/ka.txt 7B/lu.txt", "ida jo ka lu"),
        (unicodedata.normalize("NFD", "Renée.txt Zoë.txt"), "Renée Zoë"),
    ],
)
def test_ids_come_from_the_folders_or_the_files(read, names, ids):
    assert read(dict.fromkeys(names.split(), "Text"))["ID"].tolist() == ids.split()


def test_a_student_with_several_files_is_pointed_out(read):
    with pytest.raises(InputError, match=r'"ida" has several documents \(ida/draft.txt and ida/final.txt\)'):
        read(dict.fromkeys(["ida/draft.txt", "ida/final.txt", "jo/essay.txt"], "Text"))
    flat = read(dict.fromkeys(["ida_101_901_a.txt", "ida_LATE_101_902_b.txt", "jo_102_903_a.txt"], "Text"))
    assert '"ida_101" has several documents' in flat.attrs["notes"][0]


def test_a_zip_of_one_table_is_that_table(read):
    assert read({"survey.csv": "ID,text\na,One\nb,Two\n"})["text"].tolist() == ["One", "Two"]


@pytest.mark.parametrize("name", ["../a.txt", "/a.txt", "x\\..\\..\\a.txt", "C:a.txt"])
def test_a_path_that_leaves_the_archive_is_refused(read, name):
    with pytest.raises(InputError, match="leaves the archive"):
        read({name: "One", "b.txt": "Two"})


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (archives, "MAX_ARCHIVE_FILES", "more files than the limit"),
        (limits, "MAX_ARCHIVE_BYTES", "class.zip, once unpacked"),
        (archives, "MAX_DOCUMENT_BYTES", "a.txt: once unpacked"),
        (limits, "MAX_TAGS", "c.html: has .* formatting tags"),
        (limits, "MAX_ARCHIVE_TEXT", "The text in class.zip"),
    ],
)
def test_an_archive_past_a_limit_is_refused(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(InputError, match=message):
        read({"a.txt": "One", "b.jpg": "Two", "c.html": "<p><b>Three</b></p>"})
