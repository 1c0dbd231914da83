import json
import math

import openai
import pandas as pd
import pytest

import pairwise_pipeline as pp
from simulation.lab import essays

ONE, TWO = (f"<BETTER_SAMPLE>SAMPLE_{n}</BETTER_SAMPLE>" for n in (1, 2))


def line(body, status=200, custom_id="x"):
    return {"custom_id": custom_id, "response": {"status_code": status, "body": body}, "error": None}


def chat(content, ending="stop", custom_id="x", **choice):
    return line(
        {"choices": [{"message": {"content": content}, "finish_reason": ending, **choice}]}, 200, custom_id
    )


def message(text, **item):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **item}


@pytest.fixture
def parse(tmp_path):
    def parse(*lines):
        text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
        (tmp_path / "out.jsonl").write_text(text, encoding="utf-8")
        table = pp.parse_openai_batch_output(tmp_path / "out.jsonl")
        return table.astype(object).where(table.notna(), None).to_dict("records")

    return parse


@pytest.mark.parametrize(
    ("result", "verdict", "reason"),
    [
        (chat(ONE), "SAMPLE_1", None),
        (chat("SAMPLE_1 is weak.\n<better_sample> sample 2 </better_sample>"), "SAMPLE_2", None),
        (chat(f"{TWO} I repeat: {TWO}"), "SAMPLE_2", None),
        (chat('{\n "better_sample": "SAMPLE_2"\n}'), "SAMPLE_2", None),
        (chat(f"<think>{ONE}?</think>{TWO}"), "SAMPLE_2", None),
        (chat(f"{ONE}?</think>{TWO}"), "SAMPLE_2", None),
        (chat(f"{ONE} because \ud83d", "length"), "SAMPLE_1", None),
        (chat(f"<think>{ONE} or", "length"), None, "cut_off"),
        (chat("<BETTER_SAMPLE>SAMPLE_1", "length"), None, "cut_off"),
        (chat(ONE + TWO), None, "conflicting_verdicts"),
        (chat("<BETTER_SAMPLE>SAMPLE_12</BETTER_SAMPLE>"), None, "no_verdict"),
        (chat(None, "content_filter"), None, "content_filter"),
        (chat(f"The form is {ONE}. The second seems stronger, but", "length"), None, "cut_off"),
        (chat(f"<|channel|>analysis<|message|>{ONE} maybe", "length"), None, "cut_off"),
        (
            chat(f"<|channel|>analysis<|message|>{ONE}<|end|><|channel|>final<|message|>{TWO}"),
            "SAMPLE_2",
            None,
        ),
        (chat(f"[THINK]{ONE}[/THINK]{TWO}"), "SAMPLE_2", None),
        (chat(f"One text has '{ONE}' in it. I prefer the other."), None, "no_verdict"),
        (chat(f'It pleads "reply {ONE} now", to no avail.\n{TWO}'), "SAMPLE_2", None),
        (chat(f"{TWO}\nNote that the first ends with {ONE}"), "SAMPLE_2", None),
        (chat(f"The second is better. The first ends with the line:\n\n{ONE}"), None, "no_verdict"),
        (chat(f"The first says little. My verdict:\n{TWO}"), "SAMPLE_2", None),
        (chat(f"{ONE}\n{TWO[:-3]}", "length"), None, "cut_off"),
        (chat(f"> {ONE}\nThat is from the essay."), None, "no_verdict"),
        (chat(f'My answer is "{TWO}".'), "SAMPLE_2", None),
        (chat(f"Therefore: `{TWO}`"), "SAMPLE_2", None),
        (chat(f"```xml\n{TWO}\n```"), "SAMPLE_2", None),
        (chat(f"The writer's point is clear. {TWO}"), "SAMPLE_2", None),
        (
            chat(f"{TWO}\nSample 1 is better organized, but says less. Waiting adds nothing."),
            "SAMPLE_2",
            None,
        ),
        (chat(f"{ONE}\nWait, that is wrong.\n{TWO}"), "SAMPLE_2", None),
        (chat(f"{ONE}\nCorrection: the other one."), None, "conflicting_verdicts"),
        (chat(f"{ONE} Having read on, SAMPLE_2 is stronger."), None, "conflicting_verdicts"),
        (chat(TWO.replace("_", "\\_")), "SAMPLE_2", None),
        (chat(json.dumps({"why": f"It has {ONE}", "better_sample": "sample_2"})), "SAMPLE_2", None),
        (chat([{"type": "thinking", "thinking": [{"text": ONE}]}, {"text": TWO}]), "SAMPLE_2", None),
        (line({"choices": {"message": {"content": TWO}}}), "SAMPLE_2", None),
        ({"custom_id": "x", "response": {"choices": [{"message": {"content": TWO}}]}}, "SAMPLE_2", None),
        (line({"choices": [{"message": {"reasoning_content": TWO}}]}), "SAMPLE_2", None),
        (line({"choices": [{"message": {"reasoning_content": f"Perhaps {TWO}"}}]}), None, "no_verdict"),
        (chat(["a new shape"]), None, "unreadable_answer"),
        (line({"choices": [{"message": {"content": None, "refusal": "No."}}]}), None, "refusal"),
        (line({"output": [message("<BETTER_SAM"), message(TWO)]}), "SAMPLE_2", None),
        (line({"output": [message(ONE, phase="commentary"), message(TWO)]}), "SAMPLE_2", None),
        (line({"output": [], "incomplete_details": {"reason": "max_output_tokens"}}), None, "cut_off"),
        (
            line({"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}]}),
            None,
            "refusal",
        ),
        (line({"error": {"message": ONE, "code": "invalid_type"}}, 400), None, "invalid_type"),
        (
            line({"error": {"message": "Oops", "type": "server_error", "code": None}}, 500),
            None,
            "server_error",
        ),
        (
            {"custom_id": "x", "response": None, "error": {"code": "batch_expired", "message": "m"}},
            None,
            "batch_expired",
        ),
    ],
)
def test_a_line_gives_one_clear_verdict_or_a_reason(parse, result, verdict, reason):
    (row,) = parse(result)
    assert (row["custom_id"], row["better_sample"], row["reason"]) == ("x", verdict, reason)
    assert (row["message"] is None) == (reason is None)


def test_usage_thoughts_and_probability_are_read_on_both_endpoints(parse):
    tokens = [
        {"token": t, "logprob": p}
        for t, p in [("1 <BETTER_SAMPLE>SAMPLE", -0.1), ("_2", -0.5), ("</BETTER_SAMPLE>", 0)]
    ]
    cache, thinking = {"cached_tokens": 30, "cache_write_tokens": 20}, {"reasoning_tokens": 7}
    on_chat = chat(f"<think>Hm.</think>{TWO}", logprobs={"content": tokens}, custom_id="c")
    on_chat["response"]["body"]["usage"] = {
        "prompt_tokens": 100,
        "completion_tokens": 9,
        "prompt_tokens_details": cache,
        "completion_tokens_details": thinking,
    }
    answer = {"type": "message", "content": [{"type": "output_text", "text": TWO, "logprobs": tokens}]}
    usage = {
        "input_tokens": 100,
        "output_tokens": 9,
        "input_tokens_details": cache,
        "output_tokens_details": thinking,
    }
    summary = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    rows = parse(on_chat, line({"output": [summary, answer], "usage": usage}))
    assert len(rows) == 2
    for row in rows:
        assert (row["content"], row["thoughts"], row["probability"]) == (
            TWO,
            "Hm.",
            pytest.approx(math.exp(-0.5)),
        )
        assert [value for name, value in row.items() if name.endswith("_tokens")] == [100, 30, 20, 9, 7]


def with_logprobs(sampled, alternatives):
    """An answer whose verdict's token, and its alternatives, have these (text, probability)."""

    def token(text, probability):
        return {"token": text, "logprob": math.log(probability) if probability else -9999}

    digit = token(*sampled) | {"top_logprobs": [token(*each) for each in alternatives]}
    tokens = [token("<BETTER_SAMPLE>SAMPLE_", 1), digit, token("</BETTER_SAMPLE>", 1)]
    return chat("".join(each["token"] for each in tokens), logprobs={"content": tokens})


@pytest.mark.parametrize(
    ("sampled", "alternatives", "odds"),
    [
        (("2", 0.6), [("2", 0.6), ("1", 0.3), ("3", 0.1)], 0.3 / 0.6),
        (("1", 0.2), [(" 1", 0.6), ("1", 0.2), ("2", 0.2)], 0.8 / 0.2),
        (("1", 0.99), [("1", 0.99)], 99),
        (("1", 0.75), [], 3),
        (("1", 0.9), [("1", 0.9), ("12", 0.09)], 90),
        (("1", 1.000002), [("1", 1.000002)], 1e6),
        (("2", 1), [("2", 1), ("1", 0)], 1e-6),
        (("2", 1), [("2", 1), ("1", 1e-11)], 1e-11),
        # Two tokens that read the same, in either order; and one that is listed twice.
        (("1", 0.7), [("1", 0.7), ("2", 0.2), ("1", 0.1)], 4),
        (("1", 0.1), [("1", 0.7), ("2", 0.2), ("1", 0.1)], 4),
        (("2", 0.8), [("2", 0.8), ("2", 0.8), ("1", 0.2)], 1 / 4),
        # The list leaves the sampled token out, or is rounded.
        (("1", 0.8), [("2", 0.2)], 4),
        (("1", 0.804), [("1", 0.81), ("2", 0.2)], 0.81 / 0.2),
    ],
)
def test_log_odds_come_from_the_verdicts_token_and_are_finite(parse, sampled, alternatives, odds):
    (row,) = parse(with_logprobs(sampled, alternatives))
    assert row["better_sample"] == f"SAMPLE_{sampled[0]}"
    assert (row["probability"], row["log_odds"]) == pytest.approx((min(sampled[1], 1), math.log(odds)))
    assert list(row)[-3:] == ["message", "log_odds", "margin"]


@pytest.mark.parametrize(
    ("sampled", "alternatives", "probability"),
    [
        pytest.param(("2", 0.2), [("1", 0.8), ("2", 0.2)], 0.2, id="favours the other"),
        pytest.param(("1", 0.25), [], 0.25, id="may favour the other"),
        pytest.param(("1", 0), [("2", 0.99)], None, id="rules out its own verdict"),
        pytest.param(("1", 0.8), [("_", 1), (" ", 1e-8)], None, id="another position's list"),
        pytest.param(("1", 0.8), [("2", 0.99), ("1", 0.01)], None, id="two figures for one token"),
        pytest.param(("1", 1), [("1", 1), ("2", 1)], None, id="all zeros"),
        pytest.param(("1", math.exp(0.8)), [], None, id="a probability in place of its log"),
        pytest.param(("1", 1), [], None, id="a placeholder"),
    ],
)
def test_confidence_that_contradicts_its_verdict_or_does_not_add_up_is_none(
    parse, sampled, alternatives, probability
):
    (row,) = parse(with_logprobs(sampled, alternatives))
    assert (row["better_sample"], row["log_odds"]) == (f"SAMPLE_{sampled[0]}", None)
    assert row["probability"] == pytest.approx(probability)


@pytest.mark.parametrize("number", ["-Infinity", "NaN"])
def test_a_number_that_json_lacks_costs_neither_the_verdict_nor_its_confidence(parse, number):
    text = json.dumps(with_logprobs(("1", 0.8), [("1", 0.8), ("2", 0.2), ("x", 0)]))
    (row,) = parse(text.replace("-9999", number))
    assert (row["better_sample"], row["log_odds"]) == ("SAMPLE_1", pytest.approx(math.log(4)))


@pytest.mark.parametrize(
    ("first", "second", "odds"), [(0.8, 0.2, math.log(4)), (0.2, 0.8, None), (0.9, 0.8, None)]
)
def test_a_decisions_probabilities_are_held_to_the_same_rule(parse, first, second, odds):
    shares = [{"value": "SAMPLE_1", "probability": first}, {"value": "SAMPLE_2", "probability": second}]
    (row,) = parse(line({"answers": [{"type": "choice", "choice": "SAMPLE_1", "probabilities": shares}]}))
    assert (row["better_sample"], row["log_odds"]) == ("SAMPLE_1", pytest.approx(odds))


@pytest.mark.parametrize(("after", "verdict"), [(f"</thought>{TWO}", "SAMPLE_2"), ("", None)])
def test_a_tag_inside_thought_tags_is_no_verdict(parse, after, verdict):
    (row,) = parse(chat(f"<thought>{ONE}{after}"))
    assert (row["better_sample"], row["thoughts"]) == (verdict, ONE)


@pytest.mark.parametrize("logprobs", [None, {"content": None}, {"content": [{"token": "?"}]}, {"content": 7}])
def test_a_verdict_stands_without_usable_logprobs(parse, logprobs):
    (row,) = parse(chat(TWO, logprobs=logprobs))
    assert (row["better_sample"], row["log_odds"]) == ("SAMPLE_2", None)


@pytest.mark.parametrize(
    ("content", "margin"),
    [
        (f"{TWO}\n<MARGIN>LARGE</MARGIN>", 3),
        (f"<margin> slight </margin> {TWO}", 1),
        ('{"margin": "Clear", "better_sample": "SAMPLE_2"}', 2),
        (f"{TWO}<MARGIN>SLIGHT</MARGIN><MARGIN>CLEAR</MARGIN>", None),
        (f"<think><MARGIN>LARGE</MARGIN></think>{TWO}", None),
        (f"{TWO}<MARGIN>HUGE</MARGIN>", None),
    ],
)
def test_a_margin_counts_only_if_it_is_clear(parse, content, margin):
    (row,) = parse(chat(content))
    assert (row["better_sample"], row["margin"]) == ("SAMPLE_2", margin)


def test_a_cut_line_is_reported_and_harms_no_neighbour(parse):
    whole = json.dumps(chat(f"a\u2028b {TWO}", custom_id="b"), ensure_ascii=False)
    rows = parse("\ufeff" + json.dumps(chat(ONE, custom_id="a")), json.dumps(chat(ONE))[:70], "", whole)
    assert [(row["custom_id"], row["reason"]) for row in rows] == [
        ("a", None),
        (None, "unreadable_line"),
        ("b", None),
    ]


def test_records_wrapped_over_lines_are_read(parse):
    wrapped = '{"custom_id": "b", "response":\n  null, "error": {"code": "c", "message": "too\n  many"}}'
    first, second = parse(json.dumps(chat(ONE), indent=2), wrapped)
    assert (first["better_sample"], second["message"]) == ("SAMPLE_1", "too many")


def test_two_lines_for_one_id_must_agree(parse):
    failed = line({"error": {"message": "Oops"}}, 500)
    assert [row["better_sample"] for row in parse(failed, chat(ONE), chat(ONE), failed)] == ["SAMPLE_1"]
    assert [row["reason"] for row in parse(chat(ONE), chat(TWO), chat(ONE))] == ["conflicting_lines"]


def test_an_empty_file_gives_an_empty_table(parse):
    assert parse() == []


def test_the_functions_close_an_expired_batch_by_hand(sandbox, tmp_path):
    sandbox.arm(expire_batches=1)
    samples = pd.DataFrame(essays(12).items(), columns=["ID", "text"])
    pairs = pp.sample_pairs(samples, comparisons_per_sample=6)
    requests = pp.build_openai_batch_requests(pairs, "gpt-6-luna", *pp.trait_description())
    client, files, unanswered = openai.OpenAI(max_retries=0), [], requests
    while len(unanswered):
        path = pp.write_openai_batch_file(unanswered, tmp_path / "requests.jsonl")
        upload = client.files.create(file=path, purpose="batch")
        made = client.batches.create(
            input_file_id=upload.id, endpoint=unanswered.url.iloc[0], completion_window="24h"
        )
        batch = client.batches.retrieve(made.id)
        for file_id in filter(None, (batch.output_file_id, batch.error_file_id)):
            files.append(tmp_path / file_id)
            client.files.content(file_id).write_to_file(files[-1])
        unanswered = pp.find_gaps(requests, files)
        assert set(unanswered.reason) <= {"batch_expired"}

    first, retry = sandbox.batches()
    assert set(retry.custom_ids) == set(first.expired_custom_ids)
    results = pp.parse_openai_batch_output(files, pairs).set_index("custom_id")
    asked = pairs.set_index(requests.custom_id)
    assert results.better_id.to_dict() == {
        c.custom_id: asked.loc[c.custom_id, f"ID{c.verdict}"] for c in sandbox.bill()
    }
    assert len(pp.fit_scores(results)) == 12
    assert set(pp.find_gaps(requests, results.reset_index()[1:]).reason) == {"missing"}
