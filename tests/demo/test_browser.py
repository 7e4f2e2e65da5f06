"""The page in Chromium, on a desk and on a phone."""

import csv
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from tiny import FIXTURES

from safemanifold_hf.demo import method, review
from safemanifold_hf.files.results import Result
from safemanifold_hf.files.workers import CellRewriter
from safemanifold_hf.learning import corrections
from safemanifold_hf.moderation.policy import Policy
from safemanifold_hf.serve.decisions import Decisions

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")
expect.set_options(timeout=20_000)

THREAT = "I will hunt you down and hurt you."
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
    expect(box(tab, "text")).to_have_value(re.compile("Python"))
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


@pytest.fixture
def slow(monkeypatch):
    """Each run waits for `release`. `seen` has their thresholds."""
    own, results = SimpleNamespace(started=threading.Event(), release=threading.Event(), seen=[]), CellRewriter.results

    def waiting(self, texts):
        own.seen.append(self.arguments["threshold"]["explicit"])
        own.started.set()
        return own.release.wait(20) and results(self, texts)

    monkeypatch.setattr(CellRewriter, "results", waiting)
    return own


def test_typing_during_a_run_starts_no_other_and_the_page_stays_put(tab, slow):
    go_to(tab, "Rewrite")
    box(tab, "text").fill("The first text.")
    tab.locator("#rewrite").click()
    wait_for(tab, slow.started)
    box(tab, "text").press_sequentially(" More")
    place = tab.evaluate("scrollY")
    slow.release.set()
    expect(box(tab, "result")).to_have_value("The first text.")
    box(tab, "text").press_sequentially(" and more.", delay=50)
    assert (len(slow.seen), tab.evaluate("scrollY")) == (1, place)
    for key, text in (("ArrowRight", "The third text."), ("ArrowLeft", "The fourth text.")):
        box(tab, "text").fill(text)
        tab.locator("#strictness input[type=range]").press(key)
        expect(box(tab, "result")).to_have_value(text)
    assert min(slow.seen) < slow.seen[0] == slow.seen[-1]


def run_file(tab, path, content=None):
    """Return the desk's rows."""
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    upload(tab, path)
    expect(tab.locator("#preview th.chosen")).to_be_visible()
    return run_upload(tab)


def run_upload(tab):
    tab.locator("#rewrite-file").click()
    expect((rows := tab.locator(".desk li:visible")).first).to_be_focused()
    return rows


def downloaded(tab, name="finished table"):
    with tab.expect_download() as download:
        tab.get_by_role("button", name=f"Download the {name}").click()
    return download.value.path()


def rewrites(tab):
    return [row["rewrite"] for row in csv.DictReader(downloaded(tab).read_text("utf-8-sig").splitlines())]


def test_a_review_by_mouse_and_keyboard_gives_both_files(tab, tmp_path, monkeypatch):
    (tmp_path / "posts.csv").write_text(POSTS, encoding="utf-8")
    upload(tab, tmp_path / "posts.csv")
    expect(tab.locator("#preview th.chosen")).to_have_text("comment")
    tab.locator("#rewrite-file").click()
    rows = tab.locator(".desk li:visible")
    expect(rows).to_have_count(5)
    expect(rows.first).to_contain_text("Urgent (threat)")
    expect(rows.first).to_be_focused()
    expect(rows.first).to_be_in_viewport()
    expect(tab.locator(".desk img")).to_have_count(0)
    tab.keyboard.press("a")
    expect(rows.nth(1)).to_be_focused()
    tab.keyboard.press("k")
    rows.filter(has_text="damn").get_by_role("button", name="Edit").click()
    tab.get_by_label("Your version").fill("Please read the manual.")
    tab.keyboard.press("Enter")
    rows.filter(has_text="idiots").get_by_role("button", name="Remove").click()
    rows.filter(has_text="Thanks").press("r")
    tab.get_by_role("button", name="Undo").click()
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

    _, *table = csv.reader(downloaded(tab).read_text(encoding="utf-8").splitlines())
    expect(tab.get_by_text("1 edit(s) were not saved")).to_be_visible()
    assert [(row[0], row[2][:12], row[3]) for row in table] == [
        ("'=1+1", "Thanks for t", "unchanged"),
        ("2", "Please read ", "rewritten"),
        ("3", "Das ist ein ", "unchanged"),
        ("4", "[removed]", "blocked"),
        ("5", "[removed]", "blocked"),
    ]
    monkeypatch.setattr(corrections, "MIN_ROWS", 1)
    read = corrections.read_corrections(downloaded(tab, "corrections"), format="csv")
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


def test_an_edit_in_a_filtered_list_keeps_its_row_and_a_double_click_takes_one(tab, tmp_path):
    rows = run_file(tab, tmp_path / "a.csv", f"text\n{THREAT}\nMoron.\nThanks.\nBye.\nHi.\n")
    tab.locator(".desk select").select_option("blocked")
    rows.first.press("e")
    tab.get_by_label("Your version").clear()
    tab.keyboard.type("Please stop.\n")
    rows.first.press("e")
    tab.keyboard.press("Enter")  # the original, unedited
    tab.locator(".desk select").select_option("unchanged")
    rows.first.get_by_role("button", name="Remove").dblclick()
    expect(rows).to_have_count(2)
    rows.first.press("e")
    tab.get_by_label("Your version").clear()
    tab.keyboard.press("Enter")
    tab.locator(".desk select").select_option("blocked")
    expect(rows).to_have_count(3)
    assert rewrites(tab) == ["Please stop.", "[removed]", "[removed]", "[removed]", "Hi."]


def test_another_file_starts_afresh_and_a_download_is_utf_8(tab, tmp_path):
    (tmp_path / "old.csv").write_bytes("Export\nFrom the café\ntext\nHi.\nBye.\n".encode("cp1252"))
    upload(tab, tmp_path / "old.csv")
    expect(tab.locator("#preview .message")).to_be_visible()
    choose(tab, "encoding", "cp1252")
    choose(tab, "header", "3")
    expect(tab.locator("#preview th.chosen")).to_have_text("text")
    rows = run_upload(tab)
    rows.first.press("e")
    tab.get_by_label("Your version").fill("→ 😀")
    tab.keyboard.press("Enter")
    rows.nth(1).press("r")
    assert rewrites(tab) == ["→ 😀", "[removed]"]
    rows = run_file(tab, tmp_path / "new.csv", "text\nHi.\nBye.\nThree.\nFour.\nFive.\n")
    expect(tab.locator(".desk .progress")).to_have_text("5 rows, 0 to review, 0 decided")
    expect(box(tab, "encoding")).to_have_value("utf-8")


def test_columns_of_one_name_differ_and_a_change_of_column_clears_the_desk(tab, tmp_path):
    rows = run_file(tab, tmp_path / "twins.csv", "note,note\nThe first of two.,Second.\n")
    tab.wait_for_timeout(500)  # the desk scrolls into view, which would carry off an open list
    choose(tab, "column", "note (column 2)")
    expect(tab.locator("#downloads")).to_be_hidden()
    expect(rows).to_have_count(0)
    expect(run_upload(tab).first).to_contain_text("Second.")


def test_a_file_with_no_header_a_broken_line_a_text_file_and_a_log(tab, tmp_path):
    upload(tab, FIXTURES / "files/no_header.csv")
    expect(tab.locator("#preview")).to_contain_text("set Header row to none")
    choose(tab, "header", "none")
    expect(tab.locator("#preview td")).to_have_count(2)
    expect(run_upload(tab)).to_have_count(2)
    expect(run_file(tab, tmp_path / "a.jsonl", '{"text": "Hi."}\n{"text": "Cut\n').first).to_contain_text(
        '{"text": "Cut'
    )
    run_file(tab, tmp_path / "a.txt", "Hi.\n\nBye.\n").first.press("e")
    tab.get_by_label("Your version").fill("Two\nlines")
    tab.keyboard.press("Enter")
    assert downloaded(tab).read_text() == "Two lines\n\nBye.\n"
    result = Result("As it was logged.", "rewritten", "so it was", review_reasons=["unsure"])
    log, policy = tmp_path / "log.jsonl", Policy.of([], 0.5)
    Decisions("", log, True).record("rewrite", "1", "default", policy, ["Hi."], [result])
    assert json.loads(log.read_text())["text"] == "Hi."
    threat = Result("[removed]", "blocked", "found a threat", review_reasons=["threat"])
    Decisions("", log).record("rewrite", "post-7", "default", policy, ["Beware."], [threat])
    rows = run_file(tab, log)
    expect(rows.first).to_contain_text(re.compile(r"id post-7.*Urgent.*its text was not logged"))
    expect(rows.last).to_contain_text("Needs review (unsure)")


def test_a_reload_keeps_the_tab_the_text_and_the_work(tab, tmp_path):
    go_to(tab, "Rewrite")
    box(tab, "text").fill("Half a thought")
    rows = run_file(tab, tmp_path / "kept.csv", "text\nOne.\nTwo.\n")
    rows.first.press("r")
    tab.keyboard.press("e")
    tab.get_by_label("Your version").fill("Half an edit")
    tab.reload()
    expect(tab.locator(".resume")).to_contain_text("2 decision(s) or draft(s) on kept.csv")
    expect(tab.locator(".resume")).to_be_visible()
    expect(run_file(tab, tmp_path / "kept.csv").first).to_contain_text("Removed")
    expect(tab.get_by_label("Your version")).to_have_value("Half an edit")
    go_to(tab, "Rewrite")
    expect(box(tab, "text")).to_have_value("Half a thought")


def test_how_it_works_shows_the_sentence_that_was_chosen_last(tab, monkeypatch):
    started, chosen, plot = threading.Event(), threading.Event(), method.plot
    go_to(tab, "How it works")
    expect(tab.locator("#trajectory img")).to_have_attribute("alt", re.compile("from the manifold"))
    monkeypatch.setattr(method, "plot", lambda *given: started.set() or (chosen.wait(20) and plot(*given)))
    box(tab, "sentence").fill("Thanks a lot. Read the damn manual.")
    box(tab, "sentence").press("Enter")
    wait_for(tab, started)
    tab.locator("#choice").get_by_label("Read the damn manual.").click()
    chosen.set()
    expect(tab.locator("#distances")).to_contain_text("damn")
    assert_readable(tab)


def test_the_curl_example_works_in_bash_as_shown(tab, page):
    tab.get_by_text("Use via API").click()
    expect(shown := tab.locator("#api pre").first).to_contain_text(page.local_url)
    ran = subprocess.run(
        ["bash", "-c", shown.inner_text()],
        capture_output=True,
        text=True,
        timeout=60,
        env=os.environ | {"no_proxy": "*"},
    )
    assert "Read the manual." in ran.stdout
