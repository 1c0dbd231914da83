"""The judges of one trait: each against the same marks, and all together as a panel."""

import numpy as np

from pairwise_pipeline.analyses.audit.result import Audit
from pairwise_pipeline.analyses.checks.result import AGREES
from pairwise_pipeline.analyses.findings import Findings, analyse
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.comparison.paired import Candidate, Judged
from pairwise_pipeline.comparison.panel import Panel, combine
from pairwise_pipeline.comparison.siblings import Sibling
from pairwise_pipeline.publish.scores import options_of, samples_of
from pairwise_pipeline.ranking.correlation import correlation
from pairwise_pipeline.ranking.model import Bools, Floats, Ints
from pairwise_pipeline.ranking.scores import Scores
from pairwise_pipeline.study.study import OpenStudy

PEOPLE = "people’s judgments"


def marker_of(judges: list[Sibling]) -> tuple[Sibling, Judged | None]:
    """The first study that has people's marks or judgments, and those. All judges are held against them."""
    for each in judges:
        if np.isfinite(marks := each.column("mark")).any():
            name = each.findings.overview.reference_column or ""
            return each, Judged(name, marks, np.zeros(len(marks), np.int64))
        if np.isfinite(scores := each.column("people_score")).any():
            return each, Judged(PEOPLE, scores, each.numbers("people_component"))
    return judges[0], None


def candidate(judge: Sibling, people: Judged) -> Candidate:
    fit, own, fault = judge.findings.overview, judge.judged, ""
    found = correlation(own.values, people.values, own.scale, people.scale)
    # People's scores from a few verdicts can be too rough for any judge to correlate well with them.
    if found and found.upper < (AGREES if people.name != PEOPLE else 0):
        fault = f"its correlation with {people.name} is only {found}"
    if not fit.usable:
        fault = f"its reliability is only {fit.reliability:.2f}"
    return Candidate(judge.status.spent_usd, fault)


def combined(
    judges: list[Sibling], groups: Ints | None, marker: Sibling, people: Judged | None
) -> tuple[Panel, Scores, Findings]:
    """The panel, graded and audited under the settings of `marker`."""
    # A score on an anchored scale is not centred on zero, as the panel needs it to be.
    centred = [(score := each.column("score")) - np.nanmean(score) for each in judges]
    panel = combine(
        centred, [each.column("se") for each in judges], groups, people.values if people else None
    )
    judged = np.any([each.judged.scale > 0 for each in judges], axis=0)
    return panel, *graded(marker, panel.score, panel.variance, judged, groups)


def graded(
    marker: Sibling, score: Floats, variance: Floats, judged: Bools, groups: Ints | None
) -> tuple[Scores, Findings]:
    """Scores that were made from several studies', graded and audited under the settings of `marker`."""
    ids, spread = marker.samples.index, score[judged].var()
    with OpenStudy(marker.folder) as study:
        options, known = options_of(study), samples_of(study, ids)
    scores = Scores(
        score=np.nan_to_num(score),
        se=np.sqrt(variance),
        variance=variance,
        position=None,
        position_se=None,
        reliability=float(spread / (spread + variance[judged].mean())),
        converged=True,
        component=judged * (1 if groups is None else groups + 1),
        group=groups,
        ids=ids,
        **known,
    )
    return scores, analyse(scores, options, [Grades, Audit])
