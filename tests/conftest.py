import gc
import os
import shutil
import socket
from contextlib import closing

import pytest

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.server import serve
from simulation.lab import KEY, Lab, point_at, use_key


def pytest_collection_finish():
    """Dagster and pandas hold so many objects that looking through them for garbage would slow every test."""
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def dead_url():
    """A loopback address of our own that refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture(autouse=True)
def _no_real_provider(monkeypatch, dead_url):
    for name in list(os.environ):
        if name.startswith(
            (
                "OPENAI_",
                "ANTHROPIC_",
                "GEMINI_",
                "GOOGLE_",
                "PAIRWISE_STUDIES",
                "PAIRWISE_DATABASE_URL",
                "DAGSTER_HOME",
            )
        ):
            monkeypatch.delenv(name)
    point_at(monkeypatch, dead_url)
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    # `make test-cluster` runs the same tests with their ledgers in PostgreSQL.
    if url := os.environ.get("TEST_DATABASE_URL"):
        monkeypatch.setenv("PAIRWISE_DATABASE_URL", url)


@pytest.fixture
def sandbox(tmp_path, monkeypatch):
    """The sandbox over real HTTP, as every provider. Its batches end at the first look."""
    with closing(Sandbox(tmp_path / "server", Faults(batch_seconds=0))) as box, serve(box) as url:
        point_at(monkeypatch, url)
        use_key(monkeypatch, KEY)
        yield box


@pytest.fixture
def lab(tmp_path):
    """A small balanced study: 10 samples and 30 requests."""
    return Lab(tmp_path / "studies" / "essays")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need Chromium on the PATH."
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)
