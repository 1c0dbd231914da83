"""The common switches act on Anthropic's and Gemini's fronts, each in its own terms."""

import re

import httpx2
import pytest

from pairwise_pipeline.sandbox.batches import ACCEPTED, REFUSED
from tests.sandbox.fronts import Anthropic, Gemini


@pytest.fixture(params=[Anthropic, Gemini])
def front(request, user):
    return request.param(user.sandbox)


def own(front, anthropics, geminis):
    return anthropics if isinstance(front, Anthropic) else geminis


def test_every_provider_has_the_same_judge_and_its_own_account(user, new_user):
    user.sandbox.faults.tokens_per_byte = 0.25
    user.run()
    for front in (Anthropic(user.sandbox), Gemini(user.sandbox)):
        assert front.listed() == []
        assert list(front.run()) != list(front.requests())  # shuffled
    assert list(new_user(user.sandbox, key="key").client.batches.list()) == []
    bill = [charge._replace(batch_id=None, model=None, stored=None) for charge in user.sandbox.bill()]
    assert bill[:10] == bill[10:20] == bill[20:]
    assert [(batch.provider, batch.status, len(batch.custom_ids)) for batch in user.sandbox.batches()] == [
        (provider, "completed", 10) for provider in ("openai", "anthropic", "gemini")
    ]


def test_the_bill_has_a_verdict_exactly_when_the_answer_has_one(front):
    usable = ["sloppy", "think", "fragment"]
    for style in [*usable, "refusal", "blocked_prompt", "cut_off", "no_tag", "both_tags", "only_fragments"]:
        front.set(**{f"{style}_share": 1})
        text = front.text(front.run(front.requests(1))["r0"])
        front.set(**{f"{style}_share": 0})
        found = re.findall(r"<better_sample>\s*sample_(\d)\s*</", text.lower())
        assert front.box.bill()[-1].verdict == (int(found[0]) if len(found) == 1 else None)
        assert (len(found) == 1) == (style in usable), style


@pytest.mark.parametrize(
    ("share", "anthropics", "geminis"),
    [
        ("bad_request_share", ("invalid_request_error", 400), (3, 400)),
        ("no_credit_share", ("billing_error", 400), (8, 429)),
        ("server_error_share", ("api_error", 500), (13, 500)),
        ("rate_limit_share", ("rate_limit_error", 429), (8, 429)),
        ("http_timeout_share", ("timeout_error", 504), (4, 504)),
    ],
)
def test_failures_are_free_in_a_batch_and_live(front, share, anthropics, geminis):
    front.set(**{share: 1})
    assert (front.error(front.run()["r0"]), front.ask().status_code) == own(front, anthropics, geminis)
    assert front.box.bill() == []


def test_create_faults_make_a_batch_only_when_they_say_so(front):
    for fault in [*REFUSED, *ACCEPTED]:
        before = len(front.box.batches())
        if fault != own(front, "create_file_not_found", None):
            front.box.arm(**{fault: 1})
            with pytest.raises(httpx2.HTTPError):
                front.submit()
        assert len(front.box.batches()) - before == (fault in ACCEPTED), fault


@pytest.mark.parametrize(
    ("switch", "value", "anthropics", "geminis"),
    [
        ("queue_full", 1, 429, 429),
        ("queued_requests", 9, 429, 429),
        ("queued_tokens", 100, 429, 429),
        ("max_lines", 9, 400, 400),
        ("max_file_bytes", 100, 413, 400),
        ("max_upload_bytes", 100, 413, 413),
        ("required_key", "another", 401, 400),
        ("outage", "503", 529, 503),
    ],
)
def test_limits_refuse_a_batch_before_it_exists(front, switch, value, anthropics, geminis):
    front.set(**{switch: value})
    with pytest.raises(httpx2.HTTPStatusError) as refusal:
        front.submit()
    reply = refusal.value.response
    assert (reply.status_code, reply.headers["x-simulated"]) == (own(front, anthropics, geminis), "true")
    assert reply.json()["error"][own(front, "type", "status")]
    assert front.box.batches() == []


def test_odd_polls_cut_downloads_and_lost_results(front):
    batch = front.submit()
    front.set(late_file_polls=1)
    front.box.arm(retrieve_fails=1, unknown_status=1, download_cut=1, download_cut_unframed=1, delete_fails=1)
    failed, odd, early, late = (front.poll(batch) for _ in range(4))
    assert (failed.status_code, "paused" in odd.text.lower()) == (500, True)
    assert [bool(poll.json().get(own(front, "results_url", "response"))) for poll in (early, late)] == [
        False,
        True,
    ]
    assert front.http.delete(front.url(batch)).status_code == 500
    with pytest.raises(httpx2.RemoteProtocolError):
        front.download(late.json())
    half, whole = (front.download(late.json()).content for _ in range(2))
    assert half == whole[: len(whole) // 2]
    front.set(vanish_files=True)
    assert front.download(late.json()).status_code == 404
    front.set(forget_batches=True)
    assert (front.poll(batch).status_code, front.listed()) == (404, [])


def test_a_failed_validation_answers_nothing(front):
    front.box.arm(validation_fails=1)
    batch = front.poll(front.submit()).json()
    if isinstance(front, Anthropic):
        assert batch["request_counts"]["errored"] == 10
    else:
        assert (batch["metadata"]["state"], batch["error"]["code"]) == ("BATCH_STATE_FAILED", 3)
    assert front.box.bill() == []


def test_long_reasoning_is_billed_at_the_cap(front):
    front.set(long_reasoning_share=1)
    line = front.run(front.requests(1, cap=777))["r0"]
    assert (front.text(line), "max_tokens" in str(line).lower()) == ("", True)
    assert [(c.verdict, c.output_tokens, c.reasoning_tokens) for c in front.box.bill()] == [(None, 777, 777)]
