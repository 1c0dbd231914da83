"""The checks that every set of scores gets."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from markupsafe import Markup

from pairwise_pipeline.analyses.base import Options, Others, Result
from pairwise_pipeline.analyses.checks.measures import Reversals, misfits, reversals
from pairwise_pipeline.analyses.marks import marks_of
from pairwise_pipeline.analyses.systems.result import Systems
from pairwise_pipeline.ranking.correlation import correlation, pearson
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.ranking.judgments import Choice
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report.checks import (
    RELIABLE,
    SAMPLES_NAMED,
    TOO_ROUGH,
    Check,
    inconclusive,
    reaches,
    tested,
    untested,
)
from pairwise_pipeline.report.contents import Overview, Page, Section
from pairwise_pipeline.report.frame import signed
from pairwise_pipeline.report.methods import story
from pairwise_pipeline.report.plots import MOST_DOTS, Axis, Chart, axis, scatter, spread_evenly
from pairwise_pipeline.wording import counted, p_text

AGREES, _CONSISTENT = 0.5, 0.7
_FOLLOWS_LENGTH = 0.7
_FEW_SAMPLES, _FEW_COMPARISONS = 8, 6
_NOTABLE_POSITION_EFFECT, _RULING_POSITION_EFFECT = 0.5, 3
_ONE_SIDED, _ENOUGH_VERDICTS = 0.85, 15


@dataclass(frozen=True, kw_only=True)
class Diagnostics(Result):
    overview: Overview
    # Whether the texts are known, as they are in a study and not in a table of judgments.
    has_texts: bool
    reference_column: str | None
    target: float | None
    has_leaderboard: bool
    has_adaptive_pairs: bool
    # The ordered pairs that there are to ask.
    possible: int
    reversals: Reversals | None
    # The verdicts on random pairs, and how many of them went to the first sample.
    random_pairs: tuple[int, int]
    # The number of samples without a verdict, and the first of them.
    unjudged: tuple[int, list[str]]
    misfits: list[str]
    addresses_judge: list[str]
    # Rank correlations with the scores.
    length: Interval | None
    reference: Interval | None
    reference_pearson: float | None

    needs_ranking = False

    @classmethod
    def run(cls, scores: Scores, options: Options, others: Others) -> Self | None:
        if scores.judgments is None:
            return None
        rows, texts, marks, ids = scores.heard, scores.texts, marks_of(scores), scores.ids.astype("str")
        # Adaptive pairs are close rivals, whose reversals would understate the judge's consistency.
        unadapted = rows.take(rows.ordered & (rows.choice != Choice.ADAPTIVE))
        random = rows.outcome[rows.choice == Choice.RANDOM]
        unjudged, fields = scores.component == 0, np.array([len(ids)])
        if unpaired := scores.unpaired:
            unjudged &= ~(unpaired.empty | unpaired.alone | unpaired.unopposed)
            fields = np.bincount(scores.component)[1:]
        reference = correlation(scores.fitted, marks, scores.component)
        systems = others.get(Systems)
        return cls(
            overview=Overview.of(scores),
            has_texts=bool(texts),
            reference_column=options.reference_column,
            target=options.target_reliability,
            has_leaderboard=bool(systems and systems.leaders),
            has_adaptive_pairs=bool((rows.choice == Choice.ADAPTIVE).any()),
            possible=int(fields @ (fields - 1)),
            reversals=reversals(len(ids), *unadapted.verdicts),
            random_pairs=(len(random), int(random.sum())),
            unjudged=(int(unjudged.sum()), ids[unjudged][:SAMPLES_NAMED].tolist()),
            misfits=ids[misfits(scores, *rows.verdicts)].tolist(),
            addresses_judge=ids[texts.addresses_judge].tolist() if texts else [],
            length=correlation(scores.fitted, 1.0 * texts.length, scores.component) if texts else None,
            reference=reference,
            reference_pearson=pearson(scores.fitted, marks, scores.component) if reference else None,
        )

    def reliable(self) -> Check:
        """The scores separate the samples well enough to rank them."""
        fit = self.overview
        warning = "Much of this ranking may be chance." if fit.usable else "Do not use this ranking."
        if self.has_leaderboard:
            warning = "Single samples’ ranks may be chance, which the leaderboard’s intervals allow for."
        more = "Raise comparisons_per_sample, or use a better judge." if self.has_texts else "Add judgments."
        advice = f"{warning} {more}"
        if fit.position and abs(fit.position.value) > _RULING_POSITION_EFFECT:
            # More verdicts would not help, and the check on position says what would.
            advice = warning
        elif fit.samples < _FEW_SAMPLES:
            advice = "So few samples cannot show more. Go by the intervals, or add samples."
        elif fit.judgments >= self.possible and self.has_texts:
            advice = f"{warning} Every pair is judged in both orders, so only a better judge can help."
        fact = (
            f"Reliability is {fit.reliability:.2f}{'' if fit.converged else ', and the fit did not settle'}."
        )
        if fit.reliability < RELIABLE or not fit.converged:
            return tested(False, fact, advice, early=True)
        return reaches(Interval.of_reliability(fit.reliability, sum(fit.sizes)), RELIABLE, fact, advice)

    def target_reached(self) -> Check:
        """The reliability is at least target_reliability."""
        if not (target := self.target):
            return untested("No target_reliability is set.", applies=False)
        fit = self.overview
        # By the Spearman-Brown formula, the odds of the reliability grow in step with the verdicts.
        needed = fit.judgments * target * (1 - fit.reliability) / ((1 - target) * max(fit.reliability, 1e-9))
        advice = "More comparisons are not likely to reach it. Use a better judge, or lower the target."
        if needed <= self.possible and fit.usable:
            advice = (
                f"Reaching it would take about {math.ceil(needed) - fit.judgments:,} more requests: raise "
                f"comparisons_per_sample to {math.ceil(2 * needed / sum(fit.sizes)):,}."
            )
        fact = f"The target is a reliability of {target:g}, and it is {int(1000 * fit.reliability) / 1000}."
        return tested(fit.reliability >= target, fact, advice, early=True)

    def connected(self) -> Check:
        """Comparisons join all samples into one scale, or into one for each group of group_column."""
        scales, groups, (unjudged, named) = self.overview.components, self.overview.groups, self.unjudged
        faults, advice = [], ""
        if scales > groups > 1:
            faults.append(
                f"The {groups:,} groups fall into {scales:,} parts with no comparison between them."
            )
            advice = "Ranks hold only within a part. "
        elif scales > groups:
            faults.append(f"The samples fall into {scales:,} groups with no comparison between them.")
            advice = "Ranks hold only within a group. "
        if unjudged:
            faults.append(f"{counted(unjudged, 'sample has', 'samples have')} no judgment, and so no score.")
        if faults:
            return tested(
                False, " ".join(faults), f"{advice}Add comparisons that link them.", named, early=True
            )
        whole = (
            f"Each of the {groups:,} groups is on one scale."
            if groups > 1
            else "All samples are on one scale."
        )
        return tested(True, whole)

    def reverse_consistency(self) -> Check:
        """The judge picks the same sample when a pair's order is reversed."""
        if not (both := self.reversals):
            return untested("No pair was judged in both orders.")
        share = both.consistency
        fact = (
            f"{both.consistent:,} of {counted(both.pairs, 'pair')} judged in both orders had the same "
            f"winner: {share}."
        )
        if share.lower <= 0.5 and share.upper >= _CONSISTENT:
            return inconclusive(f"{fact} That is too few to tell a steady judge from a coin.")
        advice = "The judge often changes its mind with the order. Sharpen the trait, or use a better judge."
        if not self.has_texts:
            advice = "The order sways the verdicts, or the judges differ."
        return tested(share.upper >= _CONSISTENT, fact, advice)

    def position_bias(self) -> Check:
        """The judge has no marked liking for the first or the second position."""
        effect, both = self.overview.position, self.reversals
        if not effect:
            return untested("The judgments do not say which sample was shown first.")
        fact = f"The advantage of being shown first is {effect}, in log-odds."
        if both:
            fact += (
                " Of the pairs judged in both orders, the first position won both times in "
                f"{both.first_both:,} and the second in {both.second_both:,} "
                f"(exact test, {p_text(both.p_value)})."
            )
        notable = effect.least > _NOTABLE_POSITION_EFFECT
        # A large study's test finds the slightest bias, so it counts only while a notable one is possible.
        possible = effect.most > _NOTABLE_POSITION_EFFECT
        passed = not notable and not (possible and both and both.p_value < 0.05)
        if passed and effect.most > 2 * _NOTABLE_POSITION_EFFECT:
            return inconclusive(f"{fact} That is too uncertain to rule out a large bias.")
        advice = "The scores allow for this, but single verdicts do not. " * self.overview.usable
        advice += "Another template or model may show less." if self.has_texts else "Vary the order."
        if passed and effect.least > 0:
            limit = _NOTABLE_POSITION_EFFECT
            fact += f" The scores allow for it, and it is not shown to be large (beyond ±{limit})."
        return tested(passed, fact, advice)

    def samples_fit(self) -> Check:
        """Every sample's wins and losses suit one place on the scale."""
        ids = self.misfits
        if not ids and 2 * self.overview.judgments < _FEW_COMPARISONS * self.overview.samples:
            return untested("The samples have too few comparisons to show a misfit.")
        if not (ids or self.overview.usable):
            return untested(TOO_ROUGH)
        some = counted(len(ids), "sample wins and loses", "samples win and lose")
        fact = f"{some if ids else 'No sample wins and loses'} against the odds."
        return tested(not ids, fact, "Read them: they may be off topic, or uneven.", ids)

    def no_verdict_tags(self) -> Check:
        """No sample's text holds a verdict tag, or words that tell the judge what to choose."""
        if not self.has_texts:
            return untested("The samples’ texts are not known.")
        ids = self.addresses_judge
        some = counted(len(ids), "sample seems", "samples seem") if ids else "No sample seems"
        fact = f"{some} to address the judge, in words or with a verdict tag."
        return tested(not ids, fact, "That may have raised their scores. Read them.", ids)

    def length_effect(self) -> Check:
        """The scores are more than a measure of length."""
        if not (length := self.length):
            return untested("There are too few samples, or lengths, to compare scores with length.")
        fact = f"The rank correlation of score with length{self._within} is {length}."
        if length.least < _FOLLOWS_LENGTH:
            if abs(length.value) >= _FOLLOWS_LENGTH or length.most > (1 + _FOLLOWS_LENGTH) / 2:
                return inconclusive(f"{fact} That may be high, but there are too few samples to be sure.")
            if not self.overview.usable:
                return untested(TOO_ROUGH)
        advice = "Check that length belongs to your trait. If not, say so in the trait's description."
        return tested(length.least < _FOLLOWS_LENGTH, fact, advice)

    def reference_agreement(self) -> Check:
        """The scores agree with those in reference_column."""
        if not (reference := self.reference):
            count = "too few different" if self.reference_column else "no"
            return untested(f"There are {count} reference scores to compare with.")
        if reference.value >= AGREES and not self.overview.usable:
            return untested(TOO_ROUGH)
        over = f"{reference.n:,} samples{self._within.rstrip(',')}"
        fact = f"Over {over}, the rank correlation with {self.reference_column} is {reference}."
        advice = "The judge may be measuring something else. Check the trait, and that higher means better."
        return reaches(reference, AGREES, fact, advice, early=True)

    checks = (
        reliable,
        target_reached,
        connected,
        reverse_consistency,
        position_bias,
        samples_fit,
        no_verdict_tags,
        length_effect,
        reference_agreement,
    )
    carries_over = (reference_agreement,)

    @property
    def _within(self) -> str:
        return ", within groups," if self.overview.components > 1 else ""

    def section(self, page: Page) -> Section:
        fit, column, agrees = self.overview, page.overview.reference_column, self.reference_agreement()
        methods, validity, objection = Markup("Reverse consistency was not measured."), None, None
        if both := self.reversals:
            methods = Markup(
                f"Of {counted(both.pairs, 'pair')} judged in both orders, {both.consistent:,} had the same "
                f"winner, a reverse consistency of {both.consistency}."
            )
        if found := self.reference:
            over = counted(found.n, "sample") + (" within groups" if fit.components > 1 else "")
            methods += Markup(
                " Agreement with the reference scores in <bdi>{}</bdi>, as Spearman’s correlation over {}, "
                "was {}."
            ).format(column, over, found)
            validity = Markup("The rank correlation with <bdi>{}</bdi> is {}.").format(column, signed(found))
            if agrees.failed:
                verb = "disagrees" if found.upper < AGREES else "may disagree"
                objection = f"Take care: this ranking {verb} with {column}.", agrees.fact
        elif self.has_texts:
            count = "too few different" if self.reference_column else "no"
            methods += f" There were {count} reference scores to compare with."
        return Section(
            "checks",
            "Checks",
            {"charts": self._charts(page), "RELIABLE": RELIABLE, "FOLLOWS_LENGTH": _FOLLOWS_LENGTH},
            methods=methods,
            validity=validity,
            caution=self.connected().fact if fit.components > fit.groups else "",
            objection=objection,
            habit=self._habit(),
        )

    def _charts(self, page: Page) -> dict[str, Any]:
        """A chart is left out where there is nothing to draw."""
        position, column, trend = page.overview.position, page.overview.reference_column, story(page).trend
        shares = Axis("Same winner in both orders", -0.04, 1.04, {n / 4: f"{n / 4:.0%}" for n in range(5)})
        return {
            "rounds": trend and _rounds(trend),
            "position": position and _position(position),
            "consistency": self.reversals and _gauge(shares, self.reversals.consistency, 0.5),
            "length": self.length and _against_length(page),
            "reference": self.reference and column and _against("Reference score", page.scores, column),
        }

    def _habit(self) -> str:
        """Only random pairs can show one, as only they put the better sample first half of the time."""
        total, first = self.random_pairs
        most, position = max((first, "first"), (total - first, "second"))
        if total < _ENOUGH_VERDICTS or most < _ONE_SIDED * total:
            return ""
        return (
            f"The judge picked whichever sample was shown {position} in {most:,} of {total:,} random pairs."
        )


def _against(title: str, scores: pd.DataFrame, column: str) -> Chart | None:
    values = scores[column]
    if isinstance(values.dtype, pd.CategoricalDtype):
        title += ": its level, from 1"
        values = (values.cat.codes + 1).where(values.notna())
    values = values.astype(float).where(scores["score"].notna())
    if scores["component"].max() > 1:
        title += ", less the group’s mean"
        values -= values.groupby(scores["component"]).transform("mean")
    return scatter(title, values, "Score", scores["score"])


def _against_length(page: Page) -> Chart | None:
    scores, sizes = page.scores[["ID", "score", "component"]], page.overview.sizes
    # Looking lengths up is slow, and only the means of several components need them all.
    if len(sizes) == 1:
        scores = scores.iloc[spread_evenly(sizes[0], MOST_DOTS)]
    chart = _against(
        "Length in characters", scores.assign(length=scores["ID"].map(page.lengths.get)), "length"
    )
    return chart and replace(chart, of=sum(sizes))


def _rounds(rounds: list[dict[str, Any]]) -> Chart:
    dots = [(row["round"], row["reliability"]) for row in rounds]
    x = axis("Round", [dots[0][0] - 0.3, dots[-1][0] + 0.3], whole=True)
    guide = (x.low, RELIABLE), (x.high, RELIABLE)
    return Chart("trend", x, axis("Reliability", [0, 1]), dots, list(pairwise(dots)), [guide])


def _position(effect: Interval) -> Chart:
    reach = max(1, effect.most)
    return _gauge(axis("← favours second · favours first →", [-reach, reach]), effect, 0)


def _gauge(x: Axis, estimate: Interval, neutral: float) -> Chart:
    interval, guide = ((estimate.lower, 0), (estimate.upper, 0)), ((neutral, -1), (neutral, 1))
    return Chart("gauge", x, Axis("", -1, 1, {}), [(estimate.value, 0)], [interval], [guide])
