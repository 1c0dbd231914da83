"""Every two features meet in one of these studies. `benchmarks.features` runs each pair alone, and larger."""

import pytest

from simulation.features import REFUSED, measured, pairs_of_features, planted
from simulation.lab import cli

GROUPED, ON_ONE_SCALE = (
    {"groups", "grades", "systems", "top", "people"},
    {"old scale", "grades", "systems", "top", "people"},
)
STUDIES = [
    {design, answers} | options
    for design, kinds in {
        "adaptive": ("verdicts", "log-odds", "margins"),
        "balanced": ("log-odds", "margins", "verdicts"),
        "random": ("margins", "verdicts", "log-odds"),
        "all": ("verdicts", "log-odds", "margins"),
        "file": ("verdicts", "margins", "log-odds"),
    }.items()
    for answers, options in zip(kinds, (GROUPED, ON_ONE_SCALE, {"systems"}), strict=True)
]


def name(features):
    return ", ".join(sorted(features))


def test_every_pair_is_run_or_refused():
    assert [pair for pair in pairs_of_features() if not any(pair <= each for each in STUDIES)] == [*REFUSED]


@pytest.mark.parametrize("features", STUDIES, ids=name)
def test_the_planted_truth_is_found_and_covered(tmp_path, features):
    found = measured(tmp_path, features, 30 if "all" in features else 60, seed=STUDIES.index(features))
    del found["reliability"]
    assert {name: value for name, value in found.items() if not value >= 0.8} == {}


@pytest.mark.parametrize("features", [{"file"} | GROUPED, {"file", "log-odds"} | ON_ONE_SCALE], ids=name)
def test_coin_flips_give_no_usable_ranking_and_no_grades(tmp_path, features):
    """Chance alone does so in a few studies. test_priors.py holds that rate."""
    found = measured(tmp_path, features, 100, seed=1, sigma=0.0)
    assert found["reliability"] < 0.5 and not found["graded"]


@pytest.mark.parametrize("features", REFUSED, ids=name)
def test_the_other_pairs_are_refused_because_groups_share_no_scale(tmp_path, features):
    refused = cli("estimate", planted(tmp_path, features, 8, seed=0)[0].folder)
    assert refused.code == 2 and "group_column gives each group its own" in refused.err
