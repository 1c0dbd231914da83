"""What the page says of doubt, people, groups and the top, and of judgments made elsewhere."""

import re
from dataclasses import replace
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest

from pairwise_pipeline.analyses.checks.result import Diagnostics
from pairwise_pipeline.analyses.findings import Findings
from pairwise_pipeline.report import page as frame
from pairwise_pipeline.report.checks import Standing
from pairwise_pipeline.report.checks import tested as outcome_of
from pairwise_pipeline.report.contents import Column, Section
from tests.report.studies import HOSTILE, adjusted, as_study, render, scored, words


def numbered(count):
    return [f"s{n}" for n in range(count)]


def with_reference(finished, values, **options):
    found = scored(numbered(len(values)), marks=values.astype(float), **options)
    found.scores["marks"] = pd.Series(values)
    return as_study(found, finished, reference_column="marks")


def test_wide_doubt_is_given_in_places_and_is_not_green(finished):
    found = as_study(scored(numbered(1000), per_sample=6), finished)
    span = (found.scores.rank_upper - found.scores.rank_lower + 1).median()
    page = render(adjusted(found, reliability=0.75))
    assert span > 500 and f"span {span:.0f} of 1,000 places" in words(page, "summary")
    assert b'"headline caution"' in page and "is reliable" not in words(page, "summary")


@pytest.mark.parametrize(("sign", "tone"), [(1, "good"), (-1, "caution")])
def test_people_who_disagree_keep_a_steady_judge_from_being_green(finished, sign, tone):
    found = with_reference(finished, sign * np.arange(60.0))
    page, rho = render(found), found.scores.score.corr(found.scores.marks, "spearman")
    assert f'"headline {tone}"'.encode() in page
    assert ("disagrees with marks" in words(page, "summary")) == (sign < 0)
    methods, both = words(page, "methods"), found.findings.get(Diagnostics).reversals
    assert f"over 60 samples, was {rho:.2f} (95%".replace("-", "−") in methods
    assert f"reverse consistency of {both.consistent / both.pairs:.2f}" in methods
    assert f"pairwise-pipeline {version('pairwise-pipeline')}" in methods


@pytest.mark.parametrize(
    ("step", "last"), [(1 / 3, "3.67"), (1, "11"), (0.5, "5.5"), (1 / 3000, "0.0037"), (-1, "−11")]
)
def test_references_are_rounded(finished, step, last):
    row = re.search(
        r"s11 .*? of \d+ (\S+)", words(render(with_reference(finished, step * np.arange(12))), "ranking")
    )
    assert row[1] == last


def test_no_check_passes_without_data():
    assert {check.outcome for check in Findings().checks().values()} == {Standing.NOT_TESTED}
    found = adjusted(scored(numbered(20)), reversals=None, position=None).findings
    tested = {name for name, check in found.checks().items() if check.outcome is not Standing.NOT_TESTED}
    assert tested == {"reliable", "connected", "samples_fit"}


def test_intended_groups_are_named_and_raise_no_warning(finished):
    found = scored(numbered(90), per_sample=30, group_size=30)
    found.scores["task"] = pd.Series(np.repeat(["Letters", "Poems", HOSTILE], 30))
    page = render(as_study(found, finished, group_column="task", groups=3))
    assert words(page, "summary").startswith("The study is complete, and the ranking within each group is")
    assert "Nothing." in words(page, "summary") and b"<img" not in page
    assert re.search(r"Poems, on its own scale 1 s5\d ", words(page, "ranking"))
    split = words(render(as_study(found, finished, group_column="task", groups=2)), "summary")
    assert "The 2 groups fall into 3 parts" in split


def test_the_top_is_split_into_sure_and_doubtful(finished):
    found = scored(numbered(8), top=3)
    found.scores["p_top"] = pd.Series([0, 0, 0.01, 0.05, 0.3, 0.7, 0.947, 1])
    text = words(render(as_study(found, finished)), "top")
    assert re.search(r"Surely in: \d s7 In doubt: \d s6 95% , s5 70% , s4 30% Read", text)
    assert b'id="top"' not in render(finished)


def test_a_section_adds_to_the_table_the_summary_and_the_methods(finished):
    found = as_study(scored(numbered(30)), finished)
    section = Section(
        "top",
        "Levels",
        {"said": HOSTILE},
        template="<p>{{ said }}</p>",
        methods=HOSTILE,
        columns=[Column("Level", pd.Series({"s7": HOSTILE}))],
        caution="Mind the levels.",
    )
    page = frame.render(found, [section], {"fair": outcome_of(False, "It is unfair.", "Look.")})
    assert b'<a href="#top">Levels</a>' in page and b"<img" not in page
    assert "Mind the levels." in words(page, "summary") and "It is unfair. Look." in words(page, "summary")
    assert HOSTILE in words(page, "methods") and HOSTILE in words(page, "top")
    assert re.search(rf"s7 [^s]* of \d+ {re.escape(HOSTILE)}", words(page, "ranking"))


def test_judgments_from_elsewhere_have_no_model_cost_or_batches():
    text = words(render(replace(scored(numbered(30), ties=5), notes=["Skipped row 4."])))
    assert "300 judgments on 30 samples were read from teachers.csv" in text and "Skipped row 4." in text
    assert not re.search(r"\$|[Bb]atch|request|study|[Ss]imulat|comparisons_per_sample", text)


@pytest.mark.parametrize(
    ("log_odds", "said"),
    [
        (
            lambda lead: lead,
            r"2,000 of 2,000 verdicts came with a probability.(?! The scores rest)",
        ),
        (
            None,
            "the provider refused them or returned none. The scores rest on the verdicts alone",
        ),
    ],
)
def test_the_page_says_whether_confidence_was_used(finished, log_odds, said):
    settings = finished.methods["settings"]
    methods = finished.methods | {"settings": settings | {"judge": settings["judge"] | {"logprobs": True}}}
    page = render(replace(as_study(scored(numbered(200), log_odds=log_odds), finished), methods=methods))
    assert re.search(said, words(page, "checks")) and re.search(said, words(page, "methods"))


def test_a_sample_without_an_interval_gets_a_dash(finished):
    found = scored(numbered(8), group_size=4)
    found.scores["task"] = pd.Series(np.repeat(["Letters", "Poems"], 4))
    found.scores.loc[0, ["lower", "upper"]] = np.nan
    page = render(as_study(found, finished, group_column="task", groups=2))
    assert re.search(r"s0 \S+ – ", words(page, "ranking")) and b"nan%" not in page
