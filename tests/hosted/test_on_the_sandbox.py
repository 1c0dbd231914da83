import re
from datetime import UTC, datetime

import pytest

from tests.hosted.__main__ import MODELS, main

PER_MILLION = {"gpt": (0.1, 0.6), "claude": (0.05, 0.25), "gemini": (0.15, 1.25)}


def test_every_assumption_holds_on_the_sandbox_and_the_sums_are_its_bill(
    sandbox, tmp_path, capsys, time_machine
):
    time_machine.move_to(datetime(2027, 1, 4, tzinfo=UTC))
    code, out = main(MODELS, tmp_path, pause=0.01), capsys.readouterr().out
    assert (code, sandbox.files()) == (0, []), out
    for family, (inputs, outputs) in PER_MILLION.items():
        billed = sum(
            (inputs * charge.input_tokens + outputs * charge.output_tokens)
            * (1 if charge.batch_id else 2)
            / 1e6
            for charge in sandbox.bill()
            if charge.model.startswith(family) and not charge.lost
        )
        assert float(re.search(rf"{family}\S+ compare \$(\S+)", out)[1]) == pytest.approx(billed, abs=1e-6)


def test_a_difference_is_printed_and_a_provider_without_a_key_is_skipped(
    sandbox, tmp_path, capsys, monkeypatch
):
    monkeypatch.delenv("GEMINI_API_KEY")
    sandbox.faults.logprobs = "missing"
    assert main([MODELS[0], MODELS[2]], tmp_path, pause=0.01) == 1
    out = capsys.readouterr().out
    assert "DIFFERS: Batch answers say how sure they are (0 of them do)" in out
    assert "skipped, as GEMINI_API_KEY is not set" in out
