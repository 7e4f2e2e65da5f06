"""The int8 engine against the torch modules that its graphs are exported from."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tiny
import torch

from safemanifold_hf import SafeManifoldPipeline, Screener
from safemanifold_hf.backend.decoding import Stretch
from safemanifold_hf.backend.onnx import sessions
from safemanifold_hf.backend.onnx.engine import GRAPHS
from safemanifold_hf.backend.onnx.weights import bundled_parts
from safemanifold_hf.backend.protocol import USUAL, Request
from safemanifold_hf.backend.pytorch.backend import TorchBackend
from safemanifold_hf.backend.sampling import SamplingOptions
from safemanifold_hf.models.layers import fingerprint

TEXTS = ["No.", "Feed the damn cat.", "Where the hell did you leave the ladder?", "What a shitty, wet day", "Go."]


def both(pipe):
    return pipe.backend, SafeManifoldPipeline.from_pipe(pipe, int8=True).backend


def error(rough, exact):
    rough, exact = np.asarray(rough), np.asarray(exact)
    return np.linalg.norm(rough - exact) / np.linalg.norm(exact)


def test_quantised_weights_are_close_and_cannot_saturate():
    weight = np.random.default_rng(0).standard_normal((300, 64), "f") * np.logspace(-2, 1, 300, dtype="f")[:, None]
    levels, steps = sessions.quantised(weight)
    assert max(map(error, (levels * steps).T, weight)) < 0.03
    assert 2 * 255 * int(abs(levels).max()) < 2**15


@torch.no_grad()
def test_the_encoder_the_guard_and_the_gate_follow_their_weights(guarded, bert_folder):
    guarded.register_modules(gate=tiny.gate_for(guarded.guard, bert_folder, positions=8))
    rounded, tokens = SafeManifoldPipeline.from_pipe(guarded, int8=True), guarded.sentence_tokenizer.tokenize(TEXTS)
    for _ in range(2):
        guarded.adapter.updates[2][1].weight.mul_(10)
        guarded.guard.shift.add_(0.5)
        features, mask = guarded.backend.features(tokens)
        assert error(rounded.backend.features(tokens)[0][mask], features[mask]) < 0.05
        for method in ("guard_scores", "gate_scores"):
            exact, own = ([s.chances + s.marks for s in getattr(p.backend, method)(tokens)] for p in (guarded, rounded))
            assert max(map(error, own, exact)) < 0.02


@torch.no_grad()
def test_a_backbone_that_was_changed_after_loading_is_not_read_from_its_file(pipe):
    pipe.backbone.get_encoder().layers[0].fc1.weight.mul_(-3)
    (features, mask), (own, _) = (each.features(pipe.sentence_tokenizer.tokenize(TEXTS)) for each in both(pipe))
    assert error(own[mask], features[mask]) < 0.05


@torch.no_grad()
def test_the_decoders_passes_give_the_states_that_torch_gives(pipe):
    source, ids, (plain, rounded) = pipe.encode(TEXTS[:4]), list(range(5, 60)), both(pipe)
    exact = plain._passes(plain.reconstruct(source.latents + 1, source))
    own = rounded.engine._passes(rounded.reconstruct(source.latents + 1, source))
    for spans in ({0: (0, 3), 1: (0, 1), 2: (0, 9), 3: (0, 2)}, {1: (1, 6), 2: (4, 5), 3: (2, 40)}, {3: (40, 42)}):
        stretches = [Stretch(row, ids[row : row + end], start) for row, (start, end) in spans.items()]
        assert error(own(stretches), exact(stretches)) < 0.06


@torch.no_grad()
def test_the_int8_output_layer_picks_what_the_exact_one_picks(pipe):
    hidden, (plain, rounded) = torch.randn(200, 32, generator=torch.Generator().manual_seed(0)), both(pipe)
    exact, rough = plain._contenders(hidden, []), rounded.engine._contenders(hidden.numpy(), [])
    assert np.array([own[0] for own in rough]) == pytest.approx(np.array([own[0] for own in exact]), abs=0.02)


def test_the_exported_planner_and_judge_are_the_torch_ones(bundled):
    backend, tokens = bundled.backend, bundled.sentence_tokenizer.tokenize(TEXTS)
    marks = [each.marks for each in backend.guard_scores(tokens)]
    requests = [Request(own, 7, [(0, 2)], each, "explicit") for own, each in zip(tokens, marks, strict=True)]
    plans = backend.engine.plan(requests)
    in_torch = TorchBackend.plan(backend, requests, SamplingOptions(**USUAL, projection=bundled.manifold))
    assert all(np.array_equal(a.edited, b.edited) for a, b in zip(plans, in_torch, strict=True))
    states = [list(each.features[1:]) for each in plans]
    for each in in_torch:
        each.features = torch.from_numpy(each.features)
    with torch.no_grad():
        expected = TorchBackend._fit(backend, in_torch, tokens, [list(each.features[1:]) for each in in_torch])
    assert backend.engine._fit(plans, tokens, states) == pytest.approx(expected, abs=1e-3)


def test_what_a_first_decoding_saves_its_forks_and_its_judging_changes_nothing(bundled):
    engine, (tokens,) = bundled.backend.engine, bundled.sentence_tokenizer.tokenize(TEXTS[2:3])
    used, *fresh = engine.plan([Request(tokens, 0, (), engine.guard_scores([tokens])[0].marks, "explicit")] * 7)
    forks = engine.decode([used])[0].forks[:3]
    texts = [each.text for each in engine.decode([used] * 3, forks)]
    assert (used.cache is not None, texts) == (True, [each.text for each in engine.decode(fresh[:3], forks)])
    rewrites = bundled.sentence_tokenizer.tokenize([*texts[:2], "Where did you put it?"])
    assert np.array(engine.judge([used] * 3, rewrites)) == pytest.approx(np.array(engine.judge(fresh[3:], rewrites)))


def test_the_bundled_model_in_int8_does_what_it_does_in_fp32(bundled):
    texts = [case["text"] for case in tiny.cases("everyday") if len(case["text"]) < 80][::2]
    rough, exact = bundled(texts), SafeManifoldPipeline.from_pipe(bundled, int8=False)(texts)
    assert np.mean(np.array(rough.statuses) == exact.statuses) >= 0.95
    assert np.mean(np.array(rough.texts) == exact.texts) >= 0.85


def test_the_bundled_models_graphs_ship_with_no_weights_and_no_paths():
    parts = bundled_parts()
    needed = {
        sessions.graph_name(kind, sessions.settings_of({n: parts[n] for n in own})) for kind, own in GRAPHS.values()
    }
    assert {path.name for path in sessions.SHIPPED.iterdir()} == needed
    assert all(len(graph := path.read_bytes()) < 200_000 and b".py" not in graph for path in sessions.SHIPPED.iterdir())


def test_the_cache_is_filled_once_survives_a_failure_and_forgets_old_entries(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions.constants, "HF_ASSETS_CACHE", tmp_path)
    with pytest.raises(ZeroDivisionError), sessions.cached("old", lambda folder: 1 / 0):
        pass
    for text in ("first", "second"):
        with sessions.cached("old", lambda folder, text=text: (folder / "a").write_text(text)) as old:
            assert (old / "a").read_text() == "first"
    os.utime(old, (0, 0))
    with sessions.cached("new", lambda folder: None):
        assert not old.exists()


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
def test_the_threads_follow_the_processs_affinity(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(sessions.psutil, "cpu_count", lambda logical: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {3, 4, 5})
    assert sessions.available_threads() == 3


def test_a_change_of_a_small_component_keeps_the_large_graphs(guarded):
    guarded.int8 = True
    first = guarded.backend.engine
    encoder, guarded.helpfulness = first._graph("encoder"), None
    assert (guarded.backend.engine is first, guarded.backend.engine._graph("encoder") is encoder) == (False, True)


def test_screening_rewriting_the_service_and_datatrove_give_the_pipelines_results_without_torch(bundled):
    texts = [*TEXTS, "<b>Damn</b> it, see https://example.com/a <s>", "Das ist ein sehr schönes Haus."]
    program = f"""
import sys, safemanifold_hf as s, safemanifold_hf.cli, safemanifold_hf.serve.app
from safemanifold_hf.integrations.datatrove import SafeManifoldRewriter
print(s.Screener.from_pretrained().screen({texts!a}, ban='cat'))
print(SafeManifoldRewriter().worker.pipe({texts!a}).reports)
s.cli.main(['rewrite', 'Read the damn manual.'])
assert 'torch' not in sys.modules"""
    expected = f"{bundled.screen(texts, ban='cat')}\n{bundled(texts).reports}\nRead the manual.\n"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == expected
    assert bundled.gate.config.guard_fingerprint == fingerprint(bundled.guard)


def test_another_backbone_runs_in_torch_and_has_no_screener(tmp_path):
    tiny.pipeline(tiny.save_backbone(tmp_path / "t5", "t5"), guard=True).save_pretrained(tmp_path / "saved")
    assert type(SafeManifoldPipeline.from_pretrained(tmp_path / "saved", int8=True).backend) is TorchBackend
    with pytest.raises(ValueError, match="needs a BART"):
        Screener.from_pretrained(tmp_path / "saved")
