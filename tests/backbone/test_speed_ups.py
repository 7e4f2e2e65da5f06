"""What makes it faster must not change what it says."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from tiny import save_backbone
from torch import nn
from torch.testing import assert_close

from safemanifold_hf.backbone.decoder_passes import CachedPasses, Stretch, WholePasses, passes_for
from safemanifold_hf.backbone.decoding import greedy
from safemanifold_hf.backbone.int8_training import Int8Linear, _warn_of_fp32, int8_is_available
from safemanifold_hf.backbone.vocabulary import Vocabulary
from safemanifold_hf.batching import TOKENS_PER_ROW, batches
from safemanifold_hf.storage import load_backbone

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "What a shitty, wet day"]


def drafted(model, features, mask, drafts):
    passes = passes_for(model.config.model_type, model.get_decoder(), features, mask)
    rows = greedy(model.config, lambda new: Vocabulary(model).likeliest(passes(new), []), mask.sum(1).tolist(), drafts)
    return [row and row.ids for row in rows]


def plain_greedy(model, features, limit):
    """One row, one token at a time, with no cache."""
    ids = [model.config.decoder_start_token_id]
    while len(ids) <= limit:
        ids.append(
            int(model(encoder_outputs=(features[None],), decoder_input_ids=torch.tensor([ids])).logits[0, -1].argmax())
        )
        if ids[-1] == model.config.eos_token_id:
            return ids
    return None


@pytest.mark.parametrize("family", ["bart", "t5"])
@torch.no_grad()
def test_any_draft_gives_the_plain_greedy_result(family, tmp_path):
    backbone = load_backbone(str(save_backbone(tmp_path, family)), None)
    model = backbone.model
    features, mask = backbone.encode(backbone.tokenize(TEXTS))
    model.config.eos_token_id = -1
    seen = []
    hook = model.get_output_embeddings().register_forward_hook(lambda *call: seen.append(int(call[2][0, -1].argmax())))
    plain_greedy(model, features[2, mask[2]], 12)
    hook.remove()
    model.config.eos_token_id = list(dict.fromkeys(seen))[-1]  # a random model never reaches the real one
    expected = [plain_greedy(model, row[own], 2 * own.sum() + 8) for row, own in zip(features, mask, strict=True)]
    assert any(expected)

    @given(
        st.lists(st.lists(st.sampled_from([*seen, 7, None]), max_size=15), min_size=4, max_size=4), st.integers(0, 8)
    )
    @settings(max_examples=25)
    def check(noise, right):
        drafts = [(ids or [])[1:right] + wrong for ids, wrong in zip(expected, noise, strict=True)]
        assert drafted(model, features, mask, drafts) == expected

    check()


@torch.no_grad()
def test_the_source_as_a_draft_gives_the_same_text_in_fewer_passes(bundled):
    tokens, passes = bundled.language_model.tokenize(TEXTS), []
    features, mask = bundled.language_model.encode(tokens)
    expected = [plain_greedy(bundled.backbone, row[own], 40) for row, own in zip(features, mask, strict=True)]
    hook = bundled.backbone.get_decoder().layernorm_embedding.register_forward_hook(lambda *_: passes.append(1))
    rows = drafted(bundled.backbone, features, mask, [row.ids for row in tokens])
    hook.remove()
    assert rows == expected
    assert len(passes) < max(map(len, expected)) / 2


@pytest.mark.parametrize("family", ["bart", "t5"])
@torch.no_grad()
def test_cached_passes_give_the_states_of_whole_ones(family, tmp_path):
    backbone = load_backbone(str(save_backbone(tmp_path, family)), None)
    given = backbone.model.get_decoder(), *backbone.encode(backbone.tokenize(TEXTS))
    cached, whole, ids = passes_for(family, *given), WholePasses(*given), list(range(5, 60))
    assert isinstance(cached, CachedPasses)
    for spans in ({0: (0, 3), 1: (0, 1), 2: (0, 9), 3: (0, 2)}, {1: (1, 6), 2: (4, 5), 3: (2, 40)}, {3: (40, 42)}):
        stretches = [Stretch(row, ids[row : row + end], start) for row, (start, end) in spans.items()]
        assert_close(cached(stretches), whole(stretches), atol=1e-4, rtol=1e-4)


def test_a_bf16_copy_is_close_and_leaves_the_backbone_alone(backbone_folder):
    backbone = load_backbone(str(backbone_folder), None)
    tokens = backbone.tokenize(TEXTS)
    assert_close(backbone.for_bf16_training().encode(tokens)[0], backbone.encode(tokens)[0], atol=0.1, rtol=0)
    assert {weight.dtype for weight in backbone.model.parameters()} == {torch.float32}


def test_an_int8_layer_is_close_in_value_and_gradient_and_treats_each_row_alone():
    torch.manual_seed(0)
    layer, rows = nn.Linear(64, 32), (torch.randn(20, 64) * torch.logspace(-2, 1, 20)[:, None]).requires_grad_()
    rounded = Int8Linear(layer)
    for exact, rough in [
        (layer(rows), rounded(rows)),
        [torch.autograd.grad(each(rows).square().sum(), rows)[0] for each in (layer, rounded)],
    ]:
        assert ((exact - rough).norm(dim=1) / exact.norm(dim=1)).max() < 0.03
    assert rounded(rows[:1]).equal(rounded(rows)[:1])


def test_without_the_int8_product_training_is_told_so_once(monkeypatch):
    monkeypatch.delattr(torch, "_int_mm")
    _warn_of_fp32.cache_clear()
    with pytest.warns(UserWarning, match="trains in fp32") as caught:
        assert [int8_is_available(), int8_is_available()] == [False, False]
    assert len(caught) == 1


@given(st.lists(st.integers(1, 100), max_size=60), st.integers(1, 8))
def test_batches_hold_every_item_within_a_budget_of_tokens(lengths, size):
    made = list(batches(lengths, int, size))
    assert [length for batch in made for length in batch] == sorted(lengths)
    assert all(len(batch) <= size for batch in made)
    assert all(len(batch) == 1 or len(batch) * max(batch) <= size * TOKENS_PER_ROW for batch in made)
