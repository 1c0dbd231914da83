"""Whole studies through `pairwise run`, against a sandbox in another process."""

import json
import subprocess
import sys
import time

import dagster as dg
import httpx2

from benchmarks.measure import PAIRWISE, make_study, process, row, samples, sandbox
from pairwise_pipeline.definitions import pipeline
from pairwise_pipeline.policy.next_action import Task
from pairwise_pipeline.study.study import OpenStudy

EXPIRING = ("--batch-seconds", 0, "--expire-over", 5000, "--expire-share", 0.1)


def _status(study):
    return json.loads(
        subprocess.run([PAIRWISE, "status", study, "--json"], capture_output=True, check=True).stdout
    )


def _run(study):
    used = process(PAIRWISE, "run", study, "--yes")
    assert _status(study)["state"] == "complete"
    return used


def _times(used):
    return f"{used.cpu:.2f} s ({used.wall:.2f} s on the clock)"


def _ticks(studies, names):
    """Seconds on the clock for a tick of each of the two sensors that open ledgers."""
    defs, seconds = pipeline(str(studies)), []
    with dg.DagsterInstance.from_config(str(studies / ".pairwise-history")) as instance:
        instance.add_dynamic_partitions("studies", names)
        for name in ("batch_sensor", "expired_batch_sensor"):
            sensor = defs.resolve_sensor_def(name)
            with dg.build_sensor_context(instance, definitions=defs, resources=defs.resources) as context:
                # The daemon keeps its code loaded, so the first tick is not the usual one.
                for _ in range(2):
                    time.sleep(1)
                    start = time.monotonic()
                    assert "Error" not in sensor.evaluate_tick(context).skip_message
                seconds.append(time.monotonic() - start)
    return "batch_sensor {:.2f} s, expired_batch_sensor {:.2f} s".format(*seconds)


def large(folder):
    twenty = {"comparisons_per_sample": 20}
    with sandbox(*EXPIRING) as server:
        tenth = _run(make_study(folder / "small" / "tenth", samples(10_000), pairs=twenty))
        study = make_study(folder / "large" / "million", samples(100_000), pairs=twenty)
        ours = _run(study)
        bare = process(
            sys.executable, "-m", "benchmarks.baselines", "study", study / "samples.csv", 1_000_000
        )
        row(
            "A study of 1,000,000 requests, 10% expiring",
            f"{ours.cpu:.1f} s, {ours.megabytes:,.0f} MB",
            f"{ours.cpu / bare.cpu:.2f}× the bare script ({bare.cpu:.1f} s, {bare.megabytes:,.0f} MB)",
        )
        row(
            "A tenth of that study",
            f"{tenth.cpu:.1f} s",
            f"ten times the requests take {ours.cpu / tenth.cpu:.1f}×",
        )
        row(
            "`pairwise status` on the million",
            _times(min(process(PAIRWISE, "status", study) for _ in range(3))),
        )
        row("An idle sensor tick on it", _ticks(study.parent, [study.name]))
        row("A pass with nothing to do", _times(process(PAIRWISE, "run", study, "--no-wait")))

        # Fifty requests more, all refused at first, leave a small retry to do.
        settings = study / "study.toml"
        settings.write_text(settings.read_text().replace("sample = 20", "sample = 20.001"))
        httpx2.patch(f"{server}/sandbox/faults", json={"bad_request_share": 1})
        process(PAIRWISE, "run", study, "--yes", codes=(3,))
        httpx2.patch(f"{server}/sandbox/faults", json={"bad_request_share": 0})
        gaps, retry = _status(study)["gaps"], process(PAIRWISE, "retry", study, "--yes")
    with dg.DagsterInstance.from_config(str(study.parent / ".pairwise-history")) as instance:
        steps = [
            step for run in instance.get_runs(limit=3) for step in instance.get_run_step_stats(run.run_id)
        ]
    ingesting = max(step.end_time - step.start_time for step in steps if step.step_key == "batch_results")
    row(
        f"`pairwise retry` of {gaps} gaps on it",
        f"{ingesting:.2f} s to ingest; {retry.cpu:.1f} s with new scores and files",
    )


def shapes(folder):
    cases = {
        "40 samples": (samples(40), {}, ()),
        "6,000 requests on 50 KB essays": (samples(1000, size=50_000), {}, ()),
        "60,000 requests": (samples(10_000), {}, ()),
        "60,000 requests in Chinese characters": (samples(10_000, script="cjk"), {}, ()),
        "60,000 requests with 1,500 tokens of output": (samples(10_000), {}, ("--output-tokens", 1500)),
        "60,000 requests in 1,000 batches": (samples(10_000), {"limits": {"requests_per_batch": 60}}, ()),
    }
    for number, (what, (table, settings, switches)) in enumerate(cases.items()):
        with sandbox(*EXPIRING, *switches):
            used = _run(make_study(folder / f"shape{number}" / "study", table, **settings))
        row(f"`pairwise run`, {what}", f"{used.cpu:.1f} s, {used.megabytes:,.0f} MB")


def providers(folder):
    table, times = samples(10_000), []
    with sandbox("--batch-seconds", 0):
        for model in ("gpt-5.6-luna", "claude-haiku-5-5", "gemini-3.5-flash-lite"):
            used = _run(make_study(folder / model / "study", table, judge={"model": model}))
            times.append(used.cpu)
            against = f"{used.cpu / times[0]:.2f}× OpenAI's"
            row(f"60,000 requests on {model}", f"{used.cpu:.1f} s, {used.megabytes:,.0f} MB", against)


def many(folder):
    """Two hundred studies, each with an open batch that is due to be polled."""
    from simulation.lab import Lab, do

    names = [f"study{number}" for number in range(200)]
    with sandbox("--batch-seconds", 3600):
        for name in names:
            lab = Lab(folder / name)
            lab.begin()
            with lab.open() as study:
                do(study, Task.PUBLISH)
        process(PAIRWISE, "run", folder / names[0], "--no-wait")
        row("A sensor tick over 200 studies, each polled", _ticks(folder, names))
    row("`pairwise --help`", _times(min(process(PAIRWISE, "--help") for _ in range(5))))
    row("`pairwise demo`", _times(process(PAIRWISE, "demo", folder / "alone" / "demo")))


def live(folder):
    _calls(folder / "live", "live", 1600, 0.2)
    _calls(folder / "flex", "flex", 1600, 0.2)
    _calls(folder / "crowded", "flex", 320, 1, refused=0.3)


def _calls(folder, route, count, seconds, refused=0.0):
    limits = {"concurrency": 64, "poll_seconds": seconds / 12}
    settings = {"judge": {"route": route}, "limits": limits, "pairs": {"design": "balanced"}}
    study = make_study(folder, samples(count), **settings)
    with sandbox("--latency", seconds, "--rate-limit-share", refused, "--retry-after", 0):
        _run(study)
    with OpenStudy(study) as opened:
        groups = opened.ledger.batches.all()
    calls = sum(group.answered for group in groups)
    rate = calls / (groups[-1].ended_at - groups[0].created_at)
    row(
        f"{calls:,} {route} calls of {seconds} s, 64 at once, {refused:.0%} of them turned away",
        f"{rate:.0f} a second",
        f"{rate * seconds / 64:.0%} of the ideal",
    )
