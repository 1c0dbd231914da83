"""What follows from the scores: grades with the list for review, and the audit."""

from collections.abc import Iterator

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.building import (
    CheckContext,
    Context,
    Result,
    check_results,
    result,
    skipped_checks,
    study_asset,
    study_checks,
)
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.report.audit import AUDIT_CHECKS
from pairwise_pipeline.report.checks import Summary
from pairwise_pipeline.report.grades import GRADE_CHECKS
from pairwise_pipeline.results.decisions import decision_checks
from pairwise_pipeline.study.study import Study


def _table(study: Study, written: Summary, name: str, first: str, private: str) -> show.Metadata:
    """The table, or an empty one if the study does not use it."""
    if f"{name}.parquet" in written["files"]:
        return show.result_table(study, name, private=[private])
    return show.table(0, {first: "string"}, [], study.results)


@study_asset(deps=["scores"], kinds=show.TABLE_KINDS)
def grades(context: Context, studies: Studies) -> Result:
    """One row per sample that a person should read, with the grade boundaries and their agreement.

    Each sample's own grade is a column of `scores`.
    """
    with studies.open(context) as study:
        now, written = publish(study, "grades")
        found, figures = written["grades"], {}
        if found.get("counts"):
            figures = {"boundaries": found["boundaries"], "samples_per_grade": found["counts"]}
            for name in ("qwk", "exact", "adjacent") if found["agreement"] else ():
                figures[name] = found["agreement"][name]["value"]
        return result(
            show.file_version(study, "grades"),
            figures,
            skipped_checks({check.__name__: check(found) for check in GRADE_CHECKS}),
            _table(study, written, "review", "ID", private="detail"),
            provisional=now.provisional,
        )


@study_asset(deps=["scores"], kinds=show.TABLE_KINDS)
def audit(context: Context, studies: Studies) -> Result:
    """One row for length and for each group of audit_columns: the judge's bias, against people's marks."""
    with studies.open(context) as study:
        now, written = publish(study, "audit")
        found = {check.__name__: check(written["audit"]) for check in AUDIT_CHECKS}
        return result(
            show.file_version(study, "audit"),
            skipped_checks(found),
            _table(study, written, "audit", "factor", private="level"),
            provisional=now.provisional,
        )


def _results(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    with studies.open(context) as study:
        return check_results(context, decision_checks(study.ledger.outputs()))


@study_checks(grades, {check.__name__: check.__doc__ for check in GRADE_CHECKS})
def grade_checks(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    yield from _results(context, studies)


@study_checks(audit, {check.__name__: check.__doc__ for check in AUDIT_CHECKS})
def audit_checks(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    yield from _results(context, studies)
