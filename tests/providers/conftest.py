import io
from contextlib import closing
from uuid import uuid4

import pytest

from pairwise_pipeline.judge.answers import one_per_request
from pairwise_pipeline.judge.prompts import TEMPLATES, TRAITS
from pairwise_pipeline.providers import dialect_for
from pairwise_pipeline.providers.base import Intent
from pairwise_pipeline.providers.options import JudgeSettings
from pairwise_pipeline.providers.requests import RequestFormat, escape
from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults

KEY = "key-0123456789-never-written-down"
TEXTS = [f"Sample {n} has " + "several words, é\u2028 " * (n + 1) for n in range(7)]
IDS = [f"EXP_{n}_vs_{n + 1}" for n in range(6)]


class Judge:
    """A client on the sandbox, and one batch of six requests."""

    def __init__(self, box, key=KEY, **settings):
        self.box, self.ids, judge = box, IDS, JudgeSettings(**settings)
        self.dialect = dialect_for(judge)
        self.client = self.dialect.connect(key, box.transport())
        self.form = RequestFormat(self.dialect, TRAITS["ideas"], TEMPLATES[judge.template])

    def stage(self):
        token, texts = uuid4().hex, list(map(escape, TEXTS))
        self.lines = self.form.lines(IDS, texts[:-1], texts[1:], token)
        self.intent = Intent(token, len(IDS), self.client.stage(token, self.lines))

    def submit(self):
        self.stage()
        return self.client.create(self.intent, self.lines)

    def search(self):
        found = self.client.find(self.intent)
        self.intent = self.intent._replace(handle=getattr(found, "handle", self.intent.handle))
        return found

    def answers(self, batch):
        lines = []
        for result in batch.results.values():
            self.client.download(batch.id, result, file := io.BytesIO())
            lines += io.BytesIO(file.getvalue())
        return one_per_request(self.dialect.decode(lines))

    def run(self):
        self.batch = self.client.retrieve(self.submit().id)
        return self.answers(self.batch)

    def ask(self):
        return self.client.ask(IDS[0], self.form.prompt(*TEXTS[:2]))

    def switch(self, **switches):
        self.box.faults = self.box.faults.model_copy(update=switches)


@pytest.fixture
def box(tmp_path):
    with closing(Sandbox(tmp_path, Faults(batch_seconds=0))) as box:
        yield box


@pytest.fixture
def connect(box):
    return lambda model, **settings: Judge(box, model=model, **settings)
