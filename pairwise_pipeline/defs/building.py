"""What a study's assets and checks are built from."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import dagster as dg

from pairwise_pipeline.defs.metadata import Metadata, tidy
from pairwise_pipeline.defs.resources import study_partitions
from pairwise_pipeline.defs.runs import GROUP
from pairwise_pipeline.report.checks import Finding, Outcome

_SAMPLES_NAMED = 50

Context = dg.AssetExecutionContext
CheckContext = dg.AssetCheckExecutionContext
Result = dg.MaterializeResult[Any]
study_asset = partial(dg.asset, partitions_def=study_partitions, group_name=GROUP)


def result(version: str, *parts: Metadata, **more: Any) -> Result:
    """`version` is a digest of the asset's content, so that "unsynced" means that an input has changed."""
    metadata = {name: tidy(value) for part in (*parts, more) for name, value in part.items()}
    # The UI keeps this order, and a table would push the figures off the screen.
    metadata = dict(sorted(metadata.items(), key=lambda entry: isinstance(entry[1], dg.TableMetadataValue)))
    return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(version))


def skipped_checks(found: Mapping[str, Finding]) -> Metadata:
    """Dagster has no place for the reason on a check that it shows as skipped."""
    reasons = {name: finding.fact for name, finding in found.items() if finding.outcome == Outcome.NOT_TESTED}
    return {"skipped_checks": reasons} if reasons else {}


def study_checks(
    asset: dg.AssetsDefinition, descriptions: Mapping[str, str | None]
) -> Callable[[Callable[..., Any]], dg.AssetChecksDefinition]:
    """Decorates a function that yields the results of these checks, as one step."""
    specs = [
        dg.AssetCheckSpec(name, asset=asset, description=description, partitions_def=study_partitions)
        for name, description in descriptions.items()
    ]
    return dg.multi_asset_check(specs=specs, can_subset=True)


def check_results(context: CheckContext, found: Mapping[str, Finding]) -> Iterator[dg.AssetCheckResult]:
    """A finding only warns. One that could not be tested gets no result, which Dagster shows as skipped."""
    selected = {key.name for key in context.selected_asset_check_keys}
    for name, finding in found.items():
        if name in selected and finding.outcome != Outcome.NOT_TESTED:
            yield dg.AssetCheckResult(
                check_name=name,
                passed=not finding.failed,
                severity=dg.AssetCheckSeverity.WARN,
                description=finding.message,
                metadata={"samples": ", ".join(finding.samples[:_SAMPLES_NAMED])} if finding.samples else {},
            )
