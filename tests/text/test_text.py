import pytest
from hypothesis import given
from hypothesis import strategies as st

from safemanifold_hf.text.edits import Edit, apply_edits, find_edits
from safemanifold_hf.text.sentences import sentence_spans, split_sentences
from safemanifold_hf.text.words import bare_words, detokenize

TEXT = st.text() | st.text("abC'’ .,!?\n\r\t*😀")


@given(TEXT, TEXT, TEXT)
def test_edits_turn_the_text_into_its_rewrite(prefix, before, after):
    assert apply_edits(prefix + before, find_edits(before, after, len(prefix))) == prefix + after


def test_an_edit_is_of_whole_words():
    assert find_edits("A shitty day.", "A shiny day.") == (Edit(1, 8, " shiny"),)


@given(TEXT)
def test_sentences_are_in_order_and_leave_out_only_space(text):
    edges = [0, *(edge for span in sentence_spans(text) for edge in span), len(text)]
    assert edges == sorted(edges)
    assert not any(text[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True))


def test_abbreviations_do_not_end_a_sentence():
    assert split_sentences(" Mr. Lee left 😀 early. Why?\r\nNo idea") == ["Mr. Lee left 😀 early.", "Why?", "No idea"]


@pytest.mark.parametrize("tokenised", ["i don 't know , ok ?", "i do n't know , ok?", "i don ' t  know, ok ?"])
def test_a_tokenizers_spaces_make_no_difference(tokenised):
    assert detokenize(tokenised) == "i don't know, ok?"
    assert bare_words(tokenised) == ["i", "dont", "know", "ok"]
