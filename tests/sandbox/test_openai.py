"""Today's models, and the ways in which Azure and Ollama differ from OpenAI."""

import sqlite3
from contextlib import closing
from datetime import date

import openai
import pytest
from openai.types import Model

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.judge import digest


def test_being_out_of_credit_has_several_codes(user):
    user.faults.no_credit_share, user.faults.no_credit_code = 1, "credit_balance_exhausted"
    with pytest.raises(openai.RateLimitError) as refusal:
        user.ask()
    assert (refusal.value.code, refusal.value.type) == ("credit_balance_exhausted", "insufficient_quota")


def test_models_shut_down_by_the_switch_and_not_by_the_clock(user, clock):
    clock.shift(1000 * 86_400)
    user.faults.batch_seconds = 0
    listed = {
        model.id: Model.model_validate(model.to_dict()).shutdown_date for model in user.client.models.list()
    }
    assert (listed["gpt-4.1"], "gpt-5-mini" in listed) == ("2027-01-14", False)
    user.ask(model="gpt-4.1-2025-04-14")
    user.faults.models_as_of = date(2027, 1, 14)
    with pytest.raises(openai.NotFoundError):
        user.ask(model="gpt-4.1-2025-04-14")
    assert user.run(user.lines(model="gpt-4.1")).errors.data[0].code == "model_not_found"
    assert user.run(user.lines(model="gpt-5.1")).request_counts.completed == 10


def test_prompts_are_cached_and_stored_unless_the_request_says_no(user):
    long = user.prompt("word " * 1000)
    user.ask(long, model="gpt-6.2-sol")
    user.ask(long, model="gpt-6.2-sol", prompt_cache_options={"mode": "explicit"}, store=False)
    user.ask(long, model="gpt-5.1")
    user.ask()
    found = [
        (charge.cache_write_tokens / charge.input_tokens, charge.stored) for charge in user.sandbox.bill()
    ]
    assert found == [(1, True), (0, False), (0, True), (0, True)]


def test_refusals_that_pass_by_themselves(user):
    user.sandbox.arm(upload_refused=1, validation_file_not_found=1)
    with pytest.raises(openai.BadRequestError) as refusal:
        user.upload()
    assert (refusal.value.code, "large" in refusal.value.message) == (None, False)
    failed = user.run()
    assert failed.errors.data[0].message.startswith("Cannot find file")
    assert user.poll(user.submit(input_file_id=failed.input_file_id)).status == "completed"


def test_azure(user, new_user, clock):
    user = new_user(user.sandbox)
    user.client.base_url = "http://sandbox.invalid/openai/v1"
    user.faults.batch_seconds, user.faults.upload_pending_seconds = 0, 30
    user.faults.failed_with_files, user.faults.batch_only_models = True, ["gpt-5.6-luna"]
    file = user.client.files.create(file=("in.jsonl", b"{}"), purpose="batch")
    options = {"input_file_id": file.id, "endpoint": "/v1/responses", "completion_window": "24h"}
    with pytest.raises(openai.BadRequestError, match="processed"):
        user.client.batches.create(**options)
    clock.shift(30)
    assert (file.status, user.client.files.retrieve(file.id).status) == ("pending", "processed")
    batch = user.poll(user.client.batches.create(**options))
    assert (batch.status, user.read(batch.output_file_id)) == ("failed", [])
    assert user.read(batch.error_file_id)[0]["error"]["code"] == batch.errors.data[0].code
    with pytest.raises(openai.BadRequestError, match="for batches"):
        user.ask()
    user.faults.upload_pending_seconds = 0
    assert user.run().request_counts.completed == 10


def test_a_long_prompt_is_cut_in_silence(user):
    user.faults.context_tokens, user.faults.tokens_per_byte = 4096, 1
    fits, too_long = "ཀ" * 1000, "ཀ" * 2000
    usages = [user.ask(user.prompt(text), model="llama").usage.prompt_tokens for text in (fits, too_long)]
    assert usages == [len(user.prompt(fits).encode()), 2048]
    assert [charge.digest1 in (digest(fits), digest(too_long)) for charge in user.sandbox.bill()] == [
        True,
        False,
    ]


def test_a_folder_whose_bill_has_fewer_columns_carries_on(user, new_user, tmp_path):
    user.run()
    user.faults.batch_seconds = 1000
    batch = user.submit()
    with closing(sqlite3.connect(tmp_path / "sandbox.db")) as db:
        drops = "".join(f"ALTER TABLE bill DROP {name};" for name in ("lost", "log_odds", "margin", "stored"))
        db.executescript(f"{drops} DROP TABLE uploads; PRAGMA user_version = 1")
    user.faults.batch_seconds = 0
    later = new_user(Sandbox(tmp_path, user.faults))
    assert later.poll(batch).status == "completed"
    assert [charge.lost for charge in later.sandbox.bill()] == [False] * 20
