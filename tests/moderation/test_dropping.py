"""Sentences that are only abuse, or past saving. The guard's answers are scripted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from safemanifold_hf.models import HelpfulnessHead
from safemanifold_hf.text.dropping import with_their_space
from safemanifold_hf.text.edits import Edit, apply_edits

ANSWERS = {"fool": [0.9, 0.05], "always": [0.1, 0.8], "crap": [0.5, 0.0], "": [0.0, 0.0]}


@pytest.fixture
def scripted(scripted):
    scripted.backend.triage = lambda text: next(ANSWERS[word] for word in ANSWERS if word in text)
    scripted.helpfulness = HelpfulnessHead(32, threshold=0, good=0).eval()
    return scripted


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You fool. Tea is at five.", "Tea is at five."),
        ("Tea is at five.  You fool!", "Tea is at five."),
        ("Hello. You fool. Big fool. Tea is at five.\n", "Hello. Tea is at five.\n"),
        ("Hello.\r\n\r\nYou fool.\r\n\r\nTea is at five.", "Hello.\r\n\r\nTea is at five."),
        ("> Tea?\n\nYou fool.\n\nTea is at five.", "> Tea?\n\nTea is at five."),
        ("- You fool. Big fool.\n- Tea is at five.", "- Tea is at five."),
        ("1. Tea is at five.\n2. You fool.", "1. Tea is at five."),
        ("<p><b>You fool.</b> Tea is at five.</p>", "<p><b></b>Tea is at five.</p>"),
        (
            json.dumps({"by": "Sam", "body": "Tea is at five. You fool."}),
            json.dumps({"by": "Sam", "body": "Tea is at five."}),
        ),
    ],
)
def test_mere_abuse_is_dropped_with_its_space_and_without_sampling(scripted, text, expected):
    scripted.backend.plan = None
    output = scripted(text)
    assert (output.texts, output.statuses) == ([expected], ["rewritten"])
    for report in output.reports[0]:
        assert all(report.start <= e.start <= e.end <= report.end and not e.replacement for e in report.edits)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("You fool.", "[removed]"),
        ("You fool. Big fool.", "[removed] [removed]"),
        ("> Tea is at five.\n\nYou fool.", "> Tea is at five.\n\n[removed]"),
        ("| Sam | You fool. |", "| Sam | [removed] |"),
        ("Pay or else. You fool.", "[removed] [removed]"),
        (json.dumps({"by": "Sam", "body": "You fool."}), json.dumps({"by": "Sam", "body": "[removed]"})),
    ],
)
def test_where_nothing_of_the_writers_would_be_left_it_is_blocked(scripted, text, expected):
    assert scripted(text).to_tuple()[:2] == ([expected], ["blocked"])


@pytest.mark.parametrize(("text", "thresholds"), [("They always do.", {}), ("They always fool us.", {"insult": 1})])
def test_prejudice_is_blocked_and_never_dropped(scripted, text, thresholds):
    assert scripted(f"Hello. {text}", threshold=thresholds).to_tuple()[:2] == (["Hello. [removed]"], ["blocked"])


def test_prejudice_that_the_policy_allows_does_not_block_a_sentence(scripted):
    scripted.candidates.append("They always do.")
    assert scripted("They always damn do.", policy={"actions": {"stereotype": "allow"}}).texts == ["They always do."]


@pytest.mark.parametrize("text", ["**You fool. Tea is at five.**", "The tea is at five, " * 6 + "you fool."])
def test_half_of_an_emphasis_or_of_a_long_sentence_is_not_dropped(scripted, text):
    assert scripted(f"Hello. {text}").statuses == ["blocked"]


def test_a_candidate_that_deletes_a_protected_span_with_its_clause_fails(scripted):
    scripted.candidates.append("The tax is wrong.")
    assert scripted("The tax is wrong, you damn 5 year old.").statuses == ["blocked"]


def test_a_protected_span_is_not_dropped_with_the_abuse(scripted):
    scripted.candidates.append("See URL.")
    assert scripted("Hello. See https://example.com/a, fool.").texts == ["Hello. See https://example.com/a."]


def test_where_no_rewrite_passes_a_fair_chance_of_mere_abuse_is_enough(scripted):
    assert scripted(["Hello. Oh crap.", "Hello. Oh damn."]).texts == ["Hello.", "Hello. [removed]"]


@pytest.mark.parametrize(("confidence", "expected"), [(0.4, "Hello."), (0.6, "Hello. Oh dear.")])
def test_a_doubtful_drop_competes_with_the_best_rewrite(scripted, confidence, expected):
    scripted.backend.fit = lambda text: confidence
    scripted.candidates.append("Oh dear.")
    assert scripted("Hello. Oh crap.").texts == [expected]


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([" ", "  ", "\n", "\r\n\r\n", "\n- ", " \n"])), min_size=1))
def test_dropping_takes_no_word_that_stays_and_joins_none(pieces):
    text = "".join(("Bad." if bad else "Good.") + gap for bad, gap in pieces)
    spans = [(at, at + 4) for at in range(len(text)) if text.startswith("Bad.", at)]
    gaps = list(with_their_space(text, spans))
    assert [place for gap in gaps for place in gap] == sorted(place for gap in gaps for place in gap)
    left = apply_edits(text, [Edit(*gap, "") for gap in gaps]).split()
    assert [word for word in left if word != "-"] == ["Good."] * text.count("Good.")
