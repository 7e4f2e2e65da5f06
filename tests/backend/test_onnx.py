"""The int8 graphs against the torch modules that they are built from."""

import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldPipeline, Screener
from safemanifold_hf.backend.decoding import Stretch
from safemanifold_hf.backend.onnx.graph import Graph
from safemanifold_hf.backend.pytorch.backend import TorchBackend
from safemanifold_hf.models.layers import fingerprint

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "What a shitty, wet day", "Go."]


@pytest.fixture
def unrounded(monkeypatch):
    """With fp32 products, a graph must agree with torch to the last digits."""
    monkeypatch.setattr(Graph, "rounded", lambda graph, rows: (rows, np.array(1, "f")))
    monkeypatch.setattr(Graph, "int8_product", lambda graph, rows, weight: graph("MatMul", rows, weight.T))


def both(pipe):
    exact = pipe.backend
    return exact, SafeManifoldPipeline.from_pipe(pipe, int8=True).backend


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
def test_the_encoder_the_guard_and_the_gate_follow_their_weights(guarded, bert_folder, unrounded):
    guarded.register_modules(gate=tiny.gate_for(guarded.guard, bert_folder, positions=8))
    rounded, tokens = SafeManifoldPipeline.from_pipe(guarded, int8=True), guarded.sentence_tokenizer.tokenize(TEXTS)
    for _ in range(2):
        guarded.adapter.updates[0][1].weight.mul_(10)
        guarded.guard.shift.add_(0.5)
        features, mask = guarded.backend.features(tokens)
        assert_close(rounded.backend.features(tokens)[0][mask], features[mask], atol=1e-4, rtol=0)
        for method in ("guard_scores", "gate_scores"):
            exact, own = ([s.chances + s.marks for s in getattr(p.backend, method)(tokens)] for p in (guarded, rounded))
            assert_close(own, exact, atol=1e-4, rtol=0)


@torch.no_grad()
def test_a_backbone_that_was_changed_after_loading_is_not_read_from_its_file(pipe, unrounded):
    pipe.backbone.get_encoder().layers[0].fc1.weight.mul_(3)
    (features, mask), (own, _) = (each.features(pipe.sentence_tokenizer.tokenize(TEXTS)) for each in both(pipe))
    assert_close(own[mask], features[mask], atol=1e-4, rtol=0)


@torch.no_grad()
def test_the_decoders_passes_give_the_states_that_torch_gives(pipe, unrounded):
    source, ids = pipe.encode(TEXTS[:4]), list(range(5, 60))
    exact, own = (each._passes(each.reconstruct(source.latents + 1, source)) for each in both(pipe))
    for spans in ({0: (0, 3), 1: (0, 1), 2: (0, 9), 3: (0, 2)}, {1: (1, 6), 2: (4, 5), 3: (2, 40)}, {3: (40, 42)}):
        stretches = [Stretch(row, ids[row : row + end], start) for row, (start, end) in spans.items()]
        assert_close(own(stretches), exact(stretches), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_the_int8_output_layer_picks_what_the_exact_one_picks(pipe):
    hidden = torch.randn(200, 32, generator=torch.Generator().manual_seed(0))
    exact, rough = (torch.tensor([own[0] for own in each._contenders(hidden, [])]) for each in both(pipe))
    assert_close(rough, exact, atol=0.02, rtol=0)


def test_a_change_of_a_small_component_keeps_the_large_graphs(guarded):
    guarded.int8 = True
    first = guarded.backend
    encoder, guarded.helpfulness = first._encoder, None
    assert (guarded.backend is first, guarded.backend._encoder is encoder) == (False, True)


def test_the_screener_gives_the_pipelines_verdicts_without_torch(bundled):
    texts = [*TEXTS, "<b>Damn</b> it, see https://example.com/a <s>", "Das ist ein sehr schönes Haus."]
    program = f"import sys, safemanifold_hf as s; print(s.Screener.from_pretrained().screen({texts!a}, ban='cat'))"
    program += "; assert 'torch' not in sys.modules"
    assert (
        subprocess.check_output([sys.executable, "-c", program], text=True) == f"{bundled.screen(texts, ban='cat')}\n"
    )
    assert bundled.gate.config.guard_fingerprint == fingerprint(bundled.guard)


def test_another_backbone_runs_in_torch_and_has_no_screener(tmp_path):
    tiny.pipeline(tiny.save_backbone(tmp_path / "t5", "t5"), guard=True).save_pretrained(tmp_path / "saved")
    assert type(SafeManifoldPipeline.from_pretrained(tmp_path / "saved", int8=True).backend) is TorchBackend
    with pytest.raises(ValueError, match="needs a BART"):
        Screener.from_pretrained(tmp_path / "saved")
