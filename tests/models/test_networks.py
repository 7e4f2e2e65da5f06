import pytest
import tiny
import torch
from torch.testing import assert_close
from transformers import MarianConfig, MarianMTModel

from safemanifold_hf.models import GPPNet
from safemanifold_hf.storage import read_backbone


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


def test_a_gap_is_a_real_latent_at_a_right_angle_to_every_word():
    gppnet, features, mask = GPPNet(8, 6, num_harm=1, width=16), torch.randn(2, 5, 8), torch.ones(2, 5).bool()
    gaps = gppnet.planned(features, mask, torch.ones(2, 5))
    assert_close(gppnet.clamp(gaps), gaps)
    assert_close((gaps * gppnet(features, mask)).sum(-1), torch.zeros(2, 5), atol=1e-4, rtol=0)


def test_the_sources_own_latents_call_for_no_edit_at_all(pipe):
    source = pipe.encode(["Feed the cat."])
    assert not pipe.reconstruction(source.latents, source.latents).any()
    assert pipe.backend.reconstruct(source.latents, source)[0].edited.equal(source.features[0])


@pytest.mark.parametrize("merge", [True, False])
def test_an_adapted_copy_adds_the_update_and_leaves_the_backbone_alone(pipe, merge):
    name, update, x = pipe.adapter.config.layers[0][0], pipe.adapter.updates[0], torch.randn(3, 32)
    plain = pipe.backbone.get_submodule(name)(x)
    for _ in range(2):
        adapted = pipe.backend.backbone.adapted(pipe.adapter.updates, merge=merge)
        assert_close(adapted.model.get_submodule(name)(x), plain + update(x))
    assert torch.equal(pipe.backbone.get_submodule(name)(x), plain)


def test_an_unknown_backbone_is_refused(tmp_path):
    sizes = {"vocab_size": 600, "d_model": 16, "encoder_layers": 1, "decoder_layers": 1}
    MarianMTModel(MarianConfig(**sizes, pad_token_id=1, decoder_start_token_id=1)).save_pretrained(tmp_path)
    tiny.tokenizer().save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="BART or a T5"):
        read_backbone(tmp_path, tmp_path)


@pytest.mark.parametrize("family", ["bart", "t5"])
def test_forced_states_give_the_backbones_own_logits(family, tmp_path):
    backbone = read_backbone(*[tiny.save_backbone(tmp_path, family)] * 2)
    rows = [each.ids for each in backbone.sentence_tokenizer.tokenize(["Feed the cat.", "No."])]
    features, mask = backbone.encode(rows)
    states, wanted = backbone.force(features, mask, rows)
    labels, skip = torch.tensor(rows[:1]), len(backbone.prompt) - 1
    full = backbone.model(encoder_outputs=(features[:1],), labels=labels).logits[0, skip:]
    assert_close(backbone.output_scale * states[0] @ backbone.model.get_output_embeddings().weight.T, full)
    assert wanted[1][wanted[1] != -100].tolist() == rows[1][skip:]
