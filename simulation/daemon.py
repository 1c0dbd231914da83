"""Real Dagster processes for tests, and the UI's own way of talking to them."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

ROOT = Path(__file__).parents[1]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def until(condition, seconds=200):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx2.TransportError, ConnectionError):
            if value := condition():
                return value
        time.sleep(0.5)
    raise AssertionError(f"Still not so after {seconds} seconds.")


@contextmanager
def running(command, log, stop=signal.SIGINT, **options):
    """A process in a group of its own, which ends with the block."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            stdin=subprocess.DEVNULL,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    except BaseException:
        print(Path(log).read_text()[-4000:])
        raise
    finally:
        process.send_signal(stop)
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Webserver:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def query(self, query, **variables):
        reply = httpx2.post(
            f"{self.url}/graphql", json={"query": query, "variables": variables}, timeout=60
        ).json()
        assert "errors" not in reply, reply
        return reply["data"]

    def studies(self):
        node = self.query(
            '{assetNodeOrError(assetKey: {path: ["samples"]}) {... on AssetNode {partitionKeys}}}'
        )
        return node["assetNodeOrError"].get("partitionKeys", [])

    def materialize(self, study):
        """What the Materialize button sends."""
        found = self.query("{workspaceOrError {... on Workspace {locationEntries {name}}}}")
        selector = {
            "repositoryLocationName": found["workspaceOrError"]["locationEntries"][0]["name"],
            "repositoryName": "__repository__",
            "jobName": "__ASSET_JOB",
        }
        tags = [{"key": "dagster/partition", "value": study}, {"key": "dagster/from_ui", "value": "true"}]
        reply = self.query(
            "mutation($p: ExecutionParams!) {launchRun(executionParams: $p) {__typename}}",
            p={"selector": selector, "executionMetadata": {"tags": tags}},
        )
        assert reply["launchRun"]["__typename"] == "LaunchRunSuccess"

    def runs(self):
        """The oldest first, each with its tags as a dict."""
        found = self.query("{runsOrError {... on Runs {results {jobName status tags {key value}}}}}")
        runs = found["runsOrError"]["results"][::-1]
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in runs]

    def unsynced(self, study):
        nodes = self.query("{assetNodes {assetKey {path} isPartitioned}}")["assetNodes"]
        found = self.query(
            "query($study: String, $keys: [AssetKeyInput!]) "
            "{assetNodes(assetKeys: $keys) {assetKey {path} staleStatus(partition: $study)}}",
            study=study,
            keys=[node["assetKey"] for node in nodes if node["isPartitioned"]],
        )
        return [node["assetKey"]["path"][0] for node in found["assetNodes"] if node["staleStatus"] != "FRESH"]

    def idle(self):
        return all(run["status"] in ("SUCCESS", "FAILURE") for run in self.runs())
