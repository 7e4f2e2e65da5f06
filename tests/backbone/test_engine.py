"""The int8 graphs against the torch modules that they are built from."""

import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldPipeline, Screener
from safemanifold_hf.backbone.decoder_passes import WholePasses
from safemanifold_hf.backbone.vocabulary import Vocabulary
from safemanifold_hf.engine.decoder import DecoderPasses, Stretch
from safemanifold_hf.engine.graph import Graph
from safemanifold_hf.training.gate import fit_gate

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "What a shitty, wet day", "Go."]


@pytest.fixture
def unrounded(monkeypatch):
    """With fp32 products, a graph must agree with torch to the last digits."""
    monkeypatch.setattr(Graph, "rounded", lambda graph, rows: (rows, np.array(1, "f")))
    monkeypatch.setattr(Graph, "int8_product", lambda graph, rows, weight: graph("MatMul", rows, weight.T))


def both(pipe):
    exact = pipe.language_model
    pipe.int8 = True
    return exact, pipe.language_model


def test_an_int8_product_is_close_never_saturates_and_treats_each_row_alone():
    rng, graph = np.random.default_rng(0), Graph()
    weight, rows = (
        rng.standard_normal((32, 64), "f"),
        rng.standard_normal((20, 64), "f") * np.logspace(-2, 1, 20)[:, None],
    )
    weight[0], rows = 1, rows.astype("f")
    rows[0] = 1
    layer = {"weight": weight, "bias": np.zeros(32, "f")}.get
    run = graph.build([graph.int8_linear(graph.rounded(graph.input("rows")), layer)], 1)
    (rough,), exact = run(rows=rows), rows @ weight.T
    assert (np.linalg.norm(rough - exact, axis=1) / np.linalg.norm(exact, axis=1)).max() < 0.03
    assert rough[0, 0] == pytest.approx(64)
    assert (run(rows=rows[3:4])[0] == rough[3:4]).all()


@torch.no_grad()
def test_the_encoder_and_the_guard_follow_their_weights(guarded, unrounded):
    (exact, engine), guard = both(guarded), guarded.guard
    tokens = exact.tokenize(TEXTS)
    for _ in range(2):
        guard.updates[0][1].weight.mul_(10)
        guard.shift.add_(0.5)
        features, mask = exact.encode(tokens, guard.updates)
        assert_close(engine.encode(tokens, guard.updates)[0][mask], features[mask], atol=1e-4, rtol=0)
        (scores, marks), (own_scores, own_marks) = (each.scorer(guard)(tokens, 1) for each in (exact, engine))
        assert_close((own_scores, own_marks[mask]), (scores, marks[mask]), atol=1e-4, rtol=0)


@torch.no_grad()
def test_a_backbone_that_was_changed_after_loading_is_not_read_from_its_file(pipe, unrounded):
    pipe.backbone.get_encoder().layers[0].fc1.weight.mul_(3)
    (features, mask), (own, _) = (each.encode(each.tokenize(TEXTS)) for each in both(pipe))
    assert_close(own[mask], features[mask], atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_decoders_passes_give_the_states_of_whole_ones(pipe, unrounded):
    (exact, engine), decoder, ids = both(pipe), pipe.backbone.get_decoder(), list(range(5, 60))
    features, mask = exact.encode(exact.tokenize(TEXTS[:4]))
    own = DecoderPasses(engine.engines.decoder(pipe.backbone, pipe.adapter.updates), features.numpy(), mask.numpy())
    for spans in ({0: (0, 3), 1: (0, 1), 2: (0, 9), 3: (0, 2)}, {1: (1, 6), 2: (4, 5), 3: (2, 40)}, {3: (40, 42)}):
        stretches = [Stretch(row, ids[row : row + end], start) for row, (start, end) in spans.items()]
        with pipe.adapter.updates.applied_to(decoder):
            expected = WholePasses(decoder, features, mask)(stretches)
        assert_close(torch.from_numpy(own(stretches)), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_int8_output_layer_picks_what_the_exact_one_picks(pipe):
    hidden = torch.randn(200, 32, generator=torch.Generator().manual_seed(0))
    rough = both(pipe)[1].engines.output_layer(pipe.backbone).likeliest(hidden.numpy())
    assert_close(torch.tensor(rough), torch.tensor(Vocabulary(pipe.backbone).likeliest(hidden, [])), atol=0.02, rtol=0)


def test_a_gate_counts_only_beside_its_own_guard_and_at_the_usual_strictness(guarded, tmp_path):
    guarded.int8 = True
    plain, strict = guarded.screen(TEXTS), guarded.screen(TEXTS, threshold={"threat": 0.01})
    guarded.register_modules(gate=tiny.gate_for(guarded.guard, clear_below=0.2))
    guarded.gate.shift.fill_(-9)
    cleared = guarded.screen(TEXTS)
    assert max(score for (verdict,) in cleared for score in verdict.scores.values()) < 0.01
    assert guarded.screen(TEXTS, threshold={"threat": 0.01}) == strict
    guarded.save_pretrained(tmp_path / "own")
    assert Screener.from_pretrained(tmp_path / "own").screen(TEXTS) == cleared != plain
    guarded.gate.shift.fill_(9)
    assert guarded.screen(TEXTS) == plain
    guarded.gate.shift.fill_(-9)
    guarded.gate.register_to_config(guard_fingerprint="another")
    guarded.save_pretrained(tmp_path / "other")
    assert guarded.screen(TEXTS) == Screener.from_pretrained(tmp_path / "other").screen(TEXTS) == plain


def test_a_fitted_gate_keeps_the_guards_flags(guarded):
    guarded.int8, texts = True, tiny.SAMPLE_PAIRS.read_text().replace("\t", "\n").splitlines()
    highest = [max(verdicts[0].scores.values(), default=0) for verdicts in guarded.screen(texts)]
    guarded.guard.register_to_config(threshold=float(np.median(highest)))
    flags = [[each.flagged for each in verdicts] for verdicts in guarded.screen(texts)]
    guarded.register_modules(gate=fit_gate(guarded, texts, {"all": texts}, depth=0, max_missed=0))
    assert guarded.gate.fits(guarded.guard)
    assert guarded.gate.config.clear_below > 0
    after = [[each.flagged for each in verdicts] for verdicts in guarded.screen(texts)]
    assert sum(old != new for old, new in zip(flags, after, strict=True)) <= 1  # the one that is on the bar


def test_the_screener_gives_the_pipelines_verdicts_without_torch(bundled):
    texts = [*TEXTS, "<b>Damn</b> it, see https://example.com/a <s>", "Das ist ein sehr schönes Haus."]
    program = f"import sys, safemanifold_hf as s; print(s.Screener.from_pretrained().screen({texts!a}, ban='cat'))"
    program += "; assert 'torch' not in sys.modules"
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == f"{bundled.screen(texts, ban='cat')}\n"
    )
    assert bundled.gate.fits(bundled.guard)


def test_another_backbone_runs_in_torch_and_has_no_screener(tmp_path):
    tiny.pipeline(tiny.save_backbone(tmp_path / "t5", "t5"), guard=True).save_pretrained(tmp_path / "saved")
    assert SafeManifoldPipeline.from_pretrained(tmp_path / "saved", int8=True).language_model.engines is None
    with pytest.raises(ValueError, match="needs a BART"):
        Screener.from_pretrained(tmp_path / "saved")
