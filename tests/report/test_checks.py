from dataclasses import replace

import pytest

from pairwise_pipeline.analyses.checks.measures import Reversals
from pairwise_pipeline.analyses.checks.result import Diagnostics
from pairwise_pipeline.ranking.intervals import Interval
from pairwise_pipeline.report.contents import Overview


def estimate(lower, upper):
    return Interval((lower + upper) / 2, lower, upper, 100)


def reversals(lower=0.8, upper=0.9, p_value=0.5):
    return Reversals(100, 85, estimate(lower, upper), 10, 5, p_value)


FIT = Overview(samples=100, judgments=600, reliability=0.9, sizes=(100,), position=estimate(-0.1, 0.3))
SOUND = Diagnostics(
    overview=FIT,
    has_texts=True,
    reference_column="mark",
    target=None,
    has_leaderboard=False,
    has_adaptive_pairs=False,
    possible=9900,
    reversals=reversals(),
    random_pairs=(600, 300),
    unjudged=(0, []),
    misfits=[],
    addresses_judge=[],
    length=estimate(0.5, 0.8),
    reference=estimate(0.4, 0.8),
    reference_pearson=0.6,
)


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({}, None),
        (dict.fromkeys(("reversals", "length", "reference")), None),
        ({"reliability": 0.69}, "reliable"),
        ({"converged": False}, "reliable"),
        ({"sizes": (50, 50)}, "connected"),
        ({"sizes": (99,), "unjudged": (1, ["a"])}, "connected"),
        ({"reversals": reversals(0.5, 0.69)}, "reverse_consistency"),
        ({"position": estimate(-0.9, -0.6)}, "position_bias"),
        ({"position": estimate(0.1, 0.9), "reversals": reversals(p_value=0.01)}, "position_bias"),
        ({"position": estimate(0.19, 0.21), "reversals": reversals(p_value=1e-9)}, None),
        ({"misfits": ["a"]}, "samples_fit"),
        ({"addresses_judge": ["a"]}, "no_verdict_tags"),
        ({"length": estimate(0.71, 0.9)}, "length_effect"),
        ({"reference": estimate(-0.9, -0.7)}, "reference_agreement"),
    ],
)
def test_each_check_fails_past_its_threshold_and_alone(change, failing):
    fit = replace(FIT, **{name: value for name, value in change.items() if hasattr(FIT, name)})
    found = replace(SOUND, overview=fit, **{name: v for name, v in change.items() if not hasattr(FIT, name)})
    assert [check.__name__ for check in found.checks if check(found).failed] == [failing] * bool(failing)


@pytest.mark.parametrize(
    ("change", "check"),
    [
        ({"reference": Interval(0.63, -0.65, 0.98, 5)}, "reference_agreement"),
        ({"reference": Interval(0.3, -0.8, 0.95, 5)}, "reference_agreement"),
        ({"length": Interval(0.4, -0.75, 0.96, 5)}, "length_effect"),
        ({"reversals": reversals(0.4, 1.0)}, "reverse_consistency"),
        ({"overview": replace(FIT, position=estimate(-0.1, 2.5))}, "position_bias"),
        ({"overview": replace(FIT, reliability=0.8, sizes=(6,))}, "reliable"),
        ({"overview": replace(FIT, judgments=150)}, "samples_fit"),
    ],
)
def test_too_little_data_neither_passes_nor_fails(change, check):
    assert getattr(replace(SOUND, **change), check)().outcome == "not tested"


def test_a_missed_target_fails_and_says_what_it_would_take():
    missed = replace(SOUND, target=0.95).target_reached()
    # The odds of the reliability must go from 9 to 19, and so must the verdicts.
    assert missed.failed and "667 more requests: raise comparisons_per_sample to 26" in missed.message
    assert "not likely to reach it" in replace(SOUND, target=0.999).target_reached().message
    assert replace(SOUND, target=0.9).target_reached().outcome == "passed"


def test_a_high_but_unsure_correlation_with_length_does_not_pass():
    assert replace(SOUND, length=estimate(0.68, 0.96)).length_effect().inconclusive
