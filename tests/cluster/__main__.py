"""`make test-cluster`: start real servers on loopback, run the tests against them, and stop them again."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from glob import glob
from pathlib import Path

from simulation.daemon import ROOT, free_port, running, until


def program(name):
    """Debian keeps PostgreSQL's servers off PATH."""
    places = [os.environ["PATH"], *sorted(glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    return shutil.which(name, path=os.pathsep.join(places)) or sys.exit(
        f"{name} is not installed: see docs/evidence.md."
    )


def listening(port):
    socket.create_connection(("127.0.0.1", port), timeout=5).close()
    return True


def postgres(stack, folder):
    # It refuses to run as root.
    as_user = {"user": "nobody"} if os.geteuid() == 0 else {}
    data, port = folder / "postgres", free_port()
    data.mkdir()
    if as_user:
        folder.chmod(0o755)
        shutil.chown(data, "nobody")
    setup = [
        program("initdb"),
        "--auth=trust",
        "--username=pairwise",
        "--encoding=UTF8",
        "--no-locale",
        "--no-sync",
        data,
    ]
    subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, cwd=folder, **as_user)
    command = [program("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", data, "-F"]
    stack.enter_context(running(command, folder / "postgres.log", cwd=folder, **as_user))
    for name in ("ledgers", "dagster"):
        create = [program("createdb"), "-h", "127.0.0.1", "-p", str(port), "-U", "pairwise", name]
        until(lambda create=create: subprocess.run(create, capture_output=True).returncode == 0, 60)
    server = f"pairwise@127.0.0.1:{port}"
    return {
        "TEST_DATABASE_URL": f"postgresql://{server}/ledgers",
        "DAGSTER_DATABASE_URL": f"postgresql+psycopg2://{server}/dagster",
    }


def redis(stack, folder):
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    stack.enter_context(running(command, folder / "redis.log", cwd=folder))
    until(lambda: listening(port), 60)
    return dict.fromkeys(("CELERY_BROKER_URL", "CELERY_RESULT_BACKEND"), f"redis://127.0.0.1:{port}/0")


def s3(stack, folder):
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    keys = {"AWS_ACCESS_KEY_ID": "pairwise", "AWS_SECRET_ACCESS_KEY": "pairwise-test"}
    command = [
        *(program("weed"), "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
        *(
            "-master.telemetry=false",
            "-master.volumeSizeLimitMB=64",
            "-volume.max=32",
            "-volume.minFreeSpace=100MiB",
            "-s3.port.iceberg=0",
        ),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    stack.enter_context(
        running(command, folder / "s3.log", signal.SIGKILL, cwd=folder, env=os.environ | keys)
    )
    until(lambda: listening(ports["s3.port"]), 120)
    return keys | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="pairwise-cluster-")))
        environment = os.environ | postgres(stack, folder) | redis(stack, folder) | s3(stack, folder)
        # The ledger's queries are the same for every provider, so one is enough here.
        on_postgres = [
            "tests/ledger",
            "tests/recovery",
            "tests/grades",
            "tests/projects",
            "-k",
            "not anthropic and not gemini",
        ]
        suites = [["-n", "2", *on_postgres], ["-m", "cluster", "tests/cluster"]]
        return max(
            subprocess.run([sys.executable, "-m", "pytest", *suite], env=environment, cwd=ROOT).returncode
            for suite in ([sys.argv[1:]] if sys.argv[1:] else suites)
        )


if __name__ == "__main__":
    sys.exit(main())
