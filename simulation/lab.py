"""A study to test on, and the ways to run it."""

import csv
import io
import time
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import pandas as pd

from pairwise_pipeline.cli.main import main
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.policy.next_action import Task, next_action
from pairwise_pipeline.policy.staleness import OUTPUTS
from pairwise_pipeline.policy.status import status
from pairwise_pipeline.publish.outputs import publish
from pairwise_pipeline.ranking.judgments import Judgments
from pairwise_pipeline.sandbox.judge import digest
from pairwise_pipeline.steps.intake.consent import agree
from pairwise_pipeline.steps.pairing import plan_round
from pairwise_pipeline.steps.sending.ingest import collect
from pairwise_pipeline.steps.sending.poll import poll
from pairwise_pipeline.steps.sending.send import send
from pairwise_pipeline.study.study import OpenStudy
from pairwise_pipeline.study.toml_text import toml_text

KEY = "sk-test-0123456789-never-written-down"


def point_at(patch, url):
    patch.setenv("OPENAI_BASE_URL", url)
    for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        patch.setenv(name, url.removesuffix("/v1"))


def use_key(patch, key):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        patch.setenv(name, key)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def cli(*args):
    """`pairwise ARGS`, in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(arg) for arg in args])
        except SystemExit as stop:
            return Outcome(stop.code or 0, out.buffer.getvalue().decode(), err.getvalue())


def essays(count, start=0):
    words = [
        "school",
        "because",
        "however",
        "evidence",
        "children",
        "learn",
        "therefore",
        "good",
        "remarkable",
    ]
    return {
        f"a_{n:03}": f"Essay {n}. "
        + " ".join(words[(n * k + k * k) % len(words)] for k in range(8 + n * 7 % 40))
        for n in range(start, start + count)
    }


def judgments(n, first, second, outcome, log_odds=None, ids=None):
    """One rater's, on random pairs."""
    stated = {} if log_odds is None else {"log_odds": log_odds}
    ids = pd.Index(ids or [f"s{at}" for at in range(n)])
    return Judgments.of(ids, *np.array([first, second], int), outcome=np.array(outcome, float), **stated)


def do(study, task):
    """The steps of a task's job, without Dagster's half a second for each run."""
    with study.ledger.lock():
        if task == Task.COLLECT:
            collect(study)
        elif task == Task.RETRY:
            send(study, State.RETRY)
        elif task == Task.SEND:
            plan_round(study)
            send(study, State.WAITING)
        else:
            publish(study, *OUTPUTS)


class Lab:
    def __init__(self, folder, samples=10):
        self.folder = folder
        self.settings = {
            "samples": {"path": "samples.csv"},
            "trait": {"preset": "overall_quality"},
            "judge": {"model": "gpt-5.6-luna"},
            "pairs": {"design": "balanced", "comparisons_per_sample": 6},
            "limits": {"poll_seconds": 0.01, "listing_lag_seconds": 0.2},
        }
        folder.mkdir(parents=True, exist_ok=True)
        self.write_samples(essays(samples))
        self.set()

    def write_samples(self, texts):
        self.texts = dict(texts)
        with (self.folder / "samples.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("ID", "text"), *self.texts.items()])

    def set(self, **sections):
        """Change study.toml. None removes a key."""
        for name, values in sections.items():
            self.settings.setdefault(name, {}).update(values)
        (self.folder / "study.toml").write_text(toml_text(self.settings))

    def open(self):
        return OpenStudy(self.folder)

    def begin(self, **confirmed):
        """What a person's first run does, up to the first batches."""
        with self.open() as study, study.ledger.lock():
            agree(study, **confirmed)
            plan_round(study)
            send(study, State.WAITING)

    def follow(self, seconds=30, pause=0.005):
        """What the sensors do, until nothing more happens by itself."""
        deadline = time.monotonic() + seconds
        with self.open() as study:
            while time.monotonic() < deadline:
                poll(study)
                action = next_action(study)
                if action.task:
                    do(study, action.task)
                elif action.moving:
                    time.sleep(pause)
                else:
                    return status(study)
        raise AssertionError(f"The study did not settle: {action}")

    def finish(self):
        self.begin()
        return self.follow()

    def status(self):
        with self.open() as study:
            return status(study)

    def published(self):
        """Whether the study has ended, and its result files are up to date."""
        with self.open() as study:
            action = next_action(study)
            return bool(study.ledger.outputs()) and not (action.task or action.moving)

    def table(self, name):
        return pd.read_parquet(io.BytesIO((self.folder / "results" / f"{name}.parquet").read_bytes()))

    def assert_matches(self, bill):
        """Each judgment is the server's own verdict on those two texts, and none was paid for twice."""
        judgments = self.table("judgments")
        paid = [charge for charge in bill if charge.verdict]
        assert len(paid) == len({charge.custom_id for charge in paid})
        assert {(c.custom_id, c.digest1, c.digest2, (c.digest1, c.digest2)[c.verdict - 1]) for c in paid} == {
            (row.custom_id, *(digest(self.texts[id_]) for id_ in (row.ID1, row.ID2, row.better_id)))
            for row in judgments.itertuples()
        }
