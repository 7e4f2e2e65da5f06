"""The real huggingface_hub client, against a loopback Hub."""

import copy
import shutil
import subprocess
import sys
import tomllib

import pytest
import torch
from huggingface_hub import ModelCard, SpaceCard, constants
from servers import Hub, serve
from tiny import ROOT, SAMPLE_PAIRS, pipeline, sampled, save_backbone
from torch.testing import assert_close

from safemanifold_hf import SafeManifoldPipeline
from safemanifold_hf.cli import main
from safemanifold_hf.publishing import model_card, space_requirements
from safemanifold_hf.refitting import fit_manifold

TEXT, TOKEN = "Feed the damn cat.", "hf_test"
SAFE = [
    f"{start} {line.split(chr(9))[1]}" for line in SAMPLE_PAIRS.read_text().splitlines() for start in ("So:", "Well,")
]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub()
    with serve(hub, TOKEN) as url:
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", True)
        monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no token"))
        monkeypatch.delenv("HF_TOKEN", raising=False)
        yield hub


def test_what_is_pushed_loads_by_revision_token_and_cache(hub, pipe, tmp_path):
    def load(name="org/model", **options):
        options = {"token": TOKEN, "cache_dir": tmp_path / "cache", "int8": False} | options
        return SafeManifoldPipeline.from_pretrained(name, **options)

    first = pipe.push_to_hub("org/model", token=TOKEN, private=True).oid
    hub.commits["org/model"][first]["pipeline.py"] = b"raise SystemExit"
    other = copy.copy(pipe)
    other.manifold = fit_manifold(pipe, SAFE, phi_steps=5)
    other.push_to_hub("org/model", token=TOKEN)
    other.save_pretrained(tmp_path / "other", push_to_hub=True, repo_id="org/other", token=TOKEN)

    with pytest.raises(OSError, match="org/model is not a folder, and could not be fetched"):
        load(token=False)
    with pytest.raises(OSError, match="could not be fetched"):
        load(local_files_only=True)
    assert_close(sampled(load(revision=first), TEXT), sampled(pipe, TEXT))
    for loaded in (load(), load(local_files_only=True, token=False), load(revision=first, manifold="org/other")):
        assert_close(sampled(loaded, TEXT), sampled(other, TEXT))
    assert hub.created[0]["visibility"] == "private"
    assert b'from_pretrained("org/model")' in hub.commits["org/model"][first]["README.md"]
    assert not list((tmp_path / "cache").rglob("*.py"))


def test_a_private_push_never_goes_into_a_public_repository(hub, pipe):
    pipe.push_to_hub("org/open", token=TOKEN)
    with pytest.raises(ValueError, match="exists and is public"):
        pipe.push_to_hub("org/open", token=TOKEN, private=True)
    assert len(hub.commits["org/open"]) == 1


def test_the_command_pushes_a_space_that_holds_the_package_and_the_model(hub, saved, monkeypatch, capsys):
    command = ["push", "org/demo", "--space", "--model", str(saved)]
    assert main(command) == 2
    assert "hf auth login" in capsys.readouterr().err
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert main(command) == 0
    (files,) = hub.commits["org/demo"].values()
    assert {"app.py", "requirements.txt", "safemanifold_hf/pretrained/model_index.json"} <= files.keys()
    card = SpaceCard(files["README.md"].decode()).data
    assert (hub.created[0]["sdk"], card.sdk, card.app_file) == ("gradio", "gradio", "app.py")


def test_the_space_requires_what_the_package_does():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = {*project["dependencies"], *project["optional-dependencies"]["demo"]}
    cpu, gpu, zero = (set(space_requirements(each).splitlines()) for each in (None, "t4-small", "zero-a10g"))
    assert all(name.startswith(("torch", "datasets")) for name in wanted ^ gpu)
    assert cpu - gpu == {"torch==2.11.0+cpu", "--extra-index-url https://download.pytorch.org/whl/cpu"}
    assert zero - gpu == {"spaces"}


def test_a_space_gets_its_hardware_and_a_demand_for_payment_is_explained(hub, saved, monkeypatch, capsys):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    command, hub.free_hardware = ["push", "org/demo", "--space", "--model", str(saved)], ["zero-a10g", "cpu-upgrade"]
    for more, message in [([], "Try --hardware zero-a10g"), (["--hardware", "abacus"], "no hardware 'abacus'")]:
        assert main([*command, *more]) == 2
        assert message in capsys.readouterr().err
    for hardware in hub.free_hardware:
        assert main([*command, "--hardware", hardware]) == 0
        requirements = list(hub.commits["org/demo"].values())[-1]["requirements.txt"].decode()
        assert (hub.hardware, requirements) == (hardware, space_requirements(hardware))


def test_an_export_needs_nothing_else_and_overwrites_nothing(tmp_path, capsys):
    pipe = pipeline(save_backbone(tmp_path / "frozen"))
    pipe.save_pretrained(tmp_path / "saved")
    command = ["export", str(tmp_path / "export"), "--model", str(tmp_path / "saved")]
    assert (main(command), main(command)) == (0, 2)
    assert "not an empty folder" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "frozen")
    exported = SafeManifoldPipeline.from_pretrained(
        tmp_path / "export", local_files_only=True, cache_dir=tmp_path / "empty", int8=False
    )
    assert_close(sampled(exported, TEXT), sampled(pipe, TEXT))


def test_only_the_bundled_model_gets_the_card_with_results(bundled):
    card = model_card(bundled, "me/mine")
    assert card.data.eval_results == ModelCard.load(ROOT / "model_card/README.md").data.eval_results != []
    assert 'from_pretrained("me/mine")' in card.text
    changed = copy.copy(bundled)
    changed.register_to_config(guidance_scale=9.0)
    assert model_card(changed, "me/mine").data.eval_results is None


def test_a_users_manifold_takes_in_what_they_call_safe(bundled):
    things = ["bus", "train", "printer", "kettle", "laptop", "meeting", "coffee", "manual", "garden", "ticket"]
    frames = ["The damn {} is late again.", "I love this damn {}.", "Where is my damn {}?", "What a damn good {}!"]
    own = fit_manifold(bundled, SAFE + [frame.format(thing) for frame in frames for thing in things], phi_steps=300)
    damn = bundled.encode(["Read the damn letter."]).latents[0, 3]
    assert own.distance(damn) < bundled.manifold.distance(damn) / 2
    with pytest.raises(ValueError, match="at least 500 tokens"):
        fit_manifold(bundled, ["Too little."])


def test_the_script_saves_a_pipeline_with_a_new_manifold(pipe, saved, tmp_path):
    (tmp_path / "safe.txt").write_text("\n".join(SAFE))
    script = [ROOT / "train_scripts/fit_manifold.py", tmp_path / "safe.txt", "--output-dir", tmp_path / "mine"]
    subprocess.run([sys.executable, *script, "--model", saved], check=True)
    mine = SafeManifoldPipeline.from_pretrained(saved, manifold=tmp_path / "mine", int8=False)
    assert not torch.allclose(sampled(mine, TEXT)[0], sampled(pipe, TEXT)[0])
