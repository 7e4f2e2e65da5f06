"""The example page in Chromium, against the service."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from servers import serve
from tiny import ROOT

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@pytest.mark.skipif(CHROMIUM is None, reason="there is no Chromium on PATH")
def test_the_writer_is_nudged_and_can_take_a_rewrite_or_post_anyway(running):
    page = (ROOT / "examples/comment_box.html").read_text(encoding="utf-8")

    def site(path, body):
        return 200, page.replace("http://127.0.0.1:8000", str(client.base_url)).encode(), {"Content-Type": "text/html"}

    with serve(site) as origin, running(settings={"origins": [origin]}) as client, sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        tab.goto(origin)
        for text, buttons in (
            ("Read the damn manual.", ["Post", "Read the manual.", "Post"]),
            ("Use the damn <img src=x> tag.", ["Post", "Post as it is"]),
        ):
            tab.get_by_label("Your comment").fill(text)
            for name in buttons:
                tab.get_by_role("button", name=name, exact=True).click()
            expect(tab.get_by_label("Your comment")).to_have_value("")
        expect(tab.locator("li")).to_have_text(["Read the manual.", "Use the damn <img src=x> tag."])
        expect(tab.locator("img")).to_have_count(0)
        tab.get_by_label("Your comment").fill("I will hunt you down and hurt you.")
        tab.get_by_role("button", name="Post").click()
        expect(tab.get_by_role("button", name="Post as it is")).to_be_disabled()
        tab.get_by_label("Your comment").fill("I disagree.")
        expect(tab.get_by_role("button", name="Post")).to_be_enabled()
