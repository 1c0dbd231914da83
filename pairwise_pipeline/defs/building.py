"""What a study's assets and checks are built from."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import dagster as dg

from pairwise_pipeline.defs.metadata import Metadata, tidy
from pairwise_pipeline.defs.resources import study_partitions
from pairwise_pipeline.defs.runs import GROUP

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


def study_checks(
    asset: dg.AssetsDefinition, descriptions: Mapping[str, str | None], step: str | None = None
) -> Callable[[Callable[..., Any]], dg.AssetChecksDefinition]:
    """Decorates a function that yields the results of these checks, as one step."""
    specs = [
        dg.AssetCheckSpec(name, asset=asset, description=description, partitions_def=study_partitions)
        for name, description in descriptions.items()
    ]
    return dg.multi_asset_check(name=step, specs=specs, can_subset=True)
