"""A page for each teacher, with samples to mark and pairs to judge. It shows no name and no score."""

import math
import re
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from upath import UPath

from pairwise_pipeline.analyses.grades.boundaries import ENOUGH_MARKS
from pairwise_pipeline.analyses.grades.placing import FEWEST_TO_TEST
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.to_mark import as_it_stands, choose_marks, choose_pairs
from pairwise_pipeline.readers.documents.folders import PEOPLE
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.tables.cells import cell_text
from pairwise_pipeline.report.frame import fill, inlined
from pairwise_pipeline.steps.intake.texts import without_names
from pairwise_pipeline.study.answers import read_answers, trait_of
from pairwise_pipeline.study.pupils import read_pupils
from pairwise_pipeline.study.study import OpenStudy, digest
from pairwise_pipeline.table_files import write_atomically
from pairwise_pipeline.wording import counted

USUAL, MOST_ON_A_PAGE, MOST_JUDGES = 30, 500, 50
# Masking all of a large study is slow, and this many further texts show which words are ordinary ones.
_ENOUGH_TEXTS = 1000


class Assigned(NamedTuple):
    path: UPath
    marks: int
    pairs: int


def assign(
    study: OpenStudy, judges: str | Sequence[str], marks: int | None, pairs: int | None
) -> list[Assigned]:
    """`marks` and `pairs` are for each judge. With neither, a study that has levels hands out marks."""
    judges, levels = _names(judges), list(map(cell_text, study.settings.grades.levels or ()))
    if not all(count is None or 0 <= count <= MOST_ON_A_PAGE for count in (marks, pairs)):
        raise InputError(f"A page takes from 0 to {MOST_ON_A_PAGE} marks, and as many pairs.")
    if marks and not levels:
        raise InputError(
            'Marking needs the levels. In study.toml, add levels = ["low", "high"] under [grades].'
        )
    with study.ledger.writing(keep=False):
        scores, options = as_it_stands(study)
        ids, _, originals = study.ledger.samples.current("original")
    if marks is None and pairs is None:
        in_all = min(
            max(len(ids) // 3, ENOUGH_MARKS * len(levels)), USUAL, max(len(ids) // 2, FEWEST_TO_TEST)
        )
        marks, pairs = (math.ceil(in_all / len(judges)), 0) if levels else (0, USUAL)
    to_mark = choose_marks(scores, options, (marks or 0) * len(judges))
    place = {id_: at for at, id_ in enumerate(ids)}
    judged = [(judge, (place[a], place[b])) for judge, a, b, _ in read_answers(study, ids, originals).pairs]
    own = [[pair for who, pair in judged if who == judge] for judge in judges]
    to_judge = choose_pairs(scores, own, [pair for _, pair in judged], pairs or 0)
    if not (to_mark or any(to_judge)):
        raise InputError("There is nothing to hand out: no sample is left to mark, and no pair to judge.")

    # The ledger's texts can hold names, if mask_names is off or the study began before they were known.
    pupils = read_pupils(study.folder, study.settings)
    shown = {ids[at] for at in chain(to_mark, *chain(*to_judge))}
    pupils = pupils.only(
        [at for at, id_ in enumerate(pupils.samples["ID"]) if id_ in shown or at < _ENOUGH_TEXTS]
    )
    blind = dict(zip(pupils.samples["ID"], zip(*without_names(pupils)[:2], strict=True), strict=True))

    def question(*samples: int) -> dict[str, Any]:
        texts, contexts = zip(*(blind[ids[at]] for at in samples), strict=True)
        return {
            "key": " ".join(originals[at] for at in samples),
            "texts": texts,
            "contexts": [each for each in dict.fromkeys((study.settings.trait.context, *contexts)) if each],
        }

    pages = []
    (study.folder / PEOPLE).mkdir(0o700, exist_ok=True)
    for turn, judge in enumerate(judges):
        # Each gets samples from all over the ranking, in an order that tells nothing.
        samples = sorted(to_mark[turn :: len(judges)], key=originals.__getitem__)
        if questions := [*map(question, samples), *(question(*pair) for pair in to_judge[turn])]:
            pages.append(Assigned(study.folder / PEOPLE / f"{judge}.html", len(samples), len(to_judge[turn])))
            write_atomically(pages[-1].path, _page(study, judge, levels, questions))
    return pages


def _names(judges: str | Sequence[str]) -> list[str]:
    names = [
        name.strip() for name in (judges.split(",") if isinstance(judges, str) else judges) if name.strip()
    ]
    if not 0 < len(names) == len({name.casefold() for name in names}) <= MOST_JUDGES:
        raise InputError(f"Name from 1 to {MOST_JUDGES} judges, each once, as in Ann,Ben.")
    for name in names:
        # Windows keeps a few names for its devices.
        if not re.fullmatch(
            r"(?i)(?!(con|prn|aux|nul|com\d|lpt\d)(\.|$))\w[^\0-\x1f<>:\"/\\|?*]{0,59}", name
        ):
            raise InputError(f"{quoted(name)} cannot name a file. Use up to 60 letters, digits and spaces.")
    return names


def _page(study: OpenStudy, judge: str, levels: list[str], questions: list[dict[str, Any]]) -> bytes:
    initials = [level[0].upper() for level in levels]
    return fill(
        '{% extends "assign.html" %}',
        script=inlined("assign.js"),
        title=f"{judge}: {counted(len(questions), 'question')}",
        simulated=False,
        nav={},
        judge=judge,
        trait=study.settings.trait.resolved(),
        trait_id=trait_of(study),
        page_id=digest(judge, trait_of(study), levels, [each["key"] for each in questions]),
        # Each level with its key on the keyboard, if their first letters tell them apart.
        levels=list(
            zip(levels, initials if len(set(initials)) == len(levels) else [""] * len(levels), strict=True)
        ),
        questions=questions,
    ).encode(errors="replace")
