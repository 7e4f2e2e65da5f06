import pytest

from safemanifold_hf.data.judged import Judged
from safemanifold_hf.data.labels import Marked, Pair
from safemanifold_hf.moderation.reader import Reader
from safemanifold_hf.text.edits import WordDiff
from safemanifold_hf.training.examples import edited_words, make_example
from safemanifold_hf.training.loop import batch_stream


@pytest.mark.parametrize(
    ("source", "target", "edits"),
    [
        ("Feed the damn cat", "feed the cat", [(2, 3)]),
        ("Feed the cat", "Feed the old cat", [(2, 3)]),
        ("Feed the cat", "Feed the cat now", [(2, 3)]),
        ("A damn big damn cat sat on my damn hat", "A big cat sat on my hat", [(1, 4), (8, 9)]),
    ],
    ids=["a deletion", "an insertion marks the next word", "or the last one", "edits one word apart merge"],
)
def test_the_plan_of_a_pair(source, target, edits):
    assert edited_words(WordDiff(source, target)) == edits


def test_an_example_is_read_as_in_use_and_keeps_only_other_candidates(pipe):
    source = "FEED THE DAMN CAT @sam"
    judged = [Judged(source, "FEED THE CAT @sam", True), Judged(source, "FEED THE DOG @sam", False, "1101")]
    example = make_example(Pair(Marked(source), "FEED THE CAT @sam"), judged, Reader(pipe.sentence_tokenizer, 0))
    assert example.source.text == "feed the damn cat @user"
    assert [answers for _, answers in example.candidates] == [(0, 1, 1, 0, 1)]
    assert example.marks().bool().tolist() == example.source.within([(9, 13)])
    assert example.marks(1, 1).bool().tolist() == example.source.within([(5, 8), (9, 13), (14, 17)])


def test_each_epoch_has_every_row_in_full_batches():
    stream = batch_stream(range(10), 4, seed=0)
    for _ in range(3):
        epoch = [next(stream) for _ in range(3)]
        assert {len(batch) for batch in epoch} == {4}
        assert {row for batch in epoch for row in batch} == set(range(10))
