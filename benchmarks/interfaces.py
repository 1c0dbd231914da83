"""The other commands, the Python functions and Dagster's daemon, each on a small input and a large one."""

import os
import sys
import time

import pandas as pd

import pairwise_pipeline as pp
from benchmarks.fits import judgments
from benchmarks.measure import PAIRWISE, ROOT, cpu_seconds, make_study, process, row, samples, sandbox
from benchmarks.studies import EXPIRING
from pairwise_pipeline.policy.next_action import next_action
from pairwise_pipeline.study.study import OpenStudy
from simulation.daemon import Webserver, free_port, running, until


def _seconds(folder, count):
    folder.mkdir()
    table, texts, verdicts = samples(count), folder / "samples.csv", folder / "judgments.csv"
    table.to_csv(texts, index=False)
    _, first, second, won = judgments(count, 10 * count)
    ids = table.ID.to_numpy()
    judged = pd.DataFrame({"ID1": ids[first], "ID2": ids[second]})
    judged["better_id"] = judged.ID1.where(won, judged.ID2)
    judged.to_csv(verdicts, index=False)
    return {
        "`pairwise init`": process(PAIRWISE, "init", folder / "study", "--samples", texts).cpu,
        "`pairwise estimate`": process(PAIRWISE, "estimate", folder / "study").cpu,
        "`pairwise score`": process(PAIRWISE, "score", verdicts).cpu,
        "`read_samples`": cpu_seconds(lambda: pp.read_samples(texts)),
        "`sample_pairs`": cpu_seconds(lambda: pp.sample_pairs(table, comparisons_per_sample=20)),
        "`fit_scores`": cpu_seconds(lambda: pp.fit_scores(judged)),
    }


def commands(folder):
    small, large = _seconds(folder / "small", 100), _seconds(folder / "large", 100_000)
    for what, seconds in large.items():
        row(f"{what}, 100,000 samples", f"{seconds:.2f} s", f"{small[what]:.3f} s for 100")


def daemon(folder):
    """From one Materialize to the report, with the sandbox answering at once."""
    studies = [make_study(folder / f"study{count}", samples(count)) for count in (40, 10_000)]
    port = free_port()
    ui, command = Webserver(port), [sys.executable, "-m", "dagster", "dev", "-p", port]

    def finished(path):
        with OpenStudy(path) as study:
            outlook = next_action(study)
        return outlook.state == "complete" and not outlook.task

    with (
        sandbox(*EXPIRING),
        running(command, folder / "log", cwd=ROOT, env=os.environ | {"PAIRWISE_STUDIES": str(folder)}),
    ):
        until(lambda: len(ui.studies()) == len(studies))
        for path, requests in zip(studies, (240, 60_000), strict=True):
            start, before = time.monotonic(), len(ui.runs())
            ui.materialize(path.name)
            until(lambda path=path: ui.idle() and finished(path), 900)
            seconds, runs = time.monotonic() - start, len(ui.runs()) - before
            row(f"{requests:,} requests under `dagster dev`", f"{seconds:.0f} s on the clock, in {runs} runs")
