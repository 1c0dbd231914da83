"""The judgments, the scores and the report. Their checks read the ledger, and write nothing."""

from collections.abc import Iterator

import dagster as dg

from pairwise_pipeline.defs import metadata as show
from pairwise_pipeline.defs.assets.batches import batch_results, retry_batches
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
from pairwise_pipeline.defs.plot import ranking_plot
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.policy.status import Status, status
from pairwise_pipeline.publish.outputs import publish, read_result, written_summary
from pairwise_pipeline.report.checks import CHECKS, Finding, run_checks
from pairwise_pipeline.results.decisions import decision_checks
from pairwise_pipeline.study.study import Study

_RANKS_SHOWN = 100


@study_asset(deps=[batch_results, retry_batches], kinds=show.TABLE_KINDS)
def judgments(context: Context, studies: Studies) -> Result:
    """One row per answered request, with its verdict, usage and cost."""
    with studies.open(context) as study:
        now, _ = publish(study, "judgments")
        return result(
            show.file_version(study, "judgments"),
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
        now, table = status(study), written_summary(study, "judgments")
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
            metadata=table,
        )


def _findings(study: Study, now: Status) -> dict[str, Finding]:
    return run_checks(written_summary(study, "scores"), complete=not now.provisional)


@study_asset(deps=[judgments], kinds=show.TABLE_KINDS)
def scores(context: Context, studies: Studies) -> Result:
    """One row per sample, best first, with its score, its 95% interval and its range of ranks."""
    with studies.open(context) as study:
        now, fit = publish(study, "scores")
        figures: show.Metadata = {}
        if fit["judgments"]:
            figures = {
                "ranking": ranking_plot(read_result(study, "scores", ["score", "lower", "upper"])),
                "reliability": fit["reliability"],
                "position_effect": fit["position"]["value"],
            }
        return result(
            show.file_version(study, "scores"),
            figures,
            show.result_table(study, "scores", private=fit["sample_columns"], rows=_RANKS_SHOWN),
            skipped_checks(_findings(study, now)),
            provisional=now.provisional,
            simulated=now.simulated,
        )


@study_checks(scores, {check.__name__: check.__doc__ for check in CHECKS})
def score_checks(context: CheckContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    with studies.open(context) as study:
        found = _findings(study, status(study))
    yield from check_results(context, found)


@study_asset(deps=[scores, "grades", "audit"])
def report(context: Context, studies: Studies) -> Result:
    """One self-contained HTML page. To open it, copy `address` into the browser's address bar.

    Its rows here are the checks that it opens with.
    """
    with studies.open(context) as study:
        now, page = publish(study, "report")
        path = study.results / "report.html"
        rows = [
            {"check": name, "outcome": found.outcome, "message": found.message}
            for name, found in (_findings(study, now) | decision_checks(study.ledger.outputs())).items()
        ]
        return result(
            show.file_version(study, "report"),
            {"address": dg.MetadataValue.path(path.as_uri())},
            show.table(len(rows), dict.fromkeys(rows[0], "string"), rows, path),
            show.progress(now),
            page,
            provisional=now.provisional,
        )
