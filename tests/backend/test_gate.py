"""The gate, alone and in front of the guard."""

import shutil

import pytest
import tiny
import torch
from torch.testing import assert_close
from transformers import AutoModel

from safemanifold_hf import SafeManifoldPipeline, Screener
from safemanifold_hf.constants import CATEGORIES
from safemanifold_hf.data.labels import RUDE, GuardRow
from safemanifold_hf.training.gate import set_bars

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "Go."]


@pytest.fixture
def gated(guarded, bert_folder):
    guarded.int8 = True
    guarded.register_modules(gate=tiny.gate_for(guarded.guard, bert_folder, clear_below=0.2, grave_below=0.01))
    guarded.gate.shift.fill_(-9)
    return guarded


@torch.no_grad()
def test_an_untrained_gate_encodes_as_its_bert_does(gated, bert_folder):
    tokens = [gated.gate.vocabulary.tokenize(text) for text in TEXTS]
    for own, features, mask in zip(tokens, *gated.gate.encode(tokens), strict=True):
        expected = AutoModel.from_pretrained(bert_folder)(torch.tensor([own.ids])).last_hidden_state[0]
        assert_close(features[mask], expected, atol=1e-3, rtol=0)


def test_a_gate_counts_only_beside_its_own_guard_and_at_the_usual_strictness(gated, tmp_path):
    alone = SafeManifoldPipeline.from_pipe(gated, gate=None)
    plain, cleared = alone.screen(TEXTS), gated.screen(TEXTS)
    assert max(score for (verdict,) in cleared for score in verdict.scores.values()) < 0.01
    assert gated.screen(TEXTS, threshold={"threat": 0.01}) == alone.screen(TEXTS, threshold={"threat": 0.01})
    gated.save_pretrained(tmp_path / "own")
    assert Screener.from_pretrained(tmp_path / "own").screen(TEXTS) == cleared != plain
    gated.gate.register_to_config(guard_fingerprint="another")
    gated.save_pretrained(tmp_path / "other")
    assert gated.screen(TEXTS) == Screener.from_pretrained(tmp_path / "other").screen(TEXTS) == plain


@pytest.mark.parametrize(("category", "goes_on"), [("insult", False), ("threat", True), ("self_harm", True)])
def test_a_small_doubt_goes_on_to_the_guard_only_on_threats_and_distress(gated, category, goes_on):
    gated.gate.scale.zero_()
    gated.gate.shift[CATEGORIES.index(category)] = -3
    assert (gated.screen(TEXTS) == SafeManifoldPipeline.from_pipe(gated, gate=None).screen(TEXTS)) == goes_on


def test_fast_screening_is_the_gate_alone_and_needs_no_weights_of_the_backbone(gated, tmp_path):
    gated.gate.shift[0] = 9
    gated.save_pretrained(tmp_path, include_backbone=True)
    fast = gated.screen(TEXTS, fast=True)
    assert [(verdict.flagged, bool(verdict.marks)) for (verdict,) in fast] == [(("explicit",), True)] * len(TEXTS)
    assert Screener.from_pretrained(tmp_path).screen(TEXTS, fast=True) == fast != gated.screen(TEXTS)
    (tmp_path / "backbone/model.safetensors").unlink()
    shutil.rmtree(tmp_path / "adapter")
    assert Screener.from_pretrained(tmp_path, fast=True).screen(TEXTS) == fast


def test_fast_screening_without_a_gate_is_refused(guarded):
    with pytest.raises(ValueError, match="needs a gate"):
        guarded.screen(TEXTS, fast=True)


def test_the_gate_reads_an_emoji_by_its_name_and_any_length_of_text(bundled):
    vocabulary = bundled.gate.vocabulary
    tokens = vocabulary.tokenize("ok 🖕")
    assert "finger" in vocabulary.tokenizer.backend.decode(tokens.ids)
    assert set(tokens.offsets[2:-1]) == {(3, 4)}
    assert bundled.screen("You fucking idiot" + "!" * 600, fast=True)[0][0].flagged


def test_the_bars_keep_the_guards_flags(gated):
    theirs = torch.zeros(100, len(CATEGORIES))
    theirs[:50, 0], theirs[50, 1] = 0.9, 0.9
    ours = theirs * torch.linspace(0.2, 1, 100)[:, None]
    ours[50, 1] = 0.02
    set_bars(gated.gate, gated.guard, [GuardRow((), RUDE, "all")] * 100, ours, theirs, {"all": 0.04, "grave": 0})
    assert (ours[:50, 0] < gated.gate.config.clear_below).sum() <= 2
    assert 0 < gated.gate.config.grave_below < 0.02 < gated.gate.config.clear_below
