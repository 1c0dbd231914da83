import csv
import json
import math
import re
from importlib.resources import files
from statistics import correlation, stdev

import openai
import pytest
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from pairwise_pipeline.sandbox.judge import digest, quality

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
FIRST, SECOND = "Cats are fine.\n\nThey sleep: a lot.", "Dogs are loyal.\n\nThey bark, with reason."


def answer(user, endpoint, **extra):
    """One request's body, and its text, after a trip through a batch."""
    (line,) = user.read(user.run(user.lines(1, endpoint, **extra), endpoint).output_file_id)
    if endpoint == CHAT:
        body = ChatCompletion.model_validate(line["response"]["body"])
        return body, body.choices[0].message.content or ""
    body = Response.model_validate(line["response"]["body"])
    return body, body.output_text


@pytest.mark.parametrize("endpoint", [CHAT, RESPONSES])
def test_the_bill_has_a_verdict_exactly_when_the_answer_has_one(user, endpoint):
    usable = ["sloppy", "think", "fragment"]
    for style in [*usable, "refusal", "cut_off", "no_tag", "both_tags", "only_fragments"]:
        setattr(user.faults, f"{style}_share", 1)
        body, text = answer(user, endpoint)
        setattr(user.faults, f"{style}_share", 0)
        found = re.findall(r"<better_sample>\s*sample_(\d)\s*</", text.lower().rpartition("</think>")[2])
        assert user.sandbox.bill()[-1].verdict == (int(found[0]) if len(found) == 1 else None)
        assert (len(found) == 1) == (style in usable), style
        assert body.model == "gpt-5.6-luna-simulated"


def test_usage_follows_the_switches_and_the_cap(user):
    user.faults.cached_tokens, user.faults.cache_write_tokens, user.faults.output_tokens = 5, 7, 100
    body, text = answer(user, RESPONSES, reasoning={"effort": "low", "summary": "auto"})
    assert body.output[0].summary[0].text
    assert (len(text), body.usage.output_tokens) == (400, 164)
    assert body.usage.input_tokens == math.ceil(len(user.prompt("text 0", "text 1")) / 4)
    details = body.usage.input_tokens_details
    assert (details.cached_tokens, details.cache_write_tokens) == (5, 7)

    body, text = answer(user, RESPONSES, reasoning={"effort": "low"}, max_output_tokens=16)
    assert (body.status, text, body.usage.output_tokens_details.reasoning_tokens) == ("incomplete", "", 16)
    for cap in ("max_tokens", "max_completion_tokens"):
        body, _ = answer(user, CHAT, model="gpt-4.1", **{cap: 99})
        assert (body.choices[0].finish_reason, body.usage.completion_tokens) == ("length", 99)
    assert [charge.verdict for charge in user.sandbox.bill()[1:]] == [None] * 3


def test_logprobs_and_structured_output(user):
    shape = {"type": "json_schema", "name": "verdict", "schema": {}}
    chat, text = answer(
        user, CHAT, reasoning_effort="none", logprobs=True, top_logprobs=2, response_format=shape
    )
    assert json.loads(text) == {"better_sample": f"SAMPLE_{user.sandbox.bill()[0].verdict}"}
    tokens = chat.choices[0].logprobs.content
    assert "".join(token.token for token in tokens) == text
    (digit,) = [token for token in tokens if token.token.isdigit()]
    assert sum(math.exp(option.logprob) for option in digit.top_logprobs) == pytest.approx(1)

    response, same = answer(
        user,
        RESPONSES,
        reasoning={"effort": "none"},
        include=["message.output_text.logprobs"],
        text={"format": shape},
    )
    assert same == text
    assert digit.logprob in [token.logprob for token in response.output[0].content[0].logprobs]


@pytest.mark.parametrize(
    ("endpoint", "extra", "code"),
    [
        (RESPONSES, {"logprobs": True}, "unknown_parameter"),
        (RESPONSES, {"max_output_tokens": 15}, "invalid_value"),
        (RESPONSES, {"reasoning": {"effort": "low"}, "top_p": 1}, "unsupported_parameter"),
        (CHAT, {"reasoning": {"effort": "low"}}, "unknown_parameter"),
        (CHAT, {"reasoning_effort": None}, "invalid_value"),
        (CHAT, {"reasoning_effort": "high", "logprobs": True}, "unsupported_parameter"),
        (CHAT, {"temperature": "0"}, "invalid_type"),
        (CHAT, {"temperature": 0}, "unsupported_parameter"),
        (CHAT, {"logprobs": True}, "unsupported_parameter"),
        (CHAT, {"max_tokens": 50}, "unsupported_parameter"),
        (CHAT, {"model": "gpt-6.3-astra", "reasoning_effort": "none"}, "unsupported_value"),
        (CHAT, {"reasoning_effort": "minimal"}, "unsupported_value"),
        (CHAT, {"model": "gpt-5.5-pro"}, None),
        (CHAT, {"reasoning_effort": "none", "logprobs": True, "top_logprobs": 6}, "invalid_value"),
        (CHAT, {"model": "gpt-4.1", "prompt_cache_options": {"mode": "explicit"}}, "unsupported_parameter"),
    ],
)
def test_refused_parameters_pass_validation_and_fail_each_line(user, endpoint, extra, code):
    batch = user.run(user.lines(1, endpoint, **extra), endpoint)
    assert (batch.status, batch.output_file_id) == ("completed", None)
    assert user.read(batch.error_file_id)[0]["response"]["body"]["error"]["code"] == code


def test_calls_give_the_verdicts_that_a_batch_gives(user):
    user.run(user.lines(20))
    for line in user.lines(20, RESPONSES):
        user.client.responses.create(**line["body"])
    verdicts = [charge.verdict for charge in user.sandbox.bill()]
    assert verdicts[:20] == verdicts[20:]
    assert set(verdicts) == {1, 2}
    with pytest.raises(openai.BadRequestError):
        user.ask(temperature=3)


def test_without_noise_quality_decides_unless_position_outweighs_it(user):
    user.faults.noise = user.faults.position_bias = 0
    worse, better = sorted([FIRST, SECOND], key=quality)
    user.ask(user.prompt(better, worse))
    user.ask(user.prompt(worse, better))
    user.faults.position_bias = 100
    user.ask(user.prompt(worse, better))
    assert [charge.verdict for charge in user.sandbox.bill()] == [1, 2, 1]


@pytest.mark.parametrize(
    "template",
    [
        "See <SAMPLE_1> and <SAMPLE_2>.\n<SAMPLE_1>\n{}\n</SAMPLE_1>\n\n<SAMPLE_2>\n{}\n</SAMPLE_2>\nChoose.",
        "<SAMPLE_1>{}</SAMPLE_1>\n<SAMPLE_2>{}</SAMPLE_2> Choose.",
        "Compare.\nSAMPLE 1:\n{}\n\nSAMPLE 2:\n{}\n\nEVALUATION PROCESS (mental):\nThink.",
        "SAMPLE_1\n{}\n\nSAMPLE_2\n{}\n\nAnswer thus:\n<BETTER_SAMPLE>SAMPLE_1</BETTER_SAMPLE>",
        "Essay A: {}\n\nEssay B: {}\n\nWhich essay is better?",
        "Essay A: {}\nEssay B: {}\nReply <BETTER_SAMPLE>SAMPLE_1</BETTER_SAMPLE> or the other.",
        "=== SAMPLE_1 ===\n{}\n\n=== SAMPLE_2 ===\n{}\n\n=== TASK ===\nChoose.",
    ],
)
def test_the_texts_are_found_in_common_templates(user, template):
    assert user.ask(template.format(FIRST, SECOND)).choices[0].message.content.startswith("<BETTER_SAMPLE>")
    (charge,) = user.sandbox.bill()
    assert (charge.digest1, charge.digest2) == (digest(FIRST), digest(SECOND))


def test_a_reason_comes_first_when_the_instructions_ask_for_one(user):
    assert (
        user.ask(user.prompt() + " Give a reason.").choices[0].message.content.startswith("Simulated reason")
    )


def test_quality_orders_the_example_essays_and_spreads_look_alikes():
    with (files("pairwise_pipeline") / "example" / "samples.csv").open(encoding="utf-8", newline="") as file:
        essays = list(csv.DictReader(file))
    assert [essay["ID"] for essay in essays] == [f"S{number:02}" for number in range(1, 41)]
    levels = [int(essay["intended_level"]) for essay in essays]
    assert correlation(levels, [quality(essay["text"]) for essay in essays]) > 0.8
    assert stdev(quality(f"Essay {number}. " + "The same words again. " * 50) for number in range(100)) > 0.4
