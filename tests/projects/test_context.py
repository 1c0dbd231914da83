import pandas as pd
import pytest

from pairwise_pipeline.errors import InputError
from pairwise_pipeline.judge.prompts import TEMPLATES
from pairwise_pipeline.ledger.rows import State
from pairwise_pipeline.sandbox import judge
from pairwise_pipeline.steps.intake.consent import agree
from simulation.lab import cli

TASKS = ['Describe a "storm".\nUse 100% of a page.', "Argue for {SAMPLE_1} or café food."]
OWN = "{TRAIT_NAME} {TRAIT_DESCRIPTION} %s {SAMPLE_1} {SAMPLE_2}"


@pytest.fixture
def prompts(monkeypatch):
    """Every prompt that reaches the sandbox's judge."""
    seen, split = [], judge.split_prompt
    monkeypatch.setattr(judge, "split_prompt", lambda prompt: seen.append(prompt) or split(prompt))
    return seen


def give_tasks(lab, tasks):
    table = pd.DataFrame({"ID": list(lab.texts), "essay": list(lab.texts.values()), "task": tasks})
    table.to_csv(lab.folder / "samples.csv", index=False)
    return dict(zip(table.essay, tasks, strict=True))


@pytest.mark.parametrize("route", ["batch", "live"])
def test_the_judge_sees_each_samples_context_and_the_sizes_count_it(route, lab, sandbox, prompts):
    task_of = give_tasks(lab, TASKS * 5)
    lab.set(samples={"context_column": "Task"}, trait={"context": "Year 6."}, judge={"route": route})
    lab.finish()
    lab.assert_matches(sandbox.bill())
    for prompt in list(prompts):
        one, other = (task_of[text] for text in judge.split_prompt(prompt)[:2])
        apart = f"<CONTEXT_1>\n{one}\n</CONTEXT_1>\n\n<CONTEXT_2>\n{other}\n</CONTEXT_2>"
        assert (f"<CONTEXT>\n{one}\n</CONTEXT>" if one == other else apart) + "\n\n<SAMPLE_1>" in prompt
        assert "<CONTEXT>\nYear 6.\n</CONTEXT>\n\n<CONTEXT" in prompt
    sent = {len(prompt.encode()) + prompt.count("\n") + prompt.count('"') for prompt in prompts}
    with lab.open() as study:
        assert {request.size for request in study.ledger.requests.select(state=State.ANSWERED)} == sent


def test_without_context_the_template_is_as_it_was(lab, sandbox):
    with lab.open() as study:
        assert (
            study.template == TEMPLATES["default"] and "CONTEXT" not in study.format.prompt("a", "b").upper()
        )


def test_a_new_context_sets_aside_only_its_samples_verdicts(lab, sandbox):
    give_tasks(lab, TASKS * 5)
    lab.set(samples={"context_column": "task"})
    lab.finish()
    judgments = lab.table("judgments")
    give_tasks(lab, ["Another task.", *(TASKS * 5)[1:]])
    with lab.open() as study:
        edits = agree(study, lambda _: False).edits
    assert edits.changed == ["a_000"]
    assert edits.set_aside == (judgments[["ID1", "ID2"]] == "a_000").sum(axis=None)
    lab.set(trait={"context": "Year 6."})
    with lab.open() as study, pytest.raises(InputError, match="context"):
        agree(study)


@pytest.mark.parametrize(
    ("written", "settings", "cause"),
    [
        ("{task}", {}, 'set context_column = "task"'),
        ("{task}", {"context_column": "task"}, "Write {CONTEXT}"),
        ("{CONTEXT}", {}, "the study has no context"),
    ],
)
def test_a_template_that_would_lose_the_context_is_refused(written, settings, cause, lab, sandbox):
    give_tasks(lab, TASKS * 5)
    (lab.folder / "own.txt").write_text(OWN % written + ' Give BETTER_SAMPLE, not {"a": 1}.')
    lab.set(samples={"text_column": "essay", **settings}, judge={"template": "own.txt"})
    code, _, err = cli("estimate", lab.folder)
    assert code == 2 and cause in " ".join(err.split())


def test_a_context_that_is_only_on_its_first_row_is_refused(lab, sandbox):
    give_tasks(lab, [TASKS[0]] + [""] * 9)
    lab.set(samples={"context_column": "task"})
    code, _, err = cli("estimate", lab.folder)
    assert code == 2 and '"task" is empty in rows 3' in err
