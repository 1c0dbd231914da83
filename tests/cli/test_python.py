"""`pp.Study`, against the sandbox's own bill."""

import inspect

import pandas as pd
import pytest

import pairwise_pipeline as pp
from pairwise_pipeline.study.settings import load_settings
from simulation.lab import cli, essays

pytestmark = pytest.mark.usefixtures("quick_history")
FRAME = pd.DataFrame(essays(10).items(), columns=["ID", "text"]).assign(mark=range(10))


def test_create_takes_tables_and_a_trait_of_ones_own_and_can_be_repeated(tmp_path):
    trait = {"name": "Wit", "description": "How funny it is."}
    arguments = {
        "trait": trait,
        "reference_column": "mark",
        "judge": {"reasoning": "high"},
        "pairs": {"top": 3},
    }
    for _ in range(2):
        study = pp.Study.create(tmp_path / "essays", FRAME, **arguments)
    settings = load_settings(study.folder)
    assert (settings.samples.reference_column, settings.pairs.top) == ("mark", 3)
    assert (settings.judge.reasoning, settings.judge.logprobs, settings.judge.template) == (
        "high",
        None,
        "graded",
    )
    assert "How funny it is." in study.prompt() and "not started" in repr(study)
    assert set(study.checks.outcome) == {"not tested"}
    with pytest.raises(pp.InputError, match=r"run\(\) writes it"):
        _ = study.scores
    with pytest.raises(pp.InputError, match=r"already has a study\.toml"):
        pp.Study.create(study.folder, FRAME, **arguments | {"pairs": {"top": 4}})
    with pytest.raises(pp.InputError, match="differs from the DataFrame"):
        pp.Study.create(study.folder, FRAME[1:], **arguments)
    with pytest.raises(pp.InputError, match="Did you mean"):
        pp.Study.create(tmp_path / "other", FRAME, limit={"budget_usd": 1})
    with pytest.raises(pp.InputError, match=r'such as limits=\{"budget_usd"'):
        pp.Study.create(tmp_path / "other", FRAME, budget_usd=1)


def test_the_terminal_gives_each_leaders_chance_of_the_top(lab, sandbox):
    lab.set(pairs={"design": "adaptive", "top": 3, "rounds": 2})
    code, out, _ = cli("run", lab.folder, "--yes")
    third = lab.table("scores").iloc[2]
    (line,) = (line for line in out.splitlines() if line.split()[:2] == ["3", third.ID])
    assert code == 0 and "in the top 3" in out and line.split()[-1] == f"{third.p_top:.0%}"


def test_a_pilot_gives_its_answers_and_starts_nothing(lab, sandbox):
    study = pp.Study(lab.folder)
    answers = study.pilot(pairs=3, quiet=True)
    assert len(answers) == len(sandbox.bill()) == 6 and "not started" in repr(study)


def test_a_run_is_cancelled_resumed_and_read(lab, sandbox, capsys):
    study = pp.Study(lab.folder)
    sandbox.faults.batch_seconds = 600
    assert study.estimate().requests == study.run(wait=False, quiet=True).in_flight == 30
    assert capsys.readouterr() == ("", "")
    assert study.cancel().state == "paused"
    with pytest.raises(pp.Stopped, match="Cancelled"):
        study.run()
    sandbox.faults.batch_seconds = 0
    assert study.retry().state == study.status().state == "complete"
    lab.assert_matches(sandbox.bill())
    pd.testing.assert_frame_equal(study.judgments, lab.table("judgments"))
    assert (len(study.scores), len(study.gaps), len(study.audit), len(study.anchors(4))) == (10, 0, 0, 4)
    assert study.checks.set_index("check").outcome["connected"] == "passed" and study.report.exists()


def test_the_budget_stops_a_run_and_gaps_only_warn(lab, sandbox):
    study = pp.Study(lab.folder)
    lab.set(limits={"budget_usd": 0.001, "max_attempts": 1})
    with pytest.raises(pp.Stopped, match="budget_usd"):
        study.run()
    assert sandbox.files() == []
    lab.set(limits={"budget_usd": 5})
    sandbox.faults.expire_batches = 1
    with pytest.warns(UserWarning, match="gaps were given up on"):
        now = study.run()
    assert now.gaps == len(study.gaps) == 30 - len(sandbox.bill()) > 0


@pytest.mark.parametrize("anchor", ["../autumn", "studies/autumn"])
def test_an_anchor_is_found_from_either_folder_and_left_out_for_another_trait(tmp_path, monkeypatch, anchor):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(pp.InputError, match="no such file or folder"):
        pp.Study.create("studies/spring", FRAME, scale={"anchor": anchor})
    pp.Study.create("studies/autumn", FRAME)
    spring = pp.Study.create("studies/spring", FRAME, scale={"anchor": anchor})
    summer = pp.Study.create("studies/summer", FRAME[1:], like=spring)
    voice = pp.Study.create("studies/voice", like=spring, trait="voice")
    anchors = [load_settings(study.folder).scale.anchor for study in (spring, summer, voice)]
    assert anchors == ["../autumn", "../autumn", None]


def test_every_public_function_has_a_signature_that_help_can_show():
    methods = [member for name, member in vars(pp.Study).items() if not name.startswith("_")]
    for function in filter(inspect.isroutine, [*(getattr(pp, name) for name in pp.__all__), *methods]):
        assert inspect.signature(getattr(function, "__func__", function)).parameters
