"""What teachers' pages saved. A file counts if it lies in the study's folder, or in people/ there."""

import json
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
from upath import UPath

from pairwise_pipeline.readers.documents.folders import PEOPLE
from pairwise_pipeline.readers.files import is_clutter, printable, quoted, reading
from pairwise_pipeline.readers.tables.cells import cell_text
from pairwise_pipeline.study.study import OpenStudy, digest
from pairwise_pipeline.wording import counted, listed

_MOST_BYTES = 1_000_000


class Answer(msgspec.Struct):
    # The digests of the texts as they were handed in: one for a mark, and two for a pair.
    texts: list[str]
    # A level, or "1" or "2" for the better text.
    answer: str
    # In milliseconds since 1970, by the teacher's clock.
    at: float


class Saved(msgspec.Struct):
    """A file's content. People keep these files, so every later release must read this format."""

    pairwise_answers: int
    judge: str
    trait: str
    answers: list[Answer]


class Answers(NamedTuple):
    # The level of each marked text, from 1. A pair is its judge, two IDs, and whether the first won.
    marks: dict[str, int]
    pairs: list[tuple[str, str, str, bool]]
    # Everybody who returned a file.
    judges: set[str]
    notes: list[str]


def trait_of(study: OpenStudy) -> str:
    return digest(study.settings.trait.resolved())[:12]


def answer_files(folder: UPath) -> dict[UPath, bytes]:
    """A file is known by its content, since browsers and mail programs rename it."""
    found = {}
    for path in sorted(file for each in (folder, folder / PEOPLE) for file in each.glob("*.json*")):
        with reading(path):
            if not is_clutter(path.name) and path.is_file() and path.stat().st_size < _MOST_BYTES:
                data = path.read_bytes()
                if b"pairwise_answers" in data.replace(b"\0", b"") or ".answers" in path.name:
                    found[path] = data
    return found


def answers_digest(study: OpenStudy) -> str | None:
    files = [(path.name, data.hex()) for path, data in answer_files(study.folder).items()]
    return digest(files, study.settings.people.without, trait_of(study)) if files else None


def read_answers(study: OpenStudy, ids: Sequence[str], originals: Sequence[str]) -> Answers:
    """The answers on these samples' texts. Of several to one question, the latest counts."""
    given, judges, notes = list[tuple[Answer, str]](), set[str](), list[str]()
    for path, data in answer_files(study.folder).items():
        try:
            saved = msgspec.convert(json.loads(data), Saved)
        except ValueError, RecursionError:
            notes.append(
                f"{printable(path.name)} is damaged, and does not count. Save it from its page again."
            )
            continue
        judges.add(saved.judge)
        if saved.trait != trait_of(study):
            notes.append(f"{printable(path.name)} is about another trait, and does not count.")
        elif saved.judge not in (study.settings.people.without or ()):
            given += [(answer, saved.judge) for answer in saved.answers]
    latest = {
        (judge, *sorted(each.texts)): (each, judge) for each, judge in sorted(given, key=lambda g: g[0].at)
    }

    levels = {cell_text(level): at for at, level in enumerate(study.settings.grades.levels or (), 1)}
    # Of samples with the same text, the first by ID stands for all.
    id_of = dict(sorted(zip(originals, ids, strict=True), reverse=True)) if latest else {}
    found, changed, unknown, disputed = Answers({}, [], judges, notes), 0, set[str](), set[str]()
    for each, judge in sorted(latest.values(), key=lambda g: g[0].at):
        if not all(text in id_of for text in each.texts):
            changed += 1
        elif len(set(each.texts)) == 2 and each.answer in ("1", "2"):
            found.pairs.append((judge, id_of[each.texts[0]], id_of[each.texts[1]], each.answer == "1"))
        elif len(each.texts) == 1 and (level := levels.get(each.answer)):
            if found.marks.get(each.texts[0], level) != level:
                disputed.add(each.texts[0])
            found.marks[each.texts[0]] = level
        else:
            unknown.add(each.answer)
    if latest:
        gave = f"{counted(len(found.marks), 'mark')} and {counted(len(found.pairs), 'judgment')}"
        notes.insert(0, f"The teachers' pages gave {gave}.")
    if changed:
        notes.append(f"Not counted, as the text has changed or is gone: {counted(changed, 'answer')}.")
    if unknown:
        notes.append(
            f"Not counted, as they are none of the levels: marks of {listed(map(quoted, sorted(unknown)))}."
        )
    if disputed:
        notes.append(
            f"Teachers gave different marks to {counted(len(disputed), 'sample')}, and the latest counts."
        )
    return found
