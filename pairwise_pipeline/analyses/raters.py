"""How each of several judges stands to the rest. Nobody is left out or weighted unasked."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import Options, Others, Result, without_nan
from pairwise_pipeline.ranking.fit.raters import Raters
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.report.checks import Check, tested, untested
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import counted, listed

LISTED, MOST_NAMED = 50, 10


@dataclass(frozen=True, kw_only=True)
class Judges(Result):
    count: int
    # The rows of its table for the judges who agree least, with numbers in place of their names.
    rows: list[dict[Any, Any]]
    # The judges in each of two camps, and the others who stand apart from the rest.
    camps: tuple[int, int]
    apart: int
    # Sentences that say who those are.
    named: list[str]
    testable: bool
    # Whether they are the people beside a study. Otherwise the scores are their own.
    beside: bool

    absent = "There are not several judges."
    needs_ranking = False
    table_names = ("judges",)

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        judged = options.people if isinstance(options.people, Scores) else scores
        if not (raters := judged.raters) or judged.judgments is None:
            return None
        names, camp = judged.judgments.raters, raters.camp
        # One contrary judge is no camp.
        if (camp == 2).sum() == 1 and raters.contrary[camp == 2].all():
            camp = 0 * camp
        table = pd.DataFrame(
            {
                "judge": names,
                "judgments": raters.judgments,
                "position_effect": raters.position,
                "infit": raters.infit,
                "agreement": raters.agreement,
                "camp": pd.arrays.IntegerArray(camp, camp == 0),
            }
        )
        apart, named = np.flatnonzero(raters.apart & (camp == 0)), []
        if camp.any():
            one, other = (listed(map(quoted, names[camp == side].astype("str")), 30) for side in (1, 2))
            named.append(f"One camp is {one}. The other is {other}.")
        return cls(
            count=len(table),
            rows=without_nan(
                table.assign(judge=table.index + 1).nsmallest(LISTED, "agreement").sort_index()
            ).to_dict("records"),
            camps=(int((camp == 1).sum()), int((camp == 2).sum())),
            apart=len(apart),
            named=named + _sentences(names, raters, apart[np.argsort(raters.agreement[apart])]),
            testable=raters.testable,
            beside=judged is not scores,
            tables={"judges": table},
        )

    def judges_agree(self) -> Check:
        """The judges do not fall into camps, and none is contrary or has little in common with the rest."""
        if any(self.camps):
            fact = (
                f"The judges fall into two camps, of {self.camps[0]:,} and {self.camps[1]:,}, that prefer "
                "opposite things, so their scores are a compromise."
            )
        elif self.apart:
            fact = f"Of {self.count:,} judges, {counted(self.apart, 'disagrees', 'disagree')} with the rest."
        elif self.testable:
            return tested(True, "No judge stands out from the rest.")
        else:
            return untested("The judges gave too few verdicts, or agree too little, for one to stand out.")
        how = "list them as `without` under `[people]`" if self.beside else "name each with `--without`"
        advice = f"Every verdict counts alike. To leave judges out, {how}."
        return tested(False, fact, advice, personal=" ".join(self.named), caution=fact * (not self.beside))

    checks = (judges_agree,)

    def section(self, page: Page) -> Section:
        sided = any(row["position_effect"] is not None for row in self.rows)
        methods = f"The verdicts of all {self.count:,} judges counted alike."
        methods += (
            " Where the order was known, each had a position effect, drawn towards their average." * sided
        )
        if (check := self.judges_agree()).failed:
            methods += f" {check.fact}"
        return Section("judges", "Judges", {"sided": sided}, methods=methods)


def _sentences(names: pd.Index, judges: Raters, apart: Any) -> list[str]:
    sentences = [
        f"Judge {quoted(str(names[at]))} "
        + ("is contrary" if judges.contrary[at] else "has little in common with the others")
        + f": {judges.agreement[at]:.0%} of {judges.judgments[at]:,} verdicts agree with the rest."
        for at in apart[:MOST_NAMED]
    ]
    if len(rest := names[apart[MOST_NAMED:]]):
        sentences.append(f"The others are {listed(map(quoted, rest.astype('str')))}.")
    return sentences
