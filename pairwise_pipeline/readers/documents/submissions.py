"""Whose document is whose, in a class's work as Canvas, Moodle, Blackboard and others hand it out."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.documents.text import html_text
from pairwise_pipeline.readers.files import NoText, quoted
from pairwise_pipeline.readers.pupils.names import RunTogether
from pairwise_pipeline.wording import listed

# The first group of each is the part of a name that tells the student.
MOODLE = re.compile(r"(.+_\d+)_assignsubmission_")
CANVAS = re.compile(r"([^\W\d_][^_]*)(?:_LATE|_late)?(_\d{3,})_(?:\d{3,}_|text\.|link\.)")
BLACKBOARD = re.compile(r"(.+)_[^\W\d_]+_\d{4}(?:-\d\d){5}")
# Each of these has a student, and then the time or the number of one of their submissions.
ATTEMPTS = {
    "Brightspace": re.compile(r"(?:^|/)(\d+-\d+ - [^/]+?) - ([^/]*?\d{4}[^/]*?)(?: - |/)"),
    "Blackboard": re.compile(r"(.+)_[^\W\d_]+_(\d{4}(?:-\d\d){5})"),
    "Teams": re.compile(r"(.+)/(?:Versi\w+|Versão|Wersja) (\d+)/"),
}
REPLACED = "a later submission replaces it"
INDEX, RECEIPT = "Brightspace's list of who submitted", "Blackboard's receipt, not the writing itself"


def platform_ids(id_: str) -> list[str]:
    """What the platform may call the account that a sample came from, going by the sample's ID."""
    if found := BLACKBOARD.match(id_):
        # Both the assignment's title and the user name can hold underscores.
        parts = found[1].casefold().split("_")
        return ["_".join(parts[at:]) for at in range(1, len(parts))]
    if found := MOODLE.match(id_) or re.fullmatch(r"([^_]+_\d+)", id_):
        return [f"participant {found[1].rpartition('_')[2]}"]
    if found := CANVAS.match(f"{id_}."):
        return [found[2].removeprefix("_")]
    return [f"account {found[1]}"] if (found := re.match(r"(\d+)-\d+ - ", id_)) else []


def writer_of(name: str, receipts: Mapping[str, str]) -> str:
    """The student's name in a platform's file name, or else in Blackboard's receipt for that file."""
    *folders, file = name.split("/")
    if found := next(filter(None, map(MOODLE.match, (*folders, file))), None):
        # Under anonymous marking, the name is the one word "Participant".
        return written if " " in (written := found[1].rpartition("_")[0]) or not written.isascii() else ""
    if found := BLACKBOARD.match(file):
        return receipts.get(found[0], "")
    if found := CANVAS.match(file):
        return RunTogether(found[1])
    if found := ATTEMPTS["Brightspace"].search(name):
        return found[1].partition(" - ")[2]
    return folders[-3] if len(folders) > 2 and ATTEMPTS["Teams"].match(name) else ""


def submitted_text(name: str, text: str, receipts: dict[str, str]) -> str:
    """The text, unless the platform wrote the file.

    Blackboard's receipt can hold a typed answer. The student's name in it is added to `receipts`.
    """
    file = name.rpartition("/")[2]
    if re.search(r"_\d+_link\.html$", file):
        raise NoText("Canvas's record of a link, not the writing itself")
    if name.count("/") < 2 and name.endswith("index.html") and text.count("Submitted:") > 1:
        raise NoText(INDEX)
    field = re.search(r"^Submission Field:\n(.*?)^Comments:\n(.*)", text, re.MULTILINE | re.DOTALL)
    english = field and text.startswith("Name:")
    # In any language, a receipt is named for the attempt and opens with the student's name and user name.
    attempt = BLACKBOARD.fullmatch(file.removesuffix(".txt"))
    user = re.match(r".{1,30}?: (.+) \((.+)\)\n", text)
    if attempt and user and attempt[1].endswith(f"_{user[2]}"):
        receipts[attempt[0]] = user[1]
    elif not english:
        return text
    if not field or "Filename:" in field[2] or re.match(r"\s*((There is n|N)o .*text.*)?\s*$", field[1]):
        raise NoText(RECEIPT)
    return html_text(name, field[1]) if re.search(r"</\w+>", field[1]) else field[1]


def replaced(names: Iterable[str]) -> set[str]:
    """The files of all but each student's last submission."""
    attempts = defaultdict[str, dict[str, int | None]](dict)
    for name in names:
        for platform, pattern in ATTEMPTS.items():
            if found := pattern.search(name):
                attempts[found[1]][name] = _moment(found[2], platform)
                break
    earlier = set[str]()
    for student, times in attempts.items():
        if len(times) > 1 and None in times.values():
            raise InputError(
                f"{_describe({student: list(times)})} Their dates cannot be read, so it is unclear which is "
                "the last. Remove the others (unpack a zip first)."
            )
        last = max(time or 0 for time in times.values())
        earlier |= {name for name, time in times.items() if (time or 0) < last}
    return earlier


def _moment(written: str, platform: str) -> int | None:
    if platform != "Brightspace":
        return int(written.replace("-", ""))
    # A file's name cannot hold the colon of a time. A month in figures could be taken for the day.
    time = pd.to_datetime(re.sub(r"(\d\d)( [AP]M)?$", r":\1\2", written), errors="coerce")
    return None if pd.isna(time) or not re.search(r"[^\W\d]{3}", written) else int(time.timestamp())


def sample_ids(source: str, names: list[str], notes: list[str]) -> list[str]:
    """A document's ID is its name without the ending or, where each student has a folder, the folder's."""
    paths = _below_shared_folders(names)
    stems = [path[-1].rpartition(".")[0] for path in paths.values()]
    owners = {name: _owner(path) for name, path in paths.items()}
    loose = [name for name, owner in owners.items() if not owner]
    crowded = _several(names, owners.get)
    if loose == names:
        ids = stems
    elif loose:
        raise InputError(
            f"{source} has documents both outside folders ({listed(map(quoted, loose), 3)}) and in them "
            f"({listed((quoted(owner) for owner in dict.fromkeys(owners.values()) if owner), 3)}), so the "
            "IDs cannot be told. Put all the samples in one folder, or each in a folder of its own."
        )
    elif not crowded:
        ids = list(owners.values())
    elif all(map(MOODLE.search, names)):
        # One student's second file must not hold up the class. It is named as in Moodle's flat download.
        ids = [
            f"{owner}_assignsubmission_{stem}" if owner in crowded else owner
            for owner, stem in zip(owners.values(), stems, strict=True)
        ]
    elif len(crowded) == len(set(owners.values())) and len(set(stems)) == len(stems):
        notes.append("Every folder holds several documents, so each document is a sample, named by its file.")
        ids = stems
    else:
        raise InputError(
            f"{source}: {_describe(crowded)} It is unclear which is the sample. Keep one document in each "
            "folder (unpack a zip first), or put all the samples in one folder, each named by its ID."
        )
    if ids is stems:
        # The folders do not tell whose a document is here, but a platform's file names may.
        crowded = _several(names, _student)
    if crowded:
        notes.append(f"{_describe(crowded)} Each is a sample: remove any that should not be judged.")
    # macOS stores the é of a file name as two characters, where a table has one.
    return [unicodedata.normalize("NFC", id_) for id_ in ids]


def _below_shared_folders(names: list[str]) -> dict[str, list[str]]:
    """A zip often wraps everything in one folder."""
    paths = [name.split("/") for name in names]
    while paths and all(len(p) > 1 and p[0] == paths[0][0] and not MOODLE.match(p[0]) for p in paths):
        paths = [path[1:] for path in paths]
    return dict(zip(names, paths, strict=True))


def _owner(path: list[str]) -> str:
    """Moodle gives a student one folder for files and another for typed text."""
    folders = path[:-1]
    moodle = next(filter(None, map(MOODLE.match, folders)), None)
    return moodle[1] if moodle else "/".join(folders[:1])


def _student(name: str) -> str:
    file = name.rpartition("/")[2]
    found = MOODLE.match(file) or BLACKBOARD.match(file) or CANVAS.match(file)
    return "".join(found.groups()) if found else ""


def _several(names: Iterable[str], owner_of: Callable[[str], str | None]) -> dict[str, list[str]]:
    files = defaultdict(list)
    for name in names:
        if owner := owner_of(name):
            files[owner].append(name)
    return {owner: theirs for owner, theirs in files.items() if len(theirs) > 1}


def _describe(crowded: dict[str, list[str]]) -> str:
    (owner, files), *others = crowded.items()
    likewise = f", as {'do' if others[1:] else 'does'} {listed((quoted(o) for o, _ in others), 5)}"
    names = listed(files, 4)
    return f"{quoted(owner)} has several documents ({names}){likewise if others else ''}."
