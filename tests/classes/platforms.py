"""An invented class, as each platform would hand out its work and its gradebook."""

import csv
import html
import io
import json
import re
import zipfile
from pathlib import Path
from typing import NamedTuple

from pairwise_pipeline.sandbox.judge import quality
from simulation.lab import Lab, essays

LEVELS = [8, 12, 16, 20]


class Pupil(NamedTuple):
    given: str
    surname: str
    number: int
    user: str
    # The text around the essay, which stands where {} does. None if nothing was handed in.
    layout: str | None


CLASS = [
    Pupil(
        "Inès",
        "Núñez-Dufrêne",
        7101,
        "inunez",
        "Ines Nunez-Dufrene\nYear 9\n\n{}\n\nNúñez-Dufrêne 2\n\nSo there.",
    ),
    Pupil("May", "Thistlewood", 7102, "mthist", "14 May 2026\n\nMay the council listen. {}\n\nLove,\nMay"),
    Pupil("Mark", "Adeyemi", 7103, "madey", "Mark Twain\nby mark adeyemi\n\n{}"),
    Pupil("Mark", "Adeyemi", 7104, "madey2", "{} My partner was Thistlewood, May."),
    Pupil("Róisín", "O'Keeffe", 7105, "r_okeeffe", "Name: Roisin O’Keeffe\n\n{}"),
    Pupil("Bram", "van den Oord", 7106, "bvandeno", "{}\n\n- B. van den Oord"),
    Pupil("Văn Đức", "Trần", 7107, "vtran", "TRAN VAN DUC\n\n{}"),
    Pupil("Grace", "Halloran", 7108, "ghallo", "Grace is rare. {} Łucja Kowalczyk says so too."),
    Pupil("Łucja", "Kowalczyk", 7109, "lkowal", None),
]
WRITERS = CLASS[:-1]
BODIES = dict(zip((pupil.number for pupil in WRITERS), essays(len(WRITERS)).values(), strict=True))


def _csv(rows, encoding="utf-8", **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue().encode(encoding)


def _squashed(pupil):
    return re.sub(r"[ '-]", "", pupil.surname + pupil.given).lower()


def canvas(texts):
    files = {
        f"{_squashed(p)}{'_LATE' * (p.number == 7106)}_{p.number}_55{p.number}_my_essay_2026.txt": t
        for p, t in texts
    }
    rows = [
        ["Student", "ID", "SIS User ID", "Section", "Quiz (31)", "Essay 1 (32)", "Current Score"],
        ["", "", "", "", "", "Manual Posting", ""],
        ["    Points Possible", "", "", "", "10.00", "20.00", "(read only)"],
        *(
            [
                f"{p.surname}, {p.given}",
                p.number,
                f"00{p.number + 1}",
                "9AB"[: 2 + p.number % 2],
                "EX",
                "",
                "7.50",
            ]
            for p in CLASS
        ),
        ["Student, Test", 7999, "", "9A", "", "", ""],
    ]
    return files, _csv(rows, lineterminator="\n"), "Essay 1 (32)"


def moodle(texts):
    files = {
        f"{p.given} {p.surname.replace("'", '')}_{p.number}_assignsubmission_file/essay.txt": t
        for p, t in texts
    }
    rows = [
        ["Identifier", "Full name", "Status", "Grade", "Last modified (grade)", "Feedback comments"],
        *(
            [f"Participant {p.number}", f"{p.given} {p.surname}", "Submitted", "", "-", 'Good,\n"so far"']
            for p in CLASS
        ),
    ]
    return files, _csv(rows, "utf-8-sig"), "Grade"


def blackboard(texts, **saved):
    files, column = {}, "Essay 1 [Total Pts: 20 Score] |9001"
    for pupil, text in texts:
        attempt = f"Essay_1_{pupil.user}_attempt_2026-11-02-10-00-00"
        files[f"{attempt}_mine.txt"] = text
        files[f"{attempt}.txt"] = f"Name: {pupil.given} {pupil.surname} ({pupil.user})\nAssignment: Essay 1\n"
    rows = [
        ["Last Name", "First Name", "Username", "Student ID", column],
        *([p.surname, p.given, p.user, f"00{p.number}", "Needs Grading" * bool(p.layout)] for p in CLASS),
    ]
    return files, _csv(rows, quoting=csv.QUOTE_ALL, **saved or {"encoding": "utf-8-sig"}), column


def brightspace(texts):
    files = {f"{p.number}-88 - {p.given} {p.surname} - Nov 2, 2026 1005 AM - essay.txt": t for p, t in texts}
    rows = [
        ["OrgDefinedId", "Last Name", "First Name", "End-of-Line Indicator"],
        *([f"#A{p.number}", p.surname, p.given, "#"] for p in CLASS),
    ]
    return files, _csv(rows, "utf-8-sig"), None


PLATFORMS = {
    "Canvas": canvas,
    "Moodle": moodle,
    "Blackboard": blackboard,
    "Blackboard as .xls": lambda texts: blackboard(texts, encoding="utf-16", delimiter="\t"),
    "Brightspace": brightspace,
}


def download(folder, platform):
    """Writes submissions.zip and the gradebook. Returns their paths, and the column for the grades."""
    files, roster, column = PLATFORMS[platform]([(p, p.layout.format(BODIES[p.number])) for p in WRITERS])
    with zipfile.ZipFile(work := Path(folder, "submissions.zip"), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    (listing := Path(folder, "gradebook.xls" if "xls" in platform else "gradebook.csv")).write_bytes(roster)
    return work, listing, column


def lab_at(folder):
    """The lab of a study that `init` wrote."""
    lab = Lab.__new__(Lab)
    lab.folder = Path(folder)
    return lab


def questions(page):
    """Each question on a teacher's page: its key, and the texts that it shows."""
    articles = re.findall(r'<article data-key="(.+?)"(.*?)</article>', page.read_text("utf-8"), re.S)
    return [
        (key, list(map(html.unescape, re.findall(r'writing" dir="auto">(.*?)</p>', body, re.S))))
        for key, body in articles
    ]


def answer(page, mark, name=None, at=1):
    """Save what the page would: `mark(text)` for each sample, and the truly better text of each pair."""
    judge, trait = re.search(r'data-judge="(.+?)" data-trait="(.+?)"', page.read_text("utf-8")).groups()
    answers = [
        {
            "texts": key.split(),
            "answer": str(1 + (quality(t[0]) < quality(t[1])) if t[1:] else mark(t[0])),
            "at": at,
        }
        for key, t in questions(page)
    ]
    saved = page.with_name(name or f"{judge}.answers.json")
    saved.write_text(json.dumps({"pairwise_answers": 1, "judge": judge, "trait": trait, "answers": answers}))
    return saved


def by_rank(page, levels=LEVELS):
    """A teacher who spreads the levels over the page's samples, by their true quality."""
    ranked = sorted((texts[0] for _, texts in questions(page) if not texts[1:]), key=quality)
    return lambda text: levels[ranked.index(text) * len(levels) // len(ranked)]
