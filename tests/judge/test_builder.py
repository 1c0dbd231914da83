import json

import pandas as pd
import pytest

from pairwise_pipeline import build_openai_batch_requests, write_openai_batch_file

PAIRS = pd.DataFrame(
    {"ID1": ["S1", "S2"], "text1": ["one", "two"], "ID2": ["S2", "S3"], "text2": ["two", "three"]}
)
TEMPLATE = "{TRAIT_NAME}|{TRAIT_DESCRIPTION}|{SAMPLE_1}|{SAMPLE_2}"
EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}


def build(model="gpt-4.1", pairs=PAIRS, **controls):
    return build_openai_batch_requests(
        pairs, model, "Quality", "Good.", **{"prompt_template": TEMPLATE} | controls
    )


def extras(model, **controls):
    body = build(model, **controls)["body"][0]
    return {key: value for key, value in body.items() if key not in ("model", "messages", "input")}


def test_a_chat_request_holds_only_the_model_and_the_prompt():
    assert build().to_dict("records")[1] == {
        "custom_id": "EXP_S2_vs_S3",
        "method": "POST",
        "url": "/v1/chat/completions",
        "body": {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Quality|Good.|two|three"}]},
    }


def test_editing_one_body_leaves_the_others_alone():
    first, second = build("gpt-5.6-luna")["body"]
    first["prompt_cache_options"]["mode"] = "implicit"
    assert second.items() >= EXPLICIT.items()


def test_a_responses_request_holds_what_was_asked_for():
    row = build(
        "gpt-5.6-sol",
        endpoint="responses",
        include_thoughts=True,
        reasoning="medium",
        store=False,
        max_output_tokens=1024.0,
    ).iloc[0]
    assert row.url == "/v1/responses"
    assert json.dumps(row.body, sort_keys=True) == json.dumps(
        {
            "model": "gpt-5.6-sol",
            "input": "Quality|Good.|one|two",
            "reasoning": {"effort": "medium", "summary": "auto"},
            "store": False,
            "max_output_tokens": 1024,
            **EXPLICIT,
        },
        sort_keys=True,
    )


@pytest.mark.parametrize(
    ("model", "controls", "expected"),
    [
        ("gpt-5", {}, {}),
        ("gpt-5", {"temperature": 0}, {"temperature": 0}),
        ("gpt-5-mini", {"reasoning": "none"}, {"reasoning": {"effort": "minimal"}}),
        ("gpt-5.1", {"include_thoughts": True}, {"reasoning": {"effort": "low", "summary": "auto"}}),
        (
            "gpt-5.4-2026-01-15",
            {"reasoning": "none", "top_p": 0.5},
            {"reasoning": {"effort": "none"}, "top_p": 0.5},
        ),
        (
            "gpt-6-sol",
            {"include_thoughts": True},
            {"reasoning": {"effort": "low", "summary": "auto"}, **EXPLICIT},
        ),
        (
            "gpt-4.1",
            {"reasoning": "new", "temperature": 1},
            {"reasoning": {"effort": "new"}, "temperature": 1},
        ),
        ("gpt-4.1", {"logprobs": True}, {"include": ["message.output_text.logprobs"]}),
        ("gpt-4.1", {"logprobs": False, "store": True}, {"store": True}),
    ],
)
def test_effort_and_sampling_on_responses(model, controls, expected):
    assert extras(model, endpoint="responses", **controls) == expected


def test_reasoning_on_chat_is_sent_as_reasoning_effort():
    assert extras("gpt-5.1", reasoning="none", logprobs=True) == {
        "reasoning_effort": "none",
        "logprobs": True,
    }


@pytest.mark.parametrize("endpoint", ["responses", "chat.completions"])
@pytest.mark.parametrize(("model", "effort"), [("gpt-5", "none"), ("gpt-5.1", "low"), ("gpt-6-luna", "high")])
@pytest.mark.parametrize("sampling", [{"temperature": 0}, {"top_p": 1}, {"logprobs": True}])
def test_sampling_with_active_reasoning_is_refused(endpoint, model, effort, sampling):
    with pytest.raises(ValueError, match=next(iter(sampling))):
        build(model, endpoint=endpoint, reasoning=effort, **sampling)


def test_logprobs_that_are_switched_off_ask_for_nothing():
    assert extras("gpt-5.1", reasoning="low", logprobs=False) == {"reasoning_effort": "low"}


@pytest.mark.parametrize("effort", ["lwo", "minimal", "none", "max"])
def test_an_effort_that_the_model_or_chat_refuses_is_an_error(effort):
    with pytest.raises(ValueError, match=f'takes no reasoning = "{effort}"'):
        build("gpt-6-astra", reasoning=effort)


@pytest.mark.parametrize("endpoint", ["responses", "chat.completions"])
def test_thoughts_that_cannot_come_are_warned_of(endpoint):
    with pytest.warns(UserWarning, match="include_thoughts"):
        assert extras("gpt-4.1", endpoint=endpoint, include_thoughts=True) == {}


@pytest.mark.parametrize("model", ["gpt-5.6-luna", "gpt-5.6-terra", "gpt-6-astra", "gpt-6.1-sol"])
def test_caching_is_off_by_default_where_it_can_be(model):
    assert extras(model) == extras(model, prompt_caching="disabled") == EXPLICIT
    assert extras(model, prompt_caching="implicit") == {}


@pytest.mark.parametrize(
    "model",
    [
        "gpt-4o-2024-08-06",
        "gpt-4-1106-preview",
        "gpt-5.5-pro",
        "gpt-5.1-codex-max",
        "o4-mini-deep-research",
        "o1",
    ],
)
def test_earlier_models_keep_the_providers_caching(model):
    assert extras(model) == extras(model, prompt_caching="implicit") == {}
    with pytest.raises(ValueError, match="cannot switch"):
        build(model, prompt_caching="disabled")


@pytest.mark.parametrize(
    "model",
    [
        "gpt-5.6",
        "gpt-5.6-luna-2026-10-01",
        "gpt-6-terra",
        "gpt-5.5-magic",
        "ft:gpt-4.1:x",
        "GPT-4.1",
        "gpt-4.1 ",
        "gpt-4.1\n",
    ],
)
def test_unknown_models_need_the_opt_in(model):
    for policy in (None, "disabled"):
        with pytest.raises(ValueError, match="implicit"):
            build(model, prompt_caching=policy)
    assert extras(model, prompt_caching="implicit") == {}


@pytest.mark.parametrize(
    "controls",
    [
        *({"model": model} for model in (" ", None, 4)),
        *({"prompt_caching": policy} for policy in ("off", False, ["implicit"])),
        *({name: "x"} for name in ("prompt_cache_key", "prompt_cache_options", "cache", "seed")),
        *(
            {"endpoint": "responses", "max_output_tokens": cap}
            for cap in (15, 20.5, 2**31, True, "64", float("nan"))
        ),
        {"max_output_tokens": 64},
        {"endpoint": "chat"},
        {"store": "no"},
        {"store": 0},
        {"temperature": 3},
        {"include_thoughts": None},
        {"request_id_prefix": ""},
        {"prompt_template": "{TRAIT_NAME} {TRAIT_DESCRIPTION} {SAMPLE_1}"},
    ],
)
def test_bad_controls_fail_even_without_pairs(controls):
    with pytest.raises((ValueError, TypeError)):
        build(pairs=PAIRS[:0], **controls)


def test_no_pairs_give_an_empty_table():
    requests = build(pairs=PAIRS[:0])
    assert list(requests) == ["custom_id", "method", "url", "body"]
    assert requests.empty


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (PAIRS.assign(text2=["two", None]), "Row 1 has no text2"),
        (PAIRS.assign(text1=[" ", "two"]), "Row 0 has no text1"),
        (PAIRS.assign(ID2=["S1", "S3"]), "with itself"),
        (PAIRS.drop(columns="ID2"), "no column ID2"),
        (PAIRS.assign(ID1=["a_vs_b", "a"], ID2=["c", "b_vs_c"]), "Rows 0 and 1 have the duplicate custom_id"),
    ],
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(ValueError, match=message):
        build(pairs=pairs)


def test_ids_come_out_as_typed():
    assert (
        build(pairs=PAIRS.assign(ID1=[100000.0, 7.0]), request_id_prefix="P").custom_id[0] == "P_100000_vs_S2"
    )
    assert build(pairs=PAIRS.assign(pair_uid=["x", "y"])).custom_id.tolist() == ["x", "y"]


def test_a_placeholder_inside_a_sample_or_a_trait_stays_as_written():
    pairs = PAIRS.assign(text1=r"{SAMPLE_2} \1")
    body = build_openai_batch_requests(pairs, "gpt-4.1", "{SAMPLE_1}", "d", TEMPLATE, "responses").body[0]
    assert body["input"] == r"{SAMPLE_1}|d|{SAMPLE_2} \1|two"


def test_the_file_has_one_request_on_each_line(tmp_path):
    requests = build(pairs=PAIRS.assign(text1=["line\nbreak \u2028 é", "x" * 300_000]))
    write_openai_batch_file(requests, tmp_path / "in.jsonl")
    lines = (tmp_path / "in.jsonl").read_bytes().splitlines()
    assert list(map(json.loads, lines)) == requests.to_dict("records")


def test_a_file_that_the_api_would_refuse_is_not_written_silently(tmp_path):
    ids = list(map(str, range(50_001)))
    requests = pd.DataFrame(
        {"custom_id": ids, "method": "POST", "url": "/v1/responses", "body": [{}] * len(ids)}
    )
    with pytest.warns(UserWarning, match="50,001 requests"):
        write_openai_batch_file(requests, tmp_path / "in.jsonl")
