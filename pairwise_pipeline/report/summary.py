"""What the checks and the report need to know of a fit, as plain data that the ledger can keep."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.checks.measures import diagnose
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.report.checks import SAMPLES_NAMED, Summary


def summarize(
    ids: Sequence[Any] | pd.Index[Any], fit: Fit, first: Ints, second: Ints, outcome: Floats, **known: Any
) -> Summary:
    """`known` is whatever else `diagnose` takes."""
    if not len(first):
        return {"judgments": 0, "samples": len(ids)}
    found = diagnose(fit, first, second, outcome, **known)
    return asdict(found) | {
        "judgments": len(first),
        "samples": len(ids),
        "reliability": float(fit.reliability),
        "converged": bool(fit.converged),
        "worth": fit.worth,
        "design_effects": list(fit.design_effects),
        "groups": 1 if fit.group is None else len(np.unique(fit.group[fit.component > 0])),
        "misfits": [str(ids[misfit.sample]) for misfit in found.misfits],
        "unjudged": [str(ids[at]) for at in np.flatnonzero(fit.component == 0)[:SAMPLES_NAMED].tolist()],
    }
