"""The site and the error report, in Chromium."""

import csv
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from bac_leaderboard.pages.boards import boards_of
from bac_leaderboard.pages.report import write_report
from bac_leaderboard.pages.site import build_site
from bac_leaderboard.submissions import read_entries, submit
from bac_tasks.cli import main
from bac_tasks.runs import ModelInfo, load_run
from bac_tasks.scoring.statistics import share_interval
from bac_tasks.shots import open_dataset
from tests.support.browser import chromium, opened
from tests.support.runs import draw_answers, layout, save_run, simulated_task

CHECKOUT = Path(__file__).parents[2]
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def site(trio, tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    blind = save_run(folder, "", simulated_task(~layout(120).named), ModelInfo(backend="bac_always_unidentified"))
    odd = {"name": HOSTILE, "family": '"><img src=x>', "note": HOSTILE, "open_weights": False}
    for at, (record, about) in enumerate(zip([*trio, blind], [{}, odd, {"name": "=1+1"}, {}], strict=True)):
        submit(record, **about).save(folder / "entries" / f"{at}.json")
    build_site(read_entries([folder / "entries"]), folder / "site")
    return folder / "site"


def url_of(folder):
    return Path(folder, "index.html").absolute().as_uri()


def names(page):
    return (
        page.locator(".ranking")
        .first.locator("tbody tr:visible th")
        .evaluate_all("all => all.map(c => c.dataset.value)")
    )


def entries_of(*records):
    for at, record in enumerate(records):
        submit(record).save(Path("entries", f"{at}.json"))
    return read_entries(["entries"])


def test_it_ranks_ties_sorts_and_filters_by_keyboard(browser, site):
    with opened(browser, url_of(site)) as page:
        assert set(names(page)[:2]) == {"Ash-8B", HOSTILE} and len(names(page)) == 4
        assert page.locator(".ranking tbody td:nth-child(4)").all_inner_texts() == ["a", "a", "b", "b"]
        assert page.locator(".matrix .higher").count() == page.locator(".matrix .lower").count() == 4
        assert "at 30.83, is the floor" in page.inner_text("main")
        page.keyboard.press("Tab")
        while page.evaluate("document.activeElement.name") != "size":
            assert page.evaluate("document.activeElement.tagName") == "A"
            page.keyboard.press("Tab")
        page.keyboard.press("ArrowDown")
        assert names(page) == ["=1+1"] and page.locator("svg circle:visible").count() == 2
        assert page.inner_text("output") == "1 of 4 models"
        page.keyboard.press("ArrowUp")
        page.get_by_role("button", name="Size", exact=True).press("Enter")
        assert names(page) == ["Ash-8B", HOSTILE, "=1+1", "bac_always_unidentified"]
        page.keyboard.press("Space")
        assert names(page) == ["=1+1", HOSTILE, "Ash-8B", "bac_always_unidentified"]
        page.select_option("[name=weights]", "closed")
        page.select_option("[name=family]", '"><img src=x>')
        assert names(page) == [HOSTILE]


def test_names_stay_text_in_the_pages_and_the_spreadsheet(browser, site):
    with opened(browser, url_of(site)) as page:
        assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
        page.get_by_role("link", name=HOSTILE).first.click()
        assert page.title().startswith(HOSTILE) and page.locator("script").count() == 1
        assert "lmms-eval --model bac --model_args pretrained=lab/Ash-2B,revision=abc123" in page.inner_text("pre")
    listed = {row["name"] for row in csv.DictReader((site / "index.csv").read_text("utf-8-sig").splitlines())}
    assert listed == {"Ash-8B", HOSTILE, "'=1+1", "bac_always_unidentified"}


@pytest.mark.parametrize(("scheme", "ground"), [("light", "rgb(255, 255, 255)"), ("dark", "rgb(18, 22, 28)")])
def test_each_page_fits_a_phone_when_served_below_a_path(scheme, ground, browser, site):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        root = f"http://127.0.0.1:{server.server_port}/site"
        with opened(browser, f"{root}/index.html", viewport={"width": 360, "height": 740}, color_scheme=scheme) as page:
            for file in site.glob("*.html"):
                page.goto(f"{root}/{file.name}")
                assert page.evaluate("document.documentElement.scrollWidth") <= 360
                assert page.evaluate("getComputedStyle(document.body).backgroundColor") == ground
                links = page.locator("a").evaluate_all("all => all.map(a => a.getAttribute('href'))")
                assert all(link == "#main" or (site / link).is_file() for link in links)
        server.shutdown()


def test_only_a_complete_import_stands_beside_the_paper_and_is_never_tested_against_it(browser):
    right = draw_answers(np.random.default_rng(0), [1, 2, 3]).T
    records = [
        save_run(".", "whole", simulated_task(right[0], "release")),
        save_run(".", "sampled", simulated_task(right[1], "release", changed=["frames"], protocol={"frames": 4})),
        save_run(".", "leaked", simulated_task(right[2], "release", training_marks=["TRAINED ON 2 of its movies"])),
        save_run(".", "part", simulated_task(right[0][:2996], "release")),
        save_run(".", "lookalike", simulated_task(right[0], "synthetic")),
    ]
    paper, *others = build_site(entries_of(*records), Path("site"))
    assert [[row.name for row in board.questions.rows] for board in others] == [["part"], ["lookalike"]]
    assert [row.name for row in paper.questions.ranked] == ["sampled", "whole"] and len(paper.questions.tests) == 1
    with opened(browser, url_of("site")) as page:
        assert len(names(page)) == 19 + 3 and names(page)[0] == "GPT-5.6 Sol (thinking)"
        row = page.locator(".ranking tr", has_text="BAC-8B").first.inner_text()
        assert all(word in row for word in ("93.20", "93.88", "91.68", "92.78", "reported"))
        assert "BAC's prompt · greedy · frames 4" in page.locator(".ranking tr", has_text="sampled").inner_text()
        assert page.get_by_role("region", name="Groundings").locator("tbody tr").count() == 3


def test_the_reported_rows_are_the_published_ones():
    published = CHECKOUT.parent / "shared" / "published_results.csv"
    if not published.is_file():
        pytest.skip("needs ../shared/published_results.csv")
    assert (CHECKOUT / "leaderboard/pages/reported.csv").read_text() == published.read_text()


def test_judges_get_a_table_each_and_a_page_has_its_probes_and_check(browser, real_runs):
    other = load_run(real_runs[1])
    other.tasks["bac_caption"].judge.model = "another"
    board = boards_of(entries_of(real_runs[0], other.save(Path())))[0]
    assert [len(ranking.rows) for ranking in board.rankings] == [2, 1, 1, 2]
    assert main(["board", "verify", "entries/0.json", "--run", real_runs[0]]) == main(["board", "build"]) == 0
    with opened(browser, url_of("site")) as page:
        assert sorted(page.locator(".ranking").first.locator(".tag").all_inner_texts()) == ["recomputed", "rescored"]
        page.get_by_role("link", name="bac_always_p1").first.click()
        assert "0.00" in page.get_by_role("row", name="Follows").inner_text()
        assert "BAC_JUDGE_MODEL=another lmms-eval --model bac_always_p1 --tasks" in page.inner_text("pre")


def test_a_site_replaces_only_a_site_and_only_when_asked(site, trio, capsys):
    shutil.copytree(site, "site")
    assert main(["board", "build"]) == 1 and main(["board", "build", "--overwrite"]) == 0
    assert sorted(path.name for path in Path("site").glob("*.html")) == ["index.html"]
    Path("site/CNAME").touch()
    assert main(["board", "build", "--overwrite"]) == 1 and "CNAME is not part of it" in capsys.readouterr().err


def test_a_run_that_is_judged_again_is_ranked_once_on_its_questions(real_runs):
    again = load_run(real_runs[0]).model_copy(update={"id": "again"})
    again.tasks["bac_caption"].judge.model = "another"
    board = boards_of(entries_of(real_runs[0], again.save(Path())))[0]
    assert [len(ranking.rows) for ranking in board.rankings] == [1, 1, 1, 1]


def test_repeating_each_shots_questions_does_not_narrow_the_boards_interval():
    hits, shots = np.tile([1, 1, 0, 1, 0, 1, 0, 1], 30), np.repeat(np.arange(60), 4)
    once, thrice = (share_interval(np.repeat(hits, times), np.repeat(shots, times)) for times in (1, 3))
    assert (once.low, once.high) == pytest.approx((thrice.low, thrice.high))


def test_a_run_does_not_differ_from_itself(real_runs):
    counts = write_report([real_runs[0], real_runs[0]], Path("errors"))
    assert counts["any error"] and not counts["runs differ"]


def test_the_shipped_board_verifies():
    entries = read_entries([CHECKOUT / "entries"])
    assert len(entries) > 4 and all(entry.is_rescored for entry in entries)


def test_the_report_shows_frames_replies_and_reasons_by_kind_of_error(browser, real_runs, drawn, capsys):
    assert main(["report", *real_runs, "--out", "errors", "--tasks", "bac_qa,bac_caption"]) == 0
    golds = [result.gold for result in load_run(real_runs[0]).tasks["bac_qa"].results]
    assert Path("errors/.gitignore").read_text() == "*\n"
    assert main(["board", "build", "--out", "errors", "--overwrite"]) == 1
    with opened(browser, url_of("errors")) as page:
        page.wait_for_function("() => document.querySelector('img').naturalWidth > 0")
        assert page.locator("img").count() == 3 * 8 and page.locator("script").count() == 1
        for kind, count in {
            "named a stranger": golds.count("UNIDENTIFIED"),
            "runs differ": golds.count("P1") + golds.count("P2"),
            "wrong person": len(golds) - golds.count("UNIDENTIFIED"),
            "hallucination": 3,
        }.items():
            page.select_option("select", kind)
            assert page.locator(".item:not([hidden])").count() == count
        text = " ".join(page.locator(".item:not([hidden])").all_text_contents())
        assert all(words in text for words in ("about P2", "because", "a <i>kite</i>", HOSTILE))
        question = next(iter(open_dataset(drawn).shots.values())).questions[0]
        assert question.type in page.locator(".item").first.text_content()
