"""Asset checks. Only a repeated id is an error: the rest are findings about results that still stand."""

from collections.abc import Iterator

import dagster as dg

from pairwise_pipeline.defs import assets
from pairwise_pipeline.defs.metadata import progress
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.report.checks import CHECKS, run_checks
from pairwise_pipeline.results.publish import publish

WARN = dg.AssetCheckSeverity.WARN
_SAMPLES_SHOWN = 50


def _spec(name: str, asset: dg.AssetsDefinition, description: str | None) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(name, asset=asset, description=description, partitions_def=study_partitions)


@dg.multi_asset_check(
    specs=[
        _spec("complete", assets.judgments, "Every planned request has a verdict."),
        _spec("unique_ids", assets.judgments, "No custom_id stands for two judgments."),
    ],
    can_subset=True,
)
def judgment_checks(
    context: dg.AssetCheckExecutionContext, studies: Studies
) -> Iterator[dg.AssetCheckResult]:
    with studies.open(context) as study:
        now, table = publish(study, "judgments")
    repeated = table["rows"] - table["distinct_ids"]
    advice = "" if now.state == "complete" else " The results are provisional; next_step says what follows."
    results = [
        dg.AssetCheckResult(
            check_name="complete",
            passed=now.state == "complete",
            severity=WARN,
            description=f"{now.answered:,} of {now.planned:,} requests are answered.{advice}",
            metadata=progress(now),
        ),
        dg.AssetCheckResult(
            check_name="unique_ids",
            passed=not repeated,
            description=f"{repeated:,} ids are repeated. Restore .pairwise from a backup."
            if repeated
            else None,
            metadata=table,
        ),
    ]
    selected = {key.name for key in context.selected_asset_check_keys}
    yield from (result for result in results if result.check_name in selected)


@dg.multi_asset_check(
    specs=[_spec(check.__name__, assets.scores, check.__doc__) for check in CHECKS], can_subset=True
)
def score_checks(context: dg.AssetCheckExecutionContext, studies: Studies) -> Iterator[dg.AssetCheckResult]:
    with studies.open(context) as study:
        now, summary = publish(study, "scores")
    found = run_checks(summary, complete=not now.provisional)
    for key in context.selected_asset_check_keys:
        finding = found[key.name]
        passed, message, samples = not finding.failed, finding.message, finding.samples
        named = {"samples": ", ".join(samples[:_SAMPLES_SHOWN])} if samples else {}
        yield dg.AssetCheckResult(
            check_name=key.name, passed=passed, severity=WARN, description=message, metadata=named
        )
