"""The one list of analyses, and all that they found. Every front reads its checks and figures from here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from inspect import getfile
from pkgutil import resolve_name
from typing import Any, cast

import msgspec
import pandas as pd

from pairwise_pipeline.analyses.base import Analysis, Options, Others, Result, restore
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.report.checks import TOO_ROUGH, Check, Standing, tested, untested
from pairwise_pipeline.report.contents import Overview, Page
from pairwise_pipeline.report.frame import template_of
from pairwise_pipeline.report.page import render

# In the order of their checks, columns and sections.
_LISTED = (
    "checks.result:Diagnostics",
    "shortlist:Shortlist",
    "grades.result:Grades",
    "growth:Growth",
    "review:Review",
    "audit.result:Audit",
    "systems.result:Systems",
    "groups:Groups",
    "people:People",
    "raters:Judges",
)
ANALYSES: list[Analysis] = [resolve_name(f"{__package__}.{name}") for name in _LISTED]
_INHERITED = "An earlier study on this scale failed a check, and that carries over."
_INHERITED_ADVICE = (
    "That carries over, since this study has the same judge and scale. Marks of its own would test it afresh."
)


@dataclass(frozen=True)
class Findings:
    overview: Overview = field(default_factory=Overview)
    results: dict[Analysis, Result] = field(default_factory=dict)

    def get[R: Result](self, analysis: type[R]) -> R | None:
        return cast(R | None, self.results.get(analysis))

    @property
    def columns(self) -> dict[str, Any]:
        return {name: each for result in self.results.values() for name, each in result.columns.items()}

    @property
    def tables(self) -> dict[str, pd.DataFrame | None]:
        """Every table that an analysis can have, with None for those that these scores do not."""
        made = {name: each for result in self.results.values() for name, each in result.tables.items()}
        return {name: made.get(name) for analysis in ANALYSES for name in analysis.table_names}

    def checks(self, complete: bool = True) -> dict[str, Check]:
        """Every check, by name. An unfinished study's next step takes the place of some advice."""
        found, inherited = {}, self.overview.inherited
        for analysis in ANALYSES:
            result = self.results.get(analysis)
            why_not = analysis.absent if self.overview.judgments else "There are no judgments yet."
            for test in analysis.checks:
                check = test(result) if result else untested(why_not, applies=False)
                if check.outcome == Standing.PASSED and self._is_unusable(analysis):
                    check = untested(TOO_ROUGH)
                if check.outcome == Standing.NOT_TESTED and (fact := inherited.get(test.__name__)):
                    check = tested(False, fact, _INHERITED_ADVICE, caution=_INHERITED)
                found[test.__name__] = replace(check, advice="") if check.early and not complete else check
        return found

    def lines(self) -> list[str]:
        usable = (result for analysis, result in self.results.items() if not self._is_unusable(analysis))
        return [line for result in usable for line in result.lines()]

    def _is_unusable(self, analysis: Analysis) -> bool:
        return analysis.needs_ranking and not self.overview.usable

    def carried_over(self, study: str) -> dict[str, str]:
        """The failures that a later study on this one's scale inherits, in the words that it will use."""
        checks, inherited = self.checks(), self.overview.inherited
        names = (test.__name__ for analysis in ANALYSES for test in analysis.carries_over)
        failed = {name: checks[name].fact for name in names if checks[name].failed}
        return {
            n: fact if fact == inherited.get(n) else f"From {study}: {fact}" for n, fact in failed.items()
        }

    def report(self, page: Page) -> bytes:
        sections = []
        for analysis, result in self.results.items():
            if section := result.section(page):
                template = section.template or template_of(getfile(analysis))
                values, unusable = {"found": result, **section.values}, self._is_unusable(analysis)
                sections.append(replace(section, template=template, values=values, unusable=unusable))
        checks = {name: replace(check, personal="") for name, check in self.checks(page.complete).items()}
        return render(page, sections, checks)

    def stored(self) -> dict[str, Any]:
        """As JSON, without the columns and tables."""
        parts = [self.overview, *(replace(each, columns={}, tables={}) for each in self.results.values())]
        named = {type(part).__name__: part for part in parts}
        return dict(msgspec.to_builtins(named, enc_hook=lambda array: array.tolist()))

    @staticmethod
    def load(stored: dict[str, Any]) -> Findings:
        results = {each: restore(stored[each.__name__], each) for each in ANALYSES if each.__name__ in stored}
        return Findings(restore(stored["Overview"], Overview), results)


def analyse(scores: Scores, options: Options, analyses: Sequence[Analysis] = ANALYSES) -> Findings:
    overview, others = Overview.of(scores), Others(scores, options)
    if not scores.component.any():
        return Findings(overview)
    if options.old_scale:
        overview = replace(overview, inherited=options.old_scale.failed)
    return Findings(overview, {each: result for each in analyses if (result := others.get(each))})
