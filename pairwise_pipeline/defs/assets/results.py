"""The judgments, the scores and the report. Their checks read the ledger, and write nothing."""

from collections.abc import Iterator
from dataclasses import replace

import dagster as dg

from pairwise_pipeline.analyses.audit.result import Audit
from pairwise_pipeline.analyses.findings import ANALYSES, Findings
from pairwise_pipeline.analyses.grades.result import Grades
from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.assets.batches import batch_results, retry_batches
from pairwise_pipeline.defs.assets.planning import as_planned
from pairwise_pipeline.defs.building import CheckContext, Context, Result, result, study_asset, study_checks
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.gradebook import GRADEBOOK
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.publish.scores import findings_of
from pairwise_pipeline.report.checks import Check, Standing
from pairwise_pipeline.study.study import OpenStudy

_SAMPLES_NAMED = 50
_RANKS_SHOWN = 100


@study_asset(deps=[batch_results, retry_batches], kinds=show.TABLE_KINDS)
def judgments(context: Context, studies: Studies) -> Result:
    """One row per answered request, with its verdict, usage and cost."""
    with studies.open(context) as study:
        now, _ = publish(study, "judgments")
        return result(
            show.file_version(study, "judgments.parquet"),
            show.result_table(study, "judgments", private=["content", "thoughts"]),
            show.progress(now),
            provisional=now.provisional,
        )


@study_checks(
    judgments,
    {
        "complete": "Every planned request has a verdict.",
        "unique_ids": "No custom_id stands for two judgments.",
    },
)
def judgment_checks(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    with studies.open(context) as study:
        now, written = status(study), study.ledger.outputs().get("judgments")
    table = written.summary if written else {}
    selected = {key.name for key in context.selected_asset_check_keys}
    if "complete" in selected:
        answered = f"{now.answered:,} of {now.planned:,} requests are answered."
        yield dg.AssetCheckResult(
            check_name="complete",
            passed=bool(now.answered) and not now.provisional,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"{answered} {now.next_step}" if now.provisional else answered,
            metadata=show.progress(now),
        )
    if "unique_ids" in selected and table.get("rows"):
        repeated = table["rows"] - table["distinct_ids"]
        fault = f"{repeated:,} ids are repeated. Restore .pairwise from a backup."
        yield dg.AssetCheckResult(
            check_name="unique_ids",
            passed=not repeated,
            description=fault if repeated else None,
            metadata={name: table[name] for name in ("rows", "distinct_ids")},
        )


def _checks_of(asset: str, found: Findings, now: Status) -> dict[str, Check]:
    checks = found.checks(complete=not now.provisional)
    return {t.__name__: checks[t.__name__] for each in ANALYSES if each.asset == asset for t in each.checks}


def _analysed(context: Context, study: OpenStudy, asset: str) -> tuple[Findings, str, show.Metadata]:
    """Bring the scores and all their analyses up to date. Returns the asset's version and shared metadata."""
    # This takes in new marks, which buy nothing and so need no consent.
    with as_planned(context, study):
        pass
    now, found = publish(study, "scores")[0], findings_of(study)
    tables = [asset, *(name for each in ANALYSES if each.asset == asset for name in each.table_names)]
    shared: show.Metadata = {"provisional": now.provisional, "simulated": now.simulated}
    # Dagster has no place for the reason on a check that it shows as skipped.
    checks = _checks_of(asset, found, now).items()
    if skipped := {name: check.fact for name, check in checks if check.outcome == Standing.NOT_TESTED}:
        shared["skipped_checks"] = skipped
    return found, show.file_version(study, *(f"{name}.parquet" for name in tables)), shared


@study_asset(deps=[judgments], kinds=show.TABLE_KINDS)
def scores(context: Context, studies: Studies) -> Result:
    """One row per sample, best first, with its score, its 95% interval and its range of ranks."""
    with studies.open(context) as study:
        found, version, shared = _analysed(context, study, "scores")
        fit, figures = found.overview, show.Metadata()
        if fit.position:
            figures = {
                "ranking": show.ranking(study),
                "reliability": fit.reliability,
                "position_effect": fit.position.value,
            }
        table = show.result_table(study, "scores", private=fit.sample_columns, rows=_RANKS_SHOWN)
        return result(version, figures, table, shared)


@study_asset(deps=[scores], kinds=show.TABLE_KINDS)
def grades(context: Context, studies: Studies) -> Result:
    """Grades the samples, and lists one row per sample that a person should read.

    Each sample's own grade goes into the table of scores, and into the gradebook.
    """
    with studies.open(context) as study:
        found, version, shared = _analysed(context, study, "grades")
        figures: show.Metadata = {}
        if (graded := found.get(Grades)) and graded.grading:
            columns = {"grade": "string", "lowest_score": "float", "samples": "int", "marked": "int"}
            rows = zip(graded.levels, graded.lowest_scores, graded.counts, graded.marked, strict=True)
            figures = {
                "boundaries": show.preview(
                    columns, [dict(zip(columns, row, strict=True)) for row in rows][::-1]
                )
            }
            if tested := graded.accuracy:
                figures |= {name: getattr(tested, name).value for name in ("qwk", "exact", "adjacent")}
        written = study.ledger.outputs()["scores"].summary
        figures["grades_changed"] = written.get("grades_changed", 0)
        if GRADEBOOK in written["files"]:
            figures["gradebook"] = dg.MetadataValue.path(str(study.results / GRADEBOOK))
        private = ["detail", *found.overview.sample_columns]
        return result(version, figures, show.result_table(study, "review", private), shared)


@study_asset(deps=[scores], kinds=show.TABLE_KINDS)
def audit(context: Context, studies: Studies) -> Result:
    """One row for length and for each group of audit_columns: the judge's bias, against people's marks."""
    with studies.open(context) as study:
        found, version, shared = _analysed(context, study, "audit")
        rows = audited.anonymous_rows() if (audited := found.get(Audit)) else []
        columns = {"who": "string", "marked": "int", "finding": "string", "flagged": "bool"}
        return result(version, show.table(len(rows), columns, rows, study.results / "audit.csv"), shared)


def _analysis_checks(asset: dg.AssetsDefinition, step: str) -> dg.AssetChecksDefinition:
    """A failed check only warns. One that could not be tested gets no result, and shows as skipped."""
    name = asset.key.path[-1]
    described = {
        test.__name__: test.__doc__ for each in ANALYSES if each.asset == name for test in each.checks
    }

    @study_checks(asset, described, step)
    def checks(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
        with studies.open(context) as study:
            found = _checks_of(name, findings_of(study), status(study))
        for key in context.selected_asset_check_keys:
            if (check := found[key.name]).outcome != Standing.NOT_TESTED:
                yield dg.AssetCheckResult(
                    check_name=key.name,
                    passed=not check.failed,
                    severity=dg.AssetCheckSeverity.WARN,
                    description=replace(check, private="", personal="").message,
                    metadata={"samples": ", ".join(check.samples[:_SAMPLES_NAMED])} if check.samples else {},
                )

    return checks


score_checks = _analysis_checks(scores, "score_checks")
grade_checks = _analysis_checks(grades, "grade_checks")
audit_checks = _analysis_checks(audit, "audit_checks")


@study_asset(deps=[scores, grades, audit])
def report(context: Context, studies: Studies) -> Result:
    """One self-contained HTML page. To open it, copy `address` into the browser's address bar.

    Its rows here are the checks that it opens with.
    """
    with studies.open(context) as study:
        now, page = publish(study, "report")
        path = study.results / "report.html"
        rows = [
            {
                "check": name,
                "outcome": found.outcome,
                "message": replace(found, private="", personal="").message,
            }
            for name, found in findings_of(study).checks(complete=not now.provisional).items()
        ]
        return result(
            show.file_version(study, "report.html"),
            {"address": dg.MetadataValue.path(path.as_uri())},
            show.table(len(rows), dict.fromkeys(rows[0], "string"), rows, path),
            show.progress(now),
            bytes=page["bytes"],
            provisional=now.provisional,
        )
