"""From a study's ledger to its `Scores`, and to what the analyses find in them."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import OldScale, Options
from pairwise_pipeline.analyses.findings import Findings, analyse
from pairwise_pipeline.analyses.marks import as_written
from pairwise_pipeline.analyses.review import Review
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.policy.staleness import RESULTS_VERSION
from pairwise_pipeline.ranking.scores import Scores, Texts, score
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.tables.cells import typed_columns
from pairwise_pipeline.steps.intake.old_study import students
from pairwise_pipeline.study.answers import read_answers
from pairwise_pipeline.study.judgments import load_judgments, numbered
from pairwise_pipeline.study.people import read_people
from pairwise_pipeline.study.pupils import PUPIL
from pairwise_pipeline.study.study import OpenStudy


def samples_of(study: OpenStudy, ids: pd.Index) -> dict[str, Any]:
    """The fields of `Scores` that the ledger knows for these samples. One that it lacks has an empty text."""
    record, names = study.ledger.study(), ("digest", "length", "addresses_judge", "reference", "others")
    own, keys, digests, lengths, addressing, marks, cells = study.ledger.samples.current(*names)
    # The place of a missing sample is -1, which picks the value that is appended to each column.
    place = pd.Index(own).get_indexer(ids)
    texts = (np.array(lengths), numbered(digests), np.array(addressing, bool), np.array(keys))
    columns = pd.DataFrame(msgspec.json.decode(f"[{','.join(cells)}]"), columns=record.other_columns)
    return {
        "columns": columns.reindex(place).reset_index(drop=True),
        "marks": np.array([*marks, None], float)[place] if record.reference_column else None,
        "texts": Texts._make(np.pad(column, (0, 1))[place] for column in texts),
    }


def scores_of(study: OpenStudy) -> Scores:
    scores = score(load_judgments(study)[0])
    return replace(scores, top=study.design.top, **samples_of(study, scores.ids))


def options_of(study: OpenStudy) -> Options:
    """As they were last taken in. An old scale and people's judgments are not among them yet."""
    record = study.ledger.study()
    # A column that was named since the samples were last taken in may not be there yet.
    audited = [n for n in study.settings.samples.audit_columns or () if n in (record.other_columns or ())]
    roles = {
        role: column for role, column in (record.roles or {}).items() if role not in ("context_column", PUPIL)
    }
    asked: dict[str, Any] = roles | (record.grades or {})
    asked["target_reliability"] = None if study.design.top else study.design.target_reliability
    return Options(reference_column=record.reference_column, audit_columns=audited, **asked)


def old_scale_of(study: OpenStudy, ids: pd.Index) -> OldScale | None:
    if not (anchor := study.ledger.study().anchor):
        return None
    column = anchor["settings"]["match_column"]
    student_of = students(study.ledger, column) if column else {}
    earlier = {old.student: (old.score, old.se) for old in study.ledger.samples.old() if old.student}
    previous, se = np.array([earlier.get(student_of.get(id_, ""), (np.nan,) * 2) for id_ in ids]).T
    about = {name: anchor[name] for name in ("name", "mean", "sd", "grading")}
    return OldScale(**about, failed=anchor.get("failed", {}), match_column=column, previous=(previous, se))


def people_of(study: OpenStudy, ids: pd.Index) -> tuple[Scores | str | None, list[str]]:
    """`Options.people` and its notes."""
    path, (own, _, originals) = study.settings.people.path, study.ledger.samples.current("original")
    try:
        if not ((answers := read_answers(study, own, originals)).pairs or path):
            return None, []
        judgments, notes = read_people(study, ids.tolist(), answers)
    except InputError as error:
        # The file was readable when it was taken in. Its loss must not hold up scores that are paid for.
        return str(error).replace(str((study.folder / address(path or "-")).parent), ""), []
    return score(judgments, count=len(ids)), notes


def analysed(study: OpenStudy, simulated: bool) -> tuple[pd.DataFrame, Findings]:
    """The table of scores, which is empty until there is a verdict, and the findings."""
    scores = scores_of(study)
    people, notes = people_of(study, scores.ids)
    options = replace(
        options_of(study), old_scale=old_scale_of(study, scores.ids), people=people, people_notes=notes
    )
    found, own = analyse(scores, options), typed_columns(scores.columns)
    if options.reference_column:
        own[options.reference_column] = as_written(scores, options)
    added = pd.DataFrame({"simulated": simulated, **found.columns}, range(len(scores.ids)))
    ours = [*scores.table, *added]
    names = {name: _free_name(name, [*ours, *own]) if name in ours else name for name in map(str, own)}
    table = scores.table.join(own.rename(columns=names)).join(added)
    overview = replace(
        found.overview,
        sample_columns=tuple(names.values()),
        reference_column=names.get(options.reference_column or ""),
        group_column=names.get(options.group_column or ""),
        pupil_column=names.get((study.ledger.study().roles or {}).get(PUPIL, "")),
    )
    if (pupil := overview.pupil_column) and (review := found.get(Review)):
        review.tables["review"] = review.tables["review"].merge(table[["ID", pupil]], how="left")
    return table if overview.judgments else table[:0], replace(found, overview=overview)


def _free_name(name: str, taken: list[Any]) -> str:
    return _free_name(f"{name}_sample", taken) if name in taken else name


def findings_of(study: OpenStudy) -> Findings:
    """Those of the published scores. Another version's are worked out again, and nothing is written."""
    if not (written := study.ledger.outputs().get("scores")):
        return Findings()
    if written.summary.get("version") == RESULTS_VERSION:
        return Findings.load(written.summary)
    return analysed(study, simulated=False)[1]
