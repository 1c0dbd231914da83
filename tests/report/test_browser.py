import shutil
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import pairwise_pipeline as pp
from tests.grades.classes import LEVELS, pupils, study_of
from tests.report.states import STATES, assert_truthful
from tests.report.studies import (
    HOSTILE,
    as_study,
    enlarged,
    hostile_study,
    judgments_of,
    render,
    scored,
    split_study,
)

pytestmark = pytest.mark.browser


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. Any request, console message, error or alert then fails the test."""
    file, faults, pages = tmp_path / "report.html", [], []

    def open_(findings, width=1100, script=True):
        file.write_bytes(findings if isinstance(findings, bytes) else render(findings))
        page = browser.new_page(
            viewport={"width": width, "height": 800}, java_script_enabled=script, offline=True
        )
        pages.append(page)
        page.set_default_timeout(15_000)
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: faults.append(str(happened)))
        page.goto(file.as_uri())
        if script and page.locator("#ranking").count():
            page.wait_for_selector("#table")
        return page

    yield open_
    for page in pages:
        page.close()
    assert not faults


def ids(page, within="#table"):
    return page.locator(f"{within} .sample").all_text_contents()


def sort(page, title):
    page.locator("#table th").get_by_role("button", name=title).click()


def detail(page, id_):
    page.fill("#search", id_)
    page.click("#table .sample")
    page.wait_for_selector("#detail[open]")


def test_search(show, finished):
    page = show(finished)
    page.fill("#search", " A_01")
    assert ids(page) == [id_ for id_ in finished.scores["ID"] if id_.startswith("a_01")]
    page.fill("#search", ".*")
    assert not ids(page) and page.inner_text("#count") == "No ID contains that."


def test_sort(show, finished):
    page, scores = show(finished), finished.scores.set_index("ID")
    sort(page, "ID")
    assert ids(page) == sorted(scores.index)
    sort(page, "Score")
    sort(page, "Score")
    assert scores.score[ids(page)].is_monotonic_increasing
    sort(page, "grade")
    assert ids(page)[-1] == "a_003" and scores.grade[ids(page)[:-1]].is_monotonic_decreasing


def test_detail_shows_whom_a_sample_beat_and_why(show, finished):
    page, judgments = show(finished), judgments_of(finished).to_dict("records")
    for id_ in finished.scores["ID"][[0, 11, 12, 23]]:
        detail(page, id_)
        expected = {"beat": [], "lost": []}
        for row in (row for row in judgments if id_ in (row["ID1"], row["ID2"])):
            first = row["ID1"] == id_
            rival, order = (row["ID2"], "first") if first else (row["ID1"], "second")
            rank = finished.scores.set_index("ID")["rank"][rival]
            expected["beat" if first == (row["better_sample"] == "SAMPLE_1") else "lost"].append(
                f"{rival} rank {rank}; round {row['round']}; {id_} was shown {order}"
                + row["content"].split("\n<BETTER")[0]
            )
        for kind, items in expected.items():
            assert sorted(page.locator(f".{kind} li").all_text_contents()) == sorted(items)
        page.keyboard.press("Escape")


def test_sorting_never_mixes_separate_groups(show, tmp_path):
    page = show(split_study(tmp_path / "s"))
    sort(page, "ID")
    sort(page, "ID")
    assert ids(page) == [f"a_00{n}" for n in (4, 3, 2, 1, 0, 7, 6, 5, 8)]
    assert page.locator("#table .group").count() == 3
    detail(page, "a_008")
    assert "no judgment" in page.inner_text("#detail")


def test_hostile_text_stays_text_and_fits_a_phone(show, tmp_path):
    findings = hostile_study(tmp_path / "s")
    page = show(findings, width=360)
    assert page.inner_text("h1") == HOSTILE and ids(page) == findings.scores["ID"].tolist()
    assert page.text_content("#template") == findings.methods["template"]
    detail(page, findings.scores["ID"][3])
    assert page.locator("#detail li .text").first.text_content() == HOSTILE
    assert findings.texts[findings.scores["ID"][3]] in page.text_content("#detail")
    assert page.locator("img").count() == 0
    for element in ("html", "#detail"):
        assert page.locator(element).evaluate("e => e.scrollWidth <= e.clientWidth")


def test_print_and_no_javascript_show_the_same_whole_ranking(show, finished):
    page = show(finished)
    rows = page.locator("#table tbody tr").all_inner_texts()
    page.fill("#search", "a_001")
    page.emulate_media(media="print")
    for view in (page, show(finished, script=False)):
        assert view.is_visible("#summary") and not view.is_visible("#search")
        printed = view.locator("#printed tbody tr:visible").all_inner_texts()
        assert [row.split() for row in printed] == [row.split() for row in rows]


def test_a_large_study_on_a_phone(show, finished):
    large = enlarged(finished, 50_000, 300_000, reason_length=300)
    page, order = show(large, width=360), large.scores["ID"].tolist()
    page.click("#next")
    assert ids(page) == order[50:100]
    for row, has_reasons in ((49_999, True), (25_000, False)):
        detail(page, order[row])
        assert page.locator("#detail li").count() == large.scores["comparisons"][row]
        assert page.locator("#detail .note").count() == (not has_reasons)
        assert page.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth")
        page.keyboard.press("Escape")


def test_every_column_sorts(show, finished):
    page = show(finished)
    for at, head in enumerate(page.locator("#table thead th").all()):
        if head.inner_text():
            orders = []
            for _ in range(2):
                head.get_by_role("button").click()
                orders.append(page.locator(f"#table td:nth-child({at + 1})").all_inner_texts())
            assert orders[0] != orders[1]
    sort(page, "Likely ranks")
    scores = finished.scores.set_index("ID")
    assert (scores.rank_upper - scores.rank_lower)[ids(page)].is_monotonic_decreasing


def test_an_exact_id_comes_first_and_accents_do_not_count(show):
    page = show(scored(["1", "José", "Łukasz", *(f"1{n}" for n in range(300))]))
    page.fill("#search", "1")
    assert ids(page)[0] == "1" and page.inner_text("#count") == "1 to 50 of 301"
    for typed, found in (("jose", "José"), ("JOSE\u0301", "José"), ("lukasz", "Łukasz")):
        page.fill("#search", typed)
        assert ids(page) == [found]


def test_next_shows_the_top_of_the_table_and_back_undoes_each_step(show):
    page = show(scored([f"s{n}" for n in range(120)]))
    first, address = ids(page), page.url
    page.click("#next")
    second = ids(page)
    assert 0 < page.locator("#table .sample").first.bounding_box()["y"] < 200
    page.click("#table .sample")
    rival = page.locator("#detail .sample").first
    name = rival.inner_text()
    rival.click()
    expect(page.locator("#detail-id")).to_have_text(name)
    page.go_back()
    expect(page.locator("#detail-id")).to_have_text(second[0])
    page.go_back()
    expect(page.locator("#detail")).to_be_hidden()
    assert ids(page) == second

    page.click("#table .sample")
    page.click("#detail form button")
    page.wait_for_function("() => history.state.sample === null")
    page.go_back()
    expect(page.locator("#table .sample")).to_have_text(first)
    assert page.url == address


@pytest.mark.parametrize(("media", "width"), [("screen", 768), ("print", 680)])
def test_names_as_ids_stay_readable_beside_a_reference(show, finished, media, width):
    marks = np.arange(40) / 3
    found = scored([f"Alexandra Fernández {n}" for n in range(40)], marks=marks)
    found.scores["mean_teacher_rating"] = pd.Series(marks)
    page = show(as_study(found, finished, reference_column="mean_teacher_rating"), width)
    page.emulate_media(media=media)
    assert page.locator("td.id:visible").first.bounding_box()["width"] > 170
    assert page.locator(".scrolls:visible").first.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_tie_is_neither_a_win_nor_a_loss(show):
    found = scored(list("abcdef"), ties=1)
    page = show(found)
    detail(page, "a")
    assert ids(page, ".tied") == [found.judgments["ID2"][0].as_py()] and "round" not in page.inner_text(
        "#detail"
    )


@pytest.mark.parametrize("bring_about", STATES)
def test_each_state_of_a_real_study_reads_true(show, tmp_path, bring_about):
    expected = bring_about(tmp_path / "s")
    page = show((tmp_path / "s" / "results" / "report.html").read_bytes(), width=768)
    assert_truthful(page.inner_text("body"), expected)
    assert page.locator("html").evaluate("e => e.scrollWidth <= e.clientWidth")


def test_paging_by_keyboard_keeps_the_focus_and_print_keeps_the_order(show):
    page = show(scored([f"s{n:03}" for n in range(120)]))
    page.focus("#next")
    for count, focused in (("51 to 100", "#next"), ("101 to 120", "#previous")):
        page.keyboard.press("Enter")
        expect(page.locator("#count")).to_contain_text(count)
        expect(page.locator(focused)).to_be_focused()
        expect(page.locator(focused)).to_be_in_viewport()
    sort(page, "ID")
    page.pdf()
    assert ids(page, "#printed") == [f"s{n:03}" for n in range(120)]


def test_a_phone_shows_grades_and_growth_and_no_label_covers_another(show, tmp_path):
    marked = {
        "samples": {"reference_column": "mark", "audit_columns": ["home"]},
        "grades": {"levels": LEVELS},
    }
    for term, scale in (("autumn", {}), ("spring", {"anchor": "../autumn", "match_column": "student"})):
        table = pupils(40, term).assign(home=["Town", "Farm"] * 20)
        (lab := study_of(tmp_path / term, table, scale=scale, **marked)).finish()
    page = show((lab.folder / "results/report.html").read_bytes(), width=360)
    for title in ("Grade", "Sure", "Final", "Growth"):
        head = page.locator("#table th").get_by_role("button", name=title)
        assert head.is_visible() and (box := head.bounding_box())["x"] + box["width"] <= 360
    boxes = [label.bounding_box() for label in page.locator("#audit .ruler text").all()]
    assert len(boxes) > 2 and all(a["x"] + a["width"] < b["x"] for a, b in pairwise(boxes))

    pp.compare(
        [tmp_path / "spring", shutil.copytree(lab.folder, tmp_path / "overall_quality")], tmp_path / "out"
    )
    page = show((tmp_path / "out/report.html").read_bytes(), width=360)
    assert page.locator("#summary tbody th bdi").last.evaluate("word => word.getClientRects().length") == 1
