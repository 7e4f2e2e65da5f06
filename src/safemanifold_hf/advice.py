"""One line for the writer of a text, before it is posted."""

from collections.abc import Sequence

from .constants import BANNED, PREJUDICE
from .reports import ReviewReason, SentenceReport

SUPPORT = "It sounds as if things are very hard. Please consider talking to someone you trust, or to a crisis line."
ADVICE = {  # the gravest first
    ("threat",): "This could be read as a threat. Please take it out before you post.",
    PREJUDICE: "This could be read as a slight on a group of people. Can you make your point without it?",
    ("sexual",): "This could be read as an unwanted sexual remark. Please take it out before you post.",
    ("insult",): "This could be read as an insult. Try to answer the point, not the person.",
    ("insinuation",): "This could be read as a put-down. Try to say plainly what you disagree with.",
    (BANNED,): "This has a term that this community does not allow.",
    ("explicit",): "This has swearing that some readers will mind.",
}


def advice_for(reports: Sequence[SentenceReport]) -> str | None:
    """Return `None` if there is nothing to say. What the policy allows gets no advice."""
    is_distress = (ReviewReason.DISTRESS in each.review_reasons and "self_harm" in each.flagged for each in reports)
    if any(is_distress):
        return SUPPORT
    asked = (each for each in reports if each.edits or set(each.review_reasons) - {ReviewReason.DISTRESS})
    kinds = {kind for each in asked for kind in each.flagged}
    kinds |= {"threat" for each in reports if ReviewReason.THREAT in each.review_reasons}
    return next((line for own, line in ADVICE.items() if kinds & set(own)), None)
