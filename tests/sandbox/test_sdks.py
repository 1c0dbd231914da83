"""The vendors' own SDKs go through a batch's whole life, and their types check every object."""

import io
import json

import anthropic
import httpx2
import pytest
from anthropic.types import Message, ModelInfo
from anthropic.types.messages import DeletedMessageBatch, MessageBatch, MessageBatchIndividualResponse
from google import genai
from google.genai import errors, types

from pairwise_pipeline.sandbox.server import serve


@pytest.fixture(params=["in process", "over http"])
def connection(request, user):
    """A base URL, and an HTTP client that reaches the sandbox there."""
    if request.param == "in process":
        yield "http://sandbox.invalid", httpx2.Client(transport=user.sandbox.transport(), trust_env=False)
        return
    with serve(user.sandbox) as base_url, httpx2.Client(trust_env=False, verify=False) as http:
        yield base_url.removesuffix("/v1"), http


def tag(charge):
    return f"<BETTER_SAMPLE>SAMPLE_{charge.verdict}</BETTER_SAMPLE>"


def test_anthropics_sdk(user, connection):
    box, (base_url, http) = user.sandbox, connection
    client = anthropic.Anthropic(api_key="key", base_url=base_url, http_client=http, max_retries=0)
    batches = client.messages.batches
    assert "claude-haiku-5-5" in [ModelInfo.model_validate(m.to_dict()).id for m in client.models.list()]

    def params(number):
        messages = [{"role": "user", "content": user.prompt(f"texté {number}")}]
        thinking = {"type": "adaptive", "display": "summarized"}
        return {"model": "claude-haiku-5-5", "max_tokens": 500, "messages": messages, "thinking": thinking}

    requests = [{"custom_id": f"c0ffee-r{number}", "params": params(number)} for number in range(10)]
    requests[0]["params"]["temperature"] = 0
    user.faults.batch_seconds, user.faults.expire_ids, user.faults.cached_tokens = 1000, ["r1"], 5
    made, spare = (MessageBatch.model_validate(batches.create(requests=requests).to_dict()) for _ in range(2))
    assert (made.processing_status, made.request_counts.processing) == ("in_progress", 10)
    with pytest.raises(anthropic.BadRequestError):
        batches.delete(made.id)
    assert batches.cancel(spare.id).processing_status == "canceling"
    assert [batch.id for batch in batches.list(limit=1)] == [spare.id, made.id]
    assert [batch.id for batch in batches.list(before_id=made.id)] == [spare.id]

    user.faults.batch_seconds = 0
    counts = MessageBatch.model_validate(batches.retrieve(made.id).to_dict()).request_counts
    assert (counts.succeeded, counts.errored, counts.expired, counts.processing) == (8, 1, 1, 0)
    lines = [
        MessageBatchIndividualResponse.model_validate(line.to_dict()) for line in batches.results(made.id)
    ]
    results = {line.custom_id: line.result for line in lines}
    assert results.pop("c0ffee-r0").error.error.type == "invalid_request_error"
    assert results.pop("c0ffee-r1").type == "expired"
    assert sorted(results) == [charge.custom_id for charge in box.bill()]
    for charge in box.bill():
        message = results[charge.custom_id].message
        thinking, text = message.content
        assert (message.model, text.text) == ("claude-haiku-5-5-simulated", tag(charge))
        assert thinking.thinking
        assert message.usage.input_tokens + message.usage.cache_read_input_tokens == charge.input_tokens
        assert message.usage.output_tokens == charge.output_tokens > 64

    live = client.messages.with_raw_response.create(**params(2))
    assert Message.model_validate(live.parse().to_dict()).content[1].text == tag(box.bill()[0])
    assert live.headers["x-simulated"]
    assert len(live.headers.get_list("date")) == 1
    for batch in (made, spare):
        DeletedMessageBatch.model_validate(batches.delete(batch.id).to_dict())
    with pytest.raises(anthropic.NotFoundError):
        batches.retrieve(made.id)
    assert box.files() == list(batches.list()) == []


def test_googles_sdk(user, connection):
    box, (base_url, http), model = user.sandbox, connection, "gemini-3.8-flash"
    options = types.HttpOptions(
        base_url=base_url, api_version="v1beta", httpx_client=http, async_client_args={"verify": False}
    )
    client = genai.Client(api_key="key", vertexai=False, http_options=options)
    assert f"models/{model}" in [listed.name for listed in client.models.list()]

    config = {"thinkingConfig": {"thinkingLevel": "low", "includeThoughts": True}}
    lines = [
        {"key": f"r{n}", "request": {"contents": [{"parts": [{"text": user.prompt(f"text {n}")}]}]}}
        for n in range(10)
    ]
    for line in lines:
        line["request"]["generationConfig"] = config
    lines[0]["request"]["generationConfig"] = {"responseLogprobs": True}
    # White space takes the file past 8 MiB, so that the SDK sends it in two pieces.
    content = "\n".join(json.dumps(line) + " " * 900_000 for line in lines).encode()
    upload = client.files.upload(
        file=io.BytesIO(content), config={"mime_type": "jsonl", "display_name": "in"}
    )
    assert (upload.size_bytes, upload.display_name, upload.state) == (len(content), "in", "ACTIVE")
    assert [file.name for file in client.files.list()] == [client.files.get(name=upload.name).name]

    user.faults.batch_seconds = 1000
    made, spare = (
        client.batches.create(model=model, src=upload.name, config={"display_name": n}) for n in "ab"
    )
    assert made.state == types.JobState.JOB_STATE_PENDING
    client.batches.cancel(name=spare.name)
    assert [(job.display_name, job.state.name) for job in client.batches.list(config={"page_size": 1})] == [
        ("b", "JOB_STATE_CANCELLED"),
        ("a", "JOB_STATE_PENDING"),
    ]

    user.faults.batch_seconds = 0
    job = client.batches.get(name=made.name)
    assert (job.state.name, job.model) == ("JOB_STATE_SUCCEEDED", f"models/{model}-simulated")
    results = {
        line["key"]: line
        for line in map(json.loads, client.files.download(file=job.dest.file_name).splitlines())
    }
    assert results.pop("r0")["error"]["code"] == 3
    assert sorted(results) == [charge.custom_id for charge in box.bill()]
    for charge in box.bill():
        body = results[charge.custom_id]["response"]
        # Real results have this field too, and the SDK's type does not know it.
        del body["usageMetadata"]["serviceTier"]
        response = types.GenerateContentResponse.model_validate(body)
        usage = response.usage_metadata
        assert (response.text, response.model_version) == (tag(charge), f"{model}-simulated")
        assert usage.candidates_token_count + usage.thoughts_token_count == charge.output_tokens

    schema = {"type": "OBJECT", "properties": {"better_sample": {"type": "STRING"}}}
    live = client.models.generate_content(
        model=model,
        contents=user.prompt("text 1"),
        config={"response_mime_type": "application/json", "response_schema": schema, **config},
    )
    assert live.parsed == {"better_sample": f"SAMPLE_{box.bill()[0].verdict}"}
    for batch in (made, spare):
        client.batches.delete(name=batch.name)
    client.files.delete(name=upload.name)
    with pytest.raises(errors.ClientError, match="404"):
        client.batches.get(name=made.name)
    with pytest.raises(errors.ClientError, match="403"):
        client.files.get(name=upload.name)
    assert box.files() == []
