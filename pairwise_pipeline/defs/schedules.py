"""The daily refresh."""

import dagster as dg

from pairwise_pipeline.defs import jobs
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.policy.approval import barred
from pairwise_pipeline.study.study import Study


@dg.schedule(job=jobs.run_study, cron_schedule="0 6 * * *", default_status=dg.DefaultScheduleStatus.STOPPED)
def refresh_schedule(
    context: dg.ScheduleEvaluationContext, studies: Studies
) -> list[dg.RunRequest] | dg.SkipReason:
    """Picks up new and edited samples in the studies that a person has started, within their budgets."""
    registered = context.instance.get_dynamic_partitions(str(study_partitions.name))
    requests = []
    for name in sorted(set(studies.names()).intersection(registered)):
        try:
            if studies.has_ledger(name):
                with Study(studies.path(name)) as study:
                    if not barred(study, study.snapshot()):
                        requests.append(dg.RunRequest(run_key=name, partition_key=name))
        except Exception:  # One study's fault must not stop the others.
            context.log.exception(f"{name} could not be looked at.")
    return requests or dg.SkipReason("No study is started and free to go on.")
