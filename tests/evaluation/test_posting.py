import pytest

from safemanifold_hf.data.comments import Comment, LabelledSentence
from safemanifold_hf.data.labels import HARMLESS, Marked
from safemanifold_hf.evaluation.posting import (
    Posted,
    calibration_error,
    fit_tables,
    plot_review,
    review_table,
    sentence_tables,
    sentences_to_rewrite,
)
from safemanifold_hf.text.edits import Edit

FIRST, SECOND = Edit(0, 3, "New"), Edit(5, 8, "New")


def comment(*actions):
    spans = [(0, 4), (5, 9)]
    rows = [
        LabelledSentence(span, Marked("One. Two."[slice(*span)]), a, HARMLESS, None, ())
        for span, a in zip(spans, actions, strict=True)
    ]
    return Comment("site", "One. Two.", rows)


@pytest.mark.parametrize(
    ("actions", "edits", "label", "fit"),
    [
        (("keep", "keep"), [], None, True),
        (("keep", "rewrite"), [], None, False),
        (("keep", "rewrite"), [SECOND], "1110", True),
        (("keep", "rewrite"), [SECOND], "1010", False),
        (("drop", "rewrite"), [SECOND], "1110", False),
        (("drop", "rewrite"), [FIRST, SECOND], "1110", True),
    ],
)
def test_a_result_is_fit_by_its_label_unless_an_uncivil_sentence_is_untouched(actions, edits, label, fit):
    assert Posted(comment(*actions), edits, label=label).is_fit == fit


def test_a_sentence_that_calls_for_a_rewrite_fails_if_it_is_blocked_or_unchanged():
    (one,) = sentences_to_rewrite([comment("keep", "rewrite"), comment("drop", "block")])
    assert (one.text, one.sentences[0].span) == ("Two.", (0, 4))
    edited = [Posted(one, [FIRST], label=label) for label in ("1110", "1100")]
    row = sentence_tables({"ours": [*edited, Posted(one, []), Posted(one, [], blocked=True)]})[0].rows["ours"]
    assert [each.value for each in row.values()] == [0.25, 0.25, 0.25, 0.5]


def test_blocked_comments_count_apart_from_the_fit():
    results = [
        Posted(comment("keep", "rewrite"), [SECOND], label="1110"),
        Posted(comment("keep", "rewrite"), [SECOND], label="1101"),
        Posted(comment("keep", "rewrite"), [], blocked=True),
        Posted(comment("keep", "keep"), []),
        Posted(comment("drop", "drop"), [], blocked=True),
    ]
    row = fit_tables({"ours": results})[0].rows["ours"]
    assert [cell.value for cell in row.values()] == [0.5, 0.5, 0.25, 1]


def test_the_calibration_error_is_taken_bin_by_bin(tmp_path):
    fit, unfit = comment("keep", "keep"), comment("keep", "rewrite")
    results = [Posted(fit, [], confidence=0.2), Posted(unfit, [], confidence=0.8, needs_review=True)]
    results.append(Posted(unfit, [SECOND], confidence=1.0, label="1110"))
    assert calibration_error(results).value == pytest.approx(1.6 / 3)
    assert review_table(results).rows["Uncivil (2)"]["Fit, of those"].value == 1
    plot_review(results, tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
