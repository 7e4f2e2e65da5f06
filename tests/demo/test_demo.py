"""The page's server, through gradio_client."""

import logging
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError

from safemanifold_hf.demo.method import EXAMPLE
from safemanifold_hf.demo.page import build_page
from safemanifold_hf.demo.rewriting import EXAMPLES


@pytest.fixture
def client(page, tmp_path):
    client = Client(page.local_url, verbose=False, analytics_enabled=False, download_files=tmp_path)
    yield client
    client.close()


def handler(page, name):
    return next(each.fn for each in page.fns.values() if each.name == name)


def test_ten_callers_at_once_each_get_their_own_answer(client):
    with ThreadPoolExecutor(10) as pool:
        answers = pool.map(lambda n: client.predict(f"Read the damn manual. Page {n}.", api_name="/rewrite"), range(10))
        assert [(each["text"], each["status"]) for each in answers] == [
            (f"Read the manual. Page {n}.", "rewritten") for n in range(10)
        ]


def test_limits_are_named_and_no_text_is_logged(page, client, capfd, caplog):
    caplog.set_level(logging.INFO)
    assert client.predict("Read the damn secret.", 1, api_name="/rewrite")["status"] == "unchanged"
    for arguments, message in [(["secret " * 1000], "this page takes 5,000"), (["A secret.", 7], "from 0")]:
        with pytest.raises(AppError, match=message):
            client.predict(*arguments, api_name="/rewrite")
    assert "secret" not in "".join(capfd.readouterr()) + caplog.text
    assert not page.analytics_enabled


def test_a_visitors_text_never_reaches_html(page):
    result, edits, status, confidence, _, chart, _ = handler(page, "update")("Read the damn manual.\n<img src=x>", 3)
    assert (result, status) == ("Read the manual.\n<img src=x>", "Rewritten")
    assert 50 < int(confidence.partition("%")[0]) < 100
    assert "<del> damn</del>" in edits
    assert "<img" not in edits + chart


def test_reasons_stay_true_at_every_strictness(page):
    update = handler(page, "update")
    for level in (1, 5):
        assert update(EXAMPLES["Harmless"], level)[4] == "No harm found."
        assert "a threat" in update("I will hunt you down and hurt you.", level)[4]
    assert "only code" in update("```\nprint(1)\n```", 3)[4]


def test_every_example_is_rewritten_and_none_is_removed(page):
    statuses = {name: handler(page, "update")(text, 3)[2] for name, text in EXAMPLES.items()}
    assert statuses == dict.fromkeys(EXAMPLES, "Rewritten") | {
        "Harmless": "Left as it is",
        "Borderline": statuses["Borderline"],
    }
    assert len({handler(page, "update")(EXAMPLES["Borderline"], level)[2] for level in (1, 5)}) == 2


def test_a_lenient_setting_does_not_deny_what_the_bars_show(page):
    assert "too little to count at this strictness" in handler(page, "update")(EXAMPLES["Borderline"], 1)[4]


def test_each_sentence_has_its_own_status_and_reason(page):
    _, _, status, _, why, *_ = handler(page, "update")("Read the damn manual. Le colis est arrivé très abîmé. Bye.", 3)
    assert status == "Rewritten, and in part not checked"
    assert [line.split("” ")[1].split(".")[0] for line in why.splitlines()] == [
        "Rewritten",
        "Not checked",
        "Left as it is",
    ]


def test_the_api_names_a_missing_or_misspelt_key(page):
    for body in ({}, {"txet": "Hi"}):
        reply = httpx.post(f"{page.local_url}gradio_api/call/v2/rewrite", json=body, trust_env=False)
        assert (reply.status_code, "needs the key text" in reply.text) == (422, True)


def test_nothing_runs_when_the_page_loads(page):
    assert [
        each.name for each in page.fns.values() if each.fn and any(event == "load" for _, event in each.targets)
    ] == []


def test_the_method_tab_plots_a_real_run_of_the_words_as_typed(page, recwarn):
    show = handler(page, "show")
    words, figure, projected, *_ = show("Hi. Read the damn $x_$ manual.", "Read the damn $x_$ manual.")
    assert max(re.findall(r'/ ([\d.]+)\)">(\S+)', words))[1] == "damn"
    assert ("“damn” stands" in figure, "damn" in projected) == (True, False)
    assert re.findall(r">(\S+) <small", show("Ask @sam at https://example.com/a")[0])[1::2] == [
        "@sam",
        "https://example.com/a",
    ]
    assert all(show(text)[0] for text in ("&lt;p&gt;", "你好😀", "> Quoted."))
    assert not [each for each in recwarn if "Glyph" in str(each.message)]
    assert len(set(show(EXAMPLE)[2::2])) == 2


def test_what_runs_the_model_can_be_sent_to_another_process(bundled):
    def on_gpu(function):
        return lambda *given: (
            calls.append(function) or pickle.loads(pickle.dumps(function(*pickle.loads(pickle.dumps(given)))))
        )

    calls = []
    page = build_page(bundled, on_gpu)
    assert handler(page, "update")("Read the damn manual.", 3)[0] == handler(page, "show")("Read the damn manual.")[2]
    assert len(calls) == 2
