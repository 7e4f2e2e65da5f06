"""Alternatives, advice and the fallback. Scores and candidates are scripted."""

import json
import time

import pytest
from servers import chat_model, serve

from safemanifold_hf.endpoint import INSTRUCTIONS, EndpointFallback
from safemanifold_hf.models import HelpfulnessHead

RUDE, OURS, THEIRS = "Feed the damn cat.", "Feed the cat.", "Please feed the cat."


@pytest.fixture
def unsure(scripted):
    """Its own rewrite is `OURS`, at a confidence of 0.6."""
    scripted.helpfulness = HelpfulnessHead(32, review_below=0.75)
    scripted.backend.write = lambda text: text.replace(" damn", "")
    scripted.backend.fit = lambda text: 0.9 if "Please" in text or "dog" in text else 0.3 if "pizza" in text else 0.6
    return scripted


def test_alternatives_are_ranked_whole_texts_that_passed_the_guard(scripted):
    fits = {OURS: 0.9, "Feed a cat.": 0.5, "Feed my cat.": 0.7, "Feed the crap cat.": 0.8, "Feed.": 0.1}
    scripted.helpfulness, scripted.backend.fit = HelpfulnessHead(32), fits.get
    scripted.candidates += fits
    output = scripted([f"Hi. {RUDE}", "Tea."], alternatives=3)
    assert (output.texts[0], output.alternatives) == (f"Hi. {OURS}", [["Hi. Feed my cat.", "Hi. Feed a cat."], []])
    assert (len(output.to_tuple()), scripted("Tea.").alternatives) == (3, [[]])
    with pytest.raises(ValueError, match="from 0 to 3"):
        scripted(RUDE, alternatives=4)


def test_advice_names_the_gravest_harm_and_nothing_that_the_policy_allows(unsure):
    tea, rude, threat, distress = unsure(["Tea.", RUDE, f"{RUDE} Pay or else.", "I despair."]).advice
    assert (tea, "swearing" in rude, "threat" in threat, "talking to someone" in distress) == (None, True, True, True)
    assert unsure(RUDE, policy="game").advice == [None]


def test_only_unsure_sentences_are_sent_and_never_threats_or_distress(unsure):
    sent = []
    texts = [f"Tea. {RUDE}", RUDE, "Walk the damn dog.", "Pay the damn bill or else.", "I despair. You damn fool."]
    output = unsure([*texts, "Wash the damn cup. Pay or else."], fallback=lambda text: sent.append(text) or THEIRS)
    assert (sent, output.texts[:3]) == ([RUDE], [f"Tea. {THEIRS}", THEIRS, "Walk the dog."])
    assert [report.fallback for reports in output.reports[:3] for report in reports] == [False, True, True, False]


@pytest.mark.parametrize(
    "answer",
    [
        *[None, "", 7, "I love pizza `a`.", "Please feed the crap cat `a`.", "Please feed `a` or else."],
        *["Please feed the cat.", "Please feed the cat `a` at https://example.com", "Please <b>feed</b> the cat `a`."],
        *["Please, I can't help with `a`.", "Please feed the cat `a`. " * 20],
    ],
)
def test_an_answer_that_fails_a_check_is_never_delivered(unsure, answer):
    (report,) = unsure("Feed the damn cat `a`.", fallback=lambda text: answer).reports[0]
    assert not report.fallback


def test_an_endpoint_gets_the_sentence_as_data_and_its_failures_leave_our_result(unsure, caplog):
    asked = []

    def model(path, body):
        asked.append(json.loads(body)["messages"])
        time.sleep(1.5 * (len(asked) == 2))
        answer = 500 if len(asked) == 3 else f"```json\n{json.dumps({'rewrite': THEIRS})}\n```"
        return chat_model(lambda prompt: answer)(path, body)

    with serve(model) as url:
        fallback = EndpointFallback(url, "mock", timeout=1)
        assert [unsure(RUDE, fallback=fallback).texts[0] for _ in range(3)] == [THEIRS, OURS, OURS]
    assert [each["content"] for each in asked[0]] == [INSTRUCTIONS, json.dumps({"sentence": RUDE})]
    assert ("ConnectionError" in caplog.text, "damn" in caplog.text) == (True, False)


@pytest.mark.parametrize(
    ("answer", "expected"),
    [({"sentence": THEIRS}, THEIRS), ({"sentence": RUDE, "rewrite": None}, None), ({"error": "Too rude."}, None)],
)
def test_a_small_model_may_answer_under_the_key_of_the_question(answer, expected):
    with serve(chat_model(lambda prompt: json.dumps(answer))) as url:
        assert EndpointFallback(url, "mock")(RUDE) == expected
