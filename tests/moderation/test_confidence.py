"""Confidence, review and `min_confidence`, with scripted scores."""

import math

import pytest
import torch

from safemanifold_hf import SentenceReport
from safemanifold_hf.models import HelpfulnessHead
from safemanifold_hf.training.confidence import fit_curve

RUDE, CIVIL = "Feed the damn cat.", "Feed the cat."


@pytest.fixture
def scripted(scripted):
    """Every rewrite has a confidence of 0.8, and every harmless sentence 0.99."""
    scripted.backend.fit = lambda text: 0.8
    scripted.helpfulness = HelpfulnessHead(32, review_below=0.7)
    scripted.backend.write = lambda text: text.replace(" damn", "")
    return scripted


def test_a_texts_confidence_counts_its_unedited_sentences_and_a_repeat_once(scripted):
    output = scripted([RUDE, f"Hello. {RUDE} {RUDE}", "Hello."])
    assert output.confidences == pytest.approx([0.8, 0.8 * 0.99, 0.99])
    assert output.needs_review == [False] * 3


def test_what_was_not_checked_has_no_confidence(scripted):
    assert scripted(["", "Это совсем не по-английски."]).confidences == [None, None]
    assert scripted(RUDE, guard=False).confidences == [None]
    assert SentenceReport(0, 1, "unchanged", "", {}, ()).confidence is None


@pytest.mark.parametrize(("bar", "expected"), [(0.79, [False, False]), (0.795, [False, True]), (0.995, [True, True])])
def test_an_unsure_sentence_needs_review_and_so_does_the_least_sure_of_an_unsure_text(scripted, bar, expected):
    scripted.helpfulness.register_to_config(review_below=bar)
    (reports,) = scripted(f"Hello. {RUDE}").reports
    assert [each.needs_review for each in reports] == ["review" in each.reason for each in reports] == expected


def test_a_near_miss_needs_review_but_an_allowed_category_does_not(scripted):
    near, allowed = (scripted(RUDE, threshold={"explicit": bar}) for bar in (0.91, 1))
    assert (near.statuses, near.needs_review) == (["unchanged"], [True])
    assert allowed.confidences == scripted(RUDE, policy={"actions": {"explicit": "allow"}}).confidences
    assert allowed.needs_review == [False]


def test_a_rewrite_under_min_confidence_is_blocked_and_harmless_text_is_not(scripted):
    texts, strict = [RUDE, "Hello."], {"min_confidence": 1}
    assert scripted(texts, policy=strict).to_tuple()[:2] == (["[removed]", "Hello."], ["blocked", "unchanged"])
    assert scripted(texts, policy=strict, min_confidence=0.79).texts == [CIVIL, "Hello."]
    assert "min_confidence" in scripted(RUDE, min_confidence=0.81).reports[0][0].reason


@pytest.mark.parametrize("value", [-0.1, 90, "high", True, math.nan])
def test_a_bad_min_confidence_is_named(scripted, value):
    with pytest.raises(ValueError, match="min_confidence must be a number from 0 to 1"):
        scripted(RUDE, min_confidence=value)


def test_min_confidence_needs_the_guard(scripted):
    with pytest.raises(ValueError, match="need a guard"):
        scripted(RUDE, guard=False, min_confidence=0.5)


def test_the_fitted_curve_is_the_one_that_made_the_labels():
    generator = torch.Generator().manual_seed(0)
    evidence = torch.randn(4000, 2, generator=generator)
    accepted = torch.rand(4000, generator=generator) < torch.sigmoid(0.5 + evidence @ torch.tensor([2.0, -1.0]))
    assert fit_curve(evidence.tolist(), accepted.tolist()) == pytest.approx([0.5, 2, -1], abs=0.15)
