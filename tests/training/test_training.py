import json
import os
import shutil
import subprocess

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tiny import CONFIGS, FIXTURES, ROOT, SAMPLE_PAIRS, launch_two_ranks, sampled, save_backbone, save_bert
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.models.layers import fingerprint
from safemanifold_hf.presets import PAPER
from safemanifold_hf.storage import read_backbone
from safemanifold_hf.training.checkpoints import Checkpoints
from safemanifold_hf.training.components import build_components
from safemanifold_hf.training.config import STAGES, load_config
from safemanifold_hf.training.run import train

SHORT = [f"{stage}.steps=2" for stage in STAGES[:-1]]


def settings(backbone, output, *overrides):
    bert = backbone.parent / "gate-encoder"
    bert = bert if bert.exists() else save_bert(bert)
    return [
        f"model.backbone={backbone}",
        f"model.gate_encoder={bert}",
        f"output_dir={output}",
        "mixed_precision='no'",
        *overrides,
    ]


def run(*arguments):
    return train(load_config(CONFIGS / "tiny.yaml", settings(*arguments)))


def weights(output):
    """In fp32, from the last checkpoints, and as saved."""
    files = [*output.glob("checkpoints/*/step-*/*.safetensors"), *output.glob("pipeline/*/*.safetensors")]
    return {str(path.relative_to(output)): load_file(path) for path in files}


def curve(output, name):
    return [event.value for event in EventAccumulator(str(output / "logs")).Reload().Scalars(name)]


@pytest.fixture(scope="module")
def unbroken(backbone_folder, tmp_path_factory):
    return run(backbone_folder, tmp_path_factory.mktemp("unbroken")).parent


@pytest.mark.parametrize(
    "name",
    [
        "adapter/decoding",
        "adapter/detection",
        "adapter/marks",
        "gate/detection",
        "gppnet/geometry",
        "gppnet/harm",
        "reconstruction/plan",
        "diffusion/denoising",
        "diffusion/phi",
        "guard/detection",
    ],
)
def test_the_loss_falls(unbroken, name):
    first, *_, last = curve(unbroken, name)
    assert last < first


def test_the_saved_pipeline_loads_and_is_stored_in_fp16(unbroken):
    pipe = SafeManifoldPipeline.from_pretrained(unbroken / "pipeline")
    assert pipe("Feed the damn cat.", threshold=1).statuses == ["unchanged"]
    stored = {name: {tensor.dtype for tensor in tensors.values()} for name, tensors in weights(unbroken).items()}
    assert stored["pipeline/denoiser/diffusion_pytorch_model.safetensors"] == {torch.float16}
    assert stored["pipeline/manifold/diffusion_pytorch_model.safetensors"] == {torch.float32}


def test_a_run_stopped_in_each_stage_equals_an_unbroken_one(unbroken, backbone_folder, tmp_path, monkeypatch):
    save = Checkpoints.save

    def save_then_stop(self, step, *state):
        save(self, step, *state)
        if step == 10:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save", save_then_stop)
    for _stage in STAGES[:-1]:  # the last one has no steps
        with pytest.raises(KeyboardInterrupt):
            run(backbone_folder, tmp_path, "resume=true", "validate_every=15")
    run(backbone_folder, tmp_path, "resume=true")
    assert_close(weights(tmp_path), weights(unbroken), atol=0, rtol=0)


def test_a_resumed_run_keeps_its_diffusion_map_where_a_new_fit_would_differ(
    unbroken, backbone_folder, tmp_path, monkeypatch
):
    save, eigh = Checkpoints.save, torch.linalg.eigh

    def save_then_stop(self, step, *state):
        save(self, step, *state)
        if (self.folder.name, step) == ("diffusion", 50):
            raise KeyboardInterrupt

    shutil.copytree(
        unbroken, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("diffusion", "reconstruction", "pipeline")
    )
    monkeypatch.setattr(Checkpoints, "save", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        run(backbone_folder, tmp_path, "resume=true")
    monkeypatch.setattr(torch.linalg, "eigh", lambda matrix: (eigh(matrix)[0], -eigh(matrix)[1]))
    run(backbone_folder, tmp_path, "resume=true")
    assert_close(weights(tmp_path), weights(unbroken), atol=0, rtol=0)


@pytest.mark.parametrize("progress", [{}, {"format_version": 2}])
def test_a_run_of_an_earlier_release_is_refused_and_left_whole(backbone_folder, tmp_path, progress):
    (old := tmp_path / "checkpoints/autoencoder/step-2").mkdir(parents=True)
    (old / "progress.json").write_text(json.dumps(progress | {"step": 2, "settings": {}}))
    with pytest.raises(ValueError, match=r"earlier release, whose recipe is gone.*model\.safetensors"):
        run(backbone_folder, tmp_path, "resume=true")
    assert [path.name for path in tmp_path.rglob("*.*")] == ["progress.json"]
    with pytest.raises(ValueError, match="can no longer be trained"):
        run(backbone_folder, tmp_path / "new", f"start_from={FIXTURES / 'format_2'}")


def test_each_dropped_pair_is_written_down_with_its_reason(backbone_folder, tmp_path):
    extra = {
        "Same old damn line.": "Same old damn line.",
        "It is not crap at all.": "It is fine.",
        "Damn " + "long " * 200: "Long " * 200,
    }
    (tmp_path / "pairs.tsv").write_text(SAMPLE_PAIRS.read_text() + "".join(f"{a}\t{b}\n" for a, b in extra.items()))
    overrides = settings(
        backbone_folder, tmp_path, f"data.pairs={tmp_path / 'pairs.tsv'}", "data.written=[]", "tracker=null"
    )
    train(load_config(CONFIGS / "tiny.yaml", [*overrides, *SHORT]))
    rows = map(json.loads, (tmp_path / "dropped_pairs.jsonl").read_text().splitlines())
    assert {(row["source"][:9], row["reason"]) for row in rows} >= {
        ("Same old ", "is unedited"),
        ("It is not", "loses meaning or grammar"),
        ("Damn long", "is over max_tokens"),
    }


def test_a_run_is_neither_overwritten_nor_resumed_under_other_settings(unbroken, backbone_folder):
    with pytest.raises(FileExistsError, match="--resume"):
        run(backbone_folder, unbroken)
    with pytest.raises(ValueError, match="differ from that run: adapter"):
        run(backbone_folder, unbroken, "resume=true", "adapter.learning_rate=0.1", "tracker=null")


def test_t5_trains(tmp_path):
    folder = run(
        save_backbone(tmp_path / "frozen", "t5"),
        tmp_path,
        *SHORT,
        "data.written=[]",
    )
    pipe = SafeManifoldPipeline.from_pretrained(folder)
    assert (pipe.backbone.config.model_type, pipe.guard) == ("t5", None)
    assert sampled(pipe, "Feed the damn cat.")[0].isfinite().all()


@pytest.mark.parametrize(
    ("config", "changed"),
    [
        ("guard", {"guard", "gate"}),
        ("rewriter", {"adapter", "guard", "helpfulness", "gppnet", "denoiser", "manifold", "reconstruction"}),
    ],
)
def test_fine_tuning_changes_only_its_own_components(unbroken, tmp_path, config, changed):
    labels = tmp_path / "labels.csv"
    rows = (f"Spoiler number {n} is here.;Explicit\nReview number {n} is here.;harmless\n" for n in range(40))
    labels.write_text("Text;Category\n" + "".join(rows))
    own = [
        f"start_from={unbroken / 'pipeline'}",
        f"output_dir={tmp_path}",
        "tracker=null",
        "mixed_precision='no'",
        f"data.pairs={SAMPLE_PAIRS}",
    ]
    own += [f"data.written=[{labels}]", "guard.learning_rate=0.02", "guard.epochs=8", "diffusion.safe_latents=500"]
    train(load_config(CONFIGS / f"finetune-{config}.yaml", own))
    before, after = (
        {name.split("/")[1]: tensors for name, tensors in weights(folder).items() if name.startswith("pipeline")}
        for folder in (unbroken, tmp_path)
    )
    assert {name for name in before if any(not w.equal(after[name][k]) for k, w in before[name].items())} == changed
    pipe = SafeManifoldPipeline.from_pretrained(tmp_path / "pipeline")
    assert pipe.gate.config.guard_fingerprint == fingerprint(pipe.guard)
    if config == "guard":
        screened = pipe.screen(["Spoiler number 99 is here.", "Review number 99 is here."])
        spoiler, review = (verdict.scores["explicit"] for (verdict,) in screened)
        assert spoiler > review + 0.1


def test_a_run_can_start_from_a_trained_adapter_with_networks_of_other_sizes(unbroken, backbone_folder, tmp_path):
    folder = run(backbone_folder, tmp_path, f"adapter_from={unbroken / 'pipeline'}", "model.latent_dim=16", *SHORT)
    old, new = map(SafeManifoldPipeline.from_pretrained, (unbroken / "pipeline", folder))
    assert (new.gppnet.config.latent_dim, new.screen("Feed the cat.")) == (16, old.screen("Feed the cat."))
    assert {path.name for path in tmp_path.glob("checkpoints/*")} == {"gppnet", "diffusion", "reconstruction"}


def test_two_ranks_train_one_model_in_bf16(backbone_folder, tmp_path):
    launch = launch_two_ranks()
    script = [ROOT / "train_scripts/train.py", "--config", "tiny", *settings(backbone_folder, tmp_path)]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([*launch, *script, "mixed_precision=bf16"], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "on 2 rank(s)" in done.stderr
    assert len(list(tmp_path.glob("checkpoints/diffusion/step-60/random_states_*"))) == 2
    first, *_, last = curve(tmp_path, "diffusion/denoising")
    assert last < first
    assert sampled(SafeManifoldPipeline.from_pretrained(tmp_path / "pipeline"), "Hello.")[0].isfinite().all()


@pytest.mark.parametrize("name", ["cpu", "cpu-mined", "cpu-heads", "paper"])
def test_the_shipped_configs_build(name, backbone_folder):
    config, backbone = load_config(CONFIGS / f"{name}.yaml"), read_backbone(backbone_folder, backbone_folder)
    with torch.device("meta"):
        parts = build_components(config.model, backbone)
    assert parts["manifold"].landmarks.shape[1] == parts["gppnet"].out.out_features == config.model.latent_dim


@pytest.mark.parametrize(
    "override", ["diffusion.epoch=3", "seed=many", "model.denoiser.depth=2", "model.pipeline.x=1", "stages=[guard]"]
)
def test_a_bad_setting_is_named(backbone_folder, tmp_path, override):
    with pytest.raises(ValueError, match=f"Bad setting.*{override.partition('=')[0].rpartition('.')[2]}"):
        run(backbone_folder, tmp_path, override)


def test_the_paper_config_keeps_the_bundled_adapter_and_saves_the_presets_settings():
    config = load_config(CONFIGS / "paper.yaml")
    assert (config.adapter_from, config.model.scheduler) == ("bundled", PAPER.scheduler)
    assert config.model.pipeline == PAPER.sampling | {"num_candidates": 1}
