import shutil

import dagster as dg
import pytest

from pairwise_pipeline.commands.dagster_instance import dagster_home
from pairwise_pipeline.definitions import pipeline


class Location:
    """The real definitions on a real instance, with the daemon's part played by hand."""

    def __init__(self, folder, instance):
        self.defs, self.instance, self.folder = pipeline(str(folder)), instance, folder
        self.cursors = {}

    def tick(self, sensor):
        with dg.build_sensor_context(
            instance=self.instance,
            instance_ref=self.instance.get_ref(),
            definitions=self.defs,
            resources=self.defs.resources,
            cursor=self.cursors.get(sensor),
        ) as context:
            tick = self.defs.resolve_sensor_def(sensor).evaluate_tick(context)
        self.cursors[sensor] = tick.cursor
        for request in tick.dynamic_partitions_requests:
            if isinstance(request, dg.AddDynamicPartitionsRequest):
                self.instance.add_dynamic_partitions("studies", request.partition_keys)
            else:
                for key in request.partition_keys:
                    self.instance.delete_dynamic_partition("studies", key)
        return tick

    def scheduled(self):
        """The studies that a tick of the schedule would run."""
        # Left open, the context would close when it is collected, and make a dead instance the current one.
        with dg.build_schedule_context(
            self.instance, resources=self.defs.resources, repository_def=self.defs.get_repository_def()
        ) as context:
            tick = self.defs.resolve_schedule_def("refresh_schedule").evaluate_tick(context)
        return [request.partition_key for request in tick.run_requests]

    def launch(self, job, study="essays", **options):
        job = self.defs.resolve_job_def(job)
        return job.execute_in_process(instance=self.instance, partition_key=study, **options)

    def materialize(self, *assets, **options):
        """As a person does in the UI."""
        options.setdefault("tags", {"dagster/from_ui": "true"})
        return self.launch("__ASSET_JOB", asset_selection=list(map(dg.AssetKey, assets)), **options)

    def settle(self):
        """Tick and launch until nothing is owed. Returns (sensor, request) for each run."""
        launched = []
        while True:
            before = len(launched)
            for sensor in ("batch_sensor", "expired_batch_sensor"):
                for request in self.tick(sensor).run_requests:
                    self.launch(request.job_name, request.partition_key, tags={"dagster/sensor_name": sensor})
                    launched.append((sensor, request))
            if len(launched) == before:
                return launched

    def latest(self, asset):
        return self.instance.get_latest_materialization_event(dg.AssetKey(asset)).asset_materialization

    def shown(self, asset):
        """The metadata on the asset's page."""
        return {name: value.value for name, value in self.latest(asset).metadata.items()}

    def rows(self, asset, table="preview"):
        return [record.data for record in self.latest(asset).metadata[table].records]


@pytest.fixture(scope="session")
def empty_history(tmp_path_factory):
    """Copying Dagster's tables is much quicker than making them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        home = dagster_home(tmp_path_factory.mktemp("empty"))
    with dg.DagsterInstance.from_config(str(home)) as instance:
        instance.add_dynamic_partitions("studies", ["essays"])
    return home


@pytest.fixture
def location(lab, tmp_path, empty_history):
    lab.set(limits={"poll_seconds": 1e-6})
    shutil.copytree(empty_history, tmp_path / empty_history.name)
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path))) as instance:
        yield Location(lab.folder.parent, instance)
