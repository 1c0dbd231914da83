import html
import os
import re
import shutil
from dataclasses import replace

import pandas as pd
import pytest

from pairwise_pipeline.report import packing
from pairwise_pipeline.steps.control import cancel
from simulation.lab import Lab
from tests.report.studies import (
    HOSTILE,
    adjusted,
    enlarged,
    hostile_study,
    judgments_of,
    render,
    shown_of,
    simulated,
    split_study,
    unpacked,
    words,
)


def page_of(lab):
    return render(shown_of(lab))


def test_opens_with_completeness_reliability_and_cost(finished):
    page = render(adjusted(finished, reference=None))
    top = words(page, "summary")
    assert top.startswith("The study is complete, and its ranking is reliable.")
    assert "168 of 168 requests answered" in top
    assert f"{finished.overview.reliability:.2f}" in top and "not validity" in top
    assert f"${finished.status['spent_usd']:.4f} simulated" in top
    assert "No model read these samples" in words(page)
    assert "raw share of first-position wins means nothing" in words(page, "checks")
    assert re.search(r"Batch 1 expired gaps resent in batch 2 .* retry of batch 1", words(page, "batches"))


def test_ranking_is_there_without_javascript(finished):
    assert re.findall(r"a_\d+", words(render(finished), "ranking")) == finished.scores["ID"].tolist()


def test_other_columns_and_texts_stay_out(finished):
    page = render(finished)
    everything = page.decode() + str([unpacked(page, name) for name in ("ranking", "reasons", "texts")])
    assert "Pupil Name" not in everything and "Essay 1." not in everything
    assert "grade" in words(page, "ranking")


def test_texts_are_there_when_asked_for(tmp_path):
    lab = simulated(tmp_path / "s", report={"include_texts": True})
    lab.finish()
    page = page_of(lab)
    ids, [(rows, texts)] = unpacked(page, "ranking")[0]["ID"], unpacked(page, "texts")
    assert {ids[row]: text for row, text in zip(rows, texts, strict=True)} == lab.texts
    assert not unpacked(page, "reasons")


def test_methods_repeat_the_study(finished, tmp_path_factory, tmp_path):
    page, again = render(finished).decode(), Lab(tmp_path / "again")
    for name, file in (("settings", "study.toml"), ("template", "template.txt")):
        shown = re.search(rf'<pre id="{name}">\n(.*?)</pre>', page, re.S)[1]
        (again.folder / file).write_text(html.unescape(shown))
    shutil.copy(next(tmp_path_factory.getbasetemp().glob("report*/essays/samples.csv")), again.folder)
    again.finish()
    pd.testing.assert_frame_equal(again.table("scores"), finished.scores)


def test_folders_and_addresses_stay_out(lab, sandbox):
    url = os.environ["OPENAI_BASE_URL"]
    lab.set(samples={"path": str(lab.folder / "samples.csv")}, judge={"base_url": url, "route": "live"})
    lab.finish()
    page = page_of(lab)
    assert url.encode() not in page and str(lab.folder).encode() not in page
    assert "all by live calls" in words(page, "methods") and "Live group 1" in words(page, "batches")


def test_a_real_study_is_not_called_simulated(finished):
    real = enlarged(finished, 30, 100)
    settings = real.methods["settings"] | {"sandbox": {}}
    real = replace(
        real, status=real.status | {"simulated": False}, methods=real.methods | {"settings": settings}
    )
    assert "simulat" not in words(render(real)).lower()


def test_before_any_judgment(tmp_path):
    lab = simulated(tmp_path / "s", sandbox={"batch_seconds": 1000})
    lab.begin()
    page = page_of(lab)
    assert words(page, "summary").startswith("There is no ranking yet.")
    assert "Still running" in words(page) and "36 in flight" in words(page, "batches")
    with lab.open() as study:
        cancel(study)
    lab.follow()
    assert "Paused." in words(page_of(lab), "summary") and "36 called off" in words(page_of(lab))


def test_a_running_study_is_provisional(finished):
    status = finished.status | {"state": "running", "moving": True, "answered": 200}
    page = render(replace(adjusted(finished, reference=None), status=status))
    assert words(page, "summary").startswith("This ranking is provisional.")
    assert "last fitted on 168 judgments" in words(page)


def test_gaps_are_named_with_the_providers_message(tmp_path):
    lab = simulated(tmp_path / "s", sandbox={"bad_request_share": 0.2})
    status = lab.finish()
    page, gap = page_of(lab), lab.table("gaps").iloc[0]
    assert "Incomplete. " in words(page, "summary")
    for expected in (f"{status.gaps} gaps remain", gap.message, f"{gap.ID1} and {gap.ID2}"):
        assert expected in words(page, "batches")


def test_separate_groups_are_never_one_scale(tmp_path):
    split = split_study(tmp_path / "s")
    page = render(adjusted(split, reliability=0.9))
    assert "not one ranking, but 2 separate ones" in words(page, "summary")
    assert re.search(r"Group 1, on its own .* Group 2, on its own .* Not judged – a_008", words(page))
    assert b'<td class="bar">' not in page


@pytest.mark.parametrize(
    ("design", "judge", "cause"),
    [
        ("adaptive", {"position_bias": 99}, "shown first in"),
        ("balanced", {"position_bias": -99}, "shown second in"),
        ("adaptive", {"sigma": 0}, "little in common"),
    ],
)
def test_a_poor_judge_is_the_first_thing_said(tmp_path, design, judge, cause):
    pairs = {"design": design, "comparisons_per_sample": 10, "rounds": 2}
    lab = simulated(tmp_path / "s", 16, pairs=pairs, sandbox=judge)
    lab.finish()
    top = words(page_of(lab), "summary")
    assert top.startswith("Do not use this ranking.") and cause in top


def test_two_samples(tmp_path):
    lab = simulated(tmp_path / "s", 2)
    lab.finish()
    page = page_of(lab)
    assert words(page, "summary").startswith("Do not use")
    assert not re.search(rb"nan%|inf%|\bNone\b", page.split(b"<script")[0])


def test_an_early_stop_says_what_it_saved(tmp_path):
    pairs = {"design": "adaptive", "comparisons_per_sample": 20, "target_reliability": 0.6}
    lab = simulated(tmp_path / "s", 24, pairs=pairs)
    status = lab.finish()
    assert f"saved {240 - status.answered} requests, or about $" in words(page_of(lab), "summary")


def test_a_thousand_batches_are_added_up(finished):
    expired, retry = finished.status["batches"][:2]
    batches = [expired | {"batch_id": f"e{n}"} for n in range(500)]
    batches += [retry | {"batch_id": f"r{n}", "retry_of": f"e{n}"} for n in range(500)]
    text = words(render(replace(finished, status=finished.status | {"batches": batches})), "batches")
    assert f"500 batches expired {500 * expired['answered']:,} answered" in text
    assert "30 of 1,000" in text and "batches.csv" in text and len(text) < 5000


def test_users_text_is_escaped(tmp_path):
    page = render(hostile_study(tmp_path / "s"))
    assert b"<img" not in page and b"<!--" not in page
    assert HOSTILE in words(page, "summary") and HOSTILE in words(page, "methods")


def test_fifty_thousand_samples_fit_in_ten_megabytes(finished):
    large = enlarged(finished, 50_000, 300_000, reason_length=300)
    page = render(large)
    assert len(page) < 10_000_000
    assert unpacked(page, "ranking")[0]["ID"] == large.scores["ID"].tolist()
    assert sum(len(block[0]) for block in unpacked(page, "judgments")) == 300_000
    text = words(page, "ranking")
    assert "stops after 1,000 of 50,000" in text
    assert re.search(r"reasons are left out .* judgments.csv has them all", text)


@pytest.mark.parametrize(("room", "name"), [(200_000, "judgments"), (900_000, "reasons")])
def test_what_is_left_out_lies_in_the_stated_places(finished, monkeypatch, room, name):
    monkeypatch.setattr(packing, "ROOM", room)
    large = enlarged(finished, 1001, 45_000, reason_length=60)
    page = render(large)
    stated = re.search(rf"{name} are left out .*? places (\d+) to (\d+)", words(page))
    ids, table = large.scores["ID"].tolist(), judgments_of(large)
    whole = ids[: int(stated[1]) - 1] + ids[int(stated[2]) :]
    needed = table[table.ID1.isin(whole) | table.ID2.isin(whole)]
    blocks = unpacked(page, name)
    if name == "reasons":
        assert set(needed.content) <= {reason for block in blocks for reason in block[1]}
    else:
        kept = {frozenset((ids[a], ids[a + d])) for block in blocks for a, d, _ in zip(*block, strict=True)}
        assert set(map(frozenset, zip(needed.ID1, needed.ID2, strict=True))) <= kept
    assert 0 < len(needed) < len(table)
