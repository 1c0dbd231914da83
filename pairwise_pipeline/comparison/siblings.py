"""Several studies' published scores, lined up by ID."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from upath import UPath

from pairwise_pipeline.analyses.findings import Findings
from pairwise_pipeline.analyses.people import People
from pairwise_pipeline.comparison.paired import Judged
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.outputs import has_scores
from pairwise_pipeline.publish.scores import findings_of
from pairwise_pipeline.ranking.model import Floats, Ints
from pairwise_pipeline.study.copies import READ_ONLY
from pairwise_pipeline.study.study import OpenStudy, digest, study_folders
from pairwise_pipeline.table_files import read_result
from pairwise_pipeline.tuning import collecting_garbage_seldom


@dataclass(frozen=True)
class Sibling:
    name: str
    folder: UPath
    trait: str
    # The same for two studies only if their trait is, word for word.
    trait_id: str
    model: str
    template: str
    status: Status
    findings: Findings
    # By ID: score, se, component (NaN without a verdict), text (a digest), mark, and further columns.
    samples: pd.DataFrame

    def column(self, name: str) -> Floats:
        return self.samples[name].to_numpy(np.float64, na_value=np.nan)

    def numbers(self, name: str) -> Ints:
        return np.nan_to_num(self.column(name)).astype(np.int64)

    @property
    def judged(self) -> Judged:
        component = self.numbers("component")
        return Judged(self.name, np.where(component > 0, self.column("score"), np.nan), component)


def sibling_sets(folders: Sequence[UPath], warn: Callable[[str], None]) -> list[list[UPath]]:
    """Those of the studies that have scores, in sets of two or more with the same IDs and texts."""
    sets: dict[str, list[UPath]] = {}
    for folder in folders:
        try:
            with OpenStudy(folder) as study:
                if not has_scores(study):
                    warn(f"{folder.name} has no scores yet, so it is left out.")
                elif study.copy in (None, READ_ONLY):
                    ids, _, texts = study.ledger.samples.current("original")
                    sets.setdefault(digest(ids, texts), []).append(folder)
        except (InputError, Stopped) as error:
            warn(f"{folder.name} is left out. {error}")
    return [each for each in sets.values() if len(each) > 1]


def read_siblings(folders: Sequence[Any], reserved: Sequence[str] = ()) -> list[Sibling]:
    paths = list({path.resolve(): path for path in study_folders(folders)}.values())
    if len(paths) < 2:
        raise InputError("A comparison takes two studies or more. Make another with `pairwise init --like`.")
    siblings, known = [], dict[str | None, pd.DataFrame]()
    # Names head the columns of a table, beside ID and the panels.
    names = Counter(["ID", "panel", *reserved, *(path.name for path in paths)])
    for path in paths:
        with collecting_garbage_seldom(), OpenStudy(path) as study:
            sibling = _read(study, known)
        siblings.append(
            replace(sibling, name=f"{path.parent.name}/{path.name}") if names[path.name] > 1 else sibling
        )
    if len({sibling.name for sibling in siblings}) < len(siblings):
        raise InputError("Two of the studies have the same name, in folders of the same name. Rename one.")
    return siblings


def _read(study: OpenStudy, known: dict[str | None, pd.DataFrame]) -> Sibling:
    """`known` keeps the ledgers' samples by their source, which siblings usually share."""
    if not has_scores(study):
        raise InputError(f"{study.name} has no scores in its results folder. Run it, and compare again.")
    record, found = study.ledger.study(), findings_of(study)
    if record.source not in known:
        ids, _, texts, marks = study.ledger.samples.current("original", "reference")
        known[record.source] = pd.DataFrame({"text": texts, "mark": pd.array(marks, float)}, pd.Index(ids))
    # In the ledger's order, the tables need no lookup to be joined.
    table = read_result(study.results, "scores").sort_by("ID").to_pandas().set_index("ID")
    # A sample that was placed by rule has no verdict, and counts in no correlation.
    samples = table[["score", "se"]].assign(component=table["component"].where(table["comparisons"] > 0))
    for name in ("people_score", "people_component"):
        samples[name] = table.get(name, np.nan) if found.get(People) else np.nan
    if column := found.overview.group_column:
        samples["group"] = table[column]
    if column := found.overview.pupil_column:
        samples["pupil"] = table[column]
    judge = record.judge or study.judge
    return Sibling(
        name=study.name,
        folder=study.folder,
        trait=judge["trait name"],
        trait_id=digest(judge["trait name"], judge["trait description"]),
        model=judge["model"],
        template=(study.folder / study.settings.judge.template).name,
        status=status(study),
        findings=found,
        samples=samples.join(known[record.source]),
    )
