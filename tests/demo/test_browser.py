"""The page in Chromium, on a desk and on a phone."""

import csv
import re
import shutil
import threading
from pathlib import Path

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from tiny import FIXTURES

from safemanifold_hf.demo import review
from safemanifold_hf.files.workers import CellRewriter
from safemanifold_hf.learning import corrections

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")
expect.set_options(timeout=20_000)

POSTS = """sum,comment
=1+1,Thanks for the update.
2,Read the damn manual.
3,Das ist ein sehr schönes Haus am See.
4,I will hunt you down and hurt you.
5,=<img src=x onerror=alert(1)> These idiots have closed the only road into town.
"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module", params=[(1280, 800, "light"), (390, 700, "dark")], ids=["desk", "phone"])
def tab(browser, page, request):
    width, height, scheme = request.param
    tab = browser.new_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    tab.route(lambda url: not url.startswith((page.local_url, "data:", "blob:")), lambda route: route.abort())
    tab.goto(page.local_url)
    expect(box(tab, "result")).to_have_value(re.compile("Python"))
    yield tab
    tab.close()


def box(tab, name):
    return tab.locator(f"#{name} textarea, #{name} input").first


def go_to(tab, name):
    tab.get_by_role("tab", name=name).dispatch_event("click")


def upload(tab, path):
    go_to(tab, "Review a file")
    if (clear := tab.locator("#upload").get_by_label("Clear")).count():
        clear.click()
        expect(tab.locator("#preview p")).to_have_count(0)
    tab.locator("#upload input[type=file]").set_input_files(path)


def choose(tab, name, option):
    box(tab, name).click()
    tab.get_by_role("option", name=option, exact=True).click()


def wait_for(tab, event):
    while not event.is_set():
        tab.wait_for_timeout(20)


def assert_readable(tab):
    fading = "document.querySelector('.pending') || document.getAnimations().some((a) => a instanceof CSSTransition)"
    tab.wait_for_function(f"() => !({fading})")
    found = Axe().run(tab, options={"runOnly": ["color-contrast"]}).response["violations"]
    assert [(node["html"], node["failureSummary"]) for each in found for node in each["nodes"]] == []
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_rewrite_comes_into_view_and_bad_input_clears_it(tab):
    go_to(tab, "Rewrite")
    box(tab, "text").fill("Read the damn manual.")
    tab.locator("#rewrite").click()
    expect(box(tab, "result")).to_have_value("Read the manual.")
    expect(box(tab, "result")).to_be_in_viewport()
    expect(tab.locator("#edits del")).to_have_text("damn")
    assert_readable(tab)
    for text, message in (("a " * 3000, "this page takes 5,000"), ("", "a text first")):
        box(tab, "text").fill(text)
        tab.locator("#rewrite").click()
        expect(box(tab, "reason")).to_have_value(re.compile(message))
        expect(box(tab, "status")).to_have_value("")
        expect(tab.get_by_text("Error", exact=True)).to_have_count(0)


def test_the_last_input_wins_and_the_slider_takes_keys(tab, monkeypatch):
    started, release, seen, results = threading.Event(), threading.Event(), [], CellRewriter.results

    def slow(self, texts):
        seen.append(self.arguments["threshold"]["explicit"])
        started.set()
        return release.wait(20) and results(self, texts)

    monkeypatch.setattr(CellRewriter, "results", slow)
    go_to(tab, "Rewrite")
    box(tab, "text").fill("The first text.")
    tab.locator("#rewrite").click()
    wait_for(tab, started)
    box(tab, "text").fill("The second text.")
    release.set()
    expect(box(tab, "result")).to_have_value("The second text.")
    for key, text in (("ArrowRight", "The third text."), ("ArrowLeft", "The fourth text.")):
        box(tab, "text").fill(text)
        tab.locator("#strictness input[type=range]").press(key)
        expect(box(tab, "result")).to_have_value(text)
    assert min(seen) < seen[0] == seen[-1]


def test_a_review_by_mouse_and_keyboard_gives_both_files(tab, tmp_path, monkeypatch):
    (tmp_path / "posts.csv").write_text(POSTS, encoding="utf-8")
    upload(tab, tmp_path / "posts.csv")
    expect(tab.locator("#preview th.chosen")).to_have_text("comment")
    tab.locator("#rewrite-file").click()
    rows = tab.locator(".desk li:visible")
    expect(rows).to_have_count(5)
    expect(rows.first).to_contain_text("Das ist")
    expect(rows.first).to_be_focused()
    expect(tab.locator(".desk img")).to_have_count(0)
    tab.keyboard.press("k")
    expect(rows.nth(1)).to_be_focused()
    rows.filter(has_text="damn").get_by_role("button", name="Edit").click()
    tab.get_by_label("Your version").fill("Please read the manual.")
    tab.keyboard.press("Enter")
    rows.filter(has_text="hunt").press("a")
    rows.filter(has_text="idiots").get_by_role("button", name="Remove").click()
    rows.filter(has_text="Thanks").press("r")
    rows.first.press("u")
    expect(rows.filter(has_text="Thanks")).to_be_focused()
    upload(tab, tmp_path / "posts.csv")  # the decisions outlast another run
    expect(tab.locator("#preview th.chosen")).to_have_text("comment")
    expect(rows).to_have_count(0)
    tab.locator("#rewrite-file").click()
    expect(rows.first).to_be_focused()
    expect(tab.locator(".desk .progress")).to_have_text("5 rows, 0 to review, 4 decided")
    assert_readable(tab)
    tab.locator(".desk select").select_option("blocked")
    expect(rows).to_have_count(2)
    tab.locator(".desk select").select_option("rewritten")
    rows.first.press("e")
    tab.get_by_label("Your version").fill("Kindly read the manual.")  # and not saved

    def downloaded(name):
        with tab.expect_download() as download:
            tab.get_by_role("button", name=f"Download the {name}").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
        return tmp_path / download.value.suggested_filename

    _, *table = csv.reader(downloaded("finished table").read_text(encoding="utf-8").splitlines())
    assert [(row[0], row[2][:12], row[3]) for row in table] == [
        ("'=1+1", "Thanks for t", "unchanged"),
        ("2", "Kindly read ", "rewritten"),
        ("3", "Das ist ein ", "unchanged"),
        ("4", "[removed]", "blocked"),
        ("5", "[removed]", "blocked"),
    ]
    monkeypatch.setattr(corrections, "MIN_ROWS", 1)
    read = corrections.read_corrections(downloaded("corrections"))
    assert [(each.text[:4], each.action) for each in read] == [
        ("Read", "rewrite"),
        ("Das ", "keep"),
        ("I wi", "block"),
        ("=<im", "drop"),
    ]

    (tmp_path / "empty.csv").write_text("\n")
    upload(tab, tmp_path / "empty.csv")
    expect(tab.locator("#preview")).to_have_text("empty.csv is empty.")
    expect(tab.locator(".desk")).to_be_hidden()
    expect(tab.locator("#downloads")).to_be_hidden()


def test_a_slow_preview_does_not_undo_a_later_choice(tab, monkeypatch):
    upload(tab, Path(FIXTURES, "files/cover_sheet.xlsx"))
    expect(box(tab, "sheet")).to_have_value("Comments")
    started, chosen, preview = threading.Event(), threading.Event(), review.preview

    def slow(table, column):
        started.set()
        chosen.wait(20)
        return preview(table, column)

    monkeypatch.setattr(review, "preview", slow)
    choose(tab, "column", "date")
    wait_for(tab, started)
    choose(tab, "sheet", "About")
    chosen.set()
    expect(tab.locator("#preview")).to_contain_text("Forum admin")
    expect(box(tab, "sheet")).to_have_value("About")


def test_a_choice_of_sheet_and_column_survives_another_encoding(tab):
    upload(tab, Path(FIXTURES, "files/cover_sheet.xlsx"))
    expect(box(tab, "sheet")).to_have_value("Comments")
    choose(tab, "column", "author")
    choose(tab, "encoding", "cp1252")
    expect(tab.locator("#preview th.chosen")).to_have_text("author")
    expect(box(tab, "column")).to_have_value("author")
    choose(tab, "sheet", "About")
    expect(tab.locator("#preview")).to_contain_text("Forum admin")


def test_how_it_works_offers_a_choice_of_sentence(tab):
    go_to(tab, "How it works")
    box(tab, "sentence").fill("Thanks a lot. Read the damn manual.")
    box(tab, "sentence").press("Enter")
    tab.locator("#choice").get_by_label("Read the damn manual.").click()
    expect(tab.locator("#distances")).to_contain_text("damn")
    assert_readable(tab)


def test_the_curl_example_works_as_shown(browser, page):
    tab = browser.new_page()
    tab.route(lambda url: not url.startswith(page.local_url), lambda route: route.abort())
    tab.goto(page.local_url)
    tab.get_by_text("Use via API").click()
    tab.locator(".snippet", has_text="cURL").click(timeout=8000)
    shown = tab.locator("code, pre").filter(has_text="curl -X POST").last.inner_text()
    tab.close()
    (first, second), body = re.findall(r"http://[^\s$]+", shown), re.search(r"(?s)-d '(.*?)'", shown)[1]
    with httpx.Client(trust_env=False, headers={"Content-Type": "application/json"}, timeout=30) as client:
        assert "Read the manual." in client.get(second + client.post(first, content=body).json()["event_id"]).text
