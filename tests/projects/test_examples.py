"""The guides' leaderboard and teachers, as written, and what follows when their files are edited."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.sandbox.judge import quality
from pairwise_pipeline.steps.intake.consent import agree
from simulation.lab import Lab, cli
from tests.report.studies import words
from tests.test_docs import blocks, commands

_, BOARD = blocks("shortlist-and-leaderboard.md", "toml")
(PEOPLE,) = blocks("peoples-judgments.md", "toml")
QUICK = "\n[limits]\npoll_seconds = 0.01\n"
MODELS = ["best", "good", "fair", "poor"]


def answers(prompts, models=MODELS):
    """Each model writes several drafts and keeps one: the better the model, the better the draft."""
    rows = []
    for prompt in range(prompts):
        for at, model in enumerate(models):
            drafts = sorted((f"Answer {prompt}, {model} {n}." for n in range(4)), key=quality, reverse=True)
            rows.append((f"What is question {prompt} about, in a sentence or two?", model, drafts[at % 4]))
    return pd.DataFrame(rows, columns=["prompt", "model", "answer"])


def board(folder, table):
    lab = Lab(folder)
    (folder / "study.toml").write_text(BOARD + QUICK)
    table.to_csv(folder / "answers.csv", index=False)
    return lab


def page(lab, section=None):
    return words((lab.folder / "results/report.html").read_bytes(), section)


def test_a_leaderboard_of_four_systems_on_fifty_prompts(tmp_path, monkeypatch, sandbox):
    monkeypatch.chdir(tmp_path)
    lab = board(Path("board"), answers(50))
    code, out, err = cli(*commands("shortlist-and-leaderboard.md")[-1], "--yes")
    systems, scores = pd.read_csv("board/results/systems.csv"), lab.table("scores").set_index("ID")
    assert code == 0 and len(sandbox.bill()) == 600, err
    assert list(systems)[:6] == ["system", "score", "se", "lower", "upper", "rank"]
    assert systems.system.tolist() == MODELS and systems.lower[0] > systems.upper[1]
    judgments = lab.table("judgments")
    assert (scores.prompt[judgments.ID1].to_numpy() == scores.prompt[judgments.ID2].to_numpy()).all()
    assert "best" in page(lab, "systems") and "Each of the 50 groups is on one scale" in page(lab)
    assert "best leads." in page(lab, "summary") and "The leaderboard, by model" in out
    assert "no comparison between" not in out + err + page(lab)


def test_teachers_beside_the_model(tmp_path, monkeypatch, sandbox):
    monkeypatch.chdir(tmp_path)
    lab = Lab(Path("studies/essays"), 30)
    lab.set(pairs={"comparisons_per_sample": 20})
    lab.finish()
    before, paid = lab.table("scores"), len(sandbox.bill())
    opinion = pd.Series({id_: 3 * quality(text) for id_, text in lab.texts.items()})
    opinion[before.ID[0]] = -12
    rng, rows = np.random.default_rng(0), []
    for judge in ["Ana", "Ben", "Cal", "Dee", "Eve"] * 80:
        pair = opinion.sample(2, random_state=rng) + [rng.logistic(), 0]  # noqa: RUF005
        rows.append((judge, *pair.sort_values(ascending=judge == "Eve").index))
    pd.DataFrame(rows, columns=["judge", "winner", "loser"]).to_csv(lab.folder / "teachers.csv", index=False)
    with (lab.folder / "study.toml").open("a") as file:
        file.write(f"\n{PEOPLE}")
    code, _, err = cli(*commands("peoples-judgments.md")[-1])
    scores, judges = lab.table("scores"), lab.table("judges").set_index("judge")
    assert code == 0 and len(sandbox.bill()) == paid and scores.score.equals(before.score), err
    assert judges.agreement.idxmin() == "Eve" and "1 disagrees" in page(lab, "judges")
    lab.set(people={"path": "teachers.csv", "without": ["Eve"]})
    lab.finish()
    scores = lab.table("scores")
    assert np.corrcoef(scores.people_score, opinion[scores.ID])[0, 1] > 0.85
    assert "1 judge were left out, as asked" in page(lab, "people")
    assert before.ID[0] in page(lab, "people")
    assert lab.table("review").query("reason == 'disagrees_with_reference'").ID.iloc[0] == before.ID[0]
    assert f"{scores.score.corr(scores.people_score, method='spearman'):.2f}" in page(lab, "people")


def test_losing_peoples_file_midway_fails_a_check_and_keeps_the_scores(lab, sandbox):
    ids, file = list(lab.texts), lab.folder / "teachers.csv"
    pd.DataFrame({"winner": ids[:-1], "loser": ids[1:]}).to_csv(file, index=False)
    lab.set(people={"path": file.name})
    lab.begin()
    file.unlink()
    lab.follow()
    assert lab.table("scores").score.notna().all() and "could not be read" in page(lab, "summary")


def test_empty_identical_and_lone_answers_cost_no_call(tmp_path, sandbox):
    table = answers(8)[:-3]
    table.loc[[0, 5, 6, 7, 8, 9, 10, 11], "answer"], table.loc[12:15, "answer"] = "", "42"
    lab = board(tmp_path / "board", table)
    assert lab.finish().state == "complete" and len(sandbox.bill()) == 6 + 3 * 12
    scores = table.merge(lab.table("scores"), on=["prompt", "model"])
    assert scores["rank"][[0, *range(4, 16)]].tolist() == [4, 1, 2, 2, 2, *[1] * 8]
    assert scores.score[0] < scores.score[1:4].min() and scores.score[4] > scores.score[5]
    assert scores.score.isna().tolist() == [False] * 28 + [True]
    assert lab.table("scores").prompt.unique().tolist() == table.prompt.unique().tolist()
    assert "no judgment" not in page(lab) and "Alone in a group" in page(lab, "groups")


def test_the_terminal_shows_a_groups_best_that_had_no_rival(lab, sandbox):
    table = pd.DataFrame({"ID": [*"abcde"], "text": ["one", "two", "three", "four", ""], "task": [*"xxxyy"]})
    table.to_csv(lab.folder / "tasks.csv", index=False)
    lab.set(samples={"path": "tasks.csv", "group_column": "task"})
    lab.finish()
    assert "y d 0.00 0 of 0" in " ".join(cli("run", lab.folder).out.split())


def test_a_new_system_buys_only_its_own_pairs_and_a_new_name_nothing(tmp_path, sandbox):
    lab = board(tmp_path / "board", answers(6))
    lab.finish()
    table = answers(6, [*MODELS, "new"])
    table.to_csv(lab.folder / "answers.csv", index=False)
    lab.finish()
    assert len(sandbox.bill()) == 6 * 20 and "new" in set(lab.table("systems").system)
    (lab.folder / "study.toml").write_text(
        BOARD.replace('system_column = "model"', 'id_column = "id"') + QUICK
    )
    table.assign(id=range(30)).to_csv(lab.folder / "answers.csv", index=False)
    lab.finish()
    assert len(sandbox.bill()) == 6 * 20 and not list(lab.folder.glob("results/systems.*"))


def test_grouping_a_finished_study_sets_aside_the_verdicts_across_groups_until_it_is_undone(lab, sandbox):
    lab.finish()
    judgments = lab.table("judgments")
    table = pd.read_csv(lab.folder / "samples.csv").assign(task=["x"] * 5 + ["y"] * 5)
    table.to_csv(lab.folder / "samples.csv", index=False)
    lab.set(samples={"group_column": "task"})
    with lab.open() as study:
        proposal = agree(study)
    across = ((judgments.ID1 < "a_005") != (judgments.ID2 < "a_005")).sum()
    assert proposal.needs_consent and proposal.edits.set_aside == across > 0
    table.replace({"x": "z"}).to_csv(lab.folder / "samples.csv", index=False)
    with lab.open() as study:
        assert not agree(study).edits.lines()
    lab.set(samples={"group_column": None})
    assert lab.finish().answered == len(judgments) == len(sandbox.bill())


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (('group_column = "prompt"', 'group_column = "answer"'), "two roles"),
        (('group_column = "prompt"', 'group_column = "promt"'), 'no column "promt"'),
        (("[judge]", '[people]\npath = "people.csv"\n[judge]'), "Use the same IDs"),
        (("[judge]", '[people]\npath = "lost.csv"\n[judge]'), "lost.csv"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_anything_is_sent(edit, cause, tmp_path, sandbox):
    lab = board(tmp_path / "board", answers(2))
    (lab.folder / "people.csv").write_text("winner,loser\nx,y\n")
    (lab.folder / "study.toml").write_text(
        BOARD.replace(*edit).replace("[trait]", 'text_column = "answer"\n[trait]')
    )
    with pytest.raises(InputError, match=cause):
        lab.begin()
    assert not sandbox.bill()


def test_one_system_in_two_spellings_is_refused(tmp_path, sandbox):
    table = answers(3)
    table.loc[4, "model"] = "Best."
    with pytest.raises(InputError, match=r'"best" and "Best\.", which look alike'):
        board(tmp_path / "board", table).begin()
