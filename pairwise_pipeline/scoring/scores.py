"""Scoring tables of judgments that were made elsewhere."""

import math
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pairwise_pipeline.analyses.base import Options, Others, without_nan
from pairwise_pipeline.analyses.raters import Judges
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.fit import mle, tuned
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.ranking.scores import Scores, score
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.pooling import pool, read_tables, reading_notes
from pairwise_pipeline.readers.tables.columns import NO_SCORE
from pairwise_pipeline.report.contents import Page
from pairwise_pipeline.wording import listed

ELO_POINTS, ELO_MIDDLE = 400 / math.log(10), 1000
"""Points to one unit of log-odds, and those of the average sample."""
WITHOUT_POSITION = "position=False (--no-position)"
TRENDS = {
    "sorted": "Samples keep to one side, as in a sorted table",
    "neighbours": "Samples met only their neighbours in some order",
}


class DisconnectedWarning(UserWarning):
    """The judgments fall into groups that share no sample."""


def fit_scores(
    judgments: pd.DataFrame | Sequence[pd.DataFrame] | Mapping[str, pd.DataFrame],
    method: str = "bayes",
    *,
    position: bool | None = None,
    first: str | None = None,
    second: str | None = None,
    winner: str | None = None,
    loser: str | None = None,
    first_wins: str | None = None,
    second_wins: str | None = None,
    ties: str | None = None,
    count: str | None = None,
    judge: str | None = None,
    without: str | Sequence[str] = (),
    name: str = "judgments",
    scale: str = "log-odds",
    report: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Score a table of judgments: one row per sample, best first, with a summary in `.attrs`.

    `method` is "bayes", as in a study, or "mle", the classical Bradley-Terry fit. Familiar layouts, such
    as `ID1`, `ID2`, `better_id`, are recognised; `first` to `judge` name the columns of others. A position
    effect is fitted if the table has an order, unless `position` says otherwise. Rows without a verdict
    are skipped. Read `.attrs["notes"]`: it says what was skipped, and when the scores are not one scale.
    `name` is what error messages call the table. `without` lists judges to leave out.

    A list of tables, or a dict of them by name, is pooled. `scale` is "log-odds" or "elo". `report` is the
    path of an HTML page to write.
    """
    if method not in ("bayes", "mle"):
        raise InputError(f'The method {quoted(str(method))} is unknown. Use "bayes" or "mle".')
    if scale not in ("log-odds", "elo"):
        raise InputError(f'The scale {quoted(str(scale))} is unknown. Use "log-odds" or "elo".')
    layout = Layout(first, second, winner, loser, first_wins, second_wins, ties, count, judge)
    left_out = {without} if isinstance(without, str) else set(map(str, without))
    tables = read_tables(_by_name(judgments, name), layout)
    rows, name = pool(tables, left_out), listed(tables, 3)
    if position and not any(table.judgments.ordered.any() for table in tables.values()):
        raise InputError(
            f"{name}: the winner is never in the other column, so no position effect can be estimated. "
            f"Use {WITHOUT_POSITION}."
        )
    if position is False:
        rows = replace(rows, ordered=np.zeros_like(rows.ordered))
    try:
        fit = score(rows, method)
    except mle.NoEstimate as error:
        raise InputError(f"{name}: {_why_no_estimate(rows.ids, error)}") from None
    scores, judges = fit.table.reset_index(drop=True), Others(fit, Options()).get(Judges)
    if scale == "elo":
        scores[["score", "se", "lower", "upper"]] *= ELO_POINTS
        scores[["score", "lower", "upper"]] += ELO_MIDDLE
    named = [check.message] if judges and (check := judges.judges_agree()).failed else []
    notes = _notes(rows, fit, [*named, *reading_notes(tables, left_out)], method, position)
    if report is not None:
        title = listed((PurePath(each).name for each in tables), 3)
        # The page has checks of its own on the judges and on position.
        others = _notes(rows, fit, reading_notes(tables, left_out), method, position=False)
        _write_report(
            Path(report), fit, scores, title=title, notes=others, elo=scale == "elo", mle=method == "mle"
        )
    scores.attrs = {
        "method": method,
        "scale": scale,
        "columns": next(iter(tables.values())).layout.roles(),
        "tables": {name: table.layout.roles() for name, table in tables.items()},
        "samples": len(scores),
        "judgments": len(rows),
        "ties": int((rows.outcome == 0.5).sum()),
        "skipped": sum(len(table.skipped_rows) for table in tables.values()),
        "components": int(fit.component.max()),
        "reliability": fit.reliability,
        "position": fit.position,
        "position_se": fit.position_se,
        "converged": fit.converged,
        # pandas compares and copies `attrs`, which a DataFrame or a NaN in them would break.
        "judges": without_nan(judges.tables["judges"]).to_dict("list") if judges else {},
        "notes": notes,
    }
    if method == "mle":
        scores.attrs["ssr"] = fit.reliability
    if fit.component.max() > 1:
        warnings.warn(notes[0], DisconnectedWarning, stacklevel=2)
    return scores


def _write_report(path: Path, fit: Scores, table: pd.DataFrame, **about: Any) -> None:
    from pairwise_pipeline.analyses.findings import analyse  # It loads Jinja, which is slow.

    # `pairwise score --report a.csv b.csv` must not write over a table.
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page. Give it a name that ends in .html.")
    assert fit.judgments is not None
    found, ids = analyse(fit, Options()), pa.array(fit.ids.astype("str"), pa.string())
    first, second, outcome = fit.judgments.verdicts
    winner = pa.array(["SAMPLE_2", None, "SAMPLE_1"]).take((2 * outcome).astype(int))
    judgments = pa.table({"ID1": ids.take(first), "ID2": ids.take(second), "better_sample": winner})
    page = Page(overview=found.overview, scores=table.astype({"ID": "str"}), judgments=judgments, **about)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(found.report(page))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another place.") from None


def _by_name(judgments: Any, name: str) -> Mapping[str, pd.DataFrame]:
    if isinstance(judgments, list | tuple) and judgments:
        return {f"{name} {number}": table for number, table in enumerate(judgments, 1)}
    if isinstance(judgments, Mapping) and judgments:
        return {str(key): table for key, table in judgments.items()}
    return {name: judgments}


def _names(ids: pd.Index) -> str:
    return listed((quoted(str(name)) for name in ids), 20)


def _why_no_estimate(ids: pd.Index, error: mle.NoEstimate) -> str:
    causes = [
        f"{_names(ids[samples])} never {verb} the rest"
        for samples, verb in ((error.unbeaten, "lost to"), (error.winless, "beat"))
        if len(samples)
    ]
    if causes:
        return (
            f"the maximum-likelihood estimate does not exist, because {', and '.join(causes)}. "
            'Use method="bayes" (--method bayes), whose scores are always finite, or add judgments.'
        )
    return (
        "the maximum-likelihood estimate does not exist, because these judgments cannot tell the position "
        f'effect from the scores. Use {WITHOUT_POSITION}, or method="bayes" (--method bayes).'
    )


def _notes(rows: Judgments, fit: Scores, earlier: list[str], method: str, position: bool | None) -> list[str]:
    ids = rows.ids
    unjudged, *sizes = np.bincount(fit.component).tolist()
    notes = []
    if len(sizes) > 1:
        notes.append(
            f"Not one scale: no judgment links these {len(sizes):,} groups, of {listed(sizes)} samples. Each "
            "component is centred and ranked by itself. Add judgments between them to compare their scores."
        )
    notes += earlier
    if unjudged:
        notes.append(f"Without a verdict, and so without a score: {_names(ids[fit.component == 0])}.")
    plain = ids.astype("str").str.normalize("NFKC").str.casefold().str.rstrip(".")
    if len(alike := ids[plain.duplicated(keep=False)]):
        notes.append(f"These IDs look alike, but count as different samples: {_names(alike)}.")
    if len(blanks := ids[plain.isin(NO_SCORE)]):
        notes.append(f"These look like missing values, but count as samples: {_names(blanks)}.")
    if position is not False and not rows.ordered.all():
        whose = _names(rows.raters[np.unique(rows.rater[~rows.ordered])])
        where = f" for {whose}" if rows.ordered.any() else ""
        fitted = "fitted to those rows" if fit.position is not None else "fitted"
        notes.append(f"The winner is always in the same column{where}, so no position effect was {fitted}.")
    if method == "mle":
        if len(rows.raters) > 1:
            notes.append("The mle method takes all judges for one. The bayes method compares them.")
        notes.append(
            "SSR overstates reliability if pairs were chosen adaptively; the bayes method's does not."
        )
        if len(ids) - unjudged > tuned.MLE_EXACT_UP_TO:
            notes.append(
                f"Above {tuned.MLE_EXACT_UP_TO:,} samples, standard errors are approximate, and run small."
            )
    if trend := fit.trend:
        shown = "show" if trend.weight > 0.9 else "do not clearly show"
        notes.append(f"{TRENDS[trend.kind]}. The verdicts {shown} that quality follows that order.")
    if fit.lapse:
        notes.append(f"The fit takes {fit.lapse:.1%} of the verdicts to be random, as there are many upsets.")
    if not fit.converged:
        notes.append("The fit did not settle, which happens with very few judgments per sample. Add more.")
    return notes
