"""The Dagster code location."""

import os
import warnings

import dagster as dg

# Checks by partition and table previews work, but Dagster has yet to call them stable.
warnings.filterwarnings("ignore", ".*(partitions_def|[Tt]able)", dg.PreviewWarning)
warnings.filterwarnings("ignore", ".*[Tt]able", dg.BetaWarning)


def pipeline(studies: str | None = None) -> dg.Definitions:
    """The whole pipeline, without an executor, so that it can be merged into any code location."""
    from pairwise_pipeline.defs import assets, jobs, pilot, schedules, sensors
    from pairwise_pipeline.defs.resources import Studies

    return dg.Definitions(
        assets=dg.load_assets_from_package_module(assets),
        asset_checks=dg.load_asset_checks_from_package_module(assets),
        jobs=[*jobs.ALL, pilot.pilot_study],
        sensors=[sensors.study_sensor, sensors.batch_sensor, sensors.expired_batch_sensor],
        schedules=[schedules.refresh_schedule],
        resources={"studies": Studies(folder=studies or os.environ.get("PAIRWISE_STUDIES") or "studies")},
    )


defs = dg.Definitions.merge(pipeline(), dg.Definitions(executor=dg.in_process_executor))
