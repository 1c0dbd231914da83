import pytest

from pairwise_pipeline.report.checks import run_checks


def estimate(lower, upper, **more):
    middle = (lower + upper) / 2
    return {"value": middle, "spearman": middle, "lower": lower, "upper": upper, "n": 100, **more}


def reversals(lower=0.8, upper=0.9, p_value=0.5):
    counts = {"pairs": 100, "consistent": 85, "first_both": 10, "second_both": 5}
    return counts | {"consistency": estimate(lower, upper), "p_value": p_value}


SOUND = {
    "samples": 100,
    "judgments": 600,
    "reliability": 0.9,
    "converged": True,
    "components": {"count": 1, "unjudged": 0, "sizes": [100]},
    "position": estimate(-0.1, 0.3),
    "reversals": reversals(),
    "length": estimate(0.6, 0.8),
    "reference": estimate(0.4, 0.8),
    **dict.fromkeys(("unjudged", "misfits", "addresses_judge"), ()),
}


@pytest.mark.parametrize(
    ("change", "failing"),
    [
        ({}, None),
        (dict.fromkeys(("reversals", "length", "reference")), None),
        ({"reliability": 0.69}, "reliable"),
        ({"converged": False}, "reliable"),
        ({"components": {"count": 2, "unjudged": 0, "sizes": [50, 50]}}, "connected"),
        ({"components": {"count": 1, "unjudged": 1, "sizes": [99]}, "unjudged": ["a"]}, "connected"),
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
    found = run_checks(SOUND | change)
    assert [name for name, finding in found.items() if finding.failed] == [failing] * bool(failing)
