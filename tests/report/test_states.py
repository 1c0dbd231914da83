import html
import re

import pytest

from simulation.lab import Lab
from tests.report.states import STATES, assert_truthful
from tests.report.studies import simulated, unpacked, words


def report(folder):
    return (folder / "results" / "report.html").read_bytes()


@pytest.mark.parametrize("bring_about", STATES)
def test_the_report_tells_what_happened_and_gives_one_instruction(tmp_path, bring_about):
    expected = bring_about(tmp_path / "s")
    assert_truthful(words(report(tmp_path / "s")), expected)


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "gemini-2.5-flash"])
def test_another_providers_study_is_told_in_our_words_and_can_be_repeated(tmp_path, model):
    lab = simulated(tmp_path / "s", judge={"model": model}, sandbox={"expire_batches": 1})
    lab.finish()
    page, again = report(lab.folder), Lab(tmp_path / "again", 12)
    assert "Batch 1 expired" in words(page, "batches") and "1 batch expired" in words(page, "batches")
    assert "None" not in words(page, "methods")
    for name, file in (("settings", "study.toml"), ("template", "template.txt")):
        shown = re.search(rf'<pre id="{name}">\n(.*?)</pre>', page.decode(), re.S)[1]
        (again.folder / file).write_text(html.unescape(shown))
    again.finish()
    assert again.table("scores").equals(lab.table("scores"))


def test_a_broken_settings_file_is_named_without_its_folder(tmp_path):
    lab = simulated(tmp_path / "s")
    lab.begin()
    (lab.folder / "study.toml").write_text("[judge")
    lab.follow()
    top = words(report(lab.folder), "summary")
    assert "study.toml is not valid TOML" in top and str(tmp_path) not in top


def test_margins_count_as_confidence_and_not_as_reasons(tmp_path):
    lab = simulated(tmp_path / "s", judge={"template": "graded"})
    lab.finish()
    assert "36 of 36 verdicts came with a margin" in words(report(lab.folder), "checks")
    assert not unpacked(report(lab.folder), "reasons")
