"""One score and one grade from a rubric: a weighted total of the studies' traits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairwise_pipeline.analyses.findings import Findings
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.comparison.siblings import Sibling
from pairwise_pipeline.comparison.trait import graded
from pairwise_pipeline.errors import InputError
from pairwise_pipeline.publish.gradebook import gradebook
from pairwise_pipeline.ranking.model import Bools, Floats, Ints
from pairwise_pipeline.readers.tables.cells import series_text
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.wording import counted, listed


class Total(NamedTuple):
    # total, total_se and any grades, with a row for each sample.
    columns: pd.DataFrame
    findings: Findings
    notes: list[str]
    gradebook: bytes | None


def weighted(scores: Floats, errors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The weighted mean of the rows, each in standard deviations of its trait, and the variance of that.

    A trait's deviation is that of its error-free scores, so that one which was measured roughly is not
    stretched. Each study has noise of its own, but all shrink their scores towards the mean, and a rubric's
    traits go together. That gives two errors a covariance of up to the product of their variances.
    """
    unit = np.sqrt(np.nanvar(scores, axis=1) + np.nanmean(errors**2, axis=1))[:, None]
    share, variance = weights / weights.sum(), (errors / unit) ** 2
    covariance = (share @ variance) ** 2 - share**2 @ variance**2
    total = share @ ((scores - np.nanmean(scores, axis=1)[:, None]) / unit)
    return total, share**2 @ variance + covariance


def total_of(studies: list[Sibling], weights: Sequence[float], groups: Ints | None) -> Total:
    given = np.array(pd.to_numeric(pd.Series(list(weights)), errors="coerce"), float)
    if given.shape != (len(studies),) or not (np.isfinite(given).all() and given.min() >= 0 < given.sum()):
        raise InputError(
            f"Give {len(studies)} weights, one for each of {listed(each.name for each in studies)} in that "
            "order, as in 2,1,1. None can be negative, and one must be above 0."
        )
    counting = [each for each, weight in zip(studies, given, strict=True) if weight]
    if len({"group" in each.samples for each in counting}) > 1:
        raise InputError(
            "Some of the studies have a group_column and some do not, so their scores do not add up."
        )
    scores, errors = (
        np.array([np.where(_on_main_scale(each, groups), each.column(name), np.nan) for each in counting])
        for name in ("score", "se")
    )
    total, variance = weighted(scores, errors, given[given > 0])
    judged = np.isfinite(total)
    if judged.sum() < 2:
        raise InputError("Fewer than two samples have a score in every study, so there is no total.")
    # The first study with marks sets the grades, or else the first with any.
    with_grades = [(each, grades) for each in studies if (grades := each.findings.get(Grades))]
    grader = max(with_grades, key=lambda each: any(each[1].marked))[0] if with_grades else studies[0]
    found = graded(grader, total, variance, judged, groups)[1]
    columns = pd.DataFrame({"total": total, "total_se": np.sqrt(variance)}).join(
        pd.DataFrame(found.columns).add_prefix("total_")
    )

    shares = listed(
        f"{each.name} {weight / given.sum():.0%}" for each, weight in zip(studies, given, strict=True)
    )
    notes = [f"The total is {shares}, in standard deviations."]
    notes.append(f"Its reliability is {found.overview.reliability:.2f}.")
    data = None
    if missing := int((~judged).sum()):
        notes.append(
            f"{counted(missing, 'sample lacks', 'samples lack')} a score in some study, and so a total."
        )
    if not (grades := found.get(Grades)):
        notes.append("The total has no grades, since no study has [grades].")
    else:
        marks = " Its marks are taken as marks of the whole." * any(grades.marked)
        notes += [f"The total is graded as {grader.name} is.{marks}", *found.lines()]
        final = series_text(columns["total_final_grade"]).set_axis(grader.samples.index)
        with OpenStudy(grader.folder) as study:
            data, about = gradebook(study, final, any(each.status.simulated for each in counting))
        notes += about
    return Total(columns, found, notes, data)


def _on_main_scale(study: Sibling, groups: Ints | None) -> Bools:
    component = study.column("component")
    if groups is None or "group" not in study.samples:
        return np.asarray(component == 1)
    return np.asarray(component == pd.Series(component).groupby(groups).transform("min"))
