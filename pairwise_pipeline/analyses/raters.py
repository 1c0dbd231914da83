"""How each of several judges stands to the rest."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.base import Options, Others, Result, without_nan
from pairwise_pipeline.ranking.fit.raters import Raters
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.readers.files import quoted
from pairwise_pipeline.report.checks import Check, tested
from pairwise_pipeline.report.contents import Page, Section
from pairwise_pipeline.wording import listed

LISTED, MOST_NAMED, NAMED_FIRST = 50, 10, 3


@dataclass(frozen=True, kw_only=True)
class Judges(Result):
    count: int
    # The rows of its table for the judges with the least weight.
    rows: list[dict[Any, Any]]
    # A sentence on each judge who stands out.
    named: list[str]
    # The verdicts of judges with no weight.
    left_out: int

    absent = "There are not several judges."
    table_names = ("judges",)

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        """Of a study, it is the people beside it who are told apart."""
        judged = options.people if isinstance(options.people, Scores) else scores
        if not (raters := judged.raters) or judged.judgments is None:
            return None
        table = pd.DataFrame(
            {
                "judge": judged.judgments.raters,
                "judgments": raters.judgments,
                "position_effect": raters.position,
                "infit": raters.infit,
                "agreement": raters.agreement,
                "weight": raters.weight,
            }
        )
        shown = table.nsmallest(LISTED, "weight").sort_index()
        return cls(
            count=len(table),
            rows=without_nan(shown).to_dict("records"),
            named=_sentences(judged.judgments.raters, raters),
            left_out=int(raters.judgments[raters.weight == 0].sum()),
            tables={"judges": table},
        )

    def judges_agree(self) -> Check:
        """No judge is contrary, or has little in common with the rest."""
        fact = " ".join(self.named[:NAMED_FIRST]) or "No judge stands out from the rest."
        return tested(not self.named, fact, "See Judges.")

    checks = (judges_agree,)

    def lines(self) -> list[str]:
        return self.named[NAMED_FIRST:]

    def section(self, page: Page) -> Section:
        methods = (
            f"Each of the {self.count:,} judges had a position effect, and a weight on the difference "
            "between the scores. Both were estimated by holding each verdict against all the others, and "
            "drawn towards the judges’ average."
        )
        if self.left_out:
            methods += f" The {self.left_out:,} verdicts of judges with no weight were left out."
        return Section("judges", "Judges", methods=methods)


def _sentences(names: pd.Index, judges: Raters) -> list[str]:
    found, sentences = np.flatnonzero(judges.contrary | judges.careless), []
    found = found[np.argsort(judges.agreement[found])]
    for at in found[:MOST_NAMED].tolist():
        name = f"Judge {quoted(str(names[at]))}"
        share = f"{judges.agreement[at]:.0%} of {judges.judgments[at]:,} verdicts agree"
        if judges.careless[at]:
            weight = f"Each has a weight of {judges.weight[at]:.2f}."
            sentences.append(f"{name} has little in common with the others: {share} with the rest. {weight}")
        else:
            caveat = " With two judges, it may as well be the other one." if len(names) == 2 else ""
            sentences.append(
                f"{name} is contrary: only {share} with the rest. All of them are left out of the scores. "
                f"Check whether that judge chose the worse sample, or at random.{caveat}"
            )
    if len(rest := names[found[MOST_NAMED:]]):
        sentences.append(
            f"These judges also disagree with the rest: {listed(map(quoted, rest.astype('str')))}."
        )
    return sentences
