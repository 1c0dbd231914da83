"""A teacher's page, in Chromium."""

import pytest
from playwright.sync_api import expect

import pairwise_pipeline as pp
from pairwise_pipeline.sandbox.judge import quality
from tests.grades.classes import LEVELS, pupils, study_of

pytestmark = pytest.mark.browser
HOSTILE = ' </p></script><img src=x onerror="alert(1)"> {{ 7 * 7 }}'


@pytest.mark.parametrize("tablet", [False, True], ids=["keyboard", "tablet"])
def test_what_a_teacher_marks_and_judges_is_used_by_the_next_run(browser, tmp_path, tablet):
    table = pupils(24).assign(text=lambda each: each["text"] + HOSTILE)
    table["mark"] = [LEVELS[int(rank) // 8] for rank in table["text"].map(quality).rank() - 1]
    lab = study_of(tmp_path / "class", table[["ID", "text"]], grades={"levels": LEVELS}, sandbox={"sigma": 6})
    spent, study, faults = lab.finish().spent_usd, pp.Study(lab.folder), []
    [file], known = study.assign("Zoë O'Hara", marks=9, pairs=12), table.set_index("text")
    context = browser.new_context(viewport={"width": 768, "height": 1024}, has_touch=tablet, offline=True)

    def opened():
        page = context.new_page()
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "blob:")) or faults.append(request.url),
        )
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happened: faults.append(str(happened)))
        page.goto(file.as_uri())
        return page

    def choose(label, key):
        if tablet:
            page.get_by_role("button", name=label, exact=True).tap()
            # Two taps in quick succession count as one.
            page.wait_for_timeout(600)
        else:
            page.keyboard.press(key)

    page, marks, winners = opened(), {}, []
    # A slip is put right by going back.
    choose("GDS", "g")
    choose("Back", "Backspace")
    expect(page.get_by_role("button", name="GDS", pressed=True)).to_be_visible()
    for number in range(21):
        if number == 5:
            page.close()
            page = opened()
        expect(page.get_by_role("heading", level=2)).to_contain_text(f"{number + 1}. Which")
        texts = page.locator(".writing:visible").all_text_contents()
        if texts[1:]:
            side = 1 + (quality(texts[0]) < quality(texts[1]))
            winners.append((known["ID"][texts[side - 1]], known["ID"][texts[2 - side]]))
            if not tablet:
                page.keyboard.press("ArrowRight" if side == 1 else "ArrowLeft")
            choose(f"Text {side}", "Enter")
        else:
            marks[known["ID"][texts[0]]] = mark = known["mark"][texts[0]]
            choose(mark, mark[0].lower())
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    expect(page.get_by_role("status")).to_have_text("21 of 21 answered, not yet saved")
    with page.expect_download() as download:
        choose("Save answers", "Enter")
    download.value.save_as(saved := lab.folder / download.value.suggested_filename)
    # A later file, of another page perhaps, must not take this one's place.
    page.wait_for_timeout(1100)
    with page.expect_download() as again:
        page.get_by_role("button", name="Save answers").click()
    assert again.value.suggested_filename != saved.name
    context.close()
    assert not faults and saved.stat().st_size < 3000 and "essay" not in saved.read_text("utf-8")

    assert study.run(quiet=True).spent_usd == spent
    scores = study.scores.set_index("ID")
    assert scores["mark"].dropna().to_dict() == scores["final_grade"][list(marks)].to_dict() == marks
    assert scores["final_grade"].notna().all()
    assert all(scores["people_score"][winner] > scores["people_score"][loser] for winner, loser in winners)


def test_a_mark_of_two_digits_is_typed(browser, tmp_path):
    lab = study_of(tmp_path / "class", pupils(12)[["ID", "text"]], grades={"levels": list(range(21))})
    lab.finish()
    page = browser.new_page(offline=True)
    page.goto(pp.Study(lab.folder).assign("Ann")[0].as_uri())
    page.keyboard.type("12\n1\n20\n")
    for mark in ("20", "1", "12"):
        page.keyboard.press("Backspace")
        expect(page.get_by_role("button", pressed=True)).to_have_text(mark)
    page.close()
