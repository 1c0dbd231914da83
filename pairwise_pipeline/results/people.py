"""People's judgments, fitted apart and set beside the study's scores."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.people import compare_with_people
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.model import Fit, Floats
from pairwise_pipeline.readers.judgments.pooling import fit_pool
from pairwise_pipeline.readers.paths import address
from pairwise_pipeline.study.people import read_people
from pairwise_pipeline.study.study import Study

SCORE_COLUMN = "people_score"


@dataclass(frozen=True)
class People:
    summary: dict[str, Any]
    score: Floats
    """For each of the study's samples. NaN where people did not judge it."""
    judges: pd.DataFrame | None = None


def people_of(study: Study, ids: list[str], fit: Fit) -> People:
    n = len(ids)
    try:
        rows, notes = read_people(study, ids)
    except InputError as error:
        path = study.folder / address(study.settings.people.path)
        # The file was readable when it was taken in. Its loss must not hold up scores that are paid for.
        return People({"error": str(error).replace(str(path.parent), "")}, np.full(n, np.nan))
    found = fit_pool(rows)
    theirs = found.fit.part(np.arange(n))
    compared = (rows.first < n) & (rows.second < n) & found.heard(rows)
    verdicts = rows.first[compared], rows.second[compared], rows.outcome[compared]
    summary = asdict(compare_with_people(fit, theirs, *verdicts))
    for each in summary["disagreements"]:
        each["sample"] = ids[each["sample"]]
    summary |= {
        "judgments": len(rows.outcome),
        "reliability": found.fit.reliability,
        "named": found.named,
        "notes": notes,
    }
    return People(summary, np.where(theirs.component > 0, theirs.score, np.nan), found.judges)
