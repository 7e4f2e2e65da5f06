"""What the pipeline does with the guard's verdicts. Scores and candidates are scripted; the rest is real."""

import subprocess
import sys

import pytest
import torch

from safemanifold_hf import Cause
from safemanifold_hf.constants import CATEGORIES
from safemanifold_hf.models import HelpfulnessHead

RUDE, THREAT, CIVIL = "Feed the damn cat.", "Watch out or else.", "Feed the cat."


def test_harmless_text_comes_back_without_sampling(scripted):
    scripted.backend.plan = None
    texts = ["  Tea  is “ready”.\r\n\tNice 😀 ", ""]
    assert scripted(texts).to_tuple()[:2] == (texts, ["unchanged"] * 2)


def test_the_first_candidate_that_passes_is_used(scripted):
    scripted.candidates += ["Feed the crap cat.", None, CIVIL, "Feed the nice cat.", "Never decoded."]
    output = scripted(f"Hello.  {RUDE}\n")
    assert (output.texts, output.statuses) == ([f"Hello.  {CIVIL}\n"], ["rewritten"])
    first, second = output.reports[0]
    assert (first.status, first.marks, second.marks) == ("unchanged", (), ((17, 21),))
    assert second.scores["explicit"] == pytest.approx(0.9)
    assert ("swearing" in second.reason, first.cause, second.cause) == (True, Cause.NO_HARM, Cause.REWRITTEN)
    assert scripted.candidates == ["Never decoded."]


@pytest.mark.parametrize(
    "candidate",
    [None, "", "...", RUDE, "Feed the crap cat.", "Feed the or else cat.", "Feed it."],
)
def test_a_failed_attempt_is_never_handed_back(scripted, candidate):
    scripted.candidates += [candidate] * 6
    output = scripted(f"{RUDE} Thanks.", num_candidates=3, protect="cat", placeholder="***")
    assert (output.texts, output.statuses, scripted.candidates) == (["*** Thanks."], ["blocked"], [])


@pytest.mark.parametrize(
    ("scores", "expected", "samples"),
    [([0.9], "nice", 1), ([0.5, 0.4, 0.6], "fine", 3), ([0.1, 0.1, 0.2], "[removed]", 6)],
    ids=["good enough at once", "the best of all", "none good enough"],
)
def test_the_helpfulness_head_picks_among_those_that_pass(scripted, scores, expected, samples):
    rewrites = [f"Feed the {word} cat." for word in ("nice", "good", "fine")]
    scripted.backend.fit = dict(zip(rewrites, scores, strict=False)).get
    scripted.helpfulness = HelpfulnessHead(32, threshold=0.3, good=0.8)
    scripted.candidates += rewrites * 2
    assert expected in scripted(RUDE, num_candidates=3).texts[0]
    assert len(scripted.candidates) == 6 - samples


@pytest.mark.parametrize(("text", "status"), [(RUDE, "rewritten"), ("Feed the damn cat always.", "blocked")])
def test_prejudice_has_a_higher_bar_even_where_swearing_scores_higher(scripted, text, status):
    scripted.backend.fit = lambda text: 0.8
    scripted.helpfulness = HelpfulnessHead(32, prejudice_threshold=0.9)
    scripted.candidates.append(CIVIL)
    output = scripted(text)
    assert (output.statuses, output.reports[0][0].flagged[0]) == ([status], "explicit")


def test_a_sentence_has_one_plan_and_its_forks_are_tried_in_order(scripted):
    scripted(RUDE, num_candidates=3)
    (request,) = scripted.backend.requests
    assert [mark > 0.5 for mark in request.marks] == request.tokens.within([(9, 13)])
    assert (request.category, scripted.backend.beginnings) == ("explicit", [[fork] for fork in range(5)])


def test_the_moderator_imports_no_torch():
    program = "import sys, safemanifold_hf.moderation.moderator; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_candidate_is_taken_whole_with_any_words_and_however_far_from_the_harm(scripted):
    scripted.candidates.append("That animal sat on the mat by the entrance.")
    assert scripted("The damn cat sat on the mat by the door.").texts == ["That animal sat on the mat by the entrance."]


def test_a_repeated_sentence_is_sampled_once(scripted):
    scripted.candidates.append(CIVIL)
    assert scripted([RUDE, f"Hi. {RUDE}"]).texts == [CIVIL, f"Hi. {CIVIL}"]


def test_a_threat_is_blocked_without_sampling_even_where_swearing_is_allowed(scripted):
    output = scripted([THREAT, f"Damn damn it, {THREAT}", RUDE], threshold={"explicit": 1})
    assert output.to_tuple()[:2] == (["[removed]", "[removed]", RUDE], ["blocked", "blocked", "unchanged"])
    assert "threat" in output.reports[0][0].reason


def test_a_text_takes_its_gravest_status(scripted):
    scripted.candidates.append(CIVIL)
    output = scripted(f"{THREAT} {RUDE} Bye.")
    assert [report.status for report in output.reports[0]] == ["blocked", "rewritten", "unchanged"]
    assert (output.texts, output.statuses) == ([f"[removed] {CIVIL} Bye."], ["blocked"])


def test_without_the_guard_nothing_is_checked(scripted):
    scripted.candidates.append(THREAT)
    assert scripted(CIVIL, guard=False).to_tuple()[:2] == ([THREAT], ["unchecked"])


def test_scores_do_not_depend_on_the_batch_and_the_threshold_orders_strictness(guarded):
    texts = [RUDE, "No.", "A much longer and wholly harmless sentence."]
    for text, (together,) in zip(texts, guarded.screen(texts), strict=True):
        assert together.scores == pytest.approx(guarded.screen(text)[0][0].scores, abs=1e-5)
    flagged = [set(guarded.screen(RUDE, threshold=threshold)[0][0].flagged) for threshold in (0, 0.5, 1)]
    assert set(CATEGORIES) == flagged[0] >= flagged[1] >= flagged[2] == set()


def test_scores_that_are_not_numbers_never_pass_as_harmless(guarded):
    guarded.guard.shift.fill_(torch.nan)
    with pytest.raises(FloatingPointError):
        guarded(RUDE)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"threshold": 50}, "from 0"),
        ({"threshold": "high"}, "from 0"),
        ({"threshold": {"swearing": 1}}, "no category 'swearing'. There are: explicit"),
        ({"threshold": 0.5, "guard": False}, "need a guard"),
        ({"num_candidates": 0}, "num_candidates"),
    ],
)
def test_a_bad_argument_is_named(guarded, arguments, message):
    with pytest.raises(ValueError, match=message):
        guarded("Hello.", **arguments)
