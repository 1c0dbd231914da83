import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prices import Prices
from pairwise_pipeline.providers import dialect_for, economical, provider_of
from pairwise_pipeline.providers.openai.models import EFFORTS
from pairwise_pipeline.providers.options import JudgeSettings
from pairwise_pipeline.sandbox.anthropic import models as anthropic_models
from pairwise_pipeline.sandbox.gemini import models as gemini_models
from pairwise_pipeline.sandbox.openai import models as openai_models
from simulation.lab import cli

TODAY = date(2027, 1, 5)
LOCAL = "http://127.0.0.1:11434/v1"


def dialect(model, **settings):
    return dialect_for(JudgeSettings(model=model, **settings))


@pytest.mark.parametrize(
    ("model", "settings", "cure"),
    [
        ("gpt-5.6-luna", {"logprobs": True}, 'Add reasoning = "none"'),
        ("gpt-5.5-pro", {}, 'Set endpoint = "responses"'),
        ("gpt-5.6-luna", {"max_output_tokens": 0}, "from 16"),
        ("gpt-5.6-luna", {"endpoint": "decisions"}, 'Set model = "gpt-6-luna"'),
        ("gpt-6-luna", {"endpoint": "decisions", "temperature": 0}, "no temperature"),
        ("gtp-6-luna", {}, "Check the name"),
        ("claude-haiku-5-5", {"provider": "openai"}, 'Set provider = "anthropic"'),
        ("gpt-6-luna", {"provider": "gemini"}, "remove the provider line"),
        ("claude-haiku-5-5", {"temperature": 0}, "no temperature"),
        ("claude-haiku-5-5", {"logprobs": True}, 'template = "graded"'),
        ("claude-haiku-5-5", {"request_id_prefix": "year 6"}, "letters, digits"),
        ("claude-haiku-4-5", {"reasoning": "low", "max_output_tokens": 500}, "max_output_tokens above"),
        ("gemini-4-argon", {"logprobs": True}, 'template = "graded"'),
    ],
)
def test_a_setting_that_would_be_refused_is_named_with_its_cure(model, settings, cure):
    with pytest.raises(InputError, match=rf"^study.toml: \[judge\] .*{cure}"):
        dialect(model, **settings)


@pytest.mark.parametrize(
    ("model", "settings", "cure"),
    [
        ("gpt-5.6-luna", {"reasoning": "lwo"}, "one of: none, low,"),
        ("gpt-7-sol", {"reasoning": "lwo"}, "one of: none, minimal, low,"),
        ("gpt-5.6-terra", {"reasoning": "minimal"}, "one of: none, low,"),
        ("gpt-5.6", {"reasoning": "minimal"}, "one of: none, low,"),
        ("gpt-6-astra", {"reasoning": "none"}, "one of: low,"),
        ("gpt-6.1-sol", {"reasoning": "minimal"}, "one of: low,"),
        ("gpt-6-sol", {"reasoning": "max"}, 'Set endpoint = "responses"'),
        ("gpt-4.1", {"reasoning": "low"}, "Leave that out"),
        ("claude-sonnet-5-6", {"reasoning": "none"}, "one of: low,"),
        ("claude-sonnet-4-6", {"reasoning": "xhigh"}, "high, max."),
        ("claude-haiku-4-5", {"include_thoughts": True}, 'Set reasoning = "low"'),
        ("gemini-4-argon", {"reasoning": "minimal"}, "one of: low, medium, high."),
        ("gemini-2.5-flash-lite", {"include_thoughts": True}, 'Set reasoning = "low"'),
    ],
)
def test_an_effort_that_would_be_refused_is_named_before_anything_is_sent(lab, model, settings, cure):
    lab.set(judge={"model": model, **settings})
    with lab.open() as study, pytest.raises(InputError, match=rf"^study.toml: \[judge\] .*{cure}"):
        study.check_model()


@pytest.mark.parametrize("command", [["estimate"], ["pilot"], ["run", "--yes"]])
def test_every_command_that_could_spend_refuses_a_mistyped_effort(lab, sandbox, command):
    lab.set(judge={"reasoning": "lwo"})
    code, _, err = cli(*command, lab.folder)
    assert (code, sandbox.files(), sandbox.bill()) == (2, [], []) and '"lwo"' in err


def test_another_servers_words_for_an_effort_are_its_own():
    judge = dialect("qwen3", base_url=LOCAL, reasoning="default")
    judge.check_effort()
    assert judge.body("?")["reasoning_effort"] == "default"
    assert "service_tier" not in judge.live_body("?", False)


@pytest.mark.parametrize(
    "model",
    [
        *(name for name in openai_models.LISTED if name not in openai_models.SHUTDOWNS and "pro" not in name),
        *(name for name, model in anthropic_models.MODELS.items() if not model.retires),
        *gemini_models.MODELS,
        "gpt-5.6",
    ],
)
def test_a_model_answers_at_every_effort_that_is_let_through_and_with_what_init_writes(connect, model):
    """The sandbox's tables of models are written apart from the clients'."""
    answered = []
    for settings in (economical(model), *({"reasoning": effort} for effort in EFFORTS)):
        judge = connect(model, **settings)
        with suppress(InputError):
            judge.dialect.check_effort()
            assert (answer := judge.ask()[0]).verdict, (settings, answer.message)
            answered.append(settings)
    assert economical(model) in answered and {"reasoning": "high"} in answered


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("claude-sonnet-5", {"reasoning": "none"}),
        ("claude-opus-5", {"reasoning": "none"}),
        ("gemini-2.5-flash-lite", {"reasoning": "low"}),
        ("gpt-5.6", {"reasoning": "none", "logprobs": True}),
        ("gpt-5.6-luna", {"reasoning": "low", "logprobs": False}),
        ("gpt-6-sol", {"reasoning": "max", "endpoint": "responses"}),
    ],
)
def test_what_a_model_takes_is_let_through(connect, model, settings):
    judge = connect(model, **settings)
    judge.dialect.check_effort()
    answers = judge.run().values()
    assert len(answers) == 6 and all(answer.verdict for answer in answers)
    assert {bool(answer.reasoning_tokens) for answer in answers} == {settings["reasoning"] != "none"}


@pytest.mark.parametrize(
    ("model", "settings", "fields"),
    [
        ("gpt-4.1", {}, {"max_completion_tokens": 1000, "store": False}),
        ("qwen3", {"base_url": LOCAL}, {"max_tokens": 1000}),
        (
            "gpt-oss:20b",
            {"base_url": LOCAL, "reasoning": "low"},
            {"max_tokens": 16000, "reasoning_effort": "low"},
        ),
        ("openai/gpt-6-sol", {"base_url": LOCAL}, {"max_completion_tokens": 16000, "store": False}),
        (
            "mine",
            {"base_url": "https://x.openai.azure.com/openai/v1"},
            {"max_completion_tokens": 16000, "store": False},
        ),
        (
            "gpt-7-sol",
            {},
            {"max_completion_tokens": 16000, "store": False, "prompt_cache_options": {"mode": "explicit"}},
        ),
    ],
)
def test_every_request_has_a_cap_in_words_that_its_server_takes(model, settings, fields):
    messages = [{"role": "user", "content": "?"}]
    assert dialect(model, **settings).body("?") == {"model": model, "messages": messages, **fields}


def test_a_backslash_in_the_templates_path_is_explained(lab):
    lab.set(judge={"template": "prompts\new.txt"})
    with pytest.raises(InputError, match="Write / between folders"):
        lab.open()


def test_the_identity_of_a_stored_openai_study_is_unchanged():
    assert dialect("gpt-5.6-luna", include_thoughts=True).identity() == {
        "model": "gpt-5.6-luna",
        "endpoint": "responses",
        "reasoning": "low",
        "temperature": None,
        "top_p": None,
        "structured_output": False,
    }


@pytest.mark.parametrize(("model", "day"), [("gpt-4o-mini-2024-07-18", 14), ("claude-opus-4-5", 22)])
def test_a_model_is_warned_of_for_30_days_and_then_refused(model, day):
    assert dialect(model).notices(date(2026, 12, day)) == []
    assert f"2027-01-{day}" in dialect(model).notices(date(2026, 12, day + 1))[0]
    with pytest.raises(InputError, match="was shut down"):
        dialect(model).notices(date(2027, 1, day))
    assert dialect(model, provider="sandbox").notices(date(2027, 1, day))


@pytest.mark.parametrize(
    "model",
    [
        *("claude-sonnet-4-20250514", "claude-sonnet-4-0", "claude-sonnet-4-5-20250929"),
        *("claude-3-5-haiku-latest", "gemini-2.0-flash", "models/gemini-3-pro-preview"),
    ],
)
def test_a_model_that_is_gone_is_refused_except_on_another_server(model):
    with pytest.raises(InputError, match=r"was shut down\. Choose"):
        dialect(model).notices(TODAY)
    assert dialect(model, provider=provider_of(model), base_url=LOCAL).notices(TODAY) == []


@pytest.mark.parametrize(
    "model", ["gemini-3.5-flash", "gemini-3.7-flash", "gemini-2.5-flash", "gemini-2.5-pro"]
)
def test_a_name_that_another_model_answers_to_is_warned_of(model):
    assert "now answered by" in dialect(model).notices(TODAY)[0]


def test_the_server_holds_no_credentials_and_an_own_one_gets_no_usual_key(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://me:secret@gateway.invalid/claude/?key=secret")
    usual, own = (
        dialect("claude-haiku-5-5"),
        dialect("claude-haiku-5-5", provider="anthropic", base_url=LOCAL),
    )
    assert (usual.server, usual.key_variable) == ("https://gateway.invalid/claude", "ANTHROPIC_API_KEY")
    assert (own.server, own.key_variable) == (LOCAL, None)


@pytest.mark.parametrize(
    ("model", "settings", "per_million"),
    [
        ("gpt-5.6-luna", {}, (0.1, 0.125, 0.6)),
        ("gpt-5.6-luna", {"base_url": "https://eu.api.openai.com/v1"}, (0.11, 0.1375, 0.66)),
        ("gpt-6-luna", {"endpoint": "decisions"}, (0.1, 0.125, 0)),
        ("claude-haiku-5-5", {}, (0.05, 0.0625, 0.25)),
        ("claude-haiku-5-5", {"base_url": LOCAL, "route": "live"}, (0.1, 0.125, 0.5)),
        ("models/gemini-3.8-flash", {}, (0.75, 0.75, 3.75)),
        ("gemini-3.5-flash", {}, (0.75, 0.75, 4.5)),
        ("gpt-7-sol", {"input_price": 2, "output_price": 8}, (1, 1.25, 4)),
        ("qwen3", {"base_url": LOCAL}, (0, 0, 0)),
    ],
)
def test_prices_of_input_cache_writes_and_output(model, settings, per_million):
    judge = dialect(model, **settings)
    prices = Prices(judge.tariff, judge.route, datetime(2027, 1, 4, tzinfo=UTC).timestamp())
    costs = prices.costs([(1000, 0, 0, 0), (1000, 0, 1000, 0), (0, 0, 0, 1000)])
    assert [1000 * cost for cost in costs] == pytest.approx(per_million)


def test_dialects_load_no_heavy_library():
    program = """
import sys
from pairwise_pipeline.providers import dialect_for, options
for model in ("gpt-6-luna", "claude-haiku-5-5", "gemini-4-argon"):
    dialect_for(options.JudgeSettings(model=model))
assert not {"openai", "anthropic", "google", "httpx2", "pandas", "numpy"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
