"""The review app in Chromium, by keyboard alone."""

import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

from bac_preprocessing.naming.name import propose_names
from bac_tasks.cli import main
from bac_tasks.shots import UNIDENTIFIED
from bac_tasks.shots.dataset import read_manifest
from tests.support.browser import chromium, opened
from tests.support.harness import evaluate
from tests.support.labels import shots_of
from tests.support.news import Scene, write_programme
from tests.support.reviewing import launched, press, settled
from tests.support.server import serving
from tests.support.shots import box, make_shot, write_dataset
from tests.support.writer import draft

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def test_name_generate_review_kill_restart_export_and_evaluate(browser, face_weights, monkeypatch):
    scenes = [
        Scene((0,), "Over to Bruno Okafor."),
        Scene((1,), "It is cold."),
        Scene((2,), shown=("Cleo Vidal",)),
        Scene((3,)),
    ]
    video = write_programme(
        Path("news.avi"), [scene._replace(seconds=3) for scene in scenes], codec="mpeg4", bit_rate=2_000_000
    )
    assert main(["build", str(video), "--out", "news", "--cuts", "content", "--test-share", "1"]) == 0
    propose_names("news")

    with launched("news", "--reviewer", "ana") as url, opened(browser, url) as page:
        expect(page.locator("h1")).to_contain_text("news.avi, person #1")
        press(page, "i", ["ada marsh"], "Tab", ["other"], "Enter")
        expect(page.locator(".choice")).to_contain_text(["Bruno Okafor0.82", "Cleo Vidal"])
        expect(page.locator(".box")).to_be_visible()  # the AVI plays, from where this person comes in
        assert 3 <= page.locator("video").evaluate("video => video.currentTime") < 6
        assert page.locator(".lane i").evaluate(
            "mark => [mark.style.left, mark.style.width].map(parseFloat)"
        ) == pytest.approx([25, 25], abs=1)
        press(page, "2", "o", "Enter", "u", "1", "Enter", "Enter", "w")
        expect(page.locator("#status")).to_contain_text("All tracks are done")
    with launched("news", "--reviewer", "ana") as url, opened(browser, f"{url}#tracks/1") as page:
        expect(page.locator("nav")).to_contain_text("4 of 4")
        expect(page.locator("h1")).to_contain_text("Ada Marsh")
        press(page, "x")
        expect(page.locator("dialog")).to_contain_text("Proposals that were right: 2 of 2")
    review = read_manifest(Path("news-v2")).reviews[-1]
    assert (review.people, review.evidence) == (
        {"named": 3, "never named": 1},
        {"other": 1, "addressed": 1, "on screen": 1},
    )

    with serving(draft) as server:
        assert main(["generate", "news-v2", "--model", "writer", "--url", server.url]) == 0
    with launched("news-v2") as url, opened(browser, url, expected=["422"]) as page:
        expect(page.locator("figure img")).to_have_count(8)
        press(page, "g")
        expect(page.locator("figure img").last).to_have_attribute("src", re.compile("grounding=ftc"))
        press(page, "c", "Control+a", ["P1 reads the news."], "Enter")
        press(page, "1", "Control+a", ["Who holds a pen?"], "Tab", ["object"], "Tab", ["U"], "Enter", "a")
        press(page, "f", ["Bruno Okoro"], "Enter", "a")
        expect(page.locator("#problem")).to_contain_text("Check what is flagged first")
        for flagged in page.locator("form:has(.warning) kbd").all_inner_texts():
            press(page, flagged, "Enter")
        press(page, "a", "a", "u", "r", "2")
        expect(page.locator("nav")).to_contain_text("3 of 4")
        expect(page.locator("main :focus")).to_have_count(0)
    with launched("news-v2") as url, opened(browser, f"{url}#shots/1") as page:
        expect(page.locator("#caption textarea")).to_have_value("Ada Marsh reads the news.")
        for verdict in ("accepted", "accepted", "rejected: wrong caption", "undecided"):
            expect(page.locator("h1 .tag").last).to_have_text(verdict)
            press(page, "j")
        press(page, "x")
        expect(page.locator("dialog")).to_contain_text("news-v3")

    first, second, _ = shots_of("news-v3").values()
    assert (first.questions[0].text, first.questions[0].type, first.questions[0].answer) == (
        "Who holds a pen?",
        "object",
        UNIDENTIFIED,
    )
    assert (
        second.boxed_subjects() == ["Bruno Okoro"]
        and "Okafor" not in str(second)
        and first.verified
        and second.verified
    )
    monkeypatch.setenv("BAC_DATA", "news-v3")
    _, record = evaluate("bac_always_p1")
    assert record.complete and len(record.tasks["bac_qa"].results) == len(first.questions) + len(second.questions)


def test_no_tab_overwrites_another_no_text_is_lost_and_text_stays_text(browser):
    shots = [
        make_shot([box(MARKUP)], questions=[(f"{MARKUP}?", MARKUP)], id=f"m/{MARKUP}/{n}", caption=MARKUP)
        for n in range(2)
    ]
    write_dataset(Path("data"), shots, name=MARKUP)
    failures = ["409", "ERR_CONNECTION_REFUSED"]
    with (
        launched("data", "--reviewer", MARKUP) as url,
        opened(browser, url) as one,
        opened(browser, url, failures) as other,
    ):
        press(settled(one), "c", "Control+a", ["From the first tab."], "Enter")
        press(settled(other), "c", "Control+a", ["From the second tab."], "Enter")
        expect(other.locator("#problem")).to_contain_text(
            "not saved. It is shown as it is now. You had written: From the second tab."
        )
        expect(other.locator("#caption textarea")).to_have_value("From the first tab.")
        press(one, "r", [MARKUP], "Enter", "k")
        expect(one.locator("h1")).to_contain_text(f"m/{MARKUP}/0testfvb_ftcrejected: {MARKUP}")
        press(one, "c", [" More."])
        one.get_by_role("button", name="forward").click()
        expect(one.locator("#problem")).to_contain_text("not saved yet")
        press(one, "Escape")
        other.route("**/api/**", lambda route: route.abort("connectionrefused"))
        press(other, "c", [" Unsent."], "Enter")
        expect(other.locator("#problem")).to_contain_text("The app does not answer")
        expect(other.locator("#caption textarea")).to_have_value("From the first tab. Unsent.")
