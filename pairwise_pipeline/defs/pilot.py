"""The pilot. It is a job and not an asset, so that Materialize all does not buy one."""

import dagster as dg
from pydantic import Field

from pairwise_pipeline.defs.metadata import tidy
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.steps.intake.consent import require_own_ledger
from pairwise_pipeline.steps.pilot import choose_pilot, pilot_results, run_pilot
from pairwise_pipeline.steps.sending.recover import recover


class PilotConfig(dg.Config):
    pairs: int = Field(5, ge=1, le=500, description="Pairs to ask, each in both orders.")


@dg.op(out=dg.Out(dg.Nothing))
def pilot(context: dg.OpExecutionContext, config: PilotConfig, studies: Studies) -> None:
    """The answers may quote the texts, so only their figures go into Dagster's history."""
    with studies.open(context) as study:
        require_own_ledger(study)
        recover(study)
        choose_pilot(study, config.pairs)
        run_pilot(study)
        tried = pilot_results(study)
        figures = {name: tidy(value) for name, value in vars(tried).items() if name != "answers"}
        context.add_output_metadata({"requests": len(tried.answers), **figures})
        if not tried.parsed:
            raise NoVerdict("No answer held a verdict. `pairwise pilot` shows the answers.")


class NoVerdict(Stopped):
    """The pilot was asked and answered, and brought nothing usable."""


@dg.job(partitions_def=study_partitions, executor_def=dg.in_process_executor)
def pilot_study() -> None:
    """Ask a few pairs live, at the full price, before the study starts. The study reuses the answers."""
    pilot()
