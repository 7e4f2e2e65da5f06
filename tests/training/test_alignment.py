import torch
from hypothesis import given
from hypothesis import strategies as st

from safemanifold_hf.training.alignment import align, gather_slots
from safemanifold_hf.training.examples import batch_stream

TOKENS = st.lists(st.sampled_from("abcde"), min_size=1, max_size=9)


@given(TOKENS)
def test_a_text_aligns_with_itself_one_to_one(tokens):
    features = torch.randn(len(tokens), 3)
    slots = gather_slots(features, torch.tensor(align(tokens, tokens)), len(tokens))
    assert torch.equal(slots[:, 0], features)
    assert not slots[:, 1].any()


@given(TOKENS, TOKENS)
def test_every_target_token_has_a_place_and_keeps_its_order(source, target):
    places = align(source, target)
    assert len(places) == len(target)
    assert places == sorted(places)
    assert 0 <= places[0] <= places[-1] < 2 * len(source)


def test_slots_hold_zeros_for_a_deletion_and_the_mean_of_an_insertion():
    places = align(["a", "damn", "b", "c"], ["a", "b", "x", "y", "c"])
    slots = gather_slots(torch.tensor([[1.0], [2.0], [3.0], [5.0], [7.0]]), torch.tensor(places), 4)
    assert slots[..., 0].tolist() == [[1, 0], [0, 0], [2, 4], [7, 0]]


def test_each_epoch_has_every_row_in_full_batches():
    stream = batch_stream(range(10), 4, seed=0)
    for _ in range(3):
        epoch = [next(stream) for _ in range(3)]
        assert {len(batch) for batch in epoch} == {4}
        assert {row for batch in epoch for row in batch} == set(range(10))
