"""A model's scores beside those from people's pairwise judgments of the same samples."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.ranking.correlation import comparable, correlation
from pairwise_pipeline.ranking.graph import centre, totals
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.model import Fit, Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report import plots
from pairwise_pipeline.report.checks import Check, reaches, tested, untested
from pairwise_pipeline.report.contents import Column, Page, Section
from pairwise_pipeline.wording import counted

SHARP = 2.5
"""In standard errors: the least disagreement about a sample that is worth a person's reading."""
MOST_LISTED = 20
_AGREES = 0.6
"""The share of the attainable correlation below which the model and people are said to disagree."""


@dataclass(frozen=True)
class Disagreement:
    """A sample that the two place far apart. A place is the share of the compared samples below it."""

    sample: str
    model_place: float
    people_place: float


@dataclass(frozen=True, kw_only=True)
class People(Result):
    # Why their file could not be read. The rest is then empty.
    error: str | None = None
    notes: tuple[str, ...] = ()
    judgments: int = 0
    reliability: float = 0.0
    correlation: Interval | None = None
    # The correlation to expect if both had the same opinion, given how reliable each set of scores is.
    ceiling: float = 0.0
    # The share of people's verdicts that went to the sample with the higher score.
    concordance: Interval | None = None
    # The sharpest first.
    disagreements: tuple[Disagreement, ...] = ()

    absent = "The study has no judgments by people."

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if (people := options.people) is None:
            return None
        if isinstance(people, str):
            return cls(error=people, columns={"people_score": np.full(len(scores.ids), np.nan)})
        found = correlation(scores.fitted, people.fitted, scores.component, people.component)
        ceiling, disagreements = _disagreements(scores, people) if found else (0.0, ())
        return cls(
            notes=tuple(options.people_notes),
            judgments=len(people.judgments or ()),
            reliability=people.reliability,
            correlation=found,
            ceiling=ceiling,
            concordance=_concordance(scores, *people.heard.verdicts),
            disagreements=disagreements,
            columns={
                "people_score": people.fitted,
                "people_component": pd.arrays.IntegerArray(people.component, people.component == 0),
            },
        )

    def people_agreement(self) -> Check:
        """The scores agree with people's pairwise judgments, as far as those can show."""
        if self.error:
            return tested(
                False, "People’s judgments could not be read.", "Mend the file, and run the study again."
            )
        if not (found := self.correlation):
            return untested("People and the model have judged too few of the same samples to compare them.")
        fact = (
            f"The rank correlation with people’s scores of {counted(found.n, 'sample')} is {found}. "
            f"With this many verdicts, the same opinion would give about {self.ceiling:.2f}."
        )
        advice = "The judge may be measuring something else. Check the trait, and read where they disagree."
        caution = "The scores disagree with people’s judgments."
        return reaches(found, _AGREES * self.ceiling, fact, advice, self.ceiling, caution=caution)

    checks = carries_over = (people_agreement,)

    def lines(self) -> list[str]:
        return [] if (check := self.people_agreement()).failed else [check.message]

    def section(self, page: Page) -> Section:
        # An empty `validity` keeps the summary from saying that the scores were not checked against people's.
        if self.error:
            return Section("people", "People", validity=Markup())
        scores = page.scores.set_index("ID")
        plot = plots.scatter("The model’s score", scores["score"], "People’s score", scores["people_score"])
        methods = (
            f"People’s {counted(self.judgments, 'pairwise judgment')} were fitted apart, and did not "
            "affect the scores."
        )
        if self.correlation:
            methods += f" Spearman’s correlation between their scores and the model’s was {self.correlation}."
        return Section(
            "people",
            "People",
            {"plot": plot},
            validity=Markup(),
            methods=methods,
            columns=[Column("People", scores["people_score"])],
        )


def _disagreements(model: Scores, people: Scores) -> tuple[float, tuple[Disagreement, ...]]:
    """The correlation that the same opinion would give, and the samples that the two place far apart."""
    samples, scale = comparable([model.fitted, people.fitted], [model.component, people.component])
    ours, our_share = _standardised(model, samples, scale)
    theirs, their_share = _standardised(people, samples, scale)
    # People's few verdicts keep a score near the middle, which is no disagreement.
    gap = (theirs - their_share * ours) / np.sqrt(their_share * (1 - our_share * their_share))
    sharpest = [at for at in np.argsort(-np.abs(gap))[:MOST_LISTED] if abs(gap[at]) >= SHARP]

    def place(values: Floats, at: int) -> float:
        return float((values[scale == scale[at]] < values[at]).sum() / ((scale == scale[at]).sum() - 1))

    found = (Disagreement(model.ids[samples[at]], place(ours, at), place(theirs, at)) for at in sharpest)
    return math.sqrt(our_share.mean() * their_share.mean()), tuple(found)


def _standardised(fit: Fit, samples: Ints, scale: Ints) -> tuple[Floats, Floats]:
    """Scores in standard deviations of the true scores, and the reliability of each."""
    score, variance = centre(fit.score[samples], scale), fit.variance[samples]
    total = np.mean(score**2 + variance)
    return score / np.sqrt(total), (1 - variance / total).clip(0.05, 0.98)


def _concordance(model: Fit, first: Ints, second: Ints, outcome: Floats) -> Interval | None:
    usable = (
        (outcome != 0.5) & (model.component[first] == model.component[second]) & (model.component[first] > 0)
    )
    first, second, n = first[usable], second[usable], int(usable.sum())
    if not n:
        return None
    agrees = 0.5 + np.sign(model.score[first] - model.score[second]) * (outcome[usable] - 0.5)
    share, off = float(agrees.mean()), agrees - agrees.mean()
    # Verdicts on one sample go together, so they count as fewer (Korn and Graubard, 1998).
    by_sample = totals(len(model.score), first, second, off, off)
    effective = n / max(by_sample @ by_sample / (off @ off + 1e-12) - 1, 1)
    return Interval.of_share(share, effective)
