"""What `init` tells a person about the samples that it has read."""

from collections import defaultdict

import pandas as pd

from pairwise_pipeline.readers.files import printable, quoted, setting
from pairwise_pipeline.readers.samples import FRAME
from pairwise_pipeline.readers.tables.columns import NO_MARK
from pairwise_pipeline.readers.tables.table import PARQUET, WORKBOOKS
from pairwise_pipeline.study.pupils import Pupils
from pairwise_pipeline.wording import listed

NAMES_SHOWN = 30


def _non_ascii_words(texts: pd.Series) -> list[str]:
    """No detector is always right about an encoding, but a person sees a wrong one at a glance."""
    words = " ".join(texts[~texts.str.isascii()].head(20)).split()
    return list(dict.fromkeys(word[:20] for word in words if not word[:20].isascii()))[:4]


def findings(source: object, pupils: Pupils, is_table: bool, references: list[str]) -> list[str]:
    samples, about, lengths = pupils.samples, pupils.about, pupils.samples["text"].str.len()
    made_from = "made for them" if about["id_column"] is None else quoted(about["id_column"])
    lines = [
        f"Found {len(samples):,} samples in {'this folder' if str(source) == '.' else source}.",
        f"  IDs:        {made_from if is_table else 'the names of the files or folders'} "
        f"({listed(map(quoted, samples['ID']), 3)})",
        f"  Texts:      {quoted(about['text_column']) if is_table else 'the documents'}",
    ]
    for label, at in (("Shortest:", int(lengths.argmin())), ("Longest:", int(lengths.argmax()))):
        name, text = quoted(samples["ID"][at]), quoted(samples["text"][at])
        lines.append(f"  {label:<12}{name}, {lengths[at]:,} characters: {text}")
    has_encoding = source != FRAME and not str(source).lower().endswith((*WORKBOOKS, *PARQUET))
    if has_encoding and (words := _non_ascii_words(samples["text"])):
        lines.append(f"  Letters:    {listed(map(quoted, words))}. If these look garbled, see --encoding.")
    if reference := about["reference_column"]:
        lines.append(f"  Reference:  {quoted(reference)} ({samples[reference].count():,} scores)")
    elif references:
        lines.append(
            f"  Reference:  none chosen. Columns of numbers: {listed(map(quoted, references), 10)}. "
            "If one holds people's scores, name it in study.toml."
        )
    places = defaultdict(list)
    for place, reason in about["skipped"].items():
        places[reason].append(place)
    lines += [f"  Skipped:    {listed(names, NAMES_SHOWN)}: {reason}." for reason, names in places.items()]
    if roster := pupils.roster:
        names = listed(map(quoted, roster.name_columns)) or "none found: set name_columns under [roster]"
        empty = [quoted(str(h)) for h, cells in roster.table.items() if cells.str.lower().isin(NO_MARK).all()]
        grades = quoted(roster.grade_column) if roster.grade_column else "a new column"
        if empty and not roster.grade_column:
            grades += f", unless {setting('grade_column')} names one. Empty so far: {listed(empty, 3)}"
        matched = sum(row is not None for row in pupils.rows)
        lines += [
            f"  Roster:     {len(roster.table):,} pupils; {matched:,} matched, by {pupils.joined_by}.",
            f"  Names:      {names}.",
            f"  Grades to:  {grades}.",
        ]
    notes = (f"  Check:      {note}" for note in (*about["notes"], *pupils.notes))
    return [printable(line) for line in (*lines, *notes)]
