"""The pilot. It is a job and not an asset, so that Materialize all does not buy one."""

import dagster as dg
from pydantic import Field

from pairwise_pipeline.defs.metadata import tidy
from pairwise_pipeline.defs.resources import Studies, study_partitions
from pairwise_pipeline.errors import Stopped
from pairwise_pipeline.policy.status import is_simulated
from pairwise_pipeline.report.frame import fill
from pairwise_pipeline.steps.intake.consent import require_own_ledger
from pairwise_pipeline.steps.pairing import example_prompt
from pairwise_pipeline.steps.pilot import choose_pilot, pilot_results, run_pilot
from pairwise_pipeline.steps.sending.recover import recover
from pairwise_pipeline.table_files import write_atomically


class PilotConfig(dg.Config):
    pairs: int = Field(5, ge=1, le=500, description="Pairs to ask, each in both orders.")


@dg.op(out=dg.Out(dg.Nothing))
def pilot(context: dg.OpExecutionContext, config: PilotConfig, studies: Studies) -> None:
    """The answers may quote the texts, so they go on a page, and only figures into Dagster's history."""
    with studies.open(context) as study:
        require_own_ledger(study)
        recover(study)
        choose_pilot(study, config.pairs)
        run_pilot(study)
        tried = pilot_results(study)
        figures = {name: tidy(value) for name, value in vars(tried).items() if name != "answers"}
        page = fill(
            '{% extends "pilot.html" %}',
            title=study.name,
            simulated=is_simulated(study, study.snapshot()),
            nav={"answers": "Answers", "prompt": "Prompt"},
            pilot=tried,
            usable=2 * tried.parsed >= len(tried.answers),
            prompt=example_prompt(study),
        )
        study.results.mkdir(0o700, exist_ok=True)
        write_atomically(path := study.results / "pilot.html", page.encode(errors="replace"))
        address = dg.MetadataValue.path(path.as_uri())
        context.add_output_metadata({"address": address, "requests": len(tried.answers), **figures})
        if not tried.parsed:
            raise NoVerdict(f"No answer held a verdict, so do not start yet. They are at {path.as_uri()}")


class NoVerdict(Stopped):
    """The pilot was asked and answered, and brought nothing usable."""


@dg.job(partitions_def=study_partitions, executor_def=dg.in_process_executor)
def pilot_study() -> None:
    """Ask a few pairs live, at the full price, before the study starts. The study reuses the answers."""
    pilot()
