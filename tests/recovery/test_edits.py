"""Changing the samples or the settings of a study that is under way or finished."""

from collections import Counter

import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.sandbox.judge import digest
from simulation.lab import essays
from tests.recovery.audit import Audit
from tests.recovery.rig import HOUR

# Edits are taken in before any provider is involved, and the state machine makes them on each.
pytestmark = pytest.mark.only("openai")
DESIGNS = ["balanced", "adaptive", "random", "all"]
JUDGE_CHANGES = [
    ({"judge": {"model": "gpt-6-luna"}}, "model"),
    ({"judge": {"reasoning": "low"}}, "reasoning"),
    ({"judge": {"template": "mine.txt"}}, "template"),
    ({"trait": {"preset": "organization"}}, "trait"),
]


def change(rig, sections):
    (rig.folder / "mine.txt").write_text(
        "{TRAIT_NAME} {TRAIT_DESCRIPTION} <BETTER_SAMPLE>\nSAMPLE 1:\n{SAMPLE_1}\nSAMPLE 2:\n{SAMPLE_2}"
    )
    rig.set(**sections)


def assert_sound(rig, now):
    """Complete, with nothing lost or paid twice, and only verdicts on today's texts in the results."""
    with rig.open() as study:
        audit = Audit(study, rig.box)
    assert (now.state, audit.wrong(), +audit.missing(), audit.paid_again()) == ("complete", [], {}, {})
    current = set(map(digest, rig.texts.values()))
    rig.assert_matches([charge for charge in audit.bill if {charge.digest1, charge.digest2} <= current])
    assert rig.table("scores").set_index("ID").comparisons.gt(0).to_dict() == dict.fromkeys(rig.texts, True)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("edit", ["add", "rewrite"])
def test_a_new_text_gets_comparisons_and_no_old_pair_is_asked_again(rig, design, edit):
    rig.set(pairs={"design": design})
    before = rig.finish().answered
    rig.write_samples(rig.texts | {"new" if edit == "add" else "a_003": "Quite another essay."})
    assert rig.follow().answered == before
    assert_sound(rig, rig.run())
    later = [(charge.digest1, charge.digest2) for charge in rig.box.bill()[before:]]
    assert sum(digest("Quite another essay.") in pair for pair in later) >= 4
    assert len(later) <= 12


@pytest.mark.parametrize("design", DESIGNS)
def test_removing_renaming_reordering_and_undoing_cost_nothing(rig, design):
    rig.set(pairs={"design": design})
    whole, texts = rig.finish(), rig.texts
    rig.write_samples({id_: text for id_, text in texts.items() if id_ != "a_003"})
    assert_sound(rig, fewer := rig.run())
    assert fewer.answered < whole.answered
    rig.write_samples({f"renamed {id_}": text for id_, text in reversed(texts.items())})
    assert_sound(rig, now := rig.run())
    assert (now.answered, now.spent_usd, len(rig.box.bill())) == (
        whole.answered,
        whole.spent_usd,
        whole.answered,
    )


def test_a_removal_that_leaves_another_sample_without_a_pair_buys_nothing(rig):
    rig.set(pairs={"design": "random", "n_pairs": 5, "reversed_share": 0.0})
    rig.assert_complete(rig.finish(), 5)
    rig.write_samples({id_: text for id_, text in rig.texts.items() if id_ != "a_003"})
    assert (rig.run().answered, len(rig.box.bill())) == (4, 5)


def test_an_undone_edit_brings_the_old_verdicts_back_for_nothing(rig):
    rig.finish()
    texts, first = rig.texts, rig.table("judgments")
    rig.write_samples(texts | {"a_003": "A slip."})
    spent = rig.run().spent_usd
    rig.write_samples(texts)
    assert_sound(rig, now := rig.run())
    assert now.spent_usd == spent
    assert set(rig.table("judgments").custom_id) >= set(first.custom_id)


@pytest.mark.parametrize("design", DESIGNS)
def test_a_verdict_on_a_text_edited_in_flight_is_kept_but_not_scored_or_resent(rig, design):
    rig.set(pairs={"design": design})
    rig.faults(batch_seconds=200, expire_batches=1, expire_share=0.5)
    rig.begin()
    old = digest(rig.texts["a_003"])
    rig.write_samples(rig.texts | {"a_003": "Quite another essay."})
    assert_sound(rig, rig.run())
    assert {c.batch_id for c in rig.box.bill() if old in (c.digest1, c.digest2)} <= {rig.box.batches()[0].id}


@pytest.mark.parametrize("design", DESIGNS[:3])
def test_raising_comparisons_buys_only_the_difference_and_lowering_them_nothing(rig, design):
    rig.set(pairs={"design": design, "comparisons_per_sample": 4})
    rig.assert_complete(rig.finish(), 20)
    rig.set(pairs={"comparisons_per_sample": 7})
    rig.assert_complete(rig.run(), 35)
    rig.set(pairs={"comparisons_per_sample": 3, "seed": 2})
    rig.assert_complete(rig.run(), 35)


def test_the_all_design_asks_every_pair_however_many_were_asked_in_both_orders(rig):
    rig.set(pairs={"comparisons_per_sample": 10, "reversed_share": 0.5})
    rig.assert_complete(rig.finish(), 50)
    rig.set(pairs={"design": "all", "reversed_share": 0.0})
    assert rig.estimate().requests == 20
    rig.assert_complete(rig.run(), 70)
    assert len({frozenset((charge.digest1, charge.digest2)) for charge in rig.box.bill()}) == 45


def test_reaching_the_target_reliability_spares_the_rest_until_the_target_is_lifted(rig):
    rig.write_samples(essays(20))
    rig.set(pairs={"design": "adaptive", "comparisons_per_sample": 12, "target_reliability": 0.3})
    rig.faults(sigma=4)
    now = rig.finish()
    rig.assert_complete(now, 120 - now.spared_requests)
    assert min(now.spared_requests, now.spared_usd) > 0
    rig.set(pairs={"target_reliability": None})
    rig.assert_complete(rig.run(), 120)


def test_only_the_new_rows_of_a_pair_file_are_sent(rig):
    def listed(count):
        rows = [f"a_{n:03},a_{n + 1:03}" for n in range(count)]
        (rig.folder / "pairs.csv").write_text("\n".join(["ID1,ID2", *rows]))

    rig.set(pairs={"design": "file", "path": "pairs.csv", "reversed_share": 0.0})
    listed(6)
    rig.assert_complete(rig.finish(), 6)
    listed(9)
    rig.assert_complete(rig.run(), 9)
    rig.write_samples(rig.texts | {"a_003": "Quite another essay."})
    assert_sound(rig, rig.run())
    assert [len(batch.custom_ids) for batch in rig.box.batches()] == [6, 3, 2]


def test_a_pair_file_can_keep_its_order_and_gain_only_the_missing_reversals(rig):
    listed = [("a_005", "a_003"), ("a_000", "a_001"), ("a_001", "a_000"), ("a_002", "a_004")]
    (rig.folder / "pairs.csv").write_text("\n".join(["ID1,ID2", *map(",".join, listed)]))
    rig.set(pairs={"design": "file", "path": "pairs.csv", "keep_order": True, "reversed_share": 0.5})
    rig.finish()
    asked = list(rig.table("judgments")[["ID1", "ID2"]].itertuples(index=False, name=None))
    assert (asked[:4], sorted(asked[4:])) == (listed, [("a_003", "a_005"), ("a_004", "a_002")])


@pytest.mark.parametrize(("sections", "named"), JUDGE_CHANGES)
def test_a_changed_judge_is_refused_by_name_and_what_was_sent_is_still_collected(rig, sections, named):
    rig.set(pairs={"design": "adaptive"})
    rig.begin()
    change(rig, sections)
    for _ in ("in flight", "answered"):
        with pytest.raises(InputError, match=f"the {named}.*sibling study"):
            rig.begin()
        now = rig.follow()
    assert (now.state, now.answered, len(rig.box.batches())) == ("stopped", len(rig.box.bill()), 1)


@pytest.mark.parametrize(("sections", "named"), JUDGE_CHANGES)
def test_everything_can_change_while_nothing_is_answered_or_in_flight(rig, sections, named):
    rig.faults(no_tag_share=1)
    wasted = rig.finish().spent_usd
    change(rig, sections)
    rig.faults(no_tag_share=0)
    assert rig.follow().state == "not_started"
    now = rig.run()
    assert (now.state, now.answered, len(rig.box.bill())) == ("complete", 30, 60)
    assert now.spent_usd > wasted > 0


def test_limits_and_the_output_cap_can_always_change(rig):
    rig.set(judge={"max_output_tokens": 16}, pairs={"design": "adaptive"})
    rig.faults(batch_seconds=HOUR)
    rig.begin()
    rig.set(judge={"max_output_tokens": 500, "route": "live"}, limits={"budget_usd": 9, "max_attempts": 2})
    rig.assert_complete(rig.run())


def with_target(rig):
    rig.write_samples(essays(30))
    rig.set(
        judge={"reasoning": "none", "logprobs": True},
        pairs={"design": "adaptive", "comparisons_per_sample": 12, "target_reliability": 0.9},
    )
    rig.faults(sigma=5)


@pytest.mark.only("openai")
def test_a_newcomer_brings_its_comparisons_although_the_target_is_met(rig):
    with_target(rig)
    assert rig.finish().round == 1
    rig.write_samples(essays(31))
    now, judgments = rig.run(), rig.table("judgments")
    assert (now.state, now.answered) == ("complete", 60 + 12)
    counts = Counter([*judgments.ID1, *judgments.ID2])
    assert counts["a_030"] >= sorted(counts.values())[15]


@pytest.mark.only("openai")
def test_a_study_with_a_target_waits_for_expired_requests_before_it_asks_for_more(rig):
    with_target(rig)
    rig.faults(expire_batches=1, expire_share=0.45)
    now = rig.finish()
    assert (now.state, now.round, len(now.batches)) == ("complete", 1, 2)
