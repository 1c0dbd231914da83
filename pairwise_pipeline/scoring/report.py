"""The report on judgments that were made elsewhere."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pairwise_pipeline.analyses import raters as judges
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.readers.judgments.pooling import Pool, PoolFit
from pairwise_pipeline.report.findings import Findings
from pairwise_pipeline.report.page import render
from pairwise_pipeline.report.summary import summarize


def write_report(
    path: str | os.PathLike[str],
    title: str,
    scores: pd.DataFrame,
    rows: Pool,
    found: PoolFit,
    notes: Sequence[str],
    *,
    method: str,
    elo: bool,
) -> None:
    page = Path(path)
    # `pairwise score --report a.csv b.csv` must not write over a table.
    if page.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{page}: the report is a web page. Give it a name that ends in .html.")
    ids = rows.ids.astype("str")
    # A contrary judge's verdicts would make the samples look uneven.
    heard = found.heard(rows)
    summary = summarize(
        ids,
        found.fit,
        rows.first[heard],
        rows.second[heard],
        rows.outcome[heard],
        random_pair=rows.ordered[heard],
    )
    winners = np.where(rows.outcome == 1, "SAMPLE_1", "SAMPLE_2")
    findings = Findings(
        title=title,
        summary=summary | {"method": method},
        scores=scores.astype({"ID": "str"}),
        judgments=pa.table(
            {
                "ID1": pa.array(ids.to_numpy()[rows.first], pa.string()),
                "ID2": pa.array(ids.to_numpy()[rows.second], pa.string()),
                "better_sample": pa.array(winners, pa.string(), mask=rows.outcome == 0.5),
            }
        ),
        notes=[note for note in notes if note not in found.named],
        elo=elo,
        sections=[] if found.judges is None else [judges.section(found.judges, found.named)],
    )
    try:
        page.parent.mkdir(parents=True, exist_ok=True)
        page.write_bytes(render(findings))
    except OSError as error:
        raise InputError(f"{page} cannot be written: {error.strerror}. Choose another place.") from None
