"""Real studies on the sandbox, each brought to one state, with what its report must and must not say."""

from typing import NamedTuple

from pairwise_pipeline.steps.control import cancel
from pairwise_pipeline.steps.intake.consent import agree
from pairwise_pipeline.steps.pairing import plan_round
from tests.report.studies import simulated


class Expected(NamedTuple):
    said: tuple[str, ...]
    unsaid: tuple[str, ...]
    # The only one of INSTRUCTIONS that the page gives.
    instruction: str | None


INSTRUCTIONS = ("Raise budget_usd", "Raise comparisons_per_sample", "Add comparisons", "pairwise retry")
ADAPTIVE = {"design": "adaptive", "comparisons_per_sample": 12, "rounds": 4}


def stop_at_the_budget(lab):
    """What is in flight comes back, and nothing else is sent."""
    lab.set(limits={"budget_usd": 0.0001})
    return lab.follow()


def all_pairs_cut_short(folder):
    lab = simulated(
        folder, 40, pairs={"design": "all"}, limits={"requests_per_batch": 28, "queued_tokens": 12_000}
    )
    lab.begin()
    sent = stop_at_the_budget(lab).answered
    judgments = lab.table("judgments")
    compared = len({*judgments.ID1, *judgments.ID2})
    assert 0 < sent == len(judgments) and compared < 40
    said = (
        f"{compared} of 40 samples compared",
        f"{compared} of 40 samples of writing were compared",
        "The plan was to ask every pair",
        f"Of 821 planned requests, {sent} gave a verdict",
        f"{821 - sent} not sent",
        "Nothing more is being sent",
    )
    return Expected(said, ("Every pair of samples was asked", "will move", "ranking yet"), "Raise budget_usd")


def round_never_sent(folder):
    lab = simulated(folder, 24, pairs=ADAPTIVE)
    lab.finish()
    lab.set(pairs={"comparisons_per_sample": 24})
    with lab.open() as study, study.ledger.lock():
        agree(study)
        plan_round(study)
    assert stop_at_the_budget(lab).round == 5
    said = ("Rounds 1 to 4 gave 144 verdicts", "have given no verdict", "144 not sent", "Round 4:")
    return Expected(said, ("Round 5", "5 rounds", "will move"), "Raise budget_usd")


def design_changed(folder):
    lab = simulated(folder, 16, pairs=ADAPTIVE)
    lab.finish()
    lab.set(pairs={"design": "all"})
    added = lab.finish().answered - 96
    said = (
        "Rounds 1 to 4 gave 96 verdicts, as follows. The design was adaptive",
        f"Round 5 gave {added} verdicts, as follows. Every pair of samples was asked",
    )
    return Expected(said, ("provisional",), None)


def samples_removed(folder):
    lab = simulated(folder, 40, pairs=ADAPTIVE)
    lab.finish()
    before, kept = lab.table("judgments"), dict(list(lab.texts.items())[:34])
    count = (before.ID1.isin(kept) & before.ID2.isin(kept)).sum()
    lab.write_samples(kept)
    lab.finish()
    said = (
        f"Of the 240 verdicts that came back, the scores use {count}.",
        f"{240 - count} because a text was",
    )
    return Expected(said, ("judge was changed",), None)


def paused(folder):
    lab = simulated(folder, 24, pairs=ADAPTIVE)
    lab.begin()
    with lab.open() as study:
        cancel(study)
    answered = lab.follow().answered
    return Expected(
        ("Paused", f"{answered} of 144 requests answered"), ("will move", "ranking yet"), "pairwise retry"
    )


def incomplete(folder):
    lab = simulated(folder, 24, pairs=ADAPTIVE, sandbox={"bad_request_share": 0.1})
    gaps = lab.finish().gaps
    said = ("they would fail again", f"{gaps} sent without getting a verdict", "Nothing more is being sent")
    return Expected(said, ("will move", "Finishing would", "To send them again"), "pairwise retry")


def nothing_usable(folder):
    lab = simulated(folder, 12, sandbox={"bad_request_share": 1.0})
    lab.finish()
    said = ("There is no ranking.", "12 samples of writing were to be compared")
    return Expected(said, ("no problem found", "Bradley", "were compared"), "pairwise retry")


STATES = (
    all_pairs_cut_short,
    round_never_sent,
    design_changed,
    samples_removed,
    paused,
    incomplete,
    nothing_usable,
)


def assert_truthful(text, expected):
    text = " ".join(text.split())
    assert [words for words in expected.said if words not in text] == []
    assert [words for words in expected.unsaid if words in text] == []
    assert [words for words in INSTRUCTIONS for _ in range(text.count(words))] == (
        [expected.instruction] if expected.instruction else []
    )
