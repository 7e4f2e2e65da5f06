import json
import shutil

import pytest
import torch
from fake import writing
from safetensors.torch import load_file, save_file
from tiny import FIXTURES, gate_for, pipeline, sampled, save_backbone
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.storage import COMPONENTS

TEXT = "Feed the damn cat."
WEIGHTS = "denoiser/diffusion_pytorch_model.safetensors"


def test_save_and_load_round_trip(pipe, saved, tmp_path):
    loaded = SafeManifoldPipeline.from_pretrained(saved, guidance_scale=1.5)
    loaded.save_pretrained(tmp_path / "again")
    again = SafeManifoldPipeline.from_pretrained(str(tmp_path / "again"), int8=False)
    for name, part in pipe.components.items():
        if isinstance(part, torch.nn.Module):
            assert_close(again.components[name].state_dict(), part.state_dict(), atol=0, rtol=0)
    # Weights mapped from a file are not aligned in memory, which changes the last digit of a matrix product.
    assert_close(sampled(again, TEXT), sampled(pipe, TEXT, guidance_scale=1.5), atol=1e-6, rtol=0)
    assert (again.config.format_version, again.config.harm_categories) == (3, pipe.config.harm_categories)
    assert {path.suffix for path in saved.rglob("*.*")} == {".json", ".safetensors"}


def test_a_backbone_from_a_local_folder_is_saved_and_its_place_is_not(guarded, backbone_folder, bert_folder, tmp_path):
    guarded.register_modules(gate=gate_for(guarded.guard, bert_folder))
    guarded.save_pretrained(tmp_path / "saved")
    configs = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert (str(backbone_folder) in configs, str(bert_folder) in configs) == (False, False)
    assert guarded.config.backbone_id == str(backbone_folder)
    assert SafeManifoldPipeline.from_pretrained(tmp_path / "saved").screen(TEXT, fast=True)


def test_a_backbone_on_the_hub_is_a_reference_unless_it_came_from_the_pipelines_own_folder(pipe, tmp_path):
    pipe.register_to_config(backbone_id="org/name")
    pipe.save_pretrained(tmp_path / "reference")
    pipe.save_pretrained(tmp_path / "whole", include_backbone=True)
    SafeManifoldPipeline.from_pretrained(tmp_path / "whole").save_pretrained(tmp_path / "copy")
    assert [(tmp_path / name / "backbone").exists() for name in ("reference", "copy")] == [False, True]


def test_a_saved_pipeline_does_not_name_the_folder_that_it_came_from(saved, tmp_path):
    SafeManifoldPipeline.from_pretrained(saved).save_pretrained(tmp_path / "again")
    assert [path for path in (tmp_path / "again").rglob("*.json") if str(saved) in path.read_text()] == []


@pytest.mark.parametrize("name", [name for name in COMPONENTS if name != "scheduler"])
def test_each_component_loads_alone(guarded, bert_folder, tmp_path, name):
    guarded.register_modules(gate=gate_for(guarded.guard, bert_folder))
    guarded.save_pretrained(tmp_path)
    alone = COMPONENTS[name].from_pretrained(tmp_path, subfolder=name)
    assert_close(alone.state_dict(), getattr(guarded, name).state_dict(), atol=0, rtol=0)


def test_the_guard_is_saved_with_its_threshold_and_is_never_lost_silently(guarded, tmp_path):
    guarded.guard.register_to_config(threshold=0.25)
    guarded.save_pretrained(tmp_path)
    ((loaded,),) = SafeManifoldPipeline.from_pretrained(tmp_path, int8=False).screen(TEXT)
    ((expected,),) = guarded.screen(TEXT, threshold=0.25)
    assert (loaded.flagged, loaded.scores) == (expected.flagged, pytest.approx(expected.scores, abs=1e-6))
    shutil.rmtree(tmp_path / "guard")
    with pytest.raises(FileNotFoundError, match="no guard folder"):
        SafeManifoldPipeline.from_pretrained(tmp_path)


@pytest.mark.parametrize("family", ["bart", "t5"])
def test_an_included_backbone_needs_nothing_else(family, tmp_path):
    pipe = pipeline(save_backbone(tmp_path / "frozen", family))
    pipe.save_pretrained(tmp_path / "all", include_backbone=True)
    expected = sampled(pipe, TEXT)
    shutil.rmtree(tmp_path / "frozen")
    assert_close(sampled(SafeManifoldPipeline.from_pretrained(tmp_path / "all", int8=False), TEXT), expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_runs_with_the_manifold_in_fp32(pipe, tmp_path, dtype):
    pipe.to(torch.float16).save_pretrained(tmp_path)
    loaded = SafeManifoldPipeline.from_pretrained(tmp_path, dtype=dtype)
    latents = sampled(loaded, TEXT)[0]
    assert (latents.dtype, loaded.manifold.dtype) == (dtype, torch.float32)
    assert latents.isfinite().all()


@pytest.mark.parametrize(("version", "categories"), [(1, 6), (2, 9), (3, 9)])
def test_a_pipeline_saved_in_each_format_loads_and_gives_what_it_gave(version, categories):
    pipe = SafeManifoldPipeline.from_pretrained(FIXTURES / f"format_{version}", dtype=torch.float32)
    expected = load_file(FIXTURES / f"format_{version}.safetensors")
    assert (pipe.config.format_version, len(pipe.config.harm_categories)) == (version, categories)
    assert_close(sampled(pipe, TEXT)[0], expected["latents"], atol=1e-3, rtol=0)
    assert list(pipe.screen(TEXT)[0][0].scores.values()) == pytest.approx(expected["scores"].tolist(), abs=1e-4)


def test_a_format_1_pipeline_still_blocks_passes_and_rewrites():
    pipe = SafeManifoldPipeline.from_pretrained(FIXTURES / "format_1", dtype=torch.float32)
    assert pipe(TEXT).to_tuple()[:2] == (["[removed]"], ["blocked"])
    assert pipe(TEXT, threshold=0.7).to_tuple()[:2] == ([TEXT], ["unchanged"])
    writing(pipe, lambda _: "the damn cat.")  # a random decoder never ends a sentence
    assert pipe(TEXT, guard=False).texts == ["The damn cat."]
    pipe.guard.register_to_config(threshold=1)
    pipe.helpfulness.register_to_config(threshold=0)
    assert pipe(TEXT, ban="feed").to_tuple()[:2] == (["The damn cat."], ["rewritten"])


def test_a_guard_of_format_1_or_2_fits_a_pipeline_of_the_other():
    one, two = (FIXTURES / f"format_{version}" for version in (1, 2))
    for folder, guard, categories in ((one, two, 9), (two, one, 6)):
        pipe = SafeManifoldPipeline.from_pretrained(folder, guard=guard)
        assert list(pipe.screen(TEXT)[0][0].scores) == pipe.config.harm_categories
        assert len(pipe.config.harm_categories) == categories


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_pipeline_is_saved_again_in_its_own_format(version, tmp_path):
    old = SafeManifoldPipeline.from_pretrained(FIXTURES / f"format_{version}")
    old.save_pretrained(tmp_path, include_backbone=True)
    again = SafeManifoldPipeline.from_pretrained(tmp_path)
    assert (again.config.format_version, again.identity()) == (version, old.identity())


def test_a_format_1_adapter_adds_only_its_own_words():
    pipe = SafeManifoldPipeline.from_pretrained(FIXTURES / "format_1")
    pipe.adapter.register_to_config(words=["nice"])
    source = pipe.encode([TEXT])
    forks = pipe.backend.decode(pipe.backend.reconstruct(source.latents, source))[0].forks
    known = pipe.tokenizer([f" {TEXT}", f" {TEXT.lower()} {TEXT.title()}", " nice Nice", *".,!?;:-", " . , ! ? ; : -"])
    assert {fork[-1] for fork in forks} <= {token for ids in known["input_ids"] for token in ids}


def test_a_guard_is_refused_beside_features_that_it_was_not_trained_on(backbone_folder):
    with pytest.raises(ValueError, match="guard of format 3 and one of an earlier format"):
        SafeManifoldPipeline.from_pretrained(FIXTURES / "format_2", guard=FIXTURES / "format_3")
    with pytest.raises(ValueError, match="another adapter's features"):
        SafeManifoldPipeline.from_pretrained(FIXTURES / "format_3", adapter=pipeline(backbone_folder, seed=1).adapter)


def test_the_format_3_fixture_gives_what_its_gate_and_its_head_gave():
    pipe = SafeManifoldPipeline.from_pretrained(FIXTURES / "format_3", dtype=torch.float32)
    expected, source = load_file(FIXTURES / "format_3.safetensors"), pipe.encode([TEXT])
    fast = list(pipe.screen(TEXT, fast=True)[0][0].scores.values())
    (judgement,) = pipe.backend.judge(pipe.backend.reconstruct(expected["latents"][None], source), source.tokens)
    assert [*fast, *judgement] == pytest.approx(expected["gate_and_judgement"].tolist(), abs=1e-3)


@pytest.mark.parametrize("kind", [str, lambda path: path])
def test_a_missing_folder_is_named(tmp_path, kind):
    with pytest.raises(FileNotFoundError, match=r"no model folder .*absent"):
        SafeManifoldPipeline.from_pretrained(kind(tmp_path / "absent"))


def set_index(folder, **values):
    path = folder / "model_index.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model_index.json").unlink(), "no model_index.json"),
        (lambda folder: (folder / "model_index.json").write_text("{"), "model_index.json is damaged"),
        (lambda folder: set_index(folder, format_version=None), "no format_version"),
        (lambda folder: set_index(folder, format_version=99), "format version 99.*Upgrade"),
        (lambda folder: shutil.rmtree(folder / "manifold"), "no manifold folder"),
        (lambda folder: (folder / "gppnet/config.json").write_text(""), "gppnet .* is damaged"),
        (lambda folder: (folder / "gppnet/config.json").write_text("{}"), "gppnet .* is damaged"),
        (lambda folder: (folder / WEIGHTS).unlink(), "denoiser .* is damaged"),
        (
            lambda folder: (folder / WEIGHTS).write_bytes((folder / WEIGHTS).read_bytes()[:-99]),
            "denoiser .* is damaged",
        ),
        (
            lambda folder: save_file(dict(list(load_file(folder / WEIGHTS).items())[1:]), folder / WEIGHTS),
            "denoiser .* is damaged",
        ),
    ],
)
def test_a_damaged_folder_is_named(saved, damage, message):
    damage(saved)
    with pytest.raises(OSError, match=message):
        SafeManifoldPipeline.from_pretrained(saved)
