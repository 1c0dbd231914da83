import math
import time

import pytest

from pairwise_pipeline.judge.answers import Outcome
from pairwise_pipeline.providers.base import BatchState, ProviderError, Refusal

SURE = {"reasoning": "none", "logprobs": True}


@pytest.mark.parametrize("settings", [{}, {"endpoint": "responses"}, {"structured_output": True}])
def test_log_odds_are_those_that_the_judge_stated(connect, box, settings):
    judge = connect("gpt-5.6-luna", **SURE, **settings)
    judge.switch(overconfidence=3)
    read = {request_id: answer.log_odds for request_id, answer in judge.run().items()}
    assert read == pytest.approx({charge.custom_id: charge.log_odds for charge in box.bill()}, rel=0.01)


@pytest.mark.parametrize("endpoint", ["chat.completions", "responses"])
@pytest.mark.parametrize(
    ("logprobs", "outcome"), [("refused", Outcome.NO_LOGPROBS), ("missing", Outcome.VERDICT)]
)
def test_a_server_without_logprobs_is_recognised(connect, endpoint, logprobs, outcome):
    judge = connect("gpt-5.6-luna", endpoint=endpoint, **SURE)
    judge.switch(logprobs=logprobs)
    assert {(a.outcome, a.log_odds) for a in [*judge.run().values(), judge.ask()[0]]} == {(outcome, None)}


def test_a_decision_gives_finite_log_odds_and_is_billed_for_input_alone(connect, box):
    judge = connect("gpt-6-luna", endpoint="decisions")
    answer, _ = judge.ask()
    (charge,) = box.bill()
    assert (judge.dialect.route, answer.verdict, answer.output_tokens) == ("live", charge.verdict, 0)
    assert answer.log_odds == pytest.approx(charge.log_odds, abs=0.2)
    judge.switch(overconfidence=1000)
    assert abs(judge.ask()[0].log_odds) == pytest.approx(math.log(200))
    judge.switch(refusal_share=1)
    assert judge.ask()[0].outcome == Outcome.DECLINED


def test_a_file_that_validation_cannot_find_yet_can_be_sent_again(connect):
    judge = connect("gpt-5.6-luna")
    judge.switch(validation_file_not_found=1)
    assert judge.client.retrieve(judge.submit().id).refusal == Refusal.TOO_EARLY


def test_an_upload_that_is_refused_for_another_cause_is_not_too_large(connect):
    judge = connect("gpt-5.6-luna")
    judge.switch(upload_refused=1)
    with pytest.raises(ProviderError) as caught:
        judge.stage()
    assert (caught.value.refusal, caught.value.passes) == (None, False)


def test_a_failed_batch_that_names_files_keeps_its_cause(connect):
    judge = connect("gpt-5.6-luna")
    judge.switch(failed_with_files=True, queued_tokens=10)
    batch = judge.client.retrieve(judge.submit().id)
    assert (batch.state, batch.refusal, batch.token_allowance) == (BatchState.FAILED, Refusal.QUEUE_FULL, 10)


def test_an_upload_is_processed_before_its_batch_is_created(connect, time_machine, monkeypatch):
    time_machine.move_to(time.time())
    monkeypatch.setattr(time, "sleep", time_machine.shift)
    judge = connect("gpt-5.6-luna")
    judge.switch(upload_pending_seconds=60)
    assert sorted(judge.run()) == judge.ids


def test_a_batch_deployment_that_is_asked_live_gives_the_cure(connect):
    judge = connect("gpt-5.6-luna")
    judge.switch(batch_only_models=["gpt-5.6-luna"])
    answer, _ = judge.ask()
    assert (answer.outcome, "Set route" in answer.message) == (Outcome.REJECTED, True)
