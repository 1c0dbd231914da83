"""Where the studies are."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import dagster as dg
from upath import UPath

from pairwise_pipeline.defs.runs import StepContext, mark_as_ours
from pairwise_pipeline.errors import InputError, Stopped
from pairwise_pipeline.ledger import database
from pairwise_pipeline.study.copies import HOME
from pairwise_pipeline.study.settings import check_name
from pairwise_pipeline.study.study import OpenStudy, locate
from pairwise_pipeline.tuning import collecting_garbage_seldom

PARTITIONS = "studies"
study_partitions = dg.DynamicPartitionsDefinition(name=PARTITIONS)


class Studies(dg.ConfigurableResource):  # type: ignore[type-arg]
    """A folder, or a bucket's prefix, with one study in each subfolder."""

    folder: str

    def path(self, name: str) -> UPath:
        check_name(name)
        return locate(self.folder) / name

    def names(self) -> list[str]:
        return sorted(path.parent.name for path in locate(self.folder).glob("*/study.toml"))

    def registered(self, instance: dg.DagsterInstance) -> list[str]:
        return sorted(set(self.names()).intersection(instance.get_dynamic_partitions(PARTITIONS)))

    def has_ledger(self, name: str) -> bool:
        return database.exists(self.path(name) / HOME)

    @contextmanager
    def open(self, context: StepContext, lock: bool = True) -> Iterator[OpenStudy]:
        """The run's study. Its lock keeps runs apart, as the command line bypasses Dagster's queue."""
        try:
            mark_as_ours(context, self.path(context.partition_key))
            with (
                collecting_garbage_seldom(),
                OpenStudy(self.path(context.partition_key), context.log.info) as study,
                study.ledger.lock() if lock else nullcontext(),
            ):
                yield study
        except (InputError, Stopped) as error:
            raise dg.Failure(str(error), allow_retries=False) from error
