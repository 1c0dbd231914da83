"""The audit of a study's scores against people's."""

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.audit.effects import POOLED, audit
from pairwise_pipeline.report.audit import SMALL_GROUPS
from pairwise_pipeline.report.checks import Summary

COLUMNS = {
    "factor": "str",
    "level": "str",
    "n": "int64",
    **dict.fromkeys(("effect", "lower", "upper"), "float64"),
    "flagged": "bool",
}


def describe_audit(fitted: Summary, samples: pd.DataFrame, factors: pd.DataFrame) -> Summary:
    """`samples` is from `scored_samples`, and `factors` has the audit columns' cells by ID."""
    samples = samples[samples["placed"]]
    reference, names = samples["comparable"].to_numpy(), list(factors.columns)
    described = {"columns": names, "marked": int(np.isfinite(reference).sum()), "effects": []}
    if not described["marked"]:
        return described
    groups = [_groups(factors[name].reindex(samples.index)) for name in names]
    variance = np.full(len(samples), fitted["error_variance"])
    numbers = [codes for codes, _ in groups]
    effects = []
    for found in audit(
        samples["score"].to_numpy(), variance, reference, samples["length"].to_numpy(), numbers
    ):
        factor, level = "length", None
        if found.factor is not None and found.group is not None:
            factor = names[found.factor]
            level = SMALL_GROUPS if found.group == POOLED else groups[found.factor][1][found.group]
        values = factor, level, found.n, found.size.value, found.size.lower, found.size.upper, found.flagged
        effects.append(dict(zip(COLUMNS, values, strict=True)))
    return described | {"effects": effects}


def _groups(cells: pd.Series[str]) -> tuple[np.ndarray, list[str]]:
    """A number for each cell, and each group's name. "Girl" and "girl " are one group; a blank is none."""
    written = cells.fillna("").str.strip()
    codes, _ = pd.factorize(written.str.lower().mask(written == ""), sort=True)
    return codes, written[codes >= 0].groupby(codes[codes >= 0]).first().tolist()


def audit_table(described: Summary) -> pd.DataFrame:
    return pd.DataFrame(described["effects"], columns=list(COLUMNS)).astype(COLUMNS)
