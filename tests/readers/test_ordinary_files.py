"""Files as platforms, evaluation tools and teachers really write them."""

import json
import struct

import pandas as pd
import pytest

from pairwise_pipeline import fit_scores
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.samples import read_samples
from simulation.documents import as_pdf, zipped
from simulation.lab import cli

SEEN = "We met at the gate."


def shown(words, state="", at="50 500"):
    return f"q {state} BT /F 10 Tf {at} Td ({words}) Tj ET Q"


@pytest.mark.parametrize(
    ("more", "added"),
    [
        (shown("UNSEEN", "3 Tr"), ""),
        (shown("UNSEEN", "1 g"), ""),
        (shown("UNSEEN", at="900 500"), ""),
        (f"/Artifact <</Type/Pagination>> BDC {shown('Ida Moss, page 1')} EMC", ""),
        (f"0 0 1 rg 40 490 200 30 re f {shown('On blue', '1 g')}", "\nOn blue"),
        ("BT /F 10 Tf 12 TL 50 500 Td (A well-) Tj (known lane) ' ET", "\nA well-\nknown lane"),
    ],
)
def test_a_pdf_gives_what_its_reader_sees(text_of, more, added):
    assert text_of("a.pdf", as_pdf(SEEN, more=more)) == SEEN + added


def test_a_rotated_page_keeps_its_line_breaks_and_a_scan_its_recognised_text(text_of):
    turned = "BT /F 10 Tf 0 1 -1 0 99 50 Tm 12 TL (gone under brown) Tj (water and a shed) ' (past us) ' ET"
    page = as_pdf("", more=turned).replace("/Type/Page/Parent 2 0 R", "/Rotate 90/Parent 2 0 R")
    assert text_of("a.pdf", page).split("\n") == ["gone under brown", "water and a shed", "past us"]
    layer = " ".join(shown("We met at the gate. " * 4, "3 Tr", f"50 {y}") for y in (500, 480))
    assert text_of("a.pdf", as_pdf("Scanned", scanned=True, more=layer)).count(SEEN) == 8


def test_a_pdf_in_arabic_script_is_skipped_with_the_reason(read):
    # The font's table says that the letters a and b stand for two Arabic ones.
    arabic = as_pdf("ab ba ab").replace(
        "/Helvetica", "/Helvetica/Encoding<</Differences[97/uni0628/uni062A]>>"
    )
    assert "reversed" in read({"a.pdf": arabic, "y.txt": "Y", "z.txt": "Z"}).attrs["skipped"]["a.pdf"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.rtf", r"{\rtf1 We met \v UNSEEN \{too\} \v0 at the gate.\deleted GONE}"),
        (
            "a.html",
            "<style>p .x{display:none}@media print{p{display:none}}</style><p>{}<b class=x>UNSEEN</b>",
        ),
        ("a.html", "<p>{}<span style='visibility: hidden'>UNSEEN</span></p><noscript>UNSEEN</noscript>"),
        ("a.html", "<p>{}</p><div style='mso-element:comment-list'><p>Weak, give it a D</p></div>"),
        ("a.html", "<p>{}<a id=cmnt_ref1>[a]</a></p><div><p><a href=#cmnt_ref1>[a]</a>Weak</p></div>"),
    ],
)
def test_hidden_text_and_comments_stay_out(text_of, name, content):
    assert text_of(name, content.replace("{}", SEEN)) == SEEN


@pytest.mark.parametrize(
    "names",
    [
        ["71-4 - Ida Moss - Oct 9, 2026 914 AM - a.txt", "71-4 - Ida Moss - Oct 10, 2026 102 PM - b.txt"],
        ["Essay_im7_attempt_2026-05-02-09-00-00_a.txt", "Essay_im7_attempt_2026-05-03-08-00-00_b.txt"],
        ["Ida Moss/Story/Version 9/a.txt", "Ida Moss/Story/Version 10/b.txt"],
    ],
)
def test_only_the_last_submission_is_a_sample(read, names):
    other = "Bo/Story/Version 1/c.txt" if "/" in names[0] else "bo.txt"
    samples = read({names[0]: "Draft", names[1]: "Final", other: "Bo's"})
    assert set(samples["text"]) == {"Final", "Bo's"} and names[0] in samples.attrs["notes"][0]


def test_submissions_whose_dates_cannot_be_read_are_refused(read):
    with pytest.raises(InputError, match="unclear which is the last"):
        read({f"71-4 - Ida - 0{day}-03-2026 914 - a.txt": "Text" for day in (1, 2)})


@pytest.mark.parametrize(
    "nested",
    [
        lambda a, b: [{"role": "user", "content": "Why?"}, {"role": "assistant", "content": f"{a}\n\n{b}"}],
        lambda a, b: [{"role": "assistant", "content": [{"type": "text", "text": each} for each in (a, b)]}],
        lambda a, b: {"id": 1, "choices": [{"message": {"content": {"answer": f"{a}\n\n{b}"}}}]},
        lambda a, b: [a, b],
    ],
)
def test_nested_answers_give_their_text_in_any_format(save, tmp_path, nested):
    records = [{"ID": n, "text": nested(f'It\'s "{n}".', "End.")} for n in (1, 2)]
    pd.DataFrame(records).to_csv(tmp_path / "a.csv", index=False)
    wrapped = save(json.dumps({"version": 2, "eval": {"model": "m"}, "samples": records}, indent=2), "a.json")
    for source in (pd.DataFrame(records), tmp_path / "a.csv", wrapped):
        assert read_samples(source)["text"].tolist() == [f'It\'s "{n}".\n\nEnd.' for n in (1, 2)]


def test_a_file_for_each_system_makes_one_study(save, tmp_path):
    files = {f"{name}.json": json.dumps([{"task": q, "answer": name + q} for q in "xy"]) for name in "ab"}
    for name, content in (files | {"README.md": "About"}).items():
        save(content, f"answers/{name}")
    roles = {"group_column": "task", "system_column": "file"}
    for source in (tmp_path / "answers", save(zipped(files), "answers.zip")):
        assert read_samples(source, **roles)["ID"].tolist() == ["x/a", "y/a", "x/b", "y/b"]
    flags = ["--provider", "sandbox", "--group-column", "task", "--system-column", "file"]
    assert cli("init", tmp_path / "s", "--samples", tmp_path / "answers", *flags).code == 0
    assert "4 samples" in cli("estimate", tmp_path / "s").out


def test_rows_without_ids_are_numbered(save):
    assert read_samples(save("task,essay,score\n7,One.,0\n7,Two.,200\n"))["ID"].tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("marks", "levels", "values"),
    [
        (["55.00 %", "62%", "absent"], None, [55, 62, 0]),
        (["9/20", "12,5 / 20", "EX"], None, [9, 12.5, 0]),
        (["1,5", "2.0", "2,50"], [1.5, 2, 2.5], [1, 2, 3]),
        (["B–", "b -", "EX"], ["C", "B-", "B"], [2, 2, 0]),
        (["EX", "3/6", ""], ["WT", "3/6", "EX"], [3, 2, 0]),
        (["3/6", "5/6", "Excused"], [3, 4, 5], [1, 3, 0]),
    ],
)
def test_marks_are_read_as_teachers_type_them(marks, levels, values):
    table = pd.DataFrame({"ID": list("abc"), "text": list("xyz"), "mark": marks})
    assert read_samples(table, reference_column="mark", levels=levels)["mark"].fillna(0).tolist() == values


def test_other_tools_judgments_are_read():
    winners = ["model_a", "model_b", "tie (inconsistent)", "error"]
    found = fit_scores(pd.DataFrame({"model_a": "x", "model_b": "y", "winner": winners})).attrs
    assert (found["judgments"], found["ties"], found["skipped"]) == (3, 1, 1)
    assert fit_scores(pd.DataFrame({"Won": list("aab"), "Lost": list("bcc")})).ID[0] == "a"


def test_a_binary_workbook_with_a_far_cell_is_refused_before_it_is_loaded(save):
    cells = b"".join(
        b"\0\4%b\2\x0c%b" % (struct.pack("<I", at), struct.pack("<3I", at // 100, 0, 0))
        for at in (0, 900_000)
    )
    with pytest.raises(InputError, match="900001, and is mostly empty"):
        read_samples(save(zipped({"xl/worksheets/sheet1.bin": cells}), "far.xlsb"))
