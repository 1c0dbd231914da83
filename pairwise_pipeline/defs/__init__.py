"""The Dagster assets, checks, jobs, sensors, schedule and resource."""
