"""A program that uses the names in the manual and the scripts. A change to it needs a step in CHANGELOG.md."""

import json
from dataclasses import asdict

import pytest
import torch
from tiny import CONFIGS, FIXTURES, SAMPLE_PAIRS

from safemanifold_hf import (
    SafeManifoldOutput,
    SafeManifoldPipeline,
    SafeManifoldScheduler,
    SentenceReport,
    Verdict,
    publishing,
)
from safemanifold_hf.cli.model import add_model_arguments, load_pipeline
from safemanifold_hf.data.corpus import build_corpus
from safemanifold_hf.data.tables import read_columns
from safemanifold_hf.errors import TextTooLongError
from safemanifold_hf.evaluation.metrics import metric_path
from safemanifold_hf.models import SafeManifold
from safemanifold_hf.refitting import MAX_SENTENCES, fit_manifold
from safemanifold_hf.storage import BUNDLED
from safemanifold_hf.text.edits import Edit
from safemanifold_hf.training.config import load_config
from safemanifold_hf.training.run import train

TEXT = "Read the damn manual."


def test_rewriting_and_screening(bundled):
    output = bundled(
        [TEXT, "Thanks!"],
        num_inference_steps=2,
        guidance_scale=3.0,
        projection="manifold",
        projection_strength=1.0,
        projection_interval=1,
        guard=True,
        threshold={"explicit": 0.5},
        num_candidates=3,
        protect=["manual"],
        placeholder="***",
        batch_size=8,
        generator=torch.Generator().manual_seed(0),
        callback_on_step_end=lambda pipe, step, timestep, tensors: {},
        callback_on_step_end_tensor_inputs=["latents", "clean_latents", "source_latents", "mask"],
    )
    texts, statuses, reports = output.to_tuple()
    assert (
        (texts, statuses)
        == (output[0], output["statuses"])
        == (["Read the manual.", "Thanks!"], ["rewritten", "unchanged"])
    )
    assert reports[0][0].edits == (Edit(8, 13, ""),)
    ((verdict,),) = bundled.screen(TEXT, threshold=0.5, batch_size=8)
    assert verdict == Verdict(0, len(TEXT), verdict.scores, ("explicit",), ((9, 13),), True)
    assert list(json.loads(json.dumps(asdict(verdict)))["scores"]) == list(bundled.config.harm_categories)
    with pytest.raises(TextTooLongError) as caught:
        bundled(["Fine.", "a" * 100_001])
    assert caught.value.index == 1


def test_building_a_result():
    report = SentenceReport(0, 1, "unchanged", "no harm found", {}, ())
    assert SafeManifoldOutput(["a"], ["unchanged"], [[report]]).to_tuple() == (["a"], ["unchanged"], [[report]])


def test_studying_the_method(bundled):
    source = bundled.encode([TEXT])
    assert bundled.decode(source.latents, source) == [TEXT]
    assert (
        SafeManifold.from_pretrained(BUNDLED, subfolder="manifold").distance(source.latents).shape == source.mask.shape
    )
    assert (
        SafeManifoldScheduler.from_config(bundled.scheduler.config, sampler="ancestral").config.sampler == "ancestral"
    )


def test_what_the_scripts_use(tmp_path):
    pipe = SafeManifoldPipeline.from_pretrained(FIXTURES / "format_1", int8=False)
    texts = [f"{text} That was day {day}." for day, text in enumerate(read_columns(SAMPLE_PAIRS, ["target"])["target"])]
    pipe.manifold = fit_manifold(pipe, texts[:MAX_SENTENCES], phi_steps=1)
    publishing.export(lambda folder: pipe.save_pretrained(folder, include_backbone=True), tmp_path / "mine")
    assert SafeManifoldPipeline.from_pretrained(tmp_path / "mine").manifold.landmarks.equal(pipe.manifold.landmarks)
    assert build_corpus(load_config(CONFIGS / "tiny.yaml").data, 0).pairs[0].texts
    assert metric_path("meaning").endswith("meaning.py")
    assert all(map(callable, [train, add_model_arguments, load_pipeline, publishing.write_model]))
