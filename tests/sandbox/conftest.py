import json
import time

import httpx2
import openai
import pytest
import time_machine
from openai.types import Batch, FileObject

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults
from pairwise_pipeline.sandbox.server import serve

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"


class User:
    """Somebody who drives a sandbox with the real SDK, and checks each object against the SDK's types."""

    def __init__(self, sandbox, base_url=None, key="key-one"):
        self.sandbox, self.faults = sandbox, sandbox.faults
        transport = None if base_url else sandbox.transport()
        self.client = openai.OpenAI(
            api_key=key,
            base_url=base_url or "http://sandbox.invalid/v1",
            http_client=httpx2.Client(transport=transport, trust_env=False, verify=False),
            max_retries=0,
        )

    @staticmethod
    def prompt(first="one text", second="another text"):
        return f"Compare.\n\n<SAMPLE_1>\n{first}\n</SAMPLE_1>\n\n<SAMPLE_2>\n{second}\n</SAMPLE_2>\n\nAnswer."

    def lines(self, count=10, endpoint=CHAT, **extra):
        for number in range(count):
            prompt = self.prompt(f"text {number}", f"text {number + 1}")
            key = (
                {"messages": [{"role": "user", "content": prompt}]} if endpoint == CHAT else {"input": prompt}
            )
            body = {"model": "gpt-5.6-luna", **key, **extra}
            yield {"custom_id": f"r{number}", "method": "POST", "url": endpoint, "body": body}

    def upload(self, lines=None):
        rows = [line if isinstance(line, str) else json.dumps(line) for line in lines or self.lines()]
        file = self.client.files.create(file=("in.jsonl", "\n".join(rows).encode()), purpose="batch")
        return FileObject.model_validate(file.to_dict())

    def submit(self, lines=None, endpoint=CHAT, **extra):
        options = {"input_file_id": self.upload(lines).id, "completion_window": "24h"} | extra
        return Batch.model_validate(self.client.batches.create(endpoint=endpoint, **options).to_dict())

    def poll(self, batch):
        return Batch.model_validate(self.client.batches.retrieve(batch.id).to_dict())

    def run(self, lines=None, endpoint=CHAT):
        return self.poll(self.submit(lines, endpoint))

    def read(self, file_id):
        return [json.loads(line) for line in self.client.files.content(file_id).content.splitlines()]

    def ask(self, prompt=None, **extra):
        messages = [{"role": "user", "content": prompt or self.prompt()}]
        return self.client.chat.completions.create(**{"model": "gpt-5.6-luna", "messages": messages} | extra)


@pytest.fixture
def new_user():
    return User


@pytest.fixture
def user(tmp_path):
    return User(Sandbox(tmp_path, Faults(batch_seconds=0)))


@pytest.fixture
def clock(user):
    """Batches of ten requests take 100 seconds of a clock that moves only when told."""
    user.faults.batch_seconds = 100
    with time_machine.travel(int(time.time()), tick=False) as traveller:
        yield traveller


@pytest.fixture(params=["in process", "over http"])
def either(request, user):
    """A user of the transport, then of the server."""
    if request.param == "in process":
        yield user
        return
    with serve(user.sandbox) as base_url:
        remote = User(user.sandbox, base_url)
        with remote.client:
            yield remote
