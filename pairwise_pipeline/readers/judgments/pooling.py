"""Several tables of judgments as one, and a fit that tells their judges apart."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import pandas as pd

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.ranking.fit import ep
from pairwise_pipeline.ranking.fit.raters import Raters, fit_raters
from pairwise_pipeline.ranking.model import Bools, Fit, Floats, Ints
from pairwise_pipeline.readers.files import listed, quoted
from pairwise_pipeline.readers.judgments.layouts import Layout
from pairwise_pipeline.readers.judgments.table import Judgments, read_judgments
from pairwise_pipeline.readers.tables.cells import row_list

ONE_SIDED = 8
"""A judge with this many verdicts, all in one column, is taken to have listed the winners there."""
MOST_NAMED = 10


@dataclass(frozen=True)
class Pool:
    """The rows that have a verdict. Samples are positions in `ids`, and judges in `judges`."""

    ids: pd.Index
    first: Ints
    second: Ints
    outcome: Floats
    log_odds: Floats | None
    margin: Floats | None
    judges: pd.Index
    judge: Ints
    ordered: Bools
    """Whether the row says which sample was shown first."""

    @property
    def verdicts(self) -> tuple[Ints, Ints, Floats]:
        return self.first, self.second, self.outcome


@dataclass(frozen=True)
class PoolFit:
    fit: Fit
    judges: pd.DataFrame | None = None
    """The `judges` table, if there are several."""
    named: tuple[str, ...] = ()
    """A sentence on each judge who stands out."""

    def heard(self, rows: Pool) -> Bools:
        """The rows that count in the scores, which a contrary judge's do not."""
        if self.judges is None:
            return np.ones(len(rows.judge), bool)
        return np.asarray(self.judges["weight"].to_numpy()[rows.judge] > 0)


def read_tables(frames: Mapping[str, pd.DataFrame], layout: Layout) -> dict[str, Judgments]:
    """Each table, by the name that messages call it. Every one must hold a verdict."""
    tables = {name: read_judgments(name, frame, layout) for name, frame in frames.items()}
    for name, table in tables.items():
        if np.isnan(table.outcome).all():
            columns = listed(map(quoted, table.layout.roles().values()))
            raise InputError(
                f"{name} has no row with a verdict under {columns}. Check the file and its columns."
            )
    return tables


def reading_notes(tables: Mapping[str, Judgments]) -> list[str]:
    """What was skipped or assumed in each table."""
    notes = []
    for name, table in tables.items():
        skipped = table.skipped_rows
        own = [f"Skipped for lack of a verdict: {row_list(skipped)}."] if len(skipped) else []
        notes += [
            f"{PurePath(name).name}: {note}" if len(tables) > 1 else note for note in [*table.notes, *own]
        ]
    return notes


def pool(tables: Mapping[str, Judgments]) -> Pool:
    """`tables` are by their names. Rows that name no judge have their table for one."""
    every = [table.ids for table in tables.values()]
    ids = every[0]
    if len(every) > 1:
        if len({each.dtype for each in every}) > 1:
            every = [each.astype("str") for each in every]
        ids = every[0].append(every[1:]).unique().sort_values()
    short = {name: PurePath(name).stem for name in tables}
    label = short if len(set(short.values())) == len(short) else {name: name for name in tables}
    parts, named = [], list[str]()
    for (name, table), own in zip(tables.items(), every, strict=True):
        known, place = ~np.isnan(table.outcome), ids.get_indexer(own)
        first, second, outcome = table.answered()
        judge, names = pd.factorize(table.judge[known], use_na_sentinel=False)
        wins, losses = (np.bincount(judge, outcome == value) for value in (1, 0))
        # Among many judges, some keep to one side by chance, so it takes a longer run.
        one_sided = (wins * losses == 0) & (wins + losses >= ONE_SIDED + 1.5 * np.log2(len(names)))
        columns = place[first], place[second], outcome, table.log_odds[known], table.margin[known]
        parts.append((*columns, judge + len(named), ~one_sided[judge] & table.has_order()))
        named += np.where(pd.isna(names), label[name], names).tolist()
    first, second, outcome, log_odds, margin, judge, ordered = map(np.concatenate, zip(*parts, strict=True))
    number, judges = pd.factorize(pd.Index(named))
    odds, sizes = (None if np.isnan(values).all() else values for values in (log_odds, margin))
    return Pool(ids, first, second, outcome, odds, sizes, pd.Index(judges), number[judge], ordered)


def fit_pool(rows: Pool) -> PoolFit:
    n, odds, margin = len(rows.ids), rows.log_odds, rows.margin
    if len(rows.judges) == 1 and rows.ordered.all() == rows.ordered.any():
        ordered = bool(rows.ordered.all())
        return PoolFit(ep.fit(n, *rows.verdicts, ordered=ordered, chosen=True, log_odds=odds, margin=margin))
    fit, judges = fit_raters(n, *rows.verdicts, rows.judge, rows.ordered, log_odds=odds, margin=margin)
    table = pd.DataFrame(
        {
            "judge": rows.judges,
            "judgments": judges.judgments,
            "position_effect": judges.position,
            "infit": judges.infit,
            "agreement": judges.agreement,
            "weight": judges.weight,
        }
    )
    return PoolFit(fit, table, _sentences(rows.judges, judges))


def _sentences(names: pd.Index, judges: Raters) -> tuple[str, ...]:
    found, sentences = np.flatnonzero(judges.contrary | judges.careless), []
    for at in found[np.argsort(judges.agreement[found])][:MOST_NAMED].tolist():
        name = f"Judge {quoted(str(names[at]))}"
        share = f"{judges.agreement[at]:.0%} of {judges.judgments[at]:,} verdicts agree"
        if judges.careless[at]:
            weight = f"Each has a weight of {judges.weight[at]:.2f}."
            sentences.append(f"{name} has little in common with the others: {share} with the rest. {weight}")
        else:
            doubt = " With two judges, it may as well be the other one." if len(names) == 2 else ""
            sentences.append(
                f"{name} is contrary: only {share} with the rest. All of them are left out of the scores. "
                f"Check whether that judge chose the worse sample, or at random.{doubt}"
            )
    if len(rest := names[found[np.argsort(judges.agreement[found])][MOST_NAMED:]]):
        sentences.append(
            f"These judges also disagree with the rest: {listed(map(quoted, rest.astype('str')))}."
        )
    return tuple(sentences)
