"""The report's list of clips: searching, going back, and the keyboard."""

import pytest

import lfan
from tests.reports.reports import overflows_a_phone, texts, with_clips

expect = pytest.importorskip("playwright.sync_api").expect

CAPTIONS = {
    "video7010": "A man is singing",
    "woman_2": "a woman sings",
    "c": "many people (c++) talk",
    "d": "a dog and a man.",
    "e": "一个男人在唱歌",
    "f": "un café",
    "g": "it\u2019s red",
    "h": "it's blue",
}


@pytest.fixture(scope="module")
def report(trained, tmp_path_factory):
    return lfan.report(trained.run, out=tmp_path_factory.mktemp("report") / "report.html", pictures=5)


def test_search_finds_whole_words(page, report, tmp_path):
    page.goto(with_clips(report, CAPTIONS, tmp_path / "a.html").as_uri())
    expected = {
        "man": ["video7010", "d"],
        "MAN  is": ["video7010"],
        "woman": ["woman_2"],
        "7010": ["video7010"],
        "(c++": ["c"],
        "男人": ["e"],
        "caf": [],
        "cafe\u0301": ["f"],
        "it's": ["g", "h"],
        "it\u2019s": ["g", "h"],
        "zebra": [],
        "": list(CAPTIONS),
    }
    found = {typed: page.fill("#search", typed) or texts(page, "summary .id") for typed in expected}
    assert found == expected


def test_after_back_the_list_is_the_one_that_the_controls_show(page, report, tmp_path):
    page.goto(with_clips(report, CAPTIONS, tmp_path / "a.html").as_uri())
    page.fill("#search", "man")
    page.select_option("#order", "worst")
    page.goto(report.as_uri())
    page.go_back()
    expect(page.locator("#search")).to_have_value("man")
    expect(page.locator("summary .id")).to_have_text(["d", "video7010"])


def test_focus_stays_on_a_clip_that_opens_and_closes(page, report):
    page.goto(report.as_uri())
    clip = page.locator("details").nth(1)
    clip.locator("summary").press("Enter")
    expect(clip.locator(".words button").first).to_be_visible()
    expect(clip.locator("summary")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(clip.locator(".words button").first).to_be_focused()
    page.keyboard.press("Escape")
    expect(clip).not_to_have_attribute("open", "")
    expect(clip.locator("summary")).to_be_focused()


def test_show_more_hands_the_focus_to_the_first_new_clip(page, report, tmp_path):
    page.goto(with_clips(report, dict.fromkeys(map(str, range(60)), "a"), tmp_path / "a.html").as_uri())
    page.press("#more", "Enter")
    expect(page.locator("summary").nth(50)).to_be_focused()


def test_long_ids_and_words_fit_a_phone(page, report, tmp_path):
    page.goto(with_clips(report, {"i" * 200: "w" * 200}, tmp_path / "a.html").as_uri())
    assert not overflows_a_phone(page)


def test_boxes_are_drawn_in_a_browser_without_group_by(page, report):
    page.add_init_script("delete Map.groupBy; delete Object.groupBy")
    page.goto(report.as_uri())
    page.locator("summary").first.click()
    expect(page.locator(".track.strong").first).to_be_visible()
