"""Clocks, test data and table rows that the benchmarks share."""

import gc
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pandas as pd

ROOT = Path(__file__).parents[1]
PEERS_PYTHON = ROOT / ".venv-peers/bin/python"
PAIRWISE = Path(sys.executable).with_name("pairwise")
LETTERS = {
    "latin": "etaoinshrdlcumwfgyp",
    "cjk": "的一是在不了有和人这中大为上个国我以要他时来用们生到作地于出就分对成会",
}


class Usage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def row(work, ours, against=""):
    print(f"| {work} | {ours} | {against} |", flush=True)


def cpu_seconds(work, repeats=3):
    """The best of a few, in this process."""
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def process(*command, codes=(0,)):
    """What a whole process uses, from its start. Memory is sampled from Linux's /proc."""
    start, peak = time.monotonic(), 0
    child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, cwd=ROOT)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        with suppress(OSError, IndexError):
            # ru_maxrss would count the memory of this process, which the child starts as a copy of.
            peak = int(Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0])
        time.sleep(0.005 if time.monotonic() - start < 3 else 0.05)
    child.returncode = os.waitstatus_to_exitcode(ended[1])
    if child.returncode not in codes:
        sys.exit(f"{command} ended with {child.returncode}")
    return Usage(ended[2].ru_utime + ended[2].ru_stime, time.monotonic() - start, peak * 1024 / 1e6)


def samples(count, size=2000, script="latin"):
    """Distinct texts of about `size` bytes, with paragraphs and quotation marks to escape."""
    rng = random.Random(1)
    words = ["".join(rng.choices(LETTERS[script], k=rng.randint(1, 9))) for _ in range(3000)]
    endings = [". "] * 7 + [".\n\n", '," he said. ', "? "]
    sentences = [
        " ".join(rng.choices(words, k=rng.randint(4, 24))) + rng.choice(endings) for _ in range(5000)
    ]
    each = round(size / (len("".join(sentences).encode()) / len(sentences)))
    texts = ["".join(rng.choices(sentences, k=each)).strip() for _ in range(count)]
    return pd.DataFrame({"ID": [f"S{n:06}" for n in range(count)], "text": texts})


def make_study(folder, table, **sections):
    folder.mkdir(parents=True)
    table.to_csv(folder / "samples.csv", index=False)
    settings = {
        "samples": {"path": "samples.csv"},
        "trait": {"preset": "overall_quality"},
        "judge": {"model": "gpt-5.6-luna"},
        "limits": {"budget_usd": 100_000, "poll_seconds": 1},
    }
    lines = []
    for name in settings | sections:
        values = settings.get(name, {}) | sections.get(name, {})
        lines += [f"[{name}]", *(f"{key} = {json.dumps(value)}" for key, value in values.items())]
    (folder / "study.toml").write_text("\n".join(lines))
    return folder


@contextmanager
def sandbox(*switches):
    """`pairwise sandbox` in another process, as every provider of this one and its children."""
    command = [PAIRWISE, "sandbox", "--port", "0", *map(str, switches)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            lines = [server.stdout.readline().strip() for _ in range(7)]
            os.environ.update(line.removeprefix("export ").split("=") for line in lines[1:])
            yield os.environ["OPENAI_BASE_URL"].removesuffix("/v1")
        finally:
            server.terminate()
