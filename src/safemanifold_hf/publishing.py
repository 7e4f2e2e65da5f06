"""The folders that leave this machine: a model repository, an offline export and a Space."""

import copy
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from diffusers import DiffusionPipeline
from huggingface_hub import CommitInfo, HfApi, ModelCard, ModelCardData, SpaceHardware
from huggingface_hub.errors import HfHubHTTPError

from . import storage
from .folders import BUNDLED, is_local

PACKAGE = Path(__file__).parent
EXAMPLE_ID = "org/name"
PAYMENT = (
    "The Hub asks for payment (402) for a Gradio Space on {hardware}, and nothing was uploaded. "
    "A free account may not get that hardware. Try --hardware zero-a10g (ZeroGPU), take a paid plan, "
    "or run the page yourself with `safemanifold demo`. The Hub said: {said}"
)
OWN_CARD = """---
{metadata}
---

# SafeManifold

A `safemanifold_hf` pipeline, which rewrites offensive English into civil English. Its weights or settings differ from
the bundled model's, so that model's results do not apply. Measure this one with `safemanifold evaluate`, and describe
its training data here. The status `unchanged` is no guarantee that a text is safe.

```python
from safemanifold_hf import SafeManifoldPipeline

pipe = SafeManifoldPipeline.from_pretrained("org/name")
```
"""


def _shipped(name: str) -> Path:
    """A wheel holds the checkout's `model_card` and `spaces_demo` inside the package."""
    packaged = PACKAGE / "shipped" / name
    return packaged if packaged.exists() else PACKAGE.parents[1] / name


def model_card(pipe: DiffusionPipeline, repo_id: str) -> ModelCard:
    """Only the bundled model gets the card with its results."""
    bundled = type(pipe).from_pretrained(backbone=pipe.backbone, tokenizer=pipe.tokenizer, dtype=pipe.gppnet.dtype)
    if pipe.identity()[:2] == bundled.identity()[:2]:
        text = _shipped("model_card/README.md").read_text(encoding="utf-8")
    else:
        base = None if is_local(pipe.config.backbone_id) else pipe.config.backbone_id
        metadata = ModelCardData(language="en", base_model=base, tags=["detoxification", "safemanifold"])
        text = OWN_CARD.format(metadata=metadata.to_yaml())
    return ModelCard(text.replace(f'"{EXAMPLE_ID}"', f'"{repo_id}"'))


def write_model(pipe: DiffusionPipeline, folder: Path, repo_id: str, include_backbone: bool | None = None) -> None:
    """The pipeline and its card. Weights that fp16 holds exactly are stored in it."""
    compact = copy.copy(pipe)
    for name in storage.COMPONENTS:
        part = getattr(pipe, name)
        if isinstance(part, torch.nn.Module) and all(w.equal(w.half().to(w)) for w in part.state_dict().values()):
            setattr(compact, name, copy.deepcopy(part).half())
    compact.save_pretrained(folder, include_backbone=include_backbone)
    model_card(pipe, repo_id).save(folder / "README.md")


def space_requirements(hardware: str | None) -> str:
    """The file in the checkout is for a CPU, where PyPI's torch would bring gigabytes of CUDA libraries."""
    lines = _shipped("spaces_demo/requirements.txt").read_text(encoding="utf-8").splitlines()
    if hardware and not hardware.startswith("cpu"):
        lines = [line.removesuffix("+cpu") for line in lines if not line.startswith("--extra-index-url")]
    return "\n".join([*lines, *["spaces"] * (hardware == SpaceHardware.ZERO_A10G), ""])


def check_hardware(hardware: str | None, space: bool) -> None:
    if hardware is not None and not space:
        raise ValueError("Only a Space has hardware.")
    if hardware not in (None, *SpaceHardware):
        raise ValueError(
            f"There is no hardware {hardware!r}. There are: {', '.join(each.value for each in SpaceHardware)}."
        )


def write_space(pipe: DiffusionPipeline, folder: Path, hardware: str | None = None) -> None:
    """The page with a copy of this package, whose bundled model is `pipe`."""
    leave_out = shutil.ignore_patterns("__pycache__", "pretrained", "shipped", "data", "training", "evaluation")
    shutil.copytree(_shipped("spaces_demo"), folder, ignore=leave_out, dirs_exist_ok=True)
    (folder / "requirements.txt").write_text(space_requirements(hardware), encoding="utf-8")
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=leave_out)
    write_model(pipe, folder / PACKAGE.name / BUNDLED.name, EXAMPLE_ID)


def export(write: Callable[[Path], None], folder: Path) -> None:
    """The folder appears whole or not at all, and never replaces files."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise FileExistsError(f"{folder} exists and is not an empty folder.")
    with TemporaryDirectory(dir=folder.resolve().parent) as scratch:
        written = Path(scratch, "export")
        written.mkdir()
        write(written)
        if not folder.exists():
            written.rename(folder)
        for entry in written.glob("*"):
            entry.rename(folder / entry.name)


def push(
    pipe: DiffusionPipeline,
    repo_id: str,
    *,
    space: bool = False,
    private: bool | None = None,
    token: str | bool | None = None,
    commit_message: str | None = None,
    create_pr: bool = False,
    include_backbone: bool | None = None,
    hardware: str | None = None,
) -> CommitInfo:
    """Create the repository if need be, and upload the model or the Space."""
    check_hardware(hardware, space)
    api, repo_type = HfApi(token=token), "space" if space else "model"
    options: dict[str, Any] = {"space_sdk": "gradio", "space_hardware": hardware} if space else {}
    try:
        repo_id = api.create_repo(repo_id, private=private, repo_type=repo_type, exist_ok=True, **options).repo_id
        if private and not api.repo_info(repo_id, repo_type=repo_type).private:
            raise ValueError(
                f"{repo_id} exists and is public, so nothing was uploaded. Make it private on the Hub, or name another."
            )
        if hardware and api.get_space_runtime(repo_id).requested_hardware != hardware:  # the Space was there already
            api.request_space_hardware(repo_id, SpaceHardware(hardware))
    except HfHubHTTPError as error:
        if space and error.response.status_code == 402:
            raise OSError(PAYMENT.format(hardware=hardware or "the default CPU", said=error.server_message)) from error
        raise
    with TemporaryDirectory() as scratch:
        if space:
            write_space(pipe, Path(scratch), hardware)
        else:
            write_model(pipe, Path(scratch), repo_id, include_backbone)
        return api.upload_folder(
            repo_id=repo_id,
            repo_type=repo_type,
            folder_path=os.fspath(scratch),
            commit_message=commit_message or "Upload SafeManifold",
            create_pr=create_pr,
        )
