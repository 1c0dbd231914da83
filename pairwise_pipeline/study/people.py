"""People's own pairwise judgments of a study's samples."""

import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.pooling import pool, read_tables, reading_notes
from pairwise_pipeline.readers.judgments.table import Table
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.readers.tables.table import read_table
from pairwise_pipeline.study.answers import Answers
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import listed

_PAGES = "the teachers' pages"


def read_people(study: OpenStudy, ids: list[str], answers: Answers) -> tuple[Judgments, list[str]]:
    """The judgments, with `ids` as their first samples and any others after them, and notes on the file.

    They are those of [people], and then the pairs of `answers`, which must name the samples by ID.
    """
    options, tables, name = study.settings.people.model_dump(), dict[str, Table](), _PAGES
    without = set(options.pop("without") or ())
    if file := options.pop("path"):
        layout = Layout(**{role: options.pop(role) for role in Layout.__dataclass_fields__})
        name = (path := study.folder / address(file)).name
        tables = read_tables({name: read_table(path, **options)}, layout)
    # Those who returned a page were left out as it was read.
    without -= answers.judges.difference(*(table.judgments.raters for table in tables.values()))
    if answers.pairs:
        pairs = pd.DataFrame(answers.pairs, columns=["judge", "ID1", "ID2", "first_wins"])
        tables |= read_tables({_PAGES: pairs}, Layout())
    rows, notes = pool(tables, without), reading_notes(tables, without)
    theirs, ours = rows.ids.astype("str"), pd.Index(ids, dtype="str")
    unknown = theirs[~theirs.isin(ours)]
    if len(theirs) - len(unknown) < 2:
        raise InputError(
            f"{name} names samples such as {listed(map(quoted, unknown[:3]))}, but the study's IDs are "
            f"like {listed(map(quoted, ids[:3]))}. Use the same IDs in both."
        )
    if len(unknown):
        notes.append(f"{name} names samples that the study lacks: {listed(map(quoted, unknown), 5)}.")
    return rows.renumbered(ours.append(unknown)), notes
