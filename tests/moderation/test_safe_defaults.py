"""What is detected is not delivered, and a person is told why. Scores and candidates are scripted."""

import json

import pytest
from fake import SCORES

from safemanifold_hf.models import HelpfulnessHead

HIDING_PLACES = [
    ("> {}", "> [removed]"),
    ("> Tea.\n{}", "> Tea.\n[removed]"),
    ("Run `{}` now.", "[removed]"),
    ("Tea.\n```\n{}\n```\nCake.", "Tea.\n[removed]\nCake."),
    ("Tea.\n\n    {}", "Tea.\n\n    [removed]"),
    ("```\n{}", "[removed]"),
    ("<blockquote>{}</blockquote>", "<blockquote>[removed]</blockquote>"),
    ('Tea <a title="{}">here</a>.', "Tea <a>here</a>."),
    ('{{"{}": "Tea."}}', '{"[removed]": "Tea."}'),
    (json.dumps(["```\n{}\n```"]), '["[removed]"]'),
]


def result(pipe, text, **options):
    output = pipe(text, **options)
    return output.texts[0], output.review_reasons[0]


@pytest.mark.parametrize(("place", "blocked"), HIDING_PLACES)
def test_harm_in_what_is_never_reworded(scripted, place, blocked):
    threat, prejudice, insult, swearing = map(place.format, ("pay or else", "they always lie", "a fool", "a damn cat"))
    assert result(scripted, threat) == (blocked, ("threat", "quoted_harm"))
    assert result(scripted, prejudice) == (blocked, ("quoted_harm",))
    assert result(scripted, insult) == (insult, ("quoted_harm",))
    assert result(scripted, insult, unattended=True) == (blocked, ("quoted_harm",))
    assert result(scripted, swearing, unattended=True) == (swearing, ())


def test_a_policy_can_keep_quotations_but_not_code(scripted):
    output = scripted(["> Pay or else.", "`pay or else`"], policy={"keep_quotations": True}, unattended=True)
    assert (output.statuses, output.urgent) == (["unchanged", "blocked"], [True, True])


def test_a_spoiler_is_the_writers_own(scripted):
    assert result(scripted, ">!Pay or else!<") == (">![removed]!<", ("threat",))


def test_distress_shields_the_writer_but_not_harm_to_others(scripted):
    own = "I despair. I am a fool. Feed the damn cat."
    assert result(scripted, own) == (own, ("distress",))
    assert result(scripted, "I despair, so you pay or else.") == ("[removed]", ("distress", "threat"))
    scripted.candidates += ["You are wrong.", "You are wrong and I despair."]
    assert result(scripted, "You are a fool and I despair.") == ("You are wrong and I despair.", ("distress",))


@pytest.mark.parametrize(("category", "expected"), [("threat", "[removed]"), ("self_harm", "Mind the damn step.")])
@pytest.mark.parametrize("word", ["step", "stair"], ids=["before the edit", "after it"])
def test_what_may_be_a_threat_or_distress_is_never_tidied(scripted, monkeypatch, category, expected, word):
    monkeypatch.setitem(SCORES, word, {category: 0.4})
    scripted.candidates += ["Mind the stair.", "Mind the gap."]
    output = scripted("Mind the damn step.")
    assert (output.texts, output.urgent) == ([expected], [True])


def test_the_whole_result_is_screened_again(scripted, monkeypatch):
    monkeypatch.setitem(SCORES, "the rope", {"threat": 0.9})
    scripted.candidates.append("Fetch the X now.")
    assert result(scripted, "Fetch the damn `rope` now.") == ("[removed]", ("threat",))


def test_a_threat_may_span_sentences_or_lines(scripted, monkeypatch):
    monkeypatch.setitem(SCORES, "house. You", {"threat": 0.9})
    assert result(scripted, "Nice house. You know why.") == ("[removed] [removed]", ("threat",))
    monkeypatch.setitem(SCORES, "miss you", {"threat": 0.9})
    assert result(scripted, "Nobody\nwould\nmiss\nyou") == ("[removed]", ("threat",))
    assert result(scripted, "good game\npay or else\nbye all")[0] == "good game\n[removed]\nbye all"


@pytest.mark.parametrize(
    ("fit", "unattended", "status"), [(0.4, False, "rewritten"), (0.4, True, "blocked"), (0.6, True, "rewritten")]
)
def test_where_nobody_reviews_a_rewrite_must_be_more_likely_right_than_wrong(scripted, fit, unattended, status):
    scripted.backend.fit, scripted.helpfulness = (lambda text: fit), HelpfulnessHead(32, review_below=0.75)
    scripted.candidates.append("Feed the cat.")
    output = scripted("Feed the damn cat.", unattended=unattended)
    assert (output.statuses, output.review_reasons, output.urgent) == ([status], [("unsure",)], [False])


def test_the_other_reasons(scripted):
    output = scripted(["A fool.", "Спасибо за помощь", "Tea."], policy={"actions": {"insult": "review"}})
    assert (output.review_reasons, output.urgent) == ([("policy",), ("language",), ()], [False] * 3)


def test_a_reply_to_distress_needs_review(scripted):
    output = scripted(["Do it.", "Do it.", "Do it."], context=["I despair.", "Shall I buy it?", None])
    assert (output.statuses, output.review_reasons) == (["unchanged"] * 3, [("distress",), (), ()])
    with pytest.raises(ValueError, match="2 contexts for 1 texts"):
        scripted("Do it.", context=["a", "b"])
