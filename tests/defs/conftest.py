import dagster as dg
import pytest

from pairwise_pipeline.commands.dagster_instance import dagster_home
from pairwise_pipeline.definitions import pipeline


class Location:
    """The real definitions on a real instance, with the daemon's part played by hand."""

    def __init__(self, folder, instance):
        self.defs, self.instance, self.folder = pipeline(str(folder)), instance, folder

    def tick(self, sensor):
        with dg.build_sensor_context(
            instance=self.instance,
            instance_ref=self.instance.get_ref(),
            definitions=self.defs,
            resources=self.defs.resources,
        ) as context:
            tick = self.defs.resolve_sensor_def(sensor).evaluate_tick(context)
        for request in tick.dynamic_partitions_requests:
            self.instance.add_dynamic_partitions("studies", request.partition_keys)
        return tick

    def launch(self, job, study="essays", **options):
        job = self.defs.resolve_job_def(job)
        return job.execute_in_process(instance=self.instance, partition_key=study, **options)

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


@pytest.fixture
def location(lab, tmp_path):
    lab.set(limits={"poll_seconds": 1e-6})
    with dg.DagsterInstance.from_config(str(dagster_home(tmp_path))) as instance:
        location = Location(lab.folder.parent, instance)
        location.tick("study_sensor")
        yield location
