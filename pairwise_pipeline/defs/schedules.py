"""The daily refresh."""

import dagster as dg

from pairwise_pipeline.defs import jobs
from pairwise_pipeline.defs.resources import Studies
from pairwise_pipeline.defs.runs import AGREE_TAG, EDITS
from pairwise_pipeline.policy.approval import barred
from pairwise_pipeline.study.study import OpenStudy


@dg.schedule(
    job=jobs.run_study,
    tags={AGREE_TAG: EDITS},
    cron_schedule="0 6 * * *",
    default_status=dg.DefaultScheduleStatus.STOPPED,
    description="Can spend money: while it is on, it agrees each day to the new and edited samples of every "
    "started study, and buys their comparisons without asking, up to each study's budget.",
)
def refresh_schedule(
    context: dg.ScheduleEvaluationContext, studies: Studies
) -> list[dg.RunRequest] | dg.SkipReason:
    requests = []
    for name in studies.registered(context.instance):
        try:
            if studies.has_ledger(name):
                with OpenStudy(studies.path(name)) as study:
                    if not barred(study, study.snapshot()):
                        requests.append(dg.RunRequest(run_key=name, partition_key=name))
        except Exception:  # One study's fault must not stop the others.
            context.log.exception(f"{name} could not be looked at.")
    return requests or dg.SkipReason("No study is started and free to go on.")
