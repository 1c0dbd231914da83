"""Several studies' published scores, lined up by ID."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from upath import UPath

from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.outputs import has_scores, read_result
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.results.people import SCORE_COLUMN
from pairwise_pipeline.study.study import Study, digest, locate


@dataclass(frozen=True)
class Sibling:
    name: str
    trait: str
    # The same for two studies only if their trait is, word for word.
    trait_id: str
    model: str
    template: str
    status: Status
    summary: Summary
    # By ID: score, se, text (a digest), and group and people where the study has them.
    samples: pd.DataFrame
    # Where `people` comes from.
    people_source: str | None


def sibling_sets(folders: Sequence[UPath], warn: Callable[[str], None]) -> list[list[UPath]]:
    """Those of the studies that have scores, in sets of two or more with the same IDs and texts."""
    sets: dict[str, list[UPath]] = {}
    for folder in folders:
        try:
            with Study(folder) as study:
                if has_scores(study) and not study.copy:
                    ids, _, texts = study.ledger.samples.current("digest")
                    sets.setdefault(digest(ids, texts), []).append(folder)
        except (InputError, Stopped) as error:
            warn(f"{folder.name} is left out. {error}")
    return [each for each in sets.values() if len(each) > 1]


def read_siblings(folders: Sequence[Any]) -> list[Sibling]:
    paths = list({path.resolve(): path for path in map(locate, folders)}.values())
    if len(paths) < 2:
        raise InputError("A comparison takes two studies or more. Make another with `pairwise init --like`.")
    siblings, known = [], dict[str | None, pd.DataFrame]()
    # Names head the columns of a table, beside ID and the panels.
    names = Counter(["ID", "panel", *(path.name for path in paths)])
    for path in paths:
        with Study(path) as study:
            sibling = _read(study, known)
        siblings.append(
            replace(sibling, name=f"{path.parent.name}/{path.name}") if names[path.name] > 1 else sibling
        )
    if len({sibling.name for sibling in siblings}) < len(siblings):
        raise InputError("Two of the studies have the same name, in folders of the same name. Rename one.")
    return siblings


def _read(study: Study, known: dict[str | None, pd.DataFrame]) -> Sibling:
    """`known` keeps the ledgers' samples by their source, which siblings usually share."""
    if not has_scores(study):
        raise InputError(f"{study.name} has no scores in its results folder. Run it, and compare again.")
    record, summary = study.ledger.study(), study.ledger.outputs()["scores"].summary
    if record.source not in known:
        ids, _, texts, marks = study.ledger.samples.current("digest", "reference")
        known[record.source] = pd.DataFrame({"text": texts, "people": pd.array(marks, float)}, pd.Index(ids))
    columns = {"ID": "ID", "score": "score", "se": "se"}
    if group := summary.get("group_column"):
        columns[group] = "group"
    scores, samples = read_result(study, "scores"), known[record.source]
    source = record.reference_column if samples["people"].notna().any() else None
    if not source:
        samples = samples.drop(columns="people")
        if summary.get("people") and SCORE_COLUMN in scores.column_names:
            columns[SCORE_COLUMN], source = "people", "people’s judgments"
    judge = record.judge or study.judge
    return Sibling(
        name=study.name,
        trait=judge["trait name"],
        trait_id=digest(judge["trait name"], judge["trait description"]),
        model=judge["model"],
        template=(study.folder / study.settings.judge.template).name,
        status=status(study),
        summary=summary,
        samples=scores.select(list(columns))
        .to_pandas()
        .rename(columns=columns)
        .set_index("ID")
        .join(samples),
        people_source=source,
    )
