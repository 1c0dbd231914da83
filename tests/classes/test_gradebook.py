"""From the download to the file that goes back."""

import csv
import io
import re
import unicodedata
from pathlib import Path

import pandas as pd
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.publish.outputs import closing_notes, publish
from tests.classes.platforms import (
    BODIES,
    CLASS,
    LEVELS,
    PLATFORMS,
    answer,
    by_rank,
    download,
    questions,
)
from tests.grades.classes import pupils, save, study_of
from tests.test_docs import commands, follow


def rows_of(data):
    text = data.decode("utf-16" if data[0] == 255 else "utf-8-sig")
    return list(csv.reader(io.StringIO(text), delimiter="\t" if "\t" in text else ","))


def plain(text):
    return re.sub(
        "[^a-z]", "", unicodedata.normalize("NFKD", text.lower().translate(str.maketrans("đł", "dl")))
    )


@pytest.mark.parametrize(
    "platform", [p if p == "Canvas" else pytest.param(p, marks=pytest.mark.slow) for p in PLATFORMS]
)
def test_the_readmes_path_ends_in_a_file_to_upload_and_no_full_name_reaches_the_server(
    platform, tmp_path, monkeypatch, sandbox
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("typer.confirm", lambda _: True)
    sandbox.faults.sigma = 6
    _, roster, column = download(tmp_path, platform)
    path = [args for args in commands("README.md") if "studies/class" in args]
    assert len(path) <= 5 and [args[:2] for args in commands("grading.md")] == [args[:2] for args in path]
    init = [{"gradebook.csv": roster.name}.get(word, word) for word in path[0]]
    arrived, handle = [], sandbox.handle

    def listen(call):
        call.chunks = list(call.chunks)
        arrived.append(f"{call.path} {dict(call.headers)} {b''.join(call.chunks).decode()}")
        return handle(call)

    monkeypatch.setattr(sandbox, "handle", listen)
    follow(
        init[:-2] + {"Moodle": ["--grade-column", "Grade"], "Brightspace": []}.get(platform, init[-2:]),
        *path[1:-1],
    )
    page = Path("studies/class/people/Ann.html")
    answer(page, mark := by_rank(page))
    paid = len(sandbox.bill())
    follow(path[-1])

    sent = " ".join(arrived)
    assert len(sandbox.bill()) == paid and all(body in sent for body in BODIES.values())
    assert "May the council" in sent and "Mark Twain" in sent and "Grace is rare" in sent
    for text in map(plain, (sent, page.read_text("utf-8"))):
        assert [p for p in CLASS if plain(p.surname + p.given * (p.surname == "Trần")) in text] == []

    data = Path("studies/class/results/gradebook.csv").read_bytes()
    before, after = rows_of(roster.read_bytes()), rows_of(data)
    at = after[0].index(column or "final_grade")
    assert [row[:at] + row[at + 1 :] for row in after] == [
        row[:at] + row[at + bool(column) :] for row in before
    ]
    assert data[:3] == roster.read_bytes()[:3] and after[0][-1] == before[0][-1]
    marked = {texts[0]: str(mark(texts[0])) for _, texts in questions(page)}
    for pupil in CLASS:
        [row] = [
            row
            for row in after
            if {pupil.user, f"#A{pupil.number}", f"Participant {pupil.number}"} & set(row)
            or row[1] == str(pupil.number)
        ]
        if not pupil.layout or (platform, pupil.surname) == ("Brightspace", "Adeyemi"):
            assert row[at] == ""
        else:
            assert row[at] in (
                [m for text, m in marked.items() if BODIES[pupil.number] in text] or map(str, LEVELS)
            )
    assert "Róisín" in Path("studies/class/results/report.html").read_text("utf-8")


@pytest.fixture
def lab(tmp_path):
    """Its marks are its final grades, and a test gives it a roster."""
    table = pupils(6).assign(mark=[1, 1, 2.5, 2.5, 4, 4])
    settings = {"samples": {"reference_column": "mark"}, "grades": {"levels": [1, 2.5, 4]}}
    return study_of(
        tmp_path / "class", table, roster={"path": "list.csv", "grade_column": "Essay"}, **settings
    )


def handed_back(lab, data, name="list.csv"):
    (lab.folder / name).write_bytes(data)
    lab.set(roster={"path": name})
    lab.finish()
    with lab.open() as study:
        return (lab.folder / "results" / "gradebook.csv").read_bytes(), " ".join(closing_notes(study))


@pytest.mark.parametrize(
    ("layout", "encoding"),
    [
        ('ID,Name,Essay\r\n"a000",Zoë Ek,<1>\r\na002,"Ek, ""Bo""\nJr",<2.5>', "utf-8"),
        ('ID, Name, Essay\na000, "Ek,\nBo",<1>\n', "utf-8"),
        ("Year 9;;\n\nID;Essay;Name\na000;<1>;Zoë Ek\n\na002;<2,5>;=1+1\n;;\n", "cp1252"),
        ('"ID"\t"Essay"\n"a004"\t"<4>"\n"a005"\t"EX"\n"a001"\t"0"\n', "utf-16"),
    ],
)
def test_only_the_empty_cells_of_the_grade_column_change(lab, layout, encoding):
    data, said = handed_back(lab, re.sub("<.*?>", "", layout).encode(encoding))
    assert data == re.sub("<(.*?)>", r"\1", layout).encode(encoding)
    assert ("keep the entry" in said) == ("EX" in layout) and "simulated grade" in said


def test_a_workbook_comes_back_as_csv_in_which_text_stays_text(lab):
    pd.DataFrame({"ID": ["a000", "a004"], "Note": ["-x", "007"], "Essay": None}).to_excel(
        book := io.BytesIO(), index=False, startrow=2
    )
    assert rows_of(handed_back(lab, book.getvalue(), "list.xlsx")[0])[1:] == [
        ["a000", "'-x", "1"],
        ["a004", "007", "4"],
    ]


def test_a_pupil_whose_samples_differ_in_grade_is_left_to_the_teacher(lab):
    save(
        lab,
        pupils(6).assign(
            mark=[1, 1, 2.5, 4, 4, 4], ID=["Bo Ek 1", "Bo Ek 2", "Al Ng 1", "Al Ng 2", "x", "y"]
        ),
    )
    data, said = handed_back(lab, b"Name,Essay\nBo Ek,\nAl Ng,\n")
    assert data == b"Name,Essay\nBo Ek,1\nAl Ng,\n" and 'different grades: "Al Ng"' in said


def test_a_roster_that_was_sorted_since_never_gets_another_pupils_grade(lab):
    handed_back(lab, b"ID,Essay\na000,\na005,\n")
    (lab.folder / "list.csv").write_text("ID,Essay\na005,\na000,\n")
    (lab.folder / "results" / "scores.parquet").unlink()
    with lab.open() as study:
        publish(study, "scores")
    with pytest.raises(pp.InputError, match="no gradebook"):
        _ = pp.Study(lab.folder).gradebook
    assert handed_back(lab, b"ID,Essay\na005,\na000,\n")[0] == b"ID,Essay\na005,4\na000,1\n"
