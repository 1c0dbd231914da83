import json

import openai
import pytest

from pairwise_pipeline.sandbox.api import Sandbox
from pairwise_pipeline.sandbox.faults import Faults


def ids(lines):
    return [line["custom_id"] for line in lines]


def summary(batch):
    counts = batch.request_counts
    return batch.status, counts.total, counts.completed, counts.failed


def test_a_batch_passes_through_each_status_and_shows_files_only_at_the_end(user, clock):
    user.faults.finalizing_seconds = 500
    batch = user.submit(metadata={"token": "t"})
    assert summary(batch) == ("validating", 0, 0, 0)
    for seconds, status, completed in [
        (10, "in_progress", 0),
        (41, "in_progress", 5),
        (500, "finalizing", 10),
    ]:
        clock.shift(seconds)
        batch = user.poll(batch)
        assert (*summary(batch), batch.output_file_id) == (status, 10, completed, 0, None)
    clock.shift(49)
    batch = user.poll(batch)
    assert (batch.status, batch.error_file_id, batch.metadata) == ("completed", None, {"token": "t"})
    assert (batch.model, batch.completed_at) == ("gpt-5.6-luna-simulated", batch.created_at + 600)
    assert batch.usage.input_tokens == sum(charge.input_tokens for charge in user.sandbox.bill())
    answered = ids(user.read(batch.output_file_id))
    assert sorted(answered) == ids(user.lines()) != answered


def test_a_batch_is_billed_though_nobody_polls_and_its_input_is_deleted(user, clock):
    user.client.files.delete(user.submit().input_file_id)
    assert user.sandbox.bill() == []
    clock.shift(100)
    assert len(user.sandbox.bill()) == 10
    clock.shift(30 * 86_400)
    assert user.sandbox.files() == []


def test_a_batch_keeps_the_faults_of_its_creation_but_can_be_hurried(user, clock):
    user.faults.server_error_share = 1
    batch = user.submit()
    user.faults.server_error_share = user.faults.batch_seconds = 0
    batch = user.poll(batch)
    assert (*summary(batch), batch.output_file_id) == ("completed", 10, 0, 10, None)


def test_expiries_are_counted_across_sandboxes_on_one_folder(tmp_path, new_user):
    users = [new_user(Sandbox(tmp_path, Faults(batch_seconds=0, expire_batches=2))) for _ in range(3)]
    assert users[0].run(["{}"]).status == "failed"
    batches = [user.run() for user in users]
    assert [batch.status for batch in batches] == ["expired", "expired", "completed"]
    errors = users[0].read(batches[0].error_file_id)
    assert [(line["response"], line["error"]["code"]) for line in errors] == [(None, "batch_expired")] * 3
    assert sorted(ids(errors)) == users[0].sandbox.batches()[1].expired_custom_ids
    assert len(users[0].sandbox.bill()) == 7 + 7 + 10
    users[0].sandbox.arm(expire_batches=1)
    assert [users[1].run().status, users[2].run().status] == ["expired", "completed"]


def test_large_batches_and_named_requests_expire(user):
    user.faults.expire_over, user.faults.expire_share = 10, 0
    assert summary(user.run(user.lines(11))) == ("expired", 11, 10, 1)
    assert user.run().status == "completed"
    user.faults.expire_ids = ["r4"]
    assert ids(user.read(user.run().error_file_id)) == ["r4"]
    user.faults.wrong_counts = user.faults.omit_unfinished = user.faults.empty_error_file_id = True
    batch = user.run()
    assert (*summary(batch), batch.error_file_id) == ("expired", 10, 9, 0, "")


def test_a_slow_cancel_keeps_answering(user, clock):
    user.faults.cancel_seconds = 24
    batch = user.submit()
    clock.shift(27)
    assert summary(user.client.batches.cancel(batch.id)) == ("cancelling", 10, 2, 0)
    clock.shift(1000)
    batch = user.client.batches.cancel(batch.id)
    assert summary(batch) == ("cancelled", 10, 5, 5)
    assert {line["error"]["code"] for line in user.read(batch.error_file_id)} == {"batch_cancelled"}
    assert len(user.read(batch.output_file_id)) == len(user.sandbox.bill()) == 5


def test_a_cancel_while_validating_leaves_no_files_and_a_late_one_conflicts(user, clock):
    early, late = user.submit(), user.submit()
    user.client.batches.cancel(early.id)
    clock.shift(100)
    early = user.poll(early)
    assert (early.status, early.output_file_id, early.error_file_id) == ("cancelled", None, None)
    with pytest.raises(openai.ConflictError):
        user.client.batches.cancel(late.id)


@pytest.mark.parametrize(("name", "content"), [("a.txt", b"{}"), ("a.jsonl", b""), ("a.jsonl", b"notes")])
def test_bad_files_are_refused_at_upload(user, name, content, tmp_path):
    with pytest.raises(openai.BadRequestError):
        user.client.files.create(file=(name, content), purpose="batch")
    assert list((tmp_path / "files").iterdir()) == []


@pytest.mark.parametrize(
    "options",
    [
        {"endpoint": "/v1/x"},
        {"completion_window": "1h"},
        {"metadata": {"a": 1}},
        {"metadata": {"a" * 65: ""}},
    ],
)
def test_bad_options_are_refused_at_create(user, options):
    with pytest.raises(openai.BadRequestError):
        user.submit(**options)
    assert user.sandbox.batches() == []


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        ("{", "", "invalid_json_line"),
        ('"method": "POST",', "", "missing_required_parameter"),
        ("chat/completions", "responses", "invalid_url"),
        ("messages", "input", "invalid_request"),
        ("luna", "sol", "mismatched_model"),
        ('"model"', '"stream": true, "model"', "streaming_unsupported"),
        ("r1", "r0", "duplicate_custom_id"),
    ],
)
def test_one_bad_line_fails_the_whole_batch(user, old, new, code):
    good, bad = user.lines(2)
    batch = user.run([good, json.dumps(bad).replace(old, new)])
    assert (batch.status, batch.output_file_id, batch.error_file_id) == ("failed", None, None)
    assert [(error.code, error.line) for error in batch.errors.data] == [(code, 2)]
    assert user.sandbox.bill() == []


@pytest.mark.parametrize(
    ("switch", "value", "code"),
    [
        ("max_file_bytes", 100, "maximum_input_file_size_exceeded"),
        ("max_lines", 9, "maximum_requests_exceeded"),
        ("unknown_models", ["gpt-5.6-luna"], "model_not_found"),
        ("validation_fails", 1, "invalid_request"),
        ("queue_full", 1, "token_limit_exceeded"),
        ("queued_requests", 9, "request_limit_exceeded"),
    ],
)
def test_limits_fail_a_batch_after_it_was_accepted(user, switch, value, code):
    setattr(user.faults, switch, value)
    batch = user.submit()
    assert (batch.status, batch.errors) == ("validating", None)
    assert user.poll(batch).errors.data[0].code == code


def test_the_token_queue_covers_open_batches_and_is_released_late(user, clock):
    user.submit(user.lines(50))
    user.faults.queued_tokens, user.faults.queue_release_seconds = 1500, 1000
    for seconds, hidden in [(0, False), (500, True)]:
        clock.shift(seconds)
        user.faults.hide_queue_limit = hidden
        refused = user.submit(user.lines(50))
        clock.shift(10)
        assert ("Limit: 1,500 enqueued tokens." in user.poll(refused).errors.data[0].message) != hidden
    clock.shift(600)
    user.submit(user.lines(50))
    assert user.sandbox.batches()[-1].error_codes == []


def test_the_sdks_own_retries_make_a_batch_each(user):
    user.sandbox.arm(healthy_creates=2, create_accepted_500=1)
    user.client = user.client.with_options(max_retries=1)
    made = []
    for _ in range(4):
        user.submit(extra_headers={"Idempotency-Key": "same"})
        made.append(len(user.sandbox.batches()))
    assert made == [1, 2, 4, 5]


def test_the_list_pages_lags_and_can_be_reversed(user, clock):
    user.faults.list_page_size, user.faults.list_lag = 2, 5
    created = [user.submit().id for _ in range(5)]
    assert list(user.client.batches.list()) == []
    clock.shift(5)
    assert len(user.client.batches.list(limit=100).data) == 2
    assert [batch.id for batch in user.client.batches.list()] == created[::-1]
    user.faults.list_oldest_first = True
    assert [batch.id for batch in user.client.batches.list()] == created
    assert len([user.client.files.delete(file.id) for file in user.client.files.list(purpose="batch")]) == 5


def test_another_key_sees_nothing_and_no_key_is_stored(user, new_user, tmp_path):
    user.faults.required_key = "key-one"
    batch = user.run()
    user.faults.required_key = None
    stranger = new_user(user.sandbox, key="key-two")
    assert list(stranger.client.batches.list()) == list(stranger.client.files.list()) == []
    with pytest.raises(openai.NotFoundError):
        stranger.poll(batch)
    assert stranger.poll(stranger.submit(input_file_id=batch.input_file_id)).status == "failed"
    assert not any(b"key-one" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_odd_polls_then_lost_files_and_batches(user):
    user.faults.late_file_polls = 2
    user.sandbox.arm(unknown_status=1, delete_fails=1)
    batch = user.submit()
    assert user.client.batches.retrieve(batch.id).status == "paused"
    *early, batch = [user.poll(batch) for _ in range(3)]
    assert [(poll.status, poll.output_file_id) for poll in early] == [("completed", None)] * 2
    with pytest.raises(openai.InternalServerError):
        user.client.files.delete(batch.output_file_id)
    assert len(user.read(batch.output_file_id)) == 10
    user.faults.vanish_files = user.faults.forget_batches = True
    with pytest.raises(openai.NotFoundError):
        user.read(batch.output_file_id)
    with pytest.raises(openai.NotFoundError):
        user.poll(batch)


@pytest.mark.parametrize(
    ("share", "status", "code"),
    [
        ("server_error_share", 500, None),
        ("rate_limit_share", 429, "rate_limit_exceeded"),
        ("no_credit_share", 429, "insufficient_quota"),
        ("http_timeout_share", 408, "timeout"),
        ("bad_request_share", 400, "invalid_prompt"),
        ("request_timeout_share", None, "request_timeout"),
    ],
)
def test_failed_lines_are_unbilled_and_only_bad_requests_repeat(user, share, status, code):
    setattr(user.faults, share, 0.5)
    first, second = (user.read(user.run(user.lines(30)).error_file_id) for _ in range(2))
    response = first[0]["response"]
    if status:
        assert (response["status_code"], response["body"]["error"]["code"]) == (status, code)
        assert first[0]["error"] is None
    else:
        assert (response, first[0]["error"]["code"]) == (None, code)
    assert (set(ids(first)) == set(ids(second))) == (status == 400)
    assert len(user.sandbox.bill()) == 60 - len(first) - len(second)


def test_exactly_the_readable_answers_are_billed_once_each(user):
    user.faults.absent_share = user.faults.unreadable_share = 0.2
    user.faults.duplicate_share = user.faults.foreign_share = 0.2
    requests = [line | {"custom_id": f"é😀{line['custom_id']}"} for line in user.lines(100)]
    raw = user.client.files.content(user.run(requests).output_file_id).content
    readable = [json.loads(line)["custom_id"] for line in raw.splitlines() if line.endswith(b'"error":null}')]
    ours = [custom_id for custom_id in readable if custom_id in ids(requests)]
    assert raw.isascii()
    assert raw.count(b"\n") > len(readable) > len(ours) > len(set(ours))
    assert sorted(charge.custom_id for charge in user.sandbox.bill()) == sorted(set(ours))
