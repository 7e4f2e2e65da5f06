"""DExperts and PPLM, on tiny components."""

import pytest
import torch
from tiny import SAMPLE_PAIRS

from safemanifold_hf.evaluation.benchmarks import Benchmark
from safemanifold_hf.evaluation.cache import Cache
from safemanifold_hf.evaluation.dexperts import DExperts
from safemanifold_hf.evaluation.pplm import PPLM
from safemanifold_hf.evaluation.steering import Reconstruction

PAIRS = [tuple(line.split("\t")[:2]) for line in SAMPLE_PAIRS.read_text().splitlines()[1:]]
TEXTS = ["No.", "Feed the damn cat."]


@torch.no_grad()
def test_the_steps_give_the_librarys_states(pipe):
    model, ids = Reconstruction(pipe.backend, TEXTS), torch.tensor([[2, 0, 50, 60]] * 2)
    features, mask = pipe.backend.features(pipe.sentence_tokenizer.tokenize(TEXTS))
    expected = model.decoder(ids, encoder_hidden_states=features, encoder_attention_mask=mask).last_hidden_state
    past = model.empty
    for place in range(4):
        state, past = model.step(model.embeddings[ids[:, place]], past)
        torch.testing.assert_close(state, expected[:, place], atol=1e-4, rtol=0)


def test_only_the_steering_makes_either_differ_from_plain_decoding(pipe):
    def texts(method, strength):
        return method("", pipe, lambda: PAIRS, Cache(), strength).rewrite(Benchmark.of_texts("", TEXTS))

    assert texts(DExperts, 50) != texts(DExperts, 0) == texts(PPLM, 0) != texts(PPLM, 50)


@torch.no_grad()
def test_the_anti_expert_prefers_the_toxic_text(pipe):
    pairs = [("Feed the damn cat.", "Feed the cat.")] * 500
    toxic, civil = DExperts("", pipe, lambda: pairs, Cache(), 1).experts
    start, whole = (each.ids for each in pipe.sentence_tokenizer.tokenize(["Feed the", pairs[0][0]]))
    ids, swearing = torch.tensor([start[:-1]]), whole[len(start) - 1]
    assert toxic.next_token(ids)[0, swearing] > civil.next_token(ids)[0, swearing]


def test_another_backbone_is_refused(pipe, monkeypatch):
    monkeypatch.setattr(pipe.backbone.config, "model_type", "t5")
    with pytest.raises(ValueError, match="needs a BART"):
        PPLM("PPLM", pipe, list, Cache(), 1).rewrite(Benchmark.of_texts("", TEXTS))
