import pytest
import tiny
import torch
from torch.testing import assert_close

from safemanifold_hf.backbone import Backbone
from safemanifold_hf.models import DecoderAdapter, GPPNet


def test_gppnet_attention_is_local():
    gppnet, features = GPPNet(8, 6, num_harm=1, width=16, attention_window=2), torch.randn(1, 9, 8)
    changed = features.clone()
    changed[0, 4] += 1
    mask = torch.ones(1, 9, dtype=torch.bool)
    moved = (gppnet(features, mask) != gppnet(changed, mask)).any(-1)[0]
    assert moved.nonzero().flatten().tolist() == [2, 3, 4, 5, 6]


def test_clamp_keeps_real_latents_and_shortens_longer_ones():
    gppnet = GPPNet(8, 6, num_harm=1, width=16)
    latents = gppnet(torch.randn(2, 5, 8), torch.ones(2, 5, dtype=torch.bool))
    assert_close(gppnet.clamp(latents), latents)
    assert_close(gppnet.clamp(3 * latents), torch.cat([3 * latents[..., :1], latents[..., 1:]], -1), atol=1e-3, rtol=0)


def test_guidance_runs_from_a_prediction_blind_to_the_source_to_the_conditional_one(pipe):
    noisy, t, mask = torch.randn(1, 4, 12), torch.tensor([500]), torch.ones(1, 4, dtype=torch.bool)
    one, other = ((torch.randn(1, 4, 12), torch.randn(1, 4, 32)) for _ in range(2))

    def guided(source, scale):
        return pipe.denoiser.guided(noisy, t, pipe.scheduler.alpha_bar(t), *source, mask, scale)

    assert_close(guided(one, 0), guided(other, 0))
    assert not torch.allclose(guided(one, 1), guided(other, 1))
    assert_close(guided(one, 2), 2 * guided(one, 1) - guided(one, 0))


def test_the_adapter_adds_its_update_only_while_applied(pipe):
    decoder = pipe.backbone.get_decoder()
    layer, update = decoder.get_submodule(pipe.adapter.config.layers[0][0]), pipe.adapter.updates[0]
    x = torch.randn(3, 32)
    plain = layer(x)
    for _ in range(2):
        with pipe.adapter.updates.applied_to(decoder):
            assert_close(layer(x), plain + update(x))
    assert torch.equal(layer(x), plain)


def test_an_unknown_backbone_is_refused():
    with pytest.raises(ValueError, match="BART or a T5"):
        DecoderAdapter.for_decoder(torch.nn.Sequential(torch.nn.Linear(2, 2)))


@pytest.mark.parametrize("family", ["bart", "t5"])
def test_shortlist_logits_are_the_backbones_own(family, tmp_path):
    pipe = tiny.pipeline(tiny.save_backbone(tmp_path, family))
    source, labels = pipe.encode(["Feed the cat.", "No."]), torch.tensor([[5, 6, 2], [7, 2, -100]])
    vocabulary = torch.tensor([2, 5, 6, 7, 90])
    ours = Backbone(pipe.backbone, pipe.tokenizer).logits(
        source.features, source.mask, labels, pipe.adapter, vocabulary
    )
    with pipe.adapter.updates.applied_to(pipe.backbone.get_decoder()):
        full = pipe.backbone(encoder_outputs=(source.features,), attention_mask=source.mask, labels=labels).logits
    assert_close(ours, full[labels != -100][:, vocabulary])
